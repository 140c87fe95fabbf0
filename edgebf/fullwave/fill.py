"""The moment matrix: Galerkin's method on the mixed-potential integral equation.

With lengths in radians, the mutual impedance of currents f and g along unit vectors s and t is
`j eta / (4 pi)` times the double integral of `(s.t f g - f' g') exp(-j R) / R`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.fullwave.mesh import BasisFunctions, mirrored_in_y
from edgebf.kernels.compiler.jit import jit

FREE_SPACE_OHM = 376.730313


def gauss_rule(points: int) -> Reals:
    """Gauss-Legendre nodes and weights on [0, 1], as (points, 2)."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return np.column_stack([(nodes + 1) / 2, weights / 2])


def _ring_rule(points: int) -> Reals:
    """Chords of a unit circle with their weights, crowded towards the logarithm at zero."""
    nodes, weights = gauss_rule(points).T
    return np.column_stack([2 * np.sin(np.pi / 2 * nodes**3), 3 * nodes**2 * weights])


FAR, NEAR, RING = gauss_rule(3), gauss_rule(10), _ring_rule(6)
Arm = tuple[float, float, float, float, float, float]  # the first fields of mesh.Kind


@jit(fastmath=True, inline="always")
def _green(squared: float, offset_squared: float) -> complex:
    """exp(-j R) / R. The radiating part ignores the wire's radius, so that power balances exactly."""
    surface, axis = math.sqrt(squared + offset_squared), math.sqrt(squared) + 1e-30
    return complex(math.cos(surface) / surface, -math.sin(axis) / axis)


@jit(fastmath=True)
def _near(test: Arm, source: Arm, x: float, offset: float) -> complex:
    """The integral for arms that are close, with `s = rho sinh(t)` taking the peak out of 1 / R."""
    y, z, along_x, along_y, length, _ = test
    source_y, source_z, source_x_way, source_y_way, source_length, _ = source
    parallel = along_x * source_x_way + along_y * source_y_way
    total = 0j
    for i in range(len(NEAR)):
        s = length * NEAR[i, 0]
        dx, dy = along_x * s - x, y + along_y * s - source_y
        foot = dx * source_x_way + dy * source_y_way
        aside_squared = (dx * source_y_way - dy * source_x_way) ** 2 + (z - source_z) ** 2
        rho = math.sqrt(aside_squared + offset**2)
        first, last = math.asinh(-foot / rho), math.asinh((source_length - foot) / rho)
        for j in range(len(NEAR)):
            stretch = math.exp(first + (last - first) * NEAR[j, 0])
            beyond, slope = rho * (stretch - 1 / stretch) / 2, rho * (stretch + 1 / stretch) / 2
            a, b = length - s, source_length - foot - beyond
            shape = parallel * math.sin(a) * math.sin(b) - math.cos(a) * math.cos(b)
            weight = NEAR[i, 1] * NEAR[j, 1] * (last - first) * slope
            total += weight * shape * _green(beyond**2 + aside_squared, offset**2)
    return complex(total * length / (math.sin(length) * math.sin(source_length)))


@jit(fastmath=True)
def _mutual(test: Arm, source: Arm, x: float, test_shape: Reals, source_shape: Reals) -> complex:
    """The integral for two arms whose nodes are `x` apart along x."""
    y, z, along_x, along_y, length, radius = test
    source_y, source_z, source_x_way, source_y_way, source_length, source_radius = source
    offset = math.sqrt(radius * source_radius)
    between_x = x + (source_x_way * source_length - along_x * length) / 2
    between_y = source_y - y + (source_y_way * source_length - along_y * length) / 2
    between = math.sqrt(between_x**2 + between_y**2 + (source_z - z) ** 2)
    if (x == 0 if along_y else y == source_y) and z == source_z and z > 0:
        # Dipoles on one axis: current and field are both on the surface, so that finer segments converge.
        if between < 1.2 * (length + source_length) + 6 * radius:
            total = 0j
            for i in range(len(RING)):
                total += RING[i, 1] * _near(test, source, x, radius * RING[i, 0])
            return total
        offset *= math.sqrt(2)  # the root mean square chord
    elif between < 0.8 * (length + source_length):
        return complex(_near(test, source, x, offset))
    parallel = along_x * source_x_way + along_y * source_y_way
    total = 0j
    for i in range(len(FAR)):
        for j in range(len(FAR)):
            s, t = length * FAR[i, 0], source_length * FAR[j, 0]
            dx, dy = x + source_x_way * t - along_x * s, source_y + source_y_way * t - y - along_y * s
            shape = parallel * test_shape[i, 0] * source_shape[j, 0] - test_shape[i, 1] * source_shape[j, 1]
            total += shape * _green(dx**2 + dy**2 + (source_z - z) ** 2, offset**2)
    return total


class _IntegralCache(NamedTuple):
    """What a fill reads, and the integrals that it has found so far. A zero is one not yet found."""

    sources: Reals  # (images, kinds, 7): each kind, then its images in y = 0 and in an infinite ground
    shapes: Reals
    pitch: float
    placing: NDArray[np.int64]  # (kinds, images, kinds): equal for pairs that differ by a shift along y
    integrals: Phasors  # (placings, distances in planes)


@jit(inline="always")
def _arm(kind: Reals) -> Arm:
    return kind[0], kind[1], kind[2], kind[3], kind[4], kind[5]


@jit
def _sum_images(tables: _IntegralCache, signs: Reals, a: int, b: int, apart: int) -> complex:
    """The integral for two kinds of arm that are some planes apart, with the source's images."""
    sources, shapes, pitch, placing, integrals = tables
    if sources[0, a, 2] == 0 and sources[0, b, 2] == 0:
        apart = abs(apart)  # arms along y look the same from either side
    total = 0j
    for image in range(len(signs)):
        pair = placing[a, image, b]
        if integrals[pair, apart] == 0:
            test, source = _arm(sources[0, a]), _arm(sources[image, b])
            x = apart * pitch + sources[0, b, 6] - sources[0, a, 6]
            integrals[pair, apart] = _mutual(test, source, x, shapes[a], shapes[b])
        total += signs[image] * integrals[pair, apart]
    return total


@jit
def _assemble(
    matrix: Phasors, unknowns: tuple[Reals, Reals, Reals], signs: Reals, tables: _IntegralCache, sums: Phasors
) -> None:
    """Sum arms into unknowns, one kind of testing arm at a time. A negative distance indexes from the end.

    `sums` keeps what `_sum_images` gave, for each testing kind or, if it has one row, for the present one.
    """
    kind, plane, weights = unknowns
    for a in range(len(tables.shapes)):
        known = sums[a % len(sums)]
        if len(sums) == 1:
            known[:] = 0
        for row in range(len(matrix)):
            for m in range(2):  # by symmetry, testing on one side is enough
                if kind[row, m] != a:
                    continue
                for other in range(len(matrix)):
                    total = 0j
                    for n in range(4):
                        b, apart = kind[other, n], plane[other, n] - plane[row, m]
                        if known[b, apart] == 0:
                            known[b, apart] = _sum_images(tables, signs, a, b, apart)
                        total += weights[other, n] * known[b, apart]
                    matrix[row, other] += weights[row, m] * total


def _placings(sources: Reals) -> NDArray[np.int64]:
    """Number the different ways in which a kind and an image can lie, wherever along y the two are."""
    numbers: dict[tuple[float, ...], int] = {}
    forms = np.array(
        [[numbers.setdefault(tuple(arm[1:]), len(numbers)) for arm in image] for image in sources.tolist()]
    )
    shifts = np.rint((sources[..., 0] - sources[0, :, 0, None, None]) * 1e9).astype(np.int64)
    keys = (shifts * len(numbers) + forms) * len(numbers) + forms[0, :, None, None]
    return np.unique(keys, return_inverse=True)[1].reshape(keys.shape)


def sampled_arms(kinds: Reals) -> Reals:
    """Each kind's current and charge at the points of `FAR`, times their weights: (kinds, points, 2)."""
    length = kinds[:, 4:5]
    remaining = length * (1 - FAR[:, 0])
    weights = FAR[:, 1] * length / np.sin(length)
    return np.stack([weights * np.sin(remaining), weights * np.cos(remaining)], axis=-1)


class MatrixFiller:
    """Fills moment matrices for one mesh. It repeats along x and y, so nearly all integrals are reused."""

    def __init__(self, kinds: Reals, planes: int, pitch: float, ground: bool, one_parity: bool) -> None:
        sources = np.array([kinds, mirrored_in_y(kinds)])
        if ground:
            sources = np.concatenate([sources, sources * [1, -1, 1, 1, 1, 1, 1]])
        placing = _placings(sources)
        integrals = np.zeros((placing.max() + 1, 2 * planes), np.complex128)
        self._tables = _IntegralCache(sources, sampled_arms(kinds), pitch, placing, integrals)
        # Sums with images depend on the parity in y, so only a single row's can be kept from block to block.
        self._sums = np.zeros((len(kinds) if one_parity else 1, len(kinds), 2 * planes), np.complex128)
        self._planes = planes

    def impedances(self, basis: BasisFunctions) -> Phasors:
        """The moment matrix in ohms, for basis functions taken with all their mirror images."""
        matrix = np.zeros((len(basis.arms),) * 2, np.complex128)
        signs = np.array([1.0, basis.y_parity, -1.0, -basis.y_parity])[: len(self._tables.sources)]
        _assemble(
            matrix, (*np.divmod(basis.arms, self._planes), basis.weights), signs, self._tables, self._sums
        )
        matrix *= 1j * FREE_SPACE_OHM / np.pi  # four quarters, each j eta / (4 pi)
        return matrix
