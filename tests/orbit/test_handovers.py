"""Flights with handovers: from a table, from an element file and from a Walker shell."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from damage import damaged
from sgp4.exporter import export_tle
from skyfield.api import EarthSatellite, load, wgs84

from edgebf.base.errors import InputError
from edgebf.examples import example_text
from edgebf.orbit import find_pass, find_passes, next_passes
from edgebf.orbit.constellation import load_constellation, walker_records
from edgebf.orbit.earth import east_north_up
from edgebf.orbit.readers.omm import omm_keys
from edgebf.orbit.satellite import sgp4_model
from edgebf.scenario import Scenario
from edgebf.scenario.geometry import WalkerSpec

SHELL = {"altitude_km": 900, "inclination_deg": 60, "satellites": 120, "planes": 10, "phasing": 3}
TABLE = """time_s,satellite,az,el,range_km
0,A,10,40,800
5,A,11,42,780
10,A,12,44,762
10,B,200,60,600
15,B,202,58,612
20,B,204,56,626
25,C,90,35,900
30,C,91,30,950
35,C,92,20,1010
100,A,20,50,700
105,A,21,51,695
"""


def test_a_change_of_name_is_a_handover_at_that_row(from_table):
    flown = find_pass(from_table(TABLE))
    assert [(each.satellite, each.start_s) for each in flown.contacts] == [
        ("A", 0),
        ("B", 10),
        ("C", 25),
        ("A", 100),
    ]
    look = flown.sample([9.999, 10, 24.999, 25, 50, 105])
    assert look.satellite.tolist() == ["A", "B", "B", "C", "", "A"]
    assert look.elevation_deg == pytest.approx([44, 60, 54, 35, 25, 51], abs=0.1)
    assert abs(flown.sample(np.arange(0, 25, 0.01)).range_rate_km_s).max() < 4.5
    assert flown.sample(9.9, ahead_s=0.5).azimuth_deg == pytest.approx(12.08, abs=0.01)


def test_time_under_the_mask_or_between_rows_is_one_gap(from_table):
    flown = find_pass(from_table(TABLE))
    ((start_s, end_s),) = flown.gaps_s
    assert 32 < start_s < 33 and end_s == 100
    assert flown.sample([start_s, start_s + 0.001, 99.999, 100]).served.tolist() == [True, False, False, True]
    assert [row["satellite"] for row in flown.timetable()] == ["A", "B", "C", None, "A"]
    summary = flown.summary()
    assert (summary["satellites"], summary["handovers"], summary["duration_s"]) == (3, 3, 105)
    assert summary["gap_s"] == pytest.approx(end_s - start_s)


def test_a_flight_may_begin_and_end_in_a_gap(from_table):
    flown = find_pass(from_table(TABLE, min_elevation_deg=52))
    assert flown.gaps_s.tolist() == [[0, 10], [25, 105]] and flown.max_elevation_deg == pytest.approx(
        60, abs=1e-3
    )
    assert flown.sample([0, 10, 105]).served.tolist() == [False, True, False]


def test_start_and_duration_cut_a_table(from_table, reference):
    dated = "".join(
        f"{reference.start.timestamp() + int(line.split(',')[0]) - 7},{line.partition(',')[2]}"
        for line in TABLE.splitlines(True)[1:]
    )
    flown = find_pass(from_table("time,satellite,az,el,range_km\n" + dated, duration_s=10))
    assert flown.aos == reference.start
    assert [(each.satellite, each.start_s, each.end_s) for each in flown.contacts] == [
        ("A", 0, 3),
        ("B", 3, 10),
    ]


def test_a_clock_error_stays_on_the_satellite_that_is_served(from_table):
    look = find_pass(from_table(TABLE, mount={"timing_error_s": 1})).sample(np.arange(0, 30, 0.1))
    assert 0.002 < np.linalg.norm(look.target - look.boresight, axis=1).max() < 0.04


def test_a_handover_between_milliseconds_opens_no_gap(from_table):
    flown = find_pass(from_table(TABLE.replace("10,A", "10.0004,A").replace("10,B", "10.0004,B")))
    assert flown.handovers_s[0] == pytest.approx(10.0004, abs=1e-6) and len(flown.gaps_s) == 1


def test_one_name_throughout_is_an_ordinary_table(from_table):
    flown = find_pass(from_table("time,Satellite,az,el\n0,ISS,0,20\n10,ISS,0,30\n20,ISS,0,40"))
    assert (flown.name, len(flown.gaps_s)) == ("ISS", 0) and flown.duration_s == pytest.approx(15, abs=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("15,B", "15,"), "line 6: the satellite's name is empty"),
        (TABLE.replace("10,B", "9,B"), "line 5: the time does not rise"),
        (TABLE.replace("25,C", "25,D"), "line 8: D has one row here"),
        ("time,sat,az,el\n0,A,0,40\n0,B,90,50\n5,A,1,41\n5,B,91,51", "two rows in succession"),
        (TABLE + "90000,B,0,50,700\n90005,B,1,50,700", "lasts over a day"),
    ],
)
def test_faults_in_a_table_are_named(from_table, text, message):
    with pytest.raises(InputError, match=message):
        find_pass(from_table(text))


@pytest.mark.filterwarnings("error")
def test_damaged_tables_give_a_flight_or_one_message(from_table):
    for broken in damaged(TABLE, 250):
        try:
            flown = find_pass(from_table(broken))
            assert np.linalg.norm(flown.sample(flown.outline_s).target, axis=1) == pytest.approx(1)
        except InputError as error:
            assert len(str(error).splitlines()) == 1


@pytest.fixture(scope="module")
def catalogue(reference, tmp_path_factory):
    """A shell and two eccentric orbits as a TLE file, and the same as Skyfield reads it."""
    sets = [
        record.elements()
        for record in walker_records(WalkerSpec(**SHELL), reference.start - timedelta(days=2))
    ]
    sets += [replace(sets[at], eccentricity=0.3, mean_motion_rev_day=8.5) for at in (5, 50)]
    lines = []
    for number, elements in enumerate(sets, 1):
        model = sgp4_model(elements)
        model.satnum_str, model.classification, model.intldesg = f"{number:05d}", "U", "20001A"
        lines.append((*export_tle(model), f"SAT {number}"))
    path = tmp_path_factory.mktemp("shell") / "shell.tle"
    path.write_text("".join(f"{name}\n{one}\n{two}\n" for one, two, name in lines))
    return path, [EarthSatellite(*each) for each in lines]


@pytest.mark.parametrize(
    "limits",
    [
        {"min_elevation_deg": 10},
        {"min_elevation_deg": 35},
        {"mount": {"tilt_deg": 20, "heading_deg": 90, "max_scan_deg": 45}},
        {"beam.geo_keep_out.min_separation_deg": 25, "handover.choose": "random"},
    ],
)
def test_the_choice_agrees_with_skyfield_over_every_satellite(reference, catalogue, limits):
    path, satellites = catalogue
    scenario = reference.replace(
        {"orbit": {"file": path}, "handover.every_s": 40, "duration_s": 1800, **limits}
    )
    flown, station = find_pass(scenario), wgs84.latlon(43.6532, -79.3832, 76)
    seconds = np.union1d(np.arange(0, 1800, 4.0), flown.handovers_s)
    times = load.timescale().from_datetime(flown.aos) + seconds / 86_400
    up, azimuth, distance = zip(*((each - station).at(times).altaz() for each in satellites), strict=True)
    elevation = np.array([each.degrees for each in up])
    sky = east_north_up(np.array([each.degrees for each in azimuth]), elevation)
    margin = elevation - scenario.min_elevation_deg
    if scenario.mount.max_scan_deg:
        margin = np.minimum(margin, 45 - np.degrees(np.arccos(sky @ east_north_up(90, 70))))
    if scenario.beam.geo_keep_out:
        ring = wgs84.latlon(np.zeros(720), np.arange(720) / 2, 35_786e3).itrs_xyz.km.T - station.itrs_xyz.km
        arc = ring @ flown.mount.site.axes.T / np.linalg.norm(ring, axis=1, keepdims=True)
        high = margin > -1
        margin[high] = np.minimum(
            margin[high], np.degrees(np.arccos((sky[high] @ arc[arc[:, 2] > 0].T).max(1))) - 25
        )

    look, steps = flown.sample(seconds), np.arange(len(seconds))
    chosen = np.array([int(name[4:] or 1) - 1 for name in look.satellite])
    served = look.served
    assert len(flown.contacts) > 5 and (served.all() or scenario.min_elevation_deg > 10)
    assert margin[chosen, steps][served].min() > -0.01 and (margin[:, ~served] < 0.01).all()
    assert look.elevation_deg[served] == pytest.approx(elevation[chosen, steps][served], abs=1e-3)
    assert look.range_km[served] == pytest.approx(
        np.array([d.km for d in distance])[chosen, steps][served], abs=0.01
    )
    decided = served & ((seconds % 40 == 0) | np.isin(seconds, flown.handovers_s))
    best = np.where(margin > 0.02, elevation, -90).max(axis=0)
    highest = look.elevation_deg[decided] > best[decided] - 1e-3
    assert highest.all() == (scenario.handover.choose == "highest")
    for contact in flown.contacts:  # a satellite is left only at a choice, or on a limit
        at_limit = flown.sample(contact.end_s - 0.001)
        assert contact.end_s % 40 == 0 or _margin_deg(scenario, flown, at_limit) < 0.01


def _margin_deg(scenario, flown, look):
    margins = [look.elevation_deg[0] - scenario.min_elevation_deg]
    if scenario.mount.max_scan_deg:
        margins.append(45 - np.degrees(np.arccos(look.boresight[0, 2])))
    if scenario.beam.geo_keep_out:
        arc = flown.mount.site.geostationary_arc(0.05) @ flown.mount.site.axes.T
        margins.append(np.degrees(np.arccos((arc @ look.target[0]).max())) - 25)
    return min(margins)


def test_the_elements_that_were_flown_fly_the_same_again(reference, catalogue, tmp_path):
    scenario = reference.replace({"orbit": {"file": catalogue[0]}, "handover": {}, "duration_s": 900})
    flown = find_pass(scenario)
    (tmp_path / "flown.json").write_text(json.dumps(flown.elements))
    again = find_pass(scenario.replace({"orbit.file": tmp_path / "flown.json"}))
    assert [row["start"] + str(row["satellite"]) for row in again.timetable()] == [
        row["start"] + str(row["satellite"]) for row in flown.timetable()
    ]


def test_stale_and_decayed_sets_are_left_out_and_counted(reference, tmp_path):
    sets = [omm_keys(record) for record in walker_records(WalkerSpec(**SHELL), reference.start)]
    sets[0]["EPOCH"] = "2020-10-01T00:00:00"
    sets[1] |= {"EPOCH": "2020-11-25T00:00:00", "BSTAR": 0.1, "MEAN_MOTION": 15.5}
    history = [sets[2] | {"EPOCH": "2019-01-01T00:00:00"}]
    (tmp_path / "all.json").write_text(json.dumps(history + sets))
    scenario = reference.replace(
        {"orbit": {"file": tmp_path / "all.json"}, "handover": {}, "duration_s": 600}
    )
    assert find_pass(scenario).summary()["left_out"] == 2
    with pytest.raises(InputError, match=r"every element set of all has decayed .* or is over 30 days"):
        find_pass(scenario.replace({"start": "2021-06-01"}))


@pytest.mark.parametrize(("pattern", "node_deg"), [("delta", 36), ("star", 18)])
def test_a_walker_shell_has_its_height_planes_and_phasing(reference, pattern, node_deg):
    scenario = reference.replace({"orbit": {"walker": {**SHELL, "pattern": pattern}}, "duration_s": 60})
    position, velocity = load_constellation(scenario.orbit, scenario.start, "").states(
        np.arange(120), np.full(120, scenario.start.timestamp())
    )
    normal = np.cross(position, velocity + np.cross([0, 0, 7.292115e-5], position))
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    assert np.linalg.norm(position, axis=1) == pytest.approx(6378.137 + 900, abs=15)
    assert np.degrees(np.arccos(normal[:, 2])) == pytest.approx(60, abs=0.05)
    node = np.cross([0, 0, 1], normal)
    turn = np.exp(1j * np.radians(node_deg) * np.repeat(np.arange(10), 12))
    assert np.angle((node[:, 0] + 1j * node[:, 1]) / turn, deg=True) == pytest.approx(0, abs=0.05)
    along = (position * node).sum(axis=1) + 1j * (position * np.cross(normal, node)).sum(axis=1)
    expected_deg = (9 * np.arange(10)[:, None] + 30 * np.arange(12)).ravel()
    assert np.angle(along / np.exp(1j * np.radians(expected_deg)), deg=True) == pytest.approx(0, abs=0.2)


def test_a_constellation_gives_one_flight_after_another(reference):
    scenario = reference.replace({"orbit": {"walker": SHELL}, "duration_s": 600})
    first, second = next_passes(scenario, 2)
    assert (first.aos, second.aos, second.duration_s) == (scenario.start, first.los, 600)
    assert (len(find_passes(scenario)), len(find_passes(scenario, 0.5))) == (1, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"orbit": {"walker": SHELL}}, "orbit.walker: needs duration_s"),
        ({"orbit": {"walker": {**SHELL, "planes": 7}}}, "do not divide evenly"),
        ({"orbit": {"walker": {**SHELL, "phasing": 10}}}, "phasing should be below"),
        (
            {"orbit": {"walker": SHELL}, "duration_s": 60, "mount.on": "satellite"},
            "only for an array on the station",
        ),
        (
            {"orbit": {"walker": SHELL}, "duration_s": 60, "station.latitude_deg": 89},
            "no pass of Walker 60: 120/10/3",
        ),
        ({"orbit": {"pointing_file": "a.csv"}, "handover": {}}, "handover: a pointing table states its own"),
        ({"orbit.satellite": 25544, "handover": {}}, "leave orbit.satellite out"),
    ],
)
def test_refusals(reference, changes, message):
    with pytest.raises(InputError, match=message):
        find_pass(reference.replace(changes))


def test_the_service_example_is_an_hour_without_a_gap():
    summary = find_pass(Scenario.from_dict(json.loads(example_text("service")))).summary()
    assert summary["duration_s"] == 3600 and summary["handovers"] > 150 and not summary["gaps"]


def test_the_command_lists_handovers_and_writes_the_table(edgebf, from_table, tmp_path):
    path = tmp_path / "scenario.json"
    path.write_text(json.dumps(from_table(TABLE).resolved()))
    listed = edgebf("passes", "--pass", path)
    assert "(gap)" in listed.out and "3 satellites, 3 handovers" in listed.out
    result = edgebf("passes", "--pass", path, "--table", tmp_path / "table.bin", "--json").json()
    assert result["table_bytes"] == (tmp_path / "table.bin").stat().st_size
    assert len(result["passes"][0]["timetable"]) == 5
    refused = edgebf("passes", "--pass", path, "--table", tmp_path / "aim.csv")
    assert refused.status == 2 and (tmp_path / "aim.csv").read_text() == TABLE
