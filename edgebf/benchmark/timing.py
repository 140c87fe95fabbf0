"""Timing groups of cases on this board: checking their results, and finding what bounds their times."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.progress import Progress
from edgebf.benchmark.board import PowerMeter, describe_board
from edgebf.benchmark.builds import Absent
from edgebf.benchmark.cases import fresh, fused
from edgebf.benchmark.problem import EPOCHS, PAPER, Size, check_error
from edgebf.benchmark.results import PEER_NAMES, Results, Timing, gathered
from edgebf.benchmark.stopwatch import Case, time_in_turns
from edgebf.kernels.compiler.flow import Block, Variable, loop
from edgebf.kernels.compiler.kernel import Kernel, host_vector_bytes
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import FORMATS, Signal
from edgebf.tracking.timing import compiled

Maker = Callable[[], Case]
_SMALLEST = Size(4, 1, PAPER.sensors)  # so little arithmetic that its time is the steps' latency
_CHAINS, _STEPS = 12, 2000  # enough independent chains to fill every pipe, few enough for 16 registers
_NUMBER = Signal("number", 1.0)


def time_groups(groups: Sequence[Sequence[Maker]], rounds: int, progress: Progress) -> Results:
    """Build and check each group's cases, and time them in turns. Refuses if none of edgebf's can run."""
    meter, timings, absent = PowerMeter(), list[Timing](), dict[str, str]()

    @cache
    def step_latency_ns(tables: bool, format: str) -> float:
        smallest = (fused if tables else fresh)(_SMALLEST, format)
        time_in_turns([smallest], rounds)
        return smallest.best_ns() / _SMALLEST.sensors

    for index, makers in enumerate(groups):
        progress("Compiling", index / len(groups))
        if cases := list(_built(makers, absent)):
            progress(f"Timing {tuple(cases[0].size)}", index / len(groups))
            peak = arithmetic_peak()
            time_in_turns([*cases, peak], rounds)
            for case in cases:
                _explain(case, peak.best_ns(), step_latency_ns, meter)
                timings.append(_timing(case))
    if all(timing.name in PEER_NAMES for timing in timings):
        raise InputError("; ".join(f"{name}: {reason}" for name, reason in absent.items()))
    if meter.locked:
        absent["power"] = "only root may read this board's sensor: run under sudo"
    return gathered(describe_board() | {"power_sensor": meter.source}, timings, absent)


def _built(makers: Sequence[Maker], absent: dict[str, str]) -> Iterator[Case]:
    """Each case that can run here, once its result has been checked. `absent` gets why the others cannot."""
    for maker in makers:
        start = time.perf_counter()
        try:
            case = maker()
        except Absent as absence:
            absent.update([absence.args])
            continue
        case.run(1)
        case.facts["compile_s"] = round(time.perf_counter() - start, 2)
        if case.error:
            check_error(case.name, case.size, case.format, case.error())
        yield case


def _explain(case: Case, peak_ns: float, step_ns: Callable[[bool, str], float], meter: PowerMeter) -> None:
    """Add what bounds a case's time, the arithmetic peak and the steps' latency, and its energy."""
    facts, tables = case.facts, case.facts.get("tables", False)
    one_core = case.name in ("epoch", "single-epoch", "fresh-epoch")
    if (one_core or case.name == "batch") and "float" in case.format:
        least_ns = multiply_adds(case.size, tables) * peak_ns * np.dtype(case.format).itemsize / 4
        facts["peak_share"] = least_ns / (case.best_ns() * facts.get("threads", 1))
    if one_core and case.beams == 1:
        facts["chain_ns"] = step_ns(tables, case.format) * case.size.sensors
    rounds = math.ceil(0.3e9 / np.concatenate(case.laps).sum(axis=1).min())  # for 0.3 s of load
    if case.name not in ("cuda-batch", "jax-batch") and (watts := meter.watts(partial(case.run, rounds))):
        facts["energy_nj"] = watts * float(np.median(case.ns_per_epoch()))


def _timing(case: Case) -> Timing:
    laps = case.ns_per_epoch()
    median, rare, worst = np.percentile(laps, [50, 99.9, 100])
    return Timing(
        **case.size._asdict(),
        name=case.name,
        format=case.format,
        beams=case.beams,
        rounds=len(laps),
        ns_per_epoch=case.best_ns(),
        median_ns=median,
        p999_ns=rare,
        worst_ns=worst,
        update_hz=1e9 / (rare * case.beams),
        **case.facts,
    )


def _multiply_adds(lanes: int, numbers: Pointer) -> None:
    rows, block = numbers.array(_NUMBER, _CHAINS + 1, lanes), Block(0, lanes, lanes)
    factor, chains = rows[_CHAINS, block], [Variable(rows[k, block]) for k in range(_CHAINS)]
    for _ in loop(_STEPS):
        for chain in chains:
            chain.set(chain.get() * factor + factor)
    for k, chain in enumerate(chains):
        rows[k, block] = chain.get()


def arithmetic_peak() -> Case:
    """Nothing but float32 multiply-adds. Its time an epoch is that of one of them, on one number."""
    lanes = host_vector_bytes() // 4
    numbers = np.full((_CHAINS + 1, lanes), 0.5, np.float32)
    call = Kernel(_multiply_adds, lanes, FORMATS["float32"]).callback().address, numbers
    return Case("peak", Size(0, 0, 0), "float32", compiled(numbers, [[call]]), _CHAINS * _STEPS * lanes)


def multiply_adds(size: Size, tables: bool) -> float:
    """The real multiplications in an epoch, nearly all fused with an addition. Padding is not counted."""
    elements, neurons, sensors = size
    each_step = 14 * elements + 50 * neurons  # the amplifiers and the field; the exponentials and the steps
    if not tables:
        return sensors * (each_step + 2 * elements + 16 * neurons * elements)
    rows = sensors if sensors <= neurons else 2 * neurons  # mixed into the currents, or stepped and mixed
    each_call = 2 * sensors * elements + (8 if sensors <= neurons else 4) * neurons * elements
    return sensors * (each_step + 4 * rows * elements + 6 * neurons * sensors + each_call / EPOCHS)
