"""Fly optimised networks on the terminal scenario, and print the tables of the manual."""

import json
from pathlib import Path

from edgebf.calibration import calibrate
from edgebf.cli.show import print_table
from edgebf.scenario import Scenario
from edgebf.tracking import track

DATA = Path(__file__).parents[2] / "tests/data"
HEADER = ["", "seed", "worst sidelobe", "predicted", "open loop", "grating lobe", "open loop"]
HEADER += ["median sidelobe", "median EIRP gain"]


def scenarios() -> dict[str, Scenario]:
    keys = json.loads((DATA / "terminal.json").read_text())
    exact = {name: value for name, value in keys.items() if name not in ("carrier", "beamformer")}
    exact["impairments"] = {name: value for name, value in keys["impairments"].items() if "state" not in name}
    return {"as built": Scenario.from_dict(keys, DATA), "exact, a tone": Scenario.from_dict(exact, DATA)}


def main() -> None:
    rows = []
    for name, first in scenarios().items():
        for seed in range(11, 16):
            scenario = first.replace({"seed": seed})
            result = calibrate(scenario)
            for number_format in ("float32", "q15"):
                flown = track(
                    scenario.replace({"beamformer.format": number_format}), network=result.network
                ).summary()
                worst = (
                    each["sidelobe_db"]["worst"] for each in (flown, result.predicted, flown["open_loop"])
                )
                grating = (each["grating_lobe_db"]["worst"] for each in (flown, flown["open_loop"]))
                medians = flown["sidelobe_db"]["median"], -flown["eirp_loss_db"]["median"]
                rows.append([f"{name}, {number_format}", seed, *worst, *grating, *medians])
    print_table(HEADER, sorted(rows), "The terminal scenario, in dB")


if __name__ == "__main__":
    main()
