"""Which contenders `edgebf bench` races, and what it reports of each."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.beamformer import Learning
from edgebf.beamformer.batch import usable_cores
from edgebf.beamformer.learning import counted
from edgebf.benchmark import bounds, cases, peers
from edgebf.benchmark.board import PowerMeter, describe_board
from edgebf.benchmark.problem import ROUNDS, Size, yardstick_batch
from edgebf.benchmark.results import Results, Timing
from edgebf.benchmark.stopwatch import Contender, race
from edgebf.scenario import Scenario

PAPER = Size(16, 4, 10)
SIZES = Size(6, 4, 10), PAPER, Size(64, 4, 10), Size(64, 16, 10), Size(256, 8, 32), Size(1024, 16, 32)
TRACKING_SIZES = SIZES[3], SIZES[5]
FORMATS = "float32", "float64", "q31", "q15"
BATCH, LARGE_BATCH, GPU_BATCH = 1024, 16384, 131072
_PEERS = "yardstick", "numpy", "jax"
Maker = Callable[[], Contender]


def benchmark(
    sizes: Sequence[tuple[int, int, int]] = (),
    formats: Sequence[str] = (),
    beams: Sequence[int] = (),
    *,
    scenario: Scenario | None = None,
    rounds: int = ROUNDS,
    progress: Progress = silent,
) -> Results:
    """Time this board. Sizes are (elements, neurons, sensors); with no choice made, run the whole suite.

    With a scenario, time only its own controller, against its update rate.
    """
    bench = _Bench(counted("rounds", rounds, 1, 100_000), progress)
    heats: list[list[Maker]]
    if scenario is not None:
        if sizes or beams:
            raise InputError(
                "a scenario sets its own sizes and has one beam: leave out the sizes and the beams"
            )
        variants = [scenario.replace({"beamformer.format": name}) for name in formats] or [scenario]
        heats = [[partial(_against_deadline, variant) for variant in variants]]
    else:
        whole = not (sizes or formats or beams)
        chosen = [Size(*size) for size in sizes] or SIZES
        for size in chosen:
            for name in formats or FORMATS:
                Learning(neurons=size.neurons, format=name).shape(size.elements, size.sensors)
        counts = [counted("beams", count, 1, 1 << 20) for count in beams] or [1]
        heats = [bench.heat(size, formats or FORMATS, counts, whole) for size in chosen]
        heats += _whole_suite_heats() if whole else []
    for index, makers in enumerate(heats):
        bench.race(makers, index / len(heats))
    return bench.results()


def _against_deadline(scenario: Scenario) -> Contender:
    contender = cases.tracking(scenario)
    contender.facts["deadline_ns"] = 1e9 / scenario.update_hz
    return contender


def _tracking(size: Size) -> Contender:
    return cases.tracking(cases.tracking_scenario(size, "float32"))


def _on_cores(threads: int) -> Contender:
    return cases.trained("batch", PAPER, yardstick_batch(*PAPER, beams=LARGE_BATCH, threads=threads))


def _on_gpu() -> Contender:
    from edgebf.beamformer.cuda import CudaBatch

    try:
        beams = yardstick_batch(*PAPER, beams=GPU_BATCH, kind=CudaBatch)
    except InputError as error:
        raise peers.Absent("cuda", str(error)) from None
    return cases.trained("cuda-batch", PAPER, beams)


def _whole_suite_heats() -> list[list[Maker]]:
    return [
        [partial(maker, PAPER) for maker in (cases.from_python, peers.numpy_peer, peers.jax_peer)],
        [*(partial(_on_cores, threads) for threads in sorted({1, usable_cores()})), _on_gpu],
    ]


class _Bench:
    def __init__(self, rounds: int, progress: Progress) -> None:
        self._rounds, self._progress, self._share = rounds, progress, 0.0
        self._meter = PowerMeter()
        self._timed: list[Contender] = []
        self._absent: dict[str, str] = {}
        self._chains: dict[tuple[Any, ...], float] = {}

    def heat(self, size: Size, formats: Sequence[str], counts: Sequence[int], whole: bool) -> list[Maker]:
        """All that is compared with the yardstick at one size."""
        makers: list[Maker] = [
            partial(cases.fused, size, name, count) for count in counts for name in formats
        ]
        if 1 in counts and "float32" in formats:
            makers.append(partial(cases.single, size, "float32"))
        if whole and size in SIZES[:2]:
            makers.append(partial(cases.fused, size, "float32", BATCH))
        if whole and size in TRACKING_SIZES:
            makers.append(partial(_tracking, size))
        return [*makers, partial(peers.yardstick, size, partial(self._say, "Building the yardstick"))]

    def race(self, makers: Sequence[Maker], share: float) -> None:
        self._share, contenders = share, []
        for maker in makers:
            self._say("Compiling")
            start = time.perf_counter()
            try:
                contender = maker()
            except peers.Absent as absence:
                self._absent.update([absence.args])
                continue
            contender.run(1)
            contender.facts["compile_s"] = round(time.perf_counter() - start, 2)
            self._check(contender)
            contenders.append(contender)
        peak = bounds.peak()
        race([*contenders, peak], self._rounds, partial(self._say, f"Timing {tuple(contenders[0].size)}"))
        for contender in contenders:
            self._explain(contender, peak.best_ns())
        self._timed += contenders

    def _say(self, task: str) -> None:
        self._progress(task, self._share)

    def _check(self, contender: Contender) -> None:
        """Refuse to time float32 code whose eighth epoch's error is not that of ours in float64."""
        if contender.error and contender.format == "float32":
            error, expected = contender.error(), yardstick_batch(*contender.size, "float64").train(8)[0, -1]
            # Errors are compared as fields, where rounding adds the same whatever their size.
            if not math.isclose(error**0.5, expected**0.5, rel_tol=1e-3, abs_tol=1e-5):
                raise InputError(
                    f"{contender.name} at {tuple(contender.size)} ends with an error of {error:.6g}, not "
                    f"{expected:.6g}: the epoch is not stable at this size, so choose another"
                )

    def _explain(self, contender: Contender, multiply_add_ns: float) -> None:
        facts, best = contender.facts, contender.best_ns()
        if (
            contender.name in ("epoch", "single-epoch", "python-epoch", "batch")
            and "float" in contender.format
        ):
            needed = bounds.multiply_adds(contender.size, facts.get("tables", False))
            cost = multiply_add_ns * np.dtype(contender.format).itemsize / 4
            facts["peak_share"] = needed * cost / (best * facts.get("threads", 1))
        if contender.name in ("epoch", "single-epoch", "tracking-update") and contender.beams == 1:
            facts["chain_ns"] = self._chain_ns(contender)
        busy = math.ceil(0.3e9 / np.concatenate(contender.laps).sum(axis=1).min())
        if watts := self._meter.watts(partial(contender.run, busy)):
            facts["energy_nj"] = watts * float(np.median(contender.ns_per_epoch()))

    def _chain_ns(self, contender: Contender) -> float:
        """With one neuron and four elements there is little left but each step's wait for the last."""
        tracks, tables = contender.name == "tracking-update", contender.facts.get("tables")
        size = Size(4, 1, max(contender.size.sensors, 1) if tracks else PAPER.sensors)
        key = tracks, tables or False, contender.format, size
        if key not in self._chains:
            self._say("Compiling")
            if tracks:
                least = cases.tracking(cases.tracking_scenario(size, contender.format))
            else:
                least = (cases.fused if tables else cases.single)(size, contender.format)
            race([least], self._rounds)
            self._chains[key] = least.best_ns() / size.sensors
        return self._chains[key] * contender.size.sensors

    def results(self) -> Results:
        yardsticks = {each.size: each.best_ns() for each in self._timed if each.name == "yardstick"}
        timings = [_timing(each, yardsticks.get(each.size)) for each in self._timed]
        return Results(
            format="edgebf-bench",
            version=1,
            board=describe_board() | {"power_sensor": self._meter.source},
            cases=[timing for timing in timings if timing.name not in _PEERS],
            peers=[timing for timing in timings if timing.name in _PEERS],
            absent=self._absent,
            passed=all(timing.p999_ns <= (timing.deadline_ns or math.inf) for timing in timings),
        )


def _timing(contender: Contender, yardstick_ns: float | None) -> Timing:
    laps, best = contender.ns_per_epoch(), contender.best_ns()
    median, rare, worst = np.percentile(laps, [50, 99.9, 100])
    fields = {
        "ns_per_epoch": best,
        "median_ns": median,
        "p999_ns": rare,
        "worst_ns": worst,
        "update_hz": 1e9 / (rare * contender.beams),
        "times_yardstick": yardstick_ns and yardstick_ns / best,
        **contender.facts,
    }
    rounded = {name: float(f"{x:.5g}") if isinstance(x, float) else x for name, x in fields.items()}
    identity = {
        "name": contender.name,
        "format": contender.format,
        "beams": contender.beams,
        "rounds": len(laps),
    }
    return Timing.model_validate(contender.size._asdict() | identity | rounded)
