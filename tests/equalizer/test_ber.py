"""Error rates against independent reference values, and the `ber` command."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest, norm

from edgebf.equalizer import Channel, Equalizer, LinearEqualizer, Structure, error_rates, load_equalizer
from edgebf.equalizer.ber import ErrorCount

CASES = json.loads((Path(__file__).parents[1] / "data/equalizer_ber.json").read_text())["cases"]
NAMES = {
    "bayes": "bayesian",
    "mmse": "mmse",
    "mmse_with_bias": "mmse_with_bias",
    "rbf_cochannel_as_noise": "cochannel_as_noise",
}


def channel_of(case):
    return Channel(case["h"], polynomial=case["polynomial"], cochannel=case["cochannel"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_every_reference_rate_is_matched(case):
    points, structure = case["points"], Structure(case["order"], case["delay"])
    rates = error_rates(channel_of(case), [point["snr_db"] for point in points], structure, symbols=600_000)
    assert rates.summary()["states"] == case["centres"]
    for k, point in enumerate(points):
        for theirs in point.keys() & NAMES.keys():
            given, count = point[theirs], rates.counts[NAMES[theirs]][k]
            expected = next(
                given[key] for key in ("ber_exact", "ber_quadrature", "ber_importance", "ber") if key in given
            )
            low, high = count.interval
            own = (high - count.ber if expected > count.ber else count.ber - low) / 1.96
            assert abs(count.ber - expected) < 4 * np.hypot(own, given.get("ber_importance_stderr", 0))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_mmse_taps_are_the_references(case):
    for point in case["points"]:
        states = channel_of(case).states(point["snr_db"])
        for name in point.keys() & {"mmse", "mmse_with_bias"}:
            linear = LinearEqualizer(states, case["order"], case["delay"], bias=name != "mmse")
            np.testing.assert_allclose(linear.taps.ravel(), point[name]["taps"], atol=1e-6)
            np.testing.assert_allclose(linear.bias, point[name].get("bias", 0), atol=1e-6)


def test_complex_mmse_is_least_squares_on_a_long_stream_in_any_blocks():
    channel = Channel([0.4j, 1, -0.3], modulation="qpsk", polynomial=[0.1, 1, 0.1], cochannel=[0.2, 0.1j])
    symbols, samples = channel.transmit(100_000, 12)
    inputs = np.stack([np.roll(part, age) for age in range(4) for part in (samples.real, samples.imag)], 1)
    wanted = np.sign(np.stack([symbols.real, symbols.imag], axis=1))
    taps = np.linalg.lstsq(inputs, np.roll(wanted, 2, axis=0))[0]
    linear = LinearEqualizer(channel.states(12), 4, 2)
    np.testing.assert_allclose(linear.taps.reshape(8, 2), taps, atol=0.01)
    soft = np.concatenate([linear.process(piece).soft for piece in np.split(samples, [0, 1, 2, 500])])
    np.testing.assert_allclose(soft[3:], inputs[3:] @ linear.taps.reshape(8, 2), atol=1e-12)


def test_qpsk_on_one_tap_has_the_textbook_rate():
    rates = error_rates(Channel([0.7j], modulation="qpsk"), [7], Structure(1, 0), symbols=200_000)
    assert rates.counts["bayesian"][0].ber == pytest.approx(norm.sf(10**0.35), rel=0.05)


def test_feedback_beats_the_baseline_with_few_states():
    channel = Channel([0.227, 0.46, 0.688, 0.46, 0.227])
    summary = error_rates(channel, [18], Structure(6, 5, feedback=True), symbols=100_000).summary()
    assert summary["states"] == 64
    assert summary["ber"]["bayesian"] < summary["ber"]["mmse"] / 30


@pytest.mark.parametrize("errors", [0, 1, 7])
def test_lone_errors_get_the_exact_binomial_interval(errors):
    count, wrong = ErrorCount(), np.zeros((100_000, 1), bool)
    wrong[: errors * 1000 : 1000] = True
    count.add(wrong)
    np.testing.assert_allclose(count.interval, binomtest(errors, 100_000).proportion_ci(), rtol=1e-4)


def test_intervals_cover_the_rate_when_errors_come_in_bursts():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        count = ErrorCount()
        count.add((random.random(6400) < 0.005).repeat(8)[:, None])
        covered += count.interval[0] < 0.005 < count.interval[1]
    assert 0.93 < covered / 400 < 0.99


def test_command_prints_one_rate_for_one_snr(edgebf):
    options = ["--channel", "0.5,1", "--order", "2", "--delay", "1", "--snr", "12", "--symbols", "200000"]
    result = edgebf("equalizer", "ber", *options, "--json").json()
    assert result["ber"] == pytest.approx({"bayesian": 0.0044, "mmse": 0.01826}, rel=0.12)
    assert result["interval"]["mmse"][0] < result["ber"]["mmse"] < result["interval"]["mmse"][1]
    assert f"{result['ber']['bayesian']:.2e}" in edgebf("equalizer", "ber", *options).out


@pytest.mark.parametrize("options", ["--channel 0.5,1 --order 2", "--channel 0.5+0.2i,1 --modulation QPSK"])
def test_a_sweep_writes_its_files(edgebf, tmp_path, options):
    result = edgebf(
        *f"equalizer ber {options} --snr 0:0.3:0.1,30 --symbols 999 --json".split(), "--out", tmp_path
    )
    assert result.json()["snr_db"] == [0, 0.1, 0.2, 0.3, 30]
    rows = list(csv.DictReader((tmp_path / "ber.csv").read_text().splitlines()))
    assert [float(row["ber"]) for row in rows if row["equalizer"] == "mmse"] == result.json()["ber"]["mmse"]
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("ber.png", "states.png"))
    assert Equalizer(*load_equalizer(tmp_path / "equalizer.json")).states.snr_db == pytest.approx(30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--order 30", "2,147,483,648 states, past the limit of 65,536; lower the order"),
        ("--order 1000000000", "order: 1000000000 is not from 1 to 64"),
        ("--order 2 --delay 3", "delay: 3 is out of range"),
        ("--channel " + ",".join("1" * 17), "17 taps, which give 131,072 states or more"),
        ("--channel 0,0", "channel: the largest coefficient"),
        ("--channel 1,nan", "channel: 'nan' is not a finite number"),
        ("--channel 1;2", "channel: '1;2' is not"),
        ("--polynomial 1", "levels: they must differ"),
        ("--snr 1e9", "snr: 1e+09 dB"),
        ("--snr 0:20", "FIRST:LAST:STEP"),
        ("--snr 0:20:1e-320", "FIRST:LAST:STEP"),
        ("--symbols 0", "symbols: 0 is outside 1 to"),
        ("--seed -1", "seed"),
        ("--train kmeans", "train: 'kmeans' is not known"),
        ("--train rls --training-symbols 5", "5 symbols are too few"),
        ("--format q7", "format: 'q7' is not known"),
    ],
)
def test_bad_options_get_one_message_and_leave_nothing(edgebf, tmp_path, options, message):
    result = edgebf(*f"equalizer ber --channel 0.5,1 --snr 10 {options}".split(), "--out", tmp_path / "out")
    assert (result.status, result.out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in result.err
