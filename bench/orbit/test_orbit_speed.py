"""The readers, the pass search and beam shaping, each at its usual size and at ten times that."""

import json
from pathlib import Path

import numpy as np
import pytest
from sgp4.alpha5 import to_alpha5
from sgp4.api import Satrec
from sgp4.exporter import export_omm
from sgp4.io import fix_checksum

from edgebf.antenna import build_array
from edgebf.antenna.build import build_shaper
from edgebf.base.tables import Column, read_table
from edgebf.orbit import find_pass, find_passes
from edgebf.scenario import load_scenario

LEO = Path(__file__).parents[2] / "leo.json"
SHAPES = {
    "nulls": {"beam.nulls": [{"azimuth_deg": azimuth, "elevation_deg": 45} for azimuth in (0, 90, 270)]},
    "keep-out": {"beam.geo_keep_out.half_width_deg": 2},
}


@pytest.fixture(scope="module")
def leo():
    return load_scenario(LEO)


def catalogue(leo, kind, count):
    if kind == "tle":
        sets = (
            [fix_checksum(line.replace("25544", to_alpha5(n))) for line in leo.orbit.tle]
            for n in range(count)
        )
        return "".join(f"SAT {n}\n{one}\n{two}\n" for n, (one, two) in enumerate(sets))
    omm = export_omm(Satrec.twoline2rv(*leo.orbit.tle), "ISS")
    records = [{**omm, "OBJECT_NAME": f"SAT {n}", "NORAD_CAT_ID": n} for n in range(count)]
    if kind == "json":
        return json.dumps(records)
    if kind == "csv":
        return "\n".join(
            ",".join(map(str, row)) for row in [records[0], *(each.values() for each in records)]
        )
    if kind == "kvn":
        return "".join(
            "CCSDS_OMM_VERS = 2.0\n" + "".join(f"{k} = {v}\n" for k, v in each.items()) for each in records
        )
    segments = ("".join(f"<{k}>{v}</{k}>" for k, v in each.items()) for each in records)
    return "<ndm>" + "".join(f"<segment>{each}</segment>" for each in segments) + "</ndm>"


def test_load_scenario(benchmark):
    assert benchmark(load_scenario, LEO).seed == 1


def test_find_pass(benchmark, leo):
    assert benchmark(find_pass, leo).max_elevation_deg > 88


@pytest.mark.parametrize("hours", [24, 240])
def test_find_passes(benchmark, leo, hours):
    assert len(benchmark(find_passes, leo, hours)) >= hours / 12


@pytest.mark.parametrize("steps", [2_200, 22_000])
def test_sample(benchmark, leo, steps):
    assert len(benchmark(find_pass(leo).sample, np.linspace(0, 218, steps)).target) == steps


@pytest.mark.parametrize("count", [3_000, 30_000])
@pytest.mark.parametrize("kind", ["tle", "json", "csv", "kvn", "xml"])
def test_catalogue(benchmark, leo, tmp_path, kind, count):
    (tmp_path / "all").write_text(catalogue(leo, kind, count))
    scenario = leo.replace({"orbit": {"file": tmp_path / "all", "satellite": "SAT 2999"}})
    assert benchmark.pedantic(find_pass, (scenario,), rounds=3).name == "SAT 2999"


@pytest.mark.parametrize("rows", [65_000, 650_000])
def test_table(benchmark, tmp_path, rows):
    names = ["theta", "phi", "magnitude", "phase"]
    values = np.random.default_rng(1).uniform(-180, 180, (rows, 4))
    np.savetxt(tmp_path / "t.csv", values, "%.4f", ",", header=",".join(names), comments="")
    assert (
        len(benchmark.pedantic(read_table, (tmp_path / "t.csv", list(map(Column, names))), rounds=3)) == rows
    )


@pytest.mark.parametrize("side", [8, 26])
@pytest.mark.parametrize("shape", SHAPES)
def test_shaping(benchmark, leo, shape, side):
    scenario = leo.replace({**SHAPES[shape], "array.rows": side, "array.columns": side})
    array, flown, seconds = build_array(scenario), find_pass(scenario), np.arange(0, 218, 0.1)
    weights = benchmark.pedantic(lambda: build_shaper(scenario, array, flown).weights(seconds), rounds=3)
    assert weights.shape == (len(seconds), side * side)
