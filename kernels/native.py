"""Each processor's own instructions for integer words, and the portable code that gives the same bits.

These functions take and return LLVM values of 16- or 32-bit integers. `words.py` states their contracts.
"""

from collections.abc import Mapping
from typing import Any

from llvmlite import ir

from edgebf.kernels.lanes import I32, Lanes, llvm_call, resized, splat, type_suffix, vector_of
from edgebf.kernels.trace import builder, current

_X86_ROUNDING_MULTIPLY = {8: "ssse3.pmul.hr.sw.128", 16: "avx2.pmul.hr.sw", 32: "avx512.pmul.hr.sw.512"}
_X86_MULTIPLY_PAIRS = {8: "sse2.pmadd.wd", 16: "avx2.pmadd.wd", 32: "avx512.pmaddw.d.512"}
_ARM_ROUNDING_MULTIPLY = {
    "neon64": "aarch64.neon.sqrdmulh",
    "neon32": "arm.neon.vqrdmulh",
    "helium": "arm.mve.vqrdmulh",
}


def _call(names: Mapping[int, str], left: Any, right: Any, merged: int = 1) -> Any:
    """An instruction, by the lanes that it takes, on vectors of any length. `merged` lanes give one."""
    lanes, bits = left.type.count, left.type.element.width
    taken = min(max(lanes, min(names)), current().vector_bytes * 8 // bits)
    result = ir.VectorType(ir.IntType(bits * merged), taken // merged)
    pieces = []
    for start in range(0, lanes, taken):
        operands = (
            Lanes(x).shuffle([(start + k) % lanes for k in range(taken)]).value for x in (left, right)
        )
        pieces.append(Lanes(llvm_call(f"llvm.{names[taken]}", result, *operands)))
    while len(pieces) > 1:
        pieces = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
    return pieces[0].shuffle(range(lanes // merged)).value


def _x86(names: Mapping[int, str]) -> dict[int, str]:
    return {lanes: f"x86.{name}" for lanes, name in names.items()}


def wide_product(left: Any, right: Any) -> Any:
    """Each lane's product, exact in the double word."""
    bits = 2 * Lanes(left).element.width
    return builder().mul(resized(left, bits), resized(right, bits))


def _even_and_odd_products(left: Any, right: Any) -> tuple[Any, Any]:
    """x86 multiplies every other 32-bit lane into 64 bits (pmuldq), so neither half needs a shuffle."""
    emit, kind = builder(), vector_of(ir.IntType(64), left.type.count // 2)
    a, b, half = emit.bitcast(left, kind), emit.bitcast(right, kind), splat(kind, 32)
    even = emit.mul(*(emit.ashr(emit.shl(x, half), half) for x in (a, b)))
    return even, emit.mul(emit.ashr(a, half), emit.ashr(b, half))


def rounding_multiply(left: Any, right: Any, shift: int, doubles: bool) -> Any:
    """`(left * right + half) >> shift`: PMULHRSW, SQRDMULH, VQRDMULH, SMMULR. `doubles`: `2 * right` fits."""
    emit, isa, operand = builder(), current().isa, Lanes(left)
    bits, vector = operand.element.width, operand.lanes > 1
    if vector and shift == bits - 1:
        if isa in _ARM_ROUNDING_MULTIPLY:
            return _call({128 // bits: f"{_ARM_ROUNDING_MULTIPLY[isa]}.v{128 // bits}i{bits}"}, left, right)
        if isa == "avx" and bits == 16:
            return _call(_x86(_X86_ROUNDING_MULTIPLY), left, right)
    if shift == 31 and doubles:  # the result is then the product's upper word, which needs no shift
        right, shift = emit.shl(right, splat(right.type, 1)), 32
    if vector and isa == "avx" and bits == 32:
        even, odd = (emit.add(x, splat(x.type, 1 << shift - 1)) for x in _even_and_odd_products(left, right))
        even, odd = (
            Lanes(emit.bitcast(emit.shl(x, splat(x.type, 32 - shift)), left.type)) for x in (even, odd)
        )
        return even.shuffle([k // 2 * 2 + 1 + k % 2 * operand.lanes for k in range(operand.lanes)], odd).value
    product = wide_product(left, right)
    rounded = emit.add(product, splat(product.type, 1 << shift - 1))
    return resized(emit.ashr(rounded, splat(product.type, shift)), bits)


def saturating(operation: str, left: Any, right: Any) -> Any:
    """`add` or `sub` that stops at the ends of the word: PADDSW, SQADD, VQADD, SSAT, QADD."""
    emit, operand = builder(), Lanes(left)
    bits = operand.element.width
    if current().isa != "portable":
        return llvm_call(f"llvm.s{operation}.sat.{type_suffix(left.type)}", left.type, left, right)
    exact = getattr(emit, operation)(resized(left, 2 * bits), resized(right, 2 * bits))
    word = resized(exact, bits)
    sign = resized(emit.ashr(exact, splat(exact.type, 2 * bits - 1)), bits)
    end = emit.xor(sign, splat(sign.type, (1 << bits - 1) - 1))
    return emit.select(emit.icmp_signed("==", resized(word, 2 * bits), exact), word, end)


def multiply_pairs(a: Any, b: Any, c: Any, d: Any) -> Any:
    """`a * b + c * d` in each lane, exact in the double word: PMADDWD or VPDPWSSD, SMLAL, SMLAD."""
    emit, isa, lanes = builder(), current().isa, Lanes(a).lanes
    if Lanes(a).element.width == 16:
        if isa in ("sse2", "avx") and lanes > 1:
            order = [k // 2 + k % 2 * lanes for k in range(2 * lanes)]
            left, right = (Lanes(x).shuffle(order, Lanes(y)).value for x, y in ((a, c), (b, d)))
            return _call(_x86(_X86_MULTIPLY_PAIRS), left, right, merged=2)
        if isa in ("dsp", "helium") and lanes == 1:
            left, right = (
                emit.or_(emit.zext(low, I32), emit.shl(emit.zext(high, I32), I32(16)))
                for low, high in ((a, c), (b, d))
            )
            return llvm_call("llvm.arm.smuad", I32, left, right)
    return emit.add(wide_product(a, b), wide_product(c, d))


def multiply_across(left: Any, right: Any) -> list[Any]:
    """Double words whose lanes add up to all the lanes' products: PMADDWD, SMLAL and SMLAL2, VMLADAV."""
    isa, operand = current().isa, Lanes(left)
    if isa in ("sse2", "avx") and operand.element.width == 16:
        return [_call(_x86(_X86_MULTIPLY_PAIRS), left, right, merged=2)]
    if isa == "avx":
        return list(_even_and_odd_products(left, right))
    if isa == "helium":
        product = wide_product(left, right)
        name = f"llvm.vector.reduce.add.{type_suffix(product.type)}"
        return [llvm_call(name, product.type.element, product)]
    halves = range(operand.lanes // 2), range(operand.lanes // 2, operand.lanes)
    return [wide_product(*(Lanes(x).shuffle(half).value for x in (left, right))) for half in halves]
