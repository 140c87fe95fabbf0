"""Files as a network analyser saves them, and phase shifters that are not a whole turn of 2^n states."""

import numpy as np
import pytest
from small_pass import small

from edgebf import read_measurements
from edgebf.base.errors import InputError
from edgebf.firmware_model.weight_chips import nearest_currents
from edgebf.plant.amplifier_readings import read_readings, sweep_temperatures

GHZ = np.array([2.3, 2.4, 2.5])


def save(folder, gains):
    """A file for each name, whose S21 is its gain behind a cable that all share. S12 differs."""
    folder.mkdir(exist_ok=True)
    for name, gain in gains.items():
        through = gain * np.exp(-5j * (GHZ - 2.4))
        rows = [
            f"{f} 0.1 0 {s.real:.9f} {s.imag:.9f} 0.01 0 0.1 0" for f, s in zip(GHZ, through, strict=True)
        ]
        (folder / f"{name}.s2p").write_text("\n".join(["# GHz S RI R 50", *rows]))
    return folder


def chip_of(path, **keys):
    weights = {"kind": "polar", "attenuator_bits": 0, "states_file": str(path)} | keys
    return small(beamformer={"weights": weights}).beamformer.settings().weights


def shifter(count, span_deg):
    return np.exp((1j * np.radians(span_deg) - 0.1) * np.arange(count) / count)


@pytest.mark.parametrize(
    "name",
    [
        "state{}".format,
        lambda k: f"PS-2400_{k + 1}",
        lambda k: f"V{k * 1.5:g}",
        "code_{:04b}".format,
        lambda k: f"{k * 30} deg",
        lambda k: f"bias_{k - 5}V",
    ],
)
def test_the_numbers_in_a_folders_names_order_its_states(tmp_path, name):
    states = shifter(12, 360)
    chip = chip_of(save(tmp_path, {name(k): gain for k, gain in enumerate(states)}), phase_bits=4)
    found = np.array(chip.at(2.45e9).states)[0]
    assert found / found[0] == pytest.approx(states, rel=1e-6)


def test_a_folder_may_sweep_phase_and_attenuation_in_turn(tmp_path):
    states = np.outer(np.exp((-0.2 + 0.05j) * np.arange(4)), shifter(8, 360))
    codes = [(0, p) for p in range(8)] + [(a, 0) for a in range(4)]
    folder = save(tmp_path, {f"att{a}_phase{p}": states[a, p] for a, p in codes})
    found = np.array(chip_of(folder, phase_bits=3, attenuator_bits=2).at(2.4e9).states)
    assert found / found[0, 0] == pytest.approx(states, rel=1e-6)


@pytest.mark.parametrize(("count", "span_deg"), [(24, 360), (32, 250), (17, 200)])
def test_any_shifter_gives_its_nearest_state_and_never_a_code_that_it_lacks(tmp_path, count, span_deg):
    states = shifter(count, span_deg)
    rows = [f"{k},{20 * np.log10(abs(s))},{np.angle(s, deg=True)}" for k, s in enumerate(states)]
    (path := tmp_path / "states.csv").write_text("\n".join(["phase code,gain (dB),phase (deg)", *rows]))
    wanted = np.exp(1j * np.linspace(-np.pi, np.pi, 500))
    given, (codes, _) = nearest_currents(chip_of(path, phase_bits=5), wanted, 1.0)
    assert set(codes) == set(range(count))
    assert given / states[codes] == pytest.approx(given[0] / states[codes[0]])
    best = np.abs(np.angle(wanted[:, None] / np.unique(given))).min(axis=1)
    assert np.degrees(np.abs(np.angle(wanted / given)) - best).max() < 3
    if span_deg < 360:  # the gap lies where a beam's phases are fewest
        assert np.angle(given).max() == pytest.approx(-np.angle(given).min(), abs=1e-6)


def test_a_real_varactor_shifter_has_its_44_states_over_265_degrees(real_samples):
    states = np.array(chip_of(real_samples / "varactor-shifter", phase_bits=6).at(5.8e9).states)[0]
    assert len(states) == 44
    assert np.ptp(np.degrees(np.unwrap(np.angle(states)))) == pytest.approx(265, abs=2)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([f"state{k}" for k in (0, 1, 2, 4, 5, 6, 7)], "no file for phase code 3"),
        ([f"state{k}" for k in range(1, 8)], "no file for phase code 0"),
        ([f"state{k}" for k in range(9)], "give 9 phase and 1 attenuator codes"),
        ([f"state{k}" for k in range(4)], "set beamformer.weights.phase_bits to 2"),
        (["state1", "state2", "thru"], "thru.s2p: its name must be like"),
        (["state1", "state01", "state2"], "has the same number"),
        (["x1_y1", "x2_y2"], "name each file by its phase code"),
        ([], "has 0 Touchstone files"),
    ],
)
def test_a_bad_folder_is_refused_with_its_cause(tmp_path, names, words):
    with pytest.raises(InputError, match=words):
        chip_of(save(tmp_path, dict(zip(names, shifter(len(names), 360), strict=True))), phase_bits=3)


def test_a_file_for_each_channel_is_that_channel_alone(tmp_path):
    gains = np.random.default_rng(0).normal(size=(12, 2)) @ [1, 1j]
    folder = save(tmp_path, {f"ch{k + 1}": gain for k, gain in enumerate(gains)})
    read = read_measurements(folder, 12, (0, 0), 2.4e9)
    assert read.fields == pytest.approx(read.currents[read.beam] @ gains, rel=1e-6)
    assert {part.frequency_hz for part in read_measurements(folder, 12, (0, 0)).parts} == set(GHZ * 1e9)
    with pytest.raises(InputError, match=r"12 files, ch1\.s2p to ch12\.s2p, but the array has 16"):
        read_measurements(folder, 16, (0, 0), 2.4e9)
    (folder / "ch5.s2p").rename(folder / "ch13.s2p")
    with pytest.raises(InputError, match=r"skip from ch4\.s2p to ch6\.s2p"):
        read_measurements(folder, 12, (0, 0), 2.4e9)


def test_an_analysers_power_sweep_reads_as_the_same_table_does(tmp_path):
    drive = np.arange(-20.0, 6)
    gain, phase = 20 - 5 * np.log10(1 + 10 ** ((drive - 4) / 5)), 178 + 2 ** (drive / 2)
    sweep = list(zip(drive, gain, (phase + 180) % 360 - 180, strict=True))
    (analyser := tmp_path / "sweep.s2p").write_text(
        "! PNA\r# dBm S dB R 50\r" + "".join(f"{x} -14 30 {g} {p} -35 10 -12 -60\n" for x, g, p in sweep)
    )
    (table := tmp_path / "sweep.csv").write_text(
        "input (dBm),output (dBm),phase (deg)\n" + "".join(f"{x},{x + g},{p}\n" for x, g, p in sweep)
    )
    one, other = (read_readings(path, 2.4e9, {}) for path in (analyser, table))
    assert one.inputs == pytest.approx(other.inputs)
    assert one.outputs == pytest.approx(other.outputs)
    with pytest.raises(InputError, match="is not a sweep of power"):
        read_readings(save(tmp_path, {"gain": 10}) / "gain.s2p", 2.4e9, {})


def test_a_real_power_sweep_expands_by_about_30_db(real_samples):
    read = read_readings(real_samples / "pna-power-sweep.s2p", 2.4e9, {})
    assert np.ptp(20 * np.log10(np.abs(read.outputs / read.inputs))) == pytest.approx(30, abs=3)


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Tcase (°C)", lambda degrees, _: f"{degrees}".replace("-", "\N{MINUS SIGN}")),
        ("Ambient temperature", lambda degrees, _: f"{degrees} °C"),
        ("T (C)", lambda degrees, row: degrees + np.sin(row).round(3)),
    ],
)
def test_temperatures_are_found_as_a_bench_logs_them(tmp_path, heading, cell):
    rows = [f"{cell(t, x)},{x},{x + 20 - t / 50}" for t in (-40, 25, 70) for x in range(-30, 0)]
    (path := tmp_path / "pa.csv").write_text("\n".join([f"{heading},Pin (dBm),Pout (dBm)", *rows]), "utf-8")
    assert sweep_temperatures(path, {}) == (heading, [-40, 25, 70])
    cold = read_readings(path, 2.4e9, {heading: -40})
    assert 20 * np.log10(np.abs(cold.outputs / cold.inputs)) == pytest.approx([20.8] * 30)


def test_one_sweep_that_warms_as_it_goes_is_one_sweep(tmp_path):
    rows = [f"{60 + 4 * x},{x},{x + 20}" for x in range(-9, 0)]
    (path := tmp_path / "pa.csv").write_text("\n".join(["temperature,Pin (dBm),Pout (dBm)", *rows]))
    assert sweep_temperatures(path, {}) == ("", [])
