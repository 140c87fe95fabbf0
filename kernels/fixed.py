"""Fixed point that cannot wrap.

Each value carries, at compile time, its binary point and a bound on its magnitude. Sums and products
are exact while the bound fits the accumulator (32 bits beside words of up to 16, otherwise 64); where
it would not, the operands are first rounded by the fewest bits. Only `fit` and `scaled` saturate.
There is one rounding rule: to nearest, ties towards plus infinity.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from llvmlite import ir

from edgebf.kernels import native
from edgebf.kernels.formats import Signal
from edgebf.kernels.lanes import (
    I1,
    I32,
    Flag,
    Int,
    Lanes,
    llvm_call,
    opaque,
    paired,
    resized,
    splat,
    type_suffix,
)
from edgebf.kernels.real import Real
from edgebf.kernels.subroutine import subroutine
from edgebf.kernels.trace import builder, current


def _register_bits(bound: int, lanes: int = 1) -> int:
    """The width of a lane. It is 16 bits only where 32 would take more than one register."""
    if bound < 1 << 15 and 4 * lanes > current().vector_bytes > 0:
        return 16
    return 32 if bound < 1 << 31 else 64


def _shifted_bound(bound: int, left: int) -> int:
    return bound << left if left >= 0 else (bound + (1 << -left - 1)) >> -left


def _halved(value: Any) -> Any:
    """Drop one bit, rounding, without the carry that adding a half could overflow with."""
    down = builder().ashr(value, splat(value.type, 1))
    return builder().sub(value, down)


class Fixed(Real):
    """Integers that stand for `raw / 2**point`, with `abs(raw) <= bound`."""

    def __init__(self, raw: Any, point: int, bound: int, accumulator: int, lopsided: bool = False) -> None:
        """If `lopsided`, only negative values reach the bound, as in a two's complement word."""
        super().__init__(resized(raw, _register_bits(bound - lopsided, Lanes(raw).lanes)))
        self.point, self.bound, self.accumulator, self.lopsided = point, bound, accumulator, lopsided

    @staticmethod
    def stored(raw: Any, signal: Signal, bound: int | None = None) -> Fixed:
        """Integers in the signal's format."""
        form = current().format
        accumulator = 32 if form.word_bits(signal) <= 16 else 64
        bound = form.bound(signal) if bound is None else bound
        lopsided = signal.full and bound == form.bound(signal)
        return Fixed(raw, form.fraction_bits(signal), bound, accumulator, lopsided=lopsided)

    @property
    def precision(self) -> float:
        return 2.0**-13 if self.accumulator == 32 else 2.0**-27

    def _constant(self, value: float, point: int) -> Fixed:
        raw = math.floor(math.ldexp(value, point) + 0.5)
        return Fixed(ir.IntType(_register_bits(abs(raw)))(raw), point, abs(raw), self.accumulator)

    def at(self, point: int) -> Fixed:
        """The same value with the binary point moved, rounded if bits are lost."""
        emit, right = builder(), self.point - point
        bound = _shifted_bound(self.bound, -right)
        lopsided = self.lopsided and right <= 0
        raw = resized(self.value, max(_register_bits(bound - lopsided, self.lanes), self.element.width))
        if right == 0 or bound == 0:
            raw = raw if bound else splat(raw.type, 0)
        elif right < 0:
            raw = emit.shl(raw, splat(raw.type, -right))
        elif (rounded := native.rounding_shift(raw, right)) is not None:
            raw = rounded
        elif self.bound + (1 << right - 1) < 1 << self.element.width - 1:
            raw = emit.ashr(emit.add(raw, splat(raw.type, 1 << right - 1)), splat(raw.type, right))
        else:
            raw = _halved(emit.ashr(raw, splat(raw.type, right - 1)))
        return Fixed(raw, point, bound, self.accumulator, lopsided=lopsided)

    def _aligned(self, other: Fixed | float, combine: Any) -> tuple[Any, Any, tuple[int, int, int, bool]]:
        """Both values at the finest binary point where their combined bound fits the accumulator."""
        if not isinstance(other, Fixed):
            other = self._constant(other, min(self.point, 62 - math.frexp(other)[1]))
        accumulator, point = max(self.accumulator, other.accumulator), max(self.point, other.point)
        while (
            bound := combine(_shifted_bound(x.bound, point - x.point) for x in (self, other))
        ) >> accumulator - 1:
            point -= 1
        left, right = self.at(point), other.at(point)
        lopsided = combine is max and all(x.bound - x.lopsided < bound for x in (left, right))
        bits = _register_bits(bound - lopsided, max(self.lanes, other.lanes))
        left, right = (resized(raw, bits) for raw in paired(left, right))
        return left, right, (point, bound, accumulator, lopsided)

    def _add(self, other: Fixed | float, subtract: bool) -> Fixed:
        left, right, scaling = self._aligned(other, sum)
        return Fixed((builder().sub if subtract else builder().add)(left, right), *scaling)

    def _multiply(self, other: Fixed | float) -> Fixed:
        if not isinstance(other, Fixed):
            mantissa, exponent = math.frexp(other)
            if abs(mantissa) == 0.5:  # a power of two only moves the binary point
                moved = Fixed(self.value, self.point + 1 - exponent, self.bound, self.accumulator)
                return moved if other > 0 else -moved
            other = self._constant(other, self.accumulator // 2 - 1 - exponent)
        accumulator = max(self.accumulator, other.accumulator)
        factors, dropped = (self, other), [0, 0]
        while True:
            bounds = [_shifted_bound(x.bound, -bits) for x, bits in zip(factors, dropped, strict=True)]
            if max(bounds) <= 1 << 31 and not math.prod(bounds) >> accumulator - 1:
                break
            dropped[bounds[1] > bounds[0]] += 1
        left, right = (x.at(x.point - bits) for x, bits in zip(factors, dropped, strict=True))
        bound = left.bound * right.bound
        first, second = paired(left, right)
        product = native.wide_product(first, second, _register_bits(bound))
        return Fixed(product, left.point + right.point, bound, accumulator)

    def _compare(self, relation: str, other: Fixed | float) -> Flag:
        left, right, _ = self._aligned(other, max)
        return Flag(builder().icmp_signed(relation, left, right))

    def __neg__(self) -> Fixed:
        raw = resized(self.value, _register_bits(self.bound, self.lanes))
        return Fixed(builder().sub(splat(raw.type, 0), raw), self.point, self.bound, self.accumulator)

    def where(self, flag: Flag, otherwise: Fixed | float) -> Fixed:
        left, right, scaling = self._aligned(otherwise, max)
        return Fixed(builder().select(*paired(flag, Lanes(left), Lanes(right))), *scaling)

    def min(self, other: Real | float) -> Fixed:
        if not isinstance(other, Real) and self.bound <= math.ldexp(other, self.point):
            return self
        return super().min(other)

    def _saturated(self, largest: int, full: bool = False) -> Fixed:
        if self.bound <= largest + (full and self.lopsided):
            return self
        word = (1 << 15) - 1
        if _register_bits(largest, self.lanes) < self.element.width == 32 and (largest, full) != (word, True):
            narrow = self._saturated(word, full=True)  # the rest then takes half the registers
            return narrow._clamped(largest, full)
        return self._clamped(largest, full)

    def _clamped(self, largest: int, full: bool) -> Fixed:
        kind = self.value.type
        if kind == I32 and current().isa in ("dsp", "helium") and not (full or largest & largest + 1):
            raw = native.saturate_symmetrically(self.value, largest.bit_length() + 1)
        elif kind == ir.IntType(64) and largest < 1 << 31 and not full:
            raw = _narrowed(Lanes(self.value), largest).value
        else:
            raw = native.clamped(self.value, splat(kind, -largest - full), splat(kind, largest))
        result = Fixed(raw, self.point, largest + full, self.accumulator, lopsided=full)
        if (
            result.element.width < self.element.width == 32
            and current().isa.startswith("neon")
            and self.lanes == 8
        ):
            return result.holding(opaque(result.value))  # or it would be saturated again in 32 bits
        return result

    def fit(self, signal: Signal) -> Fixed:
        trace = current()
        point, largest = trace.format.fraction_bits(signal), trace.format.largest(signal)
        left = min(point - self.point, 31)  # any more saturates just the same
        if signal.full:  # saturate first, so that a left shift never needs a wider register
            moved = self.at(point) if left < 0 else self
            kept = moved._saturated(largest >> max(left, 0), full=True)
            fitted = kept.at(point)
        else:
            moved = (self._saturated((largest >> left) + 1) if left > 0 else self).at(self.point + left)
            fitted = kept = moved._saturated(largest)
        result = Fixed.stored(fitted.value, signal, fitted.bound)
        if trace.watcher:
            unchanged = resized(kept.value, moved.element.width)
            trace.watcher(signal, result, Flag(builder().icmp_signed("!=", moved.value, unchanged)))
        return result

    def within(self, magnitude: float) -> Fixed:
        bound = min(self.bound, math.ceil(math.ldexp(magnitude, self.point)))
        return self if bound == self.bound else Fixed(self.value, self.point, bound, self.accumulator)

    def summand(self, terms: int) -> Fixed:
        dropped = 0
        while (bound := terms * _shifted_bound(self.bound, -dropped)) >> self.accumulator - 1:
            dropped += 1
        return Fixed(self.at(self.point - dropped).value, self.point - dropped, bound, self.accumulator)

    def accumulate(self, other: Fixed) -> Fixed:
        if (self.point, self.bound) != (other.point, other.bound):
            raise TypeError("the terms of a sum must be scaled alike")
        return self.holding(builder().add(*paired(self, other)))

    def split(self) -> tuple[Int, Fixed]:
        emit, number = builder(), self.at(max(self.point, 1))
        spare = splat(number.value.type, max(number.element.width - number.point, 0))
        rest = emit.ashr(emit.shl(number.value, spare), spare)
        bound = min(number.bound, 1 << number.point - 1)
        return Int(resized(number.at(0).value, 32)), Fixed(rest, number.point, bound, self.accumulator)

    def polynomial(self, coefficients: Sequence[float]) -> Fixed:
        """By Horner's rule in half the accumulator, with rounding multiplies. The lowest power is first."""
        bits, size = self.accumulator // 2, self.bound.bit_length()
        held = bits if self.lanes > 1 else 32
        x = self.at(self.point + bits - 2 - size + (self.bound & self.bound - 1 == 0))  # at most half a word
        scaled = [c * 2.0 ** ((bits - 1 - x.point) * k) for k, c in enumerate(coefficients)]
        partial_sums = list(accumulate(map(abs, reversed(scaled)), lambda total, c: total / 2 + c))
        point = bits - 1 - math.frexp(1.001 * max(partial_sums))[1]
        raw = resized(x.value, held)
        total, *terms = (splat(raw.type, round(c * 2.0**point)) for c in reversed(scaled))
        for term in terms:
            total = builder().add(
                native.rounding_multiply(total, raw, bits - 1, x.bound < 1 << bits - 2), term
            )
        return Fixed(total, point, math.ceil(1.001 * partial_sums[-1] * 2.0**point), self.accumulator)

    def normalise(self) -> tuple[Fixed, Int]:
        emit, kind, width = builder(), self.value.type, self.element.width
        raw = emit.select(emit.icmp_signed(">", self.value, splat(kind, 1)), self.value, splat(kind, 1))
        zeros = llvm_call(f"llvm.ctlz.{type_suffix(kind)}", kind, raw, I1(1))
        top = emit.shl(raw, emit.sub(zeros, splat(kind, 1)))
        mantissa = Fixed(top, width - 1, (1 << width - 1) - 1, self.accumulator)
        return mantissa.at(self.accumulator // 2 - 2), (width - self.point) - Int(resized(zeros, 32))

    def shifted_down(self, exponent: Int, signal: Signal) -> Fixed:
        """As `scaled`, for a product of two whole words, which has bits to spare and needs no left shift.

        It would fall short only where a factor of under 4 LSB gives over a quarter of the signal's range.
        """
        form = current().format
        if self.accumulator < 2 * form.word_bits(signal):
            return self.scaled(exponent, signal)
        filled = self.at(self.point + self.accumulator - 1 - self.bound.bit_length())
        right = (filled.point - form.fraction_bits(signal) - 1) - exponent
        # Signals of one word size share a subroutine. A watcher must be told which signal it is.
        alike = Signal("", 1.0, signal.long, signal.peak and signal.peak / signal.limit, signal.full)
        quick = signal.full and filled.accumulator == 32 and current().isa == "dsp"  # shorter than a call
        shift = _shifted_down.__wrapped__ if quick else _shifted_down  # type: ignore[attr-defined]
        word = shift(Lanes(filled.value), right, signal if current().watcher else alike)
        return Fixed.stored(word.value, signal, word.bound)

    def scaled(self, exponent: Int, signal: Signal, shrinks: bool = False) -> Fixed:
        emit, form = builder(), current().format
        point = form.fraction_bits(signal) + 1  # one bit for `fit` to round with
        if shrinks:
            number = self.at(max(self.point, point))
            right = (number.point + 1 - point - exponent).min(number.element.width)
            raw = native.shifted_right(*paired(number, Lanes(resized(right.value, number.element.width))))
            return Fixed(raw, point - 1, math.ceil(math.ldexp(1.001, point - 1)), self.accumulator).fit(
                signal
            )
        ceiling = 2 * form.largest(signal) + 2
        width = _register_bits(max(4 * ceiling, self.bound))
        shift = exponent + (point - self.point)
        amounts = (-shift).max(0).min(width - 1), shift.max(0).min(ceiling.bit_length() - 1)
        raw, right, left = (resized(value, width) for value in paired(self, *amounts))
        room = emit.lshr(splat(raw.type, ceiling), left)
        raw = native.clamped(emit.ashr(raw, right), emit.sub(splat(raw.type, 0), room), room)
        return Fixed(emit.shl(raw, left), point, ceiling, self.accumulator).fit(signal)


@subroutine
def _shifted_down(register: Lanes, right: Int, signal: Signal) -> Fixed:
    """Shift right, to one bit more than the signal has, then round and saturate."""
    width = register.element.width
    amount = Lanes(resized((right + 1).max(1).min(width).value, width))
    raw = native.shifted_right(*paired(register, amount))
    return Fixed(raw, current().format.fraction_bits(signal), 1 << width - 2, width).fit(signal)


@subroutine
def _narrowed(register: Lanes, largest: int) -> Lanes:
    """A 64-bit integer, saturated to a size that 32 bits hold."""
    kind = register.value.type
    return Lanes(resized(native.clamped(register.value, kind(-largest), kind(largest)), 32))
