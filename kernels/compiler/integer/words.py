"""Arithmetic that stays in one word, so that a register holds twice the numbers and DSP instructions fit.

`Fixed` is exact and widens as it must. These operations instead follow one contract each, which every
processor meets bit for bit (`native.py`). In floating point they are the plain operations.
"""

import math
from typing import Any, cast

from edgebf.kernels.compiler.integer import halves, native
from edgebf.kernels.compiler.lanes import I32, Lanes, paired, resized, splat
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.fixed import Fixed
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.compiler.trace import builder, current


def _top() -> int:
    """The size of the most negative word."""
    return 1 << current().format.bits - 1


def _words(*numbers: Fixed) -> list[Any]:
    if any(number.bound > _top() for number in numbers):
        raise TypeError("an operand does not fit a word: fit it to a signal first")
    bits = 8 * current().format.word_bytes if max(number.lanes for number in numbers) > 1 else 32
    return [resized(raw, bits) for raw in paired(*numbers)]


def word(value: float, limit: float) -> Real:
    """A constant in a word that reaches this limit."""
    return constant(value, Signal("", limit))


def limit(number: Real) -> float:
    """What a whole word stands for at this number's binary point."""
    return _top() * 2.0**-number.point if isinstance(number, Fixed) else 1.0


def factor(name: str, operand: Signal, result: Signal) -> Signal:
    """The signal that `times` takes an operand to the result's scale with. It uses half of its range."""
    ratio = result.limit / operand.limit
    return Signal(name, ratio, peak=ratio / 2, full=True)


def times(left: Real, right: Real) -> Real:
    """The product, rounded to a word. Its limit is the product of theirs."""
    if not (isinstance(left, Fixed) and isinstance(right, Fixed)):
        return left * right
    shift = current().format.bits - 1
    bound = (left.bound * right.bound + _top() // 2) >> shift
    if bound >= _top():
        raise TypeError("both factors may be the most negative word, whose square does not fit")
    first, second = _words(left, right)
    raw = native.rounding_multiply(first, second, shift, doubles=right.bound - right.lopsided < _top() // 2)
    return Fixed(raw, left.point + right.point - shift, bound, max(left.accumulator, right.accumulator))


def _combined(operation: str, left: Fixed, right: Fixed) -> Fixed:
    if left.point != right.point:
        raise TypeError("words must be scaled alike to be added")
    bound, form = left.bound + right.bound, current().format
    if bound < _top() and not halves.apply(_words(left, right)[0]):
        raw = getattr(builder(), operation)(*_words(left, right))
    elif bound < _top() or form.bits == 8 * form.word_bytes:
        first, second = _words(left, right)
        raw = native.saturating(operation, first, second, form.bits)
    else:  # an emulated word, narrower than its register
        return (left + right if operation == "add" else left - right).fit(Signal("", limit(left), full=True))
    return Fixed(raw, left.point, min(bound, _top()), left.accumulator, lopsided=bound >= _top())


def plus(total: Real, *terms: Real) -> Real:
    """The sum, saturated at the ends of the word. Fixed point adds the terms first, and the total last."""
    if not isinstance(total, Fixed):
        return sum(terms, total)
    rest = plus(*terms) if len(terms) > 1 else terms[0]
    assert isinstance(rest, Fixed)
    return _combined("add", total, rest)


def minus(left: Real, right: Real) -> Real:
    """The difference, saturated at the ends of the word."""
    if isinstance(left, Fixed) and isinstance(right, Fixed):
        return _combined("sub", left, right)
    return left - right


def negative(number: Real) -> Real:
    """`-number`, which must not be the most negative word."""
    return minus(word(0.0, limit(number)), number) if isinstance(number, Fixed) else -number


def complex_times(left: Complex, right: Complex) -> Complex:
    """`left * right` with each real product rounded."""
    real = times(left.re, right.re), times(left.im, negative(right.im))
    imaginary = times(left.re, right.im), times(left.im, right.re)
    return Complex(plus(*real), plus(*imaginary))


def complex_pair(left: Complex, right: Complex, total: Complex | None = None) -> Complex:
    """`left * right` as a `pair` for each part, added to any total of such pairs.

    `right` must not hold the most negative word.
    """
    product = Complex(
        pair(left.re, right.re, left.im, negative(right.im)), pair(left.re, right.im, left.im, right.re)
    )
    result = product if total is None else total + product
    if current().isa != "dsp" or current().format.word_bytes > 2:
        return result
    zero = splat(result.re.value.type, 0)
    factors = [(*_words(z.re, z.im),) for z in cast(Any, (left, right))]
    re, im = halves.add_complex_products(
        (total.re.value, total.im.value) if total else (zero, zero), *factors
    )
    return Complex(result.re.holding(re), result.im.holding(im))


def pair(a: Real, b: Real, c: Real, d: Real) -> Real:
    """`a * b + c * d` in 32 bits: exact for words of up to 16, and otherwise two `times`.

    The lanes are in the processor's own order, until `word_of_pairs` puts them back.
    """
    if not isinstance(a, Fixed):
        return a * b + c * d
    if current().format.bits <= 16:
        return _exact_pair(a, b, c, d)
    total = plus(times(a, b), times(c, d))
    assert isinstance(total, Fixed)
    return Fixed(total.value, total.point, total.bound, 32, lopsided=total.lopsided)


def word_of_pairs(total: Real, signal: Signal) -> Real:
    """A sum of `pair`s, fitted to a signal of one word."""
    fitted = total.fit(signal)
    if not isinstance(fitted, Fixed) or fitted.lanes == 1:
        return fitted
    ordered = Lanes(_words(fitted)[0]).shuffle(native.pair_order(fitted.lanes))
    return Fixed.stored(ordered.value, signal, fitted.bound)


def _exact_pair(a: Any, b: Any, c: Any, d: Any) -> Fixed:
    bound = a.bound * b.bound + c.bound * d.bound
    if a.point + b.point != c.point + d.point or bound >> a.accumulator - 1:
        raise TypeError("the two products must be scaled alike, and fit a double word together")
    if current().isa == "helium" and 1 < a.lanes <= current().lanes:  # already widened: VMLA takes a scalar
        total: Fixed = a * b + c * d
        return total
    (first, third), (second, fourth) = _words(a, c), _words(b, d)
    raw = native.multiply_pairs(16, first, second, third, fourth)
    return Fixed(raw, a.point + b.point, bound, a.accumulator)


def spare_bits(terms: int, *signals: Signal, scale: float = 1) -> int:
    """How many bits the factors must lose between them for a `Dot` of so many products of these signals."""
    form = current().format
    if not form.fixed:
        return 0
    bound = int(terms * scale * math.prod(form.bound(signal) + 1 for signal in signals))  # as rounded up
    return max(bound.bit_length() - (16 * form.word_bytes - 1), 0)


def spare_bits_squared(terms: int, signal: Signal, scale: float = 1) -> int:
    """How many bits a number must lose for a `Dot` of so many of its squares."""
    return -(-spare_bits(terms, signal, signal, scale=scale) // 2)


def narrowed(number: Real, bits: int) -> Real:
    """The number, rounded by so many bits."""
    if not isinstance(number, Fixed) or not bits:
        return number
    (held,), point = _words(number), current().format.bits - 1 - bits
    return times(number, Fixed(splat(held.type, 1 << point), point, 1 << point, number.accumulator))


def _cut(number: Fixed, bits: int) -> Fixed:
    (held,) = _words(number)
    raw = builder().ashr(held, splat(held.type, bits))
    return Fixed(raw, number.point - bits, -(-number.bound >> bits), number.accumulator)


class Dot(Sum):
    """An exact sum of products of words, `terms` in all. `spare_bits` says how to make them fit."""

    def add_products(self, *factors: Any) -> None:
        """Add `a * b`, or `a * b + c * d`."""
        pairs = list(zip(factors[::2], factors[1::2], strict=True))
        if not isinstance(factors[0], Fixed):
            for left, right in pairs:
                self.add(left * right)
            return
        bound = self.terms * max(left.bound * right.bound for left, right in pairs)
        accumulator, point = 16 * current().format.word_bytes, factors[0].point + factors[1].point
        if bound >> accumulator - 1:
            raise TypeError("the sum could wrap: narrow its factors")
        if halves.apply(_words(*factors)[0]):
            self.add_summand(Fixed(I32(0), point, bound, accumulator))
            for both in pairs:
                total = self.partial()
                self.replace(total.holding(halves.add_products(total.value, *_words(*both))))
            return
        if current().beams == 1 and max(factor.lanes for factor in factors) > 1:
            parts = [part for both in pairs for part in native.multiply_across(*_words(*both))]
        elif len(pairs) == 2:
            parts = [native.multiply_pairs(accumulator // 2, *_words(*factors))]
        elif current().isa == "avx" and accumulator == 32 and factors[0].lanes > 1:  # quicker than widening
            first, second = _words(*factors)
            parts = [native.multiply_pairs(16, first, second, splat(first.type, 0), splat(first.type, 0))]
        else:
            first, second = _words(*factors)
            parts = [native.wide_product(first, second, accumulator)]
        for part in parts:
            self.add_summand(Fixed(part, point, bound, accumulator))

    def add_squared_difference(self, left: Real, right: Real, bits: int) -> None:
        """Add `(left - right) ** 2`. Fixed point first cuts so many bits, at least one, off each."""
        if not (isinstance(left, Fixed) and isinstance(right, Fixed)):
            self.add_products(*[left - right] * 2)
            return
        difference = _combined("sub", _cut(left, bits), _cut(right, bits))
        if halves.apply(_words(left)[0]):
            squares = halves.squared_differences(_words(left)[0], _words(right)[0], bits)
            self.add_summand(Fixed(squares, 2 * difference.point, self.terms * difference.bound**2, 32))
        else:
            self.add_products(difference, difference)
