"""Where the controller cannot help, it is no worse than open loop, and its mode says so."""

import numpy as np
import pytest
from random_scenarios import draw, harm_db

from edgebf import Scenario, load_scenario, track


@pytest.fixture(scope="module")
def reference(data):
    return load_scenario(data / "reference.json").replace({"metrics_hz": 1})


def rise_db(result):
    return result.steps["sidelobe_db"].max() - result.open_loop["sidelobe_db"].max()


@pytest.mark.parametrize(
    ("changes", "mode"),
    [
        ({"update_hz": 1, "amplifier.backoff_db": 2}, "track"),
        ({"feedback.gain_db": -20, "feedback.snr_db": 40}, "track"),
        ({"feedback.converter_bits": 4}, "open_loop"),
        (
            {
                "amplifier.model": "rapp",
                "impairments": {"gain_db": 0.3, "phase_deg": 3},
                "feedback.snr_db": 30,
            },
            "track",
        ),
        ({"feedback.snr_db": 20, "beamformer.assumed.snr_db": 30}, "track"),
        ({"feedback.delay_updates": 1, "beamformer.assumed.delay_updates": 0}, "fault"),
        ({"feedback.outlier_fraction": 0.6}, "fault"),
        ({"feedback.snr_db": 0}, "fault"),
    ],
    ids=str,
)
def test_poor_hardware_and_wrong_assumptions(reference, changes, mode):
    result = track(reference.replace(changes))
    assert rise_db(result) <= 0.5
    assert result.controller.status()["mode"] == mode


def test_any_one_dead_element(reference):
    quick = reference.replace({"metrics_hz": 0.2})
    assert max(rise_db(track(quick.replace({"impairments.dead_elements": [k]}))) for k in range(64)) <= 0.5


@pytest.mark.parametrize(
    "seed", [13, 114, 148, 204, 268, 369, 371, 2100, 2275, 2500, 2956, 3846, *range(1, 9)]
)
def test_random_scenarios(seed):
    """Those over 8 once did harm: in deep noise, through garbage, or with errors too large to fit."""
    keys = draw(seed)
    result = track(Scenario.from_dict(keys | {"metrics_hz": keys["update_hz"]} if seed > 2000 else keys))
    assert max(harm_db(result.steps, result.open_loop).values()) <= 1
    assert np.median(result.steps["eirp_loss_db"]) <= 1
