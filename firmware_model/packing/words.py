"""Copying 32-bit words, and tables in flash."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numpy.typing import NDArray

from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import loop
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


def registers(count: Int | int, start: Int | int = 0) -> Iterator[tuple[Int, int]]:
    """Walk words in whole registers, and then one by one. Yields a first word and how many there are."""
    lanes = words_a_turn()
    whole = count - (count - start & lanes - 1)
    yield from ((k, lanes) for k in loop(whole, start, lanes))
    if lanes > 1:
        yield from ((k, 1) for k in loop(count, whole))


def copy_words(target: Words, source: Words, count: int) -> None:
    _copy_words(target.pointer, source.pointer, count)


@procedure
def _copy_words(target: Pointer, source: Pointer, count: Int | int) -> None:
    for to in Words(target).by_alignment():
        for given in Words(source).by_alignment():
            for k, lanes in registers(count):
                to[k] = given.load(k, lanes)
