"""The inverse problem, judged by the solver."""

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.surrogate.dataset import Dataset, random_dataset
from edgebf.surrogate.design import design_excitation


@pytest.mark.parametrize("fixture", ["trained", "over_ground"])
def test_reachable_targets_are_met_with_no_less_gain(request, fixture):
    training = request.getfixturevalue(fixture)
    corners = Dataset.solved(training.cut, [[-170], [0], [170]], [0.5, 5])
    targets = random_dataset(training.cut, 30, 5, np.random.default_rng(7)).joined(corners)
    for _, _, beam, gain, level in zip(*targets, strict=True):
        design = design_excitation(training.surrogate, beam, None if np.isnan(level) else level)
        given = training.cut.lobes(design.best.phase_deg, design.best.sigma)
        assert design.reached
        assert given.beam_deg == pytest.approx(beam, abs=0.1)
        assert given.sidelobe_dbi == pytest.approx(level, abs=0.3, nan_ok=True)
        assert given.gain_dbi > gain - 0.1


def test_of_two_sigmas_the_one_with_more_gain_is_taken(trained):
    narrow = Dataset.solved(trained.cut, 95, 0.9).point()
    best = design_excitation(trained.surrogate, narrow.beam_deg, narrow.sidelobe_dbi).best
    assert best.sidelobe_dbi == pytest.approx(narrow.sidelobe_dbi, abs=0.01)
    assert best.gain_dbi > narrow.gain_dbi + 1


def test_unreachable_level_gives_the_nearest_and_the_reach(trained):
    design = design_excitation(trained.surrogate, 120, -9)
    everything = Dataset.solved(trained.cut, np.arange(88, 130, 0.2), np.geomspace(0.5, 5, 100)[:, None])
    levels = everything.sidelobe_dbi[np.abs(everything.beam_deg - 120) < 0.05]
    assert not design.reached
    assert design.reachable_dbi == pytest.approx((levels.min(), levels.max()), abs=0.15)
    assert design.best.sidelobe_dbi == design.reachable_dbi[0]
    assert not design_excitation(trained.surrogate, 120, None).reached


def test_inverse_networks_are_close_before_refinement(trained):
    assert trained.accuracy.inverse.beam_deg.rmse < 0.1
    assert trained.accuracy.inverse_within_tolerance > 0.9


@pytest.mark.parametrize(
    ("beam", "level", "words"),
    [
        (10, 0, "beam_deg.*trained"),
        (np.nan, 0, "beam_deg"),
        (90, -60, "can have"),
        (90, np.nan, "sidelobe_dbi"),
    ],
)
def test_outside_the_trained_range_is_refused(trained, beam, level, words):
    with pytest.raises(InputError, match=words):
        design_excitation(trained.surrogate, beam, level)
