"""The yardstick's data and protocol, which every contender shares."""

from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.beamformer import Batch, Learning

EPOCHS = 8  # after each reset
ROUNDS = 2000


class Size(NamedTuple):
    elements: int
    neurons: int
    sensors: int


def constraints(size: Size) -> tuple[Phasors, Phasors]:
    """The steering vectors and desired fields, in single precision as the yardstick makes them."""
    sensor, element = (axis.astype(np.float32) for axis in np.ogrid[: size.sensors, : size.elements])
    phase = 6.2831853 * (sensor * (element + 0.37 * element * element) * 0.618034 / 7)
    return (np.cos(phase) + 1j * np.sin(phase)).astype(complex), np.eye(size.sensors, dtype=complex)[0]


def yardstick_batch(
    elements: int,
    neurons: int,
    sensors: int,
    format: str = "float32",
    beams: int = 1,
    threads: int = 1,
    kind: type[Batch] = Batch,
) -> Batch:
    """Beams in the yardstick's starting state."""
    learning = Learning(neurons=neurons, format=format)
    learning.shape(elements, sensors)  # refuses sizes before any array is made
    steering, desired = constraints(Size(elements, neurons, sensors))
    centres = steering[np.arange(neurons) % sensors] / 10
    return kind(steering, desired, learning, beams=beams, centres=centres, threads=threads)
