"""The order in a set of positions, found from the positions alone so that files get it too."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals

Integers = NDArray[np.int64]

_EXACT_WAVELENGTHS = 5e-4  # allows for rounding in a file; a phase is then wrong by at most 0.2 deg
_SAME_ROW_WAVELENGTHS = 0.02  # allows for positions that were measured or rounded
_MOST_SITES_PER_ELEMENT = 8


@dataclass(frozen=True, eq=False)
class Lattice:
    """A rectangular lattice that holds every element. Some of its sites may be empty.

    On it, whatever depends only on the offset between two elements is a convolution. Laying the sites out
    in one padded line makes that a 1-D circular convolution, whatever the array's dimension.
    """

    sites: Integers  # (P, 3): steps from the lowest corner along x, y and z
    pitch_wavelengths: Reals  # (3,); 0 along an axis with one site

    @property
    def shape(self) -> Integers:
        """The number of sites along x, y and z."""
        return np.asarray(self.sites.max(axis=0) + 1)

    @property
    def length(self) -> int:
        """The padded line's length, a power of two."""
        return 1 << int(np.prod(2 * self.shape - 1)).bit_length()

    @property
    def slots(self) -> Integers:
        """Each element's place in the padded line."""
        return np.asarray(np.ravel_multi_index(tuple(self.sites.T), tuple(2 * self.shape - 1)))

    def offsets(self) -> tuple[Integers, Reals]:
        """Every offset between two sites: its place in the padded line, and its vector in wavelengths."""
        steps = np.indices(tuple(2 * self.shape - 1)).reshape(3, -1).T - (self.shape - 1)
        return (np.arange(len(steps)) - len(steps) // 2) % self.length, steps * self.pitch_wavelengths


def find_lattice(positions_wavelengths: Reals) -> Lattice | None:
    """The lattice under the positions, if there is one that is not mostly empty."""
    offsets = positions_wavelengths - positions_wavelengths.min(axis=0)
    sites, pitch = np.zeros(offsets.shape, np.int64), np.zeros(3)
    for axis, along in enumerate(offsets.T):
        gaps = np.diff(np.sort(along))
        gaps = gaps[gaps > 2 * _EXACT_WAVELENGTHS]
        if gaps.size:
            pitch[axis] = along.max() / round(along.max() / gaps.min())
            sites[:, axis] = np.rint(along / pitch[axis])
    exact = np.abs(sites * pitch - offsets).max() <= _EXACT_WAVELENGTHS
    filled = np.prod(sites.max(axis=0) + 1.0) <= _MOST_SITES_PER_ELEMENT * len(sites)
    return Lattice(sites, pitch) if exact and filled else None


def find_rows(positions_wavelengths: Reals) -> Integers | None:
    """The elements' indices as (rows, columns), if they stand in equal rows that are evenly filled."""
    x, y, _ = positions_wavelengths.T
    by_y = np.argsort(y, kind="stable")
    rows = np.split(by_y, np.flatnonzero(np.diff(y[by_y]) > _SAME_ROW_WAVELENGTHS) + 1)
    if len({len(row) for row in rows}) > 1:
        return None
    cells = np.array([row[np.argsort(x[row], kind="stable")] for row in rows])
    steps = np.diff(x[cells], axis=1) if cells.shape[1] > 1 else np.diff(positions_wavelengths[by_y], axis=0)
    uneven = (
        steps.size and np.ptp(steps, axis=None if cells.shape[1] > 1 else 0).max() > _SAME_ROW_WAVELENGTHS
    )
    return None if uneven else cells
