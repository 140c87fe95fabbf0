import json
import re
from pathlib import Path

import pytest

from edgebf.examples import EXAMPLES

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
LOBES = "sidelobe_db", "grating_lobe_db"


def test_passes_lists_a_day_by_default(edgebf, data):
    listed = edgebf("passes", "--pass", data / "reference.json", "--json").json()["passes"]
    assert [round(each["max_elevation_deg"]) for each in listed] == [89, 78, 58]
    table = edgebf("passes", "--pass", data / "reference.json", "--hours", 1)
    assert table.status == 0 and listed[0]["aos"] in table.out and listed[1]["aos"] not in table.out


def test_a_quiet_spell_is_no_fault(edgebf, data):
    result = edgebf("passes", "--pass", data / "reference.json", "--hours", 0.1, "--json")
    assert (result.status, result.json()) == (0, {"passes": [], "outages": []})


@pytest.mark.parametrize(
    ("hours", "cause"), [(0, "above 0"), ("nan", "above 0"), (1000, "at most 706.8 hours")]
)
def test_hours_out_of_reach(edgebf, data, hours, cause):
    result = edgebf("passes", "--pass", data / "reference.json", "--hours", hours)
    assert (result.status, result.out) == (2, "") and cause in result.err


def test_an_unknown_example_lists_the_others(edgebf):
    result = edgebf("example", "geo")
    assert (result.status, result.out) == (2, "") and "cubesat" in result.err


def test_schema(edgebf):
    assert edgebf("schema").json()["required"] == ["orbit", "station"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_flies_and_meets_its_requirements_from_any_folder(edgebf, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    keys = edgebf("example", name).json()
    if name == "ku":  # at its full size it takes minutes: bench/tracking/envelope.py flies that
        keys["array"] |= {"rows": 2, "columns": 2}
        keys |= {
            "beam": {},
            "impairments": {"phase_deg": 20},
            "duration_s": 30,
            "envelope": {"polarisation": keys["envelope"]["polarisation"]},
        }
    (tmp_path / "f.json").write_text(json.dumps(keys))
    result = edgebf("track", "--pass", "f.json", "--json")
    assert result.status == 0
    flown = result.json()
    if name == "terminal":  # the README gives its figures
        said = README.partition("Its worst sidelobe is")[2].partition("more EIRP")[0]
        lobes = [each[name]["worst"] for each in (flown, flown["open_loop"]) for name in LOBES]
        figures = [*lobes, -flown["eirp_loss_db"]["median"]]
        stated = [float(number) for number in re.findall(r"-?\d+\.\d", said)]
        middles = [sum(stated[:2]) / 2, sum(stated[2:4]) / 2]
        assert figures[:2] == pytest.approx(middles, abs=0.5)  # a last bit can tip a code
        assert figures[2:] == pytest.approx(stated[4:], abs=0.1)
    elif name == "ku":
        assert flown["xpd_db"]["worst"] > max(26, flown["open_loop"]["xpd_db"]["worst"] + 6)
    else:
        assert flown["pattern_error_db"]["median"] < flown["open_loop"]["pattern_error_db"]["median"] - 10
