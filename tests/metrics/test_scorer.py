"""The fast metrics against brute force and closed forms."""

import brute_force
import numpy as np
import pytest

from edgebf.antenna import Array, taper
from edgebf.antenna.shaping import Dark
from edgebf.base.errors import InputError
from edgebf.metrics import Aim, Scorer, sky

TOLERANCE = {"pointing_error_deg": 0.01, "gain_loss_db": 0.01, "directivity_dbi": 0.01}


class Rippled:
    """Element patterns that differ in gain and phase, and vanish at the horizon."""

    symmetric = False

    def __init__(self, elements):
        self.slopes = np.random.default_rng(1).normal(0, 0.15, (3, elements, 2)) @ [1, 1j]

    def __call__(self, directions):
        return (1 + directions @ self.slopes) * np.sqrt(np.maximum(directions[:, 2:], 0))


def repeats(*steps):
    return [
        i * np.array(steps[0]) + j * np.array(steps[1]) for i in range(-2, 3) for j in range(-2, 3) if i or j
    ]


def jittered(sizes):
    return Array.grid(5, 5, 0.35).positions_wavelengths + np.random.default_rng(2).normal(0, sizes, (25, 3))


def towards(elevation_deg, azimuth_deg):
    elevation, azimuth = np.radians(np.broadcast_arrays(elevation_deg, azimuth_deg))
    return brute_force.unit(np.cos(elevation)[..., None] * np.stack([np.sin(azimuth), np.cos(azimuth)], -1))


def score(array, radiated, ideal, target, mask=None, **aim):
    return Scorer(array, mask).score(Aim(ideal, target, target, **aim), [radiated])[0]


def spoiled(ideal, error):
    return ideal * (1 + np.random.default_rng(3).normal(0, error, (*ideal.shape, 2)) @ [1, 1j])


ASKEW = np.array([[0.8, 0.6, 0], [-0.6, 0.8, 0], [0, 0, 1]])
LAYOUTS = {
    "grid with a skirt from past the horizon": (Array.grid(6, 6), "chebyshev", repeats([2, 0], [0, 2])),
    "cosine elements": (Array.grid(5, 5, 0.5, "cosine"), "chebyshev", repeats([2, 0], [0, 2])),
    "grating lobes": (Array.grid(4, 4, 1.0), "uniform", repeats([1, 0], [0, 1])),
    "triangular": (Array.triangular(6, 6, 2 / 3), "uniform", repeats([1.5, -(0.75**0.5)], [0, 3**0.5])),
    "line": (Array.line(16), "chebyshev", [np.array([2, 0]), np.array([-2, 0])]),
    "circle": (Array.circle(16), "uniform", []),
    "ring of dipoles": (Array.circle(6, 0.25, "dipole"), "uniform", []),
    "askew": (Array(Array.grid(3, 8, 0.35).positions_wavelengths @ ASKEW), "uniform", []),
    "irregular": (Array(jittered([0.06, 0.06, 0])), "uniform", []),
    "not flat": (Array(jittered([0.04, 0.04, 0.15])), "uniform", []),
    "a pattern for each element": (Array(jittered(0), Rippled(25)), "uniform", []),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_metrics_agree_with_brute_force(layout):
    array, kind, gratings = LAYOUTS[layout]
    target = towards([20, 65], [80, 215])
    ideal = array.steer(target) * taper(array, kind)
    radiated = spoiled(ideal, 0.06)
    scored = score(array, radiated, ideal, target)
    for step in range(2):
        expected = brute_force.metrics(array, radiated[step], ideal[step], target[step], gratings, 161)
        if not expected["grating_lobe_db"] > -25:  # a sliver of a skirt is not resolved by either
            del expected["grating_lobe_db"]
        for name, value in expected.items():
            assert scored[name][step] == pytest.approx(value, abs=TOLERANCE.get(name, 0.1), nan_ok=True), name


@pytest.mark.parametrize("size", [4, 8, 32])
def test_a_perfect_chebyshev_grid_has_its_design_sidelobe_wherever_it_points(size):
    array, rng = Array.grid(size, size), np.random.default_rng(size)
    target = np.vstack([towards(rng.uniform(3, 90, 60), rng.uniform(0, 360, 60)), [0, 0, 1]])
    ideal = array.steer(target) * taper(array, "chebyshev", sidelobe_db=-30)
    scored = score(array, (2 - 1j) * ideal, ideal, target)
    assert scored["sidelobe_db"].max() == pytest.approx(-30, abs=0.05)
    assert np.median(scored["sidelobe_db"]) == pytest.approx(-30, abs=0.05)
    assert scored["pointing_error_deg"].max() < 0.02
    assert scored["pattern_error_db"].max() < -100
    assert abs(scored["gain_loss_db"]).max() < 1e-4


@pytest.mark.parametrize("error_deg", [1, 4, 40])
def test_a_mispointed_beam_spills_over_the_ideal_nulls(error_deg):
    array, target = Array.grid(8, 8), towards([70], [30])
    ideal, radiated = (
        array.steer(towards([70 - e], [30])) * taper(array, "chebyshev") for e in (0, error_deg)
    )
    scored = score(array, radiated, ideal, target)
    # Dolph's pattern T7(x0 cos(pi u / 2)), at its first null less the larger shift in u or v.
    x0 = np.cosh(np.arccosh(10**1.5) / 7)
    null = 2 / np.pi * np.arccos(np.cos(np.pi / 14) / x0)
    shift = abs(towards([70 - error_deg], [30]) - target)[0, :2].max()
    spill = np.cosh(7 * np.arccosh(x0 * np.cos(np.pi / 2 * max(null - shift, 0)) + 0j)).real / 10**1.5
    assert scored["pointing_error_deg"][0] == pytest.approx(error_deg, abs=0.005)
    assert scored["sidelobe_db"][0] == pytest.approx(max(20 * np.log10(spill), -30), abs=0.1)


def test_held_error_is_against_where_the_satellite_goes_next():
    array, target = Array.grid(4, 4), towards([50], [0])
    ideal = array.steer(target)
    scored = Scorer(array).score(Aim(ideal, target, towards([52], [0])), [ideal])[0]
    assert scored["held_pointing_error_deg"][0] == pytest.approx(2, abs=0.005)


def test_a_beam_that_fills_the_sky_has_no_sidelobe():
    array, target = Array.grid(2, 2, 0.3), towards([80], [10])
    assert np.isnan(score(array, array.steer(target), array.steer(target), target)["sidelobe_db"][0])


def test_lobes_follow_nominal_weights_that_move():
    array, target = Array.grid(8, 8), towards([60] * 3, 100)
    ideal = array.steer(target) * [taper(array, "chebyshev", sidelobe_db=db) for db in (-20, -30, -40)]
    assert score(array, ideal, ideal, target)["sidelobe_db"] == pytest.approx([-20, -30, -40], abs=0.1)


def test_dark_directions_give_the_highest_level_of_those_that_count():
    array, target = Array.grid(6, 6), towards([60] * 3, 0)
    ideal, directions = array.steer(target), towards([[30, 45]] * 3, 200)
    active = np.array([[True, True], [True, False], [False, False]])
    levels = 20 * np.log10(abs(brute_force.field(array, ideal[0], directions[0])) / 36)
    scored = score(array, ideal, ideal, target, dark={"null_depth_db": Dark(directions, active)})
    assert scored["null_depth_db"] == pytest.approx([levels.max(), levels[0], np.nan], abs=0.01, nan_ok=True)


@pytest.mark.parametrize("start_deg", [15, 35])
def test_mask_margin_agrees_with_brute_force(start_deg):
    def limit_db(off_axis_deg):
        return np.where(off_axis_deg < start_deg, np.inf, -15 - off_axis_deg / 10)

    array, target = Array.grid(8, 8), towards([60], [120])
    ideal = array.steer(target) * taper(array, "chebyshev")
    radiated = spoiled(ideal, 0.1)
    directions = brute_force.unit(np.concatenate(brute_force.sky(401)))
    level_db = 20 * np.log10(abs(brute_force.field(array, radiated[0], directions)))
    margin = limit_db(np.degrees(np.arccos(directions @ target[0]))) - (level_db - level_db.max())
    scored = score(array, radiated, ideal, target, limit_db)
    assert scored["mask_margin_db"][0] == pytest.approx(margin.min(), abs=0.1)


def test_an_array_that_has_gone_dark_scores_finite_values():
    array, target = Array.grid(4, 4), towards([50], [0])
    scored = score(array, np.zeros((1, 16), complex), array.steer(target), target)
    assert scored["pattern_error_db"][0] == 0
    assert not np.isinf(list(scored.values())).any()


def test_a_table_too_large_to_keep_gives_the_same_scores(monkeypatch):
    array, target = LAYOUTS["not flat"][0], towards([40], [10])
    beams = spoiled(array.steer(target), 0.1), array.steer(target), target
    kept = score(array, *beams)
    monkeypatch.setattr(sky, "KEPT_ENTRIES", 0)
    np.testing.assert_equal(score(array, *beams), kept)


def test_an_aperture_past_the_limit_is_refused():
    with pytest.raises(InputError, match="wavelengths across is too wide"):
        Scorer(Array.grid(2, 2, 5000))


@pytest.mark.parametrize("seed", range(8))
def test_a_mask_that_starts_or_steps_on_a_lobes_flank_is_held_there(seed):
    random, array = np.random.default_rng(seed), Array.grid(8, 8)
    start_deg, step_deg = random.uniform(8, 16), random.uniform(18, 22)

    def limit_db(off_axis_deg):
        return np.select([off_axis_deg < start_deg, off_axis_deg < step_deg], [np.inf, 0.0], -30.0)

    target = towards([90], [0])
    radiated = array.steer(target) * (1 + random.normal(0, 0.05, (1, 64, 2)) @ [1, 1j])
    sky = towards(90 - np.arange(step_deg, 90, 0.2)[:, None], np.arange(0, 360, 0.5)).reshape(-1, 3)
    level = np.abs(array.pattern(radiated[0], sky)).max() / np.abs(radiated.sum())
    scored = score(array, radiated, array.steer(target), target, limit_db)
    assert scored["mask_margin_db"][0] == pytest.approx(-30 - 20 * np.log10(level), abs=0.05)
