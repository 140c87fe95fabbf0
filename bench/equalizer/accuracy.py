"""The equalizer's error rates against the reference values, and what learning and q15 cost in decibels.

`python bench/equalizer/accuracy.py` takes half a minute.
"""

import json
from pathlib import Path

import numpy as np

from edgebf.equalizer import Channel, Structure, error_rates

CASES = json.loads((Path(__file__).parents[2] / "tests/data/equalizer_ber.json").read_text())["cases"]
ROUTES, TARGET, SEEDS = ["clustering", "blind", "lms", "rls"], 1e-3, 3


def deviations(channel, structure, points):
    """How many standard errors each rate lies from the reference's closed form or integral."""
    rates = error_rates(channel, [point["snr_db"] for point in points], structure, symbols=2_000_000)
    for theirs, ours in (("bayes", "bayesian"), ("mmse", "mmse")):
        for point, count in zip(points, rates.counts[ours], strict=True):
            given = point[theirs]
            expected = given.get("ber_exact") or given.get("ber_quadrature") or given["ber_importance"]
            own = abs(count.interval[expected > count.ber] - count.ber) / 1.96
            yield abs(count.ber - expected) / np.hypot(own, given.get("ber_importance_stderr", 0))


def snr_at_target(snr_db, rates):
    """Where a falling curve passes the target; infinite if it never does."""
    return np.interp(-np.log(TARGET), -np.log(np.maximum(rates, 1e-9)), snr_db, right=np.inf)


def losses(channel, structure):
    """The SNR at which the known channel gives the target, and each route's worst loss over the seeds."""
    coarse = np.arange(10.0, 40, 2)
    known = snr_at_target(
        coarse, error_rates(channel, coarse, structure, symbols=50_000).summary()["ber"]["bayesian"]
    )
    near, found = known + np.array([-1, 0, 1, 3, 8]), []
    for seed in range(SEEDS):
        options = {"symbols": 300_000, "seed": seed}
        curves = error_rates(channel, near, structure, routes=ROUTES, **options).summary()["ber"]
        curves["q15"] = error_rates(channel, near, structure, format="q15", **options).summary()["ber"][
            "bayesian"
        ]
        needed = np.array([snr_at_target(near, curves[name]) for name in ("bayesian", *ROUTES, "q15")])
        found.append(needed[1:] - needed[0])
    return known, dict(zip((*ROUTES, "q15"), np.max(found, axis=0), strict=True))


if __name__ == "__main__":
    every = []
    for case in CASES:
        link = Channel(case["h"], polynomial=case["polynomial"], cochannel=case["cochannel"])
        shape = Structure(case["order"], case["delay"])
        every += deviations(link, shape, case["points"])
        snr, lost = losses(link, shape)
        print(f"{case['name']} at {snr:.1f} dB:", ", ".join(f"{name} {db:.2f}" for name, db in lost.items()))
    print(f"{len(every)} rates: at most {max(every):.1f} standard errors from the reference")
