"""Prints the tables of flash, RAM and the cost of saving in docs/c.md, and self-tests every named target.

pytest bench/exporting/test_footprint.py -s -k "size or saving"
"""

import itertools
import subprocess
from dataclasses import replace

import pytest
from emulated import SEVEN
from networks import unit_network

from edgebf.antenna import build_array
from edgebf.benchmark.counted import write_library
from edgebf.benchmark.emulator import Emulator
from edgebf.exporting.library import design_part, scenario_part
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.replay import record
from edgebf.firmware_model.export.targets import BOARDS, PROCESSORS, find_target
from edgebf.firmware_model.export.timed import calls_in_c, cases
from edgebf.scenario import load_scenario

CHIP = {"kind": "polar"}
DESIGNS = {  # changes to the reference scenario, and the neurons of a calibration
    "4x4, sky feedback": ({"array.rows": 4, "array.columns": 4}, 0),
    "8x8, sky feedback": ({}, 0),
    "8x8, calibrated, no feedback": ({"feedback.sensors": 0}, 46),
    "The same, with a 6-bit chip": ({"feedback.sensors": 0, "beamformer.weights": CHIP}, 46),
}
LOOP = "point", "currents", "codes", "update"


@pytest.fixture
def designs(pytestconfig):
    reference = load_scenario(pytestconfig.rootpath / "tests/data/reference.json")
    return [
        (
            name,
            form,
            reference.replace(changes | {"beamformer.format": form}),
            unit_network(64, n, 1) if n else None,
        )
        for (name, (changes, n)), form in itertools.product(DESIGNS.items(), ("float32", "q15"))
    ]


def test_size(designs):
    print("\n| Design | Format | Flash, the loop | Flash, all | RAM |\n|---|---|--:|--:|--:|")
    for name, form, scenario, network in designs:
        part = design_part(scenario, build_array(scenario), network)[0]
        loop = replace(part, calls=[call for call in part.calls if call.name in LOOP])
        library = Library([part], find_target("cortex-m4f"))
        code, least = library.objects[0], replace(library, parts=[loop]).objects[0]
        storage = sum(least.call_bytes[f"edgebf_{call}"] for call in ("check", "save", "restore", "load"))
        ram = library.maps[0].state_bytes + code.stack_bytes
        print(
            f"| {name} | {form} | {least.flash_bytes - storage:,} | {code.flash_bytes:,} | {ram:,} |",
            flush=True,
        )


def test_saving(designs, tmp_path):
    targets = "cortex-m4f", "aarch64"
    print(f"\n| Design | Format | Saved bytes | {' | '.join(targets)} |\n|---|---|--:|--:|--:|")
    for name, form, scenario, network in designs:
        part, ratios = scenario_part(scenario, network), []
        for target in map(find_target, targets):
            emulator, memory = Emulator(tmp_path, target), Library([part], target).maps[0]
            write_library(emulator, part, LOOP)
            (case,) = cases(part, record(memory))
            declarations = '#include "edgebf.h"\nedgebf_state state; uint8_t saved[EDGEBF_SAVED_BYTES];'
            arrays, calls = calls_in_c(part, "edgebf", "&state", [*case.before, *case.steps])
            declarations += "".join(arrays)
            before, timed = (
                ";".join(some) + ";" for some in (calls[: len(case.before)], calls[len(case.before) :])
            )
            saving = "mark(); edgebf_save(&state, saved, sizeof saved); mark(); show(sizeof saved);"
            statements = f"edgebf_init(&state, sizeof state); {before} mark(); {timed} mark(); {saving}"
            (updates, save), (size,) = emulator.run(declarations, statements, ["libedgebf.a"])
            ratios.append(f"{save / updates * case.epochs:.2f}")
        print(f"| {name} | {form} | {size:,.0f} | {' | '.join(ratios)} |", flush=True)


def test_every_named_target_passes_its_self_test(designs, tmp_path_factory):
    parts = [scenario_part(scenario) for _, _, scenario, _ in designs[:2]]
    for name, part in itertools.product(sorted({*PROCESSORS, *BOARDS} - {*SEVEN}), parts):
        folder = tmp_path_factory.mktemp(name)
        for command in Library([part], find_target(name)).write(folder)["selftest"].values():
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
