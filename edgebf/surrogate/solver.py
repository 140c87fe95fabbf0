"""Solve the array once for every port; any excitation is then a weighted sum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgebf.firmware_model.design import Phasors, Reals
from edgebf.progress import Progress, silent
from edgebf.surrogate.fill import FAR, FREE_SPACE_OHM, MatrixFiller, sampled_arms
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.mesh import build_mesh

DIRECTIONS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Solution:
    """The array's response to 1 V at each port with the others shorted. Time goes as exp(+j omega t).

    An *excitation* is (..., P) peak volts behind the array's `source_ohm`.
    """

    array: DipoleArray
    admittance: Phasors  # (P, P), in siemens
    _kinds: Reals
    _currents: Phasors  # (kinds, columns, P)

    @cached_property
    def impedance(self) -> Phasors:
        """The port impedance matrix, in ohms."""
        return np.asarray(np.linalg.inv(self.admittance), np.complex128)

    @cached_property
    def transfer(self) -> Phasors:
        """Port voltages are `transfer @ excitation`."""
        loaded = np.eye(self.array.elements) + self.array.source_ohm * self.admittance
        return np.asarray(np.linalg.inv(loaded), np.complex128)

    def _ports(self, excitation: Phasors) -> tuple[Phasors, Phasors]:
        voltages = excitation @ self.transfer.T
        return voltages, voltages @ self.admittance.T

    def active_impedance(self, excitation: Phasors) -> Phasors:
        """What each port presents to its source, in ohms, while all are driven."""
        voltages, currents = self._ports(excitation)
        return voltages / currents

    def power_w(self, excitation: Phasors) -> Reals:
        """The power that the ports accept."""
        voltages, currents = self._ports(excitation)
        return np.asarray(np.sum(voltages * currents.conj(), axis=-1).real / 2)

    def embedded_patterns(self, directions: Reals, progress: Progress = silent) -> Phasors:
        """Each port's far field towards unit vectors (K, 3), the others loaded by their sources: (K, 2, P).

        The two components are along the dipoles' own polarisation and across it. The phase centre is the
        middle of the row of dipoles, and the squared magnitude is 4 pi times the watts per steradian.
        """
        fields = np.empty((len(directions), 2, self.array.elements), np.complex128)
        for start in range(0, len(directions), DIRECTIONS_AT_ONCE):
            progress("Computing patterns", start / len(directions))
            chunk = slice(start, start + DIRECTIONS_AT_ONCE)
            fields[chunk] = self._radiate(directions[chunk])
        return fields

    def gain(self, excitation: Phasors, directions: Reals) -> Reals:
        """One excitation's gain, as a ratio, towards unit vectors (K, 3). Mismatch is not counted."""
        power = np.abs(self.embedded_patterns(directions) @ excitation) ** 2
        return np.asarray(power.sum(axis=1) / self.power_w(excitation))

    @cached_property
    def _moments(self) -> tuple[Reals, Reals, Phasors]:
        """For the kinds along y, then along x: where their arms lie, and the currents in them."""
        used = np.any(self._currents, axis=(1, 2))
        kinds, currents = self._kinds[used], self._currents[used]
        return kinds, sampled_arms(kinds)[..., 0], currents @ self.transfer

    def _radiate(self, directions: Reals) -> Phasors:
        array = self.array
        k = 2 * np.pi / array.wavelength_mm
        kinds, samples, currents = self._moments
        y, z, along_x, along_y, length, _ = kinds.T[:, :, None]
        u, v, w = directions.T
        # An arm and its image in y = 0 add if they run along y, and subtract if they run along x.
        across = v[:, None, None] * (y + along_y * length * FAR[:, 0])
        ahead = np.exp(1j * u[:, None, None] * along_x * length * FAR[:, 0])
        pair = 2 * (along_y * np.cos(across) + 1j * along_x * np.sin(across) * ahead)
        layer = np.exp(1j * np.outer(w, z))
        if array.reflector_mm is None:
            layer = (layer - layer.conj()) * (w >= 0)[:, None]
        arms = np.sum(pair * samples, axis=-1) * layer * np.exp(-1j * k * array.height_mm * w)[:, None]

        phases = np.exp(1j * k * np.outer(u, array.columns_mm))
        moment_x, moment_y = np.zeros((2, len(directions), array.elements), np.complex128)
        for kind, factor, current in zip(kinds, arms.T, currents, strict=True):
            moment = moment_x if kind[2] else moment_y
            if factor.any():
                moment += factor[:, None] * (phases @ current)

        around = np.arctan2(w, u)[:, None]  # spherical coordinates about the dipoles' axis
        copolar = np.hypot(u, w)[:, None] * moment_y - v[:, None] * np.cos(around) * moment_x
        scale = -1j * np.sqrt(FREE_SPACE_OHM / (8 * np.pi))
        return np.asarray(scale * np.stack([copolar, np.sin(around) * moment_x], axis=1))


def solve_array(array: DipoleArray, progress: Progress = silent) -> Solution:
    """Solve all ports by the thin-wire method of moments.

    Symmetry splits the moment matrix into two blocks of a quarter of the unknowns, each factorised once.
    """
    mesh = build_mesh(array)
    pitch = 2 * np.pi * array.pitch_mm / array.wavelength_mm
    filler = MatrixFiller(mesh.kinds, array.columns, pitch, ground=array.reflector_mm is None)
    admittance = np.zeros((array.elements,) * 2, np.complex128)
    currents = np.zeros(mesh.feeds.shape, np.complex128)
    for block, basis in enumerate(mesh.bases):
        progress("Solving the array", block / 2)
        feeds = 2 * np.einsum("ua,uap->up", basis.weights, mesh.feeds[basis.arms])  # with the image in y
        amplitudes = np.linalg.solve(filler.impedances(basis), feeds)
        admittance += feeds.T @ amplitudes
        np.add.at(currents, basis.arms, basis.weights[:, :, None] * amplitudes[:, None])
    return Solution(array, admittance, mesh.kinds, currents.reshape(len(mesh.kinds), array.columns, -1))
