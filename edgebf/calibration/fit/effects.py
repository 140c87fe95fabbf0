"""The groups of unknowns in the hardware model, and the shapes that they add to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from edgebf.antenna import Array
from edgebf.antenna.elements import Element
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.measure.measurements import Indices

NEIGHBOURS = 48  # of each element, whose coupling to it may be unlike that of any other pair
VIRTUAL_PITCH = 0.5  # wavelengths: radiators this far apart can form any pattern on the sky
VIRTUAL_BORDER = 1.15  # how far they reach past the elements
VIRTUAL_REACH = 1.85  # an element drives those that are this near


@dataclass(eq=False)
class Effect:
    """A group of unknowns that adds `shapes @ values` to one part of the model."""

    part: str
    shapes: Any  # dense or sparse (size of the part, unknowns); the columns' sizes are the relative priors
    spread: float = 0.0  # the prior's standard deviation; 0 leaves it to the measurements
    particular: bool = False  # to single pairs of radiators, and not shared across the array

    def __post_init__(self) -> None:
        self.adjoint = self.shapes.conj().T
        self.values: Phasors = np.zeros(self.shapes.shape[1], complex)


def coupling_effects(array: Array) -> list[Effect]:
    """Coupling that is shared by pairs at one distance, by pairs at one offset, and by none.

    Only pairs of the same two kinds of port share any.
    """
    positions, count = array.positions_wavelengths, array.elements
    target, source = np.nonzero(~np.eye(count, dtype=bool))
    offsets = np.round(positions[target] - positions[source], 6)
    distances = np.linalg.norm(offsets, axis=1)
    # The odd sizes of the classes keep a lattice's round offsets off their edges.
    cells = np.round(offsets / 0.0701).astype(np.int64)
    rank = np.argsort(np.argsort(distances.reshape(count, count - 1), axis=1, kind="stable"), axis=1).ravel()
    kinds = array.patterns.kinds if array.patterns and array.patterns.few else np.arange(count) % array.ports

    def shared_by(keys: Indices, pairs: Any = slice(None)) -> Effect:
        classes, member = np.unique(keys[pairs], return_inverse=True)
        if array.patterns:
            both = (kinds[target] * count + kinds[source])[pairs]
            classes, member = np.unique(both * len(classes) + member, return_inverse=True)
        places = (target * count + source)[pairs], member
        return Effect(
            "coupling", csr_array((coupling_wave(distances[pairs]), places), (count**2, len(classes)))
        )

    return [
        shared_by(np.round(distances / 0.0301).astype(np.intp)),
        shared_by(np.asarray(cells @ [1 << 40, 1 << 20, 1], np.intp)),
        replace(shared_by(np.arange(len(distances)), rank < NEIGHBOURS * array.ports), particular=True),
    ]


def with_virtual_radiators(array: Array) -> tuple[Array, Effect]:
    """The elements, then radiators between and around them; and each element's coupling to those near it.

    Currents on a ground plane's edge, a radome or a neighbour's parts make each element's pattern its own.
    Coupling to these radiators describes that, and leaves the model an ordinary array.
    """
    positions, tree = array.positions_wavelengths, KDTree(array.positions_wavelengths[:, :2])
    steps = np.mgrid[-3:4, -3:4].reshape(2, -1).T
    cells = np.round((positions[:, :2] - positions[0, :2]) / VIRTUAL_PITCH)
    points = positions[0, :2] + VIRTUAL_PITCH * np.unique((cells[:, None] + steps).reshape(-1, 2), axis=0)
    apart, nearest = tree.query(points)
    kept = (apart > 0.3 * VIRTUAL_PITCH) & (apart < VIRTUAL_BORDER)
    virtual = np.column_stack([points[kept], positions[nearest[kept], 2]]).repeat(array.ports, axis=0)
    pairs = KDTree(virtual).sparse_distance_matrix(KDTree(positions), VIRTUAL_REACH, output_type="ndarray")
    places = pairs["i"] * len(positions) + pairs["j"], np.arange(len(pairs))
    shapes = csr_array((coupling_wave(pairs["v"]), places), (len(virtual) * len(positions), len(pairs)))
    return with_more_radiators(array, virtual), Effect("virtual", shapes, particular=True)


def with_more_radiators(array: Array, positions: Reals) -> Array:
    """The elements, then radiators at these places (W, 3) with their mean pattern, or the first's ports'."""
    if patterns := array.patterns:
        kinds = np.append(patterns.kinds, np.arange(len(positions)) % array.ports)
        whole = np.concatenate([array.positions_wavelengths, positions])
        return Array(whole, replace(patterns, kinds=kinds)).polarised(array.polarisation)
    alike = array.element_field([0.0, 0.0, 1.0]).size == 1
    element = array.element if alike else _WithMeans(array.element, len(positions))
    return Array(np.concatenate([array.positions_wavelengths, positions]), element)


def coupling_wave(distances: Reals) -> Phasors:
    """How coupling typically falls and turns with distance: its size is 1 at half a wavelength."""
    return np.asarray(np.exp(-2j * np.pi * distances) / np.maximum(2 * distances, 0.5) ** 1.5)


@dataclass(frozen=True, eq=False)
class _WithMeans:
    """Each element's own pattern, then their mean for each of some more."""

    element: Element
    more: int
    symmetric = False

    def __call__(self, directions: Reals) -> Phasors:
        own = self.element(directions)
        return np.hstack([own, np.repeat(own.mean(axis=1, keepdims=True), self.more, axis=1)])
