import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from edgebf.base.errors import InputError
from edgebf.orbit import find_pass, next_passes
from edgebf.orbit.earth import Site, east_north_up

SECONDS = np.linspace(0, 200, 9)


def look(scenario, **mount):
    return next_passes(scenario.replace({"mount": mount}), 1)[0].sample(SECONDS)


def test_untilted_is_east_north_up_whatever_the_heading(reference):
    seen = look(reference, heading_deg=70)
    assert seen.target == pytest.approx(east_north_up(seen.azimuth_deg, seen.elevation_deg))
    assert (seen.boresight == seen.target).all()


@settings(max_examples=10)
@given(st.floats(0, 90), st.floats(0, 360))
def test_the_normal_leans_to_the_heading_and_a_rotation_levels_the_rows(reference, tilt, heading):
    seen = look(reference, tilt_deg=tilt, heading_deg=heading, rotation_deg=-heading)
    sky = east_north_up(seen.azimuth_deg, seen.elevation_deg)
    axes = [east_north_up(heading + 90, 0), east_north_up(heading, -tilt), east_north_up(heading, 90 - tilt)]
    assert seen.target == pytest.approx(sky @ np.transpose(axes), abs=1e-9)


def test_attitude_errors_turn_the_truth_and_not_the_belief(reference):
    drawn = look(reference, tilt_deg=10)
    built = look(reference, tilt_deg=10, roll_error_deg=3, pitch_error_deg=-5, yaw_error_deg=20)
    turn = Rotation.from_euler("ZYX", [20, -5, 3], degrees=True)
    assert built.target == pytest.approx(turn.inv().apply(drawn.target))
    assert built.boresight == pytest.approx(drawn.boresight)


def test_a_fast_clock_points_ahead(reference):
    early = look(reference, timing_error_s=SECONDS[1])
    assert early.boresight[:-1] == pytest.approx(early.target[1:])


def test_a_satellite_sees_the_station_at_the_nadir_angle_ahead_then_behind(reference):
    orbit = {"altitude_km": 500, "max_elevation_deg": 60}
    study = reference.replace({"orbit": orbit, "station": {"latitude_deg": 0, "longitude_deg": 0}})
    seen = look(study, on="satellite")
    sine = 6378.137 / 6878.137 * np.cos(np.radians(seen.elevation_deg))
    assert np.sqrt(1 - seen.target[:, 2] ** 2) == pytest.approx(sine)
    # It flies east and passes to the south, so the station is on its left.
    assert seen.target[0, 0] > 0 > seen.target[-1, 0] and (seen.target[:, 1] < 0).all()
    leaning = look(study, on="satellite", tilt_deg=90, heading_deg=90)
    assert leaning.target[:, 2] == pytest.approx(seen.target[:, 1])


def test_a_real_satellites_y_axis_is_its_orbits_normal(reference):
    flown = find_pass(reference.replace({"mount.on": "satellite"}))
    (y_axis,) = flown.mount.viewpoint(flown.state(0), as_built=True).axes[:, 1]
    assert np.degrees(np.arccos(-y_axis[2])) == pytest.approx(51.64, abs=0.05)


def test_a_pass_behind_the_panel_is_refused_or_cut_to_the_scan_limit(reference):
    steep = reference.replace({"mount": {"tilt_deg": 60, "heading_deg": 120}})
    with pytest.raises(InputError, match=r"mount: 0 s after .* 35 degrees behind the array"):
        find_pass(steep)
    flown = find_pass(steep.replace({"mount.max_scan_deg": 50}))
    assert flown.sample(0).boresight[0, 2] == pytest.approx(np.cos(np.radians(50)), abs=1e-4)
    assert flown.los == find_pass(reference).los


def test_the_geostationary_arc_culminates_where_the_textbook_says(reference):
    site, latitude = Site.of(reference.station), np.radians(reference.station.latitude_deg)
    expected = np.degrees(np.arctan2(np.cos(latitude) - 6378.137 / 42_164.17, np.sin(latitude)))
    for offset in (0, 3):
        highest = np.degrees(np.arcsin(site.geostationary_arc(1, offset) @ site.axes[2])).max()
        assert highest == pytest.approx(expected + offset, abs=0.05)


def test_a_pass_ends_where_the_beam_nears_the_arc(reference):
    flown = find_pass(reference.replace({"beam.geo_keep_out.min_separation_deg": 15}))
    arc = flown.mount.site.geostationary_arc(0.01) @ flown.mount.site.axes.T
    assert np.degrees(np.arccos((arc @ flown.sample(flown.duration_s).target[0]).max())) == pytest.approx(
        15, abs=0.01
    )
    assert flown.aos == find_pass(reference).aos
