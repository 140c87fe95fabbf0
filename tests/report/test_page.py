"""The report as a reviewer uses it, in a browser."""

import csv
import hashlib
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from report.browser import curve, go_to, mark_on_disc, numbers, on_disc, points, settled
from small_pass import REFERENCE, SMALL, small

from edgebf.metrics import METRICS
from edgebf.outputs import write_track
from edgebf.tracking import track

NAME = '=1+1</title></script><script>document.title="ran"</script>'
NULL = {"azimuth_deg": 100, "elevation_deg": 35}


@pytest.fixture(scope="module")
def result():
    """A whole pass, with every kind of mark."""
    scenario = small(
        duration_s=None,
        metrics_hz=1,
        mount={"tilt_deg": 10, "heading_deg": 200},
        beam={
            "nulls": [NULL],
            "geo_keep_out": {"level_db": -25},
            "mask": {"off_axis_deg": [60], "limit_db": [-10]},
        },
        impairments=SMALL["impairments"] | {"failures": [{"element": 3, "at_s": 50}]},
        requirements=[
            {"metric": "pattern_error_db", "at_most": 0},
            {"metric": "sidelobe_db", "at_most": -40},
            {"metric": "doppler_hz", "at_most": 60000},
        ],
    )
    return track(scenario, keep_beams=True)


def test_a_name_stays_text(visit, tmp_path):
    (tmp_path / "orbit.tle").write_text("\n".join([NAME, *SMALL["orbit"]["tle"]]))
    result = track(small(orbit={"file": str(tmp_path / "orbit.tle"), "satellite": NAME}), keep_beams=True)
    page = visit(result)
    assert (page.inner_text("h1"), page.title()) == (NAME, f"{NAME}: pass report")
    assert page.inner_text("#serving").startswith(NAME)
    assert json.loads(page.text_content("#elements")) == result.summary()["elements"]
    write_track(result, tmp_path / "out")
    with open(tmp_path / "out" / "steps.csv", encoding="utf-8") as file:
        assert {row["satellite"] for row in csv.DictReader(file)} == {f"'{NAME}"}


def test_touch_and_keys_read_a_pattern(visit, result):
    page = visit(result, 390, has_touch=True)
    go_to(page, 20)
    page.locator("#discs svg").first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Shift+ArrowDown")
    assert numbers(page.inner_text("#direction"))[:2] == pytest.approx(
        result.beams.boresight[20, :2] + [0.01, -0.1], abs=1e-3
    )
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Shift+ArrowUp")
    *_, azimuth, elevation, off_beam = numbers(page.inner_text("#direction"))
    expected = result.steps["azimuth_deg"][20], result.steps["elevation_deg"][20], 0
    assert (azimuth, elevation, off_beam) == pytest.approx(expected, abs=0.06)

    page.touchscreen.tap(*on_disc(page, -0.3, 0.5, beam=1))
    assert numbers(page.inner_text("#direction"))[:2] == pytest.approx([-0.3, 0.5], abs=0.01)
    assert re.fullmatch(r"tracked \S+, open loop \S+, ideal \S+ dB", page.inner_text("#levels"))
    assert 0 <= page.locator("#levels").bounding_box()["y"] < 900


def test_the_discs_have_axes_and_a_scale(visit, result):
    page = visit(result)
    labels = page.locator("#discs svg").first.locator("text").all_text_contents()
    assert {"u", "v", "\N{MINUS SIGN}1", "0.5", "30°"} <= set(labels)
    assert numbers(page.inner_text(".scale")) == [-50, -40, -30, -20, -10, 0]


def test_the_null_the_arc_and_the_failure_are_drawn_where_they_are(visit, result):
    page = visit(result)
    go_to(page, 30)
    assert mark_on_disc(page, ".aim") == pytest.approx(result.beams.boresight[30, :2], abs=0.01)
    page.mouse.move(*on_disc(page, *mark_on_disc(page, ".null")))
    assert numbers(page.inner_text("#direction"))[4:6] == pytest.approx(list(NULL.values()), abs=1)
    east, south = numbers(page.locator("#sky .null").get_attribute("transform"))
    assert (np.degrees(np.arctan2(east, -south)), 90 - 0.9 * np.hypot(east, south)) == pytest.approx(
        (100, 35), abs=0.1
    )

    # Due south, the arc stands at atan((cos(latitude) - 0.1513) / sin(latitude)).
    latitude = np.radians(REFERENCE["station"]["latitude_deg"])
    highest_deg = np.degrees(np.arctan((np.cos(latitude) - 0.1513) / np.sin(latitude)))
    assert 90 - 0.9 * np.hypot(*points(page.locator("#sky .arc")).T).min() == pytest.approx(
        highest_deg, abs=0.3
    )
    arc = points(page.locator("#discs .arc").first)
    page.mouse.move(*on_disc(page, *arc[len(arc) // 2] / [100, -100]))
    azimuth, elevation = np.radians(numbers(page.inner_text("#direction"))[4:6])
    declination = np.arcsin(
        np.sin(latitude) * np.sin(elevation) + np.cos(latitude) * np.cos(elevation) * np.cos(azimuth)
    )
    assert np.degrees(declination) == pytest.approx(-6.6, abs=0.7)

    page.click(f"text=Element 3 fails at {result.time_utc(50)[11:21]}")
    assert page.inner_text("#time") == result.time_utc(50)
    graph = page.locator("svg[data-metric=sidelobe_db]")
    cursor = numbers(graph.locator(".cursor").get_attribute("transform"))[0]
    assert numbers(graph.locator(".failure").get_attribute("d"))[0] == pytest.approx(cursor, abs=0.1)


def test_every_worst_moment_is_one_click_away(visit, result):
    page, summary = visit(result), result.summary()
    assert page.inner_text("#time") == result.time_utc(result.verdicts[1].worst_step)  # it opens on the miss
    names = [name for name in METRICS if name in summary and summary[name]["worst"] is not None]
    assert len(names) > 12
    for name in names:
        page.click(f"#figures a[data-metric={name}]")
        label, worst = METRICS[name].label, summary[name]["worst"]
        shown = page.inner_text("#metric").removeprefix(label)
        assert numbers(shown)[0] == pytest.approx(worst, abs=0.0051, rel=5e-4) and METRICS[name].unit in shown
        assert page.inner_text("#time") == result.time_utc(list(result.steps[name]).index(worst))


def test_any_moment_of_a_graph_can_be_chosen(visit, result):
    page = visit(result)
    graph, before = (
        page.locator("svg[data-metric=path_loss_db]"),
        page.locator("#mask .tracked").first.get_attribute("d"),
    )
    x, y = points(graph.locator(".tracked"))[77] * graph.bounding_box()["width"] / 404
    graph.click(position={"x": x, "y": y})
    page.keyboard.press("ArrowRight")
    settled(page)
    assert page.inner_text("#time") == result.time_utc(78)
    assert page.inner_text("#metric") == f"Path loss {result.steps['path_loss_db'][78]:.2f} dB"
    assert 0 <= page.locator("#metric").bounding_box()["y"] < 900
    assert page.locator("#mask .tracked").first.get_attribute("d") != before
    assert int(page.get_attribute("#slider", "max")) == len(result.steps["seconds"]) - 1


def test_rise_and_set_are_named_only_when_they_are_flown(visit, result):
    part = track(small(start="2020-12-15T19:41:40Z"), keep_beams=True)
    for flown, names in (
        (result, ["Rise", "Culmination", "Set"]),
        (track(small(), keep_beams=True), ["Rise", "End"]),
        (part, ["Start", "End"]),
    ):
        page = visit(flown)
        assert [text.split()[0] for text in page.locator("h3").all_inner_texts()] == names
        assert page.locator("#sky .halo").all_text_contents() == [names[0], names[-1]]
    assert not re.search(r"\b(rises?|set)\b", page.inner_text("body"), re.IGNORECASE)


def test_the_hint_gives_a_link_margin(visit, result):
    page = visit(result)
    keys = dict(text.split(": ") for text in page.locator("#hint code").all_inner_texts())
    linked = track(small().replace({k: float(v) for k, v in keys.items()}), keep_beams=True)
    page = visit(linked)
    assert "Link margin" in page.inner_text("#figures") and not page.locator("#hint").count()


def test_a_narrow_miss_shows_and_is_marked(visit):
    steps = track(small()).steps
    bounds = {
        "pattern_error_db": steps["pattern_error_db"].max() - 3e-4,
        "pointing_error_deg": 20,
        "directivity_dbi": 40,
    }
    wanted = [{"metric": name, "at_most": bound} for name, bound in bounds.items()]
    page = visit(track(small(requirements=wanted), keep_beams=True))
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#requirements tbody tr").all()]
    assert [row[2].split()[1] for row in rows] == ["dB", "deg", "dB"]
    assert [row[1].split()[1] for row in rows] == ["dB", "deg", "dBi"]
    assert (rows[0][2], rows[0][4]) == ("\N{MINUS SIGN}0.0003 dB", "Missed")
    assert ["least margin" in row[0] for row in rows] == [True, False, False]
    assert page.inner_text(".verdict").startswith("The design does not close")


def test_a_missed_aim_has_its_line_on_the_graph(visit):
    flown = track(small(), network=track(small()).controller.network(), keep_beams=True)
    page = visit(
        replace(flown, scenario=small(beam={"optimise": True, "sidelobe_db": -45}, feedback={"kind": "none"}))
    )
    graph = page.locator("svg[data-metric=sidelobe_db]")
    ticks = graph.locator("text[text-anchor=end]").evaluate_all(
        "(all) => all.map((t) => [t.textContent, t.y.baseVal[0].value])"
    )
    levels_db, pixels = zip(*((*numbers(text), y) for text, y in ticks), strict=True)
    at_px = numbers(graph.locator(".aimed").get_attribute("d"))[1]
    assert np.polyval(np.polyfit(pixels, levels_db, 1), at_px) == pytest.approx(-45, abs=0.1)
    assert "misses the aim" in page.inner_text("#outcome .short") and "Calibration's aim" in page.inner_text(
        "#pattern"
    )
    assert json.loads(page.inner_text("#scenario"))["network_file"] == "start-network.json"


def test_print_shows_the_worst_mask_and_no_controls(visit, result):
    page, worst = visit(result), result.steps["mask_margin_db"].argmin()
    go_to(page, (worst + 60) % 120)
    assert page.pdf(format="A4").startswith(b"%PDF")
    page.emulate_media(media="print")
    graph = page.locator("figure.levels:visible")
    assert result.time_utc(worst) in graph.locator("figcaption").inner_text()
    angles_deg, levels_db = curve(graph, "tracked")
    assert -10 - levels_db[angles_deg > 59.99].max() == pytest.approx(
        result.steps["mask_margin_db"][worst], abs=0.2
    )
    style = "(node, name) => getComputedStyle(node)[name]"
    assert page.locator("#requirements thead").evaluate(style, "display") == "table-header-group"
    assert not page.is_visible("#slider") and not page.is_visible("#probe")


def test_the_page_says_how_the_result_was_made(visit, tmp_path):
    track(small()).save_network(tmp_path / "unit.json")
    result = track(small(network_file=str(tmp_path / "unit.json")), keep_beams=True)
    page = visit(result)
    assert "unit.json (simulated)" in page.inner_text("#notes")
    assert hashlib.sha256((tmp_path / "unit.json").read_bytes()).hexdigest() in page.inner_text("#found")


def test_a_terminal_shows_its_carrier_its_test_slots_and_the_channel_that_failed(visit):
    scenario = small(
        duration_s=15,
        metrics_hz=1,
        carrier={"modulation": "qpsk", "symbol_rate_hz": 1e6},
        feedback={"kind": "line", "snr_db": 40, "slot_s": 0.002},
        impairments={"failures": [{"element": 5, "at_s": 2}]},
    )
    result = track(scenario, keep_beams=True)
    page = visit(result)
    assert "Carrier: qpsk" in page.inner_text("#notes")
    assert "Symbol rate\n1,000,000 Hz" in page.inner_text("#found") and "_" not in page.inner_text("#found")
    assert "Test slots take 2% of the time" in page.inner_text("#notes")
    failed, named = (result.utc(seconds)[11:21] for seconds in (2, result.named_failures[5]))
    assert (
        page.inner_text("#events") == f"Element 5 fails at {failed}, and the controller names it at {named}."
    )
    for name in ("evm_db", "aclr_db"):
        assert curve(page.locator(f"svg[data-metric={name}]"), "tracked")[1] == pytest.approx(
            result.steps[name], abs=0.05
        )
