"""A part's entry points: kernels that check their arguments, and then run the part's own kernels."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import SEAL, MemoryMap
from edgebf.firmware_model.export.part import Call, CountArg
from edgebf.firmware_model.export.storage.calls import storage_calls
from edgebf.firmware_model.export.storage.guard import hold, note_turn, require_own_turn
from edgebf.firmware_model.purpose import purpose_words
from edgebf.kernels.compiler.flow import when
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer


def _run(call: Call, memory: MemoryMap, checks: Checks, *arguments: Any) -> Any:
    if memory.part.read_only:
        return call.body(memory.part.sizes, memory.whole_in_flash(), *arguments)
    state, *others = arguments
    require_own_turn(memory, checks, state, call.name)
    fields = memory.kernel_state(checks, state, call.name)
    outcome = call.body(call.sizes or memory.part.sizes, fields, *others)
    if not call.const:
        with when(Int.of(0 if outcome is None else outcome) >= 0):  # an error changes no byte
            memory.head(state)[SEAL] = 0
            note_turn(memory, state, call.name)
    return outcome


def _entry(memory: MemoryMap, call: Call, action: Callable[..., Any]) -> tuple[Call, Kernel]:
    part = memory.part

    def body(_: object, *values: Any) -> Int:
        with ExitStack() as branches:
            checks = Checks(branches)
            if not part.read_only:
                checks.pointer(values[0], memory.least_alignment)
            for argument, value in zip(call.arguments, values[not part.read_only :], strict=True):
                if isinstance(argument, CountArg):
                    checks.require((value >= 0) & (value <= argument.most), Error.SIZE)
                elif argument.length:
                    checks.pointer(value, argument.dtype(part.format).itemsize)
            if not part.read_only and call.name != "init":
                hold(memory, checks, values[0])
            outcome = action(memory, checks, *values)
            checks.result.set(Int.of(0 if outcome is None else outcome))
        return checks.result.get()

    kinds = [Pointer] * (not part.read_only) + [
        Int if isinstance(a, CountArg) else Pointer for a in call.arguments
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
        part.loader and (*part.loader.header.values(), *purpose_words(part.loader.purpose)),
    )
    return call, Kernel(body, identity, part.format, memory.vector_bytes)


def entries(memory: MemoryMap) -> list[tuple[Call, Kernel]]:
    """A part's C functions, in the header's order. Unless it is read-only, each takes the state first."""
    own = [_entry(memory, call, partial(_run, call)) for call in memory.part.calls]
    if memory.part.read_only:
        return own
    init, *storage = (_entry(memory, call, call.body) for call in storage_calls(memory))
    return [init, *own, *storage]
