"""Imports point one way, and the command line starts without the heavy libraries."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import edgebf

ROOT = Path(__file__).parents[1]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


# Each package may import only those before it. docs/architecture.md says what each is for.
ORDER = [
    "base", "kernels", "firmware_model", "examples", "scenario", "carrier", "orbit", "fullwave", "antenna",
    "hardware", "plant", "metrics", "network_file", "calibration", "tracking", "rig", "report",
    "studies", "picture",
    "outputs", "beamformer", "paper", "surrogate", "equalizer", "exporting", "benchmark", "cli",
    "__main__",
]  # fmt: skip


def test_the_order_names_every_package():
    found = {path.stem for path in (ROOT / "edgebf").iterdir() if path.is_dir() or path.suffix == ".py"}
    assert found - {"__init__", "__pycache__"} == set(ORDER)


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_from_below(package):
    place = (ROOT / "edgebf" / package).resolve()
    paths = list(place.rglob("*.py")) or [place.with_suffix(".py")]
    above = {f"edgebf.{name}" for name in ORDER[ORDER.index(package) + 1 :]}
    found = {(path.name, name) for path in paths for name in imported(path)}
    assert {(file, name) for file, name in found if ".".join(name.split(".")[:2]) in above} == set()


def test_help_needs_no_heavy_library():
    code = "import sys, edgebf.cli; print(*sorted({'numpy', 'numba', 'pydantic', 'rich'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.parametrize("name", edgebf.__all__)
def test_public_names_exist_and_are_documented(name):
    assert getattr(edgebf, name).__doc__
    assert any(re.search(rf"\b{name}\b", page.read_text()) for page in (ROOT / "docs").rglob("*.md"))
