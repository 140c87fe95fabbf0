"""Bytes at any address, as little-endian 32-bit words; and tables in flash."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numpy.typing import NDArray

from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.flow import loop
from edgebf.kernels.lanes import I32, Int, vector_of
from edgebf.kernels.memory import Pointer
from edgebf.kernels.trace import builder, current


def signed(word: int) -> int:
    """A 32-bit word as a kernel's integer holds it."""
    return (word + (1 << 31)) % (1 << 32) - (1 << 31)


class Words:
    """The words from an address on. Every target is little-endian."""

    def __init__(self, pointer: Pointer, alignment: int = 1) -> None:
        self.pointer, self._alignment = pointer, alignment

    def _address(self, index: Int | int, lanes: int) -> Any:
        return builder().bitcast(advanced(self.pointer, index * 4).value, vector_of(I32, lanes).as_pointer())

    def load(self, index: Int | int, lanes: int) -> Int:
        """So many words in one register."""
        return Int(builder().load(self._address(index, lanes), align=self._alignment))

    def __getitem__(self, index: Int | int) -> Int:
        return self.load(index, 1)

    def __setitem__(self, index: Int | int, value: Int | int) -> None:
        word = Int.of(value)
        builder().store(word.value, self._address(index, word.lanes), align=self._alignment)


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


def registers(count: Int | int, start: int = 0) -> Iterator[tuple[Int, int]]:
    """Walk words in whole registers, and then one by one. Yields a first word and how many there are."""
    lanes = words_a_turn()
    whole = count - (count - start & lanes - 1)
    yield from ((k, lanes) for k in loop(whole, start, lanes))
    if lanes > 1:
        yield from ((k, 1) for k in loop(count, whole))


def copy_words(target: Words, source: Words, count: int) -> None:
    for k, lanes in registers(count):
        target[k] = source.load(k, lanes)
