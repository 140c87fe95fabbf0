"""Print the figures of docs/results/calibration.md for an envelope, as a JSON line for each seed.

Each seed is a unit. It is calibrated in full, and flown in float32 and in q15 through C: from every corner
and from ten random points. With --design it is also trimmed from that golden unit's network, and flown from
the corners. Only time and memory depend on the machine; the memory is the process's peak so far.

Usage: python bench/tracking/envelope.py SCENARIO SEED... [--design NETWORK] [--inside N] [--keep FOLDER]
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np

import edgebf
from edgebf.antenna.build import array_at
from edgebf.firmware_model.condition import corners
from edgebf.firmware_model.export.backend import CController
from edgebf.metrics.pass_scorer import build_scorer
from edgebf.tracking.run import Run
from edgebf.tracking.tracker import Tracker

FIGURES = {  # of a flight's steps
    "sidelobe": lambda x: np.nanmax(x["sidelobe_db"]),
    "median_sidelobe": lambda x: np.nanmedian(x["sidelobe_db"]),
    "grating_lobe": lambda x: np.nanmax(x["grating_lobe_db"]),
    "median_lobe": lambda x: np.nanmedian(np.fmax(x["sidelobe_db"], x["grating_lobe_db"])),
    "xpd": lambda x: np.min(x.get("xpd_db", np.inf)),
    "median_xpd": lambda x: np.median(x.get("xpd_db", np.inf)),
    "least_eirp_gain": lambda x: -np.max(x["eirp_loss_db"]),
    "median_eirp_gain": lambda x: -np.median(x["eirp_loss_db"]),
    "median_eirp_dbw": lambda x: np.median(x["eirp_dbw"]),
    "evm": lambda x: np.max(x["evm_db"]),
    "aclr": lambda x: np.min(x["aclr_db"]),
}


class OneImage:
    """Builds the C library once, and gives it in its first state for each flight."""

    controller = None

    def __call__(self, *arguments):
        if self.controller is None:
            self.controller = CController(*arguments)
            self.first = self.controller.state.copy()
        self.controller.state[:] = self.first
        return self.controller


def fly(scenario, ways, points):
    """Each figure at each point, for each way to fly: a number format, a network and a controller."""
    array, flown, found = edgebf.build_array(scenario), edgebf.find_pass(scenario), []
    for point in points:
        there = scenario.at(point)
        tracker = Tracker(there, flown, build_scorer(there, array_at(scenario, array, point)))
        loop = tracker.open_loop(there)
        runs = [Run(there.replace({"beamformer.format": x}), loop, *rest) for x, *rest in ways.values()]
        found.append([result.steps for result in tracker.fly(runs, score_open_loop=False)])
    return {
        way: {name: [round(float(of(x[k])), 2) for x in found] for name, of in FIGURES.items()}
        for k, way in enumerate(ways)
    }


def timed(work):
    wall, processor, result = time.perf_counter(), time.process_time(), work()
    return result, {
        "seconds": round(time.perf_counter() - wall, 1),
        "processor_seconds": round(time.process_time() - processor, 1),
        "peak_gib": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2),
        "predicted": getattr(result, "calibration", result).predicted,
    }


def unit(scenario, options):
    envelope, random, found = scenario.ranges, np.random.default_rng(scenario.seed), {"seed": scenario.seed}
    kept = options.keep and options.keep / f"{scenario.seed}.network"
    if kept and kept.exists():
        network = edgebf.load_network(kept, scenario)
    else:
        full, found["calibration"] = timed(lambda: edgebf.calibrate(scenario))
        network = full.network
        if kept:
            edgebf.save_network(kept, network, scenario)
    ways = {"float32": ("float32", network, edgebf.Controller), "q15": ("q15", network, OneImage())}
    trimmed = {}
    if options.design:
        own, found["trim"] = timed(lambda: edgebf.trim(scenario, edgebf.read_network(options.design)[0]))
        trimmed["trimmed"] = "float32", own.network, edgebf.Controller
    inside = random.uniform(*np.transpose([*envelope.ranges.values()][:3]), (options.inside, 3)).round(1)
    each_second = scenario.replace({"requirements": []})
    found["points"] = [str(point) for point in corners(envelope)]
    found["corners"] = fly(each_second, ways | trimmed, corners(envelope))
    found["inside"] = fly(each_second, ways, [edgebf.Condition(*each) for each in inside.tolist()])
    steady = each_second.replace({"impairments.temperature.rise_c": 0, "duration_s": 45})
    for backoff_db in (4, 6, 15) if options.inside else ():
        points = [
            edgebf.Condition(scenario.frequency_hz, backoff_db, each) for each in (25, -40, -10, 50, 70)
        ]
        eirp = np.array(fly(steady, {"q15": ways["q15"]}, points)["q15"]["median_eirp_dbw"])
        found[f"eirp_against_25_c_at_{backoff_db}_db"] = (eirp[1:] - eirp[0]).round(2).tolist()
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario")
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--design", type=Path)
    parser.add_argument("--inside", type=int, default=10, help="How many random points.")
    parser.add_argument(
        "--keep", type=Path, help="Keep each unit's network in this folder, for the next run."
    )
    given = parser.parse_args()
    for seed in given.seeds:
        print(
            json.dumps(unit(edgebf.load_scenario(given.scenario).replace({"seed": seed}), given)), flush=True
        )
