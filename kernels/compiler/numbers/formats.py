"""Number formats, and the signals whose range fixes a binary point in the integer ones."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Signal:
    """A quantity that is stored or saturated. Floating point ignores all of this."""

    name: str
    limit: float  # a power of two: values lie strictly within +-limit
    long: bool = False  # keeps guard bits: two words, but never more than 32 bits
    peak: float | None = None  # saturates here, short of the limit: the headroom spares products a rounding
    full: bool = False  # reaches one step further down than up, as saturating instructions do

    @classmethod
    def covering(cls, name: str, largest: float, long: bool = False) -> "Signal":
        """The signal of least range that holds `largest`."""
        return cls(name, 2.0 ** math.frexp(largest)[1], long)


def fixed_word(value: Any, lsb: float, largest: float, missing: float) -> Any:
    """A value rounded and saturated. Integers have no NaN or infinity: `missing` stands for them.

    It takes NumPy arrays, and single numbers in compiled code.
    """
    finite = np.isfinite(value)
    return finite * np.fmin(np.fmax(np.floor(value / lsb + 0.5), -largest), largest) + (1 - finite) * missing


@dataclass(frozen=True)
class Format:
    """How a kernel holds its real numbers."""

    name: str
    bits: int
    fixed: bool

    @property
    def lane_bytes(self) -> int:
        """The width of the arithmetic: a float, or the double word that holds an integer product."""
        return (4 if self.bits <= 16 else 8) if self.fixed else self.bits // 8

    @property
    def word_bytes(self) -> int:
        """The width of a stored number, and of the arithmetic in `words.py`."""
        return self.lane_bytes // 2 if self.fixed else self.lane_bytes

    def word_bits(self, signal: Signal) -> int:
        """How many bits, sign included, the signal has."""
        return min(2 * self.bits, 32) if self.fixed and signal.long else self.bits

    def fraction_bits(self, signal: Signal) -> int:
        """How many of a fixed-point signal's bits follow the binary point."""
        return self.word_bits(signal) - 1 - round(math.log2(signal.limit))

    def largest(self, signal: Signal) -> int:
        """The integer at which a fixed-point signal saturates, in either direction."""
        full = (1 << self.word_bits(signal) - 1) - 1
        if signal.peak is None:
            return full
        return min(full, math.ceil(signal.peak / self.lsb(signal)) - signal.full)

    def bound(self, signal: Signal) -> int:
        """The greatest magnitude of a fixed-point signal's integers."""
        return self.largest(signal) + signal.full

    def lsb(self, signal: Signal) -> float:
        """What a stored 1 stands for."""
        return 2.0 ** -self.fraction_bits(signal) if self.fixed else 1.0

    def dtype(self, signal: Signal) -> np.dtype[Any]:
        """The type that stores the signal."""
        if not self.fixed:
            return np.dtype(self.name)
        return np.dtype(np.int16 if self.word_bits(signal) <= 16 else np.int32)

    def encode(self, signal: Signal, values: ArrayLike) -> NDArray[Any]:
        """Real values as stored."""
        dtype, reals = self.dtype(signal), np.asarray(values, dtype=np.float64)
        with np.errstate(over="ignore"):
            if not self.fixed:
                return reals.astype(dtype)
            words = fixed_word(reals, self.lsb(signal), self.largest(signal), np.iinfo(dtype).min)
        return np.asarray(words).astype(dtype)

    def decode(self, signal: Signal, raw: ArrayLike) -> NDArray[np.float64]:
        """What stored values stand for."""
        return np.asarray(raw, dtype=np.float64) * self.lsb(signal)


FORMATS = {
    number_format.name: number_format
    for number_format in (
        Format("float64", 64, fixed=False),
        Format("float32", 32, fixed=False),
        Format("q31", 32, fixed=True),
        Format("q15", 16, fixed=True),
        *(Format(f"int{bits}", bits, fixed=True) for bits in range(8, 33)),
    )
}
