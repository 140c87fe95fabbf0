"""Times of the solver beside nec2c on the same deck, and of the data set, training, inference and design."""

import resource
import subprocess
import time

import numpy as np
import pytest

from edgebf.surrogate.cut import Cut
from edgebf.surrogate.dataset import paper_dataset
from edgebf.surrogate.design import design_excitation
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.interchange import nec_deck
from edgebf.surrogate.solver import solve_array
from edgebf.surrogate.training import train_surrogate

MODELS = [(16, None), (32, None), (16, 75), (32, 75)]
BATCH = 100_000


def cpu_seconds():
    """Of this process and its children, so that more cores or other work change neither side's time."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


pytestmark = pytest.mark.benchmark(timer=cpu_seconds)


@pytest.fixture(scope="module")
def surrogate():
    return train_surrogate(DipoleArray(), epochs=30).surrogate


@pytest.mark.parametrize(("elements", "reflector"), [*MODELS, (160, None), (160, 75)])
def test_all_ports(benchmark, elements, reflector):
    """Every port's currents and x-z cut."""
    Cut(solve_array(DipoleArray(1)))
    array = DipoleArray(elements, reflector)
    cut = benchmark.pedantic(lambda: Cut(solve_array(array)), rounds=5 if elements < 100 else 1)
    assert len(cut.fields) == elements


@pytest.mark.parametrize(("elements", "reflector"), MODELS)
def test_all_ports_nec2c(benchmark, tmp_path, elements, reflector):
    """One factorisation serves all ports. Its cuts have three points, so that printing costs it little."""
    deck = nec_deck(DipoleArray(elements, reflector), np.eye(elements), step_deg=180 if reflector else 90)
    (tmp_path / "in.nec").write_text(deck)
    command = ["nec2c", "-i", "in.nec", "-o", "out.txt"]
    benchmark.pedantic(
        subprocess.run, (command,), {"cwd": tmp_path, "check": True}, rounds=1 if reflector else 3
    )
    output = (tmp_path / "out.txt").read_text()
    assert (output.count("RADIATION PATTERNS"), output.count("MATRIX TIMING")) == (elements, 1)


@pytest.mark.parametrize("elements", [16, 32])
def test_whole_dataset(benchmark, elements):
    """From the geometry to 3,410 answers."""
    grid = benchmark.pedantic(lambda: paper_dataset(Cut(solve_array(DipoleArray(elements)))), rounds=5)
    assert grid.beam_deg.size == 3410


def test_training(benchmark):
    training = benchmark.pedantic(train_surrogate, (DipoleArray(),), rounds=1)
    assert training.accuracy.test.beam_deg.rmse < 0.05


def test_inference_of_100000(benchmark, surrogate):
    queries = np.random.default_rng(0).uniform([-170, 0.5], [170, 5], (BATCH, 2)).T
    assert benchmark.pedantic(surrogate.predict, tuple(queries), rounds=20).beam_deg.size == BATCH


def test_design(benchmark, surrogate):
    assert benchmark.pedantic(design_excitation, (surrogate, 120, -4), rounds=10, warmup_rounds=1).reached
