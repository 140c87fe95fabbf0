"""`measure` on the simulated plant, and on a user's own hardware."""

import csv
from pathlib import Path

import numpy as np
import pytest

from edgebf import (
    Chamber,
    InputError,
    InstrumentError,
    Plant,
    build_array,
    calibrate,
    measure,
    read_baseline,
    read_measurements,
    simulate_measurements,
    write_baseline_plan,
)
from edgebf.calibration.measure.baseline import measure_baseline
from edgebf.calibration.problem import Problem

MEASURE = ["measure", "--pass", "pass.json", "--rig", "simulated", "--plan", "plan.csv", "--out", "read.csv"]
POLAR = {"weights": {"kind": "polar"}}
GRID = {"layout": "grid", "rows": 2, "columns": 2, "element": "cosine"}


class Own:
    """A plant behind a chip's codes. `events` act on it at given readings."""

    def __init__(self, scenario, sign=1, drift=0.0, **events):
        self.plant, self.sign, self.drift = Plant(scenario, build_array(scenario)), sign, drift
        self.events, self.count, self.on, self.gains = {int(k[1:]): x for k, x in events.items()}, 0, False, 1

    def apply(self, weights, codes, condition):
        if codes is not None:
            chip = self.plant.chip
            level = self.plant.full_scale * 10 ** (-chip.attenuator_step_db * codes[1] / 20)
            weights = level * np.exp(2j * np.pi * codes[0] / chip.phases) * (weights != 0)
        self.on, self.condition = True, condition
        self.plant.apply(self.gains * (weights if self.sign > 0 else weights.conj()), None, condition)

    def read(self, directions):
        self.count += 1
        if isinstance(event := self.events.get(self.count, 1), BaseException):
            raise event
        factor = event(self) if callable(event) else event
        return self.plant.read(directions) * np.exp(self.drift * self.count) * (factor or 1)

    def mute(self):
        self.on = False


def error_db(fields, true):
    left = fields - true * np.vdot(true, fields) / np.vdot(true, true)
    return 20 * np.log10(np.linalg.norm(left) / np.linalg.norm(fields))


def recording_error_db(scenario):
    plant = Plant(scenario, build_array(scenario))
    read = read_measurements("read.csv", plant.array.elements)
    true = np.sum(
        plant.radiate(read.currents)[read.beam] * plant.array.steering(read.probes)[read.probe], axis=1
    )
    return error_db(read.fields, np.abs(true) if read.power_only else true)


def test_the_simulated_rig_reads_as_a_simulated_chamber_does_over_a_whole_envelope(board, plan, edgebf):
    envelope = {"frequency_hz": [10.2e9, 10.4e9], "temperature_c": [-10, 25]}
    faults = {"phase_deg": 20, "delay_ps": 100, "temperature": {}}
    scenario = board(array=GRID | {"ports": 2}, beam={}, envelope=envelope, impairments=faults)
    rows = len(plan(scenario, 160))
    done = edgebf(*MEASURE, "--json")
    assert (done.status, done.json()["readings"], done.json()["remaining_c"]) == (0, rows, [])
    read, simulated = read_measurements("read.csv", 8), simulate_measurements(scenario, 160)
    assert read.origin == "simulated" and len(read.parts) == len(simulated.parts) > 2
    for own in simulated.parts:
        (same,) = (
            x
            for x in read.parts
            if (x.frequency_hz, x.temperature_c) == (own.frequency_hz, own.temperature_c)
        )
        assert np.sort(np.abs(same.fields)) == pytest.approx(np.sort(np.abs(own.fields)), abs=0.02)


def test_a_baseline_plan_gives_the_plants_baseline_over_a_band(board):
    feedback = {"kind": "probes", "positions_wavelengths": [[2, 1, 1], [-2, -1, 1]], "snr_db": 40}
    scenario = board(feedback=feedback, envelope={"frequency_hz": [10.2e9, 10.4e9]})
    rows = write_baseline_plan("plan.csv", scenario)
    assert measure(scenario, "plan.csv", "read.csv").readings == rows
    true = measure_baseline(Problem(scenario), Plant(scenario, build_array(scenario))).responses
    assert max(map(error_db, read_baseline("read.csv", scenario).responses[:2], true)) < -40


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("chamber", "beamformer", "phase_deg"),
    [
        ({"antenna_deg": (0, 0)}, {}, 180),
        ({"antenna_deg": (0, 0), "one_element": True}, POLAR, 180),
        ({"cut_deg": 0}, POLAR, 180),
        ({"cut_deg": 0, "power_only": True}, POLAR, 180),
        ({"power_only": True}, {}, 180),
        ({"antenna_deg": (25, 180), "power_only": True}, POLAR, 20),
    ],
)
def test_the_sign_of_the_phase_is_found_and_made_up_for(board, plan, chamber, beamformer, phase_deg, sign):
    scenario = board(beamformer=beamformer, impairments={"gain_db": 1, "phase_deg": phase_deg})
    plan(scenario, 40 if "antenna_deg" in chamber else 200, **chamber)
    done = measure(scenario, "plan.csv", "read.csv", Own(scenario, sign))
    assert (done.phase_sign, done.mirrored) == (("lead", False) if sign > 0 else ("lag", True))
    assert recording_error_db(scenario) < -25


def test_a_stated_lag_needs_no_reversal_and_is_in_the_plans_codes(board, plan):
    lead = board(beamformer=POLAR)
    for sign, word in ((1, "lead"), (-1, "lag")):
        scenario = lead.replace({"beamformer.weights.phase_sign": word})
        plan(scenario, 40, antenna_deg=(0, 0))
        for row in csv.DictReader(Path("plan.csv").read_text().splitlines()):
            coded = 10 ** (-int(row["attenuator_3"]) / 40) * np.exp(
                2j * np.pi * sign * int(row["phase_3"]) / 64
            )
            weight = complex(float(row["w3_re"]), float(row["w3_im"]))
            assert weight == pytest.approx(Problem(lead).full_scale * coded, abs=1e-3)
    done = measure(scenario, "plan.csv", "read.csv", Own(lead, -1))
    assert (done.phase_sign, done.mirrored) == ("lag", False) and recording_error_db(lead) < -30


def test_the_sign_may_be_stated_half_way(board, plan):
    plan(scenario := board(beamformer=POLAR), 200, antenna_deg=(0, 0))
    with pytest.raises(KeyboardInterrupt):
        measure(scenario, "plan.csv", "read.csv", Own(scenario, -1, n100=KeyboardInterrupt()))
    stated = scenario.replace({"beamformer.weights.phase_sign": "lag"})
    assert measure(stated, "plan.csv", "read.csv", Own(scenario, -1)).resumed == 80
    assert recording_error_db(scenario) < -30


def test_a_positioner_that_turns_the_wrong_way_is_refused_before_the_plan(board, plan):
    plan(scenario := board(), 200, cut_deg=0)
    own = Own(scenario)
    own.read = lambda directions: own.plant.read(directions * [-1, 1, 1])
    with pytest.raises(InputError, match="steers to the other side"):
        measure(scenario, "plan.csv", "read.csv", own)
    assert not own.on and not list(Path().glob("read*"))


def test_a_cut_is_swept_once_from_end_to_end(board, plan):
    plan(board(orbit=None, station=None, array=GRID, beam={}), cut_deg=90)
    theta, phi = np.radians(np.loadtxt("plan.csv", delimiter=",", skiprows=1, usecols=(2, 3)).T)
    assert np.abs(np.sin(theta) * np.cos(phi)).max() < 1e-9
    along = np.sin(theta) * np.sin(phi)
    assert np.abs(np.diff(along)).sum() == pytest.approx(np.ptp(along)) == 2 * np.sin(np.radians(75))


def test_a_keep_out_needs_the_real_station(board):
    with pytest.raises(InputError, match="orbit and station: are required with a keep-out"):
        board(orbit=None, station=None, beam={"geo_keep_out": {}})


def test_drift_is_taken_out_also_across_a_reconnection(board, plan):
    plan(scenario := board(), 400, antenna_deg=(0, 0))

    def replug(own):
        own.gains = 0.8j
        raise TimeoutError

    scenario = scenario.replace({"amplifier": {"model": "linear"}})
    own = Own(scenario, drift=0.001 + 0.01j, n250=replug)
    done = measure(scenario, "plan.csv", "read.csv", own)
    assert done.steady and done.reconnections == 1 and done.drift_deg > 90
    assert recording_error_db(scenario) < -35


@pytest.mark.parametrize("cut", [KeyboardInterrupt(), ZeroDivisionError()])
def test_no_reading_is_lost_or_taken_twice(board, plan, cut):
    plan(scenario := board(), 200, antenna_deg=(0, 0))
    with pytest.raises(type(cut)):
        measure(scenario, "plan.csv", "read.csv", own := Own(scenario, n100=cut))
    journal = Path("read.csv.journal")
    kept = journal.read_text().count('["reading"')
    assert not own.on and not Path("read.csv").exists() and kept == 80
    journal.write_bytes(journal.read_bytes() + b'["reading", 150, [0.')  # cut as it was written
    told = []
    done = measure(scenario, "plan.csv", "read.csv", own := Own(scenario), progress=lambda *x: told.append(x))
    assert (done.resumed, done.readings, len(told)) == (kept, 200, 200 - kept)
    assert told[-1] == ("Measuring: 200 of 200, 0:00:00 left", 1)
    assert not own.on and not journal.exists() and recording_error_db(scenario) < -35
    with pytest.raises(InputError, match="will not be replaced: it holds measured readings"):
        measure(scenario, "plan.csv", "read.csv", own)
    with pytest.raises(InputError, match="will not be replaced: it holds measured readings"):
        measure(scenario, "plan.csv", "read.csv")


def test_a_journal_is_not_mixed_with_another_unit_plan_or_file(board, plan):
    plan(scenario := board(), 200, antenna_deg=(0, 0))
    silent = {f"n{count}": InstrumentError("no answer") for count in range(100, 103)}
    with pytest.raises(InstrumentError, match=r"no answer\. 80 readings are kept"):
        measure(scenario, "plan.csv", "read.csv", Own(scenario, **silent))
    with pytest.raises(InputError, match="Put the same unit back"):
        measure(scenario, "plan.csv", "read.csv", Own(scenario.replace({"seed": 2})))
    with pytest.raises(InputError, match="another plan, scenario or rig"):
        measure(scenario, "plan.csv", "read.csv")
    Path("notes.csv.journal").write_text("mine")
    with pytest.raises(InputError, match="something else than readings"):
        measure(scenario, "plan.csv", "notes.csv")
    assert Path("notes.csv.journal").read_text() == "mine"
    assert measure(scenario, "plan.csv", "read.csv", Own(scenario)).resumed == 80
    assert recording_error_db(scenario) < -35


def test_the_closing_check_finds_a_channel_that_moved_and_not_noise(board, plan):
    plan(scenario := board(), 200, antenna_deg=(0, 0))
    own = Own(scenario, n150=lambda own: setattr(own, "gains", np.array([1, 1, 1, 1j, 1, 1, 1, 1])))
    done = measure(scenario, "plan.csv", "moved.csv", own)
    assert not done.steady and done.readings == 200 and Path("moved.csv").exists()
    for seed in range(5):
        assert measure(
            scenario.replace({"seed": seed, "feedback.snr_db": 20}),
            "plan.csv",
            f"{seed}.csv",
            Own(scenario.replace({"seed": seed, "feedback.snr_db": 20})),
        ).steady


def test_a_reading_that_keeps_failing_is_left_out(board, plan):
    plan(scenario := board(), 200, antenna_deg=(0, 0))
    own = Own(scenario, **{f"n{count}": np.nan for count in (20, 30, 31, 32)})
    assert (
        measure(scenario, "plan.csv", "read.csv", own).readings
        == len(read_measurements("read.csv", 8))
        == 199
    )


def test_one_temperature_is_measured_at_a_time_when_it_is_stated(board, plan, edgebf):
    plan(board(envelope={"temperature_c": [-10, 25]}), 40, antenna_deg=(0, 0))
    done = edgebf(*MEASURE, "--temperature-c", 23)
    assert done.status == 1 and "--temperature-c -10" in done.out and not Path("read.csv").exists()
    assert "no rows near 50 C" in edgebf(*MEASURE, "--temperature-c", 50).err
    assert edgebf(*MEASURE, "--temperature-c", -10).status == 0
    assert [len(part) for part in read_measurements("read.csv", 8).parts if part.temperature_c == 25] == [40]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("probe_theta_deg", "x", "has no column for probe_theta_deg"),
        ("phase_deg", "angle", "'angle' may be the phase column"),
        ("w7_re", "x", "no commanded weight for element 7"),
        ("10300000000", "9000000000", "line 2: 9 GHz is not a frequency of pass.json"),
        (",25,,,", ",25,,,9", "line 2: a weight is above this scenario's drive limit"),
    ],
)
def test_a_plan_for_something_else_is_refused(board, edgebf, old, new, cause):
    board()
    weights = ",".join(f"w{k}_{part}" for k in range(8) for part in ("re", "im"))
    text = f"probe_theta_deg,probe_phi_deg,frequency_hz,temperature_c,amplitude_db,phase_deg,{weights}\n"
    Path("plan.csv").write_text((text + "0,0,10300000000,25,,," + "0.5," * 15 + "0\n").replace(old, new))
    done = edgebf(*MEASURE)
    assert done.status == 2 and cause in done.err and not list(Path().glob("read*"))


def test_calibration_mutes_the_hardware_and_refuses_what_it_cannot_read(board):
    own = Own(scenario := board(), n30=ZeroDivisionError())
    with pytest.raises(ZeroDivisionError):
        calibrate(scenario, 40, hardware=own, chamber=Chamber(antenna_deg=(0, 0)))
    assert not own.on
    own.power_only = True
    with pytest.raises(InputError, match="reads no phase"):
        calibrate(scenario, hardware=own)
    own.power_only, own.has_oven = False, False
    with pytest.raises(InputError, match="cannot set the envelope's temperatures"):
        calibrate(board(envelope={"temperature_c": [-10, 25]}), hardware=own)
