import json

import numpy as np
import pytest
from matplotlib.image import imread

from edgebf.beamformer import Batch, Learning
from edgebf.paper import reproduce
from edgebf.paper.problems import BORESIGHTS_DEG, DESIRED, PROBLEMS, beamwidth_deg, sidelobe_db

RUNS = 64


@pytest.fixture(scope="module")
def summary():
    return reproduce(runs=RUNS).summary()


@pytest.mark.parametrize(
    ("key", "learner", "hpbw_deg", "mse_db", "tolerance_deg", "tolerance_db"),
    [
        ("uca", "lms", 81.00, -33.94, 0.6, 0.5),
        ("grid", "lms", 52.57, -35.36, 0.6, 0.5),
        ("uca", "cmm-rbf", 76.85, -36.05, 1.0, 1.0),
        ("grid", "cmm-rbf", 48.42, -37.80, 1.0, 1.0),
    ],
)
def test_the_papers_tables(summary, key, learner, hpbw_deg, mse_db, tolerance_deg, tolerance_db):
    assert summary[key][learner]["hpbw_deg"] == pytest.approx(hpbw_deg, abs=tolerance_deg)
    assert summary[key][learner]["paper_mse_db"] == pytest.approx(mse_db, abs=tolerance_db)


def test_the_block_learner_nears_the_bound_and_beats_the_papers_rule(summary):
    assert 0 < summary["uca"]["block"]["radiated_mse_db"] - summary["best_radiated_mse_db"]["uca"] < 0.2
    block, rule = summary["grid"]["block"], summary["grid"]["cmm-rbf"]
    assert block["radiated_mse_db"] < rule["radiated_mse_db"] - 10
    assert block["highest_sidelobe_db"] < -20
    assert block["peak_current"] < 0.25


def test_the_bound_is_that_of_linear_least_squares(summary):
    """A cubic reaches every complex value, so the amplifier does not restrict what can be radiated."""
    residuals = [np.linalg.lstsq(PROBLEMS["uca"].steering(at), DESIRED)[1] for at in BORESIGHTS_DEG]
    assert summary["best_radiated_mse_db"]["uca"] == pytest.approx(np.mean(10 * np.log10(residuals) - 10))


@pytest.mark.parametrize("key", PROBLEMS)
def test_the_constraints_are_those_of_the_reference_vectors(data, key):
    case = json.loads((data / "epoch_vectors.json").read_text())["cases"][key]
    ours, theirs = PROBLEMS[key].steering(160), np.array(case["steering"]) @ [1, 1j]
    # Products over the elements do not depend on how these are numbered.
    np.testing.assert_allclose(ours @ ours.conj().T, theirs @ theirs.conj().T, atol=1e-9)
    assert DESIRED.tolist() == case["desired"]


@pytest.mark.parametrize("key", PROBLEMS)
def test_the_printed_weight_step_diverges(key):
    beams = Batch(PROBLEMS[key].steering(160), DESIRED, Learning("cmm-rbf-raw", eta_w=0.7), beams=RUNS)
    worst, last = np.nanmedian((errors := beams.train(3, shuffle=0)).max(axis=1)), np.nanmedian(errors[:, -1])
    assert worst > 1
    # On the circle the blow-up throws every centre away, which leaves the error of radiating nothing.
    assert last > 0.999 * np.mean(np.abs(DESIRED) ** 2)


def test_q15_radiates_as_float32_does(summary):
    fixed = reproduce("q15", runs=RUNS).summary()
    for key in PROBLEMS:
        for learner in ("lms", "cmm-rbf", "cmm-rbf-normalised", "nlms"):
            assert (
                0
                < abs(fixed[key][learner]["radiated_mse_db"] - summary[key][learner]["radiated_mse_db"])
                < 0.1
            )


def test_beamwidth_and_sidelobe_of_a_sinc_that_straddles_north():
    pattern = np.roll(np.abs(np.sinc(np.arange(-180, 180) / 40)), 175)
    assert beamwidth_deg(pattern) == pytest.approx(0.8859 * 40, abs=0.02)
    assert sidelobe_db(pattern) == pytest.approx(-13.26, abs=0.01)


def test_the_command_prints_and_draws(edgebf, summary, tmp_path):
    result = edgebf("reproduce", "--runs", RUNS, "--out", tmp_path)
    assert result.status == 0
    for text in (
        "cmm-rbf, the paper",
        f"{summary['grid']['lms']['hpbw_deg']:.2f}",
        "Not reproduced",
        "equations 9",
    ):
        assert text in result.out
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    for name in ("convergence", "patterns", "boresights"):
        assert np.ptp(imread(tmp_path / f"{name}.png")[..., :3], axis=2).mean() > 0.003  # coloured curves


@pytest.mark.parametrize("arguments", [("--format", "q7"), ("--runs", 0), ("--seed", -1)])
def test_bad_options_leave_nothing(edgebf, tmp_path, arguments):
    result = edgebf("reproduce", "--out", tmp_path / "out", *arguments)
    assert (result.status, result.out, list(tmp_path.iterdir())) == (2, "", [])
    assert arguments[0].removeprefix("--") in result.err
