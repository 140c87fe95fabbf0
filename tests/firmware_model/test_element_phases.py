"""A controller that flies a calibrated network steers by a series of phases, in place of a table."""

from dataclasses import replace

import numpy as np
import pytest
from networks import unit_network

from edgebf.antenna import Array
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Settings
from edgebf.firmware_model.network import output
from edgebf.firmware_model.startup import sizes_for, steering_misfit

RANDOM = np.random.default_rng(0)
POSITIONS, TURNED = Array.grid(3, 7).positions_wavelengths, np.exp(2j * np.pi * RANDOM.random(21))
CENTRES, RIPPLE = RANDOM.normal(0, 0.05, (21, 3)), RANDOM.normal(0, 2, (21, 3))


def design(ripple):
    """Elements that are each turned, have their own phase centre, and ripple."""

    def field(k):
        return k[:, 2:] * TURNED * np.exp(2j * np.pi * k @ CENTRES.T + 1j * ripple * np.sin(4 * k @ RIPPLE.T))

    return Design(POSITIONS, np.ones(21, complex), field, sensors=0)


@pytest.mark.parametrize("number_format", ["float32", "q15"])
def test_the_series_steers_as_the_patterns_do_and_calibration_knows_the_rest(number_format):
    smooth, settings, network = design(0.01), Settings(format=number_format), unit_network(21, 5, 1)
    controller = Controller(smooth, settings, network)
    assert controller.layout["pattern"].nbytes <= 7 * 32 * 4
    for boresight in np.array([[[0, 0, 1]], [[0.6, 0, 0.8]], [[-0.48, 0.64, 0.6]]]):
        controller.point(boresight[0])
        steering = np.exp(2j * np.pi * boresight @ POSITIONS.T) * smooth.element_field(boresight)
        exact = np.exp(-1j * np.angle(steering)) * (1 + output(network, boresight))
        ratio = controller.currents()[0] / exact
        assert 0.1 < np.degrees(np.angle(ratio).std()) < 0.7
        np.testing.assert_allclose(ratio, steering_misfit(smooth, settings, boresight), atol=1e-3)


def test_rough_patterns_nulls_and_sky_feedback_keep_the_table():
    for other in (design(0.05), replace(design(0), nulls=1), replace(design(0), sensors=10)):
        assert sizes_for(other, Settings(), None).pattern == "individual"
        assert steering_misfit(other, Settings(), np.eye(3)) == 1


def test_patterns_that_are_rough_only_at_wide_scans_keep_the_table():
    def field(k):  # by 2.6 deg rms at worst, and by 0.6 over the whole scan range
        return np.exp(1j * 0.6 * (k[:, :1] ** 2 + k[:, 1:2] ** 2) ** 8 * np.sin(9 * k @ RIPPLE.T))

    rough = Design(POSITIONS, np.ones(21, complex), field, sensors=0)
    assert sizes_for(rough, Settings(), None).pattern == "individual"
