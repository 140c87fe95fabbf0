"""Prints the sizes and the cost of upkeep in docs/c.md, and self-tests every named target.

pytest bench/exporting/test_footprint.py -s -k "size or upkeep"
"""

import itertools
import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from emulated import SEVEN
from networks import unit_network
from service import packed_array

from edgebf.antenna import build_array
from edgebf.benchmark.counted import write_library
from edgebf.benchmark.emulator import Emulator
from edgebf.examples import example_text
from edgebf.exporting.library import design_part, scenario_part
from edgebf.firmware_model.design import Baseline
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.storage.saving import saved_bytes
from edgebf.firmware_model.export.targets import BOARDS, PROCESSORS, find_target
from edgebf.firmware_model.packing.desk import contents_for
from edgebf.scenario import Scenario, load_scenario

SMALL, LARGE = ({"array.rows": side, "array.columns": side} for side in (4, 16))
Q15 = {"beamformer.format": "q15"}
DESIGNS = {  # an example, and changes to it
    "4x4, sky feedback": ("leo", SMALL),
    "`leo`: 8x8, sky feedback": ("leo", {}),
    "The same, calibrated, no feedback": ("leo", {"feedback.sensors": 0}),
    "`terminal`": ("terminal", {}),
    "`terminal` in q15": ("terminal", Q15),
    "`terminal` as a full-wave 16x16": ("terminal", LARGE),
    "`ku`": ("ku", {}),
}


def example(name, changes):
    return Scenario.from_dict(json.loads(example_text(name))).replace(changes)


@pytest.mark.parametrize("name", DESIGNS)
def test_size(name):
    scenario = example(*DESIGNS[name])
    part = design_part(scenario, build_array(scenario), None)[0]
    library = Library([part], find_target("cortex-m4f"))
    code, memory = library.objects[0], library.maps[0]
    network = contents_for(part.sizes, part.format).length + 4
    flash = code.flash_bytes, network, code.flash_bytes + network
    figures = *flash, memory.state_bytes + code.stack_bytes, saved_bytes(memory)
    print(f"\n| {name} | {' | '.join(f'{each / 1000:.1f}' for each in figures)} |", flush=True)


@pytest.mark.parametrize("target", ["cortex-m4f", "cortex-m55"])
def test_upkeep(target, tmp_path):
    scenario, emulator = example("terminal", {}), Emulator(tmp_path, find_target(target))
    part = design_part(scenario, build_array(scenario), None)[0]
    write_library(emulator, part, ["point"])
    baseline = Baseline(np.array(scenario.feedback.positions_wavelengths), np.ones((4, 64), complex))
    declarations = packed_array(scenario, replace(unit_network(64, 64, 1), baseline=baseline))
    declarations += """#include "edgebf.h"
        edgebf_state state; edgebf_saving saving; uint8_t store[0x8000], page[2048];
        float up[] = {0, 0, 1};"""
    statements = """
        if (edgebf_init(&state, sizeof state) || edgebf_load(&state, network, sizeof network)) return 1;
        for (int k = 0; k < 10; k++) {
            edgebf_point(&state, up), mark();
            if (edgebf_check(&state) || edgebf_check(&state)) return 2;
            mark();
        }
        mark(), edgebf_save_page(&state, &saving, store, sizeof store, page, sizeof page), mark();"""
    *checks, page = emulator.run(declarations, statements, ["libedgebf.a"]).counts
    print(f"\n{target}: both checks {np.mean(checks):,.0f}, at most {max(checks):,}; a page of 2 kB {page:,}")


def test_every_named_target_passes_its_self_test(pytestconfig, tmp_path_factory):
    small = load_scenario(pytestconfig.rootpath / "tests/data/reference.json").replace(SMALL)
    kinds = itertools.product(({}, Q15), ({}, {"feedback.sensors": 0}))
    parts = [scenario_part(small.replace(a | b), unit_network(16, 9, 1) if b else None) for a, b in kinds]
    for name, part in itertools.product(sorted({*PROCESSORS, *BOARDS} - {*SEVEN}), parts):
        folder = tmp_path_factory.mktemp(name)
        for command in Library([part], find_target(name)).write(folder)["selftest"].values():
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
