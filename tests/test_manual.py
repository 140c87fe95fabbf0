"""Every `sh` and `python` block of the manual runs, each page in a folder of its own."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from edgebf import scenario_schema

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name)
def test_blocks_run(page, tmp_path, program):
    lines = ["import subprocess"]
    for language, code in BLOCK.findall(page.read_text()):
        for tool in re.findall(r"^\s*(cc|cmake|qemu-\S+|\S+-gcc) ", code, re.MULTILINE):
            program(tool)
        shell = f"subprocess.run([{program('bash')!r}, '-euo', 'pipefail', '-c', {code!r}], check=True)"
        lines.append(code if language == "python" else shell)
    script = tmp_path / "page.py"
    script.write_text("\n".join(lines))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_scenario_key_is_described():
    schema = scenario_schema()
    sections = {"Scenario": schema, **schema["$defs"]}
    keys = {
        f"{name}.{key}": told for name, part in sections.items() for key, told in part["properties"].items()
    }
    assert [key for key, told in keys.items() if not told.get("description")] == []


def test_the_reference_is_up_to_date():
    generated = runpy.run_path(str(ROOT / "manual" / "reference.py"))["pages"]()
    stale = [path.name for path, text in generated.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run `python manual/reference.py`"
