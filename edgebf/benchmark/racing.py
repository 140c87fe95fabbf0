"""Running heats of contenders on this board, checking their results, and explaining their times."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.progress import Progress
from edgebf.benchmark import bounds, cases, peers
from edgebf.benchmark.board import PowerMeter, describe_board
from edgebf.benchmark.problem import PAPER, Size, check_error
from edgebf.benchmark.results import PEER_NAMES, Results, Timing, gathered
from edgebf.benchmark.stopwatch import Contender, race

Maker = Callable[[], Contender]
_SMALLEST = Size(4, 1, PAPER.sensors)  # there is little left but each step's wait for the last


class Racing:
    """The contenders that have run so far."""

    def __init__(self, rounds: int, progress: Progress) -> None:
        self._rounds, self._progress, self._share = rounds, progress, 0.0
        self._meter = PowerMeter()
        self._timed: list[Contender] = []
        self._absent: dict[str, str] = {}
        self._chains: dict[tuple[Any, ...], float] = {}

    def tick(self, task: str = "Compiling") -> None:
        """Show that the work goes on."""
        self._progress(task, self._share)

    def race(self, makers: Sequence[Maker], share: float) -> None:
        """Build a heat's contenders, check them, and time them in turns."""
        self._share, contenders = share, []
        for maker in makers:
            self.tick()
            start = time.perf_counter()
            try:
                contender = maker()
            except peers.Absent as absence:
                self._absent.update([absence.args])
                continue
            contender.run(1)
            contender.facts["compile_s"] = round(time.perf_counter() - start, 2)
            if contender.error:
                check_error(contender.name, contender.size, contender.format, contender.error())
            contenders.append(contender)
        if contenders:
            peak = bounds.peak()
            race([*contenders, peak], self._rounds, partial(self.tick, f"Timing {tuple(contenders[0].size)}"))
            for contender in contenders:
                self._explain(contender, peak.best_ns())
            self._timed += contenders

    def _explain(self, contender: Contender, multiply_add_ns: float) -> None:
        facts, best = contender.facts, contender.best_ns()
        one_core = contender.name in ("epoch", "single-epoch", "fresh-epoch")
        if (one_core or contender.name == "batch") and "float" in contender.format:
            needed = bounds.multiply_adds(contender.size, facts.get("tables", False))
            cost = multiply_add_ns * np.dtype(contender.format).itemsize / 4
            facts["peak_share"] = needed * cost / (best * facts.get("threads", 1))
        if one_core and contender.beams == 1:
            facts["chain_ns"] = self._chain_ns(contender)
        busy = math.ceil(0.3e9 / np.concatenate(contender.laps).sum(axis=1).min())
        if contender.name not in ("cuda-batch", "jax-batch") and (
            watts := self._meter.watts(partial(contender.run, busy))
        ):
            facts["energy_nj"] = watts * float(np.median(contender.ns_per_epoch()))

    def _chain_ns(self, contender: Contender) -> float:
        key = bool(contender.facts.get("tables")), contender.format
        if key not in self._chains:
            self.tick()
            least = (cases.fused if key[0] else cases.fresh)(_SMALLEST, contender.format)
            race([least], self._rounds)
            self._chains[key] = least.best_ns() / _SMALLEST.sensors
        return self._chains[key] * contender.size.sensors

    def results(self) -> Results:
        """All that was timed, unless none of it is edgebf's."""
        board = describe_board() | {"power_sensor": self._meter.source}
        if all(contender.name in PEER_NAMES for contender in self._timed):
            raise InputError("; ".join(f"{name}: {reason}" for name, reason in self._absent.items()))
        locked = (
            {"power": "only root may read this board's sensor: run under sudo"} if self._meter.locked else {}
        )
        return gathered(board, [_timing(each) for each in self._timed], self._absent | locked)


def _timing(contender: Contender) -> Timing:
    laps = contender.ns_per_epoch()
    median, rare, worst = np.percentile(laps, [50, 99.9, 100])
    return Timing(
        **contender.size._asdict(),
        name=contender.name,
        format=contender.format,
        beams=contender.beams,
        rounds=len(laps),
        ns_per_epoch=contender.best_ns(),
        median_ns=median,
        p999_ns=rare,
        worst_ns=worst,
        update_hz=1e9 / (rare * contender.beams),
        **contender.facts,
    )
