"""How often the controller is worse than open loop, over random scenarios. None depends on the machine.

Usage: python bench/firmware_model/harm.py [COUNT]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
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


def fly(seed: int) -> tuple[str, float, bool, float] | None:
    """The measure that is most harmed and by how much, whether by luck, and the gain in pattern error."""
    try:
        result = track(Scenario.from_dict(keys := draw(seed)))
    except InputError:  # such as a keep-out that leaves no pass
        return None
    harm = harm_db(result.steps, result.open_loop)
    measure = max(harm, key=harm.__getitem__)
    lucky = harm[measure] > 1 and ideal_is_worse_too(keys, result, measure)
    gain = np.median(result.open_loop["pattern_error_db"] - result.steps["pattern_error_db"])
    return measure, harm[measure], lucky, float(gain)


def main(count: int = 500) -> None:
    with ProcessPoolExecutor() as pool:
        flown = [(seed, *row) for seed, row in enumerate(pool.map(fly, range(count + count // 50))) if row][
            :count
        ]
    for seed, measure, harm, lucky, _ in flown:
        if harm > 1:
            print(f"Seed {seed}: {measure} is {harm:.1f} dB worse" + lucky * "; so is a perfect array")
    _, _, harms, lucky, gains = map(np.array, zip(*flown, strict=True))
    print(f"Of {len(flown)}, {sum(harms > 1)} are over 1 dB worse, and {sum(harms > 3)} over 3 dB.")
    print(
        f"A perfect array is too in {sum(lucky)}. The pattern error gains {gains.mean():.1f} dB in the mean."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
