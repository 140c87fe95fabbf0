"""Copying 32-bit words, and tables in flash."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numpy.typing import NDArray

from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import loop, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.procedure import procedure
from edgebf.kernels.compiler.trace import builder, current


def signed(word: int) -> int:
    """A 32-bit word as a kernel's integer holds it."""
    return (word + (1 << 31)) % (1 << 32) - (1 << 31)


def in_flash(name: str, values: NDArray[Any], alignment: int) -> Pointer:
    """A constant table. Uses of one name in a module share it."""
    module = builder().module
    if name not in module.globals:
        kind = ir.ArrayType(ir.IntType(8), values.nbytes)
        table = ir.GlobalVariable(module, kind, name)
        table.initializer = kind(bytearray(values.tobytes()))
        table.global_constant, table.linkage, table.align = True, "internal", alignment
        if "-none-" in module.triple:  # so that the linker can drop it with the calls that use it
            table.section = f".rodata.{name}"
    return Pointer(module.globals[name])


def words_a_turn() -> int:
    """A register's words, or two registers' on 64-bit ARM, which loads and stores pairs."""
    return max(current().vector_bytes // 4, 1) * (1 + (current().isa == "neon64"))


def registers(count: Int | int) -> Iterator[tuple[Int, int]]:
    """Walk words in whole registers, and then one by one. Yields a first word and how many there are."""
    lanes = words_a_turn()
    whole = count - (count & lanes - 1)
    yield from ((k, lanes) for k in loop(whole, step=lanes))
    if lanes > 1:
        yield from ((k, 1) for k in loop(count, whole))


def copy_words(target: Words, source: Words, count: Int | int) -> None:
    _copy_words(target.pointer, source.pointer, count)


@procedure
def _copy_words(target: Pointer, source: Pointer, count: Int | int) -> None:
    for to in Words(target).by_alignment():
        for given in Words(source).by_alignment():
            for k, lanes in registers(count):
                to[k] = given.load(k, lanes)


@dataclass(frozen=True)
class Window:
    """A buffer for `count` words of a longer run, from its word `first` on. Writes to the rest do nothing."""

    buffer: Pointer
    first: Int | int
    count: Int | int

    def after(self, words: int) -> "Window":
        """The same buffer, for the run that starts so many words in."""
        return Window(self.buffer, self.first - words, self.count)

    def __setitem__(self, place: Int | int, word: Int | int) -> None:
        _put_within(self.buffer, self.count, Int.of(place) - self.first, word)

    def copy(self, place: Int | int, source: Words, count: int) -> None:
        _copy_within(self.buffer, self.count, Int.of(place) - self.first, source.pointer, count)


@procedure
def _put_within(buffer: Pointer, room: Int | int, place: Int, word: Int | int) -> None:
    with when((place >= 0) & (place < room)):
        Words(buffer)[place] = word


@procedure
def _copy_within(buffer: Pointer, room: Int | int, place: Int, source: Pointer, count: Int | int) -> None:
    start, end = place.max(0), (place + count).min(room)
    with when(start < end):
        _copy_words(advanced(buffer, 4 * start), advanced(source, 4 * (start - place)), end - start)
