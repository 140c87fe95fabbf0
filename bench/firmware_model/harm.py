"""How often a flight does harm or a prediction flatters, over random scenarios and at every update.

Two in five learn from sky feedback, and the others are calibrated. No figure depends on the machine.

Usage: python bench/firmware_model/harm.py [COUNT [FIRST_SEED]]
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from edgebf import InputError, Scenario, TrackResult, track
from edgebf.calibration import Calibration, Chamber, calibrate
from edgebf.metrics import METRICS

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from random_scenarios import FLOOR_DB, SIGNS, draw, draw_calibrated, harm_db, perfect

SPARE = {"evm_db": (1, -30), "aclr_db": (-1, 40)}
Findings = dict[str, dict[str, float]]
"""By kind of finding, how many dB each metric is on the wrong side."""


def overspent_db(result: TrackResult) -> dict[str, float]:
    """How far EVM and ACLR are past what learning may spend."""
    found = {}
    for name in SPARE.keys() & result.steps.keys():
        sign, level = SPARE[name]
        ours, theirs = (np.nanmax(sign * each[name]) for each in (result.steps, result.open_loop))
        found[name] = float(ours - (theirs + 1 if theirs > sign * level else sign * level))
    return found


def flattered_db(result: TrackResult, calibration: Calibration) -> dict[str, float]:
    """How far each worst case, and each verdict, is worse than predicted."""
    found, summary = {}, result.summary()
    for name in (*SIGNS, *SPARE, "eirp_loss_db"):
        if name in summary and (flown := summary[name]["worst"]) is not None:
            sign, predicted = (
                -1 if METRICS[name].worse == "lower" else 1,
                calibration.predicted[name]["worst"],
            )
            found[name] = sign * flown - max(FLOOR_DB if predicted is None else sign * predicted, FLOOR_DB)
    for verdict, limit in zip(result.verdicts[::-1], calibration.limits[::-1], strict=False):
        if verdict.margin is not None and limit.margin is not None:
            found[f"the verdict on {limit.metric}"] = limit.margin - verdict.margin
    return found


def fly(seed: int) -> Findings | str:
    """What one scenario shows, or why it was refused."""
    keys, chamber = (draw(seed), None) if seed % 5 < 2 else draw_calibrated(seed)
    keys["metrics_hz"] = keys["update_hz"]
    try:
        scenario = Scenario.from_dict(keys)
        calibration = None if chamber is None else calibrate(scenario, chamber=Chamber(**chamber))
        result = track(scenario, network=calibration and calibration.network)
    except InputError as error:  # such as a keep-out that leaves no pass, or readings that are too noisy
        return str(error)
    found = {"harm": harm_db(result.steps, result.open_loop), "overspent": overspent_db(result)}
    if max(found["harm"].values()) > 1:
        found["worse than open loop"] = found["harm"]
        found["harm"] = harm_db(
            result.steps, result.open_loop, track(Scenario.from_dict(perfect(keys))).steps
        )
    for verdict in result.verdicts:
        if verdict.worst_in == "test slot" and verdict.margin is not None:
            found["slots over the mask"] = {"mask_margin_db": -verdict.margin}
    if calibration:
        found["flattered"] = flattered_db(result, calibration)
    return found


def main(count: int = 500, first: int = 10_000) -> None:
    flown, refused, over = 0, 0, Counter[tuple[str, int]]()
    seeds = range(first, first + 2 * count)
    with ProcessPoolExecutor() as pool:
        for seed, found in zip(seeds, pool.map(fly, seeds), strict=True):
            if isinstance(found, str):
                refused += 1
                print(f"Seed {seed}: refused: {found}", flush=True)
                continue
            for kind, levels in found.items():
                worst = max(levels.values(), default=0.0)
                over.update((kind, db) for db in (1, 3) if worst > db)
                if worst > 1 and kind != "worse than open loop":
                    print(
                        f"Seed {seed}: {kind}: {max(levels, key=levels.__getitem__)} by {worst:.1f} dB",
                        flush=True,
                    )
            if (flown := flown + 1) == count:
                pool.shutdown(cancel_futures=True)
                break
    print(f"{flown} were flown, and {refused} refused. Harm is against both open loop and a perfect array.")
    for kind in ("harm", "worse than open loop", "flattered", "overspent", "slots over the mask"):
        print(f"{kind}: {over[kind, 1]} by over 1 dB, and {over[kind, 3]} by over 3 dB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
