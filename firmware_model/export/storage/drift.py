"""What built-in feedback has learnt, taken from the saved state of any build.

Such a state ends with a directory of its fields. Each has a key for its name, shape and scaling, so a later
image takes the fields that it still has in that form, and starts the others afresh.
"""

import zlib

import numpy as np

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import Group, MemoryMap
from edgebf.firmware_model.export.storage.integrity import seal
from edgebf.firmware_model.export.storage.starting import clear, fill
from edgebf.firmware_model.packing.format import (
    DRIFT_MAGIC,
)
from edgebf.firmware_model.packing.words import copy_words, in_flash, signed
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer, Record
from edgebf.kernels.tracking import probe_receivers
from edgebf.kernels.tracking.sizes import Sizes

_ESSENTIAL = "local", "compensation"  # the drift, and what undoes it: without them nothing is taken


def _fields(memory: MemoryMap) -> list[tuple[int, int, int]]:
    """The key, the first word in the state and the count of words of each field, the essential ones first."""
    names, found = memory.part.loader.drift if memory.part.loader else frozenset(), []
    for name in sorted(names, key=lambda name: (name not in _ESSENTIAL, name)):
        field = memory.layout[name]
        form = name, field.stored_shape, field.dtype.name, field.signal and field.format.lsb(field.signal)
        assert field.offset % 4 == field.nbytes % 4 == 0, f"{name} must fill whole words to be carried over"
        found.append((signed(zlib.crc32(repr(form).encode())), field.offset // 4, field.nbytes // 4))
    return found


def directory(memory: MemoryMap, shift: int = 0) -> list[int]:
    """The directory's words, for saved bytes in which each word of the state lies `shift` further on."""
    entries = [word for key, first, _ in _fields(memory) for word in (key, first + shift)]
    return [*entries, len(entries) // 2, DRIFT_MAGIC] if entries else []


def take_drift(memory: MemoryMap, checks: Checks, state: Pointer, pointer: Pointer, end: Int) -> None:
    """Start afresh with the drift in a saved state, whose checksum is its word `end`. The network stays."""
    saved, fields = Words(pointer), _fields(memory)
    count = saved[end - 2]
    checks.require(saved[end - 1].equals(DRIFT_MAGIC) & (count >= 0) & (count <= end - 2 >> 1), Error.DESIGN)
    own = Words(in_flash("drift", np.array(fields, "<i4"), 4), 4)

    def place_of(field: Int) -> Int:
        """The word at which one of this image's fields was saved, or 0."""
        found = Variable(Int.of(0))
        for entry in loop(end - 2, end - 2 - 2 * count, 2):
            with when(saved[entry].equals(own[3 * field])):
                found.set(saved[entry + 1])
        return found.get().where((found.get() > 0) & (found.get() <= end - own[3 * field + 2]), 0)

    least = Variable(end)
    for field in loop(len(_ESSENTIAL)):
        least.set(least.get().min(place_of(field)))
    checks.require(least.get() > 0, Error.DESIGN)
    clear(memory.body(state), memory.span(Group.WORK, Group.WORK))
    fill(memory, state, Group.WORK)
    for field in loop(len(fields)):
        with when((place := place_of(field)) > 0):
            held = Words(advanced(memory.body(state).pointer, 4 * own[3 * field + 1]), 4)
            copy_words(held, Words(advanced(pointer, 4 * place)), own[3 * field + 2])
    sizes, record = memory.part.sizes, Record(memory.part.layout, memory.kernel_state(checks, state, "load"))
    assert isinstance(sizes, Sizes)
    probe_receivers.restart(record, sizes)  # a receiver may wake with another gain and phase
    seal(memory, state)
