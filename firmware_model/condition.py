"""The operating point: all that changes a unit's behaviour, apart from where its beam points."""

from dataclasses import dataclass

from edgebf.base.constants import LIGHT_KM_S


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
