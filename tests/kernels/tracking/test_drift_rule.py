"""The kernels of built-in feedback against their statement in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from built_in_oracle import DriftRule

from edgebf import Controller, Design, Network, Settings
from edgebf.firmware_model.design import Baseline

ELEMENTS = 19  # no multiple of any lane count
POSITIONS = np.column_stack([*np.divmod(np.arange(ELEMENTS), 5), np.zeros(ELEMENTS)]) / 2
NOMINAL = np.linspace(0.3, 0.6, ELEMENTS) + 0j


@pytest.mark.parametrize(("probes", "snr_db", "seed"), [(4, 40, 1), (4, 25, 2), (1, 40, 3)])
def test_the_kernels_follow_the_equations(probes, snr_db, seed):
    """Channels drift, the receivers' gains turn, a probe freezes for a while, and then channel 3 fails."""
    random = np.random.default_rng(seed)
    paths = random.uniform(0.5, 1, (probes, ELEMENTS)) * np.exp(7j * random.random((probes, ELEMENTS)))
    drift = random.normal(0, 0.1, 2 * ELEMENTS).view(complex)
    network = replace(Network.blank(ELEMENTS, np.zeros((0, 2)), 1.0), baseline=Baseline(None, paths, 0.5))
    design = Design(POSITIONS, NOMINAL, sensors=probes, built_in=True)
    controller, rule = Controller(design, Settings(format="float64"), network), DriftRule(paths)
    for update in range(1200):
        np.testing.assert_allclose(controller.currents()[0], NOMINAL * rule.compensation, atol=1e-5)
        gains = np.exp(drift * min(update / 300, 1)) * ((np.arange(ELEMENTS) != 3) | (update < 800))
        slot, receivers = (
            controller.slot() / 0.5,
            0.7 * np.exp(1j * (1 + np.arange(probes)) * (1 + update / 900)),
        )
        readings = receivers * (paths @ (gains * slot)) / ELEMENTS**0.5
        readings += random.normal(0, 10 ** (-snr_db / 20) / 3, 2 * probes).view(complex)
        if 400 <= update < 480:
            readings[0] = rule.probes[0].last
        controller.update(readings)
        rule.update(slot, readings)
        assert list(controller.failed_probes()) == [q for q, each in enumerate(rule.probes) if each.named]
        if update == 479:
            assert rule.probes[0].named
    assert list(controller.failures()) == rule.failed == [3]
    assert np.delete(abs(rule.compensation - 1), 3).max() > 0.1
    assert controller.layout["covariance"].read(controller.state)[0, 0] == pytest.approx(rule.v, rel=1e-4)
