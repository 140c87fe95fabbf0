"""Finding the present arc of a pass table, whatever bytes are given."""

from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import I32, Flag, Int, llvm_call
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.pointing.table_format import (
    ARC_WORDS,
    HASH_FACTOR,
    HASH_ROTATION,
    HEAD_WORDS,
    LONGEST_S,
    MAGIC,
    MOST_BYTES,
    OPERATING_VERSION,
    PAGE_WORDS,
    VERSION,
    Arc,
    PageHead,
)


def _spares_flash() -> bool:
    """The smallest boards, in fixed point, need the flash more than the few thousand instructions."""
    return current().few_registers and not current().vector_bytes


def _checksum(words: Words, page: Int, count: Int) -> Int:
    """Each step is one-to-one, so damage to any one word shows. A CRC would take ten times as long."""
    total = Variable(Int.of(0))

    def mix(word: Int) -> None:
        mixed = (total.get() + word) * HASH_FACTOR
        total.set(Int(llvm_call("llvm.fshl.i32", I32, mixed.value, mixed.value, I32(HASH_ROTATION))))

    for placed in words.by_alignment():
        compact = placed.bytewise or _spares_flash()
        singly = count if compact else count.min(HEAD_WORDS)  # the rest are whole arcs
        for k in loop(singly):
            mix(placed[page + k].where(~k.equals(PageHead.CHECKSUM), 0))
        for arc in () if compact else loop(page + count, page + singly, ARC_WORDS):
            for word in range(ARC_WORDS):
                mix(placed[arc + word])
    return total.get()


def is_intact(words: Words, page: Int, length: Int) -> Flag:
    """Whether a page of so many words matches its checksum, and belongs with the first."""
    valid = words[page + PageHead.CHECKSUM].equals(_checksum(words, page, length))
    valid &= words[page + PageHead.EPOCH_S].equals(words[PageHead.EPOCH_S])
    return valid & words[page + PageHead.TABLE_BYTES].equals(words[PageHead.TABLE_BYTES])


def table_words(words: Words) -> Int:
    """Where the last whole arc ends."""
    return words[PageHead.TABLE_BYTES].min(MOST_BYTES) >> 2 & -ARC_WORDS


def _last_begun(words: Words, first: Int, end: Int, stride: int, time_ms: Int) -> Int:
    """Of the arcs at `range(first, end, stride)`, the last that has begun, or else the first."""
    found = Variable(first)
    for placed in [words] if _spares_flash() else words.by_alignment():
        for arc in loop(end, first, stride):
            found.set(arc.where(placed[arc] <= time_ms, found.get()))
    return found.get()


def find_arc(
    words: Words, count: Int, seconds: Int, milliseconds: Int, operates: bool
) -> tuple[Int, Int, Int, Int]:
    """The `Outcome`; and if that is OK, the page's and the arc's first words and the time into the arc."""
    outcome = Variable(Int.of(Outcome.SIZE))
    found_page, found_arc, elapsed_ms = (Variable(Int.of(0)) for _ in range(3))
    with when(count >= 4 * (HEAD_WORDS + ARC_WORDS)):
        table_bytes, epoch_s = words[PageHead.TABLE_BYTES], words[PageHead.EPOCH_S]
        known = words[PageHead.VERSION].equals(VERSION)
        if operates:
            known |= words[PageHead.VERSION].equals(OPERATING_VERSION)
        known &= words[PageHead.MAGIC].equals(MAGIC)
        outcome.set(Int.of(Outcome.SIZE).where(known, Outcome.VERSION))
        with when(known & (table_bytes <= count) & (table_bytes >= 4 * (HEAD_WORDS + ARC_WORDS))):
            time_ms = (seconds - epoch_s).max(-1).min(LONGEST_S) * 1000 + milliseconds
            end = table_words(words)
            page = _last_begun(words, Int.of(HEAD_WORDS), end, PAGE_WORDS, time_ms) - HEAD_WORDS
            length = (end - page).min(PAGE_WORDS)
            arc = _last_begun(words, page + HEAD_WORDS, page + length, ARC_WORDS, time_ms)
            # The search read words of other pages, so this page must confirm them.
            valid = is_intact(words, page, length) & (words[arc] <= time_ms)
            valid &= time_ms < words[page + PageHead.UNTIL_MS]
            rate = words[arc + Arc.RATE]
            valid &= (rate > 0) | ((rate <= -Outcome.NO_PASS) & (rate >= -Outcome.TABLE_ENDED))
            outcome.set((-rate.min(0)).where(valid, Outcome.CORRUPT))
            found_page.set(page)
            found_arc.set(arc)
            elapsed_ms.set(time_ms - words[arc])
    return outcome.get(), found_page.get(), found_arc.get(), elapsed_ms.get()
