"""The full-wave answer for one phase step and taper."""

from dataclasses import dataclass

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_range
from edgebf.fullwave.solver import solve_array
from edgebf.surrogate.cut import Cut, gaussian_excitation
from edgebf.surrogate.dataset import Dataset, Point
from edgebf.surrogate.geometry import DipoleArray


@dataclass(frozen=True, eq=False)
class FullWave:
    """An excitation's beam and sidelobe. `cut.solution` has the ports and the patterns behind them."""

    point: Point
    excitation: Phasors  # (P,) volts
    cut: Cut

    @property
    def active_impedance(self) -> Phasors:
        """What each port presents to its source, in ohms."""
        return self.cut.solution.active_impedance(self.excitation)


def solve_excitation(
    array: DipoleArray, phase_deg: float, sigma: float, progress: Progress = silent
) -> FullWave:
    """Solve an array, and drive it with a phase step under a Gaussian taper of `sigma` spacings."""
    if not isinstance(array, DipoleArray):
        raise InputError("array: a phase step and a taper drive one row of dipoles, a DipoleArray")
    check_range("phase_deg", phase_deg, -360, 360)
    check_range("sigma", sigma, 0.01, 1e6)
    cut = Cut(solve_array(array, progress), progress)
    point = Dataset.solved(cut, phase_deg, sigma).point()
    return FullWave(point, gaussian_excitation(array.elements, phase_deg, sigma), cut)
