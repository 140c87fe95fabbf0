"""Loads and stores: a layout's fields as a kernel sees them."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from llvmlite import ir

from edgebf.kernels.compiler.flow import Block, stack_slot, when
from edgebf.kernels.compiler.lanes import I32, Int, Lanes, llvm_call, opaque, splat, type_suffix, vector_of
from edgebf.kernels.compiler.layout import Field, Layout
from edgebf.kernels.compiler.numbers.complex import Complex, SideBySide, joined
from edgebf.kernels.compiler.numbers.fixed import Fixed
from edgebf.kernels.compiler.numbers.floating import FLOAT_TYPES, Float
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant
from edgebf.kernels.compiler.trace import builder, current

BYTES = ir.IntType(8).as_pointer()


class Pointer:
    """A kernel's pointer argument.

    It may point at the buffers of `width` beams, interleaved number by number. An access then reads the
    number of one `beam`, or with no beam named, that of every beam, one a lane.
    """

    def __init__(self, value: Any, width: int = 1, beam: Int | None = None) -> None:
        self.value, self.width, self.beam = builder().bitcast(value, BYTES), width, beam
        self.views: Mapping[str, View] = {}  # fields that a `Record` finds elsewhere, such as in flash

    def group(self, index: Int, nbytes: Int | int, width: int, beam: Int | None = None) -> Pointer:
        """One of the groups that follow each other here, each of `width` interleaved buffers of that size."""
        emit, long = builder(), ir.IntType(64)
        offset = emit.mul(*(emit.sext(Int.of(factor).value, long) for factor in (index * width, nbytes)))
        return Pointer(emit.gep(self.value, [offset], True), width, beam)

    def array(
        self, signal: Signal | None, *shape: int, complex: bool = False, integer: str = "int32"
    ) -> View:
        """The caller's unpadded array at this address."""
        return View(self, Field(current().format, signal, shape, complex, packed=True, integer=integer))


class _VolatileLoad(ir.LoadInstr):  # type: ignore[misc]
    def descr(self, buf: list[str]) -> None:
        super().descr(buf)
        buf[-1] = buf[-1].replace("load", "load volatile", 1)


def _side_by_side(index: Any) -> Block | None:
    last = index[-1] if isinstance(index, tuple) and index else index
    return last if isinstance(last, Block) and last.side_by_side else None


class View:
    """A field, indexed by integers, the last of which may be a `Block`. A scalar's index is `()`."""

    def __init__(self, pointer: Pointer, field: Field) -> None:
        self.field = field
        bits = 8 * field.dtype.itemsize
        self._element = FLOAT_TYPES[bits] if field.dtype.kind == "f" else ir.IntType(bits)
        self._pointer, self._start = pointer, None
        self._row: tuple[Any, ...] = ()  # indices that go before those given
        self._parts: Sequence[Int | int] = range(1 + field.complex)

    def starting(self, *rows: Int | int) -> View:
        """The field from these rows on: its index 0 is that row.

        On ARM and RISC-V the address is taken here and now. That keeps the offsets short, and stops the
        optimiser from carrying a whole array round an outer loop in more registers than there are.
        """
        moved = copy.copy(self)
        index = *rows, *[0] * (len(self.field.shape) - len(rows))
        moved._start, moved._parts = self._locate(index, self._parts[0])[0], range(len(self._parts))
        if current().short_offsets:
            moved._start = opaque(moved._start, pinned=True)
        return moved

    def flat(self) -> View:
        """All the stored numbers as one real row, padding included."""
        return View(
            self._pointer, replace(self.field, shape=(math.prod(self.field.stored_shape),), complex=False)
        )

    def row(self, index: Int | int) -> View:
        """One row of a field with two axes, addressed as `starting` does."""
        return self.starting(index).at_row(0)

    def at_row(self, index: int) -> View:
        """One row of a field with two axes, at a constant offset."""
        moved = copy.copy(self)
        moved._row = (index,)
        return moved

    def part(self, index: Int | int | None) -> View:
        """The real (0) or imaginary (1) parts alone, or both."""
        real = copy.copy(self)
        real._parts = self._parts if index is None else [index]
        return real

    def __getitem__(self, index: Any) -> Any:
        if both := self._locate_both(index):
            return SideBySide(self._number(self._access(*both)))
        parts = [self._number(self._access(*self._locate(index, k))) for k in self._parts]
        if len(parts) == 1:
            return parts[0]
        number = Complex(*parts)
        return SideBySide(joined(number, number.re.lanes)) if _side_by_side(index) else number

    def __setitem__(self, index: Any, value: Any) -> None:
        """Store, fitting the value to the field's signal."""
        if isinstance(value, SideBySide) and self.field.signal:
            value = value.fit(self.field.signal)
            if both := self._locate_both(index):
                self._store(*both, value.both)
                return
        parts = [value]
        if len(self._parts) > 1:
            parts = [value.re, value.im] if isinstance(value, Complex) else [value.real, value.imag]
        for k, part in zip(self._parts, parts, strict=True):
            self._store(*self._locate(index, k), part)

    def two_words(self, index: Int | int) -> list[Int]:
        """Two neighbouring 32-bit integers. Only a volatile load of both is sure to become Thumb-2's LDRD."""
        emit, long = builder(), ir.IntType(64)
        both = _VolatileLoad(emit.block, emit.bitcast(self._locate(index, 0)[0], long.as_pointer()))
        both.align = 4
        emit._insert(both)
        return [Int(emit.trunc(emit.lshr(both, long(shift)), I32)) for shift in (0, 32)]

    def gathered(self, indices: Int, *row: Int | int) -> Any:
        """A row's entries at four indices, by Helium's gathering load. `gather.py` serves every processor."""
        kind, numbers = vector_of(self._wide_element, 4), []
        for part in self._parts:
            name = f"llvm.arm.mve.vldr.gather.offset.{type_suffix(kind)}.p0.v4i32"
            start, widths = self._row_start(row, part)
            raw = llvm_call(name, kind, start, indices.value, *widths, I32(int(self.field.dtype.kind == "u")))
            numbers.append(self._number(raw))
        return Complex(*numbers) if len(numbers) > 1 else numbers[0]

    def scatter(self, indices: Int, value: Complex | Int, *row: Int | int) -> None:
        """The reverse of `gathered`, for a value that has been fitted to the field's signal."""
        registers = value.registers if isinstance(value, Complex) else [value]
        for part, register in zip(self._parts, registers, strict=True):
            raw, (start, widths) = register.broadcast(4).value, self._row_start(row, part)
            name = f"llvm.arm.mve.vstr.scatter.offset.p0.v4i32.{type_suffix(raw.type)}"
            llvm_call(name, ir.VoidType(), start, indices.value, raw, *widths)

    @property
    def _wide_element(self) -> Any:
        return self._element if self.field.dtype.kind == "f" else I32

    def _row_start(self, row: Sequence[Int | int], part: Int | int) -> tuple[Any, tuple[Any, Any]]:
        """Its address, then an entry's bits, and the shift from an index to an offset."""
        size, address = self.field.dtype.itemsize, self._locate((*row, 0), part)[0]
        return builder().bitcast(address, BYTES), (I32(8 * size), I32(size.bit_length() - 1))

    def _locate_both(self, index: Any) -> tuple[Any, Block] | None:
        """A whole complex row as one block, if its parts are wanted side by side and lie so."""
        block = _side_by_side(index)
        if not (block and len(self._parts) > 1 and block.lanes == self.field.stored_shape[-1]):
            return None
        return self._locate(index, 0)[0], Block(0, 2 * block.lanes, 2 * block.lanes)

    def _locate(self, index: Any, part: Int | int) -> tuple[Any, Block]:
        *rows, last = (*self._row, *(index if isinstance(index, tuple) else (index,))) or (0,)
        block = last if isinstance(last, Block) else Block(last, 1, 1)
        emit, pointer, shape = builder(), self._pointer, self.field.stored_shape
        assert len(rows) == len(shape) - 2, "wrong number of indices"
        address = self._start
        if address is None:
            address = emit.gep(pointer.value, [I32(self.field.offset * pointer.width)], True)
            address = emit.bitcast(address, self._element.as_pointer())
            address = address if pointer.beam is None else emit.gep(address, [pointer.beam.value], True)
        # The constant part of the offset goes last, where the instruction can hold it.
        constant_part = 0
        for axis, k in enumerate((*rows, part, block.start)):
            stride, (variable, fixed) = math.prod(shape[axis + 1 :]) * pointer.width, Int.parts(k)
            constant_part += fixed * stride
            if variable is not None:
                strided = emit.bitcast(address, ir.ArrayType(self._element, stride).as_pointer())
                address = emit.gep(strided, [variable, I32(0)], True)
        if pointer.beam is None and pointer.width > 1:
            block = Block(0, pointer.width, pointer.width)
        return emit.gep(address, [I32(constant_part)]), block

    def _access(self, address: Any, block: Block, raw: Any = None) -> Any:
        """Load a block, or store `raw` in it, without touching what follows a caller's array."""
        emit, kind = builder(), vector_of(self._element, block.lanes)
        # Two half words of a padded row share an aligned word. A caller's array may start between two.
        paired = current().isa == "dsp" and block.lanes == 2 and self.field.stored_shape[-1] % 2 == 0
        alignment = max(self.field.dtype.itemsize, 4 * (paired and not self.field.packed))

        def move(lanes: int) -> Any:
            target = emit.bitcast(address, vector_of(self._element, lanes).as_pointer())
            if raw is not None:
                part = Lanes(raw).shuffle(range(lanes))
                return emit.store(part.value, target, align=alignment)
            part = Lanes(emit.load(target, align=alignment))
            zeros = Lanes(splat(part.value.type, 0))
            return part.shuffle([min(k, lanes) for k in range(block.lanes)], zeros).value

        if not (self.field.packed and block.ragged):
            return move(block.lanes)
        loaded = stack_slot(kind)
        whole = Int.of(block.start) + block.lanes <= block.count
        for flag, lanes in ((whole, block.lanes), (~whole, block.count % block.lanes)):
            with when(flag):
                moved = move(lanes)
                emit.store(moved if raw is None else raw, loaded)
        return emit.load(loaded)

    def _store(self, address: Any, block: Block, value: Any) -> None:
        kind, signal = vector_of(self._element, block.lanes), self.field.signal
        if signal:
            value = constant(value, signal) if isinstance(value, int | float) else value.fit(signal)
        raw = (value if signal else Int.of(value)).broadcast(block.lanes).value
        self._access(address, block, raw if raw.type == kind else builder().trunc(raw, kind))

    def _number(self, raw: Any) -> Any:
        field = self.field
        if field.signal is None:
            widen = builder().zext if field.dtype.kind == "u" else builder().sext
            return Int(widen(raw, vector_of(I32, Int(raw).lanes)))
        if not field.format.fixed:
            return Float(raw)
        if raw.type == ir.IntType(16) and current().thumb1:
            # Its signed load would take a register for each offset. An unsigned one takes none.
            raw = builder().trunc(opaque(builder().zext(raw, I32)), raw.type)
        any_bits = field.packed and not field.checked
        return Fixed.stored(raw, field.signal, 1 << self._element.width - 1 if any_bits else None)


class Record:
    """A layout at an address: `record.weights[neuron, block]`."""

    def __init__(self, layout: Layout, pointer: Pointer) -> None:
        self._layout, self._pointer = layout, pointer

    def __getattr__(self, name: str) -> View:
        return self._pointer.views.get(name) or View(self._pointer, self._layout[name])


def scratch(layout: Layout, opaque: bool = False) -> Record:
    """A layout's fields in a `stack_buffer`."""
    return Record(layout, stack_buffer(layout, opaque))


def stack_buffer(layout: Layout, hidden: bool = False) -> Pointer:
    """Room on the stack, not cleared. Fields whose indices are all constant end up in registers.

    If `hidden`, the optimiser must take it for anybody's memory. That stops it from hoisting whole arrays
    into more registers than there are.
    """
    beams = current().beams
    slot = stack_slot(ir.ArrayType(ir.IntType(8), max(layout.nbytes, 1) * beams))
    slot.align = max(current().vector_bytes, 8)
    return Pointer(opaque(slot) if hidden else slot, beams)
