import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sgp4.io import fix_checksum
from skyfield.api import EarthSatellite, load, wgs84

from edgebf.antenna import Array, build_array, scenario_taper, taper
from edgebf.antenna.build import build_shaper
from edgebf.antenna.nulling import Nuller
from edgebf.antenna.shaping import mask_limit_db
from edgebf.base.errors import InputError
from edgebf.firmware_model.sidelobes import find_sidelobes
from edgebf.orbit import find_pass
from edgebf.orbit.earth import clears_earth, east_north_up
from edgebf.scenario import load_scenario
from edgebf.scenario.beam import MaskSpec
from edgebf.tracking import track

FIXED = [(302, 50), (120, 40), (305, 75)]  # beside the reference pass, so the main lobe sweeps over each
NULLS = [{"azimuth_deg": azimuth, "elevation_deg": elevation} for azimuth, elevation in FIXED]


@pytest.fixture(scope="module")
def reference(data):
    return load_scenario(data / "reference.json")


class Shaped:
    def __init__(self, scenario, step_s=1.0):
        self.array, self.flown = build_array(scenario), find_pass(scenario)
        self.shaper = build_shaper(scenario, self.array, self.flown)
        self.seconds = np.arange(0, self.flown.duration_s, step_s)
        self.taper, self.weights = scenario_taper(scenario, self.array), self.shaper.weights(self.seconds)
        self.boresight = self.flown.sample(self.seconds).boresight

    def level_db(self, directions, weights=None):
        """The array factor towards directions (K, M, 3), against that on the boresight."""
        weights = np.atleast_2d(self.weights if weights is None else weights)
        phases = 2j * np.pi * (directions - self.boresight[:, None]) @ self.array.positions_wavelengths.T
        field = (np.exp(phases) * weights[:, None]).sum(axis=2) / weights.sum(axis=1, keepdims=True)
        return 20 * np.log10(abs(field) + 1e-12)


def test_without_shaping_the_weights_are_the_taper(reference):
    plain = Shaped(reference)
    assert (plain.weights == plain.taper[None]).all() and plain.weights.shape == (1, 64)
    assert plain.shaper.nulls(plain.seconds).active.size == plain.shaper.keep_out.active.size == 0


def test_fixed_nulls_are_deep_and_let_go_smoothly_inside_the_main_lobe(reference):
    shaped = Shaped(reference.replace({"beam.nulls": NULLS}), step_s=0.1)
    dark = shaped.shaper.nulls(shaped.seconds)
    assert dark.directions[0] == pytest.approx(east_north_up(*np.transpose(FIXED)))
    plain_db = shaped.level_db(dark.directions, shaped.taper)
    held = shaped.shaper.held(shaped.seconds)
    assert held[plain_db < -29].all() and not held[plain_db > -28].any()
    assert dark.active.all() and not held.all(axis=0).any()
    assert shaped.level_db(dark.directions)[held].max() < -80
    assert abs(shaped.weights).max() <= 1 + 1e-12 and abs(np.diff(shaped.weights, axis=0)).max() < 0.01
    assert abs(shaped.weights.sum(axis=1)).min() > 0.97 * shaped.taper.sum()


@settings(max_examples=40)
@given(
    st.sampled_from(
        [Array.grid(8, 8), Array.grid(2, 2), Array.triangular(5, 6), Array.circle(16), Array.line(9)]
    ),
    st.sampled_from(["uniform", "gaussian"]),
    st.lists(st.tuples(st.floats(0, 360), st.floats(0, 90)), min_size=2, max_size=4),
    st.floats(0, 0.3),
)
def test_no_null_wrecks_the_beam(array, kind, angles, near):
    boresight, *others = east_north_up(*np.transpose(angles))
    beside = (boresight + near * others[0]) / np.linalg.norm(boresight + near * others[0])
    nulls = np.array([[*others, others[0], boresight, beside]])
    plain = taper(array, kind)
    (weights,) = Nuller(array, plain).weights(boresight[None], nulls, np.ones(nulls.shape[:2], bool))
    assert abs(weights).max() <= 1 + 1e-12
    assert abs(weights.sum()) / np.linalg.norm(weights) > 0.75 * plain.sum() / np.linalg.norm(plain)


def test_nulls_leave_the_peak_on_the_boresight(reference):
    shaped = Shaped(reference.replace({"beam": {"taper": "uniform", "nulls": NULLS}}))
    offsets = np.stack(np.meshgrid(*[np.linspace(-0.03, 0.03, 61)] * 2), axis=-1).reshape(-1, 2)
    field = shaped.weights @ np.exp(2j * np.pi * shaped.array.positions_wavelengths[:, :2] @ offsets.T)
    assert np.linalg.norm(offsets[abs(field).argmax(axis=1)], axis=1).max() < 0.005


def test_the_first_sidelobe_of_a_uniform_line():
    offsets, levels = find_sidelobes(Array.line(40).positions_wavelengths[:, :2], np.ones(40))
    assert 20 * np.log10(levels.max()) == pytest.approx(-13.26, abs=0.2)
    assert abs(offsets[levels.argmax()]) == pytest.approx([1.4303 / 20, 0], abs=3e-3)


@pytest.mark.parametrize(("kind", "lobe_db"), [("chebyshev", -30), ("uniform", -12.8)])
def test_a_null_rides_on_the_highest_sidelobe(reference, kind, lobe_db):
    shaped = Shaped(reference.replace({"beam": {"taper": kind, "nulls": [{"sidelobe": "highest"}]}}))
    dark = shaped.shaper.nulls(shaped.seconds)
    assert dark.active.all() and shaped.level_db(dark.directions).max() < -80
    assert shaped.level_db(dark.directions, shaped.taper) == pytest.approx(lobe_db, abs=0.6)


def radiated_db(result, directions):
    """The radiated field towards directions (K or 1, M, 3), against that towards the satellite."""
    beams, positions = result.beams, result.array.positions_wavelengths
    field = (np.exp(2j * np.pi * directions @ positions.T) * beams.radiated[:, None]).sum(axis=2)
    peak = (np.exp(2j * np.pi * beams.boresight @ positions.T) * beams.radiated).sum(axis=1)
    return 20 * np.log10(abs(field / peak[:, None]))


@pytest.mark.parametrize(
    "nulls",
    [
        [{"sidelobe": "highest"}],
        [{"azimuth_deg": azimuth, "elevation_deg": up} for azimuth, up in [(270, 30), (90, 45), (0, 60)]],
    ],
)
def test_radiated_nulls_are_50_db_deep_in_the_median(reference, nulls):
    plain = reference.replace({"metrics_hz": 1})
    nulled = plain.replace({"beam.nulls": nulls})
    shaped = Shaped(nulled)
    dark, held = shaped.shaper.nulls(shaped.seconds), shaped.shaper.held(shaped.seconds)
    before, after = (
        np.where(held, radiated_db(track(each, keep_beams=True), dark.directions), np.nan)
        for each in (plain, nulled)
    )
    assert (np.nanmax(before, axis=0) > -32).all() and (np.nanmedian(after, axis=0) < -55).all()


def test_a_null_follows_another_satellite_while_it_is_up(reference):
    one, two = reference.orbit.tle
    lines = [one, fix_checksum(two.replace(" 50.7130", " 66.7130"))]
    shaped = Shaped(reference.replace({"beam.nulls": [{"orbit": {"tle": lines}}]}))
    scale = load.timescale()
    times = scale.from_datetime(shaped.flown.aos) + shaped.seconds / 86_400
    elevation, azimuth, _ = (
        (EarthSatellite(*lines, ts=scale) - wgs84.latlon(43.6532, -79.3832, 76)).at(times).altaz()
    )
    directions, up = east_north_up(azimuth.degrees, elevation.degrees)[:, None], elevation.degrees > 0
    dark = shaped.shaper.nulls(shaped.seconds)
    assert dark.directions == pytest.approx(directions, abs=1e-5)
    assert dark.active.any() and not up.all() and not dark.active[~up].any()
    assert shaped.level_db(directions)[shaped.shaper.held(shaped.seconds)].max() < -80


def test_a_null_that_the_main_beam_crosses_misses_its_requirement(reference):
    goal = {"metric": "null_depth_db", "at_most": -30}
    changes = {
        "beam.nulls": [{"azimuth_deg": 0, "elevation_deg": 88}],
        "requirements": [goal],
        "metrics_hz": 1,
    }
    result = track(reference.replace(changes))
    assert result.steps["null_depth_db"].max() > -1 and not result.passed


def test_weights_for_given_boresights_hold_the_nulls_there(reference):
    shaped = Shaped(reference.replace({"beam.nulls": [{"theta_deg": 60, "phi_deg": 0}]}), step_s=50)
    shaped.boresight = east_north_up(
        np.linspace(200, 340, len(shaped.seconds)), np.full(len(shaped.seconds), 60)
    )
    null = shaped.shaper.nulls(shaped.seconds, shaped.boresight).directions
    assert shaped.level_db(null, shaped.shaper.weights(shaped.seconds, shaped.boresight)).max() < -80


def test_the_earth_hides_a_satellite_from_a_satellite():
    others = np.array([[-7000.0, 0, 0], [0, 7000, 0], [0, 42_164, 0], [6900, 1000, 0]])
    assert clears_earth(np.array([[7000.0, 0, 0]]), others).tolist() == [False, False, True, True]


def test_a_null_is_placed_by_belief_and_scored_by_truth(reference):
    nulls = [NULLS[1], {"theta_deg": 60, "phi_deg": 90}]
    right, wrong = (
        Shaped(reference.replace({"beam.nulls": nulls, "mount.yaw_error_deg": yaw})) for yaw in (0, 5)
    )
    assert wrong.weights == pytest.approx(right.weights)
    expected = np.array([east_north_up(125, 40), [0, np.sqrt(0.75), 0.5]])
    assert wrong.shaper.nulls(wrong.seconds).directions[0] == pytest.approx(expected)


def test_the_keep_out_presses_the_band_down_until_the_beam_itself_nears_it(reference):
    keep_out = {"level_db": -45, "half_width_deg": 2}
    shaped = Shaped(
        reference.replace({"beam.geo_keep_out": keep_out, "array.rows": 12, "array.columns": 12}), 5
    )
    band = shaped.shaper.keep_out.directions
    pressed_db, plain_db = shaped.level_db(band).max(axis=1), shaped.level_db(band, shaped.taper).max(axis=1)
    clear = (shaped.boresight @ band[0].T).max(axis=1) < np.cos(np.radians(35))
    assert clear.mean() > 0.4 and pressed_db[clear].max() < -44 and plain_db[clear].max() > -31
    assert pressed_db.max() > -1  # the main lobe crosses the arc, and that is not hidden
    assert abs(shaped.weights.sum(axis=1)).min() > 0.85 * shaped.taper.sum()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"array.rows": 2, "array.columns": 2, "beam.nulls": [{"sidelobe": "highest"}]}, "leaves a sidelobe"),
        ({"array.rows": 1, "array.columns": 3, "beam.nulls": NULLS}, "fewer nulls than elements"),
        (
            {"array.rows": 64, "array.columns": 64, "beam.geo_keep_out.half_width_deg": 20},
            "narrow half_width_deg",
        ),
    ],
)
def test_refusals(reference, changes, message):
    with pytest.raises(InputError, match=f"reference.json: beam.*{message}"):
        Shaped(reference.replace(changes))


def test_the_other_satellites_elements_must_be_fresh_too(reference):
    study = {"orbit": {"altitude_km": 500, "max_elevation_deg": 60}, "start": "2024-01-01"}
    with pytest.raises(InputError, match=r"beam.nulls\[0\].orbit: .*too old"):
        Shaped(reference.replace({**study, "beam.nulls": [{"orbit": {"tle": reference.orbit.tle}}]}))


def test_a_mask_is_free_then_sloped_then_level_and_may_step():
    mask = MaskSpec(off_axis_deg=(10, 20, 20), limit_db=(-20, -30, -40))
    expected = [np.inf, -20, -20 - 10 * np.log2(1.5), -40, -40]
    assert mask_limit_db(mask, np.array([9.9, 10, 15, 20.1, 170])) == pytest.approx(expected)


def test_between_its_points_a_mask_is_the_stricter_of_two_lines():
    mask = MaskSpec(off_axis_deg=(0, 2, 20, 80), limit_db=(5, 0, -25, -10))
    expected = [2.5, -25 * np.log10(7 / 2), -17.5]
    assert mask_limit_db(mask, np.array([1, 7, 50])) == pytest.approx(expected)
