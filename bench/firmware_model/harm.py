"""How often the controller is worse than open loop, over random scenarios. None depends on the machine.

Usage: python bench/firmware_model/harm.py [COUNT]
"""

import sys
from pathlib import Path

import numpy as np

from edgebf import InputError, Scenario, TrackResult, track

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from random_scenarios import draw, harm_db


def ideal_is_worse_too(keys: dict, result: TrackResult, measure: str) -> bool:
    """Whether a perfect array would also be over 1 dB worse: errors may happen to lower a lobe."""
    dead = {key: value for key, value in keys["impairments"].items() if key in ("dead_elements", "failures")}
    perfect = {"amplifier": {"model": "linear"}, "impairments": dead, "feedback": {"sensors": 0}}
    return harm_db(track(Scenario.from_dict(keys | perfect)).steps, result.open_loop)[measure] > 1


def main(count: int = 500) -> None:
    worst, gains, lucky, seed = [], [], 0, -1
    while len(worst) < count:
        seed += 1
        try:
            result = track(Scenario.from_dict(keys := draw(seed)))
        except InputError:  # such as a keep-out that leaves no pass
            continue
        harm = harm_db(result.steps, result.open_loop)
        worst.append(max(harm.values()))
        gains.append(np.median(result.open_loop["pattern_error_db"] - result.steps["pattern_error_db"]))
        if worst[-1] > 1:
            measure = max(harm, key=harm.__getitem__)
            also = ideal_is_worse_too(keys, result, measure)
            lucky += also
            print(f"Seed {seed}: {measure} is {worst[-1]:.1f} dB worse" + also * "; so is a perfect array")
    over = [int(np.sum(np.array(worst) > limit)) for limit in (1, 3)]
    print(f"Of {count}, {over[0]} are over 1 dB worse ({lucky} with a perfect array too), {over[1]} over 3.")
    print(f"The pattern error gains {np.mean(gains):.1f} dB in the mean.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
