"""Times of the data set, training, inference and design."""

import time

import numpy as np
import pytest

from edgebf.fullwave.solver import solve_array
from edgebf.surrogate.cut import Cut
from edgebf.surrogate.dataset import paper_dataset
from edgebf.surrogate.design import design_excitation
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.training import train_surrogate

BATCH = 100_000


pytestmark = pytest.mark.benchmark(timer=time.process_time)


@pytest.fixture(scope="module")
def surrogate():
    return train_surrogate(DipoleArray(), epochs=30).surrogate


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
