"""How often the controller is worse than open loop, over random scenarios. None depends on the machine.

Usage: python bench/firmware_model/harm.py [COUNT]
"""

import sys
from pathlib import Path

import numpy as np

from edgebf import InputError, Scenario, track

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from random_scenarios import draw, harm_db


def main(count: int = 500) -> None:
    worst, gains, refused, seed = [], [], 0, -1
    while len(worst) < count:
        seed += 1
        try:
            result = track(Scenario.from_dict(draw(seed)))
        except InputError:
            refused += 1
            continue
        harm = harm_db(result.steps, result.open_loop)
        worst.append(max(harm.values()))
        gains.append(np.median(result.open_loop["pattern_error_db"] - result.steps["pattern_error_db"]))
        if worst[-1] > 1:
            measure = max(harm, key=harm.__getitem__)
            print(f"Seed {seed}: {measure} is {worst[-1]:.1f} dB worse than open loop's", flush=True)
    over = [int(np.sum(np.array(worst) > limit)) for limit in (1, 3)]
    print(f"Of {count}, {over[0]} are over 1 dB worse and {over[1]} over 3 dB; {refused} more were refused.")
    print(f"The pattern error gains {np.median(gains):.1f} dB in the median.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
