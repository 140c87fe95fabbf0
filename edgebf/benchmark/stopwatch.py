"""Timing compiled calls from compiled code, and racing contenders in turns."""

import ctypes
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.benchmark.problem import Size
from edgebf.kernels.jit import jit

Call = tuple[Any, ...]
"""The address of a C function, then up to five integers or arrays."""
_WORDS = 6
_TURNS = 20
_NS_A_ROUND = 1.75e6  # slower contenders get fewer rounds, so that the suite ends in about a minute


@dataclass
class Contender:
    """Something to time. A round is a reset and then laps, each of so many epochs of every beam."""

    name: str
    size: Size
    format: str
    run: Callable[[int], Reals]  # so many rounds -> each lap's nanoseconds, (rounds, laps)
    epochs_a_lap: int
    beams: int = 1
    facts: dict[str, Any] = field(default_factory=dict)  # more fields of its result
    error: Callable[[], float] | None = None  # the mean squared error of the last epoch that it ran
    laps: list[Reals] = field(default_factory=list)

    def ns_per_epoch(self) -> Reals:
        """Of one beam, in each lap so far."""
        return np.concatenate(self.laps) / (self.epochs_a_lap * self.beams)

    def best_ns(self) -> float:
        """The time of an epoch in the quickest round."""
        return float(self.ns_per_epoch().mean(axis=1).min())


def compiled(state: NDArray[Any], laps: Sequence[Sequence[Call]]) -> Callable[[int], Reals]:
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


def interpreted(reset: Callable[[], object], lap: Callable[[], object], laps: int) -> Callable[[int], Reals]:
    """Rounds made from Python, so that each lap includes its call."""

    def run(rounds: int) -> Reals:
        times, now = np.empty((rounds, laps)), time.perf_counter_ns
        for row in times:
            reset()
            for k in range(laps):
                start = now()
                lap()
                row[k] = now() - start
        return times

    return run


def race(contenders: Sequence[Contender], rounds: int, tick: Callable[[], None] = lambda: None) -> None:
    """Give each up to so many rounds, in turns, so that all meet the same clock speed and load."""
    shares = []
    for contender in contenders:
        contender.run(1)  # fills the caches, and compiles
        tick()
        allowed_ns = rounds * _NS_A_ROUND * (1 if contender.format == "float32" else 0.2)
        shares.append(int(np.clip(allowed_ns / contender.run(1).sum(), min(3, rounds), rounds)))
    for turn in range(_TURNS):
        for contender, share in zip(contenders, shares, strict=True):
            if count := share * (turn + 1) // _TURNS - share * turn // _TURNS:
                contender.laps.append(contender.run(count))
                tick()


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
