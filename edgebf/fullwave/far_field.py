"""The far field of the solved currents."""

from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.fullwave.fill import FAR, FREE_SPACE_OHM, sampled_arms
from edgebf.fullwave.geometry import DipoleGrid


class Sheet(NamedTuple):
    """The kinds of arm that share a height and a heading in x, in the planes where they carry current."""

    kinds: Reals
    planes: slice
    currents: Phasors  # (kinds, planes, P)


def split_into_sheets(array: DipoleGrid, kinds: Reals, currents: Phasors) -> list[Sheet]:
    """Group the currents (kinds, planes, P), so that each group's field is a sum along y, then along x."""
    keys, dipoles, sheets = kinds[:, 1] + 1j * kinds[:, 2], array.dipole_planes, []
    for key in np.unique(keys):
        planes = slice(dipoles.start, dipoles.stop, dipoles.step) if key.real else slice(None)
        sheets.append(Sheet(kinds[keys == key], planes, currents[keys == key, planes]))
    return sheets


def radiate(array: DipoleGrid, sheets: list[Sheet], directions: Reals) -> Phasors:
    """The field towards unit vectors (K, 3), along the y dipoles' polarisation and across it: (K, 2, P)."""
    u, v, w = directions.T
    # In a cut of constant v, one sum along y serves every direction, unless a dipole lies along x.
    tilt = v if np.ptp(v) or "x" in array.heights_mm else v[:1]
    moment_x, moment_y = np.zeros((2, len(directions), sheets[0].currents.shape[2]), np.complex128)
    k = 2 * np.pi / array.wavelength_mm
    along_x = np.exp(1j * k * np.outer(u, array.planes_mm))
    for kinds, planes, currents in sheets:
        y, (z, *_), (way, *_), along_y, length, _, x = kinds.T
        samples, along = sampled_arms(kinds)[..., 0], length[:, None] * FAR[:, 0]
        factor = np.exp(1j * z * w) if array.reflector_mm else 2j * np.sin(z * w) * (w >= 0)
        if way:
            factor *= np.exp(1j * way * np.outer(u, along[0])) @ samples[0]
            moment, arms = moment_x, way * np.exp(1j * (np.outer(tilt, y) + np.outer(u[: len(tilt)], x)))
        else:
            phases = tilt[:, None, None] * (y[:, None] + along_y[:, None] * along)
            moment, arms = moment_y, along_y * np.sum(np.exp(1j * phases) * samples, axis=-1)
        across, summed = factor[:, None] * along_x[:, planes], np.tensordot(arms, currents, 1)
        moment += across @ summed[0] if len(tilt) == 1 else (across[:, None] @ summed)[:, 0]

    around = np.arctan2(w, u)[:, None]  # spherical coordinates about the dipoles' axis
    copolar = np.hypot(u, w)[:, None] * moment_y - v[:, None] * np.cos(around) * moment_x
    scale = -1j * np.sqrt(FREE_SPACE_OHM / (8 * np.pi)) * np.exp(-1j * k * array.height_mm * w)
    return np.asarray(scale[:, None, None] * np.stack([copolar, np.sin(around) * moment_x], axis=1))
