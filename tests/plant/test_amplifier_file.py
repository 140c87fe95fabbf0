import numpy as np
import pytest
import time_domain
from plant_cases import SAVED_AS, fuzz, phasors, plant, rapp, saleh, write_csv

from edgebf.base.errors import InputError
from edgebf.base.notes import gathering_notes
from edgebf.plant.amplifier_file import measure_amplifier
from edgebf.plant.amplifier_meter import valid_rows

HEADER = "Pin (dBm),Pout (dBm),Phase (deg)"
CURRENTS = phasors(64)


@pytest.fixture
def samples(data):
    return data / "readers"


def measured(path, curve, first_db=-40, last_db=6, step_db=1.0):
    """A sweep of an amplifier with 25 dB of gain and 170 deg of delay, whose input of 1 is 5 dBm."""
    input_db = np.arange(first_db, last_db + 0.01, step_db)
    output = curve(10 ** (input_db / 20) + 0j) * np.exp(1j * np.radians(170))
    return write_csv(path, HEADER, input_db + 5, 20 * np.log10(abs(output)) + 30, np.angle(output, deg=True))


def response(**amplifier):
    built = plant(amplifier=amplifier, impairments={})
    return built.radiate(CURRENTS) / built.drive


@pytest.mark.parametrize(
    ("model", "curve", "last_db", "lower_db"),
    [("saleh", saleh, 6, 6.02), ("rapp", rapp, 20, 0), ("rapp", rapp, 0, 0)],
)
def test_a_table_equals_its_model(tmp_path, model, curve, last_db, lower_db):
    """Saleh's model counts back-off from its peak, 6 dB above the highest output over the gain."""
    table = {"file": measured(tmp_path / "pa.csv", curve, last_db=last_db), "backoff_db": 10 - lower_db}
    assert response(**table) == pytest.approx(response(model=model), rel=1e-3)
    from_file, by_model = plant(amplifier=table), plant(amplifier={"model": model})
    assert from_file.saturation / from_file.drive == pytest.approx(
        by_model.saturation / by_model.drive, rel=2e-3
    )
    assert from_file.amplifier.saturation_dbm == pytest.approx(
        30 + 20 * np.log10(by_model.saturation), abs=0.01
    )


def output_dbm(**amplifier):
    built = plant(amplifier=amplifier, impairments={})
    return built.amplifier.saturation_dbm + 20 * np.log10(abs(built.radiate(CURRENTS)) / built.saturation)


def test_a_hundredth_of_a_decibel_in_the_last_row_changes_nothing(samples):
    flat, droop = (output_dbm(file=samples / f"amplifier-{end}-end.csv") for end in ("flat", "droop"))
    assert droop == pytest.approx(flat, abs=0.01)


@pytest.mark.parametrize("droop", [0, 1e-4, 1e-3, 1e-2, 0.1])
def test_full_input_is_the_highest_output_whether_or_not_the_end_falls(tmp_path, droop):
    def curve(x):
        return rapp(x) / (1 + droop * abs(x) ** 2)

    table = measured(tmp_path / "pa.csv", curve, last_db=10)
    drive = curve(np.linspace(0, 30, 9999)).max() * 10**-0.5
    assert output_dbm(file=table) == pytest.approx(30 + 20 * np.log10(abs(curve(drive * CURRENTS))), abs=0.04)


def test_a_sweep_with_no_phase(samples):
    expected = output_dbm(model="rapp", smoothness=3, psat_dbm=30)
    assert output_dbm(file=samples / "amplifier-no-phase.csv") == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "files",
    [
        {"file": "amplifier-scatter.csv"},
        {"file": "amplifier-iq-in.csv", "output_file": "amplifier-iq-out.csv"},
    ],
)
def test_noisy_readings_give_the_curve_under_the_noise(samples, files):
    found = response(**{key: samples / name for key, name in files.items()})
    assert found == pytest.approx(response(model="rapp"), rel=0.01)


def class_ab(x):
    """Gain that expands and then saturates hard, and a phase that turns back: outside the fit's model."""
    r = abs(x)
    return np.tanh(r + 0.5 * r**2 / (1 + 4 * r)) * np.exp(0.2j * np.sin(2 * np.arctan(r) ** 2)) * x / r


@pytest.mark.parametrize(("noise_db", "within"), [(0, 1e-3), (0.05, 6e-3)])
def test_a_sweep_of_another_shape_is_followed_but_not_its_noise(tmp_path, noise_db, within):
    noise = np.random.default_rng(1).normal(size=(2, 105)) * noise_db / 8.686
    path = measured(
        tmp_path / "pa.csv", lambda x: class_ab(x) * np.exp([1, 1j] @ noise), last_db=12, step_db=0.5
    )
    level_db = np.arange(-30.0, 12)
    fitted = measure_amplifier(path, 2.4e9).curve.gain(level_db + 5) / 10**1.25 / np.exp(1j * np.radians(170))
    amplitude = 10 ** (level_db / 20)
    assert fitted == pytest.approx(class_ab(amplitude) / amplitude, rel=within)


@pytest.mark.parametrize(
    "rows",
    [
        [(-20, 5, 0), (0, 24, 3), (10, 28, 12)],
        [(-20, 0, 0), (-10, 10.5, -2), (0, 21.5, -5), (5, 25, 3), (10, 25.5, 10)],
        [(-20, 5, 0), (-5, 19.9, 0.5), (0, 24.6, 2), (5, 28.3, 6), (10, 29.8, 11), (15, 30, 14)],
    ],
)
def test_a_few_rows_from_a_datasheet_are_met(tmp_path, rows):
    into, out, phase = np.transpose(rows)
    gain = measure_amplifier(write_csv(tmp_path / "pa.csv", HEADER, into, out, phase), 2.4e9).curve.gain(into)
    assert into + 20 * np.log10(abs(gain)) == pytest.approx(out, abs=0.06)
    assert np.angle(gain, deg=True) == pytest.approx(phase, abs=0.3)


def test_captures_in_any_form_and_out_of_line(tmp_path):
    into = 0.9 * phasors(500)
    out = 3j * rapp(into)
    np.save(tmp_path / "in.npy", into)
    np.save(tmp_path / "out.npy", out)
    both = write_csv(tmp_path / "both.csv", "I_in,Q_in,I_out,Q_out", into.real, into.imag, out.real, out.imag)
    pair = {"file": tmp_path / "in.npy", "output_file": tmp_path / "out.npy"}
    for keys in ({"file": both}, pair):
        assert output_dbm(**keys, psat_dbm=20) == pytest.approx(
            output_dbm(model="rapp", psat_dbm=20), abs=0.01
        )
    for spoilt, message in [(np.roll(out, 3), r"fits best \+3 samples"), (out[1:], "has 499 samples")]:
        np.save(tmp_path / "out.npy", spoilt)
        with pytest.raises(InputError, match=message):
            response(**pair)


@pytest.mark.parametrize("interleaved", [False, True])
def test_one_of_several_sweeps_must_be_chosen(tmp_path, interleaved):
    grids = np.meshgrid([2.4, 2.6], [12, 15], np.r_[-30:13], indexing="ij")
    ghz, volts, into = (grid.T if interleaved else grid for grid in grids)
    out = 20 * np.log10(rapp(10 ** (into / 20)) * volts * ghz)
    path = write_csv(
        tmp_path / "pa.csv", "f (GHz),Vdd (V),Idd (A),Pin (dBm),Pout (dBm)", ghz, volts, out, into, out
    )
    with pytest.raises(InputError, match=r'"select": {"Vdd \(V\)": 12.0}'):
        response(file=path)
    with pytest.raises(InputError, match="there are '12', '15'"):
        response(file=path, select={"vdd": 13})
    with gathering_notes() as notes:
        built = plant(amplifier={"file": path, "select": {"vdd": 15}})
    assert built.amplifier.saturation_dbm == pytest.approx(20 * np.log10(15 * 2.4), abs=0.01)
    assert notes[0].endswith("columns not used: 'Idd (A)'") and "AM/PM is taken as 0" in notes[1]
    path.write_text(path.read_text().replace("Vdd (V)", ""))
    with pytest.raises(InputError, match="repeats the input of line"):
        response(file=path)


def test_a_meter_that_repeats_a_reading(samples):
    with gathering_notes() as notes:
        sound, stuck = (
            measure_amplifier(samples / f"sweep-{name}.csv", 2.4e9) for name in ("sound", "stuck")
        )
    assert [sound.curve.p1db_db, stuck.curve.p1db_db] == pytest.approx([21.75, 21.75], abs=0.05)
    assert len(notes) == 1 and "sweep-stuck.csv: lines 17 to 22: left out" in notes[0]


def spoilt_sweep(samples, folder, rows, spoil, column=1):
    table = np.loadtxt(samples / "sweep-sound.csv", delimiter=",", skiprows=1)
    table[rows, column] = spoil(table[rows, column])
    return write_csv(folder / "pa.csv", "Pin (dBm),Pout (dBm)", *table.T)


@pytest.mark.parametrize(
    ("rows", "spoil", "column", "named"),
    [
        (np.s_[15:21], lambda out: out[0] + 0.02 * np.sin(out), 1, "lines 17 to 22"),
        (np.s_[16:22], lambda out: out[-1], 1, "lines 18 to 23"),
        (np.s_[15:21], lambda into: into[0], 0, "lines 17 to 22"),
        (np.s_[21:23], lambda out: out[0], 1, "line 24"),
        (np.s_[:8], lambda out: np.maximum(out, 5), 1, "lines 2 to 6"),
        (22, lambda out: out - 3, 1, "line 24"),
        (22, lambda out: -200, 1, "line 24"),
        (28, lambda out: out + 1, 1, "line 30"),
    ],
    ids=["jittering", "swept down", "input", "once", "floor", "dip", "dropout", "last"],
)
def test_other_readings_of_the_meter_are_left_out(samples, tmp_path, rows, spoil, column, named):
    with gathering_notes() as notes:
        curve = measure_amplifier(spoilt_sweep(samples, tmp_path, rows, spoil, column), 2.4e9).curve
    assert (curve.p1db_db, curve.saturation_db) == pytest.approx((21.75, 23.91), abs=0.12)
    assert f"{named}: left out" in notes[0]


@pytest.mark.parametrize(
    ("rows", "spoil", "message"),
    [
        (np.s_[:], lambda out: np.minimum(out, 20), "lines 23 to 30: .* top of its range"),
        (np.s_[12:], lambda out: out + 1, "line 14: the output jumps by 1.0 dB"),
        (np.s_[:], lambda out: np.random.default_rng(0).uniform(-20, 20, 29), "does not follow the input"),
    ],
)
def test_sweeps_that_cannot_be_mended(samples, tmp_path, rows, spoil, message):
    with pytest.raises(InputError, match=message):
        measure_amplifier(spoilt_sweep(samples, tmp_path, rows, spoil), 2.4e9)


def test_sound_sweeps_keep_their_rows():
    rng, short = np.random.default_rng(7), 0
    for _ in range(300):
        into = np.arange(-30, rng.uniform(0, 15), rng.choice([0.1, 0.5, 1, 3]))
        out = 20 * np.log10(abs([rapp, saleh, class_ab][rng.integers(3)](10 ** (into / 20))))
        out = np.round(out + rng.normal(25.3, rng.choice([0, 0.03, 0.3]), len(into)), rng.integers(3))
        short += len(valid_rows("", np.arange(len(into)), into, out)) < len(into)
    assert short <= 3


def captured(folder, into, out):
    np.save(folder / "in.npy", into)
    np.save(folder / "out.npy", out)
    return {"file": folder / "in.npy", "output_file": folder / "out.npy"}


def test_a_capture_whose_receiver_clips(tmp_path):
    out = rapp(into := phasors(2000))
    with pytest.raises(InputError, match="I or Q is clipped"):
        response(**captured(tmp_path, into, np.clip(out.view(float), -0.7, 0.7).view(complex)))


@pytest.mark.parametrize(
    ("echo", "delay", "noise"), [(0, 0.4, 0), (0, 0, 0.03), (0.15, 0, 0.03), (0.15, -0.3, 0)]
)
def test_memory_counts_in_evm_and_aclr_but_noise_and_delay_do_not(tmp_path, echo, delay, noise):
    """The gain also follows the envelope of a moment before, as when the supply sags."""
    symbols, samples = time_domain.waveform("ofdm")
    into = 10 ** (-16 / 20) * samples
    out = rapp(into) * (1 + 4j * echo * (abs(np.roll(into, 3)) ** 2 - abs(np.roll(into, -3)) ** 2))
    late = np.fft.ifft(np.fft.fft(out) * np.exp(-2j * np.pi * delay * np.fft.fftfreq(len(out))))
    late += noise * 0.1 * np.random.default_rng(0).normal(size=2 * len(out)).view(complex)
    files = captured(tmp_path, np.r_[into, 2 * rapp_peaks()], np.r_[late, rapp(2 * rapp_peaks())])
    built = plant(amplifier=files | {"backoff_db": 16}, carrier={"modulation": "ofdm"}, impairments={})
    fields = built.expansion.gains(np.array(built.drive))
    found = 10 * np.log10([built.expansion.error_ratio(fields), 1 / built.expansion.leakage_ratio(fields)])
    evm_db, aclr_db = time_domain.evm_and_aclr_db(out, symbols)
    assert found[0] == pytest.approx(evm_db, abs=0.5)
    # All that memory spreads to one side counts as adjacent, though some of it falls between the channels.
    assert aclr_db - (2.5 if echo else 0.5) < found[1] < aclr_db + 0.5


def rapp_peaks():
    """A slow ramp into saturation and back, so that a capture shows the whole curve."""
    return 2 * np.hanning(4000) + 0j


def test_a_real_sweep(real_samples):
    path = real_samples / "ares-zve-3w-83-sweep.csv"
    curve = measure_amplifier(path, 3e9, select={"Channel 1 Voltages": 12}).curve
    figures = curve.small_signal_db, curve.p1db_db, curve.saturation_db
    assert figures == pytest.approx((35.47, 34.27, 35.72), abs=0.05)


@pytest.mark.parametrize(("name", "misfit"), [("dpa", "-20.8"), ("apa", "-23.0")])
def test_real_captures_tell_their_misfit(real_samples, name, misfit):
    """The second is -22.2 dB until a delay of part of a sample is taken out."""
    into, out = (real_samples / f"opendpd-{name}200-{side}.csv" for side in ("input", "output"))
    with gathering_notes() as notes:
        response(file=into, output_file=out)
    assert f"misfit is {misfit} dB, and memory adds" in notes[0]


def test_a_short_table_with_its_saturation_stated(tmp_path):
    path = measured(tmp_path / "pa.csv", saleh, last_db=-5)
    found = response(file=path, saturation_input_dbm=5 - 10 * np.log10(1.1517))
    assert found == pytest.approx(response(model="saleh"), rel=1e-3)


def test_units_and_order_do_not_matter(tmp_path):
    path = measured(tmp_path / "pa.csv", saleh)
    expected = response(file=path)
    into, out, phase = np.loadtxt(path, delimiter=",", skiprows=1)[::-1].T
    for header, *columns in [
        ("input_dbm,gain_db,phase_rad", into, out - into, np.radians(phase)),
        ("input (mW),output (W),AM/PM (deg)", 10 ** (into / 10), 10 ** (out / 10 - 3), phase),
        ("in_dbm,out_dbm,phase in,phase out", into, out, into, phase + into),
        (
            "in (V),out (V),phase",
            *(np.append(part, 0) for part in (10 ** (into / 20), 10 ** (out / 20), phase)),
        ),
    ]:
        assert response(file=write_csv(path, header, *columns)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_users_save_it(tmp_path, way):
    expected = response(file=(path := measured(tmp_path / "pa.csv", saleh)))
    path.write_bytes(SAVED_AS[way](path.read_text()).encode())
    assert (response(file=path) == expected).all()


@pytest.mark.parametrize(
    ("sweep", "keys"),
    [
        ({"first_db": -8}, {}),
        ({"last_db": -20}, {}),
        ({"last_db": -9}, {"saturation_input_dbm": 5}),  # the nominal drive fits, but not its corrections
    ],
)
def test_a_table_that_does_not_cover_the_drive(tmp_path, sweep, keys):
    with pytest.raises(InputError, match=r"pa\.csv: does not cover the drive"):
        response(file=measured(tmp_path / "pa.csv", saleh, **sweep), **keys)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Pin (dBm)", "Pin", "the unit of 'Pin' is ambiguous"),
        ("Pout (dBm)", "level", "no column for output or gain"),
        ("Phase (deg)", "Phase error", "'Phase error' may be the phase column"),
    ],
)
def test_refusals(tmp_path, old, new, message):
    path = measured(tmp_path / "pa.csv", saleh)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        response(file=path)


@pytest.mark.filterwarnings("error")
def test_fuzz(tmp_path):
    fuzz(measured(tmp_path / "pa.csv", saleh, step_db=5), lambda path: response(file=path))


@pytest.mark.filterwarnings("error")
def test_fuzz_captures_and_several_sweeps(tmp_path):
    def fitted(path, **keys):
        return measure_amplifier(path, 2.4e9, **keys).curve.gain_db

    into = phasors(12)
    out = rapp(into)
    fuzz(
        write_csv(tmp_path / "a.csv", "i_in,q_in,i_out,q_out", into.real, into.imag, out.real, out.imag),
        fitted,
        100,
    )
    volts, level = np.meshgrid([5, 6], np.r_[-20:10:6], indexing="ij")
    path = write_csv(tmp_path / "b.csv", "vdd,pin_dbm,pout_dbm", volts, level, np.minimum(level, 0) + volts)
    fuzz(path, lambda path: fitted(path, select={"vdd": 5}), 100)
