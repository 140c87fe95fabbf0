"""Choosing among a constellation, reading long tables and ephemerides, and writing the pass table."""

import json
from datetime import timedelta

import numpy as np
import pytest
from sgp4.alpha5 import to_alpha5
from sgp4.exporter import export_tle

from edgebf.examples import example_text
from edgebf.firmware_model.pointing import Follower
from edgebf.orbit import find_pass, pass_table
from edgebf.orbit.constellation import walker_records
from edgebf.orbit.satellite import sgp4_model
from edgebf.scenario import Scenario

SERVICE = Scenario.from_dict(json.loads(example_text("service")))
LIMITS = {"min_elevation_deg": 25, "mount.max_scan_deg": 60, "beam.geo_keep_out.min_separation_deg": 18}


@pytest.mark.parametrize(("count", "hours"), [(7_000, 1), (70_000, 1), (7_000, 10)])
def test_choosing(benchmark, tmp_path, count, hours):
    shell = SERVICE.replace({"orbit.walker.satellites": count, "orbit.walker.planes": 70}).orbit.walker
    with open(tmp_path / "all.tle", "w") as file:
        for number, record in enumerate(walker_records(shell, SERVICE.start - timedelta(days=1))):
            model = sgp4_model(record.elements())
            model.satnum_str, model.classification, model.intldesg = to_alpha5(number), "U", "20001A"
            print(record.name, *export_tle(model), sep="\n", file=file)
    scenario = SERVICE.replace(
        {"orbit": {"file": tmp_path / "all.tle"}, "duration_s": 3600 * hours, **LIMITS}
    )
    assert len(benchmark.pedantic(find_pass, (scenario,), rounds=1).contacts) > 200 * hours


@pytest.mark.parametrize("hours", [1, 10])
def test_table_of_handovers(benchmark, tmp_path, hours):
    flown = find_pass(SERVICE.replace({"duration_s": 3600 * hours}))
    seconds = np.concatenate([np.linspace(each.start_s, each.end_s - 0.001, 4) for each in flown.contacts])
    look = flown.sample(seconds)
    rows = zip(seconds, look.satellite, look.azimuth_deg, look.elevation_deg, look.range_km, strict=True)
    text = "time_s,satellite,az,el,range_km\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    (tmp_path / "aim.csv").write_text(text)
    scenario = SERVICE.model_copy(update={"handover": None}).replace(
        {"orbit": {"pointing_file": tmp_path / "aim.csv"}, "duration_s": 3600 * hours}
    )
    assert len(benchmark.pedantic(find_pass, (scenario,), rounds=3).contacts) > 150 * hours


@pytest.mark.parametrize("states", [10_000, 100_000])
def test_ephemeris(benchmark, tmp_path, states):
    rate = np.sqrt(398_600.4418 / 7000**3)
    place = 7000 * np.exp(1j * rate * 10 * np.arange(states))
    head = "CCSDS_OEM_VERS = 2.0\nMETA_START\nCENTER_NAME = EARTH\nREF_FRAME = EME2000\nTIME_SYSTEM = UTC\n"
    rows = (
        f"{SERVICE.start + timedelta(seconds=10 * k):%Y-%m-%dT%H:%M:%S} {z.real} 0 {z.imag} "
        f"{-rate * z.imag} 0 {rate * z.real}\n"
        for k, z in enumerate(place)
    )
    (tmp_path / "polar.oem").write_text(head + "META_STOP\n" + "".join(rows))
    scenario = SERVICE.model_copy(update={"handover": None}).replace(
        {"orbit": {"file": tmp_path / "polar.oem"}}
    )
    assert benchmark.pedantic(find_pass, (scenario,), rounds=3).max_elevation_deg > 40


@pytest.mark.parametrize("hours", [1, 10])
def test_pass_table(benchmark, hours):
    assert len(benchmark.pedantic(pass_table, (SERVICE, hours), rounds=1)) > 4096 * hours


@pytest.mark.parametrize("hours", [1, 10])
def test_follow(benchmark, hours):
    follower = Follower(pass_table(SERVICE, hours), "q15")
    assert benchmark(follower.follow, SERVICE.start.timestamp() + 1000)[1] is not None
