"""The paper's two problems, its published results and its measures of a pattern."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.neurons import PAPER_AMPLIFIER

BORESIGHTS_DEG = range(0, 360, 10)
SHOWN_DEG = 160  # the boresight of the paper's figures
EPOCHS = 3
DESIRED = np.array([1.0, 0.0, 0.5, 0.5, 0.2, 0.2, 0.0, 0.0, 0.0, 0.0])
SIDELOBE_GOAL_DB = -20.0


@dataclass(frozen=True, eq=False)
class Experiment:
    """One of the paper's arrays, with its constraints, step sizes and published results."""

    title: str
    array: Array
    flanks_deg: tuple[int, int, int, int]  # each side of the boresight: the 0.5, the 0.2 and two nulls
    lms_step: float
    raw_step: float  # the eta_w that gives the paper's tables; the printed 0.7 diverges
    published: dict[str, dict[str, float]]

    @property
    def offsets_deg(self) -> Reals:
        """The ten sensors' azimuths from the boresight, in the order of `DESIRED` (tables A1 and A2)."""
        return np.array([0.0, 180.0, *(side * flank for flank in self.flanks_deg for side in (1, -1))])

    def steering(self, boresight_deg: float) -> Phasors:
        """The sensors' steering vectors (10, P)."""
        return self.cut(boresight_deg + self.offsets_deg)

    def cut(self, azimuths_deg: ArrayLike) -> Phasors:
        """Steering vectors around the horizon, where all the constraints lie."""
        azimuths = np.radians(azimuths_deg)
        return self.array.steering(np.column_stack([np.cos(azimuths), np.sin(azimuths), 0 * azimuths]))


PROBLEMS = {
    "uca": Experiment(
        "Circle of 6 dipoles",
        Array.circle(6, 0.25, "dipole"),
        flanks_deg=(50, 60, 115, 155),
        lms_step=0.1,
        raw_step=0.055,
        published={
            "lms": {"hpbw_deg": 81.00, "paper_mse_db": -33.94},
            "cmm-rbf": {"hpbw_deg": 76.85, "paper_mse_db": -36.05},
        },
    ),
    "grid": Experiment(
        "Grid of 4 x 4 dipoles",
        Array.grid(4, 4, 0.25, "dipole"),
        flanks_deg=(30, 40, 70, 105),
        lms_step=0.035,
        raw_step=0.175,
        published={
            "lms": {"hpbw_deg": 52.57, "paper_mse_db": -35.36, "low_sidelobe_share": 0.4445},
            "cmm-rbf": {"hpbw_deg": 48.42, "paper_mse_db": -37.80, "low_sidelobe_share": 0.7778},
        },
    ),
}


def amplify(currents: Phasors) -> Phasors:
    """The paper's amplifier."""
    return np.asarray(np.polynomial.polynomial.polyval(currents, (0, *PAPER_AMPLIFIER)))


def beamwidth_deg(pattern: Reals) -> float:
    """The half-power width of a cut with one magnitude a degree, interpolated between them."""
    around = np.roll(pattern, -pattern.argmax()) / pattern.max()
    width = 0.0
    for side in (around, np.roll(around[::-1], 1)):
        below = int(np.argmax(side < np.sqrt(0.5)))
        width += below - (np.sqrt(0.5) - side[below]) / (side[below - 1] - side[below])
    return float(width)


def sidelobe_db(pattern: Reals) -> float:
    """The highest level of such a cut outside its main lobe, which ends at the first dip on each side."""
    around = np.roll(pattern, -pattern.argmax()) / pattern.max()
    right, left = (int(np.argmax(np.diff(side) > 0)) for side in (around, np.roll(around[::-1], 1)))
    return float(20 * np.log10(around[right : len(around) - left + 1].max()))
