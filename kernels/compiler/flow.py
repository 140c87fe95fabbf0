"""Run-time loops and branches. Python's own `for` and `if` run at compile time, so they unroll."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from llvmlite import ir
from numba.core import cgutils

from edgebf.kernels.compiler.lanes import I32, Flag, Int, Lanes, opaque
from edgebf.kernels.compiler.trace import builder, current

MOST_LANES = 16
Register = TypeVar("Register", bound=Lanes)


def loop(count: Int | int, start: Int | int = 0, step: int = 1) -> Iterator[Int]:
    """A run-time loop over `range(start, count, step)`. Its body is traced once; never `break` from it."""
    with cgutils.for_range_slice(builder(), Int.of(start).value, Int.of(count).value, I32(step), I32) as (
        k,
        _,
    ):
        yield Int(k)


@contextmanager
def when(flag: Flag) -> Iterator[None]:
    """Run the block only if the scalar flag is true."""
    with builder().if_then(flag.value):
        yield


def barrier() -> None:
    """Keep the optimiser from moving loads, stores and other work across this point."""
    builder().asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], True)


class Variable(Generic[Register]):
    """A register that loops and branches may change. Whatever is assigned must be scaled as the first."""

    def __init__(self, initial: Register) -> None:
        self._like = initial
        self._slot = stack_slot(initial.value.type)
        self.set(initial)

    def get(self) -> Register:
        return self._like.holding(builder().load(self._slot))

    def set(self, value: Register) -> None:
        scaling = [(getattr(x, "point", 0), getattr(x, "bound", 0)) for x in (self._like, value)]
        if scaling[0][0] != scaling[1][0] or scaling[0][1] < scaling[1][1]:
            raise TypeError("a variable cannot take a value of another scaling or of greater range")
        builder().store(value.broadcast(self._like.lanes).value, self._slot)


def stack_slot(kind: Any) -> Any:
    """Room for one value, which the optimiser turns into a register."""
    emit = builder()
    with emit.goto_entry_block():
        return emit.alloca(kind)


def align_stack() -> None:
    """Start the frame on a register boundary. Otherwise x86 spills registers across cache lines."""
    slot = stack_slot(I32)
    slot.align = current().vector_bytes
    opaque(slot, pinned=True)


def padded(count: int) -> int:
    """The length of a stored row: whole registers on every processor, so that layouts are portable."""
    lanes = min(MOST_LANES, 1 << max(count - 1, 0).bit_length())
    return -(-count // lanes) * lanes


@dataclass(frozen=True)
class Block:
    """The stretch of a row that one register holds."""

    start: Int | int
    lanes: int
    count: int  # of the whole row
    side_by_side: bool = False  # a complex row's parts share the register, which then has twice the lanes

    @property
    def ragged(self) -> bool:
        """Whether the row's last block reaches past its end."""
        return self.count % self.lanes != 0

    def indices(self) -> Int:
        return Int.sequence(range(self.lanes)) + self.start

    def trim(self, value: Any) -> Any:
        """A real or complex value with zeros in the lanes past the row's end."""
        return value.where(self.indices() < self.count, 0.0) if self.ragged else value


def blocks(
    count: int, unroll: int = 1, words: bool = False, a_turn: int = 1, a_block: int = 1
) -> Iterator[Block]:
    """Walk a row one register at a time: unrolled up to `unroll` blocks, otherwise in a loop.

    The loop takes so many blocks `a_turn`, of so many registers `a_block`. In fixed point a register holds
    twice as many `words` as products.
    """
    lanes = block_lanes(count, words, a_block)
    registers = -(-count // lanes)
    looped = 0 if registers <= unroll else registers // a_turn * a_turn * lanes
    for start in loop(looped, step=a_turn * lanes) if looped else ():
        for k in range(a_turn):
            yield Block(start + k * lanes, lanes, count)
    for first in range(looped, count, lanes):
        yield Block(first, lanes, count)


def block_lanes(count: int, words: bool = False, a_block: int = 1) -> int:
    """How many numbers of such a row each of `blocks` holds."""
    trace, length = current(), padded(count) or 1
    if words and trace.isa == "dsp" and trace.format.word_bytes == 2:
        return min(2, length)
    if words and trace.lanes > 1:
        return min(a_block * trace.vector_bytes // trace.format.word_bytes, length & -length)
    return min(trace.lanes, MOST_LANES, length)
