"""The built-in probes' baseline: simulated, read from a user's file, and refused if it is another's."""

import csv
import json

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.calibration import calibrate, plan_measurements, read_baseline, write_baseline_plan, write_plan
from edgebf.network_file import load_network, save_network
from edgebf.tracking import track

PLACES = [[2, 1, 1], [-2, 1, 1]]
PROBES = {"kind": "probes", "positions_wavelengths": PLACES, "snr_db": 40}


@pytest.fixture
def scenario(chamber):
    return chamber.scenario.replace({"feedback": PROBES})


@pytest.fixture
def responses(chamber):
    return chamber.gaussian(2, 12)


@pytest.fixture
def readings(scenario, responses, tmp_path):
    assert write_baseline_plan(tmp_path / "b.csv", scenario) == 32
    with open(tmp_path / "b.csv") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        weights = [complex(float(row[f"w{p}_re"]), float(row[f"w{p}_im"])) for p in range(12)]
        field = responses[int(row["probe"])] @ weights
        row |= {"amplitude_db": 20 * np.log10(abs(field)), "phase_deg": np.angle(field, deg=True)}
    return rows


def test_a_simulated_baseline_lets_the_flight_follow_the_warming(reference):
    warming = reference.replace({"array.rows": 4, "array.columns": 5, "impairments.temperature": {}})
    errors = []
    for scenario in (warming, warming.replace({"feedback": PROBES})):
        result = calibrate(scenario, 8000)
        errors.append(track(scenario, network=result.network).summary()["pattern_error_db"]["median"])
        assert result.predicted["pattern_error_db"]["median"] == pytest.approx(errors[-1], abs=3)
        assert result.held_out.model_error_db < -48  # the probes' 40 dB is not the chamber's
    assert errors[1] < -40 < -33 < errors[0]


def test_recorded_measurements_take_a_recorded_baseline(
    edgebf, chamber, scenario, readings, responses, save_rows, tmp_path
):
    (tmp_path / "s.json").write_text(json.dumps(chamber.keys | {"feedback": PROBES}))
    save_rows(readings).rename(tmp_path / "baseline.csv")
    write_plan(tmp_path / "plan.csv", plan_measurements(scenario, 2000))
    recorded = save_rows(chamber.fill(tmp_path / "plan.csv"))
    command = "calibrate", "--pass", tmp_path / "s.json", "--recorded", recorded, "--out", tmp_path / "n"
    without = edgebf(*command)
    assert (without.status, "--baseline-plan" in without.err) == (2, True)
    assert edgebf(*command, "--baseline", tmp_path / "baseline.csv").status == 0
    baseline = load_network(tmp_path / "n", scenario).baseline
    np.testing.assert_allclose(baseline.responses, responses, atol=1e-6)
    np.testing.assert_array_equal(baseline.positions_wavelengths, PLACES)


def test_a_line_may_be_read_one_channel_at_a_time(chamber, responses, save_rows):
    rows = [{"Channel": p, "mag (V)": abs(y), "phase (rad)": np.angle(y)} for p, y in enumerate(responses[0])]
    baseline = read_baseline(save_rows(rows), chamber.scenario.replace({"feedback": {"kind": "line"}}))
    np.testing.assert_allclose(baseline.responses, responses[:1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda rows: [row | {"probe_z_wavelengths": 1.5} for row in rows],
            "other probes: its probe 0 lies 0.5",
        ),
        (lambda rows: rows[::2], "no readings of probe 1"),
        (lambda rows: rows[:10], "probe 0: these currents tell only 5 of 12"),
        (lambda rows: [*rows, rows[0] | {"probe": 2}], "line 34: probe: 2 is outside 0 to 1"),
    ],
)
def test_a_mistaken_baseline_names_its_cause(scenario, readings, save_rows, spoil, message):
    with pytest.raises(InputError, match=f"recorded.csv: .*{message}"):
        read_baseline(save_rows(spoil(readings)), scenario)


def test_a_network_with_another_baseline_or_none_is_refused(chamber, scenario, tmp_path):
    for name, each in (("n", scenario), ("blind", chamber.scenario)):
        save_network(tmp_path / name, calibrate(each, 2000).network, each)
    for name, feedback, message in (
        (
            "n",
            PROBES | {"positions_wavelengths": PLACES[::-1]},
            "other probes: its probe 0 lies 4 wavelengths",
        ),
        ("n", PROBES | {"positions_wavelengths": PLACES[:1]}, "other probes: 2 of them, not 1"),
        ("n", {"kind": "line"}, "another feedback.kind: probes, not line"),
        ("blind", PROBES, "has no baseline"),
    ):
        with pytest.raises(InputError, match=message):
            load_network(tmp_path / name, scenario.replace({"feedback": feedback}))
    assert load_network(tmp_path / "n", chamber.scenario).baseline is not None
