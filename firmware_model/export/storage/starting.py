"""A state as it was at export."""

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import BUILD, Group, MemoryMap
from edgebf.firmware_model.export.storage.guard import fence
from edgebf.firmware_model.export.storage.integrity import seal
from edgebf.firmware_model.packing.words import in_flash
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer

_ZEROS_WORTH_SKIPPING = 16  # words: about what one more copying loop costs in flash
_MOST_RUNS = 8


def _nonzero_runs(image: NDArray[np.int32]) -> list[range]:
    """A few ranges of words that hold all of an image that is not zero. Only those are kept in flash."""
    filled = np.flatnonzero(image)
    if not filled.size:
        return []
    gaps = np.diff(filled)
    widest = np.argsort(-gaps, kind="stable")[: _MOST_RUNS - 1]
    cuts = sorted(k for k in widest if gaps[k] > _ZEROS_WORTH_SKIPPING)
    return [range(run[0], run[-1] + 1) for run in np.split(filled, [k + 1 for k in cuts])]


def clear(words: Words, span: range) -> None:
    for k in loop(span.stop, span.start):
        words[k] = 0


def fill(memory: MemoryMap, state: Pointer, *groups: Group) -> None:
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
    clear(head, range(memory.state_bytes // 4))
    fill(memory, state, *Group)
    if link := memory.link(state):
        weights = part.layout["weights"].raw(part.image)
        narrow, blank = Int.of(int(part.layout["weights"].signal is None)) > 0, not weights.any()
        link.attach(in_flash("weights", weights[:1] if blank else weights, memory.alignment), narrow, blank)
    seal(memory, state)
    fence(state)
    head[BUILD] = part.build
