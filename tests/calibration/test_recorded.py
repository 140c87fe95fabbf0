import json
import random

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.calibration import calibrate, read_measurements
from edgebf.network_file import load_network


def test_from_plan_to_network_on_hardware_that_is_not_the_plant(edgebf, chamber, save_rows, score, tmp_path):
    (tmp_path / "s.json").write_text(json.dumps(chamber.keys))
    command = "calibrate", "--pass", tmp_path / "s.json", "--json"
    planned = edgebf(*command, "--plan", tmp_path / "plan.csv", "--measurements", 4000).json()
    recorded = save_rows(chamber.fill(tmp_path / "plan.csv"))
    learnt = edgebf(*command, "--recorded", recorded, "--out", tmp_path / "net").json()
    network = load_network(tmp_path / "net", chamber.scenario)
    error_db, loss_db = score(network, chamber.radiate, chamber.steering, np.ones(12))
    assert learnt["measurements"] == planned["measurements"] == planned["beams"] * planned["probes"]
    assert learnt["predicted"]["open_loop_pattern_error_db"]["median"] > -20
    assert error_db < -42
    assert abs(loss_db) < 0.3
    with pytest.raises(InputError, match="another frequency"):
        load_network(tmp_path / "net", chamber.scenario.replace({"frequency_hz": 8e9}))
    with pytest.raises(InputError, match="46 neurons, and nlms has none"):
        load_network(tmp_path / "net", chamber.scenario.replace({"beamformer.algorithm": "nlms"}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either --out"),
        (("--plan", "kept.csv"), "kept.csv: will not be replaced"),
        (("--recorded", "kept.csv", "--out", "kept.csv"), "kept.csv: will not be replaced"),
        (("--recorded", "kept.csv", "--out", "net"), "kept.csv: no header line"),
        (("--recorded", "kept.csv", "--out", "net", "--measurements", 500), "takes neither"),
        (("--plan", "new.csv", "--measurements", 500_000), "plan at most"),
    ],
)
def test_the_command_refuses_without_writing(edgebf, data, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.csv").write_text("a day in the chamber")
    result = edgebf("calibrate", "--pass", data / "reference.json", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a day in the chamber"]


def test_other_spellings_and_units_read_the_same(recorded_rows, save_rows):
    def respell(row):
        other = {"Measured Amplitude (V)": 10 ** (float(row["amplitude_db"]) / 20)}
        other["Phase [rad]"] = np.radians(float(row["phase_deg"]))
        other |= {key.upper(): row[key] for key in list(row)[:4]}
        for p in range(12):
            weight = complex(float(row[f"w{p}_re"]), float(row[f"w{p}_im"]))
            other[f"Weight {p} mag (dB)"] = 20 * np.log10(abs(weight))
            other[f"Weight {p} phase"] = np.angle(weight, deg=True)
        return {key: str(value).replace(".", ",") for key, value in other.items()}

    rows = recorded_rows[:200]
    clean = read_measurements(save_rows(rows), 12)
    other = read_measurements(save_rows([respell(row) for row in rows], delimiter=";"), 12)
    np.testing.assert_allclose(other.fields, clean.fields)
    np.testing.assert_allclose(other.currents[other.beam], clean.currents[clean.beam], atol=1e-12)
    np.testing.assert_allclose(other.probes[other.probe], clean.probes[clean.probe])
    assert (len(clean.currents), len(clean.probes)) == (20, 10)


def renamed(row, old, new):
    return {new if key == old else key: value for key, value in row.items()}


def times(row, factor, prefix):
    return {key: factor * float(value) if key.startswith(prefix) else value for key, value in row.items()}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda row: renamed(row, "amplitude_db", "amplitude"), "'amplitude' has no unit"),
        (
            lambda row: renamed(row, "amplitude_db", "amplitude_linear"),
            "line 2: amplitude_linear: .* outside",
        ),
        (lambda row: renamed(row, "w3_im", "note"), "no commanded weight for element 3"),
        (lambda row: renamed(row, "w0_re", "w12_re"), "numbered 0 to 11"),
        (lambda row: row | {"phase_deg": ""}, "line 2: phase_deg: the cell is empty"),
        (lambda row: times(row, -1, "phase"), "wrong sign"),
        (lambda row: times(row, -1, "probe_phi"), "do not fit this array"),
        (lambda row: times(row, 100, "w"), "the strongest commanded weight"),
        (lambda row: row | {"amplitude_db": -9999}, "amplitudes are zero"),
        (lambda row: times(row, 0, "w3_"), "element 3 is off in every measurement"),
    ],
)
def test_a_mistaken_file_names_its_cause(chamber, recorded_rows, save_rows, spoil, message):
    path = save_rows([spoil(row) for row in recorded_rows])
    with pytest.raises(InputError, match=f"recorded.csv: .*{message}"):
        calibrate(chamber.scenario, read_measurements(path, 12))


@pytest.mark.filterwarnings("error")
def test_fuzzed_files_give_a_finite_network_or_one_message(chamber, recorded_rows, save_rows):
    rng, scenario = random.Random(1), chamber.scenario.replace({"beamformer.algorithm": "nlms"})
    cells = ["", "x", "nan", "1e308", "-1e308", "299", "0", "-0", "1e-320", "9", "1,5", '"', "\0"]
    learnt = 0
    for _ in range(40):
        rows, key, cell = (
            [dict(row) for row in recorded_rows[::7]],
            rng.choice(list(recorded_rows[0])[:9]),
            rng.choice(cells),
        )
        for row in rng.sample(rows, rng.choice([1, 1, len(rows)])):
            row[key] = cell
        try:
            result = calibrate(scenario, read_measurements(save_rows(rows), 12))
        except InputError:
            continue
        learnt += 1
        assert np.isfinite(result.network.bias).all()
        json.dumps(result.summary(), allow_nan=False)
    assert 0 < learnt < 40
