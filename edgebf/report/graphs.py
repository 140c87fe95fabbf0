"""The geometry and colours of the page's graphs. They are SVG, so they stay sharp and follow the slider."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil, floor, log10

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.times import iso_time

DEEPEST_DB = -50.0
LEFT_PX, RIGHT_PX, TOP_PX, BOTTOM_PX = 60, 392, 8, 162  # of a graph over time
_CLOCK_STEPS_S = (
    *(0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360)),
)
COLOURS = ("#0c0a24", "#2c1560", "#6a1c81", "#ab337c", "#e65165", "#fd9567", "#fedc9b", "#fffdf0")
"""Of a pattern's levels, evenly from the deepest to the peak."""


@dataclass(frozen=True)
class Axis:
    """A range of values laid along a range of pixels."""

    low: float
    high: float
    start_px: float
    end_px: float

    @classmethod
    def around(cls, values: Reals, start_px: float, end_px: float) -> "Axis":
        """An axis that holds the finite values, with a little room."""
        known = values[np.isfinite(values)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        # A level that hardly moves gets more, or its ticks would need too many digits.
        room = max(0.06 * (high - low), (0.006 * abs(low) - (high - low)) / 2, 0.005)
        return cls(low - room, high + room, start_px, end_px)

    def pixels(self, values: Reals | float) -> Reals:
        """Where values fall, held at the ends."""
        return np.asarray(np.interp(values, [self.low, self.high], [self.start_px, self.end_px])).round(1)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """The places and labels of up to about `most` round values."""
        rough = (self.high - self.low) / most
        step = next(s for s in np.array([1, 2, 5, 10]) * 10.0 ** floor(log10(rough)) if s >= rough)
        values = np.arange(ceil(self.low / step), floor(self.high / step) + 1) * step
        scale, suffix = (1000, "k") if step >= 5000 else (1, "")
        labels = [
            f"{value / scale:.6g}{suffix if value else ''}".replace("-", "\N{MINUS SIGN}") for value in values
        ]
        return list(zip(self.pixels(values).tolist(), labels, strict=True))

    def clock_ticks(self, start: datetime) -> list[tuple[float, str]]:
        """The same for seconds after `start`, at round times of day in UTC."""
        span_s = self.high - self.low
        step_s = next((s for s in _CLOCK_STEPS_S if span_s / s <= (4 if s >= 1 else 3)), _CLOCK_STEPS_S[-1])
        past_s = start.timestamp() % 86400
        seconds = np.arange(ceil(past_s / step_s - 1e-6), (past_s + span_s) / step_s + 1e-6) * step_s - past_s
        end = 19 if step_s >= 1 else 21 if step_s >= 0.1 else 23
        ticks = [
            (x, iso_time(start + timedelta(seconds=at))[11:end])
            for x, at in zip(self.pixels(seconds).tolist(), seconds.tolist(), strict=True)
        ]
        return [(x, label) for x, label in ticks if x + 4.5 * len(label) <= self.end_px + 12]  # room for each


def path(x_px: Reals, y_px: Reals) -> str:
    """SVG path data through points, broken where one has no value."""
    known = np.isfinite(y_px)
    joined = np.concatenate([[False], known[:-1]])
    points = zip(x_px[known].tolist(), y_px[known].tolist(), joined[known].tolist(), strict=True)
    return "".join(f"L{x:g} {y:g}" if line else f"M{x:g} {y:g}h0" for x, y, line in points)


def thinned(x: Reals, y: Reals, columns: int) -> tuple[Reals, Reals]:
    """At most two points a pixel column: the lowest and the highest, so that no spike is lost."""
    if len(x) <= 2 * columns:
        return x, y
    starts = np.linspace(0, len(x), columns, endpoint=False).astype(int)
    extremes = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
    falling = y[starts] > y[np.append(starts[1:], len(y)) - 1]
    return np.repeat(x[starts], 2), np.where(falling[:, None], extremes[:, ::-1], extremes).ravel()
