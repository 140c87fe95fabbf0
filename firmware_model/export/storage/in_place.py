"""Weights that stay where the caller keeps them, such as in flash. The state holds only a link to them."""

from dataclasses import replace
from enum import IntEnum, auto
from typing import Any

from llvmlite import ir

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.packing.checksum import mixed_sum
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.lanes import I32, Int
from edgebf.kernels.compiler.layout import Field
from edgebf.kernels.compiler.memory import BYTES, Pointer, View
from edgebf.kernels.compiler.trace import builder

_I64 = ir.IntType(64)


class LinkWord(IntEnum):
    """The words of the link."""

    LOW = 0  # of the address
    HIGH = auto()
    PITCH = auto()  # bytes from one neuron's weights to the next; 0 for the one row of zeros before a load
    GUARD = auto()  # a hash of those three words, so that a corrupted address is never followed
    SAMPLE = auto()  # a hash of three weights, so that erased or reused memory is noticed at each call
    SUM = auto()  # a checksum of all the weights, which `check` compares


class WeightsLink:
    """A state's checked pointer to its weights: `words` are its `LinkWord`s, and `field` their shape."""

    def __init__(self, words: Words, field: Field) -> None:
        self.words, self._neurons = words, field.shape[0]
        self._row = replace(field, shape=field.shape[1:], offset=0, packed=True, checked=True)

    @property
    def row_bytes(self) -> int:
        return self._row.nbytes

    def attach(self, weights: Pointer, pitch: int) -> None:
        emit, words = builder(), self.words
        address = emit.ptrtoint(weights.value, _I64)
        words[LinkWord.LOW], words[LinkWord.HIGH] = (
            Int(emit.trunc(emit.lshr(address, _I64(k)), I32)) for k in (0, 32)
        )
        words[LinkWord.PITCH] = pitch
        words[LinkWord.GUARD] = self._guard()
        words[LinkWord.SAMPLE] = self._sample()
        words[LinkWord.SUM] = self._sum()

    def require_unchanged(self, checks: Checks, thoroughly: bool = False) -> None:
        checks.require(self.words[LinkWord.GUARD].equals(self._guard()), Error.CORRUPT)
        word, found = (LinkWord.SUM, self._sum()) if thoroughly else (LinkWord.SAMPLE, self._sample())
        checks.require(self.words[word].equals(found), Error.CORRUPT)

    def view(self) -> View:
        return _Rows(self._weights(), self._row, self.words[LinkWord.PITCH])

    def _weights(self) -> Pointer:
        emit = builder()
        low, high = (emit.zext(self.words[word].value, _I64) for word in (LinkWord.LOW, LinkWord.HIGH))
        return Pointer(emit.inttoptr(emit.or_(low, emit.shl(high, _I64(32))), BYTES))

    def _count(self) -> Int:
        """How many words the weights take."""
        return self.words[LinkWord.PITCH] * (self._neurons - 1) + self.row_bytes >> 2

    def _guard(self) -> Int:
        words = self.words
        return (words[LinkWord.LOW] * 0x2C1B3C6D + words[LinkWord.HIGH]) * 0x297A2D39 + words[
            LinkWord.PITCH
        ] ^ 0x5BD1E995

    def _sample(self) -> Int:
        weights, count = Words(self._weights(), 4), self._count()
        return (weights[0] * 3 + weights[count >> 1]) * 3 + weights[count - 1]

    def _sum(self) -> Int:
        return mixed_sum(Words(self._weights(), 4), self._count())


class _Rows(View):
    """Weights by neuron and element, with a pitch that is known only at run time."""

    def __init__(self, start: Pointer, row: Field, pitch: Int) -> None:
        super().__init__(start, row)
        self._first_row, self._pitch = start, pitch

    def __getitem__(self, index: Any) -> Any:
        neuron, elements = index
        return self.row(neuron)[elements]

    def row(self, index: Int | int) -> View:
        return View(advanced(self._first_row, self._pitch * index), self.field)

    def __setitem__(self, index: Any, value: Any) -> None:
        raise TypeError("a kernel writes weights that are used in place")
