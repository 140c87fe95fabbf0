"""Constants and elementary functions, written once for every format and free of the maths library."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

from edgebf.kernels.complex import Complex
from edgebf.kernels.fixed import Fixed
from edgebf.kernels.floating import FLOAT_TYPES, Float
from edgebf.kernels.formats import Signal
from edgebf.kernels.lanes import Int, llvm_call, type_suffix, vector_of
from edgebf.kernels.real import Real
from edgebf.kernels.subroutine import subroutine
from edgebf.kernels.trace import builder, current

_LEAST_EXPONENT = 40  # 2**-40 cubed is still a normal float32, so no subnormal can slow a loop


def constant(value: float, signal: Signal) -> Real:
    """A compile-time value in the signal's format."""
    form = current().format
    if not form.fixed:
        return Float(FLOAT_TYPES[form.bits](float(value)))
    raw = int(form.encode(signal, value))
    return Fixed.stored(ir.IntType(32)(raw), signal, abs(raw))


def from_int(number: Int, largest: int) -> Real:
    """An integer of at most that magnitude, as a number."""
    form = current().format
    if form.fixed:
        return Fixed(number.value, 0, largest, 8 * form.lane_bytes)
    kind = vector_of(FLOAT_TYPES[form.bits], number.lanes)
    value = builder().sitofp(number.value, kind)
    if current().isa == "helium" and number.lanes > 1:
        # LLVM 22 folds a product with 2**-n into the conversion, and can then abort on a bad instruction.
        value = llvm_call(f"llvm.arithmetic.fence.{type_suffix(kind)}", kind, value)
    return Float(value)


@cache
def _series(function: Callable[[Any], Any], low: float, high: float, error: float) -> tuple[float, ...]:
    """The shortest near-minimax polynomial that is within `error` of the function."""
    points = np.linspace(low, high, 201)
    for degree in range(1, 24):
        fitted = Chebyshev.interpolate(function, degree, (low, high))
        if np.abs(fitted(points) - function(points)).max() <= max(error, 1e-14):
            break
    return tuple(np.real(fitted.convert(kind=Polynomial).coef).tolist())


def horner(x: Real, coefficients: Sequence[float]) -> Real:
    """A polynomial, lowest power first, in the fewest operations."""
    if isinstance(x, Fixed):
        return x.polynomial(coefficients)
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def estrin(x: Real, coefficients: Sequence[float]) -> Real:
    """A polynomial, lowest power first, with the shortest chain of dependent operations."""
    if isinstance(x, Fixed):  # its rounding multiplies are too quick for that to matter
        return x.polynomial(coefficients)
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        terms = [
            x * terms[k + 1] + terms[k] if k + 1 < len(terms) else terms[k] for k in range(0, len(terms), 2)
        ]
        x = x * x
    result: Real = terms[0]
    return result


def flushed_difference(left: Real, right: Real) -> Real:
    """`left - right`, or zero if that is so small (1e-13 in float32) that products could be subnormal."""
    return left + 2.0**-20 - right - 2.0**-20 if isinstance(left, Float) else left - right


def _half_to_the(x: Any) -> Any:
    return 0.5**x


def exp2_negative(x: Real, signal: Signal) -> Real:
    """2**-x for x >= 0. It never falls below 2**-40, nor does NaN pass."""
    x = x.min(_LEAST_EXPONENT).within(_LEAST_EXPONENT)
    if isinstance(x, Float) and (quick := (-x).on_gpu("ex2.approx.ftz")) is not None:
        return quick
    whole, rest = x.split()
    series = _series(_half_to_the, -0.5, 0.5, 2 * x.precision)
    if isinstance(x, Float) and current().isa == "avx":  # as many operations, but a shorter chain
        scale, square = constant(1.0, signal).broadcast(x.lanes).scaled(-whole, signal, True), rest * rest
        return horner(rest, series[:2]) * scale + estrin(rest, series[2:]) * (square * scale)
    return horner(rest, series).scaled(-whole, signal, shrinks=True)


def exp_negative(x: Real, signal: Signal) -> Real:
    """exp(-x) for x >= 0."""
    return exp2_negative(x * math.log2(math.e), signal)


def _sine_over_angle(square: Any) -> Any:
    return np.pi * np.sinc(np.sqrt(square))


def _cosine(square: Any) -> Any:
    return np.cos(np.pi * np.sqrt(square))


_ANGLE = Signal("", 1.0)


def phasor(turns: Real, signal: Signal) -> Complex:
    """exp(2 pi j turns)."""
    half_turns, rest = (turns * 2).split()
    rest = rest.fit(_ANGLE)
    square, odd = (rest * rest).within(0.25), (half_turns & 1).equals(1)
    cosine = horner(square, _series(_cosine, 0.0, 0.25, rest.precision))
    sine = horner(square, _series(_sine_over_angle, 0.0, 0.25, 2 * rest.precision)) * rest
    return Complex(*(part.within(1.001).negated(odd).fit(signal) for part in (cosine, sine)))


def _newton_steps(error: float, precision: float) -> range:
    return range(math.ceil(math.log2(math.log(precision) / math.log(error))))


def divide(numerator: Real, denominator: Real, signal: Signal) -> Real:
    """The quotient by a positive number, fitted to the signal."""
    return divider(denominator)(numerator, signal)


def divider(denominator: Real, scale: Real | float = 1.0) -> Callable[[Real, Signal], Real]:
    """What divides by one number and multiplies by `scale`, with a reciprocal that needs no numerator."""
    if isinstance(denominator, Float):
        inverse = denominator.reciprocal(scale)
        return lambda numerator, _: numerator * inverse
    mantissa, exponent = denominator.normalise()
    reciprocal = (
        _as_factor(_reciprocal(mantissa, 1.0) * scale)
        if isinstance(scale, Real)
        else _reciprocal(mantissa, scale)
    )
    return lambda numerator, signal: _unnormalised(numerator * reciprocal, -exponent, signal)


def _reciprocal_near(offset: Any) -> Any:
    return 1 / (offset + 0.75)


@subroutine
def _reciprocal(mantissa: Real, scale: float) -> Real:
    # For 16-bit words a longer polynomial is quicker than a Newton step; wider ones need the steps.
    error = mantissa.precision if mantissa.precision > 1e-5 else 0.005
    series, steps = _series(_reciprocal_near, -0.25, 0.25, error), _newton_steps(error, mantissa.precision)
    inverse = estrin((mantissa - 0.75).within(0.25), series if steps else [scale * c for c in series])
    for _ in steps:
        inverse = inverse + inverse * (1 - mantissa * inverse).within(2 * error)
    return _as_factor((inverse * scale if steps else inverse).within(2.01 * scale))


def _as_factor(number: Real) -> Real:
    """Rounded to half its accumulator, as a product would round it."""
    if not isinstance(number, Fixed):
        return number
    return number.at(number.point - max(number.bound.bit_length() + 1 - number.accumulator // 2, 0))


def _unnormalised(number: Real, exponent: Int, signal: Signal) -> Real:
    return (
        number.shifted_down(exponent, signal)
        if isinstance(number, Fixed)
        else number.scaled(exponent, signal)
    )


def _inverse_root_near(offset: Any) -> Any:
    return (offset + 0.75) ** -0.5


def sqrt(x: Real, signal: Signal) -> Real:
    """The square root; of a negative number, next to nothing."""
    if isinstance(x, Float) and (root := x.hardware_root()) is not None:
        return root
    mantissa, exponent = x.normalise()
    return _unnormalised(_root(mantissa, exponent), exponent >> 1, signal)


@subroutine
def _root(mantissa: Real, exponent: Int) -> Real:
    """Of the mantissa, or if the exponent is odd, of twice the mantissa."""
    error = 0.0005
    inverse = estrin((mantissa - 0.75).within(0.25), _series(_inverse_root_near, -0.25, 0.25, error))
    for _ in _newton_steps(error, mantissa.precision):
        inverse = inverse + inverse * (1 - mantissa * inverse * inverse).within(8 * error) * 0.5
    even = mantissa * inverse
    return even.where((exponent & 1).equals(0), even * math.sqrt(2))


def _log2_near(offset: Any) -> Any:
    return np.log2(offset + 0.75)


def log2(x: Real, signal: Signal) -> Real:
    """The binary logarithm of a positive number."""
    mantissa, exponent = x.normalise()
    fraction = estrin((mantissa - 0.75).within(0.25), _series(_log2_near, -0.25, 0.25, x.precision))
    return (fraction + from_int(exponent, 127)).fit(signal)
