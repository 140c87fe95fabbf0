"""Print the figures of docs/calibration/envelope.md. Only time and memory depend on the machine.

The memory is the process's peak so far, so only the first seed's is that of a calibration.

Usage: python bench/tracking/envelope.py SCENARIO SEED...
"""

import resource
import sys
import time

import numpy as np

from edgebf import Condition, Controller, Network, Scenario, build_array, calibrate, find_pass, load_scenario
from edgebf.antenna.build import array_at
from edgebf.firmware_model.condition import corners
from edgebf.firmware_model.export.backend import CController
from edgebf.metrics.pass_scorer import build_scorer
from edgebf.tracking.run import Run
from edgebf.tracking.tracker import Tracker


class OneImage:
    """Builds the C library once, and gives it in its first state for each flight."""

    controller = None

    def __call__(self, *arguments):
        if self.controller is None:
            self.controller = CController(*arguments)
            self.first = self.controller.state.copy()
        self.controller.state[:] = self.first
        return self.controller


BACK_ENDS = {"float32": Controller}


def fly(scenario: Scenario, network: Network, points: list[Condition]) -> np.ndarray:
    """By point and format: the worst lobes of both kinds, the median gain and EIRP, EVM and ACLR."""
    array, flown, rows = build_array(scenario), find_pass(scenario), []
    for point in points:
        there = scenario.at(point)
        tracker = Tracker(there, flown, build_scorer(there, array_at(scenario, array, point)))
        loop = tracker.open_loop(there)
        runs = [
            Run(there.replace({"beamformer.format": x}), loop, network, make) for x, make in BACK_ENDS.items()
        ]
        for steps in (result.steps for result in tracker.fly(runs, score_open_loop=False)):
            rows += [np.nanmax(steps[name]) for name in ("sidelobe_db", "grating_lobe_db")]
            rows += [-np.median(steps["eirp_loss_db"]), np.median(steps["eirp_dbw"])]
            rows += [steps["evm_db"].max(), steps["aclr_db"].min()]
    return np.reshape(rows, (len(points), len(BACK_ENDS), -1))


def main(path: str, *seeds: str) -> None:
    np.set_printoptions(precision=2, suppress=True, linewidth=120)
    for seed in map(int, seeds):
        scenario, started = load_scenario(path).replace({"seed": seed}), time.perf_counter()
        network, envelope = calibrate(scenario).network, scenario.ranges
        BACK_ENDS["q15"] = OneImage()
        peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"Seed {seed}: calibrated in {time.perf_counter() - started:.0f} s and {peak_gib:.2f} GiB",
            flush=True,
        )
        inside = (
            np.random.default_rng(seed).uniform(*np.transpose([*envelope.ranges.values()]), (10, 3)).round(1)
        )
        points = [*corners(envelope)[1:], *(Condition(*each) for each in inside.tolist())]
        found = fly(scenario.replace({"requirements": []}), network, points)
        print(" sidelobe", found[..., 0].max(axis=0), "grating lobe", found[..., 1].max(axis=0), end=" ")
        print("EVM", found[..., 4].max(axis=0), "ACLR", found[..., 5].min(axis=0))
        print(" gain in EIRP at each point, in the worse format:", found[..., 2].min(axis=1), flush=True)
        steady = scenario.replace(
            {"requirements": [], "impairments.temperature.rise_c": 0, "duration_s": 120}
        )
        for backoff_db in (4, 6, 10, 15):
            points = [Condition(scenario.frequency_hz, backoff_db, each) for each in (25, -40, -10, 50, 70)]
            eirp = fly(steady, network, points)[:, 1, 3]
            print(
                f" EIRP against 25 C at -40, -10, 50 and 70 C, {backoff_db} dB:",
                eirp[1:] - eirp[0],
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
