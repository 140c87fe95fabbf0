"""The library's error codes, and the checks that return them."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum

from edgebf.kernels.compiler.flow import Variable, when
from edgebf.kernels.compiler.lanes import I32, Flag, Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.trace import builder


class Error(IntEnum):
    """Why a call did nothing. -7 is the run-time library's refusal to open."""

    NULL = -1  # a pointer is null
    ALIGNMENT = -2  # the state, or an array, is misaligned
    SIZE = -3  # a buffer is too small, or a count is out of range
    BUILD = -4  # the state is from another build, or was never initialised
    VERSION = -5  # the bytes are not of a kind and version that this library reads
    CORRUPT = -6  # the bytes, or the state, do not match their checksum
    DESIGN = -8  # the network is for another design or purpose, or the saved state for another calibration
    BUSY = -9  # the call overlaps another on the same state, as when an interrupt makes it


def meanings(enum: type[IntEnum]) -> dict[IntEnum, str]:
    """The comment beside each member in an enumeration's source, which the header and messages repeat."""
    found = dict(re.findall(r"^ +(\w+) = .*?# (.*)", inspect.getsource(enum), re.MULTILINE))
    return {member: found.get(member.name, "") for member in enum}


class Checks:
    """What follows a `require` runs only if its flag is true. Otherwise the call returns the error."""

    def __init__(self, branches: ExitStack) -> None:
        self.result, self._branches = Variable(Int.of(0)), branches

    def require(self, flag: Flag, error: Error | Int) -> None:
        self.result.set(error if isinstance(error, Int) else Int.of(int(error)))
        self._branches.enter_context(when(flag))

    @contextmanager
    def branch(self, flag: Flag) -> Iterator[None]:
        """Run a block only if the flag is true. `result` is then 0, or the error of a `require` within it."""
        outer = self._branches
        with when(flag), ExitStack() as self._branches:
            yield
            self.result.set(Int.of(0))
        self._branches = outer

    def finally_(self, action: Callable[[], None]) -> None:
        """Run an action after all that follows, whether or not a later `require` fails."""
        self._branches.push(lambda raised, *_: None if raised else action())

    def pointer(self, pointer: Pointer, alignment: int) -> None:
        emit = builder()
        self.require(Flag(emit.icmp_unsigned("!=", pointer.value, pointer.value.type(None))), Error.NULL)
        self.require((Int(emit.ptrtoint(pointer.value, I32)) & alignment - 1).equals(0), Error.ALIGNMENT)
