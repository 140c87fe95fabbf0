"""Finding damage to a state, or to its weights in flash."""

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import NETWORK_SEAL, POINTED_BY, SEAL, SLICE, Group, MemoryMap
from edgebf.firmware_model.export.storage.in_place import SLICES
from edgebf.firmware_model.packing.checksum import quick_sum
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.flow import Variable, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer

_BOTH_HALVES = 0x10001  # the slice's number is held twice, so that a flipped bit in it shows


def _steady_words(memory: MemoryMap) -> range:
    """The end of a state that only `load` and `restore` change: a network that does not learn."""
    end, loader = memory.state_bytes // 4, memory.part.loader
    if not loader or loader.learns:
        return range(end, end)
    return range(memory.head_bytes // 4 + memory.span(Group.NETWORK, Group.NETWORK).start, end)


def working_sum(memory: MemoryMap, state: Pointer) -> Int:
    """A checksum, never 0, of all that an update may change."""
    total = quick_sum(advanced(state, 4 * POINTED_BY), _steady_words(memory).start - POINTED_BY)
    return Int.of(1).where(total.equals(0), total)


def _steady_sum(memory: MemoryMap, state: Pointer) -> Int:
    words = _steady_words(memory)
    return quick_sum(advanced(state, 4 * words.start), len(words)) if words else Int.of(0)


def seal(memory: MemoryMap, state: Pointer) -> None:
    """Note the checksums of a state that has just been filled."""
    head = memory.head(state)
    head[SEAL], head[SLICE], head[NETWORK_SEAL] = working_sum(memory, state), 0, _steady_sum(memory, state)


def check(memory: MemoryMap, checks: Checks, state: Pointer) -> None:
    """Give ERROR_CORRUPT if a bit of the state has changed since the last check, init, load or restore. After
    any other call it only notes what that call has changed, so call it at the end of each update and again
    before the next. Weights in place are compared a slice at each call, and all of them in ten calls.
    """
    head, found = memory.head(state), working_sum(memory, state)
    checks.require(head[SEAL].equals(0) | head[SEAL].equals(found), Error.CORRUPT)
    index, steady = head[SLICE] & 0xFFFF, Variable(head[NETWORK_SEAL])
    checks.require(head[SLICE].equals(index * _BOTH_HALVES) & (index < SLICES), Error.CORRUPT)
    with when(~head[SEAL].equals(0) | index.equals(0)):  # once an update, or in ten if no call compares
        steady.set(_steady_sum(memory, state))
    checks.require(head[NETWORK_SEAL].equals(steady.get()), Error.CORRUPT)
    if link := memory.link(state):
        link.require_slice(checks, index)
    head[SEAL], head[SLICE] = found, (head[SLICE] + _BOTH_HALVES).where(index < SLICES - 1, 0)
