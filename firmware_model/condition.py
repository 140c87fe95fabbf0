"""The operating point: all that changes a unit's behaviour, apart from where its beam points."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.constants import LIGHT_KM_S
from edgebf.base.errors import InputError
from edgebf.kernels.tracking.envelope.ranges import POLARISATIONS, UNITS, Envelope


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
        if envelope.polarisation and self.polarisation not in (None, *envelope.polarisation):
            known = ", ".join(envelope.polarisation)
            raise InputError(f"{where}polarisation: {self.polarisation} is not among the envelope's {known}")

    def hand(self, envelope: Envelope | None) -> int:
        """Its polarisation's place among an envelope's."""
        listed = envelope.polarisation if envelope else ()
        return listed.index(self.polarisation) if self.polarisation in listed else 0

    def words(self, temperature_c: ArrayLike | None = None) -> NDArray[np.int32]:
        """As `operate` takes it (4,), or (K, 4) at other temperatures (K,)."""
        heat = self.temperature_c if temperature_c is None else temperature_c
        code = 1 + POLARISATIONS.index(self.polarisation) if self.polarisation in POLARISATIONS else 0
        values = np.empty((*np.shape(heat), 4))
        values[:], values[..., 2] = (self.frequency_hz, self.backoff_db, 0, code), heat
        return np.asarray(np.rint(values / (*UNITS, 1)), np.int32)

    def __str__(self) -> str:
        point = f"{self.frequency_hz / 1e9:g} GHz, {self.backoff_db:g} dB and {self.temperature_c:g} C"
        return point + f", in {self.polarisation}" * bool(self.polarisation)


def corners(envelope: Envelope) -> list[Condition]:
    """The envelope's middle, and then each of its corners; in one polarisation after another."""
    ranges = envelope.ranges.values()
    points = [tuple(sum(ends) / 2 for ends in ranges), *itertools.product(*ranges)]
    return [
        Condition(frequency, backoff, heat, hand)
        for hand in envelope.polarisation or [None]
        for frequency, backoff, heat in dict.fromkeys(points)
    ]
