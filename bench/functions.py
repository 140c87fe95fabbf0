"""The public Python calls that no command times alone, on 64 elements and on 625.

`bench/commands.py` times the rest, since each command is one call. Memory is the peak that Python traces.
"""

import tempfile
import timeit
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

import edgebf as bf
from edgebf.exporting import pack_network, unpack_network
from edgebf.firmware_model.export.backend import CController
from edgebf.orbit import pass_table
from edgebf.plant.probes import record_baseline

LEO = Path(__file__).parents[1] / "leo.json"
ENVELOPE = {"frequency_hz": [2.36e9, 2.44e9], "backoff_db": [6, 12], "temperature_c": [-20, 60]}
GAINS = "register,gain (dB)\n" + "".join(f"{128 + k},{20 * np.log10(k)}\n" for k in range(1, 128))
Calls = dict[str, Callable[[], object]]


def one_update(controller: bf.Controller) -> Callable[[], object]:
    measured = np.eye(10)[0]
    return lambda: (controller.point((0.6, 0, 0.8)), controller.currents(), controller.update(measured))


def controller_for(scenario: bf.Scenario, network: bf.Network | None = None) -> bf.Controller:
    design = bf.build_design(scenario, bf.build_array(scenario))
    return bf.Controller(design, scenario.beamformer.settings(), network=network)


def calls(side: int, folder: Path) -> Calls:
    scenario = bf.load_scenario(LEO).replace({"array.rows": side, "array.columns": side, "duration_s": 20})
    array, result = bf.build_array(scenario), bf.track(scenario, keep_beams=True)
    design, plant, beams = bf.build_design(scenario, array), bf.Plant(scenario, array), result.kept_beams()
    controller, network = bf.Controller(design), result.controller.network()
    flight, seconds = bf.Flight(bf.Controller(design), plant), result.steps["seconds"]
    sensors, desired = beams.boresight[::20][:10], np.eye(10)[0]
    beam = bf.Beamformer(array, sensors, desired)
    batch = bf.Batch(np.repeat(array.steering(sensors)[None], 100, axis=0), desired)
    plan = bf.plan_measurements(scenario, 3000)
    packed, follower = pack_network(scenario, network), bf.Follower(pass_table(scenario, hours=2), "q15")
    moment = result.flown.culmination.timestamp()
    chip = bf.Controller(design, bf.Settings(weights=bf.WeightHardware("polar")))
    line = scenario.replace({"feedback": {"kind": "line"}})
    probed = controller_for(line, replace(network, baseline=record_baseline(bf.Plant(line, array))))
    banded, drives = scenario.replace({"envelope": ENVELOPE, "feedback.sensors": 0}), cycle((7, 9))
    tuned = controller_for(banded)
    (gains := folder / "gains.csv").write_text(GAINS)
    wired = controller_for(
        scenario.replace({"beamformer.weights": {"kind": "adar1000", "gain_file": str(gains)}})
    )
    wired.currents()
    return {
        "load_scenario": lambda: bf.load_scenario(LEO),
        "find_pass": lambda: bf.find_pass(scenario),
        "build_array, taper": lambda: bf.taper(bf.build_array(scenario)),
        "Array.pattern, 200 directions": lambda: array.pattern(beams.ideal[0], beams.boresight),
        "directivity_dbi, 200 beams": lambda: bf.directivity_dbi(array, beams.radiated, beams.boresight),
        "Plant": lambda: bf.Plant(scenario, array),
        "Plant.radiate, 200 beams": lambda: plant.radiate(beams.ideal, seconds),
        "Controller": lambda: bf.Controller(design),
        "Controller: point, currents, update": one_update(controller),
        "The same through the C library": one_update(CController(design)),
        "The same with a chip's codes": one_update(chip),
        "Controller.network": controller.network,
        "pass_table, 2 hours": lambda: pass_table(scenario, hours=2),
        "Follower.follow": lambda: follower.follow(moment, attitude=(1, 0, 0, 0)),
        "Follower.next_handover": lambda: follower.next_handover(moment),
        "Controller.frames": wired.frames,
        "Controller.operate, currents": lambda: (tuned.operate(2.41e9, next(drives), 30), tuned.currents()),
        "Controller: slot, update": lambda: probed.update(probed.slot()[:1]),
        "build_aperture, at": lambda: bf.build_aperture(banded).at(bf.Condition(2.41e9, 7, 30)),
        "plan_trim": lambda: bf.plan_trim(scenario),
        "pack_network": lambda: pack_network(scenario, network),
        "unpack_network": lambda: unpack_network(scenario, packed),
        "Controller.epoch": controller.epoch,
        "Flight.fly, 200 updates": lambda: flight.fly(seconds, beams.boresight),
        "track, 200 updates": lambda: bf.track(scenario),
        "write_track": lambda: bf.write_track(result, folder),
        "plot_pass": lambda: bf.plot_pass(result),
        "save_network": lambda: bf.save_network(folder / "network.json", network, scenario),
        "load_network": lambda: bf.load_network(folder / "network.json", scenario),
        "plan_measurements, 3,000": lambda: bf.plan_measurements(scenario, 3000),
        "write_plan": lambda: bf.write_plan(Path(tempfile.mkdtemp(dir=folder), "plan.csv"), plan),
        "simulate_measurements": lambda: bf.simulate_measurements(scenario, 3000),
        "Beamformer": lambda: bf.Beamformer(array, sensors, desired),
        "Beamformer.epoch": beam.epoch,
        "Beamformer.currents": beam.currents,
        "Beamformer.update": lambda: beam.update(sensors[0], 1, 0.9),
        "Batch.train, 100 beams, 3 epochs": lambda: batch.train(3),
    }


def measure(call: Callable[[], object]) -> str:
    call()
    number = max(int(0.05 / timeit.timeit(call, number=1)), 1)
    microseconds = min(timeit.repeat(call, number=number, repeat=3)) / number * 1e6
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{microseconds:12,.1f} {peak / 2**20:7.1f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        cases = calls(8, Path(small)), calls(25, Path(large))
        print(f"{'':36}", *(f"{f'us, P = {count}':>12} {'MiB':>7}" for count in (64, 625)))
        for name in cases[0]:
            print(f"{name:36}", *(measure(case[name]) for case in cases), flush=True)


if __name__ == "__main__":
    main()
