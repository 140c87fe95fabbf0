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
from edgebf.kernels.jit import jit
from edgebf.kernels.layout import allocate
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, MEASUREMENT
from edgebf.plant import Plant

Call = tuple[Any, ...]
"""The address of a C function, then up to five integers or arrays."""
Timer = Callable[[int], Reals]
"""Runs so many rounds, and gives the nanoseconds of each lap in each: (rounds, laps)."""
_WORDS = 6


def update_timer(controller: Controller, plant: Plant, boresight: Reals, count: int) -> Timer:
    """Time `count` updates, a lap each: `point`, `currents`, `update` and any `codes`, without the plant.

    The time depends on what is measured, so a short flight is recorded, then replayed on a copy.
    """
    numbers, sizes, address = controller.format, controller.sizes, controller.addresses
    state = allocate(controller.state.nbytes)
    state[:] = controller.state
    direction, codes = numbers.encode(DIRECTION, boresight), np.empty((2, sizes.elements), np.uint16)
    currents, probes = np.empty_like(codes, controller.dtype), np.empty((3, sizes.sensors), controller.dtype)
    commands: list[Call] = [
        (address["point"], state, direction),
        (address["currents"], state, currents, probes),
    ]
    commands += [(address["codes"], state, codes)] if controller.has_codes else []
    laps = []
    for _ in range(count):
        compiled(state, [commands])(1)
        radiated = plant.radiate([1, 1j] @ numbers.decode(CURRENT, currents))
        fields = plant.measure(radiated, numbers.decode(DIRECTION, probes.T))
        laps.append(
            [*commands, (address["update"], state, numbers.encode(MEASUREMENT, (fields.real, fields.imag)))]
        )
        compiled(state, [laps[-1][-1:]])(1)
    state[:] = controller.state
    return compiled(state, laps)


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
                _call((w[0], w[1], w[2], w[3], w[4], w[5]))
            _call((clock, clock_id, times[lap + 1].ctypes.data))
