"""From the best sample of the sky to the true maximum, on the exact field."""

from collections.abc import Callable

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.compiler.jit import jit
from edgebf.metrics.sky import Sky
from edgebf.metrics.survey import summit

PATCH = np.indices((3, 3)).reshape(2, 9).T - 1.0


def angle_deg(one: Reals, other: Reals) -> Reals:
    """The angle between unit vectors (..., 3), exact also when it is tiny."""
    apart, together = np.linalg.norm(one - other, axis=-1), np.linalg.norm(one + other, axis=-1)
    angle: Reals = np.degrees(2 * np.arctan2(apart, together))
    return angle


def onto_disc(points: Reals) -> Reals:
    """Chart coordinates, with those past the horizon moved back onto it."""
    inside: Reals = points / np.maximum(np.hypot(points[..., :1], points[..., 1:]), 1)
    return inside


def highest_of(height: Callable[[Reals], Reals], candidates: Reals) -> tuple[Reals, Reals]:
    """Of each step's candidates (K, S, 2), the highest one (K, 2) and its height."""
    heights = height(candidates)
    steps, best = np.arange(len(candidates)), heights.argmax(axis=1)
    return candidates[steps, best], heights[steps, best]


def find_peak(sky: Sky, currents: Phasors, inner: Reals, on_rim: Reals) -> tuple[Reals, Reals]:
    """The direction (K, 3) and squared field of each peak, from guesses on the disc and on the horizon."""
    chart, inner = sky.chart, inner.copy()
    moving = np.arange(len(currents))
    for spacing in np.geomspace(0.25, 0.025, 8)[:, None] * chart.step:
        around = chart.direction(inner[moving, None] + PATCH * spacing)
        offsets = np.empty((len(moving), 2))
        _summits(np.sqrt(sky.power(currents[moving], around)).reshape(-1, 3, 3), offsets)
        inner[moving] = onto_disc(inner[moving] + offsets * spacing)
        moving = moving[np.abs(offsets).max(axis=1) > 0.1]
        if not len(moving):
            break
    peak, power = highest_of(
        lambda points: sky.power(currents, chart.direction(points)), np.stack([inner, on_rim], axis=1)
    )
    return chart.direction(peak), power


@jit
def _summits(patches: Reals, offsets: Reals) -> None:
    for step in range(len(patches)):
        offsets[step, 0], offsets[step, 1], _ = summit(patches[step])
