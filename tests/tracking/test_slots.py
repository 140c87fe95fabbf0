"""What a flight with built-in feedback reports."""

import brute_force
import numpy as np
import pytest
from small_pass import small

from edgebf.tracking import itinerary, track
from edgebf.tracking.flight import Flight
from edgebf.tracking.start import starting_network
from edgebf.tracking.timing import update_timer

FAILING = {"dead_elements": [2], "failures": [{"element": 5, "at_s": 7}]}


@pytest.fixture(scope="module")
def result():
    keys = {"duration_s": 20, "amplifier": {"model": "linear", "psat_dbm": 30}, "impairments": FAILING}
    return track(small(**keys, feedback={"kind": "line", "snr_db": 40, "slot_s": 1e-3}))


def test_the_factory_calibration_is_simulated_and_said(result):
    assert result.summary()["network"]["source"] == "factory"
    assert "simulated factory calibration" in result.describe()
    start = starting_network(
        result.scenario.replace({"requirements": [{"metric": "sidelobe_db", "at_most": -60}]})
    )
    assert "misses -60" in start.describe() and "misses" not in result.describe()


def test_the_slots_share_of_time_and_their_radiation(result):
    before = result.controller.state.copy()
    sent = Flight(result.controller, result.plant).fly(np.zeros(64), np.tile([0, 0, 1], (64, 1))).slots
    result.controller.state[:] = before
    radiated, sky = (
        result.plant.radiate(np.unique(sent, axis=0)),
        brute_force.unit(np.concatenate(brute_force.sky(81))),
    )
    levels = abs(brute_force.field(result.array, radiated.T, sky)) ** 2
    tops = sky[levels.argmax(axis=0)]
    gains_dbi = [
        brute_force.directivity_dbi(result.array, *pair) for pair in zip(radiated, tops, strict=True)
    ]
    peaks_w = np.sum(abs(radiated) ** 2, axis=1) * 10 ** (np.array(gains_dbi) / 10)
    averaged_w = 0.01 * (levels / levels.max(axis=0) * peaks_w).mean(axis=1).max()
    peak_dbw, averaged_dbw = 10 * np.log10([peaks_w.max(), averaged_w])
    beam_dbw = np.median(result.steps["eirp_dbw"])
    assert result.summary()["test_slots"] == pytest.approx(
        {
            "share_of_time": 0.01,
            "current": 0.5,
            "peak_db": peak_dbw - beam_dbw,
            "averaged_db": averaged_dbw - beam_dbw,
            "peak_eirp_dbw": peak_dbw,
        },
        abs=0.05,
    )
    assert "Test slots take 1% of the time" in result.describe()


def test_a_failed_channel_is_named_with_its_time_in_legs_of_any_length(result, monkeypatch):
    network = result.start.network
    (named,) = (each for each in result.summary()["failed_channels"] if each["element"] == 5)
    assert 7 <= named["named_at_s"] < 17 and f"5 at {named['named_at'][11:21]}" in result.describe()
    monkeypatch.setattr(itinerary, "CURRENTS_PER_LEG", 1)
    assert track(result.scenario, network=network).named_failures == result.named_failures
    for duration_s, known in ((named["named_at_s"], True), (named["named_at_s"] - 0.1, False)):
        shorter = track(result.scenario.replace({"duration_s": duration_s}), network=network)
        assert (5 in shorter.named_failures) == known


def test_timing_leaves_the_controller_as_it_was(result):
    before = result.controller.state.copy()
    assert update_timer(result.controller, result.plant, np.array([0, 0, 1.0]), 4)(2).shape == (2, 4)
    assert (result.controller.state == before).all()


def test_a_broken_probe_is_named_in_the_summary(result):
    broken = result.scenario.replace(
        {"feedback.faults": [{"kind": "dead", "at_s": 3}], "impairments.failures": []}
    )
    flown = track(broken, network=result.start.network)
    (named,) = flown.summary()["failed_probes"]
    assert named["probe"] == 0 and 3 < named["named_at_s"] < 10
    assert "Probes found to have failed: 0 at" in flown.describe()
