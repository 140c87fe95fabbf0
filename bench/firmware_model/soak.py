"""Ten million updates in each format, on a beam that sweeps to and fro along the reference pass.

It fails on drift, on anything not finite, on growing memory, and if zeros slow the controller or stop it.
"""

import resource
import time
from pathlib import Path

import numpy as np

from edgebf.antenna import build_array
from edgebf.antenna.design import build_design
from edgebf.firmware_model.controller import Controller
from edgebf.metrics import Aim, Scorer
from edgebf.orbit import find_pass
from edgebf.plant import Plant
from edgebf.scenario import load_scenario
from edgebf.tracking.flight import Flight

SCENARIO = load_scenario(Path(__file__).parents[2] / "leo.json")
UPDATES = 10_000_000
ARRAY, FLOWN = build_array(SCENARIO), find_pass(SCENARIO)
DESIGN = build_design(SCENARIO, ARRAY)
ONE_WAY = FLOWN.sample(np.arange(0, FLOWN.duration_s, 0.1)).boresight
LAP = np.concatenate([ONE_WAY, ONE_WAY[::-1]])
SCORED = np.arange(len(LAP)) % 100 == 0
AIM = Aim(ARRAY.steer(LAP[SCORED]) * DESIGN.nominal, LAP[SCORED], LAP[SCORED])


def laps(flight: Flight, count: int) -> float:
    """Fly, and return the median pattern error of the last laps."""
    scorer, errors = Scorer(ARRAY), []
    for lap in range(count):
        radiated = flight.fly(np.zeros(len(LAP)), LAP, keep=SCORED).radiated
        assert np.isfinite(radiated).all()
        if lap >= count - 10:
            errors.append(scorer.score(AIM, [radiated])[0]["pattern_error_db"])
    return float(np.median(errors))


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def soak(name: str) -> Flight:
    settings = SCENARIO.replace({"beamformer.format": name}).beamformer.settings()
    flight = Flight(Controller(DESIGN, settings), Plant(SCENARIO, ARRAY))
    early, memory = laps(flight, 20), peak_mib()
    late, growth = laps(flight, UPDATES // len(LAP) + 1), peak_mib() - memory
    print(f"{name}: {early:.2f} dB at first, {late:.2f} dB at the end, {growth:.1f} MiB more", flush=True)
    assert late < early + 0.5
    assert growth < 5
    return flight


def zeros(flight: Flight) -> None:
    controller, silence, times = flight.controller, np.zeros(DESIGN.sensors), []
    for _ in range(200):
        start = time.perf_counter()
        for _ in range(1000):
            controller.currents()
            controller.update(silence)
        times.append(time.perf_counter() - start)
    slowing, resumed = min(times[-20:]) / min(times[:20]), laps(flight, 1)
    print(f"After 200,000 updates of zeros: {slowing:.2f}x the time, then {resumed:.2f} dB")
    assert slowing < 1.3
    assert resumed < -40


if __name__ == "__main__":
    zeros(soak("float32"))
    for other in ("float64", "q31", "q15"):
        soak(other)
