"""`edgebf surrogate`, as a user runs it."""

import pytest


def test_solve_writes_its_files(edgebf, tmp_path):
    options = "--elements", 16, "--phase", 45, "--sigma", 5, "--reflector", "Infinite"
    answer = edgebf("surrogate", "solve", *options, "--out", tmp_path, "--json").json()
    figures = [answer[key] for key in ("beam_deg", "gain_dbi", "sidelobe_dbi")]
    assert figures == pytest.approx([104.356, 18.883, -4.285], abs=0.05)
    written = {path.name for path in tmp_path.glob("[!.]*")}
    assert written == {"array.nec", "array.s16p", "pattern.png", "patterns.npz", "ports.csv"}
    assert "none" in edgebf("surrogate", "solve", *options, "--sigma", 2).out


def test_train_then_predict(edgebf, tmp_path):
    model, quick = tmp_path / "model.json", ("--epochs", 12, "--extra-points", 300)
    options = "--elements", 6, "--spacing-mm", 40, *quick, "--out", model, "--plots", tmp_path
    report = edgebf("surrogate", "train", *options, "--json").json()
    assert 0 < report["test"]["beam_deg"]["rmse"] < report["test"]["beam_deg"]["max"]
    assert len((tmp_path / "dataset.csv").read_text().splitlines()) == 3411
    query = "--phase", -50, "--sigma", 2.2, "--json"
    solved = edgebf("surrogate", "solve", "--elements", 6, "--spacing-mm", 40, *query).json()
    predicted = edgebf("surrogate", "predict", "--model", model, *query).json()
    assert predicted == pytest.approx({key: solved[key] for key in predicted}, abs=1)


def test_train_shows_the_papers_figures(edgebf, tmp_path):
    shown = edgebf("surrogate", "train", "--epochs", 1, "--extra-points", 0, "--out", tmp_path / "m").out
    assert "103.71" in shown
    assert "Cubic interpolation" in shown


def test_no_sidelobe_is_null(edgebf, model_file):
    answer = edgebf("surrogate", "predict", "--model", model_file, "--phase", 0, "--sigma", 1.5, "--json")
    assert answer.json() == {"beam_deg": 90, "sidelobe_dbi": None}


def test_design_shows_what_the_solver_gives(edgebf, model_file, tmp_path):
    query = "surrogate", "design", "--model", model_file, "--beam", 70, "--sidelobe"
    found = edgebf(*query, -12, "--json", "--out", tmp_path).json()
    options = "--phase", found["phase_deg"], "--sigma", found["sigma"], "--reflector", "infinite", "--json"
    solved = edgebf("surrogate", "solve", *options).json()
    assert [solved["beam_deg"], solved["sidelobe_dbi"]] == pytest.approx([70, -12], abs=0.02)
    assert (tmp_path / "design.png").exists()
    assert edgebf(*query, "none").status == 0
    missed = edgebf(*query, 8)
    assert missed.status == 1
    assert "this beam can have sidelobes from" in missed.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("solve --phase 0 --sigma 0", "sigma"),
        ("solve --phase nan --sigma 1", "phase_deg"),
        ("solve --phase 0 --sigma 1 --reflector wide", "--reflector"),
        ("solve --phase 0 --sigma 1 --frequency-ghz 28", "length_mm"),
        ("train --elements 1", "elements"),
        ("train --reflector infinite --height-mm 43", "no single beam"),
        ("design --model absent.json --beam 90 --sidelobe -5", "absent.json"),
    ],
)
def test_bad_input_leaves_nothing(edgebf, tmp_path, arguments, words):
    result = edgebf("surrogate", *arguments.split(), "--out", tmp_path / "out")
    assert (result.status, result.out, list(tmp_path.iterdir())) == (2, "", [])
    assert words in result.err
