"""The inference kernel against NumPy."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.firmware_model.export.binding import load_parts
from edgebf.surrogate.export import library_part
from edgebf.surrogate.model import Networks
from edgebf.surrogate.perceptron import Perceptron


@pytest.mark.parametrize(
    ("hidden", "activation", "vector_bytes"),
    [((12, 12, 12), "tanh", None), ((80, 40, 20), "relu", 32), ((7, 17), "tanh", 16), ((3,), "relu", 4)],
)
def test_kernel_matches_numpy(over_ground, hidden, activation, vector_bytes):
    rng = np.random.default_rng(3)
    scales = np.array([85, 0.6]), np.array([85, 0.25])
    networks = [Perceptron.random((2, *hidden), activation, rng).unscaled(*scales, 0, 1) for _ in range(5)]
    surrogate = replace(over_ground.surrogate, networks=Networks(*networks))
    queries = rng.uniform([-170, 0.5], [170, 5], (201, 2)).astype(np.float32)
    answers = np.full((202, 2), 7, np.float32)
    predict = replace(surrogate.kernel, vector_bytes=vector_bytes).function()
    assert predict(surrogate.constants, queries, answers, 201) == 0
    phase, sigma = queries.T
    beam, level, presence = (network.at(abs(phase), sigma / (sigma + 1)) for network in networks[:3])
    assert answers[:-1, 0] == pytest.approx(90 + phase * beam, abs=1e-3)
    assert answers[:-1, 1] == pytest.approx(np.where(presence > 0, level, np.nan), abs=1e-4, nan_ok=True)
    assert (answers[-1] == 7).all()


@pytest.mark.parametrize(
    "query", [(170.1, 2), (-171, 2), (0, 0.49), (0, 5.01), (0, -1), (np.nan, 2), (0, np.inf)]
)
def test_outside_the_trained_range_is_refused(over_ground, query):
    surrogate = over_ground.surrogate
    queries, answers = np.array([(170, 0.5), query, (-170, 5)], np.float32), np.empty((3, 2), np.float32)
    assert surrogate.kernel.function()(surrogate.constants, queries.ravel(), answers.ravel(), 3) == 1
    assert np.isnan(answers).tolist() == [[False] * 2, [True] * 2, [False] * 2]
    with pytest.raises(InputError, match="trained range"):
        surrogate.predict(*queries.T)


def test_arguments_broadcast(over_ground):
    beam, _ = over_ground.surrogate.predict([[-40], [0], [40]], [1, 2])
    assert beam + beam[::-1] == pytest.approx(np.full((3, 2), 180))
    assert over_ground.surrogate.predict([], 1).beam_deg.shape == (0,)


def test_a_copy_predicts_the_same(over_ground):
    expected = over_ground.surrogate.predict([0, 80], 4)
    for twin in (copy.deepcopy(over_ground.surrogate), pickle.loads(pickle.dumps(over_ground.surrogate))):
        assert np.array_equal(twin.predict([0, 80], 4), expected, equal_nan=True)
        assert twin.constants.ctypes.data % 64 == 0


@pytest.mark.parametrize("target", [(np.nan, -5), (100, np.nan), (np.inf, -5)])
def test_the_inverse_networks_refuse_what_is_not_finite(over_ground, target):
    with pytest.raises(InputError, match="finite"):
        over_ground.surrogate.invert(*target)


def test_c_library_agrees_with_python(over_ground, model_file, program):
    program("cc")
    library = load_parts([library_part(model_file)])
    queries = np.random.default_rng(4).uniform([-170, 0.5], [170, 5], (1000, 2)).astype(np.float32)
    expected = np.column_stack(over_ground.surrogate.predict(*queries.T))
    queries[0, 1], expected[0] = 6, np.nan
    answers = np.empty_like(queries)
    pointers = (library.ffi.from_buffer("float[]", array) for array in (queries, answers))
    assert library.c.edgebf_surrogate_predict(*pointers, len(queries)) == 1
    assert answers == pytest.approx(expected, abs=1e-3, nan_ok=True)
