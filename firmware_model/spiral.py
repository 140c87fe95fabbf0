"""Even cover of a disc, for neurons and for plans of measurements."""

import math

import numpy as np

from edgebf.base.arrays import Reals


def sunflower(count: int, radius: float) -> Reals:
    """Points (count, 2) that cover a disc evenly."""
    order = np.arange(count) + 0.5
    points = radius * np.sqrt(order / max(count, 1)) * np.exp(1j * math.pi * (3 - 5**0.5) * order)
    return np.column_stack([points.real, points.imag])
