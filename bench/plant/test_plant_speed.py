"""The flight loop's time for one update, and the start-up costs that the plant adds or avoids."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from edgebf.antenna import Array, build_array, radiated_power, taper
from edgebf.antenna.build import build_design
from edgebf.firmware_model.controller import Controller
from edgebf.plant import Plant
from edgebf.scenario import load_scenario
from edgebf.tracking.flight import Flight

REFERENCE_FILE = Path(__file__).parents[2] / "tests/data/reference.json"
REFERENCE = load_scenario(REFERENCE_FILE)

# Prints the seconds that the first update takes, once the controller has been compiled.
FIRST_UPDATE = """
import sys, time
from pathlib import Path
from edgebf.antenna import build_array
from edgebf.firmware_model.controller import Controller
from edgebf.antenna.build import build_design
from edgebf.tracking.flight import Flight
from edgebf.plant import Plant
from edgebf.scenario import load_scenario
scenario = load_scenario(Path(sys.argv[1]))
array = build_array(scenario)
flight = Flight(Controller(build_design(scenario, array)), Plant(scenario, array))
start = time.process_time()
flight.warm_up([0, 0, 1], 1)
print(time.process_time() - start)
"""


def panel(side, irregular):
    positions = Array.grid(side, side).positions_wavelengths
    return Array(positions + irregular * np.random.default_rng(0).uniform(-0.1, 0.1, positions.shape))


@pytest.mark.parametrize(
    ("side", "irregular", "updates"),
    [(8, False, 20_000), (32, False, 1000), (64, False, 200), (32, True, 200), (64, True, 10)],
)
@pytest.mark.benchmark(timer=time.process_time)
def test_update(benchmark, side, irregular, updates):
    """Controller and plant together."""
    array = panel(side, irregular)
    flight = Flight(Controller(build_design(REFERENCE, array)), Plant(REFERENCE, array))
    benchmark.pedantic(flight.warm_up, ([0, 0.6, 0.8], updates), rounds=5, warmup_rounds=1)
    print(f"\n{side}x{side} irregular={irregular}: {benchmark.stats['min'] / updates * 1e6:.1f} us an update")
    assert flight.controller.status()["updates"] > 5 * updates


def test_first_compilation(benchmark, tmp_path):
    command = [sys.executable, "-c", FIRST_UPDATE, REFERENCE_FILE]
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    seconds = float(benchmark.pedantic(subprocess.check_output, (command,), options, rounds=1))
    print(f"\nplant and loop compile in {seconds:.1f} s")
    assert list(tmp_path.rglob("loop.run*.nbc"))


@pytest.mark.parametrize("side", [8, 32, 64])
@pytest.mark.benchmark(timer=time.process_time)
def test_radiated_power_of_100_beams(benchmark, side):
    array = Array.grid(side, side, element="cosine")
    assert (benchmark(radiated_power, array, np.ones((100, side * side))) > 0).all()


def test_taper(benchmark):
    assert benchmark(taper, build_array(REFERENCE)).max() == 1


@pytest.mark.parametrize("module", ["numpy", "edgebf.antenna", "scipy.signal"])
def test_import(benchmark, module):
    """What the tapers would cost if scipy.signal made them."""
    assert benchmark.pedantic(subprocess.call, ([sys.executable, "-c", f"import {module}"],), rounds=3) == 0
