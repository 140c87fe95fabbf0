"""A part's C functions: its kernels behind checks. They are kernels too."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.frame import SEAL, Frame
from edgebf.firmware_model.export.part import Call, Count
from edgebf.firmware_model.export.storage import storage_calls
from edgebf.firmware_model.purpose import purpose_words
from edgebf.kernels.compiler.flow import when
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer


@dataclass(frozen=True)
class Entry:
    """One exported function. Unless the part is read-only, the state comes before the call's arguments."""

    call: Call
    kernel: Kernel


def _run(call: Call, frame: Frame, checks: Checks, *arguments: Any) -> Any:
    if frame.part.read_only:
        return call.body(frame.part.sizes, frame.whole_in_flash(), *arguments)
    state, *others = arguments
    opened = frame.opened(checks, state, call.name)
    outcome = call.body(call.sizes or frame.part.sizes, opened, *others)
    if not call.const:
        with when(Int.of(0 if outcome is None else outcome) >= 0):  # an error changes no byte
            frame.head(state)[SEAL] = 0
    return outcome


def _entry(frame: Frame, call: Call, action: Callable[..., Any]) -> Entry:
    part = frame.part

    def body(_: object, *values: Any) -> Int:
        with ExitStack() as branches:
            checks = Checks(branches)
            if not part.read_only:
                checks.pointer(values[0], frame.least_alignment)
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
    exact = hashlib.sha256(part.image.tobytes()).hexdigest()
    identity = (
        part.build,
        call.arguments,
        call.sizes,
        tuple(sorted(part.constant)),
        exact,
        part.cargo and (*part.cargo.unit.values(), *purpose_words(part.cargo.purpose)),
    )
    return Entry(call, Kernel(body, identity, part.format, frame.vector_bytes))


def entries(frame: Frame) -> list[Entry]:
    """All of a part's functions, in the header's order."""
    own = [_entry(frame, call, partial(_run, call)) for call in frame.part.calls]
    if frame.part.read_only:
        return own
    init, *storage = (_entry(frame, call, call.body) for call in storage_calls(frame))
    return [init, *own, *storage]
