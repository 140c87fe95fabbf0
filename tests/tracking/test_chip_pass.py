"""The reference pass through a weight chip. `bench/firmware_model/chip_quality.py` flies more seeds."""

import pytest
from small_pass import REFERENCE

from edgebf.scenario import Scenario
from edgebf.tracking import track


def summary(weights, **changes):
    return track(Scenario.from_dict(REFERENCE).replace({"beamformer.weights": weights} | changes)).summary()


@pytest.mark.parametrize(("kind", "most_db"), [("polar", -26.5), ("adar1000", -27.5)])
def test_sidelobes_stay_low(kind, most_db):
    assert summary({"kind": kind}, seed=4)["sidelobe_db"]["worst"] <= most_db


def test_a_null_stays_deep():
    depth = summary({"kind": "polar"}, seed=2, **{"beam.nulls": [{"sidelobe": "highest"}]})["null_depth_db"]
    assert depth["median"] <= -52
    assert depth["worst"] <= -42


@pytest.mark.parametrize("coarse", [{"attenuator_bits": 0}, {"attenuator_bits": 5}, {"phase_bits": 3}])
def test_a_coarse_chip_leaves_the_closed_loop_no_worse_than_open_loop(coarse):
    changes = {"beamformer.weights": {"kind": "polar"} | coarse, "metrics_hz": 1}
    result = track(Scenario.from_dict(REFERENCE).replace(changes))
    assert result.steps["sidelobe_db"].max() < result.open_loop["sidelobe_db"].max() - 0.5


@pytest.mark.parametrize("seed", [4, 7])
def test_three_phase_bits_do_not_pile_their_errors_into_one_lobe(seed):
    """With nearest codes these reach -10.2 and -11.2 dB, as the beam passes the zenith."""
    assert (
        summary({"kind": "polar", "phase_bits": 3}, seed=seed, metrics_hz=1)["sidelobe_db"]["worst"] < -11.7
    )
