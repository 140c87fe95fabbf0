"""The library's error codes, and the checks that return them."""

from contextlib import ExitStack
from enum import IntEnum

from edgebf.kernels.compiler.flow import Variable, when
from edgebf.kernels.compiler.lanes import I32, Flag, Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.trace import builder


class Error(IntEnum):
    """Why a call did nothing."""

    NULL = -1
    ALIGNMENT = -2
    SIZE = -3
    BUILD = -4
    VERSION = -5
    CORRUPT = -6
    # -7 is the run-time library's refusal to open
    DESIGN = -8


ERROR_MEANINGS = {
    Error.NULL: "a pointer is null",
    Error.ALIGNMENT: "the state, or an array, is misaligned",
    Error.SIZE: "a buffer is too small, or a count is out of range",
    Error.BUILD: "the state is from another build, or was never initialised",
    Error.VERSION: "the bytes are not of a kind and version that this library reads",
    Error.CORRUPT: "the bytes, or the state, do not match their checksum",
    Error.DESIGN: "the network is for another design or purpose, or the saved state for another calibration",
}


class Checks:
    """What follows a `require` runs only if its flag is true. Otherwise the call returns the error."""

    def __init__(self, branches: ExitStack) -> None:
        self.result, self._branches = Variable(Int.of(0)), branches

    def require(self, flag: Flag, error: Error) -> None:
        self.result.set(Int.of(int(error)))
        self._branches.enter_context(when(flag))

    def pointer(self, pointer: Pointer, alignment: int) -> None:
        emit = builder()
        self.require(Flag(emit.icmp_unsigned("!=", pointer.value, pointer.value.type(None))), Error.NULL)
        self.require((Int(emit.ptrtoint(pointer.value, I32)) & alignment - 1).equals(0), Error.ALIGNMENT)
