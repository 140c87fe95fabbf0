"""Time of a whole simulated calibration. `peak_mib` is the process's, so the sizes run in rising order."""

import resource
from pathlib import Path

import pytest

from edgebf.calibration import calibrate
from edgebf.scenario import load_scenario

REFERENCE = load_scenario(Path(__file__).parents[2] / "tests/data/reference.json")


@pytest.mark.parametrize(("side", "rounds"), [(8, 3), (16, 2), (32, 1)])
def test_calibrate(benchmark, side, rounds):
    scenario = REFERENCE.replace({"array.rows": side, "array.columns": side})
    result = benchmark.pedantic(calibrate, (scenario,), rounds=rounds)
    benchmark.extra_info["peak_mib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    assert result.pattern_error_db["median"] < -40
