"""A network from emulated instruments beside a simulated calibration's, on the same plants.

python bench/rig/emulated.py [SEEDS]
"""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from instruments import Bench, Rotator, write_gain_file

import edgebf

LINE = {"layout": "line", "elements": 8, "spacing_wavelengths": 0.481, "element": "cosine"}
GRID = {"rows": 4, "columns": 4, "element": "cosine"}
CASES = {"line of 8, one axis": (LINE, 0, 420), "4x4, two axes": (GRID, None, 1200)}
FIGURES = ("sidelobe_db", "worst"), ("sidelobe_db", "median"), ("eirp_loss_db", "median")


def compare(folder, seed, array, cut_deg, count):
    weights = {"kind": "adar1000", "gain_file": write_gain_file(folder / "gain.csv")}
    scenario = edgebf.Scenario.from_dict(
        {
            "orbit": {"altitude_km": 550, "max_elevation_deg": 85},
            "station": {"latitude_deg": 44, "longitude_deg": 0},
            "min_elevation_deg": 40,
            "frequency_hz": 10.3e9,
            "array": array,
            "beam": {"taper": "chebyshev", "sidelobe_db": -25},
            "impairments": {"gain_db": 1, "phase_deg": 20, "coupling_db": -20},
            "beamformer": {"weights": weights, "neurons": 8},
            "seed": seed,
        }
    )
    chamber, plan, out = (
        edgebf.Chamber(cut_deg=cut_deg, anechoic=True),
        folder / "plan.csv",
        folder / "out.csv",
    )
    edgebf.write_plan(plan, edgebf.plan_measurements(scenario, count, chamber))
    with Bench(scenario, phase_sign=-1, drift_deg=0.05) as bench:
        bench.rotator = Rotator(bench, shutil.which("rotctld"))
        path = bench.with_analyser(folder / "rig.json", positioner={"axes": 2 if cut_deg is None else 1})
        with edgebf.Rig(path, scenario, transmit=True) as rig:
            edgebf.measure(scenario, plan, out, rig)
    for readings in (edgebf.read_measurements(out, bench.plant.array.elements), count):
        network = edgebf.calibrate(scenario, readings, chamber=chamber).network
        summary = edgebf.track(scenario, network=network).summary()
        yield [summary[name][statistic] for name, statistic in FIGURES]


if __name__ == "__main__":
    print("emulated / simulated:", *(" ".join(each) for each in FIGURES), sep="  ")
    for name, case in CASES.items():
        for seed in range(2, 2 + int(sys.argv[1] if sys.argv[1:] else 3)):
            with tempfile.TemporaryDirectory() as folder:
                pairs = zip(*compare(Path(folder), seed, *case), strict=True)
                print(f"{name}, seed {seed}", *(f"{a:.2f} / {b:.2f}" for a, b in pairs), sep="  ", flush=True)
