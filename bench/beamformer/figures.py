"""Prints the tables of docs/benchmarks.md. Name one: `python bench/beamformer/figures.py epochs`.

epochs, formats, tracking, batches, untuned and learnt time this processor, in a minute or two each. `targets`
counts instructions on the processors that follow it, or on all six, in about two minutes each.
"""

import sys

from edgebf.benchmark import cases, peers
from edgebf.benchmark.problem import Size
from edgebf.benchmark.results import Results, Timing
from edgebf.benchmark.run import BATCH, EPOCH_CASES, SIZES, TARGET_FORMATS, TARGET_SIZES, benchmark
from edgebf.benchmark.stopwatch import time_in_turns

ROUNDS = 300
TARGETS = "aarch64", "armv7", "cortex-m55", "cortex-m7", "cortex-m4f", "cortex-m0"
UNTUNED = (7, 1, 10), (19, 3, 10), (37, 9, 10), (100, 3, 10), (300, 9, 20)


def cell(timing: Timing) -> str:
    ratio = f" ({timing.times_peer:.2f}×)" if timing.times_peer else ""  # noqa: RUF001
    return f"{float(f'{timing.cost:.3g}'):,.0f}{ratio}"


def show(results: Results, label: str = "") -> None:
    """A row for each size: the peers, then the cases."""
    timings = (*results.peers, *results.cases)
    for size in dict.fromkeys((t.elements, t.neurons, t.sensors) for t in timings):
        row = [t for t in timings if (t.elements, t.neurons, t.sensors) == size]
        print("<!--", ", ".join(f"{t.name} {t.format}" for t in row), "-->")
        print(f"| {label}{size} |", " | ".join(map(cell, row)), "|", flush=True)


def learnt() -> None:
    """`single-epoch` from weights that are not zero, as after `aim`."""
    for size in map(Size._make, (SIZES[1], SIZES[3], SIZES[5])):
        ours, theirs = cases.single(size, "float32", learnt=1), peers.yardstick(size)
        time_in_turns([ours, theirs], ROUNDS)
        print(tuple(size), f"{theirs.best_ns() / ours.best_ns():.2f}", flush=True)


def targets(names: list[str]) -> None:
    for name in names or TARGETS:
        sizes = TARGET_SIZES[: 1 if name == "cortex-m0" else 2]  # its floats take millions of instructions
        show(benchmark(sizes, ["float32"], only=["single-epoch", "fresh-epoch"], target=name), f"{name} ")
        show(benchmark(sizes[:1], TARGET_FORMATS[1:], only=["fresh-epoch"], target=name), f"{name} ")
        show(benchmark(sizes[-1:], TARGET_FORMATS, only=["tracking-update"], target=name), f"{name} ")


TABLES = {
    "epochs": lambda: show(benchmark(SIZES, ["float32"], only=EPOCH_CASES, rounds=ROUNDS)),
    "formats": lambda: show(
        benchmark(SIZES, ["float32", "float64", "q31", "q15"], only=["fresh-epoch"], rounds=ROUNDS)
    ),
    "tracking": lambda: show(benchmark(only=["tracking-update"], rounds=ROUNDS)),
    "batches": lambda: show(benchmark(SIZES[:2], TARGET_FORMATS, [BATCH], only=["epoch"], rounds=ROUNDS)),
    "untuned": lambda: show(benchmark(UNTUNED, ["float32"], only=EPOCH_CASES, rounds=ROUNDS)),
    "learnt": learnt,
    "targets": lambda: targets(sys.argv[2:]),
}

if __name__ == "__main__":
    TABLES[sys.argv[1]]()
