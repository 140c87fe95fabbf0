"""The report, in a browser."""

import html
import json
import os
import re
import subprocess

import numpy as np
import pytest
from small_pass import SMALL, small, small_file

from edgebf.antenna import Array
from edgebf.picture import plot_pass
from edgebf.report.graphs import Axis, path, thinned
from edgebf.report.patterns import Camera
from edgebf.tracking import track

NAME = '=1+1</title></script><script>document.title="ran"</script>'
VISITOR = """<script>
const text = (selector) => document.querySelector(selector).textContent;
const view = () => ({
  time: text("#time"),
  sidelobe: text("[data-value=sidelobe_db]"),
  picture: document.querySelector(document.querySelector(".live use").href.baseVal).href.baseVal,
  curve: document.querySelector("[data-curve='0']").getAttribute("d"),
  cursor: document.querySelector(".cursor").getAttribute("transform"),
});
const slide = (to) => { slider.value = to; slider.dispatchEvent(new Event("input")); return view(); };
const seen = { rise: slide(0), set: slide(slider.max) };
Object.assign(seen, { title: document.title, name: text("h1"), first: text("section") });
document.querySelector("[data-frame]").click();
seen.worst = view();
seen.fetched = performance.getEntriesByType("resource").length;
seen.overflows = document.documentElement.scrollWidth > innerWidth;
seen.mask = document.querySelector("#mask .limit").getBBox().width;
document.body.textContent = JSON.stringify(seen);
</script>"""


def visit(chromium, page, folder):
    (folder / "visited.html").write_text(page + VISITOR, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    command = [
        chromium,
        *flags.split(),
        f"--user-data-dir={folder / 'profile'}",
        (folder / "visited.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_the_page_works_offline_and_a_name_stays_text(edgebf, program, tmp_path):
    (tmp_path / "orbit.tle").write_text("\n".join([NAME, *SMALL["orbit"]["tle"]]))
    scenario = small_file(
        tmp_path,
        orbit={"file": "orbit.tle", "satellite": NAME},
        beam={"mask": {"off_axis_deg": [60], "limit_db": [-20]}},
        requirements=[{"metric": "sidelobe_db", "at_most": -40}],
    )
    summary = edgebf("track", "--pass", scenario, "--out", tmp_path, "--json").json()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"""(?:href|src)=["'](?!#|data:)|url\((?!#)|@import""", page)
    assert "1+1" not in (tmp_path / "steps.csv").read_text()

    seen = visit(program("chromium"), page, tmp_path)
    assert (seen["name"], seen["title"]) == (NAME, f"{NAME}: pass report")
    assert seen["first"].strip().startswith("The design does not close")
    assert (seen["rise"]["time"], seen["set"]["time"]) == (summary["pass"]["aos"], summary["pass"]["los"])
    assert all(seen["rise"][part] != seen["set"][part] for part in ("picture", "curve", "cursor"))
    assert seen["worst"]["time"] == summary["requirements"][0]["worst_at"]
    assert seen["worst"]["sidelobe"] == f"\N{MINUS SIGN}{-summary['sidelobe_db']['worst']:.2f}"
    assert seen["mask"] > 0
    assert not seen["fetched"]
    assert not seen["overflows"]


def test_a_picture_has_u_to_the_right_and_v_upwards():
    array = Array.grid(8, 8)
    camera = Camera(array)
    image = camera.image(camera.levels_db(array.steer([0.6, 0.3, 0.55**0.5]))[0])
    row, column = np.unravel_index(np.nanargmax(image), image.shape)
    assert ((column + 0.5) * 2 / camera.size - 1, 1 - (row + 0.5) * 2 / camera.size) == pytest.approx(
        (0.6, 0.3), abs=0.011
    )


def test_thinning_keeps_every_spike_and_gap():
    values = np.zeros(10_000)
    values[[1234, 8765]], values[4000:5000] = (7, -3), np.nan
    x, y = thinned(np.arange(10_000.0), values, 100)
    assert (len(y), np.nanmax(y), np.nanmin(y)) == (200, 7, -3)
    assert path(x, y).count("M") == 2


def test_ticks_are_round_numbers():
    assert Axis(-0.3, 1.2, 0, 150).ticks(4) == [(30, "0"), (80, "0.5"), (130, "1")]


def test_the_picture_of_a_pass_draws_its_metrics():
    result = track(small(), keep_beams=True)
    drawn = [line.get_ydata() for axes in plot_pass(result).axes for line in axes.lines]
    assert any(np.array_equal(values, result.steps["sidelobe_db"]) for values in drawn)
