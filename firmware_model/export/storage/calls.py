"""The calls that every state has, which are init, check, save and restore; and load, for a network."""

import zlib
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import BUILD, Group, MemoryMap
from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg
from edgebf.firmware_model.export.storage.guard import fence
from edgebf.firmware_model.export.storage.integrity import check, seal
from edgebf.firmware_model.export.storage.network_loader import (
    CALIBRATION_SUM,
    UNRECORDED,
    UNTRAINED,
    is_packed,
)
from edgebf.firmware_model.packing.checksum import crc32, mixed_sum
from edgebf.firmware_model.packing.format import (
    FIRST_SAVED_HEAD,
    SAVED_MAGIC,
    SAVED_VERSION,
    Head,
    SavedHead,
    format_word,
)
from edgebf.firmware_model.packing.words import copy_words, in_flash, signed
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Pointer

_SAVED_HEAD_BYTES = 4 * len(SavedHead)
_ZEROS_WORTH_SKIPPING = 16  # words: about what one more copying loop costs in flash
_MOST_RUNS = 8


def _saved_parts(memory: MemoryMap) -> tuple[int, range]:
    """The bytes of the packed network in a saved state, and the state's words that follow it as they are."""
    loader = memory.part.loader
    if loader and loader.learns:
        return loader.saved.length, memory.span(Group.COMMANDS, Group.WORK)
    return 0, memory.span(Group.COMMANDS, Group.NETWORK)


def saved_bytes(memory: MemoryMap) -> int:
    network_bytes, others = _saved_parts(memory)
    return _SAVED_HEAD_BYTES + network_bytes + 4 * len(others) + 4


def _nonzero_runs(image: NDArray[np.int32]) -> list[range]:
    """A few ranges of words that hold all of an image that is not zero. Only those are kept in flash."""
    filled = np.flatnonzero(image)
    if not filled.size:
        return []
    gaps = np.diff(filled)
    widest = np.argsort(-gaps, kind="stable")[: _MOST_RUNS - 1]
    cuts = sorted(k for k in widest if gaps[k] > _ZEROS_WORTH_SKIPPING)
    return [range(run[0], run[-1] + 1) for run in np.split(filled, [k + 1 for k in cuts])]


def _clear(words: Words, span: range) -> None:
    for k in loop(span.stop, span.start):
        words[k] = 0


def _fill(memory: MemoryMap, state: Pointer, *groups: Group) -> None:
    """Give groups that are all zeros their values at export."""
    for span in (memory.span(group, group) for group in groups):
        for run in _nonzero_runs(memory.image[span.start : span.stop]):
            first = span.start + run.start
            source = in_flash(f"{memory.part.name}.image.{first}", memory.image[first : first + len(run)], 4)
            for k in loop(len(run)):
                memory.body(state, first)[k] = Words(source, 4)[k]


def init(memory: MemoryMap, checks: Checks, state: Pointer, state_bytes: Int) -> None:
    """Make a state as it was at export. Call it before any other."""
    checks.require(state_bytes >= memory.state_bytes, Error.SIZE)
    head, part = memory.head(state), memory.part
    head[BUILD] = 0  # so that an interrupt's call is refused until the state is whole
    fence(state)
    _clear(head, range(memory.state_bytes // 4))
    _fill(memory, state, *Group)
    if link := memory.link(state):
        weights = part.layout["weights"].raw(part.image)
        narrow, blank = Int.of(int(part.layout["weights"].signal is None)) > 0, not weights.any()
        link.attach(in_flash("weights", weights[:1] if blank else weights, memory.alignment), narrow, blank)
    seal(memory, state)
    fence(state)
    head[BUILD] = part.build


def _compatibility_word(memory: MemoryMap, state: Pointer) -> Int | int:
    """`SavedHead.TIE`: a CRC of a stable layout's sizes, or the checksum of a network's calibration."""
    if stable := memory.part.stable:
        return signed(zlib.crc32(np.array([format_word(memory.part.format), *stable.sizes], "<i4").tobytes()))
    return _calibration_sum(memory, state)[0] if memory.part.loader else 0


def _calibration_sum(memory: MemoryMap, state: Pointer) -> Words:
    """The word of the state that holds the checksum of the calibration that it began from."""
    return memory.body(state, memory.layout[CALIBRATION_SUM].offset // 4)


def _same_calibration(memory: MemoryMap, state: Pointer, tie: Int) -> tuple[Flag, Int]:
    """Whether a saved state may replace the state's network, and the calibration's checksum afterwards.

    One that began from another calibration is stale. Releases up to 0.2.1 did not record theirs.
    """
    own = _calibration_sum(memory, state)[0]
    none_held = own.equals(UNRECORDED) | own.equals(UNTRAINED)
    source = own.where(tie.equals(UNRECORDED) & ~none_held, tie)
    return none_held | source.equals(own), source


def save(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    """Copy the state to bytes with a version and a checksum. They are the same on every target."""
    checks.require(count >= saved_bytes(memory), Error.SIZE)
    saved, last, (network_bytes, others) = Words(pointer), saved_bytes(memory) // 4 - 1, _saved_parts(memory)
    head = SAVED_MAGIC, SAVED_VERSION, memory.part.build, saved_bytes(memory), network_bytes
    for place, value in enumerate((*head, _compatibility_word(memory, state))):
        saved[place] = value
    if memory.part.loader and network_bytes:
        memory.part.loader.store(
            memory.layout, memory.body(state).pointer, advanced(pointer, _SAVED_HEAD_BYTES)
        )
    rest = Words(advanced(pointer, _SAVED_HEAD_BYTES + network_bytes))
    copy_words(rest, memory.body(state, others.start), len(others))
    saved[last] = mixed_sum(saved, last)


def restore(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    """Replace an initialised state with a saved one. After a failure the state is as it was."""
    saved, last, (network_bytes, others) = Words(pointer), saved_bytes(memory) // 4 - 1, _saved_parts(memory)
    checks.require(count >= _SAVED_HEAD_BYTES, Error.SIZE)
    checks.require(saved[0].equals(SAVED_MAGIC) & saved[1].equals(SAVED_VERSION), Error.VERSION)
    checks.require(saved[SavedHead.BUILD].equals(memory.part.build), Error.BUILD)
    checks.require(count >= saved_bytes(memory), Error.SIZE)
    checks.require(saved[last].equals(mixed_sum(saved, last)), Error.CORRUPT)
    if loader := memory.part.loader:
        tie = saved[SavedHead.TIE]
        follows, source = _same_calibration(memory, state, tie)
        checks.require(
            tie.equals(_compatibility_word(memory, state)) if loader.in_place else follows, Error.DESIGN
        )
        if network_bytes:
            _clear(memory.body(state), memory.span(Group.NETWORK, Group.NETWORK))
            loader.load(
                memory.layout, memory.body(state).pointer, advanced(pointer, _SAVED_HEAD_BYTES), saved=True
            )
            _calibration_sum(memory, state)[0] = source
    rest = Words(advanced(pointer, _SAVED_HEAD_BYTES + network_bytes))
    copy_words(memory.body(state, others.start), rest, len(others))
    seal(memory, state)


def _require_sum(checks: Checks, pointer: Pointer, length: Int, by_crc: Flag) -> None:
    """Go on only if so many bytes are followed by their CRC-32, or else by their `mixed_sum`."""
    found = Variable(Int.of(0))
    with when(by_crc):
        found.set(crc32(pointer, length))
    with when(~by_crc):
        found.set(mixed_sum(Words(pointer), length >> 2))
    checks.require(Words(pointer)[length >> 2].equals(found.get()), Error.CORRUPT)


def _restore_stable(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    """Releases up to 0.2.1 wrote no sizes, so their states are known by their length and their settings."""
    part, saved, words = memory.part, Words(pointer), len(_saved_parts(memory)[1])
    assert part.stable and not (part.loader or part.constant)
    checks.require(count >= _SAVED_HEAD_BYTES, Error.SIZE)
    first = saved[SavedHead.VERSION].equals(1)
    known = first | saved[SavedHead.VERSION].equals(SAVED_VERSION)
    checks.require(saved[SavedHead.MAGIC].equals(SAVED_MAGIC) & known, Error.VERSION)
    tied = saved[SavedHead.TIE].equals(0) | saved[SavedHead.TIE].equals(_compatibility_word(memory, state))
    checks.require(first | tied & saved[SavedHead.LENGTH].equals(saved_bytes(memory)), Error.BUILD)
    start = Int.of(4 * FIRST_SAVED_HEAD).where(first, _SAVED_HEAD_BYTES)
    checks.require(count >= start + 4 * (words + 1), Error.SIZE)
    _require_sum(checks, pointer, start + 4 * words, by_crc=first)
    body, differences = advanced(pointer, start), Variable(Int.of(0))
    for name in part.stable.settings:
        field = part.layout[name]
        own = part.image[field.offset : field.offset + field.nbytes]
        exported, given = (
            each.array(None, field.nbytes, integer="uint8")
            for each in (in_flash(f"{part.name}.{name}", own, 4), advanced(body, field.offset))
        )
        for k in loop(field.nbytes):
            differences.set(differences.get() | exported[k] ^ given[k])
    checks.require(differences.get().equals(0), Error.BUILD)
    copy_words(memory.body(state), Words(body), words)
    if part.stable.resume:
        with when(~saved[SavedHead.BUILD].equals(part.build)):
            part.stable.resume(part.sizes, memory.body(state).pointer)
    seal(memory, state)


def _network_in(checks: Checks, pointer: Pointer, count: Int) -> tuple[Pointer, Int]:
    """Where the network starts in packed bytes or a saved state that match their checksum, and its room."""
    words = Words(pointer)
    checks.require(count >= _SAVED_HEAD_BYTES, Error.SIZE)
    saved = words[0].equals(SAVED_MAGIC) & words[1].equals(SAVED_VERSION)
    checks.require(saved | is_packed(words), Error.VERSION)
    length = (words[SavedHead.LENGTH] - 4).where(saved, words[Head.LENGTH])  # up to the checksum
    checks.require((length >= _SAVED_HEAD_BYTES) & (length <= count - 4), Error.SIZE)
    _require_sum(checks, pointer, length, by_crc=~saved)
    checks.require(~saved | (words[SavedHead.NETWORK_BYTES] > 0), Error.DESIGN)
    start = Int.of(_SAVED_HEAD_BYTES).where(saved, 0)
    return advanced(pointer, start), length - start


def load(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    """Start afresh from one unit's network, keeping the boresight and the nominal weights."""
    loader, link = memory.part.loader, memory.link(state)
    assert loader
    network, room = _network_in(checks, pointer, count)
    loader.require_valid(checks, network, room)
    saved = Words(pointer)[0].equals(SAVED_MAGIC)
    follows, source = _same_calibration(memory, state, Words(pointer)[SavedHead.TIE])
    checks.require(follows | ~saved, Error.DESIGN)
    if link:
        weights = loader.contents.sections["weights"]
        checks.pointer(pointer, weights.dtype.itemsize)
        link.attach(advanced(network, weights.offset), loader.is_narrow(Words(network)))
    _clear(memory.body(state), memory.span(Group.WORK, Group.NETWORK))
    _fill(memory, state, Group.WORK)
    loader.load(memory.layout, memory.body(state).pointer, network)
    _calibration_sum(memory, state)[0] = source.where(saved, loader.calibration_sum(network))
    seal(memory, state)


def storage_calls(memory: MemoryMap) -> list[Call]:
    """Their bodies take the memory map and the checks in place of the sizes."""

    def size(name: str, of: str) -> CountArg:
        return CountArg(name, f"how many bytes `{of}` has", most=(1 << 31) - 1)

    def buffer(name: str, count: str, doc: str, output: bool = False) -> tuple[ArrayArg, CountArg]:
        return ArrayArg(name, doc, None, 1, output, per=count, integer="uint8"), size(count, name)

    stable, loader = memory.part.stable, memory.part.loader
    written = "what save wrote" + ", in this release or an earlier one" * bool(stable)
    restoring = Call.of(restore, *buffer("saved", "saved_bytes", written))
    room = buffer("saved", "saved_bytes", "at least SAVED_BYTES, at any alignment", output=True)
    calls = [Call.of(init, size("state_bytes", "state")), Call.of(check), Call.of(save, *room, const=True)]
    calls.append(replace(restoring, body=_restore_stable) if stable else restoring)
    if not loader:
        return calls
    stays = " The weights are used IN PLACE: the bytes must stay there, unchanged, while this state is used."
    alignment = f"a multiple of {memory.least_alignment}" if loader.in_place else "any alignment"
    where = f"what `edgebf pack` wrote, or what save wrote in any build, at {alignment}"
    loading = Call.of(load, *buffer("bytes", "count", where))
    return [*calls, replace(loading, doc=loading.doc + stays * loader.in_place)]
