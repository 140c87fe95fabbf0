"""What every number format can do. Kernels are written against this class alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

from llvmlite import ir

from edgebf.kernels.compiler.lanes import Flag, Int, Lanes
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.trace import builder


class Real(Lanes, ABC):
    """A real number in each lane, in floating or fixed point."""

    @property
    @abstractmethod
    def precision(self) -> float:
        """The error that a function of this number should aim for."""

    @abstractmethod
    def _add(self, other: Any, subtract: bool) -> Self: ...

    @abstractmethod
    def _multiply(self, other: Any) -> Self: ...

    @abstractmethod
    def _compare(self, relation: str, other: Any) -> Flag: ...

    @abstractmethod
    def __neg__(self) -> Self: ...

    @abstractmethod
    def where(self, flag: Flag, otherwise: Any) -> Self:
        """This value where the flag is true, and `otherwise` (a number or a constant) elsewhere."""

    @abstractmethod
    def fit(self, signal: Signal) -> Self:
        """Round and saturate to the signal's format."""

    @abstractmethod
    def within(self, magnitude: float) -> Self:
        """Promise that the magnitude is at most this, so that no bits are spent above it."""

    @abstractmethod
    def summand(self, terms: int) -> Self:
        """Rounded just enough that `terms` such values add up in one accumulator."""

    @abstractmethod
    def accumulate(self, other: Self) -> Self:
        """Add two partial sums of one summand."""

    @abstractmethod
    def split(self) -> tuple[Int, Self]:
        """The nearest integer, which must be below 2**22, and the rest, within +-0.5."""

    @abstractmethod
    def normalise(self) -> tuple[Self, Int]:
        """A mantissa in [0.5, 1] and its power of two. Anything below the least positive number is that."""

    def each(self, function: Callable[..., Real], *others: Real) -> Real:
        """As for a complex number, of which this is one part."""
        return function(self, *others)

    @property
    def registers(self) -> Sequence[Real]:
        return (self,)

    def upper_product(self, other: Real) -> Self:
        """The product, which fixed point rounds to 32 bits. Both factors keep all of their 32."""
        return self * other

    def signed(self, signs: Sequence[int]) -> Self:
        """Each lane times 1 or -1. None may hold the most negative word."""
        multiply = builder().mul if isinstance(self.element, ir.IntType) else builder().fmul
        return self.holding(multiply(self.value, ir.Constant(self.value.type, list(signs))))

    def negated(self, flag: Flag) -> Self:
        """The sign turned where the flag is true."""
        return (-self).where(flag, self)

    def min(self, other: Real | float) -> Self:
        """The lesser of the two; `other` if this is NaN."""
        return self.where(self < other, other)

    def max(self, other: Real | float) -> Self:
        """The greater of the two; `other` if this is NaN."""
        return self.where(self > other, other)

    def clip(self, low: float, high: float) -> Self:
        return self.max(low).min(high).within(max(-low, high))

    def __abs__(self) -> Self:
        return self.max(-self)

    def __add__(self, other: Real | float) -> Self:
        return self._add(other, subtract=False)

    def __sub__(self, other: Real | float) -> Self:
        return self._add(other, subtract=True)

    def __mul__(self, other: Real | float) -> Self:
        return self._multiply(other)

    def __radd__(self, other: float) -> Self:
        return self + other

    def __rsub__(self, other: float) -> Self:
        return -self + other

    def __rmul__(self, other: float) -> Self:
        return self * other

    def __lt__(self, other: Real | float) -> Flag:
        return self._compare("<", other)

    def __le__(self, other: Real | float) -> Flag:
        return self._compare("<=", other)

    def __gt__(self, other: Real | float) -> Flag:
        return self._compare(">", other)

    def __ge__(self, other: Real | float) -> Flag:
        return self._compare(">=", other)
