"""The current's basis functions, with the model's two mirror symmetries built in.

An *arm* is a current that leaves a node along one segment and falls sinusoidally from 1 to 0.
A basis function enters a node by one arm and leaves by another. Arms that differ only in their
plane of constant x are of one *kind*, and arm `kind * planes + plane` names each. Lengths are in radians.

Only nodes at y >= 0 are held. Any current is the sum of four parts, each of which equals its own mirror
image in x = 0 and in y = 0 times a *parity* of 1 or -1, and each part is solved alone.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.fullwave.geometry import DipoleGrid

GAP_RADII = 4.0  # the feed gap is as long as the equivalent strip is wide


class Kind(NamedTuple):
    """An arm of the plane x = 0."""

    y: float
    z: float
    along_x: float  # its direction: -1, 0 or 1
    along_y: float
    length: float
    radius: float
    x: float = 0.0  # of its node, which leaves the plane only on a dipole along x


class BasisFunctions(NamedTuple):
    """The unknowns of one pair of parities. Each is two weighted arms at x >= 0, then their images in x."""

    arms: NDArray[np.int64]  # (unknowns, 4)
    weights: Reals
    y_parity: int


@dataclass(frozen=True, eq=False)
class Mesh:
    """The kinds of arm, the unknowns, and where the ports are."""

    kinds: Reals  # (kinds, 7): the fields of Kind
    bases: list[BasisFunctions]
    gaps: Reals  # (kinds, rows, axes): the arm's mean current in the feed gap of each row's dipoles
    mirror: Reals  # (axes,): a mirror in y = 0 reverses a current along y, and keeps one along x
    dipoles: Reals  # (planes, columns): 1 where the plane holds that column's dipoles

    def feeds(self, basis: BasisFunctions) -> Reals:
        """Each unknown's mean current in each port's gap, its images included: (unknowns, ports)."""
        kind, plane = np.divmod(basis.arms, len(self.dipoles))
        gaps = self.gaps + basis.y_parity * self.mirror * self.gaps[:, ::-1]
        feeds = np.einsum(
            "una,unc->uca",
            basis.weights[..., None] * gaps[kind].reshape(*kind.shape, -1),
            self.dipoles[plane],
        )
        feeds = feeds.reshape(len(kind), -1, *gaps.shape[1:]).swapaxes(1, 2)
        return np.asarray(feeds.reshape(len(kind), -1))


def mirrored_in_y(kinds: Reals) -> Reals:
    """The kinds' images in y = 0."""
    return np.asarray(kinds * [-1, 1, 1, -1, 1, 1, 1])


def _dipole_nodes(array: DipoleGrid, centre: float, axis: str) -> list[list[Kind]]:
    """The arms at those nodes of a dipole that lie at y >= 0. No current flows at the tips."""
    k = 2 * np.pi / array.wavelength_mm
    # A flat end cap holds the charge of half a radius more of wire.
    step = k * (array.length_mm + array.radius_mm) / array.segments
    along = step * (np.arange(1, array.segments) - array.segments / 2)
    z, radius = k * array.heights_mm[axis], k * array.radius_mm
    if axis == "x":
        xs = along.tolist() if centre >= 0 else []
        return [[Kind(centre, z, way, 0, step, radius, x) for way in (1, -1)] for x in xs]
    return [[Kind(y, z, 0, way, step, radius) for way in (1, -1)] for y in (centre + along).tolist() if y > 0]


def _reflector_nodes(array: DipoleGrid) -> list[list[Kind]]:
    """The arms at the reflector's nodes in one plane, from y = 0 to its edge."""
    if array.reflector_mm is None:
        return []
    k = 2 * np.pi / array.wavelength_mm
    ys, radii = (k * array.wires_y_mm).tolist(), (k * array.wire_radii_mm).tolist()
    step, pitch, usual_radius = ys[1] - ys[0], k * array.pitch_mm, k * array.reflector_radius_mm
    return [
        [Kind(y, 0, 0, way, step, usual_radius) for way in (1, -1) if (y < ys[-1] if way == 1 else y > 0)]
        + [Kind(y, 0, way, 0, pitch, radius) for way in (1, -1)]
        for y, radius in zip(ys, radii, strict=True)
        if y >= 0
    ]


def _basis(
    nodes: list[tuple[int, list[Kind]]], number: dict[Kind, int], planes: int, x_parity: int, y_parity: int
) -> BasisFunctions:
    """Kirchhoff's law at each node. On a mirror whose parity is -1, an arm's own image feeds it."""
    last = planes - 1
    mirror = {kind: number[kind._replace(along_x=-kind.along_x, x=-kind.x)] for kind in number}
    arms, weights = [], []
    for plane, kinds in nodes:
        if 2 * plane == last and kinds[0].x < 0:  # the image of another node
            continue
        on_axis = 2 * plane == last and not kinds[0].x
        if on_axis or plane == last:
            kinds = [kind for kind in kinds if kind.along_x != (-1 if on_axis else 1)]
        odd_x, odd_y = on_axis and x_parity == -1, kinds[0].y == 0 and y_parity == -1
        kinds = [kind for kind in kinds if not (odd_x and kind.along_y) and not (odd_y and kind.along_x)]
        right = [number[kind] * planes + plane for kind in kinds]
        left = [mirror[kind] * planes + last - plane for kind in kinds]
        inflow = 0 if odd_x or odd_y else -1
        for out in range(1 if inflow else 0, len(kinds)):
            arms.append((right[out], right[0], left[out], left[0]))
            weights.append((1, inflow, x_parity, x_parity * inflow))
    return BasisFunctions(
        np.array(arms, np.int64).reshape(-1, 4), np.array(weights, float).reshape(-1, 4), y_parity
    )


def _gap_current(kind: Kind, centre: float, axis: str) -> float:
    """An arm's mean current in the feed gap of the dipole along an axis, in the row at y = centre."""
    way, ahead = (
        (kind.along_y, centre - kind.y) if axis == "y" else (kind.along_x * (kind.y == centre), -kind.x)
    )
    gap = GAP_RADII * kind.radius
    near, far = sorted((ahead + edge) * way for edge in (-gap / 2, gap / 2))
    left_near, left_far = (kind.length - min(max(edge, 0), kind.length) for edge in (near, far))
    return way * (math.cos(left_far) - math.cos(left_near)) / math.sin(kind.length) / gap


def build_mesh(array: DipoleGrid) -> Mesh:
    """Divide the dipoles and the reflector into arms."""
    centres, axes = (2 * np.pi * array.rows_mm / array.wavelength_mm).tolist(), list(array.heights_mm)
    dipoles = [node for centre in centres for axis in axes for node in _dipole_nodes(array, centre, axis)]
    reflector = _reflector_nodes(array)
    kinds = [kind for node in dipoles + reflector for kind in node]
    number = {kind: index for index, kind in enumerate(kinds)}
    nodes = [
        (plane, node)
        for plane in range(array.planes // 2, array.planes)
        for node in (dipoles + reflector if plane in array.dipole_planes else reflector)
    ]
    gaps = [
        [[_gap_current(kind, y, axis) if kind.z else 0.0 for axis in axes] for y in centres] for kind in kinds
    ]
    y_parities = (-1, 1) if array.ports > array.columns else (-1,)  # one row of dipoles excites only one
    bases = [_basis(nodes, number, array.planes, x, y) for y in y_parities for x in (1, -1)]
    bases = [basis for basis in bases if len(basis.arms)]
    mirror = np.array([1.0 if axis == "x" else -1.0 for axis in axes])
    return Mesh(np.array(kinds), bases, np.array(gaps), mirror, np.eye(array.planes)[:, array.dipole_planes])
