"""Time to score 100 steps of one beam, by layout and size."""

import numpy as np
import pytest

from edgebf.antenna import Array
from edgebf.metrics import Aim, Scorer


@pytest.mark.parametrize("side", [8, 16, 32])
@pytest.mark.parametrize(
    "jitter", [(0, 0, 0), (0.04, 0.04, 0), (0.04, 0.04, 0.1)], ids=["lattice", "flat", "3-D"]
)
def test_score(benchmark, side, jitter):
    rng = np.random.default_rng(1)
    array = Array(Array.grid(side, side).positions_wavelengths + rng.normal(0, jitter, (side**2, 3)))
    angle = np.linspace(-1.1, 1.1, 100)
    target = np.column_stack([0.8 * np.sin(angle), 0.6 * np.sin(angle), np.cos(angle)])
    ideal = array.steer(target)
    radiated = ideal * (1 + rng.normal(0, 0.01, ideal.shape))
    arguments = Aim(ideal, target, target), [radiated]
    (columns,) = benchmark.pedantic(Scorer(array).score, arguments, rounds=3, warmup_rounds=1)
    assert np.median(columns["pattern_error_db"]) == pytest.approx(-40, abs=2)
