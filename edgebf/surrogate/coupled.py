"""The solved array in the terms that a tracking scenario uses: positions, coupling and element patterns."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.solver import Solution, solve_array


@dataclass(frozen=True, eq=False)
class CoupledArray:
    """An array whose full-wave field towards `k`, for source voltages `w`, is proportional to

    `sum((coupling @ w) * element_field(k) * exp(+j 2 pi positions . k))`.

    `coupling @ w` is the port currents, so each element's pattern is taken with the other ports open.
    Patterns taken with them loaded would count the coupling twice.
    """

    positions_wavelengths: Reals  # (P, 3)
    coupling: Phasors  # (P, P), with a mean diagonal of 1
    _solution: Solution
    _per_ampere: Phasors  # (P, P): the excitations that put a current in one port alone

    def element_field(self, directions: Reals) -> Phasors:
        """Each element's co-polar field about its own centre, towards unit vectors (K, 3): (K, P), peak 1."""
        fields = self._solution.embedded_patterns(directions)[:, 0] @ self._per_ampere
        return np.asarray(fields * np.exp(-2j * np.pi * directions @ self.positions_wavelengths.T))


@lru_cache(maxsize=4)
def coupled_array(array: DipoleArray) -> CoupledArray:
    """Solve an array for a tracking scenario. Its `source_ohm` is the amplifiers' output impedance."""
    solution = solve_array(array)
    loop = solution.impedance + array.source_ohm * np.eye(array.elements)
    coupling = np.linalg.inv(loop)
    polar, around = np.meshgrid(np.radians(np.arange(0, 90, 5)), np.radians(np.arange(0, 181, 2)))
    quarter = np.stack([np.cos(polar) * np.cos(around), np.sin(polar), np.cos(polar) * np.sin(around)], -1)
    fields = solution.embedded_patterns(quarter.reshape(-1, 3))[:, 0] @ loop
    peak = np.abs(fields).max()
    return CoupledArray(
        array.positions_wavelengths, coupling / np.diag(coupling).mean(), solution, loop / peak
    )
