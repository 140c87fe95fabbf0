"""A part's C functions: its kernels behind checks, and init, save and restore. All are kernels too."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from edgebf.firmware_model.export.part import Array, Call, Count, Part
from edgebf.kernels.flow import Variable, loop, when
from edgebf.kernels.jit import source_hash
from edgebf.kernels.kernel import Kernel
from edgebf.kernels.lanes import I32, Flag, Int
from edgebf.kernels.layout import CACHE_LINE
from edgebf.kernels.memory import Pointer
from edgebf.kernels.trace import builder

SAVED_MAGIC = int.from_bytes(b"EBFS", "little")
SAVED_VERSION = 1
_SAVED_HEAD = 3  # words: magic, version, build. The state's words follow, then a CRC-32 of all before it
_CRC_POLYNOMIAL = 0xEDB88320 - (1 << 32)
_ZEROS_WORTH_SKIPPING = 16  # words: about what one more copying loop costs in flash
_MOST_STRETCHES = 8


class Error(IntEnum):
    """Why a call did nothing."""

    NULL = -1
    ALIGNMENT = -2
    SIZE = -3
    BUILD = -4
    VERSION = -5
    CORRUPT = -6


ERROR_MEANINGS = {
    Error.NULL: "a pointer is null",
    Error.ALIGNMENT: "the state, or an array, is misaligned",
    Error.SIZE: "a buffer is too small, or a count is out of range",
    Error.BUILD: "the state is from another build, or was never initialised",
    Error.VERSION: "the bytes are not a saved state of the version that this library reads",
    Error.CORRUPT: "the saved bytes do not match their checksum",
}


@dataclass(frozen=True)
class Frame:
    """A part's state as the caller holds it: the build's number, then the layout on a register boundary."""

    part: Part
    vector_bytes: int

    @property
    def alignment(self) -> int:
        return max(8, self.vector_bytes)

    @property
    def words(self) -> int:
        return -(-self.part.layout.nbytes // 4)

    @property
    def state_bytes(self) -> int:
        return self.alignment + -(-self.part.layout.nbytes // self.alignment) * self.alignment

    @property
    def saved_bytes(self) -> int:
        return 4 * (_SAVED_HEAD + self.words + 1)

    @property
    def image(self) -> NDArray[np.int32]:
        """The initial state in words."""
        return np.frombuffer(self.part.image.tobytes().ljust(4 * self.words, b"\0"), np.int32)


@dataclass(frozen=True)
class Entry:
    """One exported function. Unless the part is read-only, the state comes before the call's arguments."""

    call: Call
    kernel: Kernel


class _Checks:
    """What follows a `require` runs only if its flag is true."""

    def __init__(self, branches: ExitStack) -> None:
        self.result, self._branches = Variable(Int.of(0)), branches

    def require(self, flag: Flag, error: Error) -> None:
        self.result.set(Int.of(int(error)))
        self._branches.enter_context(when(flag))

    def pointer(self, pointer: Pointer, alignment: int) -> None:
        emit = builder()
        self.require(Flag(emit.icmp_unsigned("!=", pointer.value, pointer.value.type(None))), Error.NULL)
        self.require((Int(emit.ptrtoint(pointer.value, I32)) & alignment - 1).equals(0), Error.ALIGNMENT)


def _words(pointer: Pointer) -> Any:
    return pointer.array(None, 1)


def _layout(frame: Frame, state: Pointer) -> Pointer:
    return Pointer(builder().gep(state.value, [I32(frame.alignment)], True))


def _in_flash(name: str, words: NDArray[np.int32], alignment: int) -> Pointer:
    module = builder().module
    if name not in module.globals:
        kind = ir.ArrayType(ir.IntType(8), words.nbytes)
        table = ir.GlobalVariable(module, kind, name)
        table.initializer = kind(bytearray(words.tobytes()))
        table.global_constant, table.linkage, table.align = True, "internal", alignment
    return Pointer(module.globals[name])


def _stretches(image: NDArray[np.int32]) -> list[range]:
    """The few stretches of an image that hold all that is not zero."""
    filled = np.flatnonzero(image)
    if not filled.size:
        return []
    gaps = np.diff(filled)
    cuts = sorted(k for k in np.argsort(-gaps)[: _MOST_STRETCHES - 1] if gaps[k] > _ZEROS_WORTH_SKIPPING)
    return [range(run[0], run[-1] + 1) for run in np.split(filled, [k + 1 for k in cuts])]


def _init(frame: Frame, checks: _Checks, state: Pointer, state_bytes: Int) -> None:
    checks.require(state_bytes >= frame.state_bytes, Error.SIZE)
    words, image = _words(state), frame.image
    for k in loop(frame.state_bytes // 4):
        words[k] = 0
    for run in _stretches(image):
        source = _words(_in_flash(f"image.{frame.part.build}.{run.start}", image[run.start : run.stop], 4))
        for k in loop(len(run)):
            words[k + (frame.alignment // 4 + run.start)] = source[k]
    words[0] = frame.part.build


class _Saved:
    """A saved state, which may lie at any address, as little-endian words."""

    def __init__(self, frame: Frame, pointer: Pointer) -> None:
        self._bytes = pointer.array(None, frame.saved_bytes, integer="uint8")
        self.head = SAVED_MAGIC, SAVED_VERSION, frame.part.build
        self.last = _SAVED_HEAD + frame.words

    def __getitem__(self, word: Int | int) -> Int:
        low, second, third, high = (self._bytes[word * 4 + k] << 8 * k for k in range(4))
        return Int.of(low | second | third | high)

    def __setitem__(self, word: Int | int, value: Int | int) -> None:
        for k in range(4):
            self._bytes[word * 4 + k] = Int.of(value) >> 8 * k

    def checksum(self) -> Int:
        """The CRC-32 of zlib and Ethernet, a bit at a time so that it needs no table."""
        crc = Variable(Int.of(-1))
        for k in loop(4 * self.last):
            crc.set(crc.get() ^ self._bytes[k])
            for _ in loop(8):
                crc.set((crc.get() >> 1 & 0x7FFFFFFF) ^ (-(crc.get() & 1) & _CRC_POLYNOMIAL))
        return crc.get() ^ -1


def _save(frame: Frame, checks: _Checks, state: Pointer, pointer: Pointer, saved_bytes: Int) -> None:
    words = _words(_checked(frame, checks, state))
    checks.require(saved_bytes >= frame.saved_bytes, Error.SIZE)
    saved = _Saved(frame, pointer)
    for place, value in enumerate(saved.head):
        saved[place] = value
    for k in loop(frame.words):
        saved[k + _SAVED_HEAD] = words[k]
    saved[saved.last] = saved.checksum()


def _restore(frame: Frame, checks: _Checks, state: Pointer, pointer: Pointer, saved_bytes: Int) -> None:
    checks.require(_words(state)[0].equals(frame.part.build), Error.BUILD)
    saved = _Saved(frame, pointer)
    checks.require(saved_bytes >= 4 * _SAVED_HEAD, Error.SIZE)
    for place, error in enumerate((Error.VERSION, Error.VERSION, Error.BUILD)):
        checks.require(saved[place].equals(saved.head[place]), error)
    checks.require(saved_bytes >= frame.saved_bytes, Error.SIZE)
    checks.require(saved[saved.last].equals(saved.checksum()), Error.CORRUPT)
    words = _words(_layout(frame, state))
    for k in loop(frame.words):
        words[k] = saved[k + _SAVED_HEAD]


def _checked(frame: Frame, checks: _Checks, state: Pointer) -> Pointer:
    """The layout's address, for code that runs only if the state is this build's."""
    checks.require(_words(state)[0].equals(frame.part.build), Error.BUILD)
    return _layout(frame, state)


def _run(call: Call, frame: Frame, checks: _Checks, *arguments: Any) -> Any:
    part = frame.part
    if part.read_only:
        return call.body(part.sizes, _in_flash(f"image.{part.build}", frame.image, CACHE_LINE), *arguments)
    return call.body(part.sizes, _checked(frame, checks, arguments[0]), *arguments[1:])


def _lifecycle() -> tuple[Call, ...]:
    def size(name: str) -> Count:
        return Count(f"{name}_bytes", f"how many bytes `{name}` has", most=(1 << 31) - 1)

    def saved(doc: str, output: bool) -> Array:
        return Array("saved", doc, None, 1, output, per="saved_bytes", integer="uint8")

    return (
        Call("init", "Make a state as it was at export. Call it before any other.", _init, (size("state"),)),
        Call(
            "save",
            "Copy the state to bytes with a version and a CRC-32, which the same build reads on any target.",
            _save,
            (saved("at least SAVED_BYTES, at any alignment", output=True), size("saved")),
            const=True,
        ),
        Call(
            "restore",
            "Replace an initialised state with a saved one. After a failure the state is as it was.",
            _restore,
            (saved("what save wrote", output=False), size("saved")),
        ),
    )


def _entry(frame: Frame, call: Call, action: Callable[..., Any]) -> Entry:
    part = frame.part

    def body(_: object, *values: Any) -> Int:
        with ExitStack() as branches:
            checks = _Checks(branches)
            if not part.read_only:
                checks.pointer(values[0], frame.alignment)
            for argument, value in zip(call.arguments, values[not part.read_only :], strict=True):
                if isinstance(argument, Count):
                    checks.require((value >= argument.least) & (value <= argument.most), Error.SIZE)
                elif argument.length:
                    checks.pointer(value, argument.dtype(part.format).itemsize)
            outcome = action(frame, checks, *values)
            checks.result.set(Int.of(0 if outcome is None else outcome))
        return checks.result.get()

    kinds = [Pointer] * (not part.read_only) + [
        Int if isinstance(a, Count) else Pointer for a in call.arguments
    ]
    parameters = [
        inspect.Parameter(f"p{k}", inspect.Parameter.POSITIONAL_ONLY, annotation=kind)
        for k, kind in enumerate([object, *kinds])
    ]
    body.__signature__, body.__name__ = inspect.Signature(parameters), f"checked_{call.name}"  # type: ignore[attr-defined]
    identity = (
        part.build,
        call.arguments,
        source_hash(Path(inspect.getfile(call.body)).parent),
    )
    return Entry(call, Kernel(body, identity, part.format, frame.vector_bytes))


def entries(frame: Frame) -> list[Entry]:
    """All of a part's functions, in the header's order."""
    own = [_entry(frame, call, partial(_run, call)) for call in frame.part.calls]
    if frame.part.read_only:
        return own
    init, *storage = (_entry(frame, call, call.body) for call in _lifecycle())
    return [init, *own, *storage]
