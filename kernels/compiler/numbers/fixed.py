"""Fixed point that cannot wrap.

Each value carries, at compile time, its binary point and a bound on its magnitude. Sums and products
are exact while the bound fits the accumulator (32 bits beside words of up to 16, otherwise 64); where
it would not, the operands are first rounded by the fewest bits. Only `fit` saturates.
There is one rounding rule: to nearest, ties towards plus infinity.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from llvmlite import ir

from edgebf.kernels.compiler.integer import native
from edgebf.kernels.compiler.lanes import (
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
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.subroutine import subroutine
from edgebf.kernels.compiler.trace import builder, current

_I64 = ir.IntType(64)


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
        elif self.lanes > 1 and self.element.width == 64 and largest == (1 << 31) - 1 and not full:
            whole = native.clamped(self.value, splat(kind, -largest - 1), splat(kind, largest))
            raw = native.above_least(resized(whole, 32))  # so that a saturating instruction does the rest
        elif kind == _I64 and largest < 1 << 31 and not full:
            raw = _word(self.value, 0, largest)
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
        # Saturate first where a left shift would otherwise need a wider register.
        if signal.full or (left > 0 and self.accumulator == 32 == trace.format.word_bits(signal)):
            moved = self.at(point) if left < 0 else self
            kept = moved._saturated(largest >> max(left, 0), signal.full)
            fitted = kept.at(point)
        elif left < 0 and self.value.type == _I64 and self.bound >> -left > largest and not trace.watcher:
            return Fixed.stored(_word(self.value, -left, largest), signal)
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
        held = bits if self.lanes > 4 or (self.lanes > 1 and not current().short_offsets) else 32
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

    def upper_product(self, other: Real) -> Fixed:
        assert isinstance(other, Fixed)
        if self.bound * other.bound >> 31 == 0:
            return self * other
        first, second = self.filling(), other.filling()
        assert not (first.lopsided and second.lopsided)
        left, right = paired(first, second)
        raw = native.rounding_multiply(left, right, 31, doubles=False)
        return Fixed(raw, first.point + second.point - 31, (first.bound * second.bound >> 31) + 1, 32)

    def filling(self) -> Fixed:
        """With the binary point moved, so that the bound just fits 32 bits."""
        moved = self.at(self.point + 31 - (self.bound - self.lopsided).bit_length())
        return moved if (moved.bound - moved.lopsided) >> 31 == 0 else self.at(moved.point - 1)


def _word(value: Any, right: int, largest: int) -> Any:
    """A 64-bit integer, shifted right with rounding, and saturated to a size that 32 bits hold."""
    if (word := native.upper_word(value, right)) is not None:
        return _within(word, largest)
    return _narrowed(Lanes(builder().ashr(value, _I64(max(right - 1, 0)))), largest, right > 0).value


def _within(word: Any, largest: int) -> Any:
    word = native.above_least(word)
    return Fixed(word, 0, (1 << 31) - 1, 32)._saturated(largest).value


@subroutine
def _narrowed(register: Lanes, largest: int, rounds: bool) -> Lanes:
    """`_word`, after all of the shift but the last bit of one that `rounds`."""
    emit, value = builder(), _halved(register.value) if rounds else register.value
    low, end = resized(value, 32), emit.xor(resized(emit.ashr(value, _I64(63)), 32), I32((1 << 31) - 1))
    return Lanes(_within(emit.select(emit.icmp_signed("==", resized(low, 64), value), low, end), largest))
