"""`edgebf pack` and `edgebf unpack`, and bytes that earlier releases wrote."""

from dataclasses import replace

import numpy as np
import pytest
from networks import unit_network
from small_pass import small_file

from edgebf.antenna import build_array
from edgebf.exporting import pack_network
from edgebf.exporting.library import design_part
from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.network import output
from edgebf.network_file import load_network, save_network
from edgebf.scenario import load_scenario

FIELDS = "weights", "bias", "centres", "variances"


@pytest.fixture
def unit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def unit(**changes):
        scenario, network = load_scenario(small_file(tmp_path)), replace(unit_network(16, 3, 1), **changes)
        save_network("unit.json", network, scenario)
        return scenario, network

    return unit


PACK = "pack", "--pass", "pass.json", "--network", "unit.json", "--out", "unit.bin"
UNPACK = "unpack", "--pass", "pass.json", "--bytes", "unit.bin", "--out", "back.json"


@pytest.mark.parametrize(("number_format", "error"), [("float64", 1e-15), ("float32", 1e-7), ("q15", 2**-27)])
def test_there_and_back(edgebf, unit, number_format, error):
    scenario, network = unit(covariance=1e-4 * (np.diag([1, 2, 3, 4]) + 0.5))
    assert edgebf(*PACK, "--format", number_format, "--serial", 1042).status == 0
    facts = edgebf(*UNPACK, "--format", number_format, "--json").json()
    assert (facts["serial"], facts["neurons"], facts["origin"]) == (1042, 3, "measured")
    back = load_network("back.json", scenario)
    for name in (*FIELDS, "covariance"):
        np.testing.assert_allclose(getattr(back, name), getattr(network, name), atol=error, rtol=0)
    assert back.uncertainty == pytest.approx(network.uncertainty)


def test_neurons_whose_two_parts_differ_keep_their_output(edgebf, unit):
    scenario, _ = unit(variances=np.array([0.3 + 0.5j, 0.4 + 0.2j, 0.6 + 0.6j]))
    assert "will refuse them: export with --network" in edgebf(*PACK).out
    assert edgebf(*UNPACK).status == 0
    boresights = np.random.default_rng(0).uniform(-0.7, 0.7, (20, 2))
    expected = output(load_network("unit.json", scenario), boresights)
    np.testing.assert_allclose(output(load_network("back.json", scenario), boresights), expected, atol=1e-6)


def test_a_simulated_network_needs_the_option_and_stays_simulated(edgebf, unit):
    unit(origin="simulated")
    assert "unit.json: was learnt on a simulated plant" in edgebf(*PACK).err
    assert edgebf(*PACK, "--simulated").status == 0
    assert edgebf(*UNPACK, "--json").json()["origin"] == "simulated"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*UNPACK, "--format", "q15"), "unit.bin: its format is float32, not q15"),
        ((*UNPACK, "--algorithm", "cmm-rbf-direct"), "not in the form"),
        ((*UNPACK, "--algorithm", "nlms"), "has 3 neurons"),
        ((*UNPACK, "--bytes", "unit.json"), "unit.json: is neither a packed network nor a saved state"),
        ((*UNPACK, "--out", "pass.json"), "will not be replaced"),
        ((*PACK, "--serial", 2**32), "serial 4294967296"),
        ((*PACK, "--out", "unit.json"), "will not be replaced"),
        ((*PACK, "--algorithm", "open-loop"), "no network to pack"),
        (("pack", "--pass", "pass.json", "--out", "other.bin"), "nothing to pack"),
    ],
)
def test_bad_input_gets_one_message(edgebf, unit, tmp_path, arguments, message):
    unit()
    assert edgebf(*PACK).status == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = edgebf(*arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["q15", "float32-chip", "float64-direct", "q31-nlms"])
def test_a_state_that_0_1_saved_from_c_gives_the_network_that_it_reported(edgebf, data, tmp_path, name):
    stem, out = data / "saved_v1" / name, tmp_path / "network.json"
    command = "unpack", "--pass", f"{stem}.pass.json", "--bytes", f"{stem}.bin", "--out", out
    assert edgebf(*command).status == 0
    scenario = load_scenario(f"{stem}.pass.json")
    found, expected = (load_network(path, scenario) for path in (out, f"{stem}.network.json"))
    for field in FIELDS:
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))
    assert pack_network(scenario, found)
    other = "float32" if name == "q31-nlms" else "q31"
    assert f"but not in {other} for this scenario" in edgebf(*command, "--format", other).err


def test_bytes_of_version_1_still_load_and_unpack(edgebf, data, program, tmp_path):
    """The file was packed when the format was made, and is never packed again."""
    program("cc")
    folder = data / "packed"
    command = "unpack", "--pass", folder / "pass.json", "--bytes", folder / "version-1.bin"
    assert edgebf(*command, "--out", tmp_path / "network.json", "--json").json()["serial"] == 1042
    scenario, expected = load_scenario(folder / "pass.json"), unit_network(6, 2, 1)
    for name in FIELDS:
        found = getattr(load_network(tmp_path / "network.json", scenario), name)
        np.testing.assert_allclose(found, getattr(expected, name), atol=2**-27, rtol=0)
    part = design_part(scenario, build_array(scenario), None)[0]
    library, given = load_parts([replace(part, calls=())]), (folder / "version-1.bin").read_bytes()
    state = library.new_state()
    assert library.c.edgebf_load(state, given, len(given)) == 0
    assert np.ldexp(list(state.bias[0])[:6], -29) == pytest.approx(expected.bias.real, abs=2e-9)
