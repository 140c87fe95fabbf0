"""One description of a flat buffer, which kernels, Python and the C header all read."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.kernels.compiler.flow import padded
from edgebf.kernels.compiler.numbers.formats import Format, Signal

Buffer = NDArray[np.uint8]
CACHE_LINE = 64
# Rows of a multiple of so many numbers fall in few cache sets, which a pass over several overflows.
# They get a cache line's gap.
_ALIASING = 256


@dataclass(frozen=True)
class Field:
    """An array in a buffer. Each complex row holds its real parts, then its imaginary parts."""

    format: Format
    signal: Signal | None  # None: plain integers
    shape: tuple[int, ...] = ()
    complex: bool = False
    offset: int = 0
    packed: bool = False  # a caller's array: no padding, and any bit pattern may be in it
    integer: str = "int32"  # without a signal
    checked: bool = False  # packed, but known to lie within the signal's range

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.signal:
            return self.format.dtype(self.signal)
        return np.dtype(self.integer)

    @cached_property
    def stored_shape(self) -> tuple[int, ...]:
        *rows, length = self.shape or (1,)
        if not self.packed:
            length = padded(length)
            length += CACHE_LINE // self.dtype.itemsize if rows and length % _ALIASING == 0 else 0
        return (*rows, 2 if self.complex else 1, length)

    @cached_property
    def nbytes(self) -> int:
        return math.prod(self.stored_shape) * self.dtype.itemsize

    def raw(self, buffer: Buffer) -> NDArray[Any]:
        """The stored values without their padding, as a view of shape (rows..., parts, length)."""
        stored = buffer[self.offset : self.offset + self.nbytes].view(self.dtype).reshape(self.stored_shape)
        return stored[..., : (self.shape or (1,))[-1]]

    def read(self, buffer: Buffer) -> NDArray[Any]:
        """A copy of the values, as float64, complex128 or integers."""
        return self.decode(self.raw(buffer)).reshape(self.shape)

    def write(self, buffer: Buffer, values: ArrayLike) -> None:
        """Store values, rounded and saturated."""
        self.raw(buffer)[...] = self.encode(np.broadcast_to(values, self.shape or (1,)))

    def decode(self, raw: NDArray[Any]) -> NDArray[Any]:
        """The values (..., length) that stored numbers (..., parts, length) stand for."""
        parts = self.format.decode(self.signal, raw) if self.signal else raw.copy()
        return parts[..., 0, :] + 1j * parts[..., 1, :] if self.complex else parts[..., 0, :]

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        """The reverse of `decode`."""
        parts = np.stack([values.real, values.imag] if self.complex else [values], axis=-2)
        return self.format.encode(self.signal, parts) if self.signal else parts


class Layout:
    """Named fields, one after another."""

    def __init__(self, number_format: Format) -> None:
        self.format = number_format
        self.fields: dict[str, Field] = {}
        self.nbytes = 0

    def __getitem__(self, name: str) -> Field:
        return self.fields[name]

    def add(self, name: str, signal: Signal | None, *shape: int, complex: bool = False) -> None:
        """Append a field of the signal's numbers, or of 32-bit integers if there is no signal."""
        field = Field(self.format, signal, shape, complex)
        alignment = math.gcd(field.stored_shape[-1] * field.dtype.itemsize, CACHE_LINE)
        offset = -(-self.nbytes // alignment) * alignment
        self.fields[name] = replace(field, offset=offset)
        self.nbytes = offset + field.nbytes


def allocate(nbytes: int) -> Buffer:
    """A zeroed buffer that starts on a cache line."""
    spare = np.zeros(nbytes + CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % CACHE_LINE
    return spare[start : start + nbytes]
