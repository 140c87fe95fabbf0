"""A carrier from a recording."""

import json

import numpy as np
import pytest
import time_domain
from plant_cases import saleh
from scipy.signal import resample
from small_pass import small, small_file
from time_domain import SAMPLES_A_SYMBOL, write_sigmf

from edgebf.base.notes import gathering_notes
from edgebf.carrier import load_carrier, recorded
from edgebf.tracking import track

RATE_HZ = 5e6 * SAMPLES_A_SYMBOL
SYMBOLS, SAMPLES = time_domain.waveform("ofdm")


def flown(**carrier):
    keys = {"beamformer": {"algorithm": "open-loop"}, "update_hz": 0.5, "impairments": {}}
    return track(small(**keys, amplifier={"psat_dbm": 30}, carrier=carrier), keep_beams=True)


@pytest.mark.parametrize(
    ("samples", "rate_hz", "keys"),
    [
        (SAMPLES, RATE_HZ, {"symbol_rate_hz": 5e6}),
        (1e-6 * SAMPLES, RATE_HZ, {}),
        (SAMPLES * np.exp(1.3j * np.arange(len(SAMPLES))), None, {"sample_rate_hz": RATE_HZ}),
        (resample(SAMPLES, len(SAMPLES) // 4), RATE_HZ / 4, {}),
        (np.tile(SAMPLES, 9), RATE_HZ, {}),
    ],
    ids=["as made", "faint", "off centre", "1.5 samples a symbol", "long"],
)
def test_a_recording_agrees_with_a_simulation_in_time(tmp_path, samples, rate_hz, keys):
    result = flown(file=write_sigmf(tmp_path / "carrier", samples, rate_hz), **keys)
    paths = result.array.steering(result.beams.boresight[0])[0]
    field = time_domain.received(saleh, result.beams.commanded[0], paths, SAMPLES)
    steps = {name: values[0] for name, values in result.steps.items()}
    assert [steps["evm_db"], steps["aclr_db"]] == pytest.approx(
        time_domain.evm_and_aclr_db(field, SYMBOLS), abs=0.3
    )
    assert result.summary()["carrier"]["symbol_rate_hz"] == pytest.approx(5e6, rel=0.01)
    assert steps["eirp_density_dbw_4khz"] - steps["eirp_dbw"] == pytest.approx(
        10 * np.log10(4e3 / 5e6), abs=0.5
    )


@pytest.mark.parametrize(("modulation", "periods"), [("qpsk", 1), ("16apsk", 1), ("16apsk", 9)])
def test_a_single_carrier_is_judged_at_its_symbols(tmp_path, modulation, periods):
    symbols, samples = time_domain.waveform(modulation)
    recording = resample(np.tile(samples, periods)[2:], periods * len(samples) * 4 // 7)
    result = flown(file=write_sigmf(tmp_path / "carrier", recording))
    paths = result.array.steering(result.beams.boresight[0])[0]
    field = time_domain.received(saleh, result.beams.commanded[0], paths, samples)
    assert result.steps["evm_db"][0] == pytest.approx(time_domain.evm_and_aclr_db(field, symbols)[0], abs=0.2)


def test_a_recording_without_a_rate_has_no_density_and_is_read_again_when_changed(tmp_path):
    np.save(path := tmp_path / "carrier.npy", SAMPLES)
    steps = flown(file=path).steps
    assert "evm_db" in steps and "eirp_density_dbw_4khz" not in steps
    np.save(path, time_domain.waveform("qpsk", count=4096)[1])
    assert flown(file=path).steps["evm_db"][0] < steps["evm_db"][0] - 5


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize("lengths", [(999, 0), (0, 40_000), (3_000_000, 500)], ids=str)
def test_silence_does_not_raise_the_drive(tmp_path, lengths, noise):
    """A constant envelope stands before the burst that counts, which is the one with the higher crest."""
    before, after = (noise * np.random.default_rng(1).normal(size=2 * n).view(complex) for n in lengths)
    steady = np.exp(1j * np.angle(SAMPLES))
    samples = np.r_[before, steady, np.zeros(700), 0.7 * SAMPLES, after]
    result = flown(file=write_sigmf(tmp_path / "carrier", samples, RATE_HZ))
    paths = result.array.steering(result.beams.boresight[0])[0]
    field = time_domain.received(saleh, result.beams.commanded[0], paths, SAMPLES)
    assert [result.steps["evm_db"][0], result.steps["aclr_db"][0]] == pytest.approx(
        time_domain.evm_and_aclr_db(field, SYMBOLS), abs=0.3
    )


def test_a_burst_gives_the_same_figures_with_silence_around_it(data, tmp_path):
    burst = np.fromfile(data / "readers" / "burst-alone.sigmf-data", "<i2").astype(float).view(complex)
    alone, with_silence = (
        flown(file=write_sigmf(tmp_path / str(gap), np.pad(burst, gap), 8e5)).steps["evm_db"][0]
        for gap in (0, 6144)
    )
    assert with_silence == pytest.approx(alone, abs=0.3)


def test_real_bursts_give_the_figures_of_one(real_samples, tmp_path):
    with gathering_notes() as notes:
        found = flown(file=real_samples / "nbiot-bursts.sigmf-meta").steps
    first, last = (int(word.replace(",", "")) for word in notes[0].split()[-3::2])
    samples = np.fromfile(real_samples / "nbiot-bursts.sigmf-data", "<i2").astype(float).view(complex)
    marks = json.loads((real_samples / "nbiot-bursts.sigmf-meta").read_text())["annotations"]
    mark = min(marks, key=lambda mark: abs(mark["core:sample_start"] - first))
    start, end = mark["core:sample_start"], mark["core:sample_start"] + mark["core:sample_count"]
    assert (first, last) == pytest.approx((start, end), abs=64)
    alone = flown(file=write_sigmf(tmp_path / "one", samples[start:end], 640e3)).steps
    assert found["evm_db"][0] == pytest.approx(alone["evm_db"][0], abs=0.3)


@pytest.mark.parametrize("periods", [1, 9])
@pytest.mark.parametrize("line_db", [-10, -20, -24])
def test_a_pilot_or_a_leaking_oscillator_counts_in_the_density(tmp_path, line_db, periods):
    """The line beats with the signal's own share of its bin, so the weakest scatters by 0.8 dB."""
    samples, line = np.tile(SAMPLES, periods), 10 ** (line_db / 10)
    samples = samples + line**0.5 * np.exp(0.1234j * np.arange(len(samples)))
    keys = {"file": write_sigmf(tmp_path / "carrier", samples, RATE_HZ), "symbol_rate_hz": 5e6}
    for band_hz in (4e3, 40e3):
        truth_db = 10 * np.log10((line + band_hz / 5e6) / (1 + line))
        assert load_carrier(small(carrier=keys).carrier).share_db(band_hz) == pytest.approx(truth_db, abs=1.5)


def test_a_real_recording_of_200_mhz(real_samples):
    keys = {"file": real_samples / "opendpd-dpa200-input.csv", "sample_rate_hz": 800e6}
    carrier = load_carrier(small(carrier=keys).carrier)
    assert carrier.symbol_rate_hz * 1.07 == pytest.approx(200e6, rel=0.03)
    assert not carrier.clock.any()
    assert carrier.crest_db == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("samples", "rate_hz", "keys", "message"),
    [
        ([], RATE_HZ, {}, "holds no samples"),
        (np.r_[SAMPLES, np.nan], RATE_HZ, {}, "not finite"),
        (np.r_[np.inf, SAMPLES], RATE_HZ, {}, "not finite"),
        (0 * SAMPLES, RATE_HZ, {}, "every sample is zero"),
        (SAMPLES[:1], RATE_HZ, {}, "too short"),
        (SAMPLES[:900], RATE_HZ, {}, "too short"),
        (np.ones(50_000), RATE_HZ, {}, "too narrow"),
        (SAMPLES, RATE_HZ, {"symbol_rate_hz": 1e6}, "does not fit"),
        (SAMPLES, RATE_HZ, {"symbol_rate_hz": 1e11}, "does not fit"),
        (SAMPLES, RATE_HZ, {"sample_rate_hz": 1e6}, "but carrier.sample_rate_hz is"),
        (SAMPLES, None, {"symbol_rate_hz": 5e6}, "states no sample rate"),
        (np.r_[SAMPLES[:5000], 4 * SAMPLES[:3000], SAMPLES], RATE_HZ, {}, "not steady"),
        (np.tile(np.r_[SAMPLES[:900], np.zeros(900)], 20), RATE_HZ, {}, "none of its bursts holds"),
    ],
)
def test_a_bad_recording_gets_one_message(edgebf, tmp_path, monkeypatch, samples, rate_hz, keys, message):
    monkeypatch.setattr(recorded, "ENOUGH_SYMBOLS", 2048)
    write_sigmf(tmp_path / "carrier", samples, rate_hz)
    run = edgebf("track", "--pass", small_file(tmp_path, carrier={"file": "carrier.sigmf-meta", **keys}))
    assert run.status == 2 and message in run.err and "carrier.sigmf" in run.err
    assert len(run.err.splitlines()) == 1


def test_real_samples_are_refused(edgebf, tmp_path):
    np.save(tmp_path / "carrier.npy", SAMPLES.real)
    run = edgebf("track", "--pass", small_file(tmp_path, carrier={"file": "carrier.npy"}))
    assert run.status == 2 and "complex baseband" in run.err
