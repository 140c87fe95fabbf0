"""A state as bytes: a head, any network that learns, the other fields, and a checksum."""

import zlib

import numpy as np

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import Group, MemoryMap
from edgebf.firmware_model.export.storage.drift import directory
from edgebf.firmware_model.export.storage.network_loader import (
    CALIBRATION_SUM,
)
from edgebf.firmware_model.packing.checksum import mixed_sum
from edgebf.firmware_model.packing.format import (
    SAVED_MAGIC,
    SAVED_VERSION,
    SavedHead,
    format_word,
)
from edgebf.firmware_model.packing.words import Window, in_flash, signed
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer

SAVED_HEAD_BYTES = 4 * len(SavedHead)


def saved_parts(memory: MemoryMap) -> tuple[int, range]:
    """The bytes of the packed network in a saved state, and the state's words that follow it as they are."""
    loader = memory.part.loader
    if loader and loader.learns:
        return loader.saved.length, memory.span(Group.COMMANDS, Group.WORK)
    return 0, memory.span(Group.COMMANDS, Group.NETWORK)


def saved_bytes(memory: MemoryMap) -> int:
    network_bytes, others = saved_parts(memory)
    return SAVED_HEAD_BYTES + network_bytes + 4 * (len(others) + len(directory(memory)) + 1)


def compatibility_word(memory: MemoryMap, state: Pointer) -> Int | int:
    """`SavedHead.TIE`: a CRC of a stable layout's sizes, or the checksum of a network's calibration."""
    if stable := memory.part.stable:
        return signed(zlib.crc32(np.array([format_word(memory.part.format), *stable.sizes], "<i4").tobytes()))
    return calibration_word(memory, state)[0] if memory.part.loader else 0


def calibration_word(memory: MemoryMap, state: Pointer) -> Words:
    """The word of the state that holds the checksum of the calibration that it began from."""
    return memory.body(state, memory.layout[CALIBRATION_SUM].offset // 4)


def write_saved(memory: MemoryMap, state: Pointer, window: Window, build: Int | int) -> None:
    """Write what a window shows of the saved bytes, but for their checksum."""
    network_bytes, others = saved_parts(memory)
    head = SAVED_MAGIC, SAVED_VERSION, build, saved_bytes(memory), network_bytes
    for place, value in enumerate((*head, compatibility_word(memory, state))):
        window[place] = value
    if memory.part.loader and network_bytes:
        memory.part.loader.store(memory.layout, memory.body(state).pointer, window.after(len(SavedHead)))
    first = len(SavedHead) + network_bytes // 4
    window.copy(first, memory.body(state, others.start), len(others))
    if listed := directory(memory, first - others.start):
        window.copy(
            first + len(others), Words(in_flash("directory", np.array(listed, "<i4"), 4), 4), len(listed)
        )


def save(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    """Copy the state to bytes with a version and a checksum. They are the same on every target."""
    checks.require(count >= saved_bytes(memory), Error.SIZE)
    saved, last = Words(pointer), saved_bytes(memory) // 4 - 1
    write_saved(memory, state, Window(pointer, 0, last), memory.part.build)
    saved[last] = mixed_sum(saved, last)
