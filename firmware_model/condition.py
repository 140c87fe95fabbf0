"""The operating point: all that changes a unit's behaviour, apart from where its beam points."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.constants import LIGHT_KM_S
from edgebf.base.errors import InputError
from edgebf.kernels.tracking.envelope.ranges import UNITS, Envelope


@dataclass(frozen=True)
class Condition:
    """One operating point.

    `frequency_hz` is the carrier's, `backoff_db` the strongest nominal drive below saturation, and
    `temperature_c` the panel's. `polarisation` is the part of the field that is wanted, as
    `array.polarisation` names it; None is the elements' own.

    >>> round(Condition(frequency_hz=14.25e9, backoff_db=6).wavelength_m, 4)
    0.021
    """

    frequency_hz: float = 2.4e9
    backoff_db: float = 10.0
    temperature_c: float = 25.0
    polarisation: str | None = None

    @property
    def wavelength_m(self) -> float:
        """In free space."""
        return 1000 * LIGHT_KM_S / self.frequency_hz

    def require_within(self, envelope: Envelope, where: str = "") -> None:
        """Refuse a point outside an envelope, by the name of its axis. `where` begins the message."""
        for name, (low, high) in envelope.ranges.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"{where}{name}: {value:g} is outside the envelope's {low:g} to {high:g}")

    def words(self, temperature_c: ArrayLike | None = None) -> NDArray[np.int32]:
        """As `operate` takes it (3,), or (K, 3) at other temperatures (K,)."""
        heat = self.temperature_c if temperature_c is None else temperature_c
        values = np.stack(np.broadcast_arrays(self.frequency_hz, self.backoff_db, heat), axis=-1)
        return np.asarray(np.rint(values / UNITS), np.int32)

    def __str__(self) -> str:
        return f"{self.frequency_hz / 1e9:g} GHz, {self.backoff_db:g} dB and {self.temperature_c:g} C"


def corners(envelope: Envelope) -> list[Condition]:
    """The envelope's middle, and then each of its corners."""
    ranges = envelope.ranges.values()
    points = [tuple(sum(ends) / 2 for ends in ranges), *itertools.product(*ranges)]
    return [Condition(frequency, backoff, heat) for frequency, backoff, heat in dict.fromkeys(points)]
