"""The solved array in the terms that a tracking scenario uses: positions, coupling and element patterns."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.fullwave.geometry import DipoleGrid
from edgebf.fullwave.solver import Solution, solve_array


@dataclass(frozen=True, eq=False)
class CoupledArray:
    """An array whose full-wave field towards `k`, for source voltages `w`, is proportional to

    `sum((coupling @ w) * element_field(k) * exp(+j 2 pi positions . k))`.

    `coupling @ w` is the port currents, so each element's pattern is taken with the other ports open.
    Patterns taken with them loaded would count the coupling twice.
    """

    coupling: Phasors  # (P, P), with a mean diagonal of 1
    scattering: Phasors | None  # (P, P), referred to the sources; None if they are ideal voltage sources
    cells: NDArray[np.int64]  # (rows, columns): the elements' numbers
    solution: Solution
    _axes: list[int]  # the solver's x, y and z among ours
    _ports: NDArray[np.int64]  # (P,): each element's port in the solver
    _per_ampere: Phasors  # (ports, P): the excitations that put a current in one element alone

    @property
    def positions_wavelengths(self) -> Reals:
        """Each port's element's centre, (P, 3)."""
        array = self.solution.array
        return array.positions_wavelengths[self._ports // len(array.heights_mm)][:, self._axes]

    def element_field(self, directions: Reals) -> Phasors:
        """Each element's co-polar field about its own centre, towards unit vectors (K, 3): (K, P)."""
        fields = self.solution.embedded_patterns(directions[:, self._axes])[:, 0] @ self._per_ampere
        return np.asarray(fields * np.exp(-2j * np.pi * directions @ self.positions_wavelengths.T))

    def central_fields(self, directions: Reals) -> Phasors:
        """Ludwig 3's x and y of each port of the central elements, as their mean: (K, ports, 2)."""
        rows, columns = (slice((count - 1) // 2, count // 2 + 1) for count in self.cells.shape)
        central = self.cells[rows, columns].ravel()
        own = self._per_ampere.reshape(len(self._ports), self.cells.size, -1)[:, central]
        fields = self.solution.far_fields(own.reshape(len(own), -1), directions)
        paths = np.exp(-2j * np.pi * directions @ self.solution.array.positions_wavelengths[central].T)
        fields = np.einsum("kcep,ke->kpc", fields.reshape(len(paths), 2, *own.shape[1:]), paths) / len(
            central
        )
        # The solver's parts are those of spherical coordinates about the y axis.
        (u, v, w), around = directions.T, np.arctan2(directions[:, 2], directions[:, 0])
        theirs = [
            [-v * np.cos(around), np.hypot(u, w), -v * np.sin(around)],
            [np.sin(around), 0 * u, -np.cos(around)],
        ]
        lean = 1 / np.maximum(1 + w, 1e-9)
        ludwig = [[1 - u * u * lean, -u * v * lean, -u], [-u * v * lean, 1 - v * v * lean, -v]]
        return np.asarray(fields @ np.einsum("aik,bik->kab", theirs, ludwig))


@lru_cache(maxsize=8)
def coupled_array(array: DipoleGrid, swap_axes: bool = False) -> CoupledArray:
    """Solve an array for a tracking scenario. Its `source_ohm` is the amplifiers' output impedance.

    `swap_axes` exchanges x and y, so that the dipoles lie along x and the solver's rows are the columns.
    """
    solution = solve_array(array)
    ports = np.arange(array.ports).reshape(array.rows, array.columns, -1)
    ports = ports.swapaxes(0, 1) if swap_axes else ports
    order, cells = ports.ravel(), np.arange(array.elements).reshape(ports.shape[:2])
    both = np.ix_(order, order)
    loop = solution.impedance + array.source_ohm * np.eye(array.ports)
    coupling = np.linalg.inv(loop)[both]
    scattering = solution.scattering(array.source_ohm)[both] if array.source_ohm >= 1e-6 else None
    axes = [1, 0, 2] if swap_axes else [0, 1, 2]
    return CoupledArray(
        coupling / np.diag(coupling).mean(), scattering, cells, solution, axes, order, loop[:, order]
    )
