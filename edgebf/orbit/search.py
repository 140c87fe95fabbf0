"""The spans of time in which a continuous margin is not negative.

The searches are written here because importing scipy.optimize takes longer than listing a day of passes.
"""

from collections.abc import Callable, Iterator
from math import ceil, floor, log2

import numpy as np

from edgebf.base.arrays import Reals

Curve = Callable[[Reals], Reals]
PRECISION_S = 1e-4
_STEPS_AT_ONCE = 1440


def summits(curve: Curve, low: Reals, high: Reals, points: int = 9) -> Reals:
    """Where the curve is highest in each interval, by zooming in on the best of a few points."""
    rows = np.arange(len(low))
    while len(low) and (high - low).max() > PRECISION_S:
        grid = np.linspace(low, high, points, axis=1)
        best = curve(grid.ravel()).reshape(grid.shape).argmax(axis=1)
        low, high = grid[rows, np.maximum(best - 1, 0)], grid[rows, np.minimum(best + 1, points - 1)]
    return (low + high) / 2


def last_inside(margin: Curve, inside: Reals, outside: Reals, precision: float = PRECISION_S) -> Reals:
    """The point nearest to each `outside` at which the margin still holds, by bisection."""
    widest = abs(outside - inside).max(initial=precision)
    for _ in range(ceil(log2(widest / precision))):
        middle = (inside + outside) / 2
        holds = margin(middle) >= 0
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    return inside


def _crossings(margin: Curve, times_s: Reals) -> Reals:
    """Every change of sign, including the pairs that lie between two samples."""
    values = margin(times_s)
    extra = []
    for sign in (1.0, -1.0):  # a grazing pass, and a brief dip within a pass
        padded = np.pad(sign * values, 1, constant_values=-np.inf)
        middle = padded[1:-1]
        peaks = np.flatnonzero((middle > padded[:-2]) & (middle >= padded[2:]) & (middle < 0))
        low, high = times_s[np.maximum(peaks - 1, 0)], times_s[np.minimum(peaks + 1, len(times_s) - 1)]
        extra.append(summits(margin if sign > 0 else lambda at: -margin(at), low, high))
    found = np.concatenate(extra)
    order = np.argsort(np.append(times_s, found))
    times_s, holds = np.append(times_s, found)[order], np.append(values, margin(found))[order] >= 0
    before = np.flatnonzero(holds[:-1] != holds[1:])
    rising = holds[before + 1]
    return last_inside(margin, times_s[before + rising], times_s[before + ~rising])


def spans(margin: Curve, first_s: float, last_s: float, step_s: float) -> Iterator[tuple[float, float]]:
    """Each span in turn, cut to the interval. Later times are looked at only when asked for."""
    opened = first_s if margin(np.array([first_s]))[0] >= 0 else None
    # Samples on multiples of the step make a span's ends independent of where the search began.
    for block in range(floor(first_s / step_s), ceil(last_s / step_s), _STEPS_AT_ONCE):
        times_s = np.unique(np.clip(step_s * np.arange(block, block + _STEPS_AT_ONCE + 1), first_s, last_s))
        for crossing in _crossings(margin, times_s).tolist():
            if opened is not None:
                yield opened, crossing
            opened = crossing if opened is None else None
    if opened is not None:
        yield opened, last_s
