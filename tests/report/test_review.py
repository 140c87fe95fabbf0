"""What a reviewer does with the page, in Chromium and in Firefox."""

import json
import re
import shlex

import numpy as np
import pytest
from report.browser import numbers
from small_pass import SMALL, small

from edgebf.report import render_report
from edgebf.tracking import track

DISC, GRAPH = "#discs canvas", "svg[data-metric=sidelobe_db]"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Four satellites in turn, with a keep-out, a mask, a dropout and a failure."""
    table = tmp_path_factory.mktemp("review") / "pointing.csv"
    turns = ("A", 0, 40, 80), ("B", 10, 300, 60), ("C", 20, 10, 42), ("D", 30, 90, 70)
    rows = [
        f"2025-01-01T12:00:{start + second:02}Z,{azimuth + second},{elevation},900,{name}"
        for name, start, azimuth, elevation in turns
        for second in range(11)
    ]
    table.write_text("\n".join(["time,azimuth_deg,elevation_deg,range_km,satellite", *rows]))
    scenario = small(
        orbit={"pointing_file": str(table)},
        start="2025-01-01T12:00:00Z",
        duration_s=None,
        metrics_hz=1,
        amplifier={"psat_dbm": 30},
        beam={
            "geo_keep_out": {"level_db": -25, "half_width_deg": 2},
            "mask": {"off_axis_deg": [60], "limit_db": [-10]},
        },
        impairments=SMALL["impairments"] | {"failures": [{"element": 3, "at_s": 35}]},
        feedback=SMALL["feedback"] | {"dropouts": [{"at_s": 13, "duration_s": 4}]},
        requirements=[{"metric": "sidelobe_db", "at_most": -40}, {"metric": "geo_arc_db", "at_most": -5}],
    )
    return track(scenario, keep_beams=True)


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render_report(result), encoding="utf-8")
    return path


@pytest.fixture
def desk(tab, report):
    """The page at a desk's width, with no reading held. It is loaded again only if a test has left it."""
    if tab.run("return innerWidth < 1000 || !document.title"):
        tab.open(report, 1200)
    tab.run("scrollTo(0, 0); dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'}))")
    return tab


def place_of(tab, selector):
    """The u and v of a mark on the first disc."""
    tab.settle()
    return np.array(numbers(tab.each(f"#discs {selector}", "node.getAttribute('transform')")[0])) / [
        100,
        -100,
    ]


def test_it_opens_with_the_result_in_words(desk, result):
    said = desk.text("#outcome").replace("\N{MINUS SIGN}", "-")
    findings = [*result.outcome.better, *result.outcome.missed]
    assert len(findings) > 2 and all(finding.words in said for finding in findings)
    assert "Open loop is the same hardware" in said and desk.spot("#outcome", 0, 1, scroll=False)[1] < 700
    marks = desk.each("#figures tbody tr", "[node.cells[2].firstChild.dataset.metric, node.innerText]")
    assert "↓" in dict(marks)["sidelobe_db"] and "↑" in dict(marks)["eirp_dbw"]


def test_the_worst_handover_has_a_link_and_both_its_satellites(desk, result):
    levels_db = result.steps["sidelobe_db"][[10, 20, 30]]
    worst = int(levels_db.argmax())
    before, after = "ABCD"[worst : worst + 2]
    assert f"Worst handover by sidelobe: {before} to {after} at 12:00:{worst + 1}0" in desk.text("#events")
    desk.click("#events a")
    assert desk.text("#time") == result.time_utc(10 + 10 * worst)
    assert re.fullmatch(f"{after}, .* up, just handed over from {before}", desk.text("#serving"))
    assert desk.each("#tracks .before, #tracks .now", "1") == [1, 1]
    desk.click("#coverage th:nth-child(5) button")
    order = np.argsort(-result.steps["sidelobe_db"][[0, 10, 20, 30]])
    names = np.array(["A", "A → B", "B → C", "C → D"])
    assert desk.each("#coverage td:first-child", "node.innerText") == list(names[order])


@pytest.mark.parametrize("click", [False, True])
def test_another_moments_reading_is_cleared(desk, click):
    while not desk.each(".landmark:last-child .aim[transform]", "1"):  # it is drawn after the rest
        desk.settle()
    desk.mouse([desk.spot(".landmark:last-child canvas", 0.4, 0.4)], click)
    assert desk.text("#direction").startswith("End: u") and desk.text("#levels")
    desk.click("#figures a[data-metric=sidelobe_db]")
    assert not desk.text("#direction").startswith("End")
    desk.mouse([(2, 2)])
    assert desk.text("#levels") == ""


def test_a_clicked_direction_stays_and_is_read_at_each_moment(desk, result):
    desk.click(DISC, 0.35, 0.7)
    start, end = desk.spot(DISC, 0.35, 0.7, scroll=False), desk.spot("#slider", 0.5, scroll=False)
    desk.mouse(np.linspace(start, end, 8).astype(int).tolist(), click=True)
    assert desk.text("#time") == result.time_utc(20)
    u, v = place_of(desk, ".probe")
    assert (u, v) == pytest.approx((-0.3, -0.4), abs=0.01)
    towards = [[u, v, np.sqrt(1 - u * u - v * v)], result.beams.boresight[20]]
    field, peak = np.abs(result.array.pattern(result.beams.radiated[20], towards))
    assert numbers(desk.text("#levels"))[0] == pytest.approx(20 * np.log10(field / peak), abs=0.2)


@pytest.mark.parametrize("name", ["sidelobe_db", "grating_lobe_db"])
def test_the_worst_lobe_is_marked_where_its_level_is(desk, result, name):
    desk.click(f"#figures a[data-metric={name}]")
    u, v = place_of(desk, ".lobe") * 0.998
    desk.mouse([desk.spot(DISC, (1 + u) / 2, (1 - v) / 2)])
    assert numbers(desk.text("#levels"))[0] == pytest.approx(np.nanmax(result.steps[name]), abs=0.4)
    assert desk.text("#lobe") == f"Highest {name[:-3].replace('_', ' ')}"


def test_the_scenario_and_the_command_fly_the_same_pass(desk, result, edgebf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    desk.click("#scenario")
    copied = desk.run("return getSelection().toString()")
    (tmp_path / "scenario.json").write_text(copied)
    assert "element" not in json.loads(copied)["array"] and "sha256" not in copied
    _, *command, _, _ = shlex.split(desk.text("#command"))
    assert command[-2:] == ["--backend", "numba"]
    assert edgebf(*command, "--json").json() == json.loads(json.dumps(result.summary()))


def test_every_mark_is_labelled_and_there_is_one_clock(desk, result):
    legends = " ".join(desk.each(".legend", "node.innerText"))
    assert all(key in legends for key in ("Keep-out, 2° either side", "Feedback lost", "Element fails"))
    events = desk.text("#events")
    assert "No feedback from 12:00:13.0 to 12:00:17.0" in events and "Element 3 fails at 12:00:35.0" in events
    assert not re.search(
        r"at [\d.]+ s\b|seconds after", desk.run("return document.body.textContent.split('footer')[0]")
    )
    ticks = dict(desk.each(f"{GRAPH} text", "[node.textContent, +node.getAttribute('x')]"))
    left, _, right, *_ = numbers(desk.each(f"{GRAPH} .dropout", "node.getAttribute('d')")[0])
    at_px = np.interp([13, 17], [10, 20], [ticks["12:00:10"], ticks["12:00:20"]])
    assert (left, right) == pytest.approx(at_px, abs=0.2)

    margins_db = result.steps["mask_margin_db"]
    desk.click(GRAPH, (60 + 332 / 2) / 404, 0.02)
    now, worst = re.search(
        r"at this moment: (.*?) dB.*worst margin of the flight is (.*?) dB", desk.text("#mask"), re.S
    ).groups()
    assert numbers(f"{now} {worst}") == pytest.approx([margins_db[20], margins_db.min()], abs=0.006)


def clipped(tab):
    """The labels that reach out of their drawings."""
    outside = """((own, all) => own.width && (own.left < all.left - 1 || own.right > all.right + 1
        || own.top < all.top - 1 || own.bottom > all.bottom + 1) && node.textContent)
        (node.getBoundingClientRect(), node.ownerSVGElement.getBoundingClientRect())"""
    return [label for label in tab.each("svg text", outside) if label]


def test_print_fills_its_pages(desk, missing):
    try:
        from pypdfium2 import PdfDocument
    except ImportError:
        missing("pypdfium2 is not installed")
    *pages, _ = (page.render(scale=0.3, grayscale=True).to_numpy() for page in PdfDocument(desk.pdf()))
    filled = [np.flatnonzero((ink < 250).reshape(len(ink), -1).any(axis=1))[-1] / len(ink) for ink in pages]
    assert len(pages) > 2 and min(filled) > 0.65
    if hasattr(desk, "page"):
        desk.page.emulate_media(media="print")
        labels = clipped(desk)
        desk.page.emulate_media(media="screen")
        assert labels == []


def test_a_reload_keeps_the_moment(desk, result):
    desk.click("svg[data-metric=eirp_dbw]", (60 + 332 * 27 / 40) / 404, 0.05)
    desk.reload()
    assert desk.text("#time") == result.time_utc(27) and desk.text("#metric").startswith("EIRP")


def test_a_finger_that_scrolls_over_a_graph_keeps_the_moment(tab, report, result):
    tab.open(report, 320)
    before, (x, y) = tab.text("#time"), tab.spot(GRAPH, 0.3)
    scrolled = tab.run("return scrollY")
    tab.swipe([(x + step, y - 25 * step) for step in range(8)])
    assert tab.text("#time") == before
    if hasattr(tab, "page"):  # Firefox's driver sends the touches, but does not scroll by them
        assert tab.run("return scrollY") > scrolled
        tab.reload()
        tab.page.touchscreen.tap(*tab.spot(GRAPH, (60 + 332 / 4) / 404))
        assert tab.text("#time") == result.time_utc(10)


def test_a_narrow_phone_breaks_no_word_and_clips_no_label(tab, report):
    tab.open(report, 320)
    assert tab.run("return document.documentElement.scrollWidth") <= tab.run("return innerWidth") == 320
    broken = tab.run(
        """const found = [], range = new Range(), texts = document.createTreeWalker(document.body, 4);
        for (let node; (node = texts.nextNode()); ) {
          if (node.parentNode.closest("script, pre:not(#command), svg")) continue;
          for (const word of node.data.matchAll(/(--)?[A-Za-z0-9.]+/g)) {
            range.setStart(node, word.index), range.setEnd(node, word.index + word[0].length);
            if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) found.push(word[0]);
          }
        }
        return found"""
    )
    assert broken == [] and clipped(tab) == []
