"""Real ranges and benches. Readings come from spherical waves and plain sums that are written out here."""

import csv
import json

import numpy as np
import pytest

from edgebf.antenna import build_array
from edgebf.base.errors import InputError
from edgebf.calibration import Chamber, Plan, calibrate, plan_measurements, read_measurements
from edgebf.calibration.problem import Problem, over_disc
from edgebf.firmware_model.network import output
from edgebf.network_file import load_network
from edgebf.plant import Plant
from edgebf.scenario import load_scenario
from edgebf.tracking import track

LINE = {
    "array": {"layout": "line", "elements": 8},
    "beam": {"taper": "chebyshev", "sidelobe_db": -25},
    "impairments": {"gain_db": 2, "phase_deg": 60},
    "metrics_hz": 0.2,
}
METRES = 0.299792458 / 8.2


def noisy(fields, snr_db=50):
    noise = np.random.default_rng(1).normal(size=(*fields.shape, 2)) @ [1, 1j]
    return fields + noise * 10 ** (-snr_db / 20) / np.sqrt(2)


def radiate(scenario, currents):
    plant = Plant(scenario, build_array(scenario))
    return plant.radiate(currents) * plant.sensors.scale


def flown(scenario, network):
    return track(scenario, network=network).summary()


@pytest.mark.parametrize(
    ("range_m", "offset_mm", "stated"),
    [(3, (0, 0, 0), False), (1e5, (3, 0, 0), False), (1.5, (20, -35, 60), False), (1, (5, 0, 9), True)],
)
def test_a_near_or_offset_probe_is_not_taken_for_the_arrays_error(reference, range_m, offset_mm, stated):
    scenario = reference.replace({"frequency_hz": 8.2e9, "metrics_hz": 0.2})
    plan = plan_measurements(scenario, 10_000)
    places = build_array(scenario).positions_wavelengths * METRES + np.array(offset_mm) / 1000
    paths = np.linalg.norm(range_m * plan.probes[:, None] - places, axis=2)
    waves = np.exp(-2j * np.pi * paths / METRES) * range_m / paths
    chamber = Chamber(anechoic=True, **{"range_m": range_m, "offset_mm": offset_mm} if stated else {})
    result = calibrate(
        scenario, plan.measured(noisy(radiate(scenario, plan.currents) @ waves.T)), chamber=chamber
    )
    error_db = flown(scenario, result.network)["pattern_error_db"]["median"]
    assert error_db < -44
    assert result.predicted["pattern_error_db"]["median"] == pytest.approx(error_db, abs=3)
    assert result.offset_mm == pytest.approx(offset_mm, abs=0.2)
    assert 1 / (result.range_m or np.inf) == pytest.approx(1 / range_m, abs=0.02)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_200_readings_of_power_at_one_antenna_calibrate_eight_elements(
    edgebf, data, save_rows, tmp_path, seed
):
    keys = (
        json.loads((data / "reference.json").read_text()) | LINE | {"seed": seed, "feedback": {"sensors": 0}}
    )
    (tmp_path / "s.json").write_text(json.dumps(keys))
    command = "calibrate", "--pass", tmp_path / "s.json"
    assert edgebf(*command, "--plan", tmp_path / "p.csv", "--antenna-deg", 0, 0, "--power-only").status == 0
    scenario, rng = load_scenario(tmp_path / "s.json"), np.random.default_rng(seed)
    with open(tmp_path / "p.csv") as file:
        rows = list(csv.DictReader(file))
    currents = [[complex(float(row[f"w{p}_re"]), float(row[f"w{p}_im"])) for p in range(8)] for row in rows]
    for row, field in zip(rows, radiate(scenario, currents).sum(axis=1), strict=True):
        row["amplitude_db"] = 20 * np.log10(abs(field)) - 31 + rng.normal(0, 0.1)
    said = edgebf(*command, "--recorded", save_rows(rows), "--out", tmp_path / "n")
    network = load_network(tmp_path / "n", scenario)
    assert (len(rows), "phase_deg" in rows[0], network.origin) == (200, False, "measured")
    assert "cannot see the coupling" in said.out
    assert flown(scenario, network)["sidelobe_db"]["worst"] < -23


def test_a_list_of_one_reading_for_each_element_calibrates(reference, tmp_path):
    scenario = reference.replace(LINE | {"amplifier.model": "linear"})
    fields = noisy(radiate(scenario, np.eye(8)).sum(axis=1), 60)
    lines = [f"{p},{20 * np.log10(abs(y)):.2f},{np.angle(y, deg=True):.1f}" for p, y in enumerate(fields)]
    (tmp_path / "m.csv").write_text("\n".join(["Element,Magnitude (dB),Phase (deg)", *lines]))
    with pytest.raises(InputError, match=r"no column for probe_theta_deg, probe_phi_deg; .* --antenna-deg"):
        read_measurements(tmp_path / "m.csv", 8)
    result = calibrate(scenario, read_measurements(tmp_path / "m.csv", 8, antenna_deg=(0, 0)))
    assert result.held_out is None
    assert flown(scenario, result.network)["sidelobe_db"]["worst"] < -24


@pytest.mark.parametrize(
    ("chamber", "count", "error_db"),
    [
        (Chamber(antenna_deg=(0, 0), one_element=True, snr_db=70), None, -14),
        (Chamber(one_element=True, snr_db=70), 3000, -42),
        (Chamber(power_only=True), 8000, -42),
        (Chamber(), 300, -33),
    ],
)
def test_each_plan_gives_a_network_that_is_as_good_as_predicted(reference, chamber, count, error_db):
    scenario = reference.replace(
        {"array.rows": 4, "array.columns": 5, "metrics_hz": 0.2, "impairments.phase_deg": 30}
    )
    result = calibrate(scenario, count, chamber=chamber)
    found = flown(scenario, result.network)["pattern_error_db"]["median"]
    assert result.network.origin == "simulated"
    assert found < error_db
    assert result.predicted["pattern_error_db"]["median"] == pytest.approx(found, abs=3.5)


def test_powers_of_real_weights_cannot_tell_a_phase_from_its_mirror(reference):
    scenario, zenith = reference.replace(LINE), np.array([[0, 0, 1.0]])
    signs = np.random.default_rng(0).choice([1, -1 + 0j], (200, 8))
    plan = Plan(np.repeat(zenith, 200, axis=0), signs, zenith, power_only=True)
    with pytest.raises(InputError, match="do not fix the elements' phases"):
        calibrate(scenario, plan.measured(noisy(radiate(scenario, signs).sum(axis=1, keepdims=True))))


@pytest.mark.parametrize(
    ("wiring", "message"),
    [
        ([1, 2, 3, 0, 5, 6, 7, 4, 9, 10, 11, 8], "w0 drives element 3, w1 drives element 0, .* and 4 more"),
        ([0, 1, 2, 3, 4, 10, 6, 7, 8, 9, 5, 11], "elements: w5 drives element 10, w10 drives element 5. "),
    ],
)
def test_swapped_channels_are_named(chamber, wiring, message):
    plan = plan_measurements(chamber.scenario, 2000)
    fields = chamber.radiate(plan.currents[:, wiring]) @ chamber.steering(plan.probes).T
    with pytest.raises(InputError, match=message):
        calibrate(chamber.scenario, plan.measured(noisy(fields)))


def test_two_dead_elements_are_not_taken_for_a_swap(chamber):
    plan = plan_measurements(chamber.scenario, 2000)
    fields = (chamber.radiate(plan.currents) * (np.arange(12) % 6 != 5)) @ chamber.steering(plan.probes).T
    assert (
        calibrate(chamber.scenario, plan.measured(noisy(fields))).predicted["pattern_error_db"]["median"]
        > -12
    )


def test_a_recording_made_with_a_tone_is_moved_to_the_carrier(reference):
    tone = reference.replace({"array.rows": 4, "array.columns": 5, "metrics_hz": 0.2})
    scenario = tone.replace({"carrier": {"modulation": "ofdm", "symbol_rate_hz": 1e6}})
    plan = plan_measurements(scenario, 8000)
    measured = plan.measured(noisy(radiate(tone, plan.currents) @ build_array(tone).steering(plan.probes).T))
    told, untold = (
        calibrate(scenario, measured, chamber=Chamber(tone=each)).network for each in (True, False)
    )
    assert flown(scenario, told)["pattern_error_db"]["median"] < -41
    assert flown(scenario, untold)["pattern_error_db"]["median"] > -35


def true_errors_db(scenario, network, true_steering):
    """Median pattern errors along the pass: the network's, and the least that any currents could give."""
    problem, sky = Problem(scenario), over_disc(2000)
    beams, true = problem.along_pass(50), true_steering(sky)
    ideal = problem.array.pattern(beams.ideal, sky)
    errors = []
    for currents in (
        beams.ideal + beams.steer * output(network, beams.boresights),
        np.linalg.lstsq(true, ideal.T)[0].T,
    ):
        field = currents @ true.T
        likeness = (
            abs(np.vecdot(field, ideal)) ** 2 / np.vecdot(field, field).real / np.vecdot(ideal, ideal).real
        )
        errors.append(10 * np.log10(np.median(1 - likeness)))
    return errors


def test_elements_whose_patterns_differ_are_modelled_and_predicted(reference):
    array = {"rows": 4, "columns": 4, "element": "cosine"}
    scenario = reference.replace({"array": array, "amplifier.model": "linear"})
    rng, nominal = np.random.default_rng(2), build_array(scenario)
    tilts, exponents = 0.12 * rng.normal(size=(2, 16, 2)) @ [1, 1j], rng.normal(0, 0.15, 16)

    def true(directions):
        return nominal.steering(directions) * (1 + directions[:, :2] @ tilts) * directions[:, 2:] ** exponents

    plan = plan_measurements(scenario, 3000)
    measured = plan.measured(noisy(plan.currents @ true(plan.probes).T / 7.5))
    result = calibrate(scenario, measured, chamber=Chamber(anechoic=True))
    assert np.array_equal(calibrate(scenario, measured).network.bias, result.network.bias)  # it is no echo
    error_db, best_db = true_errors_db(scenario, result.network, true)
    assert error_db < best_db + 1.5
    assert result.predicted["pattern_error_db"]["median"] == pytest.approx(error_db, abs=3)


def test_an_array_solved_by_hfss_comes_within_1_db_of_the_best_possible(reference, real_samples):
    stem = str(real_samples / "hfss-4x16-centre16-")
    array = {"rows": 4, "columns": 4, "spacing_wavelengths": 0.50026, "element_file": stem + "mean.csv"}
    scenario = reference.replace({"array": array, "frequency_hz": 3.5e9, "amplifier.model": "linear"})
    measured = read_measurements(stem + "recorded.csv", 16)
    result = calibrate(scenario, measured, chamber=Chamber(anechoic=True))
    assert np.array_equal(calibrate(scenario, measured).network.bias, result.network.bias)
    true = build_array(scenario.replace({"array.element_file": stem + "copol.csv"}))
    error_db, best_db = true_errors_db(scenario, result.network, true.steering)
    assert error_db < best_db + 1
    assert result.predicted["pattern_error_db"]["median"] == pytest.approx(error_db, abs=3)
    assert result.range_m is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"range_m": 0.1}, "range_m: 0.1 is among the array's own near fields"),
        ({"range_m": float("nan")}, "range_m: nan is not a number"),
        ({"offset_mm": (1, 2)}, "offset_mm: .* is not 3 numbers"),
        ({"antenna_deg": (95, 0)}, "not in front of the array"),
        ({"power_only": True, "one_element": True}, "shows no phases"),
    ],
)
def test_a_chamber_that_cannot_be_is_refused(reference, keys, message):
    with pytest.raises(InputError, match=message):
        calibrate(reference, chamber=Chamber(**keys))


def test_an_antenna_in_the_elements_null_is_refused(reference):
    with pytest.raises(InputError, match="no gain towards the antenna"):
        calibrate(reference.replace({"array.element": "dipole"}), chamber=Chamber(antenna_deg=(0, 0)))
