"""A benchmark case, and timing several in turns."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.benchmark.problem import Size

_TURNS, _LEAST_ROUNDS = 20, 5
_CALL_NS = 1e7  # an upper bound on Python's overhead in starting a run
_NS_A_ROUND = 1.75e6  # slower cases get fewer rounds, so that the suite ends in about a minute


@dataclass
class Case:
    """Something to time. A round is a reset and then timed laps, each `epochs_a_lap` epochs of every beam."""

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


def time_in_turns(cases: Sequence[Case], rounds: int) -> None:
    """Give each up to so many rounds, in turns, so that all meet the same clock speed and load."""
    shares = []
    for case in cases:
        case.run(1)  # fills the caches, and compiles
        allowed_ns = rounds * _NS_A_ROUND * (1 if case.format == "float32" else 0.2)
        start = time.perf_counter_ns()
        timed_ns = case.run(1).sum()
        round_ns = max(timed_ns, time.perf_counter_ns() - start - _CALL_NS)  # a reset can take far longer
        shares.append(int(np.clip(allowed_ns / round_ns, min(_LEAST_ROUNDS, rounds), rounds)))
    for turn in range(_TURNS):
        for case, share in zip(cases, shares, strict=True):
            if count := share * (turn + 1) // _TURNS - share * turn // _TURNS:
                case.laps.append(case.run(count))
