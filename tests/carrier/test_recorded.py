"""A carrier from a recording."""

import numpy as np
import pytest
import time_domain
from plant_cases import saleh
from scipy.signal import resample
from small_pass import small, small_file
from time_domain import SAMPLES_A_SYMBOL, write_sigmf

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


def test_a_real_recording_of_200_mhz(real_samples):
    keys = {"file": real_samples / "opendpd-dpa200-input.csv", "sample_rate_hz": 800e6}
    carrier = load_carrier(small(carrier=keys))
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
        (np.r_[SAMPLES[:5000], 30 * SAMPLES[:999], SAMPLES], RATE_HZ, {}, "not steady"),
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
