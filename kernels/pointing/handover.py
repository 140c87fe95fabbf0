"""When the beam must next jump: to another satellite, channel or power, or into or out of a gap.

A table does not mark handovers. They are where an arc does not begin as the one before it ended.
"""

from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Pointer, scratch
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.pointing.table import find_arc, is_intact, table_words
from edgebf.kernels.pointing.table_format import (
    ARC_WORDS,
    HEAD_WORDS,
    OPERATING_VERSION,
    PAGE_WORDS,
    Arc,
    PageHead,
    Setting,
)

_LEAST_JUMP = 1 << 20  # of a Q30 cross product: 0.06 deg, where two arcs of one path meet within 0.012


def _jumps(words: Words, before: Int, after: Int) -> Flag:
    """Whether one arc ends in another direction than the next begins."""
    layout = Layout(current().format)
    layout.add("ends", None, 2, 3)
    ends, apart = scratch(layout).ends, Variable(Int.of(0))
    for side in loop(2):  # the cubics at +1 and at -1
        cubics = (after.where(side > 0, before) + Arc.CUBICS) * 2
        for axis in loop(3):
            ends[side, axis] = 0
            for power in loop(4):
                ends[side, axis] = ends[side, axis] * (1 - 2 * side) + words.half(cubics + axis * 4 + power)
    for axis in loop(3):
        other = (axis + 1).where(axis < 2, 0)
        cross = ends[0, axis] * ends[1, other] - ends[0, other] * ends[1, axis]
        apart.set(apart.get() | ((cross > _LEAST_JUMP) | (cross < -_LEAST_JUMP)).to_int())
    return apart.get() > 0


def _retunes(words: Words, before: Int, after: Int) -> Flag:
    """Whether the settings that stand before two arcs differ."""
    differences = Variable(Int.of(0))
    for word in loop(Setting.BACKOFF_MDB + 1 - ARC_WORDS, Setting.FREQUENCY_KHZ - ARC_WORDS):
        differences.set(differences.get() | words[before + word] ^ words[after + word])
    return words[PageHead.VERSION].equals(OPERATING_VERSION) & ~differences.get().equals(0)


def _store_time(epoch_s: Int, time_ms: Int, out: Pointer) -> None:
    """By long division, since a Cortex-M0 has no instruction for it."""
    clock = out.array(None, 2)
    clock[0], clock[1] = epoch_s, time_ms
    for place in loop(22):
        seconds = Int.of(1 << 21) >> place
        with when(clock[1] >= seconds * 1000):
            clock[0], clock[1] = clock[0] + seconds, clock[1] - seconds * 1000


def find_handover(table: Pointer, count: Int, time: Pointer, due: Pointer, operates: bool) -> Int:
    """`next_handover`. Unless the board `operates`, no table may retune it."""
    words, clock = Words(table), time.array(None, 2)
    found, first_page, arc, _ = find_arc(words, count, clock[0], clock[1].max(0).min(999), operates)
    searching = Int.of(Outcome.TABLE_ENDED).where((clock[1] >= 0) & (clock[1] < 1000), Outcome.BAD_VALUE)
    outcome, last = Variable(found.where(found < 0, searching)), Variable(arc)
    with when(outcome.get().equals(Outcome.TABLE_ENDED)):
        end = table_words(words)
        for page in loop(end, first_page, PAGE_WORDS):
            with when(outcome.get().equals(Outcome.TABLE_ENDED)):
                length = (end - page).min(PAGE_WORDS)
                with when(page > first_page):
                    intact = Variable(length > HEAD_WORDS)
                    with when(intact.get()):
                        intact.set(is_intact(words, page, length))
                    outcome.set(outcome.get().where(intact.get(), Outcome.CORRUPT))
                for later in loop(page + length, (arc + ARC_WORDS).max(page + HEAD_WORDS), ARC_WORDS):
                    with when(outcome.get().equals(Outcome.TABLE_ENDED)):
                        _look_at(words, last, later, outcome)
    with when(outcome.get().equals(Outcome.OK)):
        _store_time(words[PageHead.EPOCH_S], words[last.get()], due)
    return outcome.get()


def _look_at(words: Words, last: Variable[Int], arc: Int, outcome: Variable[Int]) -> None:
    """Move on from the `last` arc to this one, and give OK if the beam jumps between them."""
    before, served = last.get(), words[arc + Arc.RATE] > 0
    with when(served | words[arc + Arc.CUBICS].equals(0)):  # what else has content is no arc
        was_served = words[before + Arc.RATE] > 0
        moves = _jumps(words, before, arc) | _retunes(words, before, arc)
        with when((served & (moves | ~was_served)) | (~served & was_served)):
            outcome.set(Int.of(Outcome.OK))
        last.set(arc)


def next_handover(_: None, table: Pointer, count: Int, time: Pointer, due: Pointer) -> Int:
    """Give the first time after `time` at which the beam jumps, or TABLE_ENDED if there is none."""
    return find_handover(table, count, time, due, True)
