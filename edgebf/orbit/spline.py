"""Cubics in space through the rows of a pointing table, however its steps are spread."""

from typing import Any

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.orbit.course import Indices
from edgebf.orbit.earth import EQUATOR_KM

_MOST_UNEVEN = 4  # a step this much shorter than the next would carry its rounding into that one
_FINE_STEP_DEG = 2.0  # between rows this close, the path does not depend on the range
_HEIGHTS_KM = np.geomspace(200, 40_000, 17)


def cubics(times_s: Reals, points: Reals) -> Reals:
    """The polynomials (4, K - 1, 3) from each row to the next, highest power first."""
    spline = _spline(times_s, points)
    return np.array(
        [spline(times_s[:-1], order) / scale for order, scale in ((3, 6), (2, 2), (1, 1), (0, 1))]
    )


def likely_range_km(times_s: Reals, directions: Reals) -> Reals:
    """For a table with none: that of the circular orbit, or the fixed range, which makes the path smoothest.

    A low pass rushes through the zenith, so cubics through its directions alone cut the corner.
    """
    fixed = np.full(len(times_s), 1000.0)
    knots = _knots(times_s)
    if len(knots) < 5 or np.abs(np.diff(directions, axis=0)).max() < np.radians(_FINE_STEP_DEG):
        return fixed
    up_km = EQUATOR_KM * directions[:, 2:]
    ranges = np.column_stack(
        [fixed, np.sqrt(up_km**2 + _HEIGHTS_KM * (2 * EQUATOR_KM + _HEIGHTS_KM)) - up_km]
    )
    third = _spline(times_s, ranges[:, :, None] * directions[:, None]).c[0]
    # A spline errs as its third derivative jumps at the knots. Over the range, that is an angle.
    kinks = np.linalg.norm(np.diff(third, axis=0), axis=2) / ranges[knots[1:-1]]
    kinks *= (times_s[knots[2:]] - times_s[knots[:-2]])[:, None] ** 3
    return np.asarray(ranges[:, np.linalg.norm(kinks, axis=0).argmin()])


def _spline(times_s: Reals, points: Reals) -> Any:
    from scipy.interpolate import CubicSpline

    knots = _knots(times_s)
    return CubicSpline(times_s[knots], points[knots])


def _knots(times_s: Reals) -> Indices:
    """The rows to go through: the first, the last, and as many others as keep the steps even enough."""
    steps_s, knots = np.diff(times_s), np.arange(len(times_s))
    if steps_s.max() <= _MOST_UNEVEN * steps_s.min():
        return knots
    for _ in ("forwards", "backwards"):
        times, kept = times_s[knots].tolist(), [0]
        for row in range(1, len(times)):
            before_s = abs(times[kept[-1]] - times[kept[-2]]) if len(kept) > 1 else 0.0
            if abs(times[row] - times[kept[-1]]) * _MOST_UNEVEN >= before_s:
                kept.append(row)
        kept[-1] = len(times) - 1
        knots = knots[kept][::-1]
    return knots
