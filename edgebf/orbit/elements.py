"""SGP4 mean elements, and a file's record of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from edgebf.base.errors import InputError

_RANGES = {
    "mean_motion_rev_day": (0.01, 20.0),
    "eccentricity": (0.0, 0.9999),
    "inclination_deg": (0.0, 180.0),
    "ascending_node_deg": (-360.0, 360.0),
    "perigee_argument_deg": (-360.0, 360.0),
    "mean_anomaly_deg": (-360.0, 360.0),
    "bstar": (-100.0, 100.0),
}


@dataclass(frozen=True)
class Elements:
    """What SGP4 needs. It does not use the derivatives of the mean motion."""

    epoch: datetime
    mean_motion_rev_day: float
    eccentricity: float
    inclination_deg: float
    ascending_node_deg: float
    perigee_argument_deg: float
    mean_anomaly_deg: float
    bstar: float

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if not (math.isfinite(value) and low <= value <= high):
                raise ValueError(f"{name} is {value:g}, outside {low:g} to {high:g}")


@dataclass(frozen=True)
class ElementEntry:
    """One entry of a file. It is checked when chosen, so a catalogue is quick and one fault stays local."""

    name: str | None
    number: int | None
    where: str  # the file and the line or position
    parse: Callable[[], Elements]  # raises ValueError with the cause

    @property
    def label(self) -> str:
        """The name, or failing that the number."""
        return self.name or ("unnamed" if self.number is None else str(self.number))

    @property
    def identity(self) -> int | str | None:
        """What the records of one satellite share."""
        return self.name if self.number is None else self.number

    def elements(self) -> Elements:
        """The checked elements."""
        try:
            return self.parse()
        except ValueError as error:
            raise InputError(f"{self.where}: {error}") from None


def printable(name: str) -> str | None:
    """A name on one line, without control characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in name[:200]).split()) or None
