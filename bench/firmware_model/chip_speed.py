"""Print the time of one update with exact weights, and through a `polar` chip as a multiple of that.

Arguments are number formats; the default is float32 and q15.
"""

import sys
from pathlib import Path

import numpy as np

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.cli.show import print_table
from edgebf.firmware_model.controller import Controller
from edgebf.plant import Plant
from edgebf.scenario import load_scenario
from edgebf.tracking.timing import update_timer

SIDES = (4, 8, 16, 32)
LEO = load_scenario(Path(__file__).parents[2] / "leo.json")
BORESIGHT, NULL = np.array([0.3, 0.4, 0.75**0.5]), [[-0.6, 0.0, 0.8]]
POLAR = {"beamformer.weights": {"kind": "polar"}}
CASES = {
    "Exact weights (us)": {},
    "Nearest": {"beamformer.weights": {"kind": "polar", "rounding": "nearest"}},
    "Together": POLAR,
    "With a null": POLAR | {"beam.nulls": [{"sidelobe": "highest"}]},
}


def microseconds(scenario):
    array = build_array(scenario)
    controller = Controller(build_design(scenario, array), scenario.beamformer.settings())
    if scenario.beam.nulls:
        controller.protect(NULL)
    laps = update_timer(controller, Plant(scenario, array), BORESIGHT, 20)(100)
    return np.median(laps.min(axis=0)) / 1000


def row(name, scenario):
    exact, *others = (microseconds(scenario.replace(changes)) for changes in CASES.values())
    return [name, exact, *(time / exact for time in others)]


rows = []
for name in sys.argv[1:] or ["float32", "q15"]:
    base = LEO.replace({"beamformer.format": name})
    rows += [row(f"{n}x{n}, {name}", base.replace({"array.rows": n, "array.columns": n})) for n in SIDES]
    rows.append(row(f"8x8, {name}, no feedback", base.replace({"feedback.sensors": 0})))
print_table(["Array", *CASES], rows)
