import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sgp4.io import fix_checksum
from skyfield.api import EarthSatellite, load, wgs84

from edgebf.base.errors import InputError
from edgebf.orbit import find_pass, find_passes, next_passes
from edgebf.orbit.earth import east_north_up
from edgebf.orbit.search import spans

ISS = "51.6439 172.5713 0001646 123.4001  50.7130 15.49187914"
MOLNIYA = "63.4000 172.5713 7200000 270.0000  50.7130  2.00600000"
GEOSTATIONARY = " 0.0500 172.5713 0001646 123.4001 160.7130  1.00270000"


def with_orbit(reference, orbit=ISS, drag="19181-4"):
    one, two = reference.orbit.tle
    lines = [fix_checksum(one.replace("19181-4", drag)), fix_checksum(two.replace(ISS, orbit))]
    return reference.replace({"orbit.tle": lines})


def angle_deg(a, b):
    return np.degrees(2 * np.arcsin(np.linalg.norm(a - b, axis=-1) / 2))


@pytest.mark.parametrize("case", range(6))
def test_reference_passes(reference, orbit_samples, case):
    known = json.loads((orbit_samples / "passes.json").read_text())["passes"][case]
    station = dict(zip(reference.station.model_dump(), list(known["station"].values())[1:], strict=True))
    orbit = {"file": orbit_samples / known["file"], "satellite": known["norad_id"]}
    changes = {"orbit": orbit, "station": station, "start": known["search_start"], "min_elevation_deg": 10}
    flown = find_pass(reference.replace(changes))
    for event in ("aos", "culmination", "los"):
        assert abs(getattr(flown, event) - datetime.fromisoformat(known[event])).total_seconds() < 0.01
    samples = {key: [sample[key] for sample in known["samples"]] for key in known["samples"][0]}
    look = flown.sample([(datetime.fromisoformat(utc) - flown.aos).total_seconds() for utc in samples["utc"]])
    assert angle_deg(look.target, east_north_up(samples["az_deg"], samples["el_deg"])).max() < 1e-4
    assert look.range_km == pytest.approx(samples["range_km"], abs=1e-3)
    assert look.range_rate_km_s == pytest.approx(samples["range_rate_km_s"], abs=1e-5)
    assert flown.max_elevation_deg == pytest.approx(known["peak_el_deg"], abs=1e-4)


@settings(max_examples=8)
@given(st.sampled_from([ISS, MOLNIYA]), st.floats(20, 55), st.floats(-180, 180), st.floats(0, 30))
def test_passes_agree_with_skyfield(reference, orbit, latitude, longitude, mask):
    place = {"latitude_deg": latitude, "longitude_deg": longitude}
    scenario = with_orbit(reference, orbit).replace({"station": place, "min_elevation_deg": mask})
    found = find_passes(scenario, 48)
    scale = load.timescale()
    satellite, station = EarthSatellite(*scenario.orbit.tle, ts=scale), wgs84.latlon(latitude, longitude)
    start, end = (scale.from_datetime(scenario.start + timedelta(hours=hours)) for hours in (0, 48))
    times, events = satellite.find_events(station, start, end, mask)
    rises = [time.utc_datetime().timestamp() for time in times[events == 0]]
    assert [each.aos.timestamp() for each in found if each.aos > scenario.start] == pytest.approx(
        rises, abs=1
    )
    elevation, azimuth, distance = (satellite - station).at(scale.from_datetime(found[0].los)).altaz()
    look = found[0].sample(found[0].duration_s)
    ours = (look.elevation_deg[0], look.azimuth_deg[0], look.range_km[0])
    assert ours == pytest.approx((elevation.degrees, azimuth.degrees, distance.km), abs=1e-3)


def test_the_beam_is_smooth_through_north_and_the_zenith(reference):
    flown = find_pass(reference)
    look = flown.sample(np.arange(0, flown.duration_s, 0.1))
    assert abs(np.diff(look.azimuth_deg)).max() > 300
    assert abs(np.diff(look.boresight, 2, axis=0)).max() < 1e-5


def test_a_pass_under_way_is_flown_whole_and_a_finished_one_is_not(reference):
    first, second = next_passes(reference, 2)
    for start, flown in [(first.aos, first), (first.los - timedelta(seconds=1), first), (first.los, second)]:
        assert find_pass(reference.replace({"start": start})).summary() == flown.summary()


def test_the_default_start_is_the_epoch(reference):
    scenario = reference.model_copy(update={"start": None})
    assert find_pass(scenario).aos == find_pass(reference.replace({"start": "2020-12-15 05:59:44"})).aos


def test_a_satellite_that_never_sets_needs_a_duration(reference):
    scenario = with_orbit(reference, GEOSTATIONARY)
    with pytest.raises(InputError, match="set duration_s"):
        find_pass(scenario)
    flown = find_pass(scenario.replace({"duration_s": 600}))
    assert (flown.aos, flown.duration_s) == (scenario.start, 600)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": "2021-01-15"}, "start: the elements of 25544 are too old.* 30.8 days away"),
        ({"start": "2020-11-01"}, "too new"),
        ({"start": "2021-01-14T05:59:00"}, "no pass.*trusted for 30 days"),
        ({"station.latitude_deg": 85}, "no pass of 25544 above 25 degrees"),
        ({"orbit.satellite": "HUBBLE"}, "orbit.tle: no satellite 'HUBBLE'"),
        ({"orbit.tle": ["one", "two"]}, "orbit.tle: expected two lines"),
    ],
)
def test_refusals(reference, changes, message):
    with pytest.raises(InputError, match=f"reference.json: .*{message}"):
        find_pass(reference.replace(changes))


def test_a_decayed_orbit_is_refused_even_where_sgp4_reports_success(reference):
    falling = with_orbit(reference, drag="99999-1")
    model = EarthSatellite(*falling.orbit.tle).model
    days = np.arange(5, 29.0)
    codes = np.array([model.sgp4_tsince(day * 1440)[0] for day in days])
    assert (codes == 0).any()
    for day in days:
        with pytest.raises(InputError, match="decayed"):
            find_pass(falling.replace({"start": falling.start + timedelta(days=day)}))


def test_the_search_finds_spans_and_dips_shorter_than_its_step():
    def bump(times):
        return 1 - (times - 1234) ** 2

    assert np.ravel(list(spans(bump, 0, 5000, 60))) == pytest.approx([1233, 1235], abs=1e-3)
    dipped = list(spans(lambda times: -bump(times), 0, 5000, 60))
    assert np.ravel(dipped) == pytest.approx([0, 1233, 1235, 5000], abs=1e-3)


@given(st.floats(200, 20_000), st.floats(10.5, 90))
def test_a_design_study_follows_the_closed_form(reference, altitude_km, peak_deg):
    orbit = {"altitude_km": altitude_km, "max_elevation_deg": peak_deg}
    station = {"latitude_deg": 0, "longitude_deg": 30}
    scenario = reference.replace({"orbit": orbit, "station": station, "min_elevation_deg": 10})
    flown, earth, radius = find_pass(scenario), 6378.137, 6378.137 + altitude_km
    edge, top = (np.arccos(earth / radius * np.cos(e)) - e for e in np.radians([10, peak_deg]))
    half_s = np.arccos(np.cos(edge) / np.cos(top)) * np.sqrt(radius**3 / 398_600.4418)
    assert flown.aos == scenario.start
    assert (flown.duration_s, flown.max_elevation_deg) == pytest.approx((2 * half_s, peak_deg), abs=2e-3)
    look = flown.sample([0, half_s])
    ranges = [np.sqrt(earth**2 + radius**2 - 2 * earth * radius * np.cos(angle)) for angle in (edge, top)]
    assert look.range_km == pytest.approx(ranges, rel=1e-6)
    assert look.range_rate_km_s[0] < 0 and abs(look.range_rate_km_s[1]) < 1e-5


@pytest.mark.parametrize("latitude", [-90, -45, 60, 90])
def test_a_design_study_reaches_its_peak_anywhere(reference, latitude):
    orbit = {"altitude_km": 550, "max_elevation_deg": 70}
    flown = find_pass(reference.replace({"orbit": orbit, "station.latitude_deg": latitude}))
    assert flown.sample([0, flown.duration_s]).elevation_deg == pytest.approx([25, 25], abs=1e-3)
    assert flown.max_elevation_deg == pytest.approx(70, abs=1e-6)
