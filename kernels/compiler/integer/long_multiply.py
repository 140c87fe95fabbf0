"""Products of 32-bit integers on the Cortex-M0, whose one multiply gives only their lower word."""

from typing import Any

from llvmlite import ir

from edgebf.kernels.compiler.lanes import I32, Lanes
from edgebf.kernels.compiler.subroutine import subroutine
from edgebf.kernels.compiler.trace import builder


def _upper_word(left: Any, right: Any, rounding: int) -> Any:
    """`(left * right + (rounding << 31)) >> 32`, from the products of their halves."""
    emit, half, low = builder(), I32(16), I32(0xFFFF)
    (a_high, a_low), (b_high, b_low) = ((emit.ashr(x, half), emit.and_(x, low)) for x in (left, right))
    first = emit.add(emit.mul(a_high, b_low), emit.lshr(emit.mul(a_low, b_low), half))
    second = emit.add(emit.mul(a_low, b_high), emit.and_(first, low))
    carry = emit.ashr(emit.add(emit.ashr(second, I32(15)), I32(rounding)), I32(1))
    return emit.add(emit.add(emit.mul(a_high, b_high), emit.ashr(first, half)), carry)


@subroutine
def long_product(left: Lanes, right: Lanes) -> Lanes:
    """In half the instructions of the compiler's own helper, which takes 64-bit factors."""
    emit, long = builder(), ir.IntType(64)
    upper = emit.shl(emit.zext(_upper_word(left.value, right.value, 0), long), long(32))
    return Lanes(emit.or_(upper, emit.zext(emit.mul(left.value, right.value), long)))


@subroutine
def rounded_upper_word(left: Lanes, right: Lanes) -> Lanes:
    return Lanes(_upper_word(left.value, right.value, 1))
