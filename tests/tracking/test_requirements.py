"""No step is left out of a verdict in silence."""

import numpy as np
import pytest
from small_pass import small

from edgebf.metrics import Judge
from edgebf.scenario.goals import Requirement
from edgebf.tracking import track

NAN = np.nan


def judge(requirement, values, muted=0):
    seconds, judging = np.arange(len(values), dtype=float), Judge(requirement)
    judging.hear([seconds], [{"grating_lobe_db": values, requirement.metric: values}])
    return judging.verdict(seconds, muted)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"at_most": 4}, (False, 5, -1, 2)),
        ({"at_most": 5}, (True, 5, 0, 2)),
        ({"at_most": 4, "statistic": "median"}, (True, 2, 2, 2)),
        ({"at_least": 1.5}, (False, 1, -0.5, 3)),
        ({"at_least": 1.5, "statistic": "median"}, (True, 2, 0.5, 3)),
    ],
)
def test_a_requirement_has_a_margin_and_a_worst_step(wanted, expected):
    verdict = judge(Requirement(metric="null_depth_db", **wanted), np.array([2, NAN, 5, 1]))
    assert (verdict.met, verdict.value, verdict.margin, verdict.worst_step) == expected
    assert verdict.note == "1 steps with nothing in view to judge"


@pytest.mark.parametrize("values", [[NAN, NAN], [3, NAN]])
def test_no_sidelobe_meets_a_bound_but_an_unknown_link_does_not(values):
    assert judge(Requirement(metric="sidelobe_db", at_most=4), np.array(values)).met
    verdict = judge(Requirement(metric="link_margin_db", at_least=0), np.array(values))
    assert not verdict.met and "unknown" in verdict.note


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"at_most": 30}, (False, -48, -18)),
        ({"at_most": 50}, (True, -48, 2)),
        ({"at_most": 30, "statistic": "median"}, (False, 40, -10)),
        ({"at_least": -30}, (False, -48, -18)),
        ({"at_most": 0}, (False, 10, -10)),
    ],
)
def test_doppler_is_held_in_magnitude(wanted, expected):
    verdict = judge(Requirement(metric="doppler_hz", **wanted), np.array([10.0, -40, -48]))
    assert (verdict.met, verdict.value, verdict.margin) == expected


@pytest.mark.parametrize(
    ("wanted", "muted", "met", "value"),
    [
        ({"metric": "eirp_dbw", "at_least": 0}, 1, False, None),
        ({"metric": "eirp_dbw", "at_least": 1.5, "statistic": "median"}, 1, True, 1.5),
        ({"metric": "eirp_dbw", "at_least": 1.5, "statistic": "median"}, 2, False, 1),
        ({"metric": "eirp_dbw", "at_least": 0, "statistic": "median"}, 3, False, None),
        ({"metric": "eirp_dbw", "at_most": 1.5, "statistic": "median"}, 3, False, 2),
        ({"metric": "pointing_error_deg", "at_most": 3}, 3, True, 3),
    ],
)
def test_a_muted_beam_delivers_nothing(wanted, muted, met, value):
    verdict = judge(Requirement(**wanted), np.array([1.0, 2, 3]), muted)
    assert (verdict.met, verdict.value, verdict.muted_steps) == (met, value, muted)
    assert f"{muted} muted steps" in verdict.note


def test_a_receding_satellite_misses_a_bound_on_doppler():
    wanted = [{"metric": "doppler_hz", "at_most": 30_000}]
    scenario = small(start="2020-12-15T19:41:40Z", duration_s=80, update_hz=1, requirements=wanted)
    (verdict,) = track(scenario).verdicts
    assert not verdict.met and verdict.value == pytest.approx(-48_466, abs=1)


def test_a_null_that_the_main_beam_crosses_is_missed():
    scenario = small(
        duration_s=None,
        update_hz=1,
        beam={"nulls": [{"azimuth_deg": 0, "elevation_deg": 88}]},
        requirements=[{"metric": "null_depth_db", "at_most": -30}],
    )
    (verdict,) = track(scenario).verdicts
    assert not verdict.met and verdict.value > -0.5 and not verdict.note
