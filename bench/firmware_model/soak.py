"""Ten million updates in each format, on a beam that sweeps along the reference pass and on one that stands.

It fails on drift, on anything not finite, on a covariance that is not symmetric and positive, on growing
memory, and if zeros slow the controller or stop it.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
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
STANDING = np.tile(LAP[500], (len(LAP), 1))


def laps(flight: Flight, count: int, lap: np.ndarray = LAP) -> float:
    """Fly, and return the median pattern error of the last laps."""
    scorer, errors = Scorer(ARRAY), []
    aim = Aim(ARRAY.steer(lap[SCORED]) * DESIGN.nominal, lap[SCORED], lap[SCORED])
    for done in range(count):
        radiated = flight.fly(np.zeros(len(lap)), lap, keep=SCORED).radiated
        assert np.isfinite(radiated).all()
        if done >= count - 10:
            errors.append(scorer.score(aim, [radiated])[0]["pattern_error_db"])
    return float(np.median(errors))


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def soak(name: str, lap: np.ndarray) -> Flight:
    controller = Controller(DESIGN, SCENARIO.replace({"beamformer.format": name}).beamformer.settings())
    flight = Flight(controller, Plant(SCENARIO, ARRAY))
    early, memory = laps(flight, 20, lap), peak_mib()
    late, growth = laps(flight, UPDATES // len(lap) + 1, lap), peak_mib() - memory
    covariance = controller.layout["covariance"].read(controller.state)
    least = np.linalg.eigvalsh(covariance)[0]
    print(
        f"{name}, {'standing' if lap is STANDING else 'moving'}: {early:.2f} dB at first, {late:.2f} dB at"
        f" the end, least eigenvalue {least:.1e}, {growth:.1f} MiB more",
        flush=True,
    )
    assert late < early + 0.5
    assert (covariance == covariance.T).all()
    assert least > 0
    assert growth < 5
    return flight


def zeros(flight: Flight) -> None:
    controller, silence, times = flight.controller, np.zeros(DESIGN.sensors), []
    for _ in range(200):
        start = time.process_time()
        for _ in range(1000):
            controller.currents()
            controller.update(silence)
        times.append(time.process_time() - start)
    slowing, resumed = min(times[-20:]) / min(times[:20]), laps(flight, 1)
    print(f"After 200,000 updates of zeros: {slowing:.2f}x the time, then {resumed:.2f} dB")
    assert slowing < 1.3
    assert resumed < -40


def run(name: str, standing: bool) -> None:
    flight = soak(name, STANDING if standing else LAP)
    if not standing:
        zeros(flight)


if __name__ == "__main__":
    cases = list(product(sys.argv[1:] or ("float32", "float64", "q31", "q15"), (False, True)))
    with ProcessPoolExecutor() as pool:
        list(pool.map(run, *zip(*cases, strict=True)))
