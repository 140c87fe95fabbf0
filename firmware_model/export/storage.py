"""The calls that every state has: init, check, save and restore."""

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.frame import BUILD, SEAL, Frame
from edgebf.firmware_model.export.part import Array, Call, Count
from edgebf.firmware_model.packing.checksum import mixed_sum, registers
from edgebf.firmware_model.packing.words import Words, in_flash
from edgebf.kernels.flow import loop
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import Pointer

SAVED_MAGIC = int.from_bytes(b"EBFS", "little")
SAVED_VERSION = 2
_SAVED_HEAD = 4  # words: magic, version, build, length. The state's words follow, then the sum of all before
_ZEROS_WORTH_SKIPPING = 16  # words: about what one more copying loop costs in flash
_MOST_STRETCHES = 8


def saved_bytes(frame: Frame) -> int:
    return 4 * (_SAVED_HEAD + frame.words + 1)


def _stretches(image: NDArray[np.int32]) -> list[range]:
    """The few stretches of an image that hold all that is not zero."""
    filled = np.flatnonzero(image)
    if not filled.size:
        return []
    gaps = np.diff(filled)
    widest = np.argsort(-gaps, kind="stable")[: _MOST_STRETCHES - 1]
    cuts = sorted(k for k in widest if gaps[k] > _ZEROS_WORTH_SKIPPING)
    return [range(run[0], run[-1] + 1) for run in np.split(filled, [k + 1 for k in cuts])]


def _copy(target: Words, to: int, source: Words, start: int, count: int) -> None:
    for k, lanes in registers(count):
        target[k + to] = source.load(k + start, lanes)


def _seal(frame: Frame, state: Pointer) -> Int:
    total = mixed_sum(frame.head(state), frame.state_bytes // 4, SEAL + 1)
    return Int.of(1).where(total.equals(0), total)


def _init(frame: Frame, checks: Checks, state: Pointer, state_bytes: Int) -> None:
    checks.require(state_bytes >= frame.state_bytes, Error.SIZE)
    head = frame.head(state)
    for k in loop(frame.state_bytes // 4):
        head[k] = 0
    for run in _stretches(frame.image):
        source = in_flash(f"{frame.part.name}.image.{run.start}", frame.image[run.start : run.stop], 4)
        for k in loop(len(run)):
            frame.body(state)[k + run.start] = Words(source, 4)[k]
    head[BUILD], head[SEAL] = frame.part.build, _seal(frame, state)


def _check(frame: Frame, checks: Checks, state: Pointer) -> None:
    frame.require_build(checks, state)
    head, seal = frame.head(state), _seal(frame, state)
    checks.require(head[SEAL].equals(0) | head[SEAL].equals(seal), Error.CORRUPT)
    head[SEAL] = seal


def _save(frame: Frame, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    frame.require_build(checks, state)
    checks.require(count >= saved_bytes(frame), Error.SIZE)
    saved, last = Words(pointer), saved_bytes(frame) // 4 - 1
    for place, value in enumerate((SAVED_MAGIC, SAVED_VERSION, frame.part.build, saved_bytes(frame))):
        saved[place] = value
    _copy(saved, _SAVED_HEAD, frame.body(state), 0, frame.words)
    saved[last] = mixed_sum(saved, last)


def _restore(frame: Frame, checks: Checks, state: Pointer, pointer: Pointer, count: Int) -> None:
    frame.require_build(checks, state)
    saved, last = Words(pointer), saved_bytes(frame) // 4 - 1
    checks.require(count >= 4 * _SAVED_HEAD, Error.SIZE)
    checks.require(saved[0].equals(SAVED_MAGIC) & saved[1].equals(SAVED_VERSION), Error.VERSION)
    checks.require(saved[2].equals(frame.part.build), Error.BUILD)
    checks.require(count >= saved_bytes(frame), Error.SIZE)
    checks.require(saved[last].equals(mixed_sum(saved, last)), Error.CORRUPT)
    _copy(frame.body(state), 0, saved, _SAVED_HEAD, frame.words)
    frame.head(state)[SEAL] = _seal(frame, state)


def storage_calls(frame: Frame) -> tuple[Call, ...]:
    """Their bodies take the frame and the checks in place of the sizes."""

    def size(name: str) -> Count:
        return Count(f"{name}_bytes", f"how many bytes `{name}` has", most=(1 << 31) - 1)

    def saved(doc: str, output: bool) -> Array:
        return Array("saved", doc, None, 1, output, per="saved_bytes", integer="uint8")

    return (
        Call("init", "Make a state as it was at export. Call it before any other.", _init, (size("state"),)),
        Call(
            "check",
            "Find a corrupted state: give ERROR_CORRUPT if any bit has changed since the last check, init or"
            " restore, with no other call in between. After any other call it only notes the new checksum."
            " So call it at the end of each update, and again before the next.",
            _check,
            (),
        ),
        Call(
            "save",
            "Copy the state to bytes with a version and a checksum, for the same build on any target.",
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
