"""Timing a controller's C calls from compiled code, so that Python's overhead is left out."""

import ctypes
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.conversion import codings, pack
from edgebf.kernels.compiler.jit import jit
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.tracking.sizes import DIRECTION
from edgebf.plant import Plant
from edgebf.tracking.flight import Flight

Call = tuple[Any, ...]
"""The address of a C function, then up to six integers or arrays."""
Timer = Callable[[int], Reals]
"""Runs so many rounds, and gives the nanoseconds of each lap in each: (rounds, laps)."""
_WORDS = 7


def update_timer(
    controller: Controller, plant: Plant, boresight: Reals, count: int, seconds: float = 0.0
) -> Timer:
    """Time `count` updates, a lap each: all the controller's calls, and nothing of the plant.

    The time depends on what is measured, so a short flight is recorded on the plant as it is `seconds` into
    the pass, then replayed on a copy of the state. The controller is left as it was.
    """
    numbers, sizes, address = controller.format, controller.sizes, controller.addresses
    state = allocate(controller.state.nbytes)
    state[:] = controller.state
    flown = Flight(controller, plant).fly(np.full(count, seconds), np.tile(boresight, (count, 1)))
    controller.state[:] = state

    codes = np.empty((2, sizes.elements), np.uint16)
    currents, probes = np.empty_like(codes, controller.dtype), np.empty((3, sizes.sensors), controller.dtype)
    read_codes: list[Call] = [(address["codes"], state, codes)] if controller.has_codes else []
    commands: list[Call] = [
        (address["point"], state, numbers.encode(DIRECTION, boresight)),
        (address["currents"], state, currents, probes),
        *read_codes,
    ]
    if flown.slots.size:
        commands += [(address["slot"], state, currents), *read_codes]
    *_, coding = codings(controller.lsb, controller.dtype, controller.largest)
    readings = np.empty((count, 2 * sizes.sensors), controller.dtype)
    for measurements, raw in zip(flown.measurements, readings, strict=True):
        pack(measurements, coding, raw)
    return compiled(state, [[*commands, (address["update"], state, raw)] for raw in readings])


def compiled(state: NDArray[Any], laps: Sequence[Sequence[Call]]) -> Timer:
    """Rounds that put `state` back as it is now, then make each lap's calls between clock readings."""
    live = state.reshape(-1).view(np.uint8)
    start, clock = live.copy(), ctypes.cast(ctypes.CDLL(None).clock_gettime, ctypes.c_void_p).value

    def run(rounds: int) -> Reals:
        words = [[[_word(x) for x in (*call, *[0] * _WORDS)[:_WORDS]] for call in lap] for lap in laps]
        stamps = np.zeros((rounds, len(laps) + 1, 2), ctypes.c_long)
        _replay(
            np.array(words, np.uintp),
            live,
            start,
            np.uintp(clock or 0),
            np.uintp(time.CLOCK_MONOTONIC),
            stamps,
        )
        return np.asarray(np.diff(stamps, axis=1) @ [1e9, 1.0])

    return run


def _word(argument: Any) -> int:
    return int(argument.ctypes.data if isinstance(argument, np.ndarray) else argument)


@intrinsic
def _call(_: Any, words: Any) -> Any:
    """Call the C function at the first word. One that takes fewer arguments ignores the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, *rest = cgutils.unpack_tuple(builder, arguments[0])
        function = ir.FunctionType(ir.VoidType(), [word.type for word in rest])
        builder.call(builder.inttoptr(address, function.as_pointer()), rest)

    return types.void(words), generate


@jit
def _replay(laps: Any, live: Any, start: Any, clock: int, clock_id: int, stamps: Any) -> None:
    for times in stamps:
        for k in range(len(live)):
            live[k] = start[k]
        _call((clock, clock_id, times[0].ctypes.data))
        for lap in range(len(laps)):
            for w in laps[lap]:
                _call((w[0], w[1], w[2], w[3], w[4], w[5], w[6]))
            _call((clock, clock_id, times[lap + 1].ctypes.data))
