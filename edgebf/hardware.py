"""What edgebf needs of a real array: a way to set its weights, and a way to read its field."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.condition import Condition


class Hardware(Protocol):
    """An array with its receiver. Any object with these two methods will do, and `Plant` is one.

    `Flight` has an example of a user's own, and `Rig` is made of instruments. If the object also has a
    `mute()`, then `measure`, `calibrate` and `steer` call that on every way out. The next `apply` transmits.

    >>> from edgebf import Plant, Scenario, build_array
    >>> plant: Hardware = Plant(scenario := Scenario.example(), build_array(scenario))
    >>> plant.apply(np.ones(64, complex), None, scenario.condition)
    >>> plant.read(np.eye(3)).shape
    (3,)
    """

    def apply(self, weights: Phasors, codes: NDArray[np.uint16] | None, condition: Condition) -> None:
        """Send these weights (P,) at this operating point, until the next call.

        Weights include the steering, and the strongest nominal one is 1. With a weight chip, `codes` (2, P)
        are the same weights as its phase and attenuation codes, or its I and Q codes.
        """

    def read(self, directions: Reals | None) -> Phasors:
        """The field (K,) in each of these directions (K, 3); with None, at each built-in probe.

        All readings may share an unknown gain. A reading that failed is NaN. If the array has both
        polarisations, a direction is read in that of the condition which was applied.
        """


class InstrumentError(InputError):
    """An instrument failed or did not answer. Unlike other bad input, this may pass if it is tried again.

    >>> raise InstrumentError("receiver: no answer")
    Traceback (most recent call last):
    edgebf.hardware.InstrumentError: receiver: no answer
    """


def mute(hardware: Hardware | None) -> None:
    """Stop it transmitting, if it can."""
    if method := getattr(hardware, "mute", None):
        method()


@contextmanager
def muting(hardware: Hardware | None) -> Iterator[None]:
    """Mute it however the block ends."""
    try:
        yield
    finally:
        mute(hardware)


def read_fields(hardware: Hardware, directions: Reals | None, count: int) -> Phasors:
    """`hardware.read`, held to its count of readings."""
    fields = np.asarray(hardware.read(directions), complex)
    if fields.shape != (count,):
        raise InputError(f"hardware: read gave an array of shape {fields.shape}, not {count} readings")
    return fields
