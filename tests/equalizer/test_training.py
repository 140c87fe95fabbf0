"""Each way to learn the states, against the true channel and NumPy's least squares."""

from itertools import product

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.equalizer import Channel, Structure, choose_structure, error_rates, learn_states
from edgebf.equalizer.blind import memberships

THREE = [0.3482, 0.8704, 0.3482]
LINEAR, NONLINEAR = Channel(THREE), Channel(THREE, polynomial=[0, 1, 0.2, -0.1])
QPSK = Channel([0.3 - 0.4j, 1j], modulation="qpsk")


@pytest.mark.parametrize("channel", [LINEAR, QPSK, Channel([1e-6j, 2e-6])])
@pytest.mark.parametrize("method", ["auto", "clustering", "lms", "rls", "blind"])
def test_levels_and_noise_are_learnt(channel, method):
    (symbols, samples), true = channel.transmit(4000, 12), channel.states(12)
    known = symbols[:8] if method == "blind" else symbols
    learnt = learn_states(samples, known, true.taps, method=method, modulation=channel.modulation)
    assert np.mean(np.abs(learnt.levels - true.levels) ** 2) < 0.01 * true.noise_variance
    assert learnt.noise_variance == pytest.approx(true.noise_variance, rel=0.07)


def test_rls_ends_at_the_least_squares_taps_and_keeps_a_given_variance():
    symbols, samples = QPSK.transmit(40, 5)
    taps = np.linalg.lstsq(np.stack([symbols[1:], symbols[:-1]], axis=1), samples[1:])[0]
    learnt = learn_states(samples, symbols, 2, method="rls", modulation="qpsk", noise_variance=0.3)
    np.testing.assert_allclose(learnt.levels, Channel(taps, modulation="qpsk").states(0).levels, atol=1e-6)
    assert learnt.noise_variance == 0.3


def test_memberships_are_the_sum_over_every_sequence():
    states, (_, samples) = LINEAR.states(3), LINEAR.transmit(6, 3)
    expected = np.zeros((6, 8))
    for digits in product((0, 1), repeat=8):
        runs = [digits[k + 2] + 2 * digits[k + 1] + 4 * digits[k] for k in range(6)]
        if digits[2] == 1:
            expected[range(6), runs] += np.exp(-np.sum((samples - states.levels[runs]) ** 2) / states.width)
    shares, _ = memberships(states, samples, np.array([1]))
    np.testing.assert_allclose(shares, expected / expected[0].sum(), atol=1e-12)


@pytest.mark.parametrize("channel", [LINEAR, NONLINEAR])
def test_learnt_and_fixed_point_equalizers_lose_little(channel):
    """Near 1e-3, each must make fewer errors than the known channel's does with that much more noise."""
    options = {"structure": Structure(4, 2), "symbols": 400_000}
    known = error_rates(channel, [15.3, 15.2, 14.5], **options).summary()["errors"]["bayesian"]
    learnt = error_rates(channel, [15.5], routes=["clustering", "blind", "lms", "rls"], **options).summary()
    assert learnt["training_symbols"] == 50 * 64
    assert error_rates(channel, [15.5], format="q15", **options).summary()["errors"]["bayesian"] < known[0]
    errors = learnt["errors"]
    assert errors["clustering"] < known[1] and errors["blind"] < known[2]
    if channel is NONLINEAR:
        assert 5 * errors["clustering"] < min(errors["lms"], errors["rls"])


def test_auto_learns_a_nonlinearity_and_survives_no_noise():
    symbols, samples = NONLINEAR.transmit(100, 150)
    learnt = learn_states(samples, symbols, 3)
    np.testing.assert_allclose(learnt.levels, NONLINEAR.states(0).levels, atol=1e-6)
    assert 50 < learnt.snr_db < 65


@pytest.mark.parametrize("modulation", ["bpsk", "qpsk"])
def test_the_default_structure_fits_every_length_and_reaches_the_main_tap(modulation):
    for taps in range(1, 17 if modulation == "bpsk" else 9):
        for main in (0, taps - 1):
            states = Channel(0.05 + np.eye(taps)[main], modulation=modulation).states(10)
            structure = choose_structure(states)
            assert main <= structure.delay < main + structure.order


SYMBOLS, SAMPLES = LINEAR.transmit(200, 10)


@pytest.mark.parametrize(
    ("learn", "message"),
    [
        (
            lambda: learn_states(SAMPLES, SYMBOLS[:10], 3),
            "10 symbols are too few; auto with 3 taps needs at least 18",
        ),
        (
            lambda: learn_states(SAMPLES, SYMBOLS[:140], 6, method="clustering"),
            "too few for clustering: .* never occur",
        ),
        (lambda: learn_states(SAMPLES, np.resize([1, -1], 200), 3), "too repetitive"),
        (lambda: learn_states(SAMPLES[:50], SYMBOLS, 3), "only 50 for 200"),
        (lambda: learn_states(SAMPLES, SYMBOLS > 0, 3), "one row of numbers"),
        (lambda: learn_states(SAMPLES, SYMBOLS + 1, 3), "BPSK symbols are"),
        (lambda: learn_states(SAMPLES * 0, SYMBOLS, 3), "largest one"),
        (lambda: learn_states(SAMPLES, SYMBOLS, 3, noise_variance=0), "noise variance: 0"),
        (lambda: learn_states(SAMPLES, SYMBOLS * (1 + 1j), 3, modulation="qpsk"), "QPSK needs complex"),
        (lambda: learn_states(SAMPLES, SYMBOLS[:4], 3, method="blind"), "4 symbols are too few"),
        (lambda: learn_states(SAMPLES[:50], SYMBOLS[:8], 3, method="blind"), "50 are too few"),
        (lambda: learn_states(SAMPLES, SYMBOLS[:8], 9, method="blind"), "512 clusters"),
        (lambda: learn_states(np.ones(200), SYMBOLS[:8], 3, method="blind"), "all alike"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(learn, message):
    with pytest.raises(InputError, match=message):
        learn()


def test_an_interferer_is_learnt_without_its_symbols():
    channel, routes = Channel([0.5, 1], cochannel=[0.346, 0.0692]), ["clustering", "blind"]
    errors = error_rates(channel, [25], Structure(2, 0), symbols=100_000, routes=routes).summary()["errors"]
    assert (
        max(errors[route] for route in routes) < 1.1 * errors["bayesian"] < errors["cochannel_as_noise"] / 2
    )
