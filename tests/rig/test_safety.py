"""Nothing transmits unasked, and no error, signal or lost pointing leaves the transmitter on."""

import csv
import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from instruments import Bench, Clock, Rotator, wait_for

from edgebf import InputError, InstrumentError, Rig, measure, steer
from edgebf.calibration.problem import Problem

pytestmark = pytest.mark.usefixtures("libraries")
RIG, MEASURE = (
    Path("rig.json"),
    ["measure", "--pass", "pass.json", "--rig", "rig.json", "--plan", "plan.csv", "--out", "read.csv"],
)
OPEN_LOOP = {"algorithm": "open-loop", "weights": {"kind": "adar1000", "phase_sign": "lag"}}
ARRAY = {"kind": "adar1000", "address": "ip:127.0.0.1:1", "chips": ["a", "b"], "mode": "receive"}
PNA = {"kind": "pna", "address": "TCPIP::127.0.0.1::1::SOCKET", "power_dbm": -20}


@pytest.fixture
def bench(board, plan):
    plan(scenario := board(beamformer=OPEN_LOOP), 40, antenna_deg=(0, 0))
    with Bench(scenario, phase_sign=-1) as bench:
        bench.scenario, bench.beam = (
            scenario,
            (*Problem(scenario).nearest_states(np.ones(8, complex)), scenario.condition),
        )
        bench.with_analyser(RIG)
        yield bench


@pytest.mark.parametrize("mode", ["transmit", "receive"])
def test_nothing_is_contacted_without_transmit(bench, edgebf, mode):
    bench.with_analyser(RIG, mode=mode)
    for command in (MEASURE, ["track", "--pass", "pass.json", "--rig", "rig.json"]):
        done = edgebf(*command)
        assert done.status == 2 and "add --transmit" in done.err
    assert bench.chips.contacts == bench.analyser.contacts == 0


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        *(
            ({"array": ARRAY | {"address": x}}, "does not name one instrument")
            for x in ("", "ip:", "usb:", "ip: ", "pluto")
        ),
        *(
            ({"receiver": PNA | {"address": x}}, "does not name one instrument")
            for x in ("", "TCPIP::INSTR", "?*", "USB")
        ),
        ({"positioner": {"address": ":4533", "axes": 1}}, "does not name one instrument"),
        ({"positioner": {"axes": 1}}, "positioner.address: is required"),
        ({"receiver": PNA | {"power_dbm": None}}, "there is no default level"),
        ({"receiver": PNA | {"horn": "S21;OUTP ON"}}, "is not an S-parameter"),
        ({"reciever": PNA}, "did you mean 'receiver'"),
        ({"array": ARRAY | {"chips": ["a"]}}, "array.chips: pass.json needs 2"),
    ],
)
def test_a_rig_file_that_leaves_anything_open_is_refused(board, parts, cause):
    scenario = board()
    RIG.write_text(json.dumps({"array": ARRAY} | parts))
    with pytest.raises(InputError, match=cause):
        Rig(RIG, scenario, transmit=True)


@pytest.mark.parametrize("module", ["adi", "pyvisa"])
def test_without_the_extra_one_message_says_what_to_install(bench, edgebf, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    done = edgebf(*MEASURE, "--transmit")
    assert done.status == 2 and done.err.count("\n") == 1 and "pip install 'edgebf[rig]'" in done.err


@pytest.mark.parametrize("part", ["chips", "analyser"])
def test_a_silent_instrument_is_named_and_nothing_comes_on(bench, edgebf, part):
    bench.with_analyser(RIG, timeout_s=0.3 if part == "analyser" else 5)
    silent = getattr(bench, part)
    silent.pull(for_good=True) if part == "chips" else setattr(silent, "answer", lambda *_: None)
    done = edgebf(*MEASURE, "--transmit")
    assert done.status == 2 and done.err.count("\n") == 1 and f"{silent.address} does not answer" in done.err
    assert True not in bench.chips.history and not bench.transmitting and not list(Path().glob("read*"))


def test_an_error_of_any_kind_mutes(bench, program):
    def fail(task, share):
        if share > 0.2:
            assert bench.chips.transmitting and bench.analyser.transmitting
            raise ZeroDivisionError

    bench.rotator = Rotator(bench, program("rotctld"))
    rig = Rig(bench.with_analyser(RIG, timeout_s=1.5), bench.scenario, transmit=True)  # and no `with` block
    with pytest.raises(ZeroDivisionError):
        measure(bench.scenario, "plan.csv", "read.csv", rig, progress=fail)
    assert not bench.transmitting
    rig.apply(*bench.beam)
    bench.rotator.stuck = True
    with pytest.raises(InstrumentError, match=r"stopped 36\.9 deg short"):
        rig.read(np.array([[0.6, 0, 0.8]]))
    assert not bench.transmitting
    rig.apply(*bench.beam)
    bench.analyser.obey = lambda command, obey=bench.analyser.obey: (
        "soup" if "DATA?" in command else obey(command)
    )
    with pytest.raises(InstrumentError, match="answered 'soup'"):
        rig.listen()
    assert not bench.transmitting


def test_a_level_that_the_instrument_refuses_is_never_sent(bench, edgebf):
    bench.with_analyser(RIG, inputs={"power_dbm": 20})
    assert "Data out of range" in edgebf(*MEASURE, "--transmit").err
    assert True not in bench.chips.history and not bench.transmitting


def test_with_a_cable_out_the_rest_is_muted_at_once_and_that_part_when_it_returns(
    bench, edgebf, monkeypatch, caplog
):
    bench.events = {40: lambda: bench.analyser.pull(for_good=True)}
    with monkeypatch.context() as hurry:
        hurry.setattr("edgebf.rig.rig._LOCK_WAIT_S", 0.1)
        hurry.setattr("edgebf.rig.measuring.run.PAUSE_S", 0)
        done = edgebf(*MEASURE, "--transmit")
    assert done.status == 2 and "readings are kept" in done.err and "MAY STILL BE TRANSMITTING" in caplog.text
    assert bench.analyser.transmitting and not bench.chips.transmitting
    bench.analyser.plug()
    wait_for(lambda: not bench.transmitting)
    told = edgebf(*MEASURE, "--transmit", "--json").json()
    assert told["resumed"] > 0 and told["readings"] == 40 and not bench.transmitting


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_mutes_before_the_command_ends(bench, edgebf, stop):
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup it is ignored
    bench.events = {40: lambda: os.kill(os.getpid(), stop)}
    try:
        assert edgebf(*MEASURE, "--transmit").status == 128 + stop
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
    assert True in bench.chips.history and not bench.transmitting and Path("read.csv.journal").exists()


def test_a_program_that_is_suspended_is_muted_and_told(bench):
    code = """import numpy, edgebf
scenario = edgebf.load_scenario("pass.json")
with edgebf.Rig("rig.json", scenario, transmit=True) as rig:
    rig.apply(numpy.ones(8), numpy.zeros((2, 8), int), scenario.condition)
    input()
    rig.listen()"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stderr=-1, text=True) as process:
        try:
            wait_for(lambda: bench.chips.transmitting and bench.analyser.transmitting)
            process.send_signal(signal.SIGSTOP)
            wait_for(lambda: not bench.transmitting)
        finally:
            process.send_signal(signal.SIGCONT)
        assert "was muted, since this program stood still" in process.communicate("\n")[1]
    with Rig(RIG, bench.scenario, transmit=True) as rig:
        rig.connect()


def with_a_gap(board, rise=datetime(2026, 1, 1, tzinfo=UTC), **changes):
    """Ten seconds, with no satellite from 4 to 6."""
    rows = "".join(f"{rise + timedelta(seconds=k)},90,{60 + k},{'AB'[k > 5]}\n" for k in range(11) if k != 5)
    Path("sweep.csv").write_text("time,azimuth_deg,elevation_deg,satellite\n" + rows)
    return board(orbit={"pointing_file": "sweep.csv"}, beamformer=OPEN_LOOP, **changes)


def test_lost_pointing_mutes_between_updates(bench, board, monkeypatch):
    monkeypatch.setattr("edgebf.rig.steering.time", clock := Clock())
    scenario = with_a_gap(board, update_hz=0.4)
    seen = []
    clock.watch = lambda: seen.append((clock.now, bench.transmitting))
    with Rig(RIG, scenario, transmit=True) as rig:
        done = steer(scenario, rig, out="flown")
        assert not bench.transmitting
    seconds, on = np.transpose(seen)
    assert (
        not on[(seconds > 4.03) & (seconds < 6)].any() and on[seconds < 3.9].all() and on[seconds > 7.6].all()
    )
    states = [row["state"] for row in csv.DictReader(Path("flown/rig.csv").read_text().splitlines())]
    assert [state.startswith("muted") for state in states[:5]] == [False, False, True, True, False]
    assert sum(done.muted.values()) == 2


def test_a_fault_in_a_pass_mutes_and_keeps_the_log(bench, board, monkeypatch):
    monkeypatch.setattr("edgebf.rig.steering.time", Clock())
    scenario = with_a_gap(board, update_hz=4)
    bench.events = {5: bench.analyser.pull}
    with Rig(RIG, scenario, transmit=True) as rig:

        def fail(task, share):
            if share > 0.2:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            steer(scenario, rig, out="flown", progress=fail)
        assert not bench.transmitting and bench.chips.history[-4:] == [True, False, True, False]
    states = [row["state"] for row in csv.DictReader(Path("flown/rig.csv").read_text().splitlines())]
    assert len(states) > 8 and states.index("muted: fault") == 4 and states[5] == "open_loop"


def test_live_it_waits_muted_for_the_pass_and_mutes_if_the_clock_steps_out_of_it(bench, board, monkeypatch):
    rise = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=100)
    scenario = with_a_gap(board, rise, update_hz=1)
    monkeypatch.setattr("edgebf.rig.steering.time", clock := Clock(rise.timestamp() - 2))
    seen, steps = [], [-4]

    def watch():
        seen.append((clock.now - rise.timestamp(), bench.transmitting))
        clock.now += steps.pop() if steps and seen[-1][0] > 2 else 0

    clock.watch = watch
    with Rig(RIG, scenario, transmit=True) as rig:
        assert steer(scenario, rig, live=True).start == rise.isoformat()
    seconds, on = np.transpose(seen)
    assert not steps and not on[seconds < 0].any() and on[(seconds > 0) & (seconds < 3.9)].all()


def test_a_real_array_is_not_steered_on_guesses(bench, board):
    cases = {
        "needs this array's own --network": {"beamformer": {"weights": OPEN_LOOP["weights"]}},
        "no sensors in the sky": {
            "feedback": {"kind": "sky"},
            "beamformer": {"weights": OPEN_LOOP["weights"]},
        },
        "phase_sign": {"beamformer": OPEN_LOOP | {"weights": {"kind": "adar1000"}}},
    }
    for cause, changes in cases.items():
        with pytest.raises(InputError, match=cause):
            steer(scenario := board(**changes), Rig(RIG, scenario, transmit=True))
    with pytest.raises(InputError, match="needs a mute"):
        steer(scenario, object())
    assert bench.chips.contacts == 0
