"""A unit's network from the golden unit's and one horn; and a network around failed channels."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from edgebf import (
    InputError,
    Plant,
    Scenario,
    build_array,
    calibrate,
    plan_trim,
    save_network,
    track,
    trim,
)
from edgebf.calibration.train import selection, trainer

SMALL = {"array.rows": 4, "array.columns": 4, "feedback": {"kind": "none"}, "metrics_hz": 0.2}


@pytest.fixture(scope="module")
def golden():
    return Scenario.example().replace(SMALL | {"impairments.temperature": None, "requirements": []})


@pytest.fixture(scope="module")
def design(golden):
    return calibrate(golden, 4000).network


def in_a_room(scenario, plan, gains=1.0, noise_db=-50):
    """Paths that no model of ours knows: every channel has one of its own. There is leakage too."""
    paths = np.random.default_rng(5).uniform(0.5, 1.5, 16) * np.exp(
        2j * np.pi * np.random.default_rng(6).random(16)
    )
    fields = Plant(scenario, build_array(scenario)).radiate(plan.currents * gains) @ paths
    noise = np.random.default_rng(scenario.seed).normal(size=(len(fields), 2)) @ [1, 1j]
    return plan.measured((fields + fields.std() * (0.1 + 10 ** (noise_db / 20) * noise))[:, None])


def error_db(scenario, network):
    return np.median(track(scenario, network=network).steps["pattern_error_db"])


def test_a_unit_that_is_trimmed_in_any_room_flies_as_predicted(golden, design):
    unit, plan = golden.replace({"seed": 7}), plan_trim(golden)
    assert len(plan.currents) == 3 * 16 and np.array_equal(plan.currents, plan_trim(unit).currents)
    readings = in_a_room(unit, plan)
    wild = readings.fields * np.where(np.arange(48) == 9, -3, 1)
    for result in (
        trim(unit, design, readings, in_a_room(golden, plan)),
        trim(unit, design, replace(readings, fields=wild), in_a_room(golden, plan)),
        trim(unit, design),
    ):
        flown_db = error_db(unit, result.network)
        assert result.passed and flown_db < -32
        assert result.calibration.predicted["pattern_error_db"]["median"] > flown_db - 2
    assert error_db(unit, design) > -20


def test_the_ratios_are_the_plants_own(golden, design):
    linear = golden.replace({"amplifier.spread_db": 0})
    plants = [Plant(linear.replace({"seed": seed}), build_array(linear)) for seed in (8, golden.seed)]
    plan, true = plan_trim(linear), plants[0].transmitter.errors / plants[1].transmitter.errors
    readings = [in_a_room(linear.replace({"seed": x.seed}), plan) for x in plants]
    found = trim(linear, design, *readings).ratios[0] / true
    assert np.abs(found / found.mean() - 1).max() < 0.02


def test_bad_channels_are_named_and_can_be_trained_around(golden, design):
    unit, plan, gains = golden.replace({"seed": 9}), plan_trim(golden), np.ones(16)
    gains[[5, 12]] = 0.0, 0.3
    readings = in_a_room(unit, plan, gains), in_a_room(golden, plan)
    result = trim(unit, design, *readings)
    assert not result.passed and result.network is None and [*result.bad_channels] == [5, 12]
    assert trim(unit, design, *readings, failed=[5]).bad_channels.keys() == {12}
    weak = trim(unit, design, in_a_room(unit, plan, 0.4), readings[1])
    assert not weak.passed and "All channels together" in weak.faults[0]


def test_a_repair_lowers_the_sidelobes_and_keeps_the_eirp(golden):
    """At the reference pass's scan, the least pattern error has higher sidelobes than no repair at all."""
    sound = golden.replace({"array.rows": 8, "array.columns": 8})
    network, broken = calibrate(sound, 6000).network, sound.replace({"impairments.dead_elements": [27]})
    repaired = trim(broken, network, failed=[27])
    flown = track(broken, network=repaired.network)
    before, after = track(broken, network=network).steps, flown.steps
    assert after["sidelobe_db"].max() < before["sidelobe_db"].max() - 5
    assert np.nanmax(after["grating_lobe_db"]) < np.nanmax(flown.open_loop["grating_lobe_db"])
    assert after["pointing_error_deg"].max() < 1
    assert np.median(after["eirp_loss_db"] - before["eirp_loss_db"]) < 0.8  # the channel took 0.3 dB
    assert repaired.calibration.predicted["sidelobe_db"]["worst"] > after["sidelobe_db"].max() - 0.3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: replace(x, power_only=True), "phase_deg"),
        (lambda x: x.of_beams(np.arange(48) < 18), "measure all of the plan"),
        (lambda x: replace(x, fields=np.roll(x.fields, 1)), "uncertain by"),
        (lambda x: replace(x, probes=np.array([[0.6, 0, 0.8]])), "direction is not that of"),
    ],
)
def test_readings_that_cannot_serve_are_refused(golden, design, spoil, cause):
    readings = in_a_room(golden, plan_trim(golden))
    with pytest.raises(InputError, match=cause):
        trim(golden, design, spoil(readings), readings)


def test_the_line_from_the_command_line(edgebf, golden, design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unit = golden.replace({"seed": 7, "requirements": [{"metric": "pattern_error_db", "at_most": -22}]})
    (tmp_path / "u.json").write_text(json.dumps(unit.resolved()))
    save_network("design.network", design, golden)
    assert edgebf("trim", "--pass", "u.json", "--plan", "plan.csv", "--json").json()["sweeps"] == 48
    header, *rows = csv.reader((tmp_path / "plan.csv").read_text().splitlines())
    plan, at = plan_trim(unit), header.index("amplitude_db")
    for name, own, gains in (("golden", golden, 1), ("good", unit, 1), ("bad", unit, np.arange(16) != 3)):
        for row, field in zip(rows, in_a_room(own, plan, gains).fields, strict=True):
            row[at : at + 2] = 20 * np.log10(abs(field)), np.angle(field, deg=True)
        with open(f"{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
    line = ["trim", "--pass", "u.json", "--design", "design.network", "--golden", "golden.csv", "--recorded"]
    assert edgebf(*line, "good.csv", "--out", "a.network", "--serial", "SN 1").status == 0
    record = json.loads((tmp_path / "a.record.json").read_text())
    assert record["serial"] == "SN 1" and len(record["readings"][0]["phase_deg"]) == 48
    assert record["limits"][0]["margin"] > 0
    assert edgebf("track", "--pass", "u.json", "--network", "a.network").status == 0
    failed = edgebf(*line, "bad.csv", "--out", "b.network")
    assert failed.status == 1 and ": 3 (-" in failed.out and not (tmp_path / "b.network").exists()
    assert not json.loads((tmp_path / "b.record.json").read_text())["passed"]
    for arguments, cause in (
        ("--design design.network --out design.network", "also needs it"),
        ("--design a.network --out c.network", "trimmed unit's network"),
        ("--design a.network --out c.network --failed 16", "no channel 16"),
    ):
        refused = edgebf("trim", "--pass", "u.json", *arguments.split())
        assert refused.status == 2 and cause in refused.err


def test_a_design_whose_weights_are_at_their_limit_trims_as_well_as_any(golden, monkeypatch):
    optimised = golden.replace({"beam.optimise": True, "beam.sidelobe_db": -22, "min_elevation_deg": 55})
    monkeypatch.setattr(selection, "BORESIGHTS", 100)
    own = calibrate(optimised, 3000)
    monkeypatch.setattr(trainer, "LARGEST_WEIGHT", 0.01)
    trimmed = trim(optimised.replace({"seed": 4}), own.network).calibration
    assert trimmed.trained_on == "most EIRP"
    assert trimmed.predicted["sidelobe_db"]["worst"] < own.predicted["sidelobe_db"]["worst"] + 1
