"""The report's size, and the time that Chromium takes to open it and to draw another moment."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from edgebf.examples import example_text
from edgebf.report import render_report
from edgebf.scenario import Scenario
from edgebf.tracking import track

OPENED_MS = "performance.getEntriesByType('navigation')[0].loadEventEnd"
REDRAWN_MS = """() => {
  const start = performance.now();
  show(data.steps.length >> 1);
  showPattern();
  return performance.now() - start;
}"""


@pytest.mark.parametrize(("side", "duration_s"), [(8, 3600), (16, 3600), (48, 60)])
def test_opening(tmp_path, side, duration_s):
    changes = {"array.rows": side, "array.columns": side, "duration_s": duration_s}
    result = track(Scenario.from_dict(json.loads(example_text("service"))).replace(changes), keep_beams=True)
    path = tmp_path / "report.html"
    path.write_text(render_report(result), encoding="utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        opened_ms, redrawn_ms = page.evaluate(OPENED_MS), page.evaluate(REDRAWN_MS)
    size_mb = path.stat().st_size / 1e6
    print(f"\n{side}x{side}: {size_mb:.2f} MB, opens in {opened_ms:.0f} ms, {redrawn_ms:.0f} ms a moment")
    assert size_mb < 5 and opened_ms < 1000
