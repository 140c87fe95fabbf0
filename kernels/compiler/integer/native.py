"""Each processor's own instructions for integer words, and the portable code that gives the same bits.

These functions take and return LLVM values of 16- or 32-bit integers; a lone 16-bit word is held in 32 bits.
`words.py` states their contracts.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from llvmlite import ir

from edgebf.kernels.compiler.flow import Variable, when
from edgebf.kernels.compiler.integer import halves
from edgebf.kernels.compiler.integer.long_multiply import long_product, rounded_upper_word
from edgebf.kernels.compiler.lanes import (
    I32,
    Flag,
    Lanes,
    llvm_call,
    opaque,
    resized,
    splat,
    type_suffix,
    vector_of,
)
from edgebf.kernels.compiler.trace import builder, current

_I64 = ir.IntType(64)
_X86_ROUNDING_MULTIPLY = {8: "ssse3.pmul.hr.sw.128", 16: "avx2.pmul.hr.sw", 32: "avx512.pmul.hr.sw.512"}
_X86_MULTIPLY_PAIRS = {8: "sse2.pmadd.wd", 16: "avx2.pmadd.wd", 32: "avx512.pmaddw.d.512"}
_ARM_ROUNDING_MULTIPLY = {
    "neon64": "aarch64.neon.sqrdmulh",
    "neon32": "arm.neon.vqrdmulh",
    "helium": "arm.mve.vqrdmulh",
}
_ARM_ROUNDING_SHIFT = {
    "neon64": "aarch64.neon.srshl",
    "neon32": "arm.neon.vrshifts",
    "helium": "arm.mve.vshl.vector",
}
_ARM_SATURATING_SHIFT = {
    "neon64": "aarch64.neon.sqrshl",
    "neon32": "arm.neon.vqrshifts",
    "helium": "arm.mve.vshl.vector",
}


def _call(names: Mapping[int, str], *vectors: Any, merged: int = 1, constants: Sequence[int] = ()) -> Any:
    """An instruction, by the lanes that it takes, on vectors of any length. `merged` lanes give one."""
    lanes, bits = vectors[0].type.count, vectors[0].type.element.width
    taken = min(max(lanes, min(names)), current().vector_bytes * 8 // bits)
    result = ir.VectorType(ir.IntType(bits * merged), taken // merged)
    pieces = []
    for start in range(0, lanes, taken):
        operands = (Lanes(x).shuffle([(start + k) % lanes for k in range(taken)]).value for x in vectors)
        pieces.append(Lanes(llvm_call(f"llvm.{names[taken]}", result, *operands, *map(I32, constants))))
    while len(pieces) > 1:
        pieces = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
    return pieces[0].shuffle(range(lanes // merged)).value


def _x86(names: Mapping[int, str]) -> dict[int, str]:
    return {lanes: f"x86.{name}" for lanes, name in names.items()}


def wide_product(left: Any, right: Any, bits: int = 0) -> Any:
    """Each lane's product, exact in so many bits, or else in twice the operands'."""
    bits = bits or 2 * Lanes(left).element.width
    if bits == 64 and left.type == right.type == I32 and current().thumb1:
        return long_product(Lanes(left), Lanes(right)).value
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
    if vector and bits == 32 and shift == 15:  # words that are held in wide lanes
        right, shift = emit.shl(right, splat(right.type, 16)), 31
    if vector and shift == bits - 1:
        if halves.apply(left):
            return halves.rounding_multiply(left, right, doubles)
        if isa in _ARM_ROUNDING_MULTIPLY:
            return _call({128 // bits: f"{_ARM_ROUNDING_MULTIPLY[isa]}.v{128 // bits}i{bits}"}, left, right)
        if isa == "avx" and bits == 16:
            return _call(_x86(_X86_ROUNDING_MULTIPLY), left, right)
    if not vector and shift <= 15:  # the product fits one register
        product = emit.mul(resized(left, 32), resized(right, 32))
        return emit.ashr(emit.add(product, I32(1 << shift - 1)), I32(shift))
    if shift == 31 and doubles:  # the result is then the product's upper word, which needs no shift
        right, shift = emit.shl(right, splat(right.type, 1)), 32
    if shift == 32 and current().thumb1:
        return rounded_upper_word(Lanes(left), Lanes(right)).value
    if vector and isa == "avx" and bits == 32:
        even, odd = (emit.add(x, splat(x.type, 1 << shift - 1)) for x in _even_and_odd_products(left, right))
        even, odd = emit.lshr(even, splat(even.type, shift)), emit.shl(odd, splat(odd.type, 32 - shift))
        low, high = (Lanes(emit.bitcast(x, left.type)) for x in (even, odd))
        return low.shuffle([k + k % 2 * operand.lanes for k in range(operand.lanes)], high).value
    product = wide_product(left, right)
    rounded = emit.add(product, splat(product.type, 1 << shift - 1))
    return resized(emit.ashr(rounded, splat(product.type, shift)), Lanes(left).element.width)


def rounding_shift(value: Any, bits: int) -> Any | None:
    """`(value + half) >> bits` without overflow, if that is one instruction: SRSHR, VRSHR."""
    isa, register = current().isa, Lanes(value)
    width = register.element.width
    if register.lanes == 1 or not 0 < bits < width:
        return None
    lanes, kind = 128 // width, f"v{128 // width}i{width}"
    if isa in ("neon64", "neon32"):
        return _call({lanes: f"{_ARM_ROUNDING_SHIFT[isa]}.{kind}"}, value, splat(value.type, -bits))
    if isa == "helium" and width < 64:
        return _call({lanes: f"arm.mve.vrshr.imm.{kind}"}, value, constants=(bits, 0))
    return None


def shifted_right(value: Any, bits: Any) -> Any:
    """`(value + half) >> bits` without overflow, by 1 to all of its bits in each lane: SRSHL, VRSHL."""
    emit, isa, width = builder(), current().isa, Lanes(value).element.width
    if Lanes(value).lanes > 1 and width < 64 and isa in _ARM_ROUNDING_SHIFT:
        kind = f".v{128 // width}i{width}" * (1 + (isa == "helium"))
        flags = (0, 1, 0) * (isa == "helium")  # not saturating, rounding, signed
        return _call({128 // width: _ARM_ROUNDING_SHIFT[isa] + kind}, value, emit.neg(bits), constants=flags)
    one = splat(value.type, 1)
    doubled = emit.ashr(value, emit.sub(bits, one))
    return emit.sub(doubled, emit.ashr(doubled, one))


def shifted(value: Any, right: Any) -> Any:
    """32-bit lanes shifted right with rounding, or by a negative count left with saturation: SQRSHL."""
    emit, isa, zero = builder(), current().isa, splat(value.type, 0)
    if Lanes(value).lanes > 1 and isa in _ARM_SATURATING_SHIFT:
        name = _ARM_SATURATING_SHIFT[isa] + ".v4i32" * (1 + (isa == "helium"))
        return _call({4: name}, value, emit.neg(right), constants=(1, 1, 0) * (isa == "helium"))
    if value.type == I32 and isa == "helium":
        return llvm_call("llvm.arm.mve.sqrshr", I32, value, right)
    left = emit.neg(right)  # of the two results, the one that is not chosen may be meaningless
    raised = emit.shl(value, left)
    end = emit.xor(emit.ashr(value, splat(value.type, 31)), splat(value.type, (1 << 31) - 1))
    raised = emit.select(emit.icmp_signed("==", emit.ashr(raised, left), value), raised, end)
    return emit.select(emit.icmp_signed(">", right, zero), shifted_right(value, right), raised)


def upper_word(value: Any, right: int) -> Any | None:
    """One 64-bit integer, shifted right with rounding and saturated to 32 bits, by SRSHRL and SQSHLL."""
    if current().isa != "helium" or value.type != _I64 or right > 32:
        return None
    emit, pair = builder(), ir.LiteralStructType([I32, I32])
    words = [resized(value, 32), resized(emit.ashr(value, _I64(32)), 32)]
    for name, bits in [("srshrl", right)] * (right > 0) + [("sqshll", 32)]:
        both = llvm_call(f"llvm.arm.mve.{name}", pair, *words, I32(bits))
        words = [emit.extract_value(both, k) for k in range(2)]
    return words[1]


def quotient(top: Any, bottom: Any) -> Any:
    """Of 32-bit integers, rounded down. `top` is not negative, and `bottom` is positive.

    Processors with no vector instruction for it divide doubles, which gives the same integer.
    """
    emit, isa, lanes = builder(), current().isa, Lanes(top).lanes
    if isa == "neon32" or (lanes > 1 and isa in ("sse2", "avx", "neon64")):
        doubles = (emit.sitofp(x, vector_of(ir.DoubleType(), lanes)) for x in (top, bottom))
        return emit.fptosi(emit.fdiv(*doubles), top.type)
    return emit.udiv(top, bottom)


def saturating(operation: str, left: Any, right: Any, bits: int) -> Any:
    """`add` or `sub` that stops at the ends of a 16- or 32-bit word: PADDSW, SQADD, VQADD, SSAT, QADD."""
    emit, isa, vector = builder(), current().isa, Lanes(left).lanes > 1
    if halves.apply(left):
        return halves.saturating(operation, left, right)
    if isa != "portable" and (vector or bits == 32):
        return llvm_call(f"llvm.s{operation}.sat.{type_suffix(left.type)}", left.type, left, right)
    exact = getattr(emit, operation)(resized(left, 2 * bits), resized(right, 2 * bits))
    if isa in ("dsp", "helium"):
        return llvm_call("llvm.arm.ssat", I32, exact, I32(bits))
    top = 1 << bits - 1
    if vector or not builder().module.triple.startswith(("thumbv6m", "riscv")):
        return resized(
            clamped(exact, splat(exact.type, -top), splat(exact.type, top - 1)), Lanes(left).element.width
        )
    # These cores would load both ends and branch twice. One branch that is seldom taken is quicker.
    word = opaque(resized(resized(exact, bits), 32))
    result = Variable(Lanes(word))
    with when(Flag(emit.icmp_signed("!=", resized(word, 2 * bits), exact))):
        sign = opaque(resized(emit.ashr(exact, exact.type(2 * bits - 1)), 32), pinned=True)
        result.set(Lanes(emit.xor(sign, I32(top - 1))))
    return result.get().value


def above_least(word: Any) -> Any:
    """An int32, or one more if it is the most negative."""
    emit = builder()
    if word.type == I32 and current().isa == "helium":  # CMP and CINC
        return emit.add(word, emit.zext(emit.icmp_signed("==", opaque(word), I32(-1 << 31)), I32))
    if word.type == I32 and current().isa == "dsp":  # hidden, or it would become a comparison
        return emit.add(opaque(saturating("sub", word, I32(1), 32)), I32(1))
    least = splat(word.type, 1 - (1 << 31))
    return emit.select(emit.icmp_signed(">", word, least), word, least)


def clamped(value: Any, low: Any, high: Any) -> Any:
    """Signed integers, kept between two others."""
    emit = builder()
    value = emit.select(emit.icmp_signed("<", value, high), value, high)
    return emit.select(emit.icmp_signed(">", value, low), value, low)


def saturate_symmetrically(value: Any, bits: int) -> Any:
    """Clamp an int32 to so many bits, without their most negative number: two SSATs, a unit apart."""
    emit = builder()
    lower = llvm_call("llvm.arm.ssat", I32, emit.sub(value, I32(1)), I32(bits))
    return llvm_call("llvm.arm.ssat", I32, emit.add(lower, I32(1)), I32(bits))


def _interleaved(even: Any, odd: Any, lanes: int) -> Any:
    """So many pairs of 16-bit words. Two scalars are joined first, and then spread."""
    emit = builder()
    if Lanes(even).lanes > 1:
        return Lanes(even).shuffle([k // 2 + k % 2 * lanes for k in range(2 * lanes)], Lanes(odd)).value
    both = Lanes(emit.or_(emit.and_(even, I32(0xFFFF)), emit.shl(odd, I32(16))))
    return emit.bitcast(both.broadcast(lanes).value, vector_of(ir.IntType(16), 2 * lanes))


def multiply_pairs(bits: int, a: Any, b: Any, c: Any, d: Any) -> Any:
    """`a * b + c * d` of words of so many bits, exact in the double word: PMADDWD, SMLAL, VMULLB.

    `b` and `d` may be scalars. The lanes of the result are in `pair_order`.
    """
    emit, isa, lanes = builder(), current().isa, Lanes(a).lanes
    if bits == 16 and isa in ("sse2", "avx") and lanes > 1:
        return _call(
            _x86(_X86_MULTIPLY_PAIRS), _interleaved(a, c, lanes), _interleaved(b, d, lanes), merged=2
        )
    if lanes > 1:
        b, d = (Lanes(resized(x, bits)).broadcast(lanes).value for x in (b, d))
    if bits == 16 and isa == "helium" and lanes == 8:
        name = {8: "arm.mve.vmull.v4i32.v8i16"}
        even, odd = (
            Lanes(emit.add(*(_call(name, *both, merged=2, constants=(0, top)) for both in ((a, b), (c, d)))))
            for top in (0, 1)
        )
        return even.shuffle(range(8), odd).value
    return emit.add(wide_product(a, b, 2 * bits), wide_product(c, d, 2 * bits))


def pair_order(lanes: int) -> list[int]:
    """Where each lane's result lies after `multiply_pairs`. Helium widens the even lanes, then the odd."""
    apart = current().isa == "helium" and lanes == 8 and current().format.bits <= 16
    return [k // 2 + k % 2 * 4 if apart else k for k in range(lanes)]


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
