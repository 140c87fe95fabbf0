"""Floating point. Nothing is reordered: a multiply and an add may fuse, and that is all."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir

from edgebf.kernels.compiler.lanes import I32, Flag, Int, llvm_call, paired, splat, type_suffix, vector_of
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.trace import builder, current

_MAY_FUSE = ("contract",)
FLOAT_TYPES = {32: ir.FloatType(), 64: ir.DoubleType()}


class Float(Real):
    """IEEE numbers of 32 or 64 bits."""

    @property
    def _info(self) -> np.finfo[Any]:
        return np.finfo(np.float32 if self.element == FLOAT_TYPES[32] else np.float64)

    @property
    def precision(self) -> float:
        return 8 * float(self._info.eps)

    def _beside(self, other: Real | float) -> Float:
        return Float(other.value if isinstance(other, Real) else splat(self.value.type, float(other)))

    def _add(self, other: Float | float, subtract: bool) -> Float:
        operation = builder().fsub if subtract else builder().fadd
        left, right = paired(self, self._beside(other))
        if all(getattr(value, "opname", "") == "fmul" for value in (left, right)):
            left.flags = []  # fuse the second product: fusing the first would cost ARM a negation
        return Float(operation(left, right, flags=_MAY_FUSE))

    def _multiply(self, other: Float | float) -> Float:
        return Float(builder().fmul(*paired(self, self._beside(other)), flags=_MAY_FUSE))

    def __truediv__(self, other: Float) -> Float:
        return Float(builder().fdiv(*paired(self, other)))

    def reciprocal(self, numerator: Real | float = 1.0) -> Float:
        if (quick := self.on_gpu("rcp.approx.ftz")) is not None:
            return quick * numerator
        return self._beside(numerator) / self

    def on_gpu(self, instruction: str) -> Float | None:
        """An instruction of a GPU's special function unit, good to 2 units in the last place of a float32."""
        if not builder().module.triple.startswith("nvptx") or self.element != FLOAT_TYPES[32]:
            return None
        kind = ir.FunctionType(self.element, [self.element])
        return Float(builder().asm(kind, f"{instruction}.f32 $0, $1;", "=f,f", [self.value], False))

    def hardware_root(self) -> Float | None:
        """The square root, if the processor has an instruction for it."""
        triple = builder().module.triple
        single = triple.endswith("hf") and self.element == FLOAT_TYPES[32]
        if not (single or triple.startswith(("x86_64", "aarch64", "arm64", "armv7"))):
            return None
        value = self.max(float(self._info.tiny)).value
        return Float(llvm_call(f"llvm.sqrt.{type_suffix(value.type)}", value.type, value))

    def _compare(self, relation: str, other: Float | float) -> Flag:
        return Flag(builder().fcmp_ordered(relation, *paired(self, self._beside(other))))

    def __neg__(self) -> Float:
        return Float(builder().fsub(splat(self.value.type, -0.0), self.value))

    def where(self, flag: Flag, otherwise: Float | float) -> Float:
        return Float(builder().select(*paired(flag, self, self._beside(otherwise))))

    def _extreme(self, name: str, other: Real | float) -> Float | None:
        """The least or the greatest by one instruction, where that passes over a NaN."""
        if current().isa not in ("neon64", "helium"):
            return None
        left, right = paired(self, self._beside(other))
        return Float(llvm_call(f"llvm.{name}num.{type_suffix(left.type)}", left.type, left, right))

    def min(self, other: Real | float) -> Float:
        return super().min(other) if (quick := self._extreme("min", other)) is None else quick

    def max(self, other: Real | float) -> Float:
        return super().max(other) if (quick := self._extreme("max", other)) is None else quick

    def __abs__(self) -> Float:
        return Float(llvm_call(f"llvm.fabs.{type_suffix(self.value.type)}", self.value.type, self.value))

    def fit(self, signal: Signal) -> Float:
        return self

    def within(self, magnitude: float) -> Float:
        return self

    def summand(self, terms: int) -> Float:
        return self

    def accumulate(self, other: Float) -> Float:
        return self + other

    def _bits(self) -> Any:
        return builder().bitcast(self.value, vector_of(ir.IntType(self._info.bits), self.lanes))

    def _from_bits(self, bits: Any) -> Float:
        return Float(builder().bitcast(bits, vector_of(self.element, Int(bits).lanes)))

    def _to_int(self, bits: Any) -> Int:
        return Int(builder().trunc(bits, vector_of(I32, self.lanes)))

    def split(self) -> tuple[Int, Float]:
        # Adding this constant pushes the fraction out of the mantissa, with no call to the maths library.
        magic = self._beside(1.5 * 2.0**self._info.nmant)
        shifted = self + magic
        return self._to_int(builder().sub(shifted._bits(), magic._bits())), self - (shifted - magic)

    def normalise(self) -> tuple[Float, Int]:
        emit, info = builder(), self._info
        bits = self.max(float(info.tiny))._bits()
        fraction = emit.and_(bits, splat(bits.type, (1 << info.nmant) - 1))
        mantissa = self._from_bits(emit.or_(fraction, self._beside(0.5)._bits()))
        return mantissa, self._to_int(emit.lshr(bits, splat(bits.type, info.nmant))) - (info.maxexp - 2)

    def scaled(self, exponent: Int, shrinks: bool) -> Float:
        emit, info = builder(), self._info
        kind = vector_of(ir.IntType(info.bits), exponent.lanes)
        if shrinks:  # from near 1, and not so far as to become subnormal
            step = emit.shl(emit.sext(exponent.value, kind), splat(kind, info.nmant))
            return self._from_bits(emit.add(self._bits(), step))
        biased = emit.sext((exponent + (info.maxexp - 1)).value, kind)
        return self * self._from_bits(emit.shl(biased, splat(kind, info.nmant)))
