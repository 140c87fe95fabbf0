"""Times the fused epoch through the exported library and through Numba, from one compiled loop.

python bench/exporting/backend.py
"""

import ctypes
import time
from pathlib import Path

import numba

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.backend import CController
from edgebf.scenario import load_scenario

EPOCH = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)
ROUNDS, EPOCHS = 200, 200


@numba.njit
def repeat(epoch, state, count):
    for _ in range(count):
        epoch(state)


def best_ns(*runs):
    """The least time an epoch for each (address, state), taking turns so that they meet the same noise."""

    def once(address, state):
        epoch, start = EPOCH(address), time.perf_counter_ns()
        repeat(epoch, state.ctypes.data, EPOCHS)
        return (time.perf_counter_ns() - start) / EPOCHS

    return map(min, zip(*([once(*run) for run in runs] for _ in range(ROUNDS)), strict=True))


if __name__ == "__main__":
    reference = load_scenario(Path(__file__).parents[2] / "tests/data/reference.json")
    print("| Elements | Format | Numba, ns | C, ns | C / Numba |\n|--:|---|--:|--:|--:|")
    for side, name in [(4, "float32"), (8, "float32"), (32, "float32"), (8, "q15")]:
        scenario = reference.replace({"array.rows": side, "array.columns": side, "beamformer.format": name})
        design, settings = build_design(scenario, build_array(scenario)), scenario.beamformer.settings()
        here, exported = Controller(design, settings), CController(design, settings)
        numba_ns, c_ns = best_ns(
            (here.kernels["epoch"].callback().address, here.state),
            (exported.addresses["epoch"], exported.state),
        )
        print(f"| {side**2} | {name} | {numba_ns:,.0f} | {c_ns:,.0f} | {c_ns / numba_ns:.2f} |", flush=True)
