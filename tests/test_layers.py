"""Imports point one way, and the command line starts without the heavy libraries."""

import ast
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


@pytest.mark.parametrize(
    ("layer", "below"),
    [
        ("kernels", ("edgebf.kernels.",)),
        ("firmware_model", ("edgebf.base.", "edgebf.kernels.", "edgebf.firmware_model.")),
    ],
)
def test_a_layer_imports_only_from_below(layer, below):
    ours = {
        name for path in (ROOT / layer).rglob("*.py") for name in imported(path) if name.startswith("edgebf")
    }
    assert ours
    assert {name for name in ours if not name.startswith(below)} == set()


def test_only_the_command_line_imports_the_command_line():
    desk = [path for path in (ROOT / "edgebf").rglob("*.py") if path.parent.name != "cli"]
    users = {path.name for path in desk if any(name.startswith("edgebf.cli") for name in imported(path))}
    assert users == {"__main__.py"}


def test_help_needs_no_heavy_library():
    code = "import sys, edgebf.cli; print(*sorted({'numpy', 'numba', 'pydantic', 'rich'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.parametrize("name", edgebf.__all__)
def test_public_names_exist_and_are_documented(name):
    assert getattr(edgebf, name).__doc__
