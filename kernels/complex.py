"""Complex numbers as a pair of registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edgebf.kernels.formats import Signal
from edgebf.kernels.lanes import Flag
from edgebf.kernels.real import Real
from edgebf.kernels.trace import current


@dataclass(frozen=True)
class Complex:
    """A complex number in each lane. A real factor goes on the right of `*`."""

    re: Real
    im: Real

    def each(self, function: Callable[..., Real], *others: Complex) -> Complex:
        """Apply a function to the real parts, and then to the imaginary parts."""
        return Complex(function(self.re, *(z.re for z in others)), function(self.im, *(z.im for z in others)))

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.re - other.re, self.im - other.im)

    def __neg__(self) -> Complex:
        return Complex(-self.re, -self.im)

    def __mul__(self, other: Complex | Real | float) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
        return self.each(lambda part: part * other)

    def conj(self) -> Complex:
        return Complex(self.re, -self.im)

    def plus_product(self, left: Complex, right: Complex) -> Complex:
        """`self + left * right`, ordered so that it takes four fused operations."""
        re = self.re + left.re * right.re - left.im * right.im
        return Complex(re, self.im + left.re * right.im + left.im * right.re)

    def power(self) -> Real:
        """The squared magnitude."""
        return self.re * self.re + self.im * self.im

    def fit(self, signal: Signal) -> Complex:
        return self.each(lambda part: part.fit(signal))

    def within(self, magnitude: float) -> Complex:
        return self.each(lambda part: part.within(magnitude))

    def where(self, flag: Flag, otherwise: Complex | complex) -> Complex:
        if isinstance(otherwise, Complex):
            return Complex(self.re.where(flag, otherwise.re), self.im.where(flag, otherwise.im))
        return Complex(self.re.where(flag, otherwise.real), self.im.where(flag, otherwise.imag))


def partwise(function: Callable[..., Sequence[Real]], *numbers: Complex) -> list[Complex]:
    """`each` for a function with several results.

    In fixed point it runs once, on both parts side by side: its polynomials take twice the lanes.
    """
    lanes = numbers[0].re.lanes
    if lanes > current().lanes or current().lanes == 1 or not current().format.fixed:
        real, imaginary = function(*(z.re for z in numbers)), function(*(z.im for z in numbers))
        return list(map(Complex, real, imaginary))
    results = function(*(z.re.shuffle(range(2 * lanes), z.im) for z in numbers))
    return [Complex(both.shuffle(range(lanes)), both.shuffle(range(lanes, 2 * lanes))) for both in results]
