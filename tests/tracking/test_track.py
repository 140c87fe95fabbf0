"""Flying a pass from Python."""

import tracemalloc

import brute_force
import numpy as np
import pytest
from small_pass import small
from threadpoolctl import threadpool_info, threadpool_limits

from edgebf.base.errors import InputError
from edgebf.metrics import METRICS
from edgebf.outputs import write_track
from edgebf.plant import Plant
from edgebf.scenario.goals import Metric
from edgebf.tracking import itinerary, track

PERFECT = {"amplifier": {"model": "linear"}, "impairments": {}, "beamformer": {"algorithm": "open-loop"}}


def test_every_metric_can_be_required():
    assert set(METRICS) == set(Metric.__args__)


def test_feedback_beats_open_loop_without_turning_the_power_down():
    summary = track(small()).summary()
    assert summary["pattern_error_db"]["median"] < summary["open_loop"]["pattern_error_db"]["median"] - 15
    assert abs(summary["eirp_loss_db"]["median"]) < 0.5


def test_a_perfect_array_radiates_the_ideal_beam():
    result = track(small(**PERFECT), keep_beams=True)
    np.testing.assert_allclose(result.beams.radiated, result.beams.ideal, atol=1e-5)
    np.testing.assert_allclose(result.beams.commanded, result.beams.ideal, atol=1e-5)
    assert abs(result.beams.ideal).max() == pytest.approx(10 ** (-10 / 20))
    assert result.steps["pattern_error_db"].max() < -90


@pytest.mark.parametrize("weights", [{}, {"weights": {"kind": "polar", "phase_bits": 3}}])
def test_the_open_loop_beside_a_run_is_the_open_loop_algorithm(weights):
    result = track(small(beamformer={"algorithm": "open-loop", **weights}))
    for name in ("eirp_loss_db", "sidelobe_db", "pattern_error_db", "pointing_error_deg"):
        np.testing.assert_allclose(result.steps[name], result.open_loop[name], atol=0.01)


def test_a_step_is_scored_before_its_measurements_are_learnt():
    result = track(small(feedback={"warmup_epochs": 0}))
    tracked, plain = result.steps["pattern_error_db"], result.open_loop["pattern_error_db"]
    assert tracked[0] == pytest.approx(plain[0], abs=0.01)
    assert tracked[-1] < plain[-1] - 5


def test_an_error_of_attitude_costs_pointing_and_gain():
    steps = track(small(**PERFECT, mount={"yaw_error_deg": 5})).steps
    chord = np.cos(np.radians(steps["elevation_deg"])) * np.sin(np.radians(2.5))
    np.testing.assert_allclose(steps["pointing_error_deg"], 2 * np.degrees(np.arcsin(chord)), atol=0.01)
    assert steps["gain_loss_db"].min() > 0.05


def test_the_held_error_is_the_way_that_the_satellite_goes_in_one_update():
    result = track(small(**PERFECT, update_hz=1), keep_beams=True)
    target = result.beams.boresight
    moved_deg = np.degrees(np.arccos((target[1:] * target[:-1]).sum(axis=1)))
    np.testing.assert_allclose(result.steps["held_pointing_error_deg"][:-1], moved_deg, atol=0.01)


@pytest.mark.parametrize(
    ("update_hz", "metrics_hz", "updates", "seconds"),
    [
        (1, None, 5, [0, 1, 2, 3, 4]),
        (100, 0.5, 401, [0, 2, 4]),
        (2.5, 1, 11, [0, 1.2, 2, 3.2, 4]),
        (0.1, None, 1, [0]),
    ],
)
def test_steps_are_scored_at_the_rate_asked_for(update_hz, metrics_hz, updates, seconds):
    result = track(small(update_hz=update_hz, metrics_hz=metrics_hz))
    assert result.updates == result.controller.status()["excitations"] - 300 == updates
    assert result.steps["seconds"] == pytest.approx(seconds)


def test_the_length_of_a_leg_changes_nothing(monkeypatch):
    scenario = small(update_hz=100, metrics_hz=0.7, beam={"nulls": [{"theta_deg": 20, "phi_deg": 30}]})
    whole = track(scenario, keep_beams=True)
    monkeypatch.setattr(itinerary, "CURRENTS_PER_LEG", 1)
    pieces = track(scenario, keep_beams=True)
    np.testing.assert_allclose(pieces.beams.radiated, whole.beams.radiated, atol=1e-6)
    np.testing.assert_allclose(pieces.steps["null_depth_db"], whole.steps["null_depth_db"], atol=0.05)


def test_memory_does_not_grow_with_updates_that_are_not_scored():
    def peak_bytes(update_hz):
        tracemalloc.start()
        track(small(update_hz=update_hz, metrics_hz=1))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    track(small())
    assert peak_bytes(50_000) < 1.2 * peak_bytes(5_000)


def test_eirp_its_mask_and_a_null_agree_with_the_radiated_field():
    mask = {"kind": "eirp", "off_axis_deg": [50], "limit_db": [-3]}
    scenario = small(
        amplifier={"model": "linear", "psat_dbm": 30},
        link={"transmit_loss_db": 1},
        beam={"mask": mask, "nulls": [{"theta_deg": 30, "phi_deg": 0}]},
    )
    result = track(scenario, keep_beams=True)
    radiated, target = result.beams.radiated[-1], result.beams.boresight[-1]
    directions = brute_force.unit(np.concatenate([[target[:2], [0.5, 0]], *brute_force.sky(301)]))
    level_db = 20 * np.log10(abs(brute_force.field(result.array, radiated, directions)))
    uncoupled = Plant(scenario.replace({"impairments.coupling_db": -300}), result.array)
    watts = np.sum(abs(uncoupled.radiate(result.beams.commanded[-1] / uncoupled.drive)) ** 2)
    eirp_dbw = 10 * np.log10(watts) - 1 + brute_force.directivity_dbi(result.array, radiated, target)
    off_axis_dbw = eirp_dbw + level_db[directions @ target < np.cos(np.radians(50))].max() - level_db[0]
    assert result.steps["eirp_dbw"][-1] == pytest.approx(eirp_dbw, abs=0.01)
    lost_db = result.open_loop["eirp_dbw"] - result.steps["eirp_dbw"]
    np.testing.assert_allclose(lost_db, result.steps["eirp_loss_db"], atol=1e-6)
    assert result.steps["radiated_power_db"][-1] == pytest.approx(10 * np.log10(watts / 16))
    assert result.steps["mask_margin_db"][-1] == pytest.approx(-3 - off_axis_dbw, abs=0.1)
    assert result.steps["null_depth_db"][-1] == pytest.approx(level_db[1] - level_db.max(), abs=0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"update_hz": 1e5, "metrics_hz": 1e5, "duration_s": 20}, "metrics_hz: .* scored steps"),
        (
            {"update_hz": 1e3, "metrics_hz": 1e3, "duration_s": 200, "array": {"rows": 16, "columns": 16}},
            "beams",
        ),
        (
            {"update_hz": 1e5, "duration_s": None, "orbit": {"altitude_km": 8000, "max_elevation_deg": 80}},
            "updates",
        ),
    ],
)
def test_passes_past_the_limits_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        track(small(**changes), keep_beams=True)


def test_files_need_the_beams(tmp_path):
    with pytest.raises(InputError, match="keep_beams"):
        write_track(track(small()), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_pass_keeps_blas_on_one_thread_and_then_lets_go():
    def threads():
        return max(pool["num_threads"] for pool in threadpool_info())

    seen = {}
    track(small())
    with threadpool_limits(2):
        track(small(), progress=lambda task, _: seen.update({task: threads()}))
        assert (seen["Flying the pass"], threads()) == (1, 2)


def test_an_optimised_beam_is_first_calibrated_and_says_so():
    result = track(small(beam={"optimise": True}, array={"rows": 3, "columns": 3}, feedback={"sensors": 0}))
    assert result.summary()["network"].items() >= {"source": "factory", "origin": "simulated"}.items()
    assert "simulated factory calibration" in result.describe()


def test_time_out_of_tracking_is_reported():
    assert "not always" not in track(small()).describe()
    result = track(small(feedback={"dropouts": [{"at_s": 1, "duration_s": 2}]}))
    seconds = result.steps["seconds"]
    assert set(result.modes[(seconds > 1.5) & (seconds <= 3)]) == {"hold"} and result.modes[0] == "track"
    assert f"hold {result.summary()['modes']['hold']:.0%}" in result.describe()
