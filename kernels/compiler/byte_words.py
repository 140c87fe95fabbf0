"""A caller's bytes as little-endian 32-bit words, at any address.

A microcontroller may trap a word that lies off a multiple of four, so there such a word moves byte by byte.
"""

from collections.abc import Iterator
from typing import Any

from edgebf.kernels.compiler.flow import when
from edgebf.kernels.compiler.lanes import I32, Int, vector_of
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.procedure import procedure
from edgebf.kernels.compiler.trace import builder


class Words:
    """The words from an address on, which is a multiple of `alignment`. Every target is little-endian."""

    def __init__(self, pointer: Pointer, alignment: int = 1) -> None:
        self.pointer, self._alignment = pointer, alignment

    @property
    def bytewise(self) -> bool:
        """Whether a word takes four accesses. Each is then a call, to save flash."""
        return self._alignment < 4 and "-none-" in builder().module.triple

    def load(self, index: Int | int, lanes: int) -> Int:
        """So many words in one register."""
        if self.bytewise and lanes == 1:
            return _load_word(self.pointer, index)
        return Int(builder().load(_address(self.pointer, index, lanes), align=self._alignment))

    def __getitem__(self, index: Int | int) -> Int:
        return self.load(index, 1)

    def __setitem__(self, index: Int | int, value: Int | int) -> None:
        word = Int.of(value)
        if self.bytewise and word.lanes == 1:
            _store_word(self.pointer, index, word)
        else:
            builder().store(word.value, _address(self.pointer, index, word.lanes), align=self._alignment)

    def half(self, index: Int) -> Int:
        """The signed 16 bits at this index among the half words."""
        return self[index >> 1] << (1 - (index & 1)) * 16 >> 16

    def by_alignment(self) -> Iterator["Words"]:
        """For a long loop: trace it once for an aligned address, which is quick, and once for any other."""
        if not self.bytewise:
            yield self
            return
        aligned = (Int(builder().ptrtoint(self.pointer.value, I32)) & 3).equals(0)
        for flag, words in ((aligned, Words(self.pointer, 4)), (~aligned, self)):
            with when(flag):
                yield words


@procedure
def _load_word(start: Pointer, index: Int | int) -> Int:
    return Int(builder().load(_address(start, index, 1), align=1))


@procedure
def _store_word(start: Pointer, index: Int | int, word: Int) -> None:
    builder().store(word.value, _address(start, index, 1), align=1)


def _address(start: Pointer, index: Int | int, lanes: int) -> Any:
    address = builder().gep(start.value, [Int.of(index * 4).value], True)
    return builder().bitcast(address, vector_of(I32, lanes).as_pointer())
