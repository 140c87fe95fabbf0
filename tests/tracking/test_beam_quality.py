"""What the default controller achieves on the reference pass, and with one thing changed at a time."""

import numpy as np
import pytest

from edgebf.calibration import calibrate
from edgebf.scenario import load_scenario
from edgebf.tracking import track


@pytest.fixture(scope="module")
def fly(data):
    reference = load_scenario(data / "reference.json")
    return lambda changes: track(reference.replace({"metrics_hz": 1, **changes}))


def median_error(columns):
    return np.median(columns["pattern_error_db"])


@pytest.mark.parametrize("seed", range(1, 6))
def test_reference_pass(fly, seed):
    steps = fly({"seed": seed, "metrics_hz": 10}).steps
    assert steps["sidelobe_db"].max() <= -28.5
    assert median_error(steps) <= -41
    assert steps["gain_loss_db"].max() <= 0.1
    assert steps["pointing_error_deg"].max() <= 0.25
    assert np.median(steps["eirp_loss_db"]) <= 0.5
    slow = fly({"seed": seed, "update_hz": 1}).steps
    assert slow["sidelobe_db"].max() <= -25
    assert median_error(slow) <= -33


@pytest.mark.parametrize(
    "changes",
    [
        {"array.rows": 4, "array.columns": 4},
        {"array.rows": 32, "array.columns": 32, "metrics_hz": 0.2},
        {"array": {"layout": "circle", "elements": 16}, "beam": {}},
        {"array": {"layout": "line", "elements": 16}},
        {"array.element": "cosine"},
        {"update_hz": 100},
        {"amplifier.backoff_db": 3},
        {"impairments.coupling_db": -15},
        {"impairments.phase_deg": 40},
        {"feedback.snr_db": 20},
        {"feedback.delay_updates": 20},
        {"beamformer.weights": {"kind": "adar1000"}},
    ],
    ids=str,
)
def test_defaults_gain_5_db_and_raise_no_sidelobe(fly, changes):
    result = fly(changes)
    assert median_error(result.steps) <= median_error(result.open_loop) - 5
    assert result.steps["sidelobe_db"].max() <= result.open_loop["sidelobe_db"].max()
    assert np.median(result.steps["eirp_loss_db"]) <= 2


@pytest.mark.parametrize("snr_db", [-10, 5])
def test_useless_feedback_does_no_harm(fly, snr_db):
    result = fly({"feedback.snr_db": snr_db})
    assert median_error(result.steps) <= median_error(result.open_loop) + 0.2


@pytest.mark.parametrize(
    ("changes", "loss_db"),
    [
        ({"beamformer.format": "q31"}, 0.3),
        ({"beamformer.format": "q15"}, 1),
        ({"feedback.outlier_fraction": 0.01}, 1),
        ({"feedback.phase_drift_deg_s": 1}, 1),
    ],
    ids=str,
)
def test_cost_of_fixed_point_and_of_a_poor_receiver(fly, changes, loss_db):
    plain, changed = fly({}).steps, fly(changes).steps
    assert median_error(changed) <= median_error(plain) + loss_db
    assert changed["sidelobe_db"].max() <= plain["sidelobe_db"].max() + loss_db


def test_a_dropout_is_never_worse_than_open_loop_and_heals(fly):
    plain, result = fly({}).steps, fly({"feedback.dropouts": [{"at_s": 100, "duration_s": 20}]})
    error = result.steps["pattern_error_db"]
    assert (error < result.open_loop["pattern_error_db"] - 5).all()
    assert error[119] > plain["pattern_error_db"][119] + 5
    assert np.mean(error[140:160] - plain["pattern_error_db"][140:160]) < 1


def test_failed_elements_raise_no_lobe_above_open_loops(fly):
    result = fly({"impairments.failures": [{"element": [3, 3]}, {"element": [1, 5]}]})
    after = result.steps["seconds"] > 140
    assert result.steps["sidelobe_db"].max() <= result.open_loop["sidelobe_db"].max() + 0.5
    assert np.median((result.steps["sidelobe_db"] - result.open_loop["sidelobe_db"])[after]) < -1


def test_a_dead_element_does_not_take_the_others_power(fly):
    changes = {"array": {"layout": "line", "elements": 6}, "impairments.dead_elements": [0]}
    assert np.median(fly(changes).steps["eirp_loss_db"]) < 1


def test_feedback_leaves_a_good_calibration_alone_and_mends_a_stale_one(data):
    scenario = load_scenario(data / "reference.json").replace({"metrics_hz": 1})
    network = calibrate(scenario).network

    def errors(changes):
        flown = (scenario.replace({"feedback.sensors": sensors, **changes}) for sensors in (0, 10))
        return [median_error(track(each, network=network).steps) for each in flown]

    without, with_feedback = errors({})
    assert with_feedback <= without + 0.2
    without, with_feedback = errors({"impairments.temperature": {}})
    assert with_feedback < min(without - 5, -41)


@pytest.mark.parametrize("name", ["float32", "q15"])
@pytest.mark.parametrize(("changes", "most_db"), [({}, -62), ({"amplifier.backoff_db": 2.5}, -58)])
def test_sky_feedback_deepens_a_null(fly, name, changes, most_db):
    """With no probes in the null, and nothing to make up for the drive limit, it is -58 and -35 dB."""
    result = fly({"beam.nulls": [{"sidelobe": "highest"}], "beamformer.format": name, **changes})
    assert np.median(result.steps["null_depth_db"]) <= most_db


def test_a_dead_elements_correction_earns_no_trust_for_the_others(fly):
    """In deep noise, all that is learnt of the sound elements is a smear of the dead one's error."""
    hardware = {"amplifier.model": "linear", "impairments": {"dead_elements": [5]}}
    feedback = {"feedback.sensors": 2, "feedback.snr_db": 20, "feedback.warmup_epochs": 0}
    rises = []
    for seed in range(1, 6):
        result = fly({"array.rows": 4, "array.columns": 4, "seed": seed, **hardware, **feedback})
        rises.append(result.steps["sidelobe_db"].max() - result.open_loop["sidelobe_db"].max())
    assert np.mean(rises) <= 2.5  # 3.6 dB if it does
