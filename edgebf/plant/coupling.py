"""Mutual coupling, as a matrix or, on a large lattice, as a convolution."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.antenna.lattice import Integers, Lattice
from edgebf.base.arrays import Phasors, Reals

# A large matrix is read at the speed of memory, and single precision is still 140 dB below the current.
Matrix = NDArray[np.complex64]


class Coupling(NamedTuple):
    """What compiled code reads. The arrays of the form that is not used are empty."""

    transposed: Matrix = np.zeros((0, 0), np.complex64)  # (P, P): row n is what element n adds to each
    slots: Integers = np.zeros(0, np.int64)  # (P,): each element's place in the lattice's padded line
    spectrum: Phasors = np.zeros(0, complex)  # (L,): the kernel's transform over L, in bit-reversed order
    twiddles: Phasors = np.zeros((0, 0), complex)  # (log2 L, L / 2)


def coupling_by_distance(array: Array, coupling_db: float) -> Coupling:
    """Coupling of `coupling_db` at half a wavelength, which falls with the square of the distance.

    Of two ports, each couples to its like alone.
    """
    lattice, positions = array.lattice, array.positions_wavelengths
    if lattice is not None and 2 * lattice.length * lattice.length.bit_length() < array.elements**2:
        return _convolution(lattice, coupling_db)
    matrix = np.zeros((array.elements, array.elements), np.complex64)
    for port, position in enumerate(positions):
        like = slice(port % array.ports, None, array.ports)
        matrix[port, like] = _law(positions[like] - position, coupling_db)
    return Coupling(matrix)


def coupling_by_matrix(matrix: Phasors) -> Coupling:
    """Coupling that radiates `matrix @ currents`."""
    return Coupling(np.array(matrix.T, np.complex64, order="C"))


def _law(offsets_wavelengths: Reals, coupling_db: float) -> Phasors:
    distance = np.linalg.norm(offsets_wavelengths, axis=1)
    strength = 10 ** (coupling_db / 20) * (0.5 / np.maximum(distance, 1e-9)) ** 2
    return np.where(distance == 0, 1, strength * np.exp(-2j * np.pi * distance))


def _convolution(lattice: Lattice, coupling_db: float) -> Coupling:
    length = lattice.length
    stages = np.arange(length.bit_length() - 1)[:, None]
    places, offsets = lattice.offsets()
    kernel = np.zeros(length, complex)
    kernel[places] = _law(offsets, coupling_db)
    bit_reversed = (((np.arange(length) >> stages) & 1) << stages[::-1]).sum(axis=0)
    twiddles = np.exp(-2j * np.pi * (np.arange(length // 2) >> stages << stages) / length)
    return Coupling(
        slots=lattice.slots, spectrum=np.fft.fft(kernel)[bit_reversed] / length, twiddles=twiddles
    )
