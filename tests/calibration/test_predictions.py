"""A prediction never flatters, and a network does no harm and spends only what is spare."""

import csv

import numpy as np
import pytest

from edgebf import InputError, load_scenario, track
from edgebf.antenna import build_array
from edgebf.antenna.elements import unit_vectors
from edgebf.calibration import Chamber, calibrate, plan_measurements, read_measurements
from edgebf.calibration.problem import Problem
from edgebf.firmware_model.network import output
from edgebf.network_file import load_network
from edgebf.plant import Plant


@pytest.fixture(scope="module")
def design(data):
    return lambda name: load_scenario(data / "predictions" / f"{name}.json")


def worst(scenario, result, name):
    """As predicted, as flown at every update, and open loop's."""
    flown = track(scenario.replace({"metrics_hz": scenario.update_hz}), network=result.network).summary()
    return result.predicted[name]["worst"], flown[name]["worst"], flown["open_loop"][name]["worst"]


@pytest.mark.parametrize("seed", range(2, 6))
@pytest.mark.parametrize(
    ("name", "chamber"),
    [
        ("one-antenna", Chamber(antenna_deg=(0, 0), power_only=True)),
        ("one-antenna-off-axis", Chamber(antenna_deg=(30, 20))),
    ],
)
def test_one_antenna_does_not_take_the_stated_coupling_for_gains(design, name, chamber, seed):
    scenario = design(name).replace({"seed": seed, "update_hz": 1})
    predicted, flown, open_loop = worst(scenario, calibrate(scenario, chamber=chamber), "sidelobe_db")
    assert flown < min(predicted + 1, open_loop + 1)


def recorded(scenario, plan, steering):
    plant = Plant(scenario, build_array(scenario))
    fields = plant.radiate(plan.currents) @ steering.T * plant.sensors.scale
    return plan.measured(
        fields + 10**-2.65 * np.random.default_rng(1).normal(size=(*fields.shape, 2)) @ [1, 1j]
    )


def test_nor_coupling_that_the_scenario_leaves_out(design):
    truth = design("one-antenna").replace({"array.rows": 6, "array.columns": 6, "update_hz": 1})
    stated = truth.replace({"impairments": {}})
    plan = plan_measurements(stated, chamber=Chamber(antenna_deg=(0, 0)))
    readings = recorded(truth, plan, build_array(truth).steering(plan.probes))
    predicted, flown, open_loop = worst(truth, calibrate(stated, readings), "sidelobe_db")
    assert flown < min(predicted + 1, open_loop + 1)


@pytest.mark.parametrize(("file", "truth_db"), [("kit-cut-echo.csv", -16.8), ("kit-power-echo.csv", -13.9)])
def test_a_room_is_allowed_for_unless_it_is_said_to_be_a_chamber(edgebf, data, tmp_path, file, truth_db):
    folder = data / "predictions"
    command = "calibrate", "--pass", folder / "kit.json", "--recorded", folder / file, "--out", tmp_path / "n"
    room, chamber = (edgebf(*command, *more, "--json").json()["predicted"] for more in ((), ("--anechoic",)))
    assert chamber["sidelobe_db"]["worst"] < truth_db < room["sidelobe_db"]["worst"] < truth_db + 5.5
    assert (room["echo_db"], chamber["echo_db"]) == (pytest.approx(-15), None)


@pytest.fixture
def good_array(reference):
    faults = {"gain_db": 0.2, "phase_deg": 2}
    keys = {"array": {"layout": "line", "elements": 16}, "min_elevation_deg": 40, "update_hz": 1}
    return reference.replace(keys | {"impairments": faults, "amplifier.model": "linear"})


def test_an_echo_at_one_antenna_is_not_put_into_a_good_array(good_array):
    plan, array = plan_measurements(good_array, chamber=Chamber(antenna_deg=(0, 0))), build_array(good_array)
    readings = recorded(good_array, plan, array.steering(plan.probes) + 0.15j * array.steering([0.6, 0, 0.8]))
    predicted, flown, open_loop = worst(good_array, calibrate(good_array, readings), "sidelobe_db")
    assert flown < min(predicted + 1, open_loop + 1)


def test_an_echo_on_a_positioner_that_outweighs_the_errors_is_refused(good_array):
    plan, array = plan_measurements(good_array, 6000), build_array(good_array)
    wall = unit_vectors(np.arcsin(plan.probes[:, 0]) + 0.45, np.zeros(1))
    with pytest.raises(InputError, match=r"seem to hold an echo .* --anechoic"):
        calibrate(
            good_array, recorded(good_array, plan, array.steering(plan.probes) + 0.16 * array.steering(wall))
        )


def test_the_arc_is_predicted_at_the_updates_that_are_flown(design):
    scenario = design("arc-at-handover")
    result = calibrate(scenario, 15_000)
    predicted, flown, open_loop = worst(scenario, result, "geo_arc_db")
    assert flown - 1 < predicted < flown + 3
    assert result.open_loop["geo_arc_db"]["worst"] == pytest.approx(open_loop, abs=0.5)


def test_only_beams_that_are_far_enough_from_the_arc_are_predicted(design):
    scenario = design("arc-at-handover").replace(
        {"min_elevation_deg": 25, "beam.geo_keep_out.min_separation_deg": 25}
    )
    problem = Problem(scenario)
    for beams in (problem.along_pass(500), problem.over_scan_range(250)):
        assert np.degrees(np.arccos((beams.boresights @ problem.shaper.arc.T).max())) > 24.9


def test_a_null_under_drift_is_not_flattered(design):
    predicted, flown, _ = worst(
        design("null-flattered"), calibrate(design("null-flattered")), "null_depth_db"
    )
    assert flown - 1 < predicted < flown + 2


def test_a_stated_failure_and_a_gap_are_predicted(design):
    scenario = design("one-antenna").replace(
        {"impairments.failures": [{"element": 5, "at_s": 60}], "update_hz": 1}
    )
    predicted, flown, _ = worst(scenario, calibrate(scenario, 4000), "sidelobe_db")
    assert predicted == pytest.approx(flown, abs=0.5)
    gaps = {"min_elevation_deg": 70, "requirements": [{"metric": "eirp_dbw", "at_least": -50}], "beam": {}}
    (limit,) = calibrate(
        design("arc-at-handover").replace(gaps | {"array": {"rows": 3, "columns": 3}}), 2000
    ).limits
    assert not limit.met


def test_learning_leaves_an_aclr_of_40_db(design):
    flown = track(design("aclr-spent")).summary()
    assert 40 <= flown["aclr_db"]["worst"] < 42 < 48 < flown["open_loop"]["aclr_db"]["worst"]


def test_training_raises_no_grating_lobe_and_takes_at_most_1_db_of_a_poor_evm(design):
    flown = track(design("grating-raised")).summary()
    plain = flown["open_loop"]
    assert flown["grating_lobe_db"]["worst"] < plain["grating_lobe_db"]["worst"]
    assert -30 < flown["evm_db"]["worst"] < plain["evm_db"]["worst"] + 1
    assert flown["aclr_db"]["worst"] > plain["aclr_db"]["worst"] - 1


def test_optimising_under_sky_feedback_is_refused_as_the_file_is_read(design):
    with pytest.raises(InputError, match=r"beam\.optimise: sky feedback would pull the beam back"):
        design("optimise-with-sky")


@pytest.mark.parametrize("file", ["channels-over-band.csv", "channels-over-band-delay.csv"])
def test_of_a_recording_over_a_band_the_carriers_rows_are_taken(edgebf, data, design, tmp_path, file):
    folder = data / "predictions"
    command = "calibrate", "--pass", folder / "channels-over-band.json", "--recorded", folder / file
    assert edgebf(*command, "--antenna-deg", 0, 0, "--out", tmp_path / "n").status == 0
    with open(folder / file) as text:
        rows = [row for row in csv.DictReader(text) if float(row["frequency_hz"]) == 2.4e9]
    gains = np.array(
        [10 ** (float(x["amplitude_db"]) / 20) * np.exp(1j * np.radians(float(x["phase_deg"]))) for x in rows]
    )
    scenario = design("channels-over-band")
    taper = Problem(scenario).design.nominal
    sent = gains * (taper + output(load_network(tmp_path / "n", scenario), np.array([[0.3, 0.2, 0.93]]))[0])
    assert 1 - abs(np.vdot(taper, sent)) ** 2 / (np.vdot(taper, taper) * np.vdot(sent, sent)).real < 1e-6
    with pytest.raises(InputError, match="several frequencies"):
        calibrate(scenario, read_measurements(folder / file, 16, (0, 0)))
