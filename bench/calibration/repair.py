"""Print what a repair gains and costs, on the terminal, on a 16 x 16 with the same parts, and on a taper.

Usage: python bench/calibration/repair.py 8|16|taper SEED...
"""

import sys
import time
from pathlib import Path

import numpy as np

from edgebf import calibrate, load_scenario, track, trim

DATA = Path(__file__).parents[2] / "tests/data"
LARGE = {
    "array": {"rows": 16, "columns": 16, "element": "cosine"},
    "impairments": {
        "gain_db": 0.5,
        "phase_deg": 5,
        "coupling_db": -20,
        "state_gain_db": 0.1,
        "state_phase_deg": 0.7,
        "temperature": {},
    },
    "feedback": {"kind": "line", "snr_db": 45},
}
CASES = {
    "8": ("terminal.json", {}, [27]),
    "16": ("terminal.json", LARGE, [119, 120, 135, 136]),
    "taper": ("reference.json", {"feedback": {"kind": "line"}, "amplifier.psat_dbm": 24}, [27]),
}


def main(case: str, *seeds: str) -> None:
    file, changes, dead = CASES[case]
    for seed in map(int, seeds):
        sound = load_scenario(DATA / file).replace(changes | {"seed": seed, "requirements": []})
        network, broken = calibrate(sound).network, sound.replace({"impairments.dead_elements": dead})
        started, repaired = time.process_time(), trim(broken, network, failed=dead)
        print(f"Seed {seed}: repaired in {time.process_time() - started:.0f} s of processor time")
        usual = track(sound, network=network).steps["eirp_dbw"]
        for name, own in (("as it was", network), ("repaired", repaired.network)):
            flown = track(broken, network=own)
            lobes = [np.nanmax(flown.steps[each]) for each in ("sidelobe_db", "grating_lobe_db")]
            print(
                f" {name}: sidelobe {lobes[0]:.2f}, grating lobe {lobes[1]:.2f}, "
                f"median EIRP {np.median(flown.steps['eirp_dbw'] - usual):+.2f} dB"
            )
        print(f" open loop's sidelobe {flown.summary()['open_loop']['sidelobe_db']['worst']:.2f}", end="; ")
        print(f"predicted {repaired.calibration.predicted['sidelobe_db']['worst']:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
