"""How far the networks are from the solver, beside plain interpolation of the same data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import griddata

from edgebf.base.arrays import Reals
from edgebf.kernels.surrogate import taper_feature
from edgebf.surrogate.cut import Cut
from edgebf.surrogate.dataset import Dataset
from edgebf.surrogate.design import meets_target
from edgebf.surrogate.model import Surrogate


@dataclass(frozen=True)
class Spread:
    """The size of the errors, where both answers exist. None if they never do."""

    rmse: float | None
    median: float | None
    max: float | None

    @classmethod
    def of(cls, errors: Reals) -> Self:
        sizes = np.abs(errors[np.isfinite(errors)])
        if not sizes.size:
            return cls(None, None, None)
        return cls(float(np.sqrt(np.mean(sizes**2))), float(np.median(sizes)), float(sizes.max()))


@dataclass(frozen=True)
class Errors:
    """One method's errors at the test points."""

    beam_deg: Spread
    sidelobe_dbi: Spread
    presence_wrong: float  # the share of points at which only one of the two answers has a sidelobe

    @classmethod
    def of(cls, beam_deg: Reals, sidelobe_dbi: Reals, truth: Dataset) -> Self:
        wrong = float(np.mean(np.isnan(sidelobe_dbi) != np.isnan(truth.sidelobe_dbi)))
        return cls(Spread.of(beam_deg - truth.beam_deg), Spread.of(sidelobe_dbi - truth.sidelobe_dbi), wrong)


@dataclass(frozen=True)
class Accuracy:
    """Errors at random excitations that no method has seen."""

    test: Errors  # the forward networks
    linear_interpolation: Errors
    cubic_interpolation: Errors
    inverse: Errors  # what the solver gives for the inverse networks' own answers, less the targets
    inverse_within_tolerance: float  # the share of those answers that would need no refinement


def _interpolated(data: Dataset, test: Dataset, method: str) -> Errors:
    """Interpolation on triangles, with the same help as the networks: the symmetry and the taper feature."""
    known, wanted = (np.column_stack([abs(d.phase_deg), taper_feature(d.sigma)]) for d in (data, test))
    present = np.isfinite(data.sidelobe_dbi)
    beam, share = griddata(known, np.column_stack([data.beam_deg, present]), wanted, method, rescale=True).T
    level = griddata(known[present], data.sidelobe_dbi[present], wanted, method, rescale=True)
    return Errors.of(
        np.where(test.phase_deg < 0, 180 - beam, beam), np.where(share > 0.5, level, np.nan), test
    )


def measure_accuracy(surrogate: Surrogate, cut: Cut, data: Dataset, test: Dataset) -> Accuracy:
    """Score a surrogate that was trained on `data`. The test points' answers serve as reachable targets."""
    targets = test.take(np.isfinite(test.sidelobe_dbi))
    given = Dataset.solved(cut, *surrogate.invert(targets.beam_deg, targets.sidelobe_dbi))
    return Accuracy(
        Errors.of(*surrogate.predict(test.phase_deg, test.sigma), test),
        _interpolated(data, test, "linear"),
        _interpolated(data, test, "cubic"),
        Errors.of(given.beam_deg, given.sidelobe_dbi, targets),
        float(np.mean(meets_target(given, targets.beam_deg, targets.sidelobe_dbi))),
    )
