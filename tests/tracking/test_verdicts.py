"""Designs that break a limit with something that they radiate, and must not pass."""

from dataclasses import replace

import brute_force
import numpy as np
import pytest
from small_pass import SMALL, small

from edgebf import InputError, Scenario, load_scenario, track
from edgebf.antenna.build import build_shaper
from edgebf.plant.probes import record_baseline


@pytest.fixture(scope="module")
def design(data):
    return lambda name: load_scenario(data / "verdicts" / f"{name}.json")


@pytest.mark.parametrize(
    ("name", "index", "value", "where"),
    [
        ("scan-loss", 0, 29.1, "held beam"),
        ("warm-up", 0, -5.5, "warm-up"),
        ("between-scores", 0, -25.79, "update"),
        ("held-beam", 0, 10.95, "held beam"),
        ("grating-lobe", 0, 0, "update"),
        ("mask-not-required", 1, -16.75, "held beam"),
    ],
)
def test_each_is_a_miss(edgebf, data, name, index, value, where):
    run = edgebf("track", "--pass", data / "verdicts" / f"{name}.json", "--json")
    told = run.json()["requirements"][index]
    assert (run.status, told["met"], told["worst_in"]) == (1, False, where)
    assert told["value"] == pytest.approx(value, abs=0.1)


def test_the_c_library_alone_keeps_the_arc_as_the_desk_does(edgebf, data, design, program):
    program("cc")
    run = edgebf("track", "--pass", data / "verdicts" / "keep-out.json", "--backend", "c", "--json")
    desk = track(design("keep-out").replace({"pointing": "desk"})).summary()
    assert run.status == 0 and not run.json()["rests_on"] and not desk["rests_on"]
    assert run.json()["geo_arc_db"] == pytest.approx(desk["geo_arc_db"], abs=0.2)


@pytest.mark.parametrize(("file", "dbw"), [("embedded-gain.csv", 29.12), ("embedded-gain-blind.csv", 25.89)])
def test_a_realised_gain_gives_the_eirp(data, design, file, dbw):
    result = track(design("scan-loss").replace({"array.element_file": data / "verdicts" / file}))
    assert result.steps["eirp_dbw"][-1] == pytest.approx(dbw, abs=0.05)


def test_a_mask_given_by_its_ends_is_held_to_its_law(design):
    scenario = design("mask-by-breakpoints")
    angles = np.geomspace(3, 19.1, 200)
    law = {
        "beam.mask.off_axis_deg": angles.tolist(),
        "beam.mask.limit_db": (18 - 25 * np.log10(angles)).tolist(),
    }
    ends, whole = (track(each).verdicts[0] for each in (scenario, scenario.replace(law)))
    assert not ends.met and ends.value == pytest.approx(whole.value, abs=0.01)


@pytest.mark.parametrize("metrics_hz", [0.1, 1])
def test_a_verdict_does_not_depend_on_the_rate_of_the_steps(metrics_hz):
    wanted = [
        {"metric": "pattern_error_db", "at_most": -30},
        {"metric": "gain_loss_db", "at_most": 1, "statistic": "median"},
    ]
    scenario = small(duration_s=20, requirements=wanted)
    every, few = track(scenario), track(scenario.replace({"metrics_hz": metrics_hz}))
    assert [(x.value, x.worst_s) for x in few.verdicts] == [(x.value, x.worst_s) for x in every.verdicts]
    assert every.verdicts[0].value == every.steps["pattern_error_db"].max()
    assert len(few.steps["seconds"]) == 1 + 20 * metrics_hz


def test_a_bound_of_their_own_frees_the_grating_lobes(design):
    scenario = design("grating-lobe")
    wanted = [*scenario.requirements, {"metric": "grating_lobe_db", "at_most": 0.1}]
    assert "grating lobe" in track(scenario).verdicts[0].note
    assert track(scenario.replace({"requirements": wanted})).passed


def test_test_slots_are_weakened_to_keep_to_the_mask_and_missed_if_they_are_not(design):
    scenario = design("test-slot").replace({"duration_s": 30})
    kept = track(scenario)
    assert kept.passed and kept.test_slots.peak_eirp_dbw < -3
    assert kept.controller.status()["mode"] in ("track", "open_loop")
    (loud,) = track(
        scenario, network=replace(kept.start.network, baseline=record_baseline(kept.plant))
    ).verdicts
    assert (loud.met, loud.worst_in) == (False, "test slot") and -3 - loud.value == pytest.approx(
        8.9, abs=0.6
    )


def test_test_slots_keep_off_the_arc():
    keys = {"beam": {"geo_keep_out": {"level_db": -25}}, "feedback": {"kind": "line"}, "array": {}}
    wanted = [{"metric": "geo_arc_db", "at_most": -22}]
    result = track(small(**keys, min_elevation_deg=75, requirements=wanted))
    assert result.passed and result.test_slots.peak_db < -22


def test_the_flux_on_the_arc_is_the_eirp_density_spread_over_the_way_there():
    keys = {"carrier": {"modulation": "qpsk", "symbol_rate_hz": 1e6}, "beam": {"geo_keep_out": {}}}
    scenario = small(**keys, amplifier={"model": "linear", "psat_dbm": 30})
    result = track(scenario, keep_beams=True)
    arc = build_shaper(scenario, result.array, result.flown).keep_out.directions[0]
    field = abs(
        brute_force.field(result.array, result.beams.radiated[0], np.vstack([result.beams.boresight[0], arc]))
    )
    height = 6371 * arc[:, 2]  # the panel lies level
    ranges_m = 1000 * (np.sqrt(42164**2 - 6371**2 + height**2) - height)
    share = (field[1:] / field[0]) ** 2 * 40e3 / 1e6 / (4 * np.pi * ranges_m**2)
    expected = result.steps["eirp_dbw"][0] + 10 * np.log10(share.max())
    assert result.steps["geo_pfd_dbw_m2_40khz"][0] == pytest.approx(expected, abs=0.1)
    with pytest.raises(InputError, match=r"geo_pfd_dbw_m2_40khz needs beam\.geo_keep_out"):
        small(requirements=[{"metric": "geo_pfd_dbw_m2_40khz", "at_most": -160}])


def test_with_no_feedback_section_the_factorys_calibration_is_flown():
    scenario = Scenario.from_dict({key: value for key, value in SMALL.items() if key != "feedback"})
    for each in (scenario, Scenario.from_dict(scenario.resolved())):
        summary = track(each).summary()
        assert (summary["network"]["source"], summary["controller"]["used"]) == ("factory", 0)
        assert summary["pattern_error_db"]["worst"] < -40 and not summary["rests_on"]
    for papers in ({"algorithm": "cmm-rbf-direct"}, {"algorithm": "lms"}, {"rule": "paper"}, {"eta_w": 0.3}):
        feedback = scenario.replace({"beamformer": papers}).feedback
        assert (feedback.kind, feedback.sensors) == ("sky", 10)


def test_a_verdict_that_rests_on_sky_feedback_says_so():
    result = track(small(requirements=[{"metric": "gain_loss_db", "at_most": 1}]))
    assert "The verdict rests on sky feedback" in result.describe()
    assert "sky feedback" in result.summary()["rests_on"][0]
