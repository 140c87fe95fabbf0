"""The levels that the page shows, against a direct sum over the elements."""

import numpy as np
import pytest
from report.browser import curve, go_to, numbers, on_disc
from scipy.optimize import minimize
from small_pass import small

from edgebf.report.graphs import COLOURS, DEEPEST_DB
from edgebf.tracking import track

MASK = {"off_axis_deg": [35, 50, 50, 90], "limit_db": [-12, -18, -22, -25]}
EIRP = {
    "amplifier": {"psat_dbm": 30},
    "beam": {"mask": {"kind": "eirp", "off_axis_deg": [45, 70], "limit_db": [10, 0]}},
}
QUICK = {"duration_s": 0.3, "beamformer": {"algorithm": "open-loop"}, "feedback": {"sensors": 0}}
CASES = {
    "grid": {"array": {"rows": 4, "columns": 4, "element": "cosine"}, **EIRP},
    "carrier": {
        "carrier": {"modulation": "ofdm", "symbol_rate_hz": 1e6},
        "amplifier": {"psat_dbm": 30, "backoff_db": 4},
        "beam": {"mask": {"kind": "eirp", "bandwidth_hz": 4e3, "off_axis_deg": [60], "limit_db": [-20]}},
    },
    "line": {"array": {"layout": "line", "elements": 16}},
    "large": {
        "array": {"rows": 48, "columns": 48},
        "beam": {"mask": {"off_axis_deg": [9, 30], "limit_db": [-20, -35]}},
        "impairments": {"gain_db": 1, "phase_deg": 10},
        **QUICK,
    },
    "grating": {"array": {"rows": 4, "columns": 4, "spacing_wavelengths": 0.9, "element": "cosine"}},
    "curved": {
        "array": {"positions_file": "dome.csv", "positions_unit": "wavelengths"},
        "beam": {"mask": MASK},
    },
    "unlike": {
        "array": {"rows": 4, "columns": 4, "full_wave": {}},
        "impairments": {},
        "beam": {"mask": MASK},
    },
}


class Oracle:
    """One step's three beams."""

    def __init__(self, result, step):
        self.array, self.target = result.array, result.beams.boresight[step]
        self.currents = np.stack(
            [getattr(result.beams, beam)[step] for beam in ("radiated", "open_loop", "ideal")]
        )
        self.distortion = (
            result.beams.distortion[step],
            result.beams.open_loop_distortion[step],
            self.currents[:0],
        )
        self.peaks = np.array([self._peak(beam) for beam in range(3)])

    def power(self, directions, currents=None):
        phases = np.exp(2j * np.pi * directions @ self.array.positions_wavelengths.T)
        currents = self.currents if currents is None else currents
        return np.abs((phases * self.array.element_field(directions)) @ currents.T) ** 2

    def levels_db(self, directions):
        distortion = np.transpose([self.power(directions, terms).sum(axis=1) for terms in self.distortion])
        return 10 * np.log10((self.power(directions) + distortion) / self.peaks + 1e-30)

    def _peak(self, beam):
        start = self.target[:2] + 1e-3 * np.array([[0, 0], [1, 0], [0, 1]])
        options = {"initial_simplex": start, "xatol": 1e-5, "fatol": np.inf}
        found = minimize(
            lambda uv: -self.power(upwards(uv))[0, beam], start[0], method="Nelder-Mead", options=options
        )
        return -found.fun

    def highest_db(self, axis, polar):
        """On a ring about an axis, by brute force."""
        first, second = np.linalg.svd([axis])[2][1:]
        around = np.linspace(0, 2 * np.pi, 1500)[:, None]
        ring = np.cos(polar) * axis + np.sin(polar) * (np.cos(around) * first + np.sin(around) * second)
        return self.levels_db(ring[ring[:, 2] >= 0]).max(axis=0, initial=-np.inf)


def upwards(uv):
    uv = np.atleast_2d(uv) / np.maximum(np.linalg.norm(np.atleast_2d(uv), axis=1, keepdims=True), 1)
    return np.column_stack([uv, np.sqrt(np.maximum(1 - (uv**2).sum(axis=1), 0))])


@pytest.mark.parametrize("case", CASES)
def test_levels_agree_with_a_direct_sum(visit, tmp_path, monkeypatch, case):
    monkeypatch.chdir(tmp_path)
    x, y = np.random.default_rng(0).normal(np.mgrid[-0.75:1:0.5, -0.75:1:0.5].reshape(2, -1), 0.04)
    np.savetxt(
        "dome.csv", np.transpose([x, y, -0.2 * (x**2 + y**2)]), "%.4f", ",", header="x,y,z", comments=""
    )
    result, step = track(small(**CASES[case]), keep_beams=True), 2
    page, oracle = visit(result), Oracle(result, step)
    go_to(page, step)

    # Under the mouse. The readout rounds its direction, so the place comes from the pointer's own mark.
    for beam, aim in enumerate(np.random.default_rng(1).uniform(-0.7, 0.7, (6, 2))):
        page.mouse.move(*on_disc(page, *aim, beam % 3))
        uv = np.array(numbers(page.locator("#discs .probe").first.get_attribute("transform"))) / [100, -100]
        assert uv == pytest.approx(aim, abs=0.01)
        assert numbers(page.inner_text("#direction"))[:2] == pytest.approx(uv, abs=6e-4)
        expected = oracle.levels_db(upwards(uv))[0]
        shown = np.array(numbers(page.inner_text("#levels")))
        assert np.maximum(shown, -80) == pytest.approx(np.maximum(expected, -80), abs=0.2)

    # In the picture's colours.
    size, colours = page.locator("#discs canvas").first.evaluate(
        "(c) => [c.width, [...c.getContext('2d').getImageData(0, c.width >> 2, c.width, 1).data]]"
    )
    columns = np.arange(size // 8, size - size // 8)
    uv = np.column_stack(
        [(2 * columns + 1) / size - 1, np.full(len(columns), 1 - (2 * (size >> 2) + 1) / size)]
    )
    scale_db = np.linspace(DEEPEST_DB, 0, 2001)
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS])
    scale = np.transpose(
        [np.interp(scale_db, np.linspace(DEEPEST_DB, 0, len(stops)), part) for part in stops.T]
    )
    seen = scale_db[
        ((np.reshape(colours, (-1, 1, 4))[columns, :, :3] - scale) ** 2).sum(axis=-1).argmin(axis=1)
    ]
    assert seen == pytest.approx(oracle.levels_db(upwards(uv))[:, 0].clip(DEEPEST_DB, 0), abs=0.4)

    # On the level graph.
    graph, mask = page.locator("#mask"), result.scenario.beam.mask
    lines = [curve(graph, style) for style in ("tracked", "open", "ideal")]
    angles_deg, offsets_db = lines[0][0], 0
    if mask and mask.kind == "eirp":
        eirp_dbw = [run["eirp_dbw"][step] for run in (result.steps, result.open_loop, result.steps)]
        offsets_db = eirp_dbw - 10 * np.log10(oracle.power(oracle.target[None])[0] / oracle.peaks)
        offsets_db += 10 * np.log10((mask.bandwidth_hz or 1e6) / 1e6)
    axis = result.array.axis if case == "line" else oracle.target
    cone = np.arccos(min(axis @ oracle.target, 1))
    floor_db = min(levels.min() for _, levels in lines) + 0.1
    for at in np.linspace(0, len(angles_deg) - 20, 12).astype(int):
        polars = [cone + sign * np.radians(angles_deg[at]) for sign in (1, -1)]
        rings = [oracle.highest_db(axis, polar) for polar in polars if -0.001 < polar < np.pi]
        expected = np.maximum(np.max(rings, axis=0) + offsets_db, floor_db)
        drawn = np.maximum([levels[at] for _, levels in lines], floor_db)
        assert drawn == pytest.approx(expected, abs=0.2), angles_deg[at]
    if case == "line":  # not flat on 0 dB
        assert lines[2][1][angles_deg > 40].max() == pytest.approx(-30, abs=0.2)
    if mask:
        limit_db = np.interp(angles_deg + 0.01, *curve(graph, "limit"), left=np.inf)
        assert (limit_db - lines[0][1]).min() == pytest.approx(result.steps["mask_margin_db"][step], abs=0.2)


@pytest.mark.parametrize(("samples", "warned"), [(70_000, False), (2000, True)])
def test_the_page_says_when_thinned_element_patterns_matter(visit, monkeypatch, samples, warned):
    monkeypatch.setattr("edgebf.report.payload.MOST_ELEMENT_SAMPLES", samples)
    result = track(small(**CASES["unlike"], **QUICK), keep_beams=True)
    assert result.array.element.field.size > samples
    assert visit(result).is_visible("#coarse") == warned
