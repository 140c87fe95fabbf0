"""`edgebf track` and its files."""

import csv
import hashlib
import json

import brute_force
import numpy as np
import pytest
from small_pass import SMALL, small, small_file

from edgebf import outputs
from edgebf.antenna import Array
from edgebf.network_file import save_network
from edgebf.tracking import track


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_the_metrics_can_be_recomputed_from_the_files(edgebf, tmp_path):
    out = tmp_path / "out"
    run = edgebf("track", "--pass", small_file(tmp_path), "--out", out, "--json")
    assert run.status == 0
    assert {path.name for path in out.glob("[!.]*")} == {
        "summary.json",
        "steps.csv",
        "beams.npz",
        "report.html",
    }
    steps, printed = rows(out / "steps.csv"), run.json()
    assert list(steps[0])[:5] == ["time_utc", "azimuth_deg", "elevation_deg", "range_km", "doppler_hz"]
    assert (len(steps), steps[0]["time_utc"]) == (printed["steps"], printed["pass"]["aos"])
    sidelobes = [float(step["sidelobe_db"]) for step in steps]
    assert printed["sidelobe_db"] == pytest.approx({"median": np.median(sidelobes), "worst": max(sidelobes)})

    with np.load(out / "beams.npz") as beams:
        array = Array(beams["positions_wavelengths"])
        radiated, ideal, plain, target = (
            beams[key][7] for key in ("radiated", "ideal", "open_loop", "boresight")
        )
    gratings = [np.array(offset) for offset in ([2, 0], [-2, 0], [0, 2], [0, -2])]
    expected = brute_force.metrics(array, radiated, ideal, target, gratings, 161)
    fields = abs(brute_force.field(array, np.column_stack([plain, radiated]), target[None])[0])
    expected["eirp_loss_db"] = 20 * np.log10(fields[0] / fields[1])
    for name, value in expected.items():
        assert float(steps[7][name]) == pytest.approx(
            value, abs=0.05 if "lobe" in name or "pattern" in name else 0.005
        )


def test_the_saved_scenario_flies_the_same_pass(edgebf, tmp_path):
    first = edgebf("track", "--pass", small_file(tmp_path), "--seed", 7, "--out", tmp_path, "--json").json()
    saved = json.loads((tmp_path / "summary.json").read_text())
    (tmp_path / "again.json").write_text(json.dumps(saved.pop("scenario")))
    assert saved.pop("version")
    assert saved == first == edgebf("track", "--pass", tmp_path / "again.json", "--json").json()
    assert first != edgebf("track", "--pass", small_file(tmp_path), "--json").json()


def test_a_missed_requirement_exits_1_with_its_margin_and_moment(edgebf, tmp_path):
    wanted = [{"metric": "sidelobe_db", "at_most": -40}, {"metric": "grating_lobe_db", "at_most": 0}]
    path = small_file(tmp_path, requirements=wanted)
    run = edgebf("track", "--pass", path, "--out", tmp_path / "out", "--json")
    missed, met = run.json()["requirements"]
    worst = max(rows(tmp_path / "out" / "steps.csv"), key=lambda step: float(step["sidelobe_db"]))
    assert (run.status, run.json()["passed"], missed["met"], met["met"]) == (1, False, False, True)
    assert missed["margin"] == pytest.approx(-40 - float(worst["sidelobe_db"]))
    assert missed["worst_at"] == worst["time_utc"]
    table = edgebf("track", "--pass", path)
    assert table.status == 1
    assert "MISSED" in table.out
    assert "open loop" in table.out


def test_the_codes_give_the_commanded_currents(edgebf, tmp_path):
    chip = {"kind": "polar", "phase_bits": 3}
    path = small_file(tmp_path, beamformer={"algorithm": "open-loop", "weights": chip})
    assert edgebf("track", "--pass", path, "--out", tmp_path).status == 0
    codes = rows(tmp_path / "codes.csv")
    phase, attenuation = (
        np.array([[int(step[f"{part}_{index}"]) for index in range(16)] for step in codes])
        for part in ("phase", "attenuator")
    )
    with np.load(tmp_path / "beams.npz") as beams:
        scale = beams["commanded"] / (np.exp(2j * np.pi * phase / 8) * 10 ** (-0.5 * attenuation / 20))
    np.testing.assert_allclose(scale, abs(scale[0, 0]), rtol=1e-4)


def test_a_saved_network_flies_without_feedback(edgebf, tmp_path):
    save_network(tmp_path / "learnt.json", track(small()).controller.network(), small())
    path = small_file(tmp_path, feedback={"sensors": 0})
    summary = edgebf("track", "--pass", path, "--network", tmp_path / "learnt.json", "--json").json()
    assert summary["pattern_error_db"]["worst"] < summary["open_loop"]["pattern_error_db"]["worst"] - 10


def test_the_c_library_flies_the_same_pass(edgebf, tmp_path, program):
    program("gcc")
    command = "track", "--pass", small_file(tmp_path), "--json"
    in_c, here = edgebf(*command, "--backend", "c").json(), edgebf(*command).json()
    assert (in_c["controller"], in_c["modes"]) == (here["controller"], here["modes"])
    assert in_c["pattern_error_db"] == pytest.approx(here["pattern_error_db"], abs=0.1)


LINE_1, LINE_2 = SMALL["orbit"]["tle"]
BAD = {
    "did you mean": ({"updat_hz": 5}, []),
    "checksum": ({"orbit": {"tle": [LINE_1[:-1] + "4", LINE_2]}}, []),
    "too old": ({"start": "2021-06-01T00:00:00Z"}, []),
    "no pass": ({"station": {"latitude_deg": 89, "longitude_deg": 0}}, []),
    "no gain": ({"array": {"rows": 4, "columns": 4, "element": "dipole"}, "duration_s": None}, []),
    "array.rows": ({"array": {"rows": 100_000}}, []),
    "beamformer.algorithm": ({}, ["--algorithm", "rls"]),
    "beamformer.format": ({}, ["--format", "q16"]),
    "cannot be read": ({}, ["--network", "absent.json"]),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_gets_one_message_and_no_output(edgebf, tmp_path, cause):
    changes, options = BAD[cause]
    path = small_file(tmp_path, **changes)
    run = edgebf("track", "--pass", path, "--out", tmp_path / "out", "--json", *options)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_run_leaves_no_file(edgebf, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(outputs, "render_report", interrupt)
    path = small_file(tmp_path)
    assert edgebf("track", "--pass", path, "--out", tmp_path / "out").status == 130
    assert list(tmp_path.iterdir()) == [path]


def test_a_saved_network_is_named_in_the_result_and_flown_again_from_it(edgebf, tmp_path):
    path, network, out = small_file(tmp_path), tmp_path / "kept" / "network.json", tmp_path / "out"
    untrained = edgebf("track", "--pass", path, "--save-network", network, "--out", out, "--json").json()
    assert untrained["network"] is None
    assert [elements["NORAD_CAT_ID"] for elements in untrained["elements"]] == [25544]

    small_file(tmp_path, feedback={"sensors": 0})
    first = edgebf("track", "--pass", path, "--network", network, "--out", out, "--json").json()
    assert first["pattern_error_db"]["median"] < first["open_loop"]["pattern_error_db"]["median"] - 10
    digest = hashlib.sha256(network.read_bytes()).hexdigest()
    assert first["network"].items() >= {"file": str(network), "sha256": digest, "origin": "simulated"}.items()
    (tmp_path / "again.json").write_text(
        json.dumps(json.loads((out / "summary.json").read_text())["scenario"])
    )
    assert edgebf("track", "--pass", tmp_path / "again.json", "--json").json() == first


def test_a_network_is_never_saved_over_a_users_file_or_from_open_loop(edgebf, tmp_path):
    path = small_file(tmp_path)
    before = path.read_text()
    assert edgebf("track", "--pass", path, "--save-network", path).status == 2
    run = edgebf("track", "--pass", path, "--algorithm", "open-loop", "--save-network", tmp_path / "n.json")
    assert run.status == 2 and "learns no network" in run.err
    assert path.read_text() == before and not (tmp_path / "n.json").exists()
