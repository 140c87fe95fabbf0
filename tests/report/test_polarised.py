"""Both polarisations on the page and in the picture, against the scorer and a direct sum."""

import numpy as np
import pytest
from report.browser import curve, mark_on_disc, numbers, on_disc, settled
from small_pass import small

from edgebf.picture import plot_pass
from edgebf.tracking import track

DUAL = {"rows": 4, "columns": 4, "ports": 2, "polarisation": "lhcp"}


@pytest.fixture(scope="module", params=["alike", "turned"])
def result(request, tmp_path_factory):
    """Crossed short dipoles, whose cross-polar part grows with the scan. Turned, they are of many kinds."""
    folder = tmp_path_factory.mktemp("dual")
    port, theta, phi = np.mgrid[0:2, 0:91:5, 0:360:5].reshape(3, -1)
    turn, height = np.radians(phi - 90 * port), np.cos(np.radians(theta))
    parts = [height * np.cos(turn), 0 * phi, -np.sin(turn), 0 * phi]
    header = "port,theta_deg,phi_deg,etheta_re,etheta_im,ephi_re,ephi_im"
    np.savetxt(
        folder / "ports.csv",
        np.transpose([port, theta, phi, *parts]),
        "%.5g",
        ",",
        header=header,
        comments="",
    )
    turns = {"rotation_deg": [0, 90, 180, 270, 45] * 3 + [135]} if request.param == "turned" else {}
    scenario = small(
        duration_s=0.3,
        array=DUAL | turns | {"element_file": str(folder / "ports.csv")},
        beam={"mask": {"off_axis_deg": [50], "limit_db": [-10]}},
        impairments={"gain_db": 1, "phase_deg": 15},
        beamformer={"algorithm": "open-loop"},
        feedback={"kind": "none"},
    )
    return track(scenario, keep_beams=True)


def test_the_page_gives_the_scorers_levels_in_both_hands(visit, result):
    page, steps = visit(result), result.steps

    def level_at(uv):
        page.mouse.move(*on_disc(page, *uv))
        return numbers(page.inner_text("#levels"))[0]

    page.click("#figures a[data-metric=xpd_db]")
    settled(page)
    step = steps["xpd_db"].argmin()
    assert page.get_by_label("Cross-polar (rhcp)").is_checked()
    page.locator("#discs svg").first.focus()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("ArrowDown")
    cross_db = numbers(page.inner_text("#levels"))[0]
    cross_picture = page.locator("#discs canvas").first.evaluate("(node) => node.toDataURL()")
    page.get_by_label("Co-polar (lhcp)").check()
    settled(page)
    peak_db = numbers(page.inner_text("#levels"))[0]
    assert peak_db - cross_db == pytest.approx(steps["xpd_db"][step], abs=0.05)
    assert page.locator("#discs canvas").first.evaluate("(node) => node.toDataURL()") != cross_picture
    page.wait_for_function("() => !waiting.length")
    assert (
        page.locator("[data-hand='1'] canvas").first.evaluate("(node) => node.toDataURL()") == cross_picture
    )

    angles_deg, stronger_db = curve(page.locator("#mask"), "tracked")
    assert -10 - stronger_db[angles_deg > 49.99].max() == pytest.approx(
        steps["mask_margin_db"][step], abs=0.2
    )
    assert curve(page.locator("#mask"), "cross")[1][0] == pytest.approx(cross_db, abs=0.1)

    page.click("#figures a[data-metric=sidelobe_db]")
    settled(page)
    assert level_at(mark_on_disc(page, ".lobe")) == pytest.approx(steps["sidelobe_db"].max(), abs=0.4)


def test_the_picture_has_a_row_for_the_cross_polar_pattern(result):
    images = {axes.get_title(): axes.images[0].get_array() for axes in plot_pass(result).axes if axes.images}
    u, v = ((result.beams.boresight[1, :2] + 1) * 128).astype(int)
    shown_db = images["With open-loop"][v, u] - images["With open-loop, cross-polar"][v, u]
    assert shown_db == pytest.approx(result.steps["xpd_db"][1], abs=0.3)
