"""Print the first table of docs/chips.md: the reference pass through each chip, over seeds 1 to 5."""

from pathlib import Path

import numpy as np

from edgebf.cli.show import print_table
from edgebf.scenario import load_scenario
from edgebf.tracking import track

LEO = load_scenario(Path(__file__).parents[2] / "leo.json")
SEEDS = range(1, 6)
CHIPS = [
    {"kind": kind, "rounding": how} for kind in ("polar", "adar1000", "iq") for how in ("nearest", "together")
]
NULL = {"beam.nulls": [{"sidelobe": "highest"}]}


def worst_seed(changes, *figures):
    summaries = [track(LEO.replace(changes | {"seed": seed})).summary() for seed in SEEDS]
    return [np.max([summary[metric][which] for summary in summaries]) for metric, which in figures]


rows = []
for chip in [None, *CHIPS]:
    through = {"beamformer.weights": chip}
    beam = worst_seed(through, ("sidelobe_db", "worst"), ("pattern_error_db", "median"))
    null = worst_seed(through | NULL, ("null_depth_db", "median"), ("null_depth_db", "worst"))
    rows.append([", ".join(chip.values()) if chip else "exact weights", *beam, *null])
print_table(["Chip", "Worst sidelobe", "Median pattern error", "Null: median", "Null: worst"], rows)
