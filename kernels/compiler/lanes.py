"""Registers: one value or a vector of them. Scalars broadcast when they meet a vector."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

from llvmlite import ir

from edgebf.kernels.compiler.trace import builder, current

I1, I32 = ir.IntType(1), ir.IntType(32)


def vector_of(element: Any, lanes: int) -> Any:
    """The LLVM type of `lanes` elements."""
    return element if lanes == 1 else ir.VectorType(element, lanes)


def splat(kind: Any, value: float) -> Any:
    """An LLVM constant with the same value in every lane."""
    if isinstance(kind, ir.VectorType):
        return ir.Constant(kind, [ir.Constant(kind.element, value)] * kind.count)
    return ir.Constant(kind, value)


def type_suffix(kind: Any) -> str:
    """How LLVM spells a type in the name of an intrinsic."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return str(kind.intrinsic_name)


def llvm_call(name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic by its full name."""
    module = builder().module
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder().call(module.globals.get(name) or ir.Function(module, signature, name), arguments)


def resized(value: Any, bits: int) -> Any:
    """Signed integers in lanes of another width."""
    register = Lanes(value)
    resize = builder().sext if bits > register.element.width else builder().trunc
    return resize(value, vector_of(ir.IntType(bits), register.lanes))


def opaque(value: Any, pinned: bool = False) -> Any:
    """The same value, with its origin hidden from the optimiser. A `pinned` one is not moved out of loops."""
    vector = "v" if current().isa == "avx" else "w"
    register = vector if isinstance(value.type, ir.VectorType) else "r"
    return builder().asm(ir.FunctionType(value.type, [value.type]), "", f"={register},0", [value], pinned)


def paired(*registers: Lanes) -> list[Any]:
    """The registers' LLVM values, at one lane count."""
    lanes = max(register.lanes for register in registers)
    return [register.broadcast(lanes).value for register in registers]


class Lanes:
    """A value that exists at run time."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __bool__(self) -> bool:
        raise TypeError("this value is known only at run time: use `when` or `where`")

    @property
    def lanes(self) -> int:
        return int(self.value.type.count) if isinstance(self.value.type, ir.VectorType) else 1

    @property
    def element(self) -> Any:
        return self.value.type.element if self.lanes > 1 else self.value.type

    def holding(self, value: Any) -> Self:
        """A register of the same kind and scaling with another content."""
        twin = copy.copy(self)
        twin.value = value
        return twin

    def lane(self, index: int) -> Self:
        """One lane, as a scalar."""
        return self if self.lanes == 1 else self.holding(builder().extract_element(self.value, I32(index)))

    def shuffle(self, indices: Sequence[int], other: Self | None = None) -> Self:
        """The listed lanes of this register followed by `other`, which must be scaled alike."""
        first, second = self, self if other is None else other
        if len(indices) == 1:
            return (first, second)[indices[0] // self.lanes].lane(indices[0] % self.lanes)
        left, right = first.value, second.value
        if self.lanes == 1:
            single = ir.Constant(ir.VectorType(self.element, 1), ir.Undefined)
            left, right = (builder().insert_element(single, value, I32(0)) for value in (left, right))
        order = ir.Constant(ir.VectorType(I32, len(indices)), list(indices))
        return self.holding(builder().shuffle_vector(left, right, order))

    def broadcast(self, lanes: int) -> Self:
        """A scalar in every one of `lanes` lanes."""
        if self.lanes not in (1, lanes):
            raise TypeError(f"{self.lanes} lanes met {lanes}")
        return self if self.lanes == lanes else self.shuffle([0] * lanes)


class Flag(Lanes):
    """A truth value in each lane."""

    def __and__(self, other: Flag) -> Flag:
        return Flag(builder().and_(*paired(self, other)))

    def __or__(self, other: Flag) -> Flag:
        return Flag(builder().or_(*paired(self, other)))

    def __invert__(self) -> Flag:
        return Flag(builder().xor(self.value, splat(self.value.type, 1)))

    def any(self) -> Flag:
        """Whether some lane is true."""
        if self.lanes == 1:
            return self
        if current().isa == "helium" and self.lanes in (4, 8):  # the predicate register, not bit by bit
            packed = llvm_call(f"llvm.arm.mve.pred.v2i.v{self.lanes}i1", I32, self.value)
        elif current().isa == "neon32" and self.lanes <= 8:  # narrowed, not moved out lane by lane
            halves = builder().sext(self.value, vector_of(ir.IntType(64 // self.lanes), self.lanes))
            packed = builder().bitcast(opaque(halves), ir.IntType(64))
        else:
            packed = builder().bitcast(self.value, ir.IntType(self.lanes))
        return Flag(builder().icmp_unsigned("!=", packed, packed.type(0)))

    def to_int(self) -> Int:
        """1 where true, 0 elsewhere."""
        return Int(builder().zext(self.value, vector_of(I32, self.lanes)))


class Int(Lanes):
    """32-bit integers for indices, counters and codes. They wrap; signals never use them."""

    _sum: tuple[Any, int] | None = None  # if this is an LLVM value plus a positive constant

    @staticmethod
    def parts(index: Int | int) -> tuple[Any, int]:
        """An index as an LLVM value, or None, and a constant to add to it."""
        return (index._sum or (index.value, 0)) if isinstance(index, Int) else (None, int(index))

    def holding(self, value: Any) -> Self:
        return type(self)(value)

    @staticmethod
    def of(value: Int | int) -> Int:
        return value if isinstance(value, Int) else Int(I32(value))

    @staticmethod
    def sequence(values: Sequence[int]) -> Int:
        """A constant with one value a lane."""
        kind = vector_of(I32, len(values))
        return Int(ir.Constant(kind, list(values) if len(values) > 1 else values[0]))

    def _with(self, operation: str, other: Int | int) -> Int:
        return Int(getattr(builder(), operation)(*paired(self, Int.of(other))))

    def _compare(self, relation: str, other: Int | int) -> Flag:
        return Flag(builder().icmp_signed(relation, *paired(self, Int.of(other))))

    def __add__(self, other: Int | int) -> Int:
        total = self._with("add", other)
        if isinstance(other, int) and other >= 0:
            variable, constant = Int.parts(self)
            total._sum = variable, constant + other
        return total

    def __sub__(self, other: Int | int) -> Int:
        return self._with("sub", other)

    def __rsub__(self, other: int) -> Int:
        return Int.of(other) - self

    def __neg__(self) -> Int:
        return 0 - self

    def __mul__(self, other: Int | int) -> Int:
        return self._with("mul", other)

    def __and__(self, other: Int | int) -> Int:
        return self._with("and_", other)

    def __or__(self, other: Int | int) -> Int:
        return self._with("or_", other)

    def __xor__(self, other: Int | int) -> Int:
        return self._with("xor", other)

    def __lshift__(self, other: Int | int) -> Int:
        return self._with("shl", other)

    def __rshift__(self, other: Int | int) -> Int:
        return self._with("ashr", other)

    __radd__, __rmul__ = __add__, __mul__

    def __lt__(self, other: Int | int) -> Flag:
        return self._compare("<", other)

    def __le__(self, other: Int | int) -> Flag:
        return self._compare("<=", other)

    def __gt__(self, other: Int | int) -> Flag:
        return self._compare(">", other)

    def __ge__(self, other: Int | int) -> Flag:
        return self._compare(">=", other)

    def equals(self, other: Int | int) -> Flag:
        return self._compare("==", other)

    def where(self, flag: Flag, otherwise: Int | int) -> Int:
        """This value where the flag is true, and `otherwise` elsewhere."""
        return Int(builder().select(*paired(flag, self, Int.of(otherwise))))

    def min(self, other: Int | int) -> Int:
        return self.where(self < other, other)

    def max(self, other: Int | int) -> Int:
        return self.where(self > other, other)
