"""A file's rows as a full grid over theta and phi."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.lattice import Integers
from edgebf.antenna.pattern_file.far_field import FarField
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError

_WIDEST_THETA_STEP_DEG, _WIDEST_PHI_STEP_DEG = 30, 90
_PER_DEGREE = 100  # angles are rounded, so that those printed in radians still meet on one grid
_HALF_TURN = 180 * _PER_DEGREE


class Grid(NamedTuple):
    """Theta from 0 to at most 180 degrees, and phi through less than a turn."""

    theta_deg: Reals
    phi_deg: Reals
    field: Phasors  # (T, F, patterns)


def on_grid(far: FarField, field: NDArray[Any], spherical: bool = False) -> Grid:
    """Lay out a value for each of the far field's rows. Refuses gaps, and rows that disagree.

    A `spherical` value is a theta or phi part. At a negative theta, its axis is opposite to the one that
    the same direction has at the opposite phi.
    """
    elements = np.zeros(len(field), np.int64) if far.elements is None else far.elements
    theta = np.rint(far.signed_theta_deg * _PER_DEGREE).astype(np.int64)
    phi = np.rint(far.phi_or_zero_deg * _PER_DEGREE).astype(np.int64)
    # In a cut through the zenith, negative theta is the opposite phi, and a pole's row serves both sides.
    poles = theta % _HALF_TURN == 0
    behind = (theta < 0) & ~poles
    mirrored = np.flatnonzero(poles & behind.any())
    rows = np.concatenate([mirrored, np.arange(len(theta))])
    phi = np.concatenate([phi[mirrored] + _HALF_TURN, phi + _HALF_TURN * behind]) % (2 * _HALF_TURN)
    (thetas, at_theta), (phis, at_phi) = _levels(np.abs(theta[rows])), _levels(phi)
    _check_coverage(far, thetas, phis)

    shape = (len(thetas), len(phis), int(elements.max()) + 1)
    places = (at_theta * shape[1] + at_phi) * shape[2] + elements[rows]
    # At most one entry more than the file has rows: a larger grid must have a gap among those.
    entry_at = np.full(min(int(np.prod(shape)), len(rows) + 1), -1)
    within = places < len(entry_at)
    entry_at[places[within]] = np.flatnonzero(within)
    if entry_at.min() < 0:
        t, f, element = np.unravel_index(entry_at.argmin(), shape)
        which = f" of element {element} (counting from 0)" if shape[2] > 1 else ""
        raise InputError(
            f"{far.source}: has no row for theta {thetas[t]:g}, phi {phis[f]:g} deg{which}; "
            "every theta is needed at every phi"
        )
    _refuse_repeats(far, field, rows[np.bincount(places)[places] > 1])
    entry_at = entry_at.reshape(shape)
    values = field[rows[entry_at]].astype(complex)
    if np.iscomplexobj(field) and behind.any():
        from_behind = behind[rows[entry_at]]
        if spherical:
            values[from_behind | (entry_at < len(mirrored))] *= -1
        # Some files have reversed their axes already. Then the ring beside the zenith has two seams.
        ring, other = values[1], np.where(from_behind[1], -values[1], values[1])
        if _bends(other) < _bends(ring) / 2:
            values[from_behind] *= -1
    return Grid(thetas, phis, values)


def mean_over_sphere(far: FarField, power: Reals) -> float:
    """Of a value for each row, taken as zero past the last theta."""
    theta_deg, phi_deg, values = on_grid(far, power)
    theta = np.radians(theta_deg)
    rings = -np.diff(np.cos(np.concatenate([theta[:1], (theta[1:] + theta[:-1]) / 2, theta[-1:]]))) / 2
    gaps = np.diff(phi_deg, append=phi_deg[0] + 360)
    return float(rings @ values[..., 0].real @ (gaps + np.roll(gaps, 1)) / 720)


def _bends(ring: Phasors) -> float:
    """The size of the second differences round a ring of one theta."""
    return float(np.linalg.norm(np.roll(ring, 1, axis=0) - 2 * ring + np.roll(ring, -1, axis=0)))


def _levels(angles: Integers) -> tuple[Reals, Integers]:
    """The distinct angles in degrees, and each row's place among them. It is np.unique without a sort."""
    present = np.bincount(angles) > 0
    return np.flatnonzero(present) / _PER_DEGREE, (np.cumsum(present) - 1)[angles]


def _refuse_repeats(far: FarField, field: NDArray[Any], rows: Integers) -> None:
    """Of rows that share a place, those at phi 0 and 360 may differ by noise, but not those at one angle."""
    elements = 0 * rows if far.elements is None else far.elements[rows]
    keys = np.column_stack([elements, far.theta_deg[rows], far.phi_or_zero_deg[rows]])
    order = np.lexsort(keys.T)
    clash = ~np.diff(keys[order], axis=0).any(axis=1) & (np.diff(field[rows[order]]) != 0)
    if clash.any():
        first, second = sorted(rows[order[clash.argmax() :][:2]])
        raise far.error(
            second,
            f"repeats the direction of line {far.lines[first]} with another value; "
            "keep one pattern, or tell them apart by an element or frequency column",
        )


def _check_coverage(far: FarField, thetas: Reals, phis: Reals) -> None:
    if thetas[0] > 0 or thetas[-1] < 90 or np.diff(thetas).max() > _WIDEST_THETA_STEP_DEG:
        raise InputError(
            f"{far.source}: theta runs from {thetas[0]:g} to {thetas[-1]:g} deg, but must cover 0 to 90 in "
            f"steps of at most {_WIDEST_THETA_STEP_DEG}; if it is in radians, say so in the header"
        )
    gaps = np.diff(phis, append=phis[0] + 360)
    if far.phi_deg is not None and gaps.max() > _WIDEST_PHI_STEP_DEG:
        raise InputError(
            f"{far.source}: phi has a gap of {gaps.max():g} deg after {phis[gaps.argmax()]:g}, but must go "
            f"round in steps of at most {_WIDEST_PHI_STEP_DEG}; omit it for a pattern symmetric about z"
        )
