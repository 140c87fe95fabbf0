"""The current's basis functions, with the model's two mirror symmetries built in.

An *arm* is a current that leaves a node along one segment and falls sinusoidally from 1 to 0.
A basis function enters a node by one arm and leaves by another. Arms that differ only in their
column are of one *kind*, and arm `kind * columns + column` names each. Only nodes at y >= 0 are
held, because a centre feed leaves the other half their mirror image. Lengths are in radians.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.surrogate.geometry import DipoleArray

GAP_RADII = 4.0  # the feed gap is as long as the equivalent strip is wide


class Kind(NamedTuple):
    """An arm whose node is at x = 0."""

    y: float
    z: float
    along_x: float  # its direction: -1, 0 or 1
    along_y: float
    length: float
    radius: float


class Basis(NamedTuple):
    """Each unknown as four weighted arms: two at x >= 0, then their mirror images."""

    arms: NDArray[np.int64]  # (unknowns, 4)
    weights: Reals


@dataclass(frozen=True, eq=False)
class Mesh:
    """The kinds of arm, and the unknowns for currents that are even and odd in x."""

    kinds: Reals  # (kinds, 6): the fields of Kind
    bases: tuple[Basis, Basis]
    feeds: Reals  # (arms, ports): the arm's mean current along y in the port's gap


def _wire_nodes(ys: Reals, z: float, radius: float) -> list[list[Kind]]:
    """The arms at each node of a wire along y that is symmetric about y = 0."""
    step, last = float(ys[1] - ys[0]), float(ys[-1])
    return [
        [Kind(y, z, 0, way, step, radius) for way in (1, -1) if (y < last if way == 1 else y > 0)]
        for y in ys[ys >= 0].tolist()
    ]


def _basis(nodes: list[tuple[int, list[Kind]]], number: dict[Kind, int], columns: int, parity: int) -> Basis:
    """Kirchhoff's law at each node. On a plane of odd symmetry, an arm's own image feeds it."""
    last = columns - 1
    mirror = {kind: number[kind._replace(along_x=-kind.along_x)] for kind in number}
    arms, weights = [], []
    for column, kinds in nodes:
        on_axis = 2 * column == last
        if on_axis or column == last:
            kinds = [kind for kind in kinds if kind.along_x != (-1 if on_axis else 1)]
        odd_x, odd_y = on_axis and parity == -1, kinds[0].y == 0
        kinds = [kind for kind in kinds if not (odd_x and kind.along_y) and not (odd_y and kind.along_x)]
        right = [number[kind] * columns + column for kind in kinds]
        left = [mirror[kind] * columns + last - column for kind in kinds]
        inflow = 0 if odd_x or odd_y else -1
        for out in range(1 if inflow else 0, len(kinds)):
            arms.append((right[out], right[0], left[out], left[0]))
            weights.append((1, inflow, parity, parity * inflow))
    return Basis(np.array(arms, np.int64).reshape(-1, 4), np.array(weights, np.float64).reshape(-1, 4))


def _gap_current(kind: Kind) -> float:
    """The mean over the feed gap of the current along y in a dipole's arm."""
    gap = GAP_RADII * kind.radius
    near, far = sorted((edge - kind.y) * kind.along_y for edge in (-gap / 2, gap / 2))
    left_near, left_far = (kind.length - min(max(edge, 0), kind.length) for edge in (near, far))
    return kind.along_y * (math.cos(left_far) - math.cos(left_near)) / math.sin(kind.length) / gap


def build_mesh(array: DipoleArray) -> Mesh:
    """Divide the dipoles and the reflector into arms."""
    k = 2 * np.pi / array.wavelength_mm
    columns = array.columns
    # A flat end cap holds the charge of half a radius more of wire.
    length = k * (array.length_mm + array.radius_mm)
    ys = (np.arange(array.segments + 1) / array.segments - 0.5) * length
    dipole = _wire_nodes(ys, k * array.height_mm, k * array.radius_mm)[:-1]  # no current at the tip
    grid = []
    if array.reflector_mm is not None:
        grid = _wire_nodes(k * array.grid_rows_mm, 0.0, k * array.grid_radius_mm)
        for node, radius in zip(grid, array.row_radii_mm[-len(grid) :].tolist(), strict=True):
            node += [Kind(node[0].y, 0, way, 0, k * array.pitch_mm, k * radius) for way in (1, -1)]

    number = {kind: index for index, kind in enumerate(kind for node in dipole + grid for kind in node)}
    nodes = [
        (column, node)
        for column in range(columns // 2, columns)
        for node in (dipole + grid if column in array.dipole_columns else grid)
    ]
    feeds = np.zeros((len(number), columns, array.elements))
    gaps = np.array([[_gap_current(kind)] for node in dipole for kind in node])
    feeds[: len(gaps), array.dipole_columns, range(array.elements)] = gaps
    even, odd = (_basis(nodes, number, columns, parity) for parity in (1, -1))
    return Mesh(np.array(list(number)), (even, odd), feeds.reshape(-1, array.elements))
