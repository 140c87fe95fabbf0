"""The Kalman rule's kernels against its statement in NumPy, and what its figures claim."""

from dataclasses import replace

import numpy as np
import pytest
from sky_oracle import Rule

from edgebf import Controller, Design, Settings
from edgebf.firmware_model.design import drive_limit
from edgebf.firmware_model.network import hidden_layer, output

ELEMENTS = 19  # no multiple of any lane count
RANDOM = np.random.default_rng(5)
POSITIONS = np.column_stack([*np.divmod(np.arange(ELEMENTS), 5), np.zeros(ELEMENTS)]) / 2
DESIGN = Design(POSITIONS, np.linspace(0.5, 1, ELEMENTS) + 0j)
ERRORS = np.exp(0.08 * RANDOM.normal(size=ELEMENTS) + 0.1j * RANDOM.normal(size=ELEMENTS))
MIXING = np.eye(ELEMENTS) + 0.01 * RANDOM.normal(size=(ELEMENTS, 2 * ELEMENTS)).view(complex)


def boresight(update):
    """Standing, then moving, with a jump every 100 updates."""
    angle = max(update - 40, 0) * 0.004 + 2 * (update // 100)
    return np.array([0.6 * np.cos(angle), 0.6 * np.sin(angle), 0.8])


def measured(currents, probes, random, snr_db=45, errors=ERRORS, mixing=MIXING):
    field = np.exp(2j * np.pi * probes @ POSITIONS.T) @ mixing @ (errors * currents) / DESIGN.nominal.sum()
    noise = random.normal(0, 10 ** (-snr_db / 20) / 2**0.5, 2 * len(probes)).view(complex)
    return 0.9 * np.exp(0.7j) * field + noise


def fly(controller, updates, aim=boresight, **plant):
    random = np.random.default_rng(0)
    for update in range(updates):
        controller.point(aim(update))
        controller.update(measured(*controller.currents(), random, **plant))
    return controller


def darkest(direction):
    """The two of some thousand directions in which the taper radiates least."""
    u, v = np.random.default_rng(2).uniform(-0.7, 0.7, (2, 2000))
    sky = np.column_stack([u, v, np.sqrt(1 - u * u - v * v)])
    return sky[abs(np.exp(2j * np.pi * (sky - direction) @ POSITIONS.T) @ DESIGN.nominal).argsort()[:2]]


@pytest.mark.parametrize(
    ("algorithm", "backoff_db", "nulls"),
    [("cmm-rbf", 10, 0), ("cmm-rbf", 1, 0), ("nlms", 10, 0), ("cmm-rbf", 10, 2), ("cmm-rbf", 1, 2)],
)
def test_the_kernels_follow_the_equations(algorithm, backoff_db, nulls):
    design = replace(DESIGN, backoff_db=backoff_db, nulls=nulls)
    settings = Settings(algorithm, format="float64")
    controller, random = Controller(design, settings), np.random.default_rng(1)
    rule = Rule(POSITIONS, design.nominal, drive_limit(design, settings), controller.sizes.neurons)
    for update in range(400):
        controller.point(boresight(update))
        if nulls:  # where the taper itself is nearly dark, so that the nominal weights can stay as they are
            rule.nulls = darkest(boresight(update))
            controller.protect(rule.nulls)
        currents, probes = controller.currents()
        np.testing.assert_allclose(currents, rule.currents(boresight(update)), atol=1e-6)
        changed = ERRORS * np.where(np.arange(ELEMENTS) == 3, 1 + 0.3j * (update > 250), 1)
        readings = measured(currents, probes, random, errors=changed)
        if 300 <= update < 340:
            readings[2], readings[7] = 0.5 * readings[0], rule.last[7]
        controller.update(readings)
        rule.update(probes, readings)
        if update == 339:
            assert [q for q, count in sorted(rule.suspicion.items()) if count > 10] == [2, 7]
    assert abs(rule.c).max() > 0.1
    np.testing.assert_allclose(controller.layout["covariance"].read(controller.state), rule.S, atol=1e-9)


@pytest.mark.parametrize("snr_db", [16, 40, 60])
@pytest.mark.parametrize("told_db", [0, 300])
def test_it_measures_its_own_noise_whatever_it_is_told(snr_db, told_db):
    controller = fly(Controller(replace(DESIGN, snr_db=told_db)), 1500, snr_db=snr_db)
    assert controller.estimate()["snr_db"] == pytest.approx(snr_db, abs=0.6)


def test_the_stated_uncertainty_is_near_the_true_error():
    network = fly(Controller(DESIGN), 6000, mixing=np.eye(ELEMENTS)).network()
    flown = np.array([boresight(k) for k in range(0, 6000, 50)])
    radiated = ERRORS * (DESIGN.nominal + output(network, flown))
    common = radiated @ DESIGN.nominal / (DESIGN.nominal @ DESIGN.nominal)
    error = np.mean(abs(radiated / common[:, None] - DESIGN.nominal) ** 2)
    phi = hidden_layer(network, flown)
    stated = np.mean(np.sum(phi @ network.covariance * phi, axis=1))
    assert error / 2 < stated < 3 * error
    assert network.uncertainty > stated  # it also covers the sky that was not flown


@pytest.mark.parametrize("name", ["float32", "q15"])
def test_perfect_hardware_is_left_exactly_alone(name):
    controller, random = Controller(DESIGN, Settings(format=name)), np.random.default_rng(3)
    for update in range(1500):
        controller.point(boresight(update))
        currents, probes = controller.currents()
        ideal = DESIGN.nominal * np.exp(-2j * np.pi * POSITIONS @ boresight(update))
        np.testing.assert_allclose(currents, ideal, atol=1e-3)
        controller.update(measured(currents, probes, random, snr_db=25, errors=1, mixing=np.eye(ELEMENTS)))
    assert controller.status()["mode"] == "open_loop"
    assert not controller.network().weights.any()


@pytest.mark.parametrize("name", ["float32", "q15"])
def test_the_covariance_stays_symmetric_and_positive_under_a_standing_beam(name):
    controller = Controller(DESIGN, Settings(format=name))
    controller.point(boresight(0))
    for _ in range(100_000):
        controller.epoch()
    covariance = controller.layout["covariance"].read(controller.state)
    np.testing.assert_array_equal(covariance, covariance.T)
    assert np.linalg.eigvalsh(covariance)[0] > -1e-9


def test_a_saved_network_goes_on_where_it_stopped():
    first = fly(Controller(DESIGN), 3000)
    second = Controller(DESIGN, network=first.network())
    second.point(boresight(2999))
    np.testing.assert_allclose(second.currents()[0], first.currents()[0], atol=1e-5)
    np.testing.assert_allclose(second.network().covariance, first.network().covariance, atol=1e-7)


@pytest.mark.parametrize("late", [1, 2, 3, 7, 20, 64])
def test_a_delay_that_it_was_not_told_leaves_open_loop(late):
    controller, random = Controller(DESIGN), np.random.default_rng(late)
    on_the_way = [np.full(DESIGN.sensors, np.nan)] * late
    for _ in range(1000):
        currents, probes = controller.currents()
        np.testing.assert_allclose(currents, DESIGN.nominal, atol=1e-6)
        on_the_way.append(measured(currents, probes, random))
        controller.update(on_the_way.pop(0))
        assert controller.status()["mode"] != "track"
    assert controller.status()["mode"] == "fault"


def test_one_sensor_teaches_nothing_and_is_not_called_tracking():
    assert fly(Controller(replace(DESIGN, sensors=1)), 400).status()["mode"] == "hold"


@pytest.mark.parametrize(("sensors", "nulls", "looks"), [(10, 2, 100), (2, 1, 30), (10, 0, 0)])
def test_each_null_that_is_set_is_looked_into(sensors, nulls, looks):
    controller, given = Controller(replace(DESIGN, sensors=sensors, nulls=2)), darkest(boresight(0))
    controller.point(boresight(0))
    controller.protect(given * (np.arange(2) < nulls)[:, None])
    probes = np.concatenate([controller.currents()[1] for _ in range(200)])
    np.testing.assert_allclose(np.linalg.norm(probes, axis=1), 1, atol=1e-5)
    counts = [np.isclose(probes, null, atol=1e-6).all(axis=1).sum() for null in given]
    assert min(counts[:nulls], default=0) >= looks
    assert not any(counts[nulls:])
