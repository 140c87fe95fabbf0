"""Weights that stay where the caller keeps them, such as in flash. The state holds only a link to them."""

from dataclasses import replace
from enum import IntEnum, auto
from typing import Any

from llvmlite import ir

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.packing.checksum import quick_sum
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop
from edgebf.kernels.compiler.lanes import I32, Flag, Int
from edgebf.kernels.compiler.layout import Field
from edgebf.kernels.compiler.memory import BYTES, Pointer, View
from edgebf.kernels.compiler.procedure import procedure
from edgebf.kernels.compiler.trace import builder
from edgebf.kernels.tracking.network import EitherWidth

_I64 = ir.IntType(64)
SLICES = 10  # `check` compares one at each call
SAMPLE_BYTES = 128  # one word in so many is compared before each beam: the smallest page that flash erases


class LinkWord(IntEnum):
    """The words of the link. The checksums of the weights' `SLICES` follow them."""

    LOW = 0  # of the address
    HIGH = auto()
    PITCH = auto()  # bytes from one row of weights to the next; 0 for the one row of zeros before a load
    NARROW = auto()  # whether they have 16 bits
    GUARD = auto()  # a hash of those four words, so that a corrupted address is never followed
    SAMPLE = auto()  # a hash of a word from each page, so that no beam is built on erased or reused memory


LINK_WORDS = len(LinkWord) + SLICES


class WeightsLink:
    """A state's checked pointer to its weights, which have the shape of a `wide` or a `narrow` section."""

    def __init__(self, words: Words, wide: Field, narrow: Field | None) -> None:
        self.words, self._wide, self._narrow = words, wide, narrow

    def attach(self, weights: Pointer, narrow: Flag, one_row: bool = False) -> None:
        """Use the weights at this address. With `one_row`, its first row stands for all."""
        emit, words = builder(), self.words
        address = emit.ptrtoint(weights.value, _I64)
        words[LinkWord.LOW], words[LinkWord.HIGH] = (
            Int(emit.trunc(emit.lshr(address, _I64(k)), I32)) for k in (0, 32)
        )
        words[LinkWord.NARROW] = narrow.to_int()
        words[LinkWord.PITCH] = 0 if one_row else self._row_bytes()
        words[LinkWord.GUARD] = self._guard()
        words[LinkWord.SAMPLE] = _sample(self._weights(), self._count())
        for index in loop(SLICES):
            words[index + len(LinkWord)] = self._slice_sum(index)

    def require_pages(self, checks: Checks) -> None:
        """Go on only if no page of the weights has been erased or written over."""
        checks.require(self.words[LinkWord.GUARD].equals(self._guard()), Error.CORRUPT)
        found = _sample(self._weights(), self._count())
        checks.require(self.words[LinkWord.SAMPLE].equals(found), Error.CORRUPT)

    def require_slice(self, checks: Checks, index: Int) -> None:
        """Go on only if every bit of one of the `SLICES` is as it was."""
        checks.require(self.words[LinkWord.GUARD].equals(self._guard()), Error.CORRUPT)
        checks.require(self.words[index + len(LinkWord)].equals(self._slice_sum(index)), Error.CORRUPT)

    def view(self) -> View:
        wide, narrow = (
            _Rows(self._weights(), _row_of(each), self.words[LinkWord.PITCH])
            for each in (self._wide, self._narrow or self._wide)
        )
        return EitherWidth(narrow, wide, self._is_narrow()) if self._narrow else wide

    def _is_narrow(self) -> Flag:
        return ~self.words[LinkWord.NARROW].equals(0)

    def _weights(self) -> Pointer:
        emit = builder()
        low, high = (emit.zext(self.words[word].value, _I64) for word in (LinkWord.LOW, LinkWord.HIGH))
        return Pointer(emit.inttoptr(emit.or_(low, emit.shl(high, _I64(32))), BYTES))

    def _row_bytes(self) -> Int:
        narrow, wide = (_row_of(each).nbytes for each in (self._narrow or self._wide, self._wide))
        return Int.of(narrow).where(self._is_narrow(), wide)

    def _count(self) -> Int:
        """How many words the weights take."""
        whole = Int.of((self._narrow or self._wide).nbytes).where(self._is_narrow(), self._wide.nbytes)
        return self._row_bytes().where(self.words[LinkWord.PITCH].equals(0), whole) >> 2

    def _guard(self) -> Int:
        total = Int.of(0x5BD1E995)
        for word in range(LinkWord.GUARD):
            total = total * 0x2C1B3C6D + self.words[word]
        return total

    def _slice_sum(self, index: Int) -> Int:
        narrow, wide = (-(-each.nbytes // (4 * SLICES)) for each in (self._narrow or self._wide, self._wide))
        length, count = Int.of(narrow).where(self._is_narrow(), wide), self._count()
        first = (index * length).min(count)
        return quick_sum(advanced(self._weights(), first * 4), (count - first).min(length))


def _row_of(section: Field) -> Field:
    return replace(section, shape=section.shape[1:], offset=0, checked=True)


@procedure
def _sample(weights: Pointer, count: Int) -> Int:
    words, step = Words(weights, 4), SAMPLE_BYTES // 4
    total, whole = Variable(words[count - 1]), count & -4 * step
    for first, last, a_turn in ((Int.of(0), whole, 4), (whole, count, 1)):
        for start in loop(last, first, a_turn * step):
            page = Words(advanced(weights, start * 4), 4)
            for k in range(a_turn):
                total.set(total.get() * 3 + page[k * step])
    return total.get()


class _Rows(View):
    """Weights row by row, with a pitch that is known only at run time."""

    def __init__(self, start: Pointer, row: Field, pitch: Int) -> None:
        super().__init__(start, row)
        self._first_row, self._pitch = start, pitch

    def __getitem__(self, index: Any) -> Any:
        row, columns = index
        return self.row(row)[columns]

    def row(self, index: Int | int) -> View:
        return View(advanced(self._first_row, self._pitch * index), self.field)

    def __setitem__(self, index: Any, value: Any) -> None:
        raise TypeError("a kernel writes weights that are used in place")
