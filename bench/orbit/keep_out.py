"""The keep-out on `ku-terminal`: the arc at the desk and from the library alone, and what it costs a board.

python bench/orbit/keep_out.py flights    level, and under a sway of 10 deg; it calibrates twice
python bench/orbit/keep_out.py boards     instructions, flash and stack of `edgebf_follow`, in QEMU
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import edgebf
from edgebf.antenna import build_array
from edgebf.benchmark.emulator import Emulator
from edgebf.exporting.library import design_part
from edgebf.firmware_model.export.backend import CController
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import find_target

SCENARIO = edgebf.Scenario.example("ku-terminal")
DECLARATIONS = """
#include "edgebf.h"
static edgebf_state state;
static const uint8_t table[] ALIGNED = {{{table}}};
static const {attitude} attitude[4] = {{{one}}};
static {real} direction[3];
"""
STATEMENTS = """
    edgebf_init(&state, sizeof state);
    for (uint32_t time[2] = {{{first}, 0}}; time[0] <= {last}; time[0] += {step}) {{
        mark();
        if (edgebf_follow(&state, table, sizeof table, time, attitude, direction)) return 1;
        mark();
    }}
"""


def flights(folder):
    seconds = np.arange(0, 600, 0.1)
    angles = [5 * np.sin(seconds / 7.3), 10 * np.sin(seconds / 1.7), 10 * np.sin(seconds / 1.3)]
    header = "time_s,heading_deg,pitch_deg,roll_deg"
    np.savetxt(
        folder / "sway.csv", np.column_stack([seconds, *angles]), "%.3f", ",", header=header, comments=""
    )
    for name, changes in (("level", {}), ("swaying", {"mount.attitude_file": folder / "sway.csv"})):
        scenario = SCENARIO.replace(changes)
        network = edgebf.calibrate(scenario).network
        for pointing, form in (("desk", "float32"), *(("board", x) for x in ("float32", "q31", "q15"))):
            flown = scenario.replace({"pointing": pointing, "beamformer.format": form})
            result = edgebf.track(
                flown, network=network, controller=CController if pointing == "board" else None
            )
            print(name, pointing, form, result.summary()["geo_arc_db"], result.passed, flush=True)


def boards(folder):
    flown, table = edgebf.find_pass(SCENARIO), ",".join(map(str, edgebf.pass_table(SCENARIO, 1)))
    first, last = int(flown.aos.timestamp()) + 1, int(flown.los.timestamp())
    for name, form in (("cortex-m4f", "float32"), ("cortex-m4f", "q15"), ("cortex-m55", "float32")):
        scenario, target = SCENARIO.replace({"beamformer.format": form}), find_target(name)
        part = design_part(scenario, build_array(scenario), None)[0]
        library = Library([replace(part, calls=[part.call("follow")])], target)
        library.write_binaries(folder)
        types = ("int32_t", 1 << 30, "int16_t") if form == "q15" else ("float", 1, "float")
        declared = DECLARATIONS.format(
            table=table, **dict(zip(("attitude", "one", "real"), types, strict=True))
        )
        statements = STATEMENTS.format(first=first, last=last, step=(last - first) // 4)
        counts, code = (
            Emulator(folder, target).run(declared, statements, ["libedgebf.a"]).counts,
            library.objects[0],
        )
        print(
            name,
            form,
            counts,
            "flash",
            code.call_bytes["edgebf_follow"],
            "stack",
            code.stack_bytes,
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"flights": flights, "boards": boards}[sys.argv[1]](Path(scratch))
