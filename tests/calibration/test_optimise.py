"""Training on the limits, judged by flying the network on the plant, which the calibrator never sees."""

import json
from dataclasses import replace

import numpy as np
import pytest

from edgebf.antenna import build_array
from edgebf.calibration import calibrate
from edgebf.calibration.train import learn, rivals, selection
from edgebf.plant import Plant
from edgebf.studies.compare import compare
from edgebf.tracking import track

SMALL = {"array.rows": 6, "array.columns": 6, "min_elevation_deg": 45, "beam.sidelobe_db": -25}
RAPP = {"amplifier": {"model": "rapp", "psat_dbm": 24, "backoff_db": 6}}
OPTIMISED = SMALL | RAPP | {"beam.optimise": True}


@pytest.fixture
def brief(monkeypatch):
    """A quarter of the usual training."""
    monkeypatch.setattr(selection, "BORESIGHTS", 300)
    stages = [(*stage[:2], stage[2] // 2) for stage in learn.OPTIMISING.stages]
    for module in (selection, rivals):
        monkeypatch.setattr(module, "OPTIMISING", learn.OPTIMISING._replace(stages=stages))


def fly(scenario, measurements=10_000):
    result = calibrate(scenario, measurements)
    return result, track(scenario, network=result.network, keep_beams=True)


def test_on_the_solved_panel_sidelobes_fall_and_eirp_rises_as_predicted(reference, data):
    panel = {
        "array": {"element_file": str(data / "panel/dipole.csv")},
        "impairments": {"gain_db": 0.5, "phase_deg": 5, "coupling_file": str(data / "panel/panel.s64p")},
    }
    scenario = reference.replace(panel | RAPP | {"min_elevation_deg": 40, "beam.optimise": True})
    result, flown = fly(scenario, None)
    found, drive = flown.summary(), Plant(scenario, build_array(scenario)).drive
    assert found["sidelobe_db"]["worst"] < -29 < -25 < found["open_loop"]["sidelobe_db"]["worst"]
    assert found["eirp_loss_db"]["median"] < -1.6
    assert np.abs(flown.beams.commanded).max() <= drive * (1 + 1e-6)
    assert result.predicted["sidelobe_db"]["worst"] == pytest.approx(found["sidelobe_db"]["worst"], abs=1)
    assert result.predicted["eirp_loss_db"]["median"] == pytest.approx(
        found["eirp_loss_db"]["median"], abs=0.1
    )
    network = result.network
    assert np.abs(np.append(network.weights, network.bias).view(float)).max() <= 2.1
    assert np.isrealobj(network.centres) and np.isrealobj(network.variances)


def test_an_irregular_array_gets_the_sidelobe_level_that_its_taper_misses(reference, tmp_path, brief):
    grid = 0.45 * np.mgrid[:6, :6].reshape(2, -1).T
    shaken = grid + np.random.default_rng(3).uniform(-0.09, 0.09, grid.shape)
    np.savetxt(tmp_path / "at.csv", shaken, delimiter=",", header="x_wavelengths,y_wavelengths", comments="")
    array = {"array": {"positions_file": str(tmp_path / "at.csv"), "element": "cosine"}}
    found = fly(reference.replace(OPTIMISED | array | {"beam.sidelobe_db": -23}))[1].summary()
    assert found["sidelobe_db"]["worst"] < -22.3
    assert found["open_loop"]["sidelobe_db"]["worst"] > -19


def test_a_mask_on_eirp_a_null_and_an_evm_requirement_are_kept(reference, brief):
    free = reference.replace(OPTIMISED | {"carrier": {"modulation": "16apsk", "symbol_rate_hz": 1e6}})
    limits = {
        "beam.mask": {"kind": "eirp", "off_axis_deg": [50], "limit_db": [-10]},
        "beam.nulls": [{"theta_deg": 80, "phi_deg": 30}],
        "requirements": [{"metric": "evm_db", "at_most": -46}, {"metric": "null_depth_db", "at_most": -40}],
    }
    untold = replace(calibrate(free, 10_000).network, purpose=None)
    unbound = track(free.replace(limits | {"requirements": []}), network=untold)
    result, flown = fly(free.replace(limits))
    before, after = unbound.summary(), flown.summary()
    assert result.trained_on == "most EIRP"
    assert before["evm_db"]["worst"] > -45.5 > -46 > after["evm_db"]["worst"]
    assert before["mask_margin_db"]["worst"] < -2 < -0.5 < after["mask_margin_db"]["worst"]
    assert before["null_depth_db"]["worst"] > -38 > -40 > after["null_depth_db"]["worst"]
    for name in ("evm_db", "mask_margin_db", "eirp_dbw"):
        assert result.predicted[name]["worst"] == pytest.approx(after[name]["worst"], abs=0.7)


def test_a_limit_out_of_reach_is_named_with_its_place_and_its_miss(edgebf, data, tmp_path, brief):
    keys = json.loads((data / "reference.json").read_text()) | {"feedback": {"sensors": 0}, "metrics_hz": 1}
    keys |= {"array": {"rows": 4, "columns": 4}, "beam": {"taper": "uniform", "optimise": True}}
    (tmp_path / "s.json").write_text(json.dumps(keys))
    command = "calibrate", "--pass", tmp_path / "s.json", "--out", tmp_path / "n", "--measurements", 3000
    limit, _ = edgebf(*command, "--json").json()["limits"]
    flown = edgebf("track", "--pass", tmp_path / "s.json", "--network", tmp_path / "n", "--json").json()
    assert (limit["metric"], limit["bound"], limit["met"]) == ("sidelobe_db", -30, False)
    assert limit["margin"] == pytest.approx(-30 - flown["sidelobe_db"]["worst"], abs=1)
    assert flown["sidelobe_db"]["worst"] < flown["open_loop"]["sidelobe_db"]["worst"]
    assert flown["eirp_loss_db"]["median"] < 3
    said = edgebf(*command).out
    assert f"misses -30 by {-limit['margin']:.2f}. It is worst with the beam at theta " in said


def test_shaped_weights_near_saturation_are_trained_on_and_predicted(reference):
    beam = {"taper": "uniform", "geo_keep_out": {"half_width_deg": 2}}
    result, flown = fly(reference.replace({"beam": beam, "amplifier.backoff_db": 3}))
    found = flown.summary()
    for name in ("pattern_error_db", "sidelobe_db", "geo_arc_db"):
        assert found[name]["median"] < found["open_loop"][name]["median"]
        assert result.predicted[name]["median"] == pytest.approx(found[name]["median"], abs=1)


def test_the_prediction_includes_the_chip_and_its_unknown_errors(reference):
    chip = {"beamformer.weights": {"kind": "polar"}, "impairments.state_phase_deg": 2}
    result, flown = fly(reference.replace(chip), None)
    found = flown.summary()
    assert -30 < found["pattern_error_db"]["median"] < -24
    assert result.predicted["pattern_error_db"]["median"] == pytest.approx(
        found["pattern_error_db"]["median"], abs=1.5
    )
    assert result.unexplained_db == pytest.approx(20 * np.log10(np.radians(2)), abs=2)


def test_a_required_metric_is_no_worse_than_with_per_element_calibration(reference, brief):
    """A cosine element lifts the ideal pattern's own sidelobes, so likeness to it is no cure."""
    free = reference.replace(SMALL | {"array.element": "cosine", "min_elevation_deg": 30})
    scenario = free.replace({"requirements": [{"metric": "sidelobe_db", "at_most": -22}]})
    result, flown = fly(scenario)
    rival = fly(scenario.replace({"beamformer.algorithm": "nlms"}))[1].summary()["sidelobe_db"]["worst"]
    assert not track(scenario, network=calibrate(free, 10_000).network).passed
    assert (result.trained_on, flown.passed) == ("requirements", True)
    assert flown.summary()["sidelobe_db"]["worst"] <= rival


def test_making_up_for_a_dead_element_never_raises_the_worst_sidelobe(reference, brief):
    found = fly(reference.replace({"impairments.dead_elements": [28]}))[1].summary()
    assert found["sidelobe_db"]["worst"] < found["open_loop"]["sidelobe_db"]["worst"]


def test_a_chip_too_coarse_for_the_tapers_corners_still_calibrates(reference):
    found = fly(reference.replace({"beamformer.weights": {"kind": "iq", "iq_bits": 4}}))[1].summary()
    assert found["pattern_error_db"]["median"] < found["open_loop"]["pattern_error_db"]["median"]


def test_compare_with_nlms_and_probes_still_shows_the_network(reference):
    changes = {
        "feedback": {"kind": "line"},
        "beamformer.algorithm": "nlms",
        "array.rows": 3,
        "array.columns": 3,
    }
    found = compare(reference.replace(changes | {"duration_s": 10})).summary()["algorithms"]
    assert list(found) == ["cmm-rbf", "nlms", "table", "fitted-table", "open-loop"]
    assert found["cmm-rbf"]["pattern_error_db"]["median"] < found["nlms"]["pattern_error_db"]["median"] - 10


def test_compare_sets_per_element_calibration_and_a_table_beside_the_network(reference, brief):
    scenario = reference.replace(OPTIMISED | {"array.rows": 4, "array.columns": 4})
    found = compare(scenario).summary()["algorithms"]
    assert list(found) == ["cmm-rbf", "per-element", "table", "fitted-table", "open-loop"]
    assert found["table"]["sidelobe_db"]["median"] < found["per-element"]["sidelobe_db"]["median"]
    worst, grating, memory = (
        {name: found[name][a][b] for name in found}
        for a, b in (("sidelobe_db", "worst"), ("grating_lobe_db", "worst"), ("cost", "ram_bytes"))
    )
    assert worst["cmm-rbf"] < worst["per-element"] < worst["open-loop"]
    assert (
        max(worst["fitted-table"], grating["fitted-table"], grating["cmm-rbf"]) < grating["per-element"] - 8
    )
    assert memory["table"] == pytest.approx(memory["cmm-rbf"], rel=0.25)
