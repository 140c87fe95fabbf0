"""Python calls refuse or work, and no command costs a user a file that the run needs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from small_pass import small, small_file

import edgebf as bf
from edgebf.firmware_model.design import Baseline
from edgebf.orbit import next_passes


@pytest.fixture(scope="module")
def network():
    return bf.track(small()).controller.network()


def test_calls_refuse_what_they_cannot_use(network):
    scenario, array = small(), bf.Array.grid(4, 4)
    line, two_probes = small(feedback={"kind": "line"}), Baseline(None, np.ones((2, 16), complex))
    for call, message in (
        (lambda: bf.track("pass.json"), "not a Scenario"),
        (lambda: bf.track(scenario, network="sky.json"), "not a Network"),
        (lambda: bf.track(line, network=network), "no baseline"),
        (lambda: bf.track(line, network=replace(network, baseline=two_probes)), "other probes"),
        (lambda: replace(network, uncertainty=-1.0), "uncertainty"),
        (lambda: replace(network, bias=network.bias * np.nan), "not finite"),
        (lambda: bf.Settings("open_loop"), "algorithm"),
        (lambda: bf.Settings("CMM-RBF"), "algorithm"),
        (lambda: bf.Settings(rule="Adaptive"), "rule"),
        (lambda: bf.Design(np.full((2, 3), np.nan), np.ones(2, complex)), "not finite"),
        (lambda: array.steer([0, 3, 4]), "not a unit vector"),
        (lambda: bf.directivity_dbi(array, np.ones(16), [0, 3, 4]), "not a unit vector"),
        (lambda: bf.monte_carlo(scenario, 2.5), "not an integer"),
        (lambda: bf.sweep_backoff(scenario, "48"), "not a list"),
        (lambda: next_passes(scenario, -1), "count"),
    ):
        with pytest.raises(bf.InputError, match=message):
            call()


def test_a_simulated_network_does_not_replace_a_measured_one(edgebf, network, tmp_path):
    unit = tmp_path / "unit.json"
    bf.save_network(unit, replace(network, origin="measured"), small())
    before = unit.read_bytes()
    done = edgebf("track", "--pass", small_file(tmp_path), "--network", unit, "--save-network", unit)
    assert (done.status, unit.read_bytes()) == (2, before)
    assert "learnt from measurements" in done.err


def test_an_output_does_not_replace_what_the_run_needs(edgebf, network, tmp_path):
    path, start, out = small_file(tmp_path), tmp_path / "start.json", tmp_path / "out"
    bf.save_network(start, network, small())
    for options in (("--network", start, "--save-network", start), ("--save-network", out / "summary.json")):
        done = edgebf("track", "--pass", path, "--out", out, *options)
        assert (done.status, out.exists()) == (2, False)
        assert "also needs it" in done.err
    assert edgebf("track", "--pass", path, "--network", start, "--save-network", start).status == 0


def test_a_network_given_in_python_is_saved_with_its_pass(network, tmp_path):
    first = bf.track(small(), network=network, keep_beams=True)
    bf.write_track(first, tmp_path)
    again = bf.track(
        bf.Scenario.from_dict(json.loads((tmp_path / "summary.json").read_text())["scenario"], tmp_path)
    )
    np.testing.assert_allclose(again.steps["pattern_error_db"], first.steps["pattern_error_db"], atol=1e-3)


def test_a_flight_with_no_satellite_counts_against_the_yield():
    keys = json.loads(bf.example_text("service")) | {"duration_s": 15, "min_elevation_deg": 66}
    keys |= {"array": {"rows": 4, "columns": 4}, "amplifier": {"model": "rapp", "psat_dbm": 30}}
    scenario = bf.Scenario.from_dict(keys | {"requirements": [{"metric": "eirp_dbw", "at_least": 0}]})
    study = bf.monte_carlo(scenario, 1, 30)
    whole = sum(not each["gaps"] for each in study.passes)
    assert study.outages == 30 - len(study.passes) > 0
    assert study.run_yield == pytest.approx(whole / 30)
