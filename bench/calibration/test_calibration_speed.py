"""Time of a whole simulated calibration. `peak_mib` is the process's, so the sizes run in rising order."""

import resource
from pathlib import Path

import pytest

from edgebf.calibration import calibrate
from edgebf.scenario import load_scenario

REFERENCE = load_scenario(Path(__file__).parents[2] / "tests/data/reference.json")
OPTIMISED = {"beam.optimise": True, "feedback.sensors": 0, "min_elevation_deg": 40}


@pytest.mark.parametrize("changes", [{}, OPTIMISED], ids=["plain", "optimised"])
@pytest.mark.parametrize("side", [8, 16, 32])
def test_calibrate(benchmark, side, changes):
    scenario = REFERENCE.replace({"array.rows": side, "array.columns": side, **changes})
    result = benchmark.pedantic(calibrate, (scenario,), rounds=3 if side == 8 else 1)
    benchmark.extra_info["peak_mib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    assert result.predicted["sidelobe_db"]["worst"] < -28.5
    if not scenario.beam.optimise:  # an optimised beam is meant to differ from the taper's
        assert result.predicted["pattern_error_db"]["median"] < -40
