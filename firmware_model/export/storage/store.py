"""Keeping what has been learnt in two halves of a region of flash, which are written in turn.

A half holds a saved state, whose word for the build is an even serial number instead. No build's is even, so
`restore` refuses it: its pages were written at different times, and only what was learnt is of one piece.
A save goes to the half that is not the newest whole one, so a power cut leaves that one, or else the new one.
"""

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import SEAL, MemoryMap
from edgebf.firmware_model.export.storage.integrity import working_sum
from edgebf.firmware_model.export.storage.restoring import load_drift, load_network
from edgebf.firmware_model.export.storage.saving import (
    SAVED_HEAD_BYTES,
    calibration_word,
    saved_bytes,
    write_saved,
)
from edgebf.firmware_model.packing.checksum import mixed_sum
from edgebf.firmware_model.packing.format import SAVED_MAGIC, SAVED_VERSION, SavedHead
from edgebf.firmware_model.packing.words import Window
from edgebf.firmware_model.state import Status
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.procedure import procedure

SAVING = (
    ("offset", "in bytes from the start of the store: where this page goes"),
    ("remaining", "bytes that later pages hold. 0 after the last, and 0 starts a new save"),
    ("serial", "the library's own, as are the rest"),
    ("sum", "of the pages so far"),
    ("learnt", "a hash of the calibration and the count of updates"),
)
_OFFSET, _REMAINING, _SERIAL, _SUM, _LEARNT = range(len(SAVING))


@procedure
def _newest(store: Pointer, half_bytes: Int) -> Int:
    """Where the newest whole half starts, or -1."""
    found, serial = Variable(Int.of(-1)), Variable(Int.of(0))
    for half in loop(2):
        words = Words(advanced(store, half * half_bytes))
        length, own = words[SavedHead.LENGTH], words[SavedHead.BUILD]
        known = words[SavedHead.MAGIC].equals(SAVED_MAGIC) & words[SavedHead.VERSION].equals(SAVED_VERSION)
        newer = (found.get() < 0) | (own - serial.get() > 0)
        with when(known & newer & (length > SAVED_HEAD_BYTES) & (length <= half_bytes)):
            last = (length >> 2) - 1
            with when(words[last].equals(mixed_sum(words, last))):
                found.set(half * half_bytes)
                serial.set(own)
    return found.get()


def save_page(
    memory: MemoryMap,
    checks: Checks,
    state: Pointer,
    saving: Pointer,
    store: Pointer,
    store_bytes: Int,
    page: Pointer,
    page_bytes: Int,
) -> Int:
    """Give the next page of a save, for you to write to the store at `offset`, until `remaining` is 0. A
    power cut at any byte leaves the last save or this one. Any call may come between pages, but if one
    learns, this gives STATUS_OUT_OF_ORDER and no page, and the next starts again.
    """
    progress, total, half_bytes = Words(saving, 4), saved_bytes(memory), store_bytes >> 1
    paged = (page_bytes >= 4) & ((page_bytes | store_bytes >> 1) & page_bytes - 1).equals(0)
    left, head = progress[_REMAINING], memory.head(state)
    checks.require(paged & (half_bytes >= total) & (left >= 0) & (left < total), Error.SIZE)
    checks.require(head[SEAL].equals(0) | head[SEAL].equals(working_sum(memory, state)), Error.CORRUPT)
    updates = memory.body(state, memory.layout["updates"].offset // 4)[0]
    learnt = calibration_word(memory, state)[0] + updates
    steady = left.equals(0) | progress[_LEARNT].equals(learnt)
    progress[_OFFSET], progress[_REMAINING] = progress[_OFFSET] + page_bytes, 0
    with when(left.equals(0)):
        newest = _newest(store, half_bytes)
        last_serial = Words(advanced(store, newest.max(0)))[SavedHead.BUILD].where(newest >= 0, 0)
        progress[_OFFSET], progress[_SERIAL] = half_bytes.where(newest.equals(0), 0), last_serial + 2 & -2
        progress[_SUM], progress[_LEARNT] = 0, learnt
    with when(steady):
        first, words = (total - left).where(left > 0, 0) >> 2, Words(page)
        for k in loop(page_bytes >> 2):
            words[k] = -1  # as erased flash reads
        count = (total // 4 - 1 - first).min(page_bytes >> 2)
        write_saved(memory, state, Window(page, first, count), progress[_SERIAL])
        progress[_SUM] += mixed_sum(words, count, first)
        Window(page, first, page_bytes >> 2)[total // 4 - 1] = progress[_SUM]
        progress[_REMAINING] = (total - 4 * first - page_bytes).max(0)
    return Int.of(Status.OK).where(steady, Status.OUT_OF_ORDER)


def resume(memory: MemoryMap, checks: Checks, state: Pointer, store: Pointer, store_bytes: Int) -> None:
    """Take up what had been learnt at the store's last whole save, by any build. Call it after load. It gives
    ERROR_VERSION if there is none, and ERROR_DESIGN if the unit has since been calibrated again.
    """
    checks.require(store_bytes >= 2 * SAVED_HEAD_BYTES, Error.SIZE)
    newest = _newest(store, store_bytes >> 1)
    checks.require(newest >= 0, Error.VERSION)
    saved = advanced(store, newest)
    length = Words(saved)[SavedHead.LENGTH] - 4
    assert memory.part.loader
    if memory.part.loader.learns:
        checks.require(Words(saved)[SavedHead.NETWORK_BYTES] > 0, Error.DESIGN)
        load_network(memory, checks, state, saved, length, saved=Int.of(1) > 0)
    else:
        load_drift(memory, checks, state, saved, length)
