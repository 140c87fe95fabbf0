"""What a carrier costs in time and in beam quality: `python bench/tracking/carriers.py`."""

import tempfile
import time
from pathlib import Path

import numpy as np

from edgebf.carrier import load_carrier
from edgebf.scenario import load_scenario
from edgebf.tracking import track

REFERENCE = load_scenario(Path(__file__).parents[2] / "tests/data/reference.json")
CASES = {
    "8x8": {},
    "8x8 at 3 dB": {"amplifier.backoff_db": 3},
    "32x32, 1 Hz scored": {"array.rows": 32, "array.columns": 32, "metrics_hz": 1},
}
FIGURES = [
    ("sidelobe_db", "worst"),
    ("pattern_error_db", "median"),
    ("evm_db", "worst"),
    ("aclr_db", "worst"),
]


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def main():
    print("case, carrier, CPU seconds,", ", ".join(" ".join(figure) for figure in FIGURES))
    for name, changes in CASES.items():
        for modulation in ("tone", "16apsk", "ofdm"):
            scenario = REFERENCE.replace(changes | {"carrier.modulation": modulation})
            runs = [timed(track, scenario) for _ in range(3)]
            summary = runs[0][0].summary()
            figures = [f"{summary[key][which]:.1f}" for key, which in FIGURES if key in summary]
            print(name, modulation, f"{min(seconds for _, seconds in runs):.2f}", *figures, sep=", ")

    period = load_carrier(REFERENCE.replace({"carrier.modulation": "ofdm"}).carrier).samples.astype(
        np.complex64
    )
    with tempfile.TemporaryDirectory() as folder:
        for periods in (1, 10, 100):
            np.save(path := Path(folder) / f"{periods}.npy", np.tile(period, periods))
            _, seconds = timed(load_carrier, REFERENCE.replace({"carrier.file": path}).carrier)
            print(f"reading a recording of {periods * len(period):,} samples: {seconds:.2f} s")


if __name__ == "__main__":
    main()
