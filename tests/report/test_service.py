"""The report of a flight with handovers and gaps."""

import csv
import json

import numpy as np
import pytest
from report.browser import numbers, settled
from small_pass import small

from edgebf.examples import example_text
from edgebf.outputs import write_track
from edgebf.report import render_report
from edgebf.scenario import Scenario
from edgebf.tracking import track


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """A for 10 s, B for 10 s, nothing for 5 s, and A again."""
    table = tmp_path_factory.mktemp("service") / "pointing.csv"
    turns = ("A", 0, 10, 40), ("B", 10, 20, 200), ("A", 25, 30, 90)
    rows = [
        f"2025-01-01T00:00:{second:02}Z,{azimuth + second},{50 + second},900,{name}"
        for name, start, end, azimuth in turns
        for second in range(start, end + 1)
    ]
    table.write_text("\n".join(["time,azimuth_deg,elevation_deg,range_km,satellite", *rows]))
    scenario = small(
        orbit={"pointing_file": str(table)},
        start="2025-01-01T00:00:00Z",
        duration_s=None,
        beamformer={"weights": {"kind": "polar"}},
        requirements=[{"metric": "directivity_dbi", "at_least": 0}],
    )
    return track(scenario, keep_beams=True)


def test_the_page_follows_each_satellite_and_mutes_in_a_gap(visit, result):
    page = visit(result)
    assert "Handovers: 2" in page.inner_text("#notes") and "muted for 5.0 s" in page.inner_text("#notes")
    assert "muted steps counted as misses" in page.inner_text("#requirements")
    rows = page.locator("#coverage tbody tr").all()
    assert [row.locator("td").first.inner_text() for row in rows] == ["A", "A → B", "Gap: muted", "B → A"]
    graph, cursors = page.locator("svg[data-metric=sidelobe_db]"), []
    for row, serving, lit in zip(
        rows, ["A, 50.0°", "B, 60.0°", "No satellite", "A, 75.0°"], [0, 1, None, 2], strict=True
    ):
        row.locator("a").click()
        settled(page)
        assert page.inner_text("#serving").startswith(serving)
        tracks = page.locator("#tracks path").evaluate_all("(all) => all.map((t) => t.matches('.now'))")
        assert tracks == [index == lit for index in range(3)]
        assert page.locator("#discs .aim").first.is_visible() == (lit is not None)
        cursors.append(numbers(graph.locator(".cursor").get_attribute("transform"))[0])
    handovers, gap = (numbers(graph.locator(kind).get_attribute("d")) for kind in (".handover", ".gap"))
    assert handovers[::3] == pytest.approx([cursors[1], cursors[3]], abs=0.1)
    assert (gap[0], gap[2]) == pytest.approx(cursors[2:], abs=1.5)


def test_the_tables_name_the_satellite_and_are_empty_in_a_gap(result, tmp_path):
    write_track(result, tmp_path)
    steps, codes = (
        [*csv.reader((tmp_path / name).read_text().splitlines())] for name in ("steps.csv", "codes.csv")
    )
    assert [steps[1 + step][-1] for step in (-1, 0, 99, 100, 220, 250)] == [
        "satellite",
        "A",
        "A",
        "B",
        "",
        "A",
    ]
    assert set(codes[1 + 220][1:]) == {""} and "" not in codes[1 + 250]


def test_an_hour_is_under_5_mb_and_keeps_its_worst_moments(visit):
    keys = json.loads(example_text("service"))
    keys |= {"duration_s": 3600, "update_hz": 2, "metrics_hz": 2, "amplifier": {"psat_dbm": 30}}
    result = track(Scenario.from_dict(keys), keep_beams=True)
    assert len(result.flown.handovers_s) > 100 and len(result.muted) > 7000
    assert len(render_report(result).encode()) < 5e6
    page = visit(result)
    for name in ("path_loss_db", "eirp_loss_db", "pattern_error_db"):
        page.click(f"#figures a[data-metric={name}]")
        settled(page)
        assert page.inner_text("#time") == result.time_utc(np.nanargmax(result.steps[name]))
        assert page.inner_text("#nearest") == ""
    notes = []
    for _ in range(8):
        page.press("#slider", "ArrowRight")
        settled(page)
        notes.append(page.inner_text("#nearest"))
    assert any("the nearest that the page holds" in note for note in notes)
