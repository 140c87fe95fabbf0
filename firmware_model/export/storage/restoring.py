"""Filling a state from bytes: `restore` from its own build's, and `load` from those of any."""

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import Group, MemoryMap
from edgebf.firmware_model.export.storage.drift import take_drift
from edgebf.firmware_model.export.storage.integrity import seal
from edgebf.firmware_model.export.storage.network_loader import UNRECORDED, UNTRAINED, is_packed
from edgebf.firmware_model.export.storage.saving import (
    SAVED_HEAD_BYTES,
    calibration_word,
    compatibility_word,
    saved_bytes,
    saved_parts,
)
from edgebf.firmware_model.export.storage.starting import clear, fill
from edgebf.firmware_model.packing.checksum import crc32, mixed_sum
from edgebf.firmware_model.packing.format import FIRST_SAVED_HEAD, SAVED_MAGIC, SAVED_VERSION, Head, SavedHead
from edgebf.firmware_model.packing.words import copy_words, in_flash
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Pointer


def _same_calibration(memory: MemoryMap, state: Pointer, tie: Int) -> tuple[Flag, Int]:
    """Whether a saved state may replace the state's network, and the calibration's checksum afterwards.

    One that began from another calibration is stale. Releases up to 0.2.1 did not record theirs.
    """
    own = calibration_word(memory, state)[0]
    none_held = own.equals(UNRECORDED) | own.equals(UNTRAINED)
    source = own.where(tie.equals(UNRECORDED) & ~none_held, tie)
    return none_held | source.equals(own), source


def restore(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    """Replace an initialised state with a saved one. After a failure the state is as it was."""
    saved, last, (network_bytes, others) = Words(pointer), saved_bytes(memory) // 4 - 1, saved_parts(memory)
    checks.require(count >= SAVED_HEAD_BYTES, Error.SIZE)
    checks.require(saved[0].equals(SAVED_MAGIC) & saved[1].equals(SAVED_VERSION), Error.VERSION)
    checks.require(saved[SavedHead.BUILD].equals(memory.part.build), Error.BUILD)
    checks.require(count >= saved_bytes(memory), Error.SIZE)
    checks.require(saved[last].equals(mixed_sum(saved, last)), Error.CORRUPT)
    if loader := memory.part.loader:
        tie = saved[SavedHead.TIE]
        follows, source = _same_calibration(memory, state, tie)
        checks.require(
            tie.equals(compatibility_word(memory, state)) if loader.in_place else follows, Error.DESIGN
        )
        if network_bytes:
            clear(memory.body(state), memory.span(Group.NETWORK, Group.NETWORK))
            loader.load(
                memory.layout, memory.body(state).pointer, advanced(pointer, SAVED_HEAD_BYTES), saved=True
            )
            calibration_word(memory, state)[0] = source
    rest = Words(advanced(pointer, SAVED_HEAD_BYTES + network_bytes))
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


def restore_stable(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    """Releases up to 0.2.1 wrote no sizes, so their states are known by their length and their settings."""
    part, saved, words = memory.part, Words(pointer), len(saved_parts(memory)[1])
    assert part.stable and not (part.loader or part.constant)
    checks.require(count >= SAVED_HEAD_BYTES, Error.SIZE)
    first = saved[SavedHead.VERSION].equals(1)
    known = first | saved[SavedHead.VERSION].equals(SAVED_VERSION)
    checks.require(saved[SavedHead.MAGIC].equals(SAVED_MAGIC) & known, Error.VERSION)
    tied = saved[SavedHead.TIE].equals(0) | saved[SavedHead.TIE].equals(compatibility_word(memory, state))
    checks.require(first | tied & saved[SavedHead.LENGTH].equals(saved_bytes(memory)), Error.BUILD)
    start = Int.of(4 * FIRST_SAVED_HEAD).where(first, SAVED_HEAD_BYTES)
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


def load(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> Int:
    """Start afresh from one unit's network, keeping the boresight and the nominal weights. From a saved state
    of any build, take what it has learnt; under built-in feedback, load the unit's network first.
    """
    words = Words(pointer)
    checks.require(count >= SAVED_HEAD_BYTES, Error.SIZE)
    saved = words[0].equals(SAVED_MAGIC) & words[1].equals(SAVED_VERSION)
    checks.require(saved | is_packed(words), Error.VERSION)
    length = (words[SavedHead.LENGTH] - 4).where(saved, words[Head.LENGTH])  # up to the checksum
    checks.require((length >= SAVED_HEAD_BYTES) & (length <= count - 4), Error.SIZE)
    _require_sum(checks, pointer, length, by_crc=~saved)
    has_network = ~saved | (words[SavedHead.NETWORK_BYTES] > 0)
    with checks.branch(has_network):
        load_network(memory, checks, state, pointer, length, saved)
    with checks.branch(~has_network):
        load_drift(memory, checks, state, pointer, length)
    return checks.result.get()


def load_drift(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, length: Int) -> None:
    """Take the drift from a sound saved state, if it was learnt against the calibration that is held."""
    assert memory.part.loader
    tied = Words(pointer)[SavedHead.TIE].equals(calibration_word(memory, state)[0])
    checks.require(tied if memory.part.loader.drift else Int.of(0) > 0, Error.DESIGN)
    if memory.part.loader.drift:
        take_drift(memory, checks, state, pointer, length >> 2)


def load_network(
    memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, length: Int, saved: Flag
) -> None:
    """Take the network from so many sound bytes, which are packed or `saved`."""
    loader, link, start = memory.part.loader, memory.link(state), Int.of(SAVED_HEAD_BYTES).where(saved, 0)
    assert loader
    network = advanced(pointer, start)
    loader.require_valid(checks, network, length - start)
    follows, source = _same_calibration(memory, state, Words(pointer)[SavedHead.TIE])
    checks.require(follows | ~saved, Error.DESIGN)
    if link:
        weights = loader.contents.sections["weights"]
        checks.pointer(pointer, weights.dtype.itemsize)
        link.attach(advanced(network, weights.offset), loader.is_narrow(Words(network)))
    clear(memory.body(state), memory.span(Group.WORK, Group.NETWORK))
    fill(memory, state, Group.WORK)
    loader.load(memory.layout, memory.body(state).pointer, network)
    calibration_word(memory, state)[0] = source.where(saved, loader.calibration_sum(network))
    seal(memory, state)
