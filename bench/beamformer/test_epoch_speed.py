"""The cases of `edgebf bench` under pytest-benchmark: `pytest bench/beamformer`.

A call here is several rounds with their resets. `ns_per_epoch` in `extra_info` is the best, without reset.
"""

from functools import partial

import pytest

from edgebf.base.blas import usable_cores
from edgebf.benchmark import cases, flight, peers
from edgebf.benchmark.builds import Absent
from edgebf.benchmark.problem import Size, learnt_batch
from edgebf.benchmark.run import BATCH, FORMATS, LARGE_BATCH, PAPER, SIZES, TRACKING_SIZES, usual_flight

UNTUNED = [Size(elements, neurons, 10) for elements in (7, 19, 37, 100, 300) for neurons in (1, 3, 9)]


def measure(benchmark, maker, group, rounds=20):
    try:
        case = maker()
    except Absent as absence:
        pytest.skip(absence.args[1])
    benchmark.group = group
    benchmark.pedantic(lambda: case.laps.append(case.run(rounds)), rounds=25, warmup_rounds=1)
    benchmark.extra_info["ns_per_epoch"] = case.best_ns()


def label(size):
    return ",".join(map(str, size))


@pytest.mark.parametrize("size", [*SIZES, *UNTUNED], ids=label)
@pytest.mark.parametrize("name", ["epoch", "single-epoch", "fresh-epoch", "yardstick", "tuned"])
def test_one_beam(benchmark, size, name):
    makers = {
        "epoch": partial(cases.fused, size, "float32"),
        "single-epoch": partial(cases.single, size, "float32"),
        "fresh-epoch": partial(cases.fresh, size, "float32"),
        **{peer: partial(peers.in_c, peer, size) for peer in ("yardstick", "tuned")},
    }
    measure(benchmark, makers[name], label(size))


@pytest.mark.parametrize("number_format", FORMATS[1:])
def test_formats(benchmark, number_format):
    measure(benchmark, partial(cases.fused, PAPER, number_format), label(PAPER))


@pytest.mark.parametrize("size", TRACKING_SIZES, ids=label)
@pytest.mark.parametrize(
    "maker", [flight.tracking, *(partial(flight.in_c, x) for x in ("plain-update", "tuned"))]
)
def test_tracking_update(benchmark, size, maker):
    measure(benchmark, partial(maker, usual_flight(size, "float32")), f"update {label(size)}", 5)


@pytest.mark.parametrize("size", SIZES[:2], ids=label)
def test_batch_on_one_core(benchmark, size):
    measure(benchmark, partial(cases.fused, size, "float32", BATCH), f"{BATCH} beams", 1)


@pytest.mark.parametrize("threads", sorted({1, usable_cores()}))
def test_batch_on_every_core(benchmark, threads):
    beams = learnt_batch(PAPER, "float32", beams=LARGE_BATCH, threads=threads)
    measure(benchmark, partial(cases.trained, "batch", PAPER, beams), f"{LARGE_BATCH} beams", 1)


@pytest.mark.parametrize("maker", [cases.from_python, peers.numpy_peer, peers.jax_peer])
def test_from_python(benchmark, maker):
    measure(benchmark, partial(maker, PAPER), "from Python", 5)
