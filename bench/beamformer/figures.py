"""Prints the tables of docs/benchmarks.md. Name one: `python bench/beamformer/figures.py epochs`.

epochs, formats, tracking and batches time this processor, in a few minutes each. `avx2 epochs` leaves AVX-512
unused. `targets`, `fixed` and `growth` count instructions on the processors that are named after them.
"""

import os
import sys
from dataclasses import replace

from llvmlite import binding

if "avx2" in sys.argv:  # before Numba reads it
    sys.argv.remove("avx2")
    features = binding.get_host_cpu_features()
    os.environ["NUMBA_CPU_FEATURES"] = ",".join(
        "-+"[present and not name.startswith(("avx512", "avx10"))] + name
        for name, present in features.items()
    )

import numpy as np

from edgebf import Network, Plant, build_array
from edgebf.base.progress import silent
from edgebf.benchmark import counted, terminal
from edgebf.benchmark.problem import Size
from edgebf.benchmark.results import Results, Timing
from edgebf.benchmark.run import (
    BATCH,
    SIZES,
    TARGET_FORMATS,
    TARGET_SIZES,
    benchmark,
    service,
    tracking_scenario,
)
from edgebf.firmware_model.spiral import sunflower
from edgebf.plant.probes import record_baseline

ROUNDS = 300
EPOCHS = "single-epoch", "fresh-epoch"


def cell(timing: Timing) -> str:
    ratios = [f"{x:.2f}×" for x in (timing.times_plain, timing.times_peer) if x]  # noqa: RUF001
    return f"{float(f'{timing.cost:.3g}'):,.0f}" + f" ({', '.join(dict.fromkeys(ratios))})" * bool(ratios)


def show(results: Results, label: str = "") -> None:
    """A row for each size: the peers, then the cases, with their speed against plain C and the best C."""
    for size in dict.fromkeys(t.size for t in results.timings):
        row = [t for t in (*results.peers, *results.cases) if t.size == size]
        print("<!--", ", ".join(f"{t.name} {t.format}" for t in row), "-->")
        print(f"| {label} {size} |", " | ".join(map(cell, row)), "|", flush=True)


def targets(name: str) -> None:
    show(benchmark(TARGET_SIZES, ["float32"], only=["single-epoch", "tracking-update"], target=name), name)


def fixed(name: str) -> None:
    show(benchmark(TARGET_SIZES[:1], TARGET_FORMATS, only=["fresh-epoch"], target=name), name)


def growth(name: str) -> None:
    """A terminal's update on larger grids, with 64 random neurons in place of a calibrated network."""
    for side in (8, 16, 32):
        corners = [[x * (side + 2) / 4, y * (side + 2) / 4, 1] for x in (1, -1) for y in (1, -1)]
        scenario = tracking_scenario(Size(side**2, 64, 4), "float32").replace(
            {
                "beam": {"taper": "chebyshev", "sidelobe_db": -30, "optimise": True},
                "amplifier": {"model": "rapp", "backoff_db": 6},
                "feedback": {"kind": "probes", "positions_wavelengths": corners, "snr_db": 40},
                "beamformer.weights": {"kind": "polar"},
            }
        )
        network = replace(
            Network.blank(side**2, sunflower(64, 1.0), 0.4),
            weights=np.random.default_rng(0).normal(0, 0.005, (side**2, 64, 2)) @ [1, 1j],
            baseline=record_baseline(Plant(scenario, build_array(scenario))),
        )
        flights = [
            service(scenario.replace({"beamformer.format": x}), 4, network) for x in ("float32", "q15")
        ]
        jobs = [lambda emulator, each=each: terminal.counted(emulator, each) for each in flights]
        show(counted.count_instructions(name, jobs, silent), name)


TIMED = {
    "epochs": lambda: benchmark(SIZES, ["float32"], only=EPOCHS, rounds=ROUNDS),
    "formats": lambda: benchmark(
        SIZES[1::2], ["float32", "float64", "q31", "q15"], only=EPOCHS[1:], rounds=ROUNDS
    ),
    "tracking": lambda: benchmark(only=["tracking-update"], rounds=ROUNDS),
    "batches": lambda: benchmark(SIZES[1:2], ["float32", "q15"], [BATCH], only=["epoch"], rounds=ROUNDS),
}

if __name__ == "__main__":
    table, *names = sys.argv[1:]
    if table in TIMED:
        show(TIMED[table]())
    for target in names:
        {"targets": targets, "fixed": fixed, "growth": growth}[table](target)
