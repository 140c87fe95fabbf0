"""Solve the array once for every port; any excitation is then a weighted sum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_range
from edgebf.fullwave.far_field import Sheet, radiate, split_into_sheets
from edgebf.fullwave.fill import MatrixFiller
from edgebf.fullwave.geometry import DipoleGrid
from edgebf.fullwave.mesh import BasisFunctions, build_mesh, mirrored_in_y
from edgebf.kernels.compiler.jit import jit

TERMS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Solution:
    """The array's response to 1 V at each port with the others shorted. Time goes as exp(+j omega t).

    An *excitation* is (..., P) peak volts behind the array's `source_ohm`.
    """

    array: DipoleGrid
    admittance: Phasors  # (P, P), in siemens
    _sheets: list[Sheet]

    @cached_property
    def impedance(self) -> Phasors:
        """The port impedance matrix, in ohms."""
        return np.asarray(np.linalg.inv(self.admittance), np.complex128)

    @cached_property
    def transfer(self) -> Phasors:
        """Port voltages are `transfer @ excitation`."""
        loaded = np.eye(self.array.ports) + self.array.source_ohm * self.admittance
        return np.asarray(np.linalg.inv(loaded), np.complex128)

    def _ports(self, excitation: ArrayLike) -> tuple[Phasors, Phasors]:
        volts = np.asarray(excitation, np.complex128)
        if volts.shape[-1:] != (self.array.ports,) or not np.isfinite(volts).all():
            raise InputError(f"excitation: needs a finite voltage for each of {self.array.ports} ports")
        if not volts.any(axis=-1).all():
            raise InputError("excitation: drives no port")
        voltages = volts @ self.transfer.T
        return voltages, voltages @ self.admittance.T

    def active_impedance(self, excitation: ArrayLike) -> Phasors:
        """What each port presents to its source, in ohms, while all are driven."""
        voltages, currents = self._ports(excitation)
        return voltages / currents

    def power_w(self, excitation: ArrayLike) -> Reals:
        """The power that the ports accept."""
        voltages, currents = self._ports(excitation)
        return np.asarray(np.sum(voltages * currents.conj(), axis=-1).real / 2)

    def embedded_patterns(self, directions: ArrayLike, progress: Progress = silent) -> Phasors:
        """Each port's far field towards unit vectors (K, 3), the others loaded by their sources: (K, 2, P).

        The two components are along the dipoles' own polarisation and across it. The phase centre is the
        middle of the dipoles, and the squared magnitude is 4 pi times the watts per steradian.
        """
        directions = np.atleast_2d(np.asarray(directions, float))
        if directions.shape[1:] != (3,) or not np.allclose(np.linalg.norm(directions, axis=1), 1, atol=1e-4):
            raise InputError("directions: each must be a unit vector (x, y, z)")
        fields = np.empty((len(directions), 2, self.array.ports), np.complex128)
        count = max(64, TERMS_AT_ONCE // (self.array.planes * self.array.ports))
        for start in range(0, len(directions), count):
            progress("Computing patterns", start / len(directions))
            chunk = slice(start, start + count)
            fields[chunk] = radiate(self.array, self._sheets, directions[chunk])
        if not self.array.source_ohm:
            return fields
        return np.asarray((fields.reshape(-1, self.array.ports) @ self.transfer).reshape(fields.shape))

    def far_fields(self, excitations: Phasors, directions: Reals) -> Phasors:
        """`embedded_patterns` times a few excitations (P, M), which takes far less work: (K, 2, M)."""
        volts = self.transfer @ excitations
        sheets = [sheet._replace(currents=sheet.currents @ volts) for sheet in self._sheets]
        return radiate(self.array, sheets, directions)

    def gain(self, excitation: ArrayLike, directions: ArrayLike) -> Reals:
        """One excitation's gain, as a ratio, towards unit vectors (K, 3). Mismatch is not counted."""
        if np.ndim(excitation) != 1:
            raise InputError("excitation: gain takes one, as a voltage for each port")
        accepted = self.power_w(excitation)
        power = np.abs(self.embedded_patterns(directions) @ np.asarray(excitation)) ** 2
        return np.asarray(power.sum(axis=1) / accepted)

    def scattering(self, reference_ohm: float = 50.0) -> Phasors:
        """The ports' S-parameters, (P, P)."""
        check_range("reference_ohm", reference_ohm, 1e-6, 1e6)
        identity, scaled = np.eye(self.array.ports), reference_ohm * self.admittance
        return np.asarray(np.linalg.solve(identity + scaled, identity - scaled), np.complex128)


@jit
def _add_to_arms(currents: Phasors, basis: BasisFunctions, amplitudes: Phasors) -> None:
    """Add each unknown's amplitudes (unknowns, P) to its arms and to their images in y: (2, arms, P)."""
    for unknown in range(len(amplitudes)):
        for n in range(4):
            arm, weight = basis.arms[unknown, n], basis.weights[unknown, n]
            for port in range(amplitudes.shape[1]):
                currents[0, arm, port] += weight * amplitudes[unknown, port]
                currents[1, arm, port] += basis.y_parity * weight * amplitudes[unknown, port]


def solve_array(array: DipoleGrid, progress: Progress = silent) -> Solution:
    """Solve all ports by the thin-wire method of moments.

    Symmetry splits the moment matrix into blocks of a quarter of the unknowns, each factorised once.

    It is Galerkin's method with piecewise-sinusoidal currents, the exact kernel on each dipole and a feed gap
    four radii long. All conductors are perfect, and a finite reflector is a grid of wires. The limits are 576
    elements and 5,000 unknowns in one block, which is about 16x16 over a finite reflector. Time grows as the
    cube of the unknowns, and memory as the square.

    The solution gives `scattering`, `active_impedance`, `gain` and, in both polarisations,
    `embedded_patterns`. `edgebf.fullwave.interchange` writes the model as a NEC-2 deck and its ports as a
    Touchstone file.
    """
    mesh = build_mesh(array)
    pitch = 2 * np.pi * array.pitch_mm / array.wavelength_mm
    filler = MatrixFiller(
        mesh.kinds, array.planes, pitch, array.reflector_mm is None, array.ports == array.columns
    )
    admittance = np.zeros((array.ports,) * 2, np.complex128)
    currents = np.zeros((2, len(mesh.kinds) * array.planes, array.ports), np.complex128)
    for block, basis in enumerate(mesh.bases):
        progress("Solving the array", block / len(mesh.bases))
        feeds = mesh.feeds(basis)
        amplitudes = np.linalg.solve(filler.impedances(basis), feeds)
        admittance += feeds.T @ amplitudes
        _add_to_arms(currents, basis, amplitudes)
    kinds = np.concatenate([mesh.kinds, mirrored_in_y(mesh.kinds)])
    sheets = split_into_sheets(array, kinds, currents.reshape(len(kinds), array.planes, -1))
    return Solution(array, admittance, sheets)
