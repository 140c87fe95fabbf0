"""Constants and elementary functions, written once for every format and free of the maths library."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

from edgebf.kernels.compiler.integer import native
from edgebf.kernels.compiler.lanes import Int, llvm_call, paired, resized, type_suffix, vector_of
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.fixed import Fixed
from edgebf.kernels.compiler.numbers.floating import FLOAT_TYPES, Float
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.scaling import scaled, scaled_product
from edgebf.kernels.compiler.subroutine import subroutine
from edgebf.kernels.compiler.trace import builder, current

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


def polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """By whichever of those two suits the processor."""
    return (estrin if current().latency_bound else horner)(x, coefficients)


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
        scale, square = scaled(constant(1.0, signal).broadcast(x.lanes), -whole, signal, True), rest * rest
        return horner(rest, series[:2]) * scale + estrin(rest, series[2:]) * (square * scale)
    return scaled(horner(rest, series), -whole, signal, shrinks=True)


def exp_negative(x: Real, signal: Signal) -> Real:
    """exp(-x) for x >= 0."""
    return exp2_negative(x * math.log2(math.e), signal)


def _sine_over_angle(square: Any) -> Any:
    return np.pi * np.sinc(np.sqrt(square))


def _cosine(square: Any) -> Any:
    return np.cos(np.pi * np.sqrt(square))


_SCALE = Signal("", 2.0, long=True)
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


def word_ratio(top: Real, bottom: Real, signal: Signal) -> Real:
    """`divide` for a top that is not negative. To a word of up to 16 bits it takes one integer division.

    The bottom is then rounded to about 2**-15 of the top's range over the signal's, so it must be far larger.
    """
    form = current().format
    if not (isinstance(top, Fixed) and isinstance(bottom, Fixed)) or form.word_bits(signal) > 16:
        return divide(top, bottom, signal)
    bits = form.fraction_bits(signal)
    point = min(top.filling().point - 1 - bits, bottom.filling().point - 1)
    top, bottom = top.at(point + bits), bottom.at(point)
    dividend, divisor = (Int(resized(raw, 32)) for raw in paired(top, bottom))
    divisor = divisor.max(1)
    raw = Int(native.quotient((dividend + (divisor >> 1)).value, divisor.value))
    return Fixed.stored(raw.min(form.largest(signal)).max(0).value, signal)


def complex_ratio(top: Complex, bottom: Complex, signal: Signal) -> Complex:
    """top / bottom, which stays finite as the bottom nears zero."""
    power = bottom.power() + 1e-9
    return (top * bottom.conj()).each(lambda part: divide(part, power, signal))


def divider(denominator: Real, scale: Real | float = 1.0) -> Callable[[Real, Signal], Real]:
    """What divides by one number and multiplies by `scale`, with a reciprocal that needs no numerator."""
    if isinstance(denominator, Float):
        inverse = denominator.reciprocal(scale)
        return lambda numerator, _: numerator * inverse
    mantissa, exponent = denominator.normalise()
    if isinstance(scale, Real):
        reciprocal = _product(_reciprocal(mantissa, 1.0), scale, mantissa)
    else:
        reciprocal = _reciprocal(mantissa, scale)

    def quotient(numerator: Real, signal: Signal) -> Real:
        assert isinstance(numerator, Fixed)
        if numerator.accumulator == 64:
            return scaled_product(numerator, reciprocal, -exponent, signal)
        return scaled(_product(numerator, reciprocal, mantissa), -exponent, signal)

    return quotient


def _product(left: Real, right: Real, like: Real) -> Real:
    """In 32 bits, from factors of 16 if that is as precise as `left` and `like` are."""
    if min(left.precision, like.precision) < 1e-5:
        return left.upper_product(right)
    return left * _in_32_bits(right)


def _in_32_bits(number: Real) -> Real:
    """So that sums with it are rounded to fit 32 bits."""
    return Fixed(number.value, number.point, number.bound, 32) if isinstance(number, Fixed) else number


def _reciprocal_near(offset: Any) -> Any:
    return 1 / (offset + 0.75)


@subroutine
def _reciprocal(mantissa: Real, scale: float) -> Real:
    assert isinstance(mantissa, Fixed)
    if mantissa.precision > 1e-5:  # a register of words takes a polynomial sooner than a division
        series = _series(_reciprocal_near, -0.25, 0.25, mantissa.precision)
        inverse = estrin((mantissa - 0.75).within(0.25), [scale * c for c in series])
        return _in_32_bits(inverse.within(2.01 * scale))
    # A division gives 15 bits, and a Newton step 29. Its residual is small, so the product may wrap.
    exact, lanes = Int(resized(mantissa.at(30).value, 32)), mantissa.lanes
    guess = Int(native.quotient(Int.of((1 << 31) - 1).broadcast(lanes).value, (exact >> 14).value))
    step = native.rounding_multiply((-guess * exact).value, guess.value, 31, doubles=True)
    refined = Fixed(((guess << 14) + Int(step)).value, 29, round(2.01 * 2**29), 32)
    return refined.upper_product(constant(scale, _SCALE)) if scale != 1 else refined


def _inverse_root_near(offset: Any) -> Any:
    return (offset + 0.75) ** -0.5


def sqrt(x: Real, signal: Signal) -> Real:
    """The square root; of a negative number, next to nothing."""
    if isinstance(x, Float) and (root := x.hardware_root()) is not None:
        return root
    mantissa, exponent = x.normalise()
    return scaled(_root(mantissa, exponent), exponent >> 1, signal)


@subroutine
def _root(mantissa: Real, exponent: Int) -> Real:
    """Of the mantissa, or if the exponent is odd, of twice the mantissa."""
    error = 0.0005
    inverse = estrin((mantissa - 0.75).within(0.25), _series(_inverse_root_near, -0.25, 0.25, error))
    inverse, times = _in_32_bits(inverse.within(1.42)), partial(_product, like=mantissa)
    for _ in _newton_steps(error, mantissa.precision):
        shortfall = (1 - times(times(mantissa, inverse).within(1.01), inverse)).within(8 * error)
        inverse = (inverse + times(inverse, shortfall) * 0.5).within(1.42)
    even = times(mantissa, inverse).within(1.01)
    return even.where((exponent & 1).equals(0), times(even, constant(math.sqrt(2), _SCALE)))


def _log2_near(offset: Any) -> Any:
    return np.log2(offset + 0.75)


def log2(x: Real, signal: Signal, error: float = 0.0) -> Real:
    """The binary logarithm of a positive number, as precise as that is unless an `error` is allowed."""
    mantissa, exponent = x.normalise()
    series = _series(_log2_near, -0.25, 0.25, max(x.precision, error))
    fraction = polynomial((mantissa - 0.75).within(0.25), series)
    return (fraction + from_int(exponent, 127)).fit(signal)
