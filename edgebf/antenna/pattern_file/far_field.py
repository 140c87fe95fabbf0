"""A far field as a file gives it, whatever the format."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.lattice import Integers
from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError

MOST_SAMPLES = 1 << 24  # directions times elements
MOST_BLOCKS = 10_000  # cuts or frequencies in one file
ORTHOGONAL_PARTS = (("theta", "phi"), ("x", "y"), ("rhcp", "lhcp"))


def absolute_level(gain: Reals, power: Reals) -> float | None:
    """The gain where a part's magnitude is 1, from each row's stated gain and the power that it is of."""
    row = power.argmax()
    return float(gain[row] / power[row]) if gain[row] > 0 and power[row] > 1e-100 else None


@dataclass(frozen=True, eq=False)
class FarField:
    """One row for each direction (and element) at the carrier.

    `parts` has some of theta, phi, x, y (Ludwig 3), rhcp, lhcp, co, cross, total, and ex, ey (Cartesian), all
    on one scale. A part is complex if the file gives its phase, and otherwise real.
    """

    source: str
    lines: Integers
    theta_deg: Reals
    phi_deg: Reals | None  # None for a pattern that is symmetric about z
    parts: dict[str, NDArray[Any]]
    elements: Integers | None = None  # from 0, if each has its own pattern
    gain: Reals | None = None  # the total gain or directivity, if the file gives it
    level: float | None = None  # if the file states an absolute gain
    headings: dict[str, list[str]] = field(default_factory=dict)  # a table's columns for each part
    unused: list[str] = field(default_factory=list)  # and its others

    def __post_init__(self) -> None:
        beyond = np.maximum(np.abs(self.theta_deg), np.abs(self.phi_or_zero_deg)) > 361
        if beyond.any():
            raise self.error(int(beyond.argmax()), "theta and phi must be within 360 degrees of 0")

    @property
    def phi_or_zero_deg(self) -> Reals:
        """Each row's phi, which is 0 throughout a symmetric pattern."""
        return np.zeros(len(self.lines)) if self.phi_deg is None else self.phi_deg

    @property
    def signed_theta_deg(self) -> Reals:
        """Theta from -180 to 180. A cut through the zenith is negative on the side opposite to its phi."""
        return np.asarray(np.round((self.theta_deg + 180) % 360 - 180, 2))

    def error(self, row: int, cause: str) -> InputError:
        """A refusal that names the file and the line of a row."""
        return InputError(f"{self.source}: line {self.lines[row]}: {cause}")


def bounded(values: Reals) -> Reals:
    """A file's numbers, clipped so that their squares and sums stay finite."""
    return np.clip(values, -1e50, 1e50)


def from_decibels(level_db: Reals) -> Reals:
    """The field's magnitude for a level in decibels."""
    return np.asarray(10 ** (np.clip(level_db, -1000, 1000) / 20))
