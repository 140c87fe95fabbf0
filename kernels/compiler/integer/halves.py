"""Two 16-bit words in one register, for the DSP instructions of the Cortex-M4, M7 and M33.

LLVM would take a vector of two apart, so each function here hands it on as one 32-bit integer.
"""

from typing import Any

from llvmlite import ir

from edgebf.kernels.compiler.lanes import I32, Lanes, llvm_call, resized
from edgebf.kernels.compiler.trace import builder, current

PAIR = ir.VectorType(ir.IntType(16), 2)


def apply(value: Any) -> bool:
    """Whether a value is such a pair, on such a processor."""
    return current().isa == "dsp" and value.type == PAIR


def _call(name: str, *operands: Any) -> Any:
    return llvm_call(f"llvm.arm.{name}", I32, *(builder().bitcast(x, I32) for x in operands))


def saturating(operation: str, left: Any, right: Any) -> Any:
    """QADD16 or QSUB16."""
    return builder().bitcast(_call(f"q{operation}16", left, right), PAIR)


def rounding_multiply(left: Any, right: Any, doubles: bool) -> Any:
    """Each `(left * right + half) >> 15`: SMLABB, SMLATT and PKHTB. `doubles`: `2 * right` fits."""
    emit, short = builder(), int(not doubles)
    right = saturating("add", right, right) if doubles else right
    low, high = (_call(name, left, right, I32(0x8000 >> short)) for name in ("smlabb", "smlatt"))
    high = emit.and_(emit.shl(high, I32(short)), I32(-0x10000))
    return emit.bitcast(emit.or_(high, emit.and_(emit.ashr(low, I32(16 - short)), I32(0xFFFF))), PAIR)


def add_products(total: Any, left: Any, right: Any) -> Any:
    """A 32-bit total plus both products: SMLAD."""
    return _call("smlad", left, right, total)


def squared_differences(left: Any, right: Any, bits: int) -> Any:
    """The sum of both `((left >> bits) - (right >> bits)) ** 2`: SHSUB16 and SMUAD."""
    emit, kept = builder(), I32(~(((1 << bits) - 1) * 0x10001))
    halved = _call("shsub16", *(emit.and_(emit.bitcast(x, I32), kept) for x in (left, right)))
    return emit.lshr(_call("smuad", halved, halved), I32(2 * bits - 2))


def _complex_word(re: Any, im: Any, lane: int) -> Any:
    """One lane's real and imaginary parts in one register: PKHBT or PKHTB."""
    emit = builder()
    re, im = (emit.bitcast(x, I32) if x.type == PAIR else resized(x, 32) for x in (re, im))
    if lane:
        return emit.or_(emit.lshr(re, I32(16)), emit.and_(im, I32(-0x10000)))
    return emit.or_(emit.and_(re, I32(0xFFFF)), emit.shl(im, I32(16)))


def add_complex_products(total: tuple[Any, Any], left: tuple[Any, Any], right: tuple[Any, Any]) -> list[Any]:
    """`total + left * right`, exact in 32 bits: SMLSD and SMLADX. A factor may be one word or a pair."""
    sums: list[list[Lanes]] = [[], []]
    for lane in range(Lanes(total[0]).lanes):
        factors = [_complex_word(*parts, lane * (parts[0].type == PAIR)) for parts in (left, right)]
        for part, name, start in zip(sums, ("smlsd", "smladx"), total, strict=True):
            part.append(Lanes(_call(name, *factors, Lanes(start).lane(lane).value)))
    return [(first.shuffle([0, 1], *rest) if rest else first).value for first, *rest in sums]
