"""Solve the array once for every port; any excitation is then a weighted sum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress, silent
from edgebf.surrogate.fill import FAR, FREE_SPACE_OHM, MatrixFiller, sampled_arms
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.mesh import build_mesh

TERMS_AT_ONCE = 1 << 18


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
        count = max(32, TERMS_AT_ONCE // (self.array.columns * self.array.elements))
        for start in range(0, len(directions), count):
            progress("Computing patterns", start / len(directions))
            chunk = slice(start, start + count)
            fields[chunk] = self._radiate(directions[chunk])
        return fields

    def gain(self, excitation: Phasors, directions: Reals) -> Reals:
        """One excitation's gain, as a ratio, towards unit vectors (K, 3). Mismatch is not counted."""
        power = np.abs(self.embedded_patterns(directions) @ excitation) ** 2
        return np.asarray(power.sum(axis=1) / self.power_w(excitation))

    @cached_property
    def _sheets(self) -> list[tuple[Reals, Phasors]]:
        """The kinds of arm that share a height and a heading in x, with their currents for each source."""
        keys = self._kinds[:, 1] + 1j * self._kinds[:, 2]
        sheets = (keys == key for key in np.unique(keys))
        return [(self._kinds[sheet], self._currents[sheet] @ self.transfer) for sheet in sheets]

    def _radiate(self, directions: Reals) -> Phasors:
        array = self.array
        k = 2 * np.pi / array.wavelength_mm
        u, v, w = directions.T
        tilt = v if np.ptp(v) else v[:1]  # in a cut of constant v, one sum along y serves every direction
        phases = np.exp(1j * k * np.outer(u, array.columns_mm))[:, None]
        moment_x, moment_y = np.zeros((2, len(directions), array.elements), np.complex128)
        for kinds, currents in self._sheets:
            y, (z, *_), (way, *_), along_y, length, _ = kinds.T
            samples, along = sampled_arms(kinds)[..., 0], length[:, None] * FAR[:, 0]
            factor = np.exp(1j * z * w) if array.reflector_mm else 2j * np.sin(z * w) * (w >= 0)
            # An arm and its image in y = 0 subtract if they run along x, and add if they run along y.
            if way:
                factor *= np.exp(1j * way * np.outer(u, along[0])) @ samples[0]
                moment, pairs = moment_x, 2j * way * np.sin(np.outer(tilt, y))
            else:
                across = tilt[:, None, None] * (y[:, None] + along_y[:, None] * along)
                moment, pairs = moment_y, 2 * along_y * np.sum(np.cos(across) * samples, axis=-1)
            moment += factor[:, None] * (phases @ np.tensordot(pairs, currents, 1))[:, 0]

        around = np.arctan2(w, u)[:, None]  # spherical coordinates about the dipoles' axis
        copolar = np.hypot(u, w)[:, None] * moment_y - v[:, None] * np.cos(around) * moment_x
        scale = -1j * np.sqrt(FREE_SPACE_OHM / (8 * np.pi)) * np.exp(-1j * k * array.height_mm * w)
        return np.asarray(scale[:, None, None] * np.stack([copolar, np.sin(around) * moment_x], axis=1))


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
