"""Radiated power and directivity, integrated over the whole sphere."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.antenna.array import Array, unit_rows
from edgebf.antenna.elements import Isotropic, unit_vectors
from edgebf.base.arrays import Phasors, Reals

_BLOCK = 1 << 20  # complex numbers held at once
_SMALL = 128  # elements, up to which a matrix product is quicker than a padded FFT
_KNOTS_PER_WAVELENGTH = 400  # a straight line between them is within 2e-5
_POWER_FORMS: WeakKeyDictionary[object, Callable[[Phasors], Reals]] = WeakKeyDictionary()


def directivity_dbi(array: Array, currents: ArrayLike, directions: ArrayLike) -> Reals:
    """The directivity (K,) of each row of currents (K, P) towards its own direction (K, 3)."""
    rows, towards = np.broadcast_arrays(np.atleast_2d(currents)[:, :, None], unit_rows(directions)[:, None])
    rows, towards = rows[:, :, 0], towards[:, 0]
    field = np.concatenate([(array.steering(towards[k]) * rows[k]).sum(axis=1) for k in _blocks(*rows.shape)])
    ratio = np.abs(field) ** 2 / np.maximum(radiated_power(array, rows), 1e-300)
    return np.asarray(10 * np.log10(np.maximum(ratio, 1e-30)))


def radiated_power(array: Array, currents: ArrayLike) -> Reals:
    """The mean of |field|^2 over the sphere and in both polarisations, (K,), for each row of currents."""
    rows = np.atleast_2d(np.asarray(currents, complex))
    first = array.polarised("x")  # so that all its polarisations share one
    power = _POWER_FORMS.get(first) or _POWER_FORMS.setdefault(first, _power_form(first))
    return np.concatenate([power(rows[k]) for k in _blocks(len(rows), 4 * array.elements)])


def gram_matrix(array: Array) -> Phasors:
    """The overlaps R (P, P) of the elements' far fields, such that currents c radiate `c^H R c`."""
    if _by_distance(array):
        return _distance_overlaps(array).astype(complex)
    upper = _upper_overlaps(array).astype(complex)
    return np.asarray(upper.T + upper.conj())


def _by_distance(array: Array) -> bool:
    """Whether the overlap of two elements depends on their distance alone."""
    flat = not np.ptp(array.positions_wavelengths[:, 2])
    return isinstance(array.element, Isotropic) or (array.element.symmetric and flat and not array.patterns)


def _power_form(array: Array) -> Callable[[Phasors], Reals]:
    """Power is a quadratic form in the currents. Build the cheapest that the array allows."""
    lattice, by_distance = array.lattice, _by_distance(array)
    if (
        lattice is not None
        and not array.patterns
        and (by_distance or array.element_field([0, 0, 1]).size == 1)
    ):
        slots, (places, offsets) = lattice.slots, lattice.offsets()
        kernel = np.zeros(lattice.length, complex)
        kernel[places] = (
            _overlap(array, np.linalg.norm(offsets, axis=1)) if by_distance else _on_lattice(array)
        )
        if array.elements <= _SMALL:
            overlaps = kernel[slots[:, None] - slots]
            return lambda c: ((c @ overlaps) * c.conj()).real.sum(axis=1)
        spectrum = np.fft.ifft(kernel).real

        def convolved(currents: Phasors) -> Reals:
            line = np.zeros((len(currents), len(spectrum)), complex)
            line[:, slots] = currents
            return np.asarray(np.abs(np.fft.fft(line)) ** 2 @ spectrum)

        return convolved
    if by_distance:
        matrix = _distance_overlaps(array)
        return lambda c: ((c.real @ matrix) * c.real + (c.imag @ matrix) * c.imag).sum(axis=1)
    upper = _upper_overlaps(array)
    return lambda c: 2 * ((c.astype(np.complex64) @ upper) * c.conj()).real.sum(axis=1)


def _distance_overlaps(array: Array) -> Reals:
    """Every pair's overlap (P, P), interpolated from a table over distance."""
    positions = array.positions_wavelengths
    knots = np.linspace(0, _diameter(array), int(_KNOTS_PER_WAVELENGTH * _diameter(array)) + 2)
    overlaps = _overlap(array, knots)
    matrix = np.empty((array.elements, array.elements))
    for row, position in zip(matrix, positions, strict=True):
        row[:] = np.interp(np.linalg.norm(positions - position, axis=1), knots, overlaps)
    return matrix


def _upper_overlaps(array: Array) -> NDArray[np.complex64]:
    """Every pair's overlap for any patterns and positions: the upper triangle, with half of the diagonal."""
    from scipy.linalg.blas import cherk

    upper = np.zeros((array.elements, array.elements), np.complex64, order="F")
    for hand in array.hands:
        directions, weights = _sphere(hand)
        for k in _blocks(len(directions), array.elements):
            steering = hand.steering(directions[k]) * np.sqrt(weights[k, None])
            upper = cherk(1, steering.T.astype(np.complex64), 1, upper, overwrite_c=True)
    np.fill_diagonal(upper, upper.diagonal() / 2)
    return upper


def _overlap(array: Array, distances: Reals) -> Reals:
    """The mean over the sphere of the product of two elements' fields, by their distance."""
    if isinstance(array.element, Isotropic):
        return np.sinc(2 * distances)
    from scipy.special import j0

    theta, weights = _rings(array)
    power = weights * np.abs(array.element_field(unit_vectors(theta, 0 * theta))[:, 0]) ** 2
    distinct, places = np.unique(distances, return_inverse=True)
    blocks = _blocks(len(distinct), len(theta))
    return np.concatenate([j0(2 * np.pi * np.outer(distinct[k], np.sin(theta))) @ power for k in blocks])[
        places
    ]


def _on_lattice(array: Array) -> Phasors:
    """The same for each offset of a lattice, whose phases separate along x, y and z."""
    assert array.lattice is not None
    directions, weights = _sphere(array)
    power = weights * np.abs(array.element_field(directions)[:, 0]) ** 2
    shape, pitch = array.lattice.shape, array.lattice.pitch_wavelengths
    overlap = np.zeros(tuple(2 * shape - 1), complex)
    for k in _blocks(len(directions), 2 * int(shape.sum())):
        x, y, z = (
            np.exp(2j * np.pi * np.outer(np.arange(1 - n, n) * step, along))
            for n, step, along in zip(shape, pitch, directions[k].T, strict=True)
        )
        for layer, phases in enumerate(z):
            overlap[:, :, layer] += (x * (phases * power[k])) @ y.T
    return overlap.ravel()


def _sphere(array: Array) -> tuple[Reals, Reals]:
    """Directions that carry any field, and weights, for a mean over the sphere that resolves the array."""
    theta, weights = _rings(array)
    counts = (2.2 * np.pi * _diameter(array) * np.sin(theta)).astype(int) + 48
    phi = np.concatenate([np.arange(count) * (2 * np.pi / count) for count in counts])
    directions, weights = unit_vectors(np.repeat(theta, counts), phi), np.repeat(weights / counts, counts)
    lit = np.concatenate(
        [array.element_field(directions[k]).any(axis=1) for k in _blocks(len(phi), array.elements)]
    )
    return directions[lit], weights[lit]


def _rings(array: Array) -> tuple[Reals, Reals]:
    """Gauss-Legendre angles and weights, for each hemisphere apart since patterns break at the horizon."""
    panels = int(_diameter(array) / 8) + 1
    nodes, weights = np.polynomial.legendre.leggauss(32)
    theta = (np.arange(2 * panels)[:, None] + (nodes + 1) / 2).ravel() * np.pi / (2 * panels)
    return theta, np.tile(weights, 2 * panels) * np.sin(theta) * np.pi / (8 * panels)


def _diameter(array: Array) -> float:
    return float(np.linalg.norm(np.ptp(array.positions_wavelengths, axis=0)))


def _blocks(rows: int, width: int) -> list[slice]:
    step = max(_BLOCK // width, 1)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]
