"""The map from currents to readings, against the plain sum that defines it."""

import numpy as np
import pytest

from edgebf.calibration import Measurements
from edgebf.calibration.fit.probing import Probing


@pytest.mark.parametrize("count", [300, 20])  # most of the beams at most of the probes, or few
@pytest.mark.parametrize("positions", [[0.3, 0.8, 1.3, 1.8, 2.3], [0.0, 0.5], [0.0, 0.5, 1.2, 1.5]])
def test_fields_and_their_adjoint(positions, count):
    random, beams, probes = np.random.default_rng(count), 17, 23

    def phasors(*shape):
        return random.normal(size=(*shape, 2)) @ [1, 1j]

    steering = phasors(probes, 1) * np.exp(2j * np.pi * np.outer(random.uniform(-1, 1, probes), positions))
    currents, slopes = phasors(beams, len(positions)), phasors(count)
    beam, probe = random.integers(beams, size=count), random.integers(probes, size=count)
    zenith = np.tile([0.0, 0.0, 1.0], (probes, 1))
    measurements = Measurements(
        boresights=zenith[:beams], currents=currents, probes=zenith, beam=beam, probe=probe, fields=slopes
    )
    probing, expected = Probing(measurements, steering), np.zeros_like(currents)
    np.testing.assert_allclose(probing.fields(currents), (currents[beam] * steering[probe]).sum(1), atol=1e-5)
    np.add.at(expected, beam, slopes[:, None] * steering[probe].conj())
    np.testing.assert_allclose(probing.adjoint(slopes), expected, atol=3e-5)
