"""Complex numbers as a pair of registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import add, neg, sub

from edgebf.kernels.compiler.lanes import Flag
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.real import Real


@dataclass(frozen=True)
class Complex:
    """A complex number in each lane. A real factor goes on the right of `*`."""

    re: Real
    im: Real

    def each(self, function: Callable[..., Real], *others: Complex) -> Complex:
        """Apply a function to the real parts, and to the imaginary parts."""
        return partwise(lambda *parts: [function(*parts)], self, *others)[0]

    def __add__(self, other: Complex) -> Complex:
        return self.each(add, other)

    def __sub__(self, other: Complex) -> Complex:
        return self.each(sub, other)

    def __neg__(self) -> Complex:
        return self.each(neg)

    def __mul__(self, other: Complex | Real | float) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
        return self.each(lambda part: part * other)

    @property
    def registers(self) -> Sequence[Real]:
        """What holds the parts."""
        return self.re, self.im

    def conj(self) -> Complex:
        return Complex(self.re, -self.im)

    def plus_product(self, left: Complex, right: Complex) -> Complex:
        """`self + left * right`, ordered so that it takes four fused operations."""
        re = self.re + left.re * right.re - left.im * right.im
        return Complex(re, self.im + left.re * right.im + left.im * right.re)

    def turns(self) -> tuple[Complex, Complex]:
        """The conjugate and j times it: what the two parts of another number multiply in `conj() * other`."""
        return self.conj(), Complex(self.im, self.re)

    def power(self) -> Real:
        """The squared magnitude."""
        return self.re * self.re + self.im * self.im

    def fit(self, signal: Signal) -> Complex:
        return self.each(lambda part: part.fit(signal))

    def within(self, magnitude: float) -> Complex:
        return self.each(lambda part: part.within(magnitude))

    def clip(self, most: float) -> Complex:
        """Each part within +-most."""
        return self.each(lambda part: part.clip(-most, most))

    def where(self, flag: Flag, otherwise: Complex | complex) -> Complex:
        if isinstance(otherwise, Complex):
            return Complex(self.re.where(flag, otherwise.re), self.im.where(flag, otherwise.im))
        return Complex(self.re.where(flag, otherwise.real), self.im.where(flag, otherwise.imag))


class SideBySide(Complex):
    """Both parts in one register, the real ones first. What acts on each part then takes one operation."""

    both: Real

    def __init__(self, both: Real) -> None:
        half = both.lanes // 2
        super().__init__(both.shuffle(range(half)), both.shuffle(range(half, 2 * half)))
        object.__setattr__(self, "both", both)

    @property
    def registers(self) -> Sequence[Real]:
        return (self.both,)

    def conj(self) -> Complex:
        return SideBySide(self.both.signed([1] * self.re.lanes + [-1] * self.re.lanes))

    def turns(self) -> tuple[Complex, Complex]:
        half = self.re.lanes
        return self.conj(), SideBySide(self.both.shuffle([lane ^ half for lane in range(2 * half)]))

    def plus_product(self, left: Complex, right: Complex) -> Complex:
        return self + left * right.re - left.turns()[1].conj() * right.im

    def where(self, flag: Flag, otherwise: Complex | complex) -> Complex:
        if isinstance(otherwise, Complex) or otherwise:
            return super().where(flag, otherwise)
        return SideBySide(self.both.where(flag.shuffle([*range(flag.lanes)] * 2), 0.0))


def partwise(function: Callable[..., Sequence[Real]], *numbers: Complex) -> list[Complex]:
    """`each` for a function with several results."""
    if not any(isinstance(z, SideBySide) for z in numbers):
        real, imaginary = function(*(z.re for z in numbers)), function(*(z.im for z in numbers))
        return list(map(Complex, real, imaginary))
    half = max(z.re.lanes for z in numbers)
    return list(map(SideBySide, function(*(joined(z, half) for z in numbers))))


def joined(number: Complex, half: int) -> Real:
    """So many lanes of the real part, and then of the imaginary part, which must be scaled alike."""
    if isinstance(number, SideBySide):
        return number.both
    return number.re.broadcast(half).shuffle(range(2 * half), number.im.broadcast(half))
