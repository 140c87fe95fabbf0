"""Print the time of one update with exact weights, and through a `polar` chip as a multiple of that.

Arguments are number formats; the default is float32 and q15.
"""

import sys
from pathlib import Path

import numpy as np

from edgebf.antenna import build_array
from edgebf.antenna.design import build_design
from edgebf.cli.show import print_table
from edgebf.firmware_model.controller import Controller
from edgebf.plant import Plant
from edgebf.scenario import load_scenario
from edgebf.tracking.timing import update_timer

SIDES = (4, 6, 8, 11, 16, 31, 32)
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


rows = []
for name in sys.argv[1:] or ["float32", "q15"]:
    for side in SIDES:
        scenario = LEO.replace({"array.rows": side, "array.columns": side, "beamformer.format": name})
        exact, *others = (microseconds(scenario.replace(changes)) for changes in CASES.values())
        rows.append([f"{side}x{side}, {name}", exact, *(time / exact for time in others)])
print_table(["Array", *CASES], rows)
