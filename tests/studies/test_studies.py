"""Each study against the single passes that it stands for."""

import csv
import json

import numpy as np
import pytest
from small_pass import small, small_file

from edgebf.orbit import next_passes
from edgebf.studies.bits import sweep_bits
from edgebf.studies.montecarlo import monte_carlo
from edgebf.tracking import track


def alone(changes, metric="pattern_error_db"):
    return pytest.approx(track(small().replace(changes)).summary()[metric], abs=0.01)


def written(folder, name):
    assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    with (folder / f"{name}.csv").open() as file:
        return json.loads((folder / f"{name}.json").read_text()), list(csv.DictReader(file))


def test_compare_gives_each_algorithm_its_own_pass_and_cost(edgebf, tmp_path):
    path = small_file(tmp_path, requirements=[{"metric": "pattern_error_db", "at_most": -30}])
    run = edgebf("compare", "--pass", path, "--out", tmp_path)
    summary, rows = written(tmp_path, "compare")
    found = summary["algorithms"]
    assert list(found) == ["cmm-rbf", "cmm-rbf-direct", "nlms", "nlms-direct", "lms", "open-loop"]
    assert (run.status, len(rows), found["open-loop"]["passed"]) == (0, 6, False)
    for name, result in found.items():
        assert name in run.out
        assert result["pattern_error_db"] == alone({"beamformer.algorithm": name})
        assert result["cost"]["ns_per_update"] > 0
        assert result["cost"]["measurements"] == (0 if name == "open-loop" else 10 * (300 + 41))
    assert found["nlms"]["cost"]["ram_bytes"] < found["cmm-rbf"]["cost"]["ram_bytes"]


def test_the_backoff_sweep_finds_the_least_that_meets_the_requirements(edgebf, tmp_path):
    wanted = [{"metric": "pattern_error_db", "at_most": -40}]
    path = small_file(tmp_path, impairments={}, requirements=wanted)
    run = edgebf("sweep", "backoff", "--pass", path, "--db", "40,10", "--out", tmp_path)
    summary, rows = written(tmp_path, "backoff")
    assert (run.status, summary["least_backoff_db"]) == (0, {"tracked": 10, "open_loop": 40})
    assert "10 dB tracked, 40 dB in open loop" in run.out
    assert summary["points"][1]["pattern_error_db"] == alone({"amplifier.backoff_db": 40, "impairments": {}})
    hot, cool = (float(row["median_radiated_power_db"]) for row in rows)
    assert hot - cool == pytest.approx(30, abs=1)


def test_the_word_length_sweep_names_the_narrowest_width(edgebf, tmp_path):
    command = "sweep", "bits", "--pass", small_file(tmp_path), "--bits"
    run = edgebf(*command, "24,8", "--out", tmp_path)
    summary, rows = written(tmp_path, "bits")
    narrow, wide = summary["points"]
    assert (run.status, summary["narrowest_bits"], len(rows)) == (0, 24, 2)
    assert narrow["loss_db"] > 5 > 1 > wide["loss_db"]
    assert {"range", "headroom_db", "saturations"} <= set(wide["signals"]["current"])
    assert "headroom_db" in run.out
    assert edgebf(*command, "8").status == 1


def test_the_search_closes_in_on_the_narrowest_width(monkeypatch):
    from edgebf.studies import bits

    flown_in_floats = bits.Run
    monkeypatch.setattr(bits, "Run", lambda scenario, open_loop, *_: flown_in_floats(small(), open_loop))
    monkeypatch.setattr(bits.BitsSweep, "loss_db", lambda _, width: 2.0 if width < 19 else 0.0)
    sweep = sweep_bits(small())
    assert sweep.narrowest_bits == 19
    assert set(sweep.results) - set(bits.FIRST_WIDTHS) == {20, 18, 19}


def test_monte_carlo_runs_are_the_single_passes_and_yield_counts_them(edgebf, tmp_path):
    worst = sorted(track(small(seed=seed)).summary()["pattern_error_db"]["worst"] for seed in range(1, 5))
    path = small_file(tmp_path, requirements=[{"metric": "pattern_error_db", "at_most": np.mean(worst[2:])}])
    command = "montecarlo", "--pass", path, "--plants", 4
    run = edgebf(*command, "--out", tmp_path)
    summary, rows = written(tmp_path, "montecarlo")
    assert (run.status, summary["yield"], summary["requirements"][0]["yield"]) == (1, 0.75, 0.75)
    assert "75.0%" in run.out
    assert [row["seed"] for row in rows] == ["1", "2", "3", "4"]
    levels = summary["percentiles"]["pattern_error_db"]["worst"]
    assert list(levels.values()) == pytest.approx(np.percentile(worst, [0, 5, 50, 95, 100]), abs=0.01)
    assert edgebf(*command, "--least-yield", 0.75, "--jobs", 1).status == 0


def test_monte_carlo_flies_the_coming_passes():
    study = monte_carlo(small(), plants=2, passes=2)
    last = study.runs[-1]
    expected = alone({"seed": 2, "start": next_passes(small(), 2)[1].aos})
    assert {"median": last["median_pattern_error_db"], "worst": last["worst_pattern_error_db"]} == expected
    assert (len(study.runs), study.summary()["yield"]) == (4, None)


def test_a_fault_in_one_thread_ends_monte_carlo_with_its_message(edgebf, tmp_path):
    run = edgebf("montecarlo", "--pass", small_file(tmp_path, impairments={"dead_elements": [99]}))
    assert (run.status, run.out) == (2, "")
    assert "no element 99" in run.err


@pytest.mark.parametrize(
    "options",
    [
        "montecarlo --plants 0",
        "montecarlo --plants 1000 --passes 1000",
        "montecarlo --least-yield 95",
        "montecarlo --jobs 0",
        "sweep backoff --db 3;4",
        "sweep backoff --db nan",
        "sweep bits --bits 7",
        "sweep bits --bits 9.5",
        "sweep bits --loss-db nan",
    ],
)
def test_bad_options_get_one_message(edgebf, tmp_path, options):
    run = edgebf(*options.split(), "--pass", small_file(tmp_path), "--out", tmp_path / "out")
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert not (tmp_path / "out").exists()
