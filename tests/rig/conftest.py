import json
from importlib.util import find_spec

import pytest

from edgebf import Chamber, load_scenario, plan_measurements, write_plan

# The size of the ADALM-PHASER, with the errors of an uncalibrated board.
BOARD = {
    "orbit": {"altitude_km": 550, "max_elevation_deg": 85},
    "station": {"latitude_deg": 44, "longitude_deg": 0},
    "min_elevation_deg": 40,
    "frequency_hz": 10.3e9,
    "array": {"layout": "line", "elements": 8, "spacing_wavelengths": 0.481, "element": "cosine"},
    "beam": {"taper": "chebyshev", "sidelobe_db": -25},
    "impairments": {"gain_db": 1, "phase_deg": 20, "coupling_db": -20},
    "beamformer": {"weights": {"kind": "adar1000"}, "neurons": 8},
    "feedback": {"kind": "none"},
}


@pytest.fixture
def libraries(missing):
    for name in ("adi", "pyvisa", "pyvisa_py"):
        find_spec(name) or missing(f"{name} is not installed; it is in the extra `rig`")


@pytest.fixture
def board(tmp_path, monkeypatch):
    """Write pass.json in the working folder, and load it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # for the rig's lock
    monkeypatch.setattr("tempfile.tempdir", None)

    def write(**changes):
        keys = {key: value for key, value in (BOARD | changes).items() if value is not None}
        (tmp_path / "pass.json").write_text(json.dumps(keys))
        return load_scenario("pass.json", on_bench=True)

    return write


@pytest.fixture
def plan():
    """Write plan.csv."""

    def write(scenario, count=None, **chamber):
        write_plan("plan.csv", made := plan_measurements(scenario, count, Chamber(**chamber)))
        return made

    return write
