"""An hour of handovers: the network keeps what it learns, and per-element calibration cannot."""

import numpy as np
import pytest

from edgebf import load_network, load_scenario, track


@pytest.fixture(scope="module")
def service(data):
    return load_scenario(data / "service.json").replace({"metrics_hz": 0.2})


@pytest.fixture(scope="module")
def hour(service):
    return track(service)


def last_quarter(result):
    """The worst sidelobe, the median pattern error, and its median at handovers."""
    steps = result.steps
    late = steps["seconds"] >= 2700
    handovers = late & np.isin(steps["seconds"], result.flown.handovers_s)
    assert handovers.sum() >= 59
    return steps["sidelobe_db"][late].max(), *(
        np.median(steps["pattern_error_db"][k]) for k in (late, handovers)
    )


def test_the_beam_is_clean_from_the_first_update_on_each_satellite(service, hour):
    ours, rival = last_quarter(hour), last_quarter(track(service.replace({"beamformer.algorithm": "nlms"})))
    assert np.less_equal(ours, (-29, -46, -44)).all()
    assert rival[0] <= -25.5  # the rival must not take a handover for a change of hardware
    assert ours[1] <= rival[1] - 5
    assert ours[2] <= rival[2] - 20


def test_at_one_update_a_second(service):
    assert np.less_equal(last_quarter(track(service.replace({"update_hz": 1}))), (-28.3, -40, -39)).all()


def test_q15_learns_the_same(service, hour):
    fixed = track(service.replace({"beamformer.format": "q15"}))
    assert last_quarter(fixed) == pytest.approx(last_quarter(hour), abs=0.5)


def test_what_was_learnt_flies_without_feedback(service, hour, tmp_path):
    hour.save_network(tmp_path / "sky.json")
    blind = service.replace({"feedback.sensors": 0, "duration_s": 900})
    steps = track(blind, network=load_network(tmp_path / "sky.json", blind)).steps
    assert steps["sidelobe_db"].max() <= -28.5
    assert np.median(steps["pattern_error_db"]) <= -43


@pytest.mark.parametrize(("element", "at_s"), [(28, 110), (27, 40), (19, 70)])
def test_a_failure_leaves_nothing_for_the_next_handovers_to_bring_into_view(service, element, at_s):
    changes = {
        "duration_s": at_s + 50,
        "metrics_hz": 4,
        "impairments.failures": [{"element": element, "at_s": at_s}],
    }
    result = track(service.replace(changes))
    assert result.steps["sidelobe_db"].max() <= result.open_loop["sidelobe_db"].max() + 0.5


def test_a_direct_form_is_not_tracking_while_it_points_at_the_last_satellite(service):
    result = track(service.replace({"duration_s": 15.05, "beamformer.algorithm": "lms"}))
    assert result.steps["eirp_loss_db"][-1] > 6
    assert result.controller.status()["mode"] == "acquire"


@pytest.mark.parametrize("seed", [1, 2, 201, 202])
def test_a_beam_that_coupling_dims_does_not_unsettle_the_loop(service, seed):
    """That happens within a second of the sixth handover, so every other update is scored."""
    keys = {"seed": seed, "duration_s": 100, "metrics_hz": 5, "impairments.coupling_db": -12}
    result = track(service.replace(keys))
    assert result.steps["sidelobe_db"].max() <= result.open_loop["sidelobe_db"].max()


def test_strong_coupling_is_not_taken_for_a_bias_at_the_first_handovers(service):
    strong = service.replace({"duration_s": 100, "impairments.coupling_db": -12})
    results = [track(strong.replace({"seed": seed})) for seed in range(1, 13)]
    rises = [r.steps["sidelobe_db"].max() - r.open_loop["sidelobe_db"].max() for r in results]
    assert np.mean(rises) <= -0.5  # 0 dB if it is
