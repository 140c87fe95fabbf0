import json
from dataclasses import fields
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
from damage import damaged

from edgebf.base.errors import InputError
from edgebf.examples import EXAMPLES, example_text
from edgebf.firmware_model.design import Settings
from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.metrics import METRICS
from edgebf.scenario import Scenario, load_scenario, scenario_schema
from edgebf.scenario.beamformer import BeamformerSpec
from edgebf.scenario.goals import Metric

LEAST = {
    "orbit": {"altitude_km": 550, "max_elevation_deg": 60},
    "station": {"latitude_deg": 1, "longitude_deg": 2},
}


@pytest.fixture
def load(tmp_path):
    def run(content):
        text = content if isinstance(content, str) else json.dumps({**LEAST, **content})
        (tmp_path / "s.json").write_bytes(text.encode())
        return load_scenario(tmp_path / "s.json")

    return run


def test_only_orbit_and_station_are_required(load):
    scenario = load({})
    assert scenario.beamformer.settings() == Settings()
    assert (scenario.scoring_hz, load({"update_hz": 2}).scoring_hz, load({"update_hz": 99}).scoring_hz) == (
        10,
        2,
        10,
    )


def test_every_controller_setting_has_a_key(load):
    assert set(BeamformerSpec.model_fields) - {"assumed"} == {field.name for field in fields(Settings)}
    settings = load(
        {"beamformer": {"format": "Q15", "weights": {"kind": "IQ", "iq_bits": 6}}}
    ).beamformer.settings()
    assert settings == Settings(format="q15", weights=WeightHardware("iq", iq_bits=6))


def test_every_metric_can_be_required():
    assert set(get_args(Metric)) == set(METRICS)


@pytest.mark.parametrize(
    ("array", "taper"),
    [
        ({}, "chebyshev"),
        ({"layout": "circle", "elements": 8}, "uniform"),
        ({"positions_file": "p"}, "uniform"),
    ],
)
def test_default_taper(load, array, taper):
    assert load({"array": array}).taper == taper


def test_paths_are_relative_to_the_file_and_survive_a_change(load, tmp_path, monkeypatch):
    scenario = load({"orbit": {"file": "a/b.tle"}})
    monkeypatch.chdir("/")
    changed = scenario.replace({"amplifier.backoff_db": 3, "seed": None, "beamformer.weights.kind": "iq"})
    assert (changed.orbit.file, changed.source) == (tmp_path / "a/b.tle", scenario.source)
    assert (changed.amplifier.backoff_db, changed.seed, scenario.amplifier.backoff_db) == (3, 1, 10)


@pytest.mark.parametrize("change", [{"beamformer.algorithm": "rls"}, {"seed.low": 1}, {"beam.tapper": 1}])
def test_a_change_is_checked(load, change):
    with pytest.raises(InputError, match=next(iter(change))):
        load({"seed": 2}).replace(change)


def test_bom_crlf_schema_key_and_version(load):
    text = json.dumps({"$schema": "schema.json", "version": 1, **LEAST}, indent=1)
    assert load("\ufeff" + text.replace("\n", "\r\n")).resolved() == load({}).resolved()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1, column 1: not JSON: the file is empty"),
        ('{"seed": 1,\n}', "not JSON: a comma before the closing bracket"),
        ('{\n// note\n"seed": 1}', "line 2, column 1: not JSON: JSON has no comments"),
        ('{"seed": 1, "seed": 2}', "the key 'seed' is given twice"),
        pytest.param("[" * 100_000, "nested deeper", id="deep"),
        pytest.param(" " * (1 << 20) + "{}", "larger than the limit", id="large"),
        pytest.param('{"seed": %s}' % ("9" * 5000), "too many digits", id="digits"),
        ("[]", "should be an object"),
        ("{}", "orbit: is required"),
        ({"version": 2}, "version: should be 1; found 2"),
        ({"frequency": 1}, "frequency: unknown key; did you mean 'frequency_hz'"),
        ({"beam": {"sidelobe_dB": -3}}, "beam.sidelobe_dB: unknown key; did you mean 'sidelobe_db'"),
        ({"station": {"lat": 1}}, "station.lat: unknown key; did you mean 'latitude_deg'"),
        (
            {"beam": {"taper": "chebychev"}},
            "beam.taper: unknown choice 'chebychev'; did you mean 'chebyshev'",
        ),
        ({"beamformer": {"format": "q7"}}, "beamformer.format: unknown format"),
        ({"update_hz": float("nan")}, "update_hz: should be a finite number"),
        ({"update_hz": True}, "update_hz: true and false"),
        ({"update_hz": 0}, "update_hz: should be greater"),
        ({"frequency_hz": "2.4 GHz"}, "frequency_hz: should be a number"),
        ({"frequency_hz": 2.4}, "frequency_hz: should be greater than or equal to 1000000"),
        ({"metrics_hz": 20}, "metrics_hz: 20 is above update_hz"),
        ({"start": "01/02/2024"}, "start: .*ambiguous"),
        ({"start": 1608059280}, "start: .*like 2020"),
        ({"min_elevation_deg": 60}, "max_elevation_deg: not above min_elevation_deg"),
        ({"orbit": {}}, "orbit: give exactly one of"),
        ({"orbit": {"file": "a", "tle": ["1", "2"]}}, "found file and tle"),
        ({"orbit": {"tle": ["1"]}}, "orbit.tle: should have at least 2 items"),
        ({"orbit": {"file": "a", "satellite": [1]}}, "orbit.satellite: should be"),
        ({"orbit": {"altitude_km": 500}}, "needs both"),
        ({"impairments": {"dead_elements": [[1, -1]]}}, r"impairments.dead_elements\[0\](\[1\])?: should be"),
        ({"beam": {"nulls": [{"azimuth_deg": 3}]}}, r"beam.nulls\[0\]: give azimuth_deg and elevation_deg"),
        ({"beam": {"mask": {"off_axis_deg": [5, 9], "limit_db": [1]}}}, "2 angles but 1 limits"),
        (
            {"beam": {"mask": {"kind": "eirp", "off_axis_deg": [5], "limit_db": [1]}}},
            "needs amplifier.psat_dbm",
        ),
        ({"mount": {"on": "satellite"}, "beam": {"geo_keep_out": {}}}, "only for an array on the station"),
        ({"link": {}}, "link: needs amplifier.psat_dbm"),
        ({"link": {"data_rate_bps": 1}}, "a margin needs all of"),
        ({"requirements": [{"metric": "sidelobe", "at_most": 1}]}, "did you mean 'sidelobe_db'"),
        ({"requirements": [{"metric": "sidelobe_db"}]}, "give one of at_most and at_least"),
        ({"requirements": [{"metric": "cn0_dbhz", "at_least": 1}]}, "cn0_dbhz needs link.g_over_t_db_k"),
    ],
)
def test_faults_name_the_file_the_key_and_the_cause(load, content, message):
    with pytest.raises(InputError, match=f"s.json: .*{message}"):
        load(content)


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_fit_the_schema_and_resolve_to_themselves(load, name):
    scenario = load(example_text(name))
    for keys in (json.loads(example_text(name)), scenario.resolved()):
        jsonschema.validate(keys, scenario_schema())
    assert Scenario.from_dict(scenario.resolved()).resolved() == scenario.resolved()


def test_the_schema_refuses_an_unknown_key():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**LEAST, "beam": {"tapper": "uniform"}}, scenario_schema())


def test_leo_is_the_reference_scenario(data):
    assert json.loads(example_text()) == json.loads((data / "reference.json").read_text())
    assert (Path(__file__).parents[2] / "leo.json").read_text() == example_text()


@pytest.mark.parametrize("name", ["leo", "ku-terminal"])
def test_damaged_scenarios_give_a_scenario_or_one_message(load, name):
    for broken in damaged(example_text(name), 400):
        try:
            json.dumps(load(broken).resolved(), allow_nan=False)
        except InputError as error:
            assert "s.json: " in str(error) and len(str(error).splitlines()) == 1 and len(str(error)) < 600
