"""Prints the table of flash, RAM and emulated instructions in docs/c.md, and self-tests each library in it.

pytest bench/exporting/test_footprint.py -s -k table
"""

import itertools
import subprocess

import pytest
from emulated import SEVEN, Bench

from edgebf.exporting.library import scenario_part
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import BOARDS, PROCESSORS, find_target
from edgebf.scenario import load_scenario


@pytest.fixture
def scenario(pytestconfig):
    reference = load_scenario(pytestconfig.rootpath / "tests/data/reference.json")
    return reference.replace({"array.rows": 4, "array.columns": 4})


def self_tested(library, folder):
    manifest = library.write(folder)
    for command in manifest["selftest"].values():
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return manifest


def test_table(tmp_path_factory, scenario):
    formats = "float64", "float32", "q31", "q15"
    parts = {name: scenario_part(scenario.replace({"beamformer.format": name})) for name in formats}
    print("\n| Target | Format | Flash | RAM | Update | Paper's epoch | Plain C |\n|---|---|" + "--:|" * 5)
    for target in map(find_target, SEVEN):
        bench = Bench(tmp_path_factory.mktemp(target.name), target)
        plain = bench.yardstick_epoch().instructions
        for name, part in parts.items():
            library = Library([part], target)
            manifest = self_tested(library, tmp_path_factory.mktemp(name))
            update = bench.controller(library)
            assert update.stack_bytes <= manifest["stack_bytes"]
            figures = manifest["flash_bytes"], manifest["ram_bytes"], update.instructions
            cells = [f"{figure:,}" for figure in (*figures, bench.paper_epoch(name).instructions)]
            beside = f"{plain:,}" if name == "float32" else ""
            print(f"| {target.name} | {name} | {' | '.join(cells)} | {beside} |", flush=True)


def test_every_named_target_passes_its_self_test(tmp_path_factory, scenario):
    parts = [scenario_part(scenario.replace({"beamformer.format": name})) for name in ("float32", "q15")]
    for name, part in itertools.product(sorted({*PROCESSORS, *BOARDS} - {*SEVEN}), parts):
        self_tested(Library([part], find_target(name)), tmp_path_factory.mktemp(name))
