"""The yardstick's data and protocol, which every case shares."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.beamformer import Batch, Learning
from edgebf.firmware_model.design import Network
from edgebf.kernels.compiler.numbers.formats import FORMATS

EPOCHS = 8  # after each reset
ROUNDS = 2000
GPU_CALLS = 8  # in a round: a GPU idles through each reset, and its first call after that is slow


class Size(NamedTuple):
    elements: int
    neurons: int
    sensors: int


PAPER = Size(16, 4, 10)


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


@cache
def learnt_network(size: Size) -> Network:
    """What every case starts from: the yardstick's network after one epoch. No weight is then zero."""
    beam = yardstick_batch(*size, "float64")
    beam.train(1)
    return beam.network()


def learnt_batch(
    size: Size, format: str, beams: int = 1, threads: int = 1, kind: type[Batch] = Batch
) -> Batch:
    """Beams that hold that network."""
    batch = yardstick_batch(*size, format, beams, threads, kind)
    batch.restore(learnt_network(size))
    return batch


def check_error(name: str, size: Size, format: str, error: float) -> None:
    """Refuse a case whose eighth epoch's error is not that of ours in float64, within its precision."""
    expected, form = _expected_error(size), FORMATS[format]
    # Errors are compared as fields, where rounding adds the same whatever their size.
    least = 2.0 ** (9 - form.bits) if form.fixed else 0.0
    if not math.isclose(
        error**0.5,
        expected**0.5,
        rel_tol=max(least, 1e-3),
        abs_tol=max(least / 2, 1e-4 if form.fixed else 1e-5),
    ):
        raise InputError(
            f"{name} at {tuple(size)} in {format} ends with an error of {error:.6g}, not {expected:.6g}: the "
            "epoch is not stable at this size, so choose another"
        )


@cache
def _expected_error(size: Size) -> float:
    return float(learnt_batch(size, "float64").train(EPOCHS)[0, -1])
