"""The real client libraries and the real rotctld, against emulated instruments."""

import csv
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from instruments import Bench, Clock, Radio, Rotator, ScpiBox, start_rotctld, wait_for, write_gain_file

from edgebf import (
    Chamber,
    InputError,
    Plant,
    Rig,
    build_array,
    calibrate,
    measure,
    plan_trim,
    read_measurements,
    steer,
    track,
    write_plan,
)
from edgebf.calibration.problem import Problem

pytestmark = pytest.mark.usefixtures("libraries")
RIG, MEASURE = Path("rig.json"), "measure --pass pass.json --rig rig.json --plan plan.csv --out read.csv"
PLAN = "calibrate --pass pass.json --plan plan.csv --antenna-deg 25 0"


def error_db(scenario, path="read.csv"):
    """Of a recording against the plant's own fields, with one gain for each frequency."""
    plant, worst = Plant(scenario, build_array(scenario)), -np.inf
    for part in read_measurements(path, plant.array.elements).parts:
        unit = plant.at(Problem(scenario).point(part.frequency_hz, part.temperature_c))
        hands = (
            [None] * len(part.probes)
            if part.polarisations_deg is None
            else [{0: "x", 45: "slant45", 90: "y"}[x] for x in part.polarisations_deg]
        )
        paths = np.array(
            [unit.array.polarised(x).steering(d[None])[0] for x, d in zip(hands, part.probes, strict=True)]
        )
        true = np.sum(unit.radiate(part.currents)[part.beam] * paths[part.probe], axis=1)
        true = np.abs(true) if part.power_only else true
        left = part.fields - true * np.vdot(true, part.fields) / np.vdot(true, true)
        worst = max(worst, 20 * np.log10(np.linalg.norm(left) / np.linalg.norm(part.fields)))
    return worst


def flown(scenario, network):
    summary = track(scenario, network=network).summary()
    return np.array(
        [
            summary[name][kind]
            for name, kind in (
                ("sidelobe_db", "worst"),
                ("sidelobe_db", "median"),
                ("eirp_loss_db", "median"),
            )
        ]
    )


def test_a_plan_becomes_a_network_through_a_kill_and_a_dropped_connection(board, plan, edgebf, program):
    weights = {"kind": "adar1000", "gain_file": write_gain_file(Path("gain.csv"))}
    scenario = board(beamformer={"weights": weights, "neurons": 8})
    rows = len(plan(scenario, 420, cut_deg=0))
    with Bench(scenario, phase_sign=-1, drift_deg=0.05) as bench:
        bench.rotator = Rotator(bench, program("rotctld"))
        bench.with_analyser(RIG, positioner={"axes": 1})
        first = subprocess.Popen([sys.executable, "-m", "edgebf", *MEASURE.split(), "--transmit"])
        bench.events = {300: first.kill, 400: bench.analyser.pull, 500: bench.chips.pull}
        assert first.wait() == -9
        wait_for(lambda: not bench.transmitting)  # the watchdog's work
        kept = Path("read.csv.journal").read_text().count('["reading"')
        done = edgebf(*MEASURE.split(), "--transmit", "--json")
        assert done.status == 0, done.err
        assert not bench.transmitting and not bench.events and not Path("read.csv.journal").exists()
    told = done.json()
    assert (told["readings"], told["resumed"], told["reconnections"]) == (rows, kept, 2) and kept > 150
    assert told["phase_sign"] == "lag" and told["drift_deg"] == pytest.approx(0.05 * bench.readings, rel=0.15)
    chamber = Chamber(cut_deg=0, anechoic=True)
    measured = calibrate(scenario, read_measurements("read.csv", 8), chamber=chamber).network
    figures = [
        flown(scenario, each) for each in (measured, calibrate(scenario, 420, chamber=chamber).network)
    ]
    assert measured.origin == "measured" and figures[0] == pytest.approx(figures[1], abs=0.5)
    assert figures[0][0] < -20


def test_two_axes_and_a_horn_of_two_ports_read_ludwigs_polarisations_over_a_band(board, plan, program):
    array = {"layout": "grid", "rows": 2, "columns": 2, "element": "cosine", "ports": 2}
    scenario = board(
        array=array,
        beam={},
        envelope={"frequency_hz": [10.2e9, 10.4e9]},
        impairments={"phase_deg": 20, "delay_ps": 100},
    )
    plan(scenario, 80)
    with Bench(scenario) as bench:
        bench.rotator = Rotator(bench, program("rotctld"))
        with (
            Rig(bench.with_analyser(RIG, "zna"), scenario, transmit=True) as rig,
            pytest.raises(InputError, match="horn_y"),
        ):
            measure(scenario, "plan.csv", "read.csv", rig)
        assert not bench.chips.contacts
        with Rig(
            bench.with_analyser(RIG, "zna", {"horn": "S21", "horn_y": "S31"}), scenario, transmit=True
        ) as rig:
            assert measure(scenario, "plan.csv", "read.csv", rig).phase_sign == "lead"
    assert error_db(scenario) < -32


def test_a_trims_plan_needs_no_positioner_and_one_port_of_the_horn(board):
    scenario = board(
        array={"layout": "grid", "rows": 2, "columns": 2, "element": "cosine", "ports": 2}, beam={}
    )
    write_plan("plan.csv", wanted := plan_trim(scenario))
    with Bench(scenario) as bench:
        bench.horn_deg = wanted.polarisations_deg[0]
        with Rig(bench.with_analyser(RIG), scenario, transmit=True) as rig:
            assert measure(scenario, "plan.csv", "read.csv", rig).readings == len(wanted)
    assert bench.horn_deg == 45 and error_db(scenario) < -33


def test_one_port_of_a_horn_is_corrected_for_its_twist(board, program):
    scenario = board(feedback={"kind": "none", "snr_db": 100})
    directions = np.array([[0, 0, 1], [0.6, 0.6, 0.28**0.5], [-0.6, 0.48, 0.64]])
    weights, codes = Problem(scenario).nearest_states(np.ones(8, complex))
    weights *= np.eye(8)[2]
    with Bench(scenario) as bench:
        bench.rotator = Rotator(bench, program("rotctld"))
        with Rig(bench.with_analyser(RIG), scenario, transmit=True) as rig:
            rig.apply(weights, codes, scenario.condition)
            ratios = rig.read(directions) / bench.plant.array.pattern(
                bench.plant.radiate(weights), directions
            )
    assert ratios == pytest.approx(ratios[0], rel=0.02)


@pytest.mark.parametrize("kind", ["cmt", "spectrum", "power_meter"])
def test_each_receiver_reads_a_receiving_array_before_one_horn(board, plan, kind):
    scenario = board()
    plan(scenario, 40, antenna_deg=(0, 0), power_only=kind != "cmt")
    with Bench(scenario) as bench:
        bench.with_analyser(RIG, kind, mode="receive")
        if kind != "cmt":
            bench.generator = ScpiBox(bench, "generator")
            source = {"kind": "generator", "address": bench.generator.address, "power_dbm": -7}
            bench.rig_file(
                RIG, "receive", source=source, receiver={"kind": kind, "address": bench.analyser.address}
            )
        with Rig(RIG, scenario, transmit=True) as rig:
            done = measure(scenario, "plan.csv", "read.csv", rig)
        assert True not in bench.chips.history and not (bench.generator or bench.analyser).transmitting
    assert error_db(scenario) < -33 and done.phase_sign == ("lead" if kind == "cmt" else None)


@pytest.mark.parametrize("lo_hz", [8e9, 12.5e9])
def test_a_pluto_reads_phase_against_its_second_input_on_either_side_of_a_mixer(board, plan, lo_hz):
    scenario = board()
    plan(scenario, 24, antenna_deg=(0, 0), one_element=True)
    with Bench(scenario) as bench:

        def tones():
            hertz, level = radio.sent()
            assert abs(10.3e9 - lo_hz) == pytest.approx(hertz, abs=1)
            field = 100 * bench.heard(None, 10.3e9)
            return hertz, level * np.array([field.conjugate() if lo_hz > 10.3e9 else field, 0.5])

        radio = Radio(bench, tones)
        pluto = {"kind": "pluto", "address": radio.address, "lo_hz": lo_hz}
        bench.rig_file(RIG, source=pluto | {"gain_db": 0}, receiver=pluto | {"reference": True})
        with Rig(RIG, scenario, transmit=True) as rig:
            assert measure(scenario, "plan.csv", "read.csv", rig).phase_sign == "lead"
        assert not radio.transmitting and radio.sent()[1] == 0
    assert error_db(scenario) < -25


def test_the_phaser_is_calibrated_and_steered_with_no_code_and_no_transmitter(board, edgebf, monkeypatch):
    monkeypatch.setattr("adi.cn0566.sleep", lambda _: None)
    scenario = board(orbit=None, station=None, amplifier={"model": "linear"})
    with Bench(scenario, phaser=True, phase_sign=-1) as bench:
        bench.horn = np.array([np.sin(np.radians(25)), 0, np.cos(np.radians(25))])

        def tones():  # a free-running source, 3 MHz from where the scenario has it
            halves = [50 * bench.heard(None, 10.3e9, part).conjugate() for part in (slice(4), slice(4, 8))]
            return 4 * bench.chips.number("pll", "OUTPUT", "altvoltage0", "frequency") - 10.303e9, np.array(
                halves
            )

        radio = Radio(bench, tones)
        bench.rig_file(RIG, receiver={"kind": "pluto", "address": radio.address})
        planning = [*PLAN.split(), "--measurements", 100]
        assert edgebf(*planning).status == 0
        assert "plan with --power-only" in edgebf(*MEASURE.split()).err
        assert edgebf(*planning, "--power-only").status == 0
        done = edgebf(*MEASURE.split())
        assert done.status == 0 and 'set "phase_sign": "lag"' in done.out
        assert error_db(scenario) < -30 and not radio.transmitting
        assert (
            edgebf(
                *["calibrate", "--pass", "pass.json", "--recorded", "read.csv", "--out", "unit.json"]
            ).status
            == 0
        )

        steering = [
            "track",
            "--pass",
            "pass.json",
            "--rig",
            "rig.json",
            "--network",
            "unit.json",
            "--out",
            "flown",
        ]
        Path("sweep.csv").write_text(
            "time,azimuth_deg,elevation_deg\n"
            + "".join(f"2026-01-01T00:00:0{k / 4}Z,90,{65 + 3.5 * k}\n" for k in range(8))
        )
        common = {"orbit": {"pointing_file": "sweep.csv"}, "amplifier": {"model": "linear"}}
        board(**common)
        assert "phase_sign" in edgebf(*steering).err
        board(**common, beamformer={"weights": {"kind": "adar1000", "phase_sign": "lag"}, "neurons": 8})
        monkeypatch.setattr("edgebf.rig.steering.time", Clock())
        done = edgebf(*steering)
        assert done.status == 0, done.err
    rows = list(csv.DictReader(Path("flown/rig.csv").read_text().splitlines()))
    first, last = (
        (float(row["theta_deg"]), float(row["phi_deg"]), float(row["horn_db"])) for row in (rows[0], rows[-1])
    )
    assert (
        first[0] == pytest.approx(25, abs=0.5)
        and first[1] % 360 < 0.5
        and last[0] < 9
        and first[2] > last[2] + 10
    )


def test_the_phasers_own_transmitter_feeds_a_horn_only_when_allowed(board, plan, edgebf, monkeypatch):
    monkeypatch.setattr("adi.cn0566.sleep", lambda _: None)
    plan(scenario := board(), 32, antenna_deg=(0, 0), power_only=True)
    with Bench(scenario, phaser=True) as bench:

        def tones():
            (hertz, level), mixing = radio.sent(1), bench.chips.number("pins", "OUTPUT", "voltage1", "raw")
            carrier_hz = 4 * bench.chips.number("pll", "OUTPUT", "altvoltage0", "frequency") - hertz
            halves = [bench.heard(None, carrier_hz, part) for part in (slice(4), slice(4, 8))]
            return hertz, 200 * mixing * level * np.conj(halves)

        radio = Radio(bench, tones)
        pluto = {"kind": "pluto", "address": radio.address}
        bench.rig_file(RIG, receiver=pluto)
        assert "no better than an array that is off" in edgebf(*MEASURE.split()).err
        bench.rig_file(RIG, receiver=pluto, source=pluto | {"gain_db": -3})
        assert "add --transmit" in edgebf(*MEASURE.split()).err
        assert edgebf(*MEASURE.split(), "--transmit").status == 0 and not radio.transmitting
    assert error_db(scenario) < -30


def test_built_in_probes_are_measured_and_flown_through_a_switch(board, plan, edgebf, monkeypatch):
    feedback = {"kind": "probes", "positions_wavelengths": [[2, 1, 1], [-2, -1, 1]], "snr_db": 50}
    scenario = board(
        feedback=feedback, beamformer={"weights": {"kind": "adar1000", "phase_sign": "lead"}, "neurons": 8}
    )
    assert edgebf(*["calibrate", "--pass", "pass.json", "--baseline-plan", "probes.csv"]).status == 0
    plan(scenario, 100, antenna_deg=(0, 0))
    with Bench(scenario) as bench:
        switch = {"address": ScpiBox(bench, "switch").address, "horn": "ROUT:CLOS (@2)"}
        bench.with_analyser(RIG, switch=switch | {"probes": ["ROUT:CLOS (@4)", "ROUT:CLOS (@5)"]})
        for command in (
            MEASURE,
            MEASURE.replace("plan.csv", "probes.csv").replace("read.csv", "baseline.csv"),
        ):
            assert edgebf(*command.split(), "--transmit").status == 0
        command = "calibrate --pass pass.json --recorded read.csv --baseline baseline.csv --out unit.json"
        assert edgebf(*command.split()).status == 0
        flight = scenario.replace({"network_file": "unit.json", "update_hz": 1000, "duration_s": 0.12})
        monkeypatch.setattr("edgebf.rig.steering.time", Clock())
        bench.errors[3] = np.exp(0.4j)
        with Rig(RIG, flight, transmit=True) as rig:
            done = steer(flight, rig, out="flown")
    log = np.genfromtxt("flown/rig.csv", delimiter=",", names=True)
    assert len(log) == done.updates and np.median(log["probe1_db"]) == pytest.approx(-46, abs=6)
    ratio = (log["w3_re"] + 1j * log["w3_im"]) / (log["w4_re"] + 1j * log["w4_im"])
    assert np.angle(ratio[-1] / ratio[0]) == pytest.approx(-0.4, abs=0.1)  # it has learnt the change


def test_hamlibs_own_rotator_is_waited_for_and_its_limits_are_kept(board, program):
    scenario = board()
    with Bench(scenario) as bench, ExitStack() as stack:
        positioner = {
            "address": start_rotctld(stack, program("rotctld"), "-m", "1"),
            "axes": 2,
            "settle_s": 0,
        }
        with Rig(bench.with_analyser(RIG, positioner=positioner), scenario, transmit=True) as rig:
            with pytest.raises(
                InputError, match=r"elevation -36\.9 deg, but it turns from -180 to \d+ and from 0 to 90"
            ):
                rig.require([(np.array([0, 0.6, 0.8]), None)])
            rig.apply(*Problem(scenario).nearest_states(np.ones(8, complex)), scenario.condition)
            rig.read(np.array([[0.03, -0.02, 0.99935]]))
            host, port = positioner["address"].split(":")
            asked = subprocess.run(
                [program("rotctl"), "-m", "2", "-r", f"{host}:{port}", "p"], capture_output=True
            )
    assert [float(each) for each in asked.stdout.split()] == pytest.approx([1.72, 1.15], abs=0.3)
