"""Levenberg-Marquardt, and the networks that it gives."""

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.surrogate.dataset import random_dataset
from edgebf.surrogate.fit import Examples, Recipe, damped_steps, fit_network
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.perceptron import Perceptron
from edgebf.surrogate.training import train_surrogate


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_jacobian_matches_finite_differences(activation):
    rng = np.random.default_rng(0)
    network = Perceptron.random((2, 5, 4), activation, rng)
    inputs, scales = rng.uniform(-1, 1, (2, 9)), rng.uniform(1, 2, 9)
    jacobian = network.jacobian(inputs, scales)
    steps = 1e-6 * np.eye(len(jacobian))
    slopes = [(network.moved(step)(inputs) - network.moved(-step)(inputs)) / 2e-6 for step in steps]
    assert jacobian == pytest.approx(slopes * scales, abs=1e-5)


@pytest.mark.parametrize(("weights", "samples"), [(6, 20), (20, 6)])
def test_step_is_damped_least_squares_in_either_space(weights, samples):
    rng = np.random.default_rng(0)
    jacobian, errors = rng.normal(size=(weights, samples)), rng.normal(size=samples)
    stacked = np.vstack([jacobian.T, 0.5 * np.eye(weights)])
    expected = np.linalg.lstsq(stacked, np.append(-errors, np.zeros(weights)))[0]
    assert damped_steps(jacobian, errors)(0.25) == pytest.approx(expected, abs=1e-6)


def test_early_stopping_keeps_the_network_from_learning_noise():
    rng = np.random.default_rng(0)
    inputs, fresh = rng.uniform(0, 100, (2, 2, 300))
    examples = Examples(inputs, inputs[0] / 10 + rng.normal(0, 0.5, 300), np.ones(300), np.inf)
    network, history = fit_network(examples, Recipe((20, 20), "tanh", 300, 25, 1, 3), rng, lambda done: None)
    assert len(history) == history[:, 1].argmin() + 26
    assert np.std(network.at(*fresh) - fresh[0] / 10) < 0.25


def test_forward_networks_match_the_solver_between_the_grid_points(trained):
    truth = random_dataset(trained.cut, 4000, 5, np.random.default_rng(99))
    beam, sidelobe = trained.surrogate.predict(truth.phase_deg, truth.sigma)
    errors = np.sqrt(np.mean(np.square([beam - truth.beam_deg, sidelobe - truth.sidelobe_dbi]), axis=1))
    assert (errors < [0.05, 0.1]).all()
    reported = trained.accuracy.test
    assert errors == pytest.approx([reported.beam_deg.rmse, reported.sidelobe_dbi.rmse], rel=0.5)


def test_no_sidelobe_is_an_answer(over_ground):
    truth = random_dataset(over_ground.cut, 4000, 5, np.random.default_rng(99))
    absent = np.isnan(over_ground.surrogate.predict(truth.phase_deg, truth.sigma).sidelobe_dbi)
    assert absent.mean() > 0.1
    assert np.mean(absent != np.isnan(truth.sidelobe_dbi)) < 0.01


def test_paper_network_has_the_papers_shape():
    training = train_surrogate(DipoleArray(4, None), network="paper", epochs=2)
    beam = training.surrogate.networks.beam
    assert (sum(layer.size for layer in beam.layers), beam.activation) == (4321, "relu")
    assert training.accuracy.test.beam_deg.rmse < 3


@pytest.mark.parametrize(
    "option", [{"network": "huge"}, {"epochs": 0}, {"extra_points": -1}, {"max_sigma": np.nan}, {"seed": -1}]
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        train_surrogate(DipoleArray(), **option)
