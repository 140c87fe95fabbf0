"""Each element's unknown error in each chip state."""

import numpy as np
import pytest
from chip_models import given_by
from plant_cases import plant

from edgebf.base.errors import InputError

ERRORS = {"state_gain_db": 0.3, "state_phase_deg": 2}


def factors(kind, codes, seed=1, disturbed=0.0):
    built = plant(
        amplifier={"model": "linear"}, impairments=ERRORS, beamformer={"weights": {"kind": kind}}, seed=seed
    )
    codes = np.repeat(np.array(codes).T[:, :, None], built.array.elements, axis=2)
    currents = given_by(built.settings.weights, codes) + disturbed
    return built.radiate(currents) / (built.drive * currents)


@pytest.mark.parametrize("kind", ["polar", "adar1000", "iq"])
def test_errors_are_fixed_independent_and_of_the_stated_size(kind):
    codes = np.indices((64, 12)).reshape(2, -1)
    found = factors(kind, codes)
    assert np.std(20 * np.log10(np.abs(found))) == pytest.approx(0.3, rel=0.03)
    assert np.std(np.angle(found, deg=True)) == pytest.approx(2, rel=0.03)
    errors = np.log(found).reshape(64, 12, -1)
    others = [np.roll(errors, 1, axis) for axis in range(3)] + [np.log(factors(kind, codes, seed=2))]
    for other in others:
        assert abs(np.vdot(errors, other)) < 0.03 * np.vdot(errors, errors).real
    # A fixed-point controller's currents are a little off their states, which must not change the draw.
    for disturbed in (3e-4 + 3e-4j, -3e-4 - 3e-4j):
        assert factors(kind, codes, disturbed=disturbed) == pytest.approx(found)


def test_state_errors_need_a_chip():
    with pytest.raises(InputError, match="need a chip"):
        plant(impairments=ERRORS)
