"""Whether a pass meets a requirement, by how much, and when it comes closest to missing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.metrics.catalogue import METRICS
from edgebf.scenario.goals import Requirement


@dataclass(frozen=True)
class Verdict:
    """One requirement, judged. `value` and `margin` are None where no finite value decides it."""

    requirement: Requirement
    met: bool
    value: float | None = None
    margin: float | None = None  # in the metric's unit; negative is a miss
    worst_step: int | None = None
    muted_steps: int = 0  # in gaps of coverage, where nothing is radiated
    steps_without_value: int = 0  # others: a lobe or null that is not in view, or a figure that is unknown

    @property
    def note(self) -> str:
        """Which steps had no value, and what that meant; empty if all had one."""
        metric, notes = METRICS[self.requirement.metric], []
        if self.muted_steps:
            effect = "counted as misses" if _needs_a_beam(self.requirement) else "not judged"
            notes.append(f"{self.muted_steps:,} muted steps {effect}")
        if self.steps_without_value:
            cause = "with nothing in view to judge" if metric.may_be_absent else "with an unknown value"
            notes.append(f"{self.steps_without_value:,} steps {cause}")
        return "; ".join(notes)


def judge(requirement: Requirement, values: Reals, muted: NDArray[np.bool_] | None = None) -> Verdict:
    """Hold one metric's values, a step each, against its bound. NaN is a step with no value.

    A muted step misses a lower bound on what the beam delivers. Any other step with no value is a miss too,
    unless the metric is of something unwanted that may be absent.
    """
    metric = METRICS[requirement.metric]
    muted = np.zeros(len(values), bool) if muted is None else muted
    sign, bound = (1, requirement.at_most) if requirement.at_least is None else (-1, requirement.at_least)
    assert bound is not None
    # A positive upper bound on a signed metric holds its magnitude. Other bounds can only mean the sign too.
    by_magnitude = metric.worse == "larger" and sign > 0 and bound > 0
    excess = np.abs(values) if by_magnitude else sign * values
    excess = np.where(muted, np.inf if _needs_a_beam(requirement) else np.nan, excess)

    without_value = np.isnan(values) & ~muted
    complete = metric.may_be_absent or not without_value.any()
    counts = int(muted.sum()), int(without_value.sum())
    if np.isnan(excess).all():
        return Verdict(requirement, complete, None, None, None, *counts)
    worst_step = int(np.nanargmax(excess))
    deciding = float(excess[worst_step] if requirement.statistic == "worst" else np.nanmedian(excess))
    if np.isinf(deciding):
        return Verdict(requirement, False, None, None, worst_step, *counts)
    value = float(values[worst_step]) if requirement.statistic == "worst" else sign * deciding
    margin = sign * bound - deciding
    return Verdict(requirement, complete and margin >= 0, value, margin, worst_step, *counts)


def _needs_a_beam(requirement: Requirement) -> bool:
    return METRICS[requirement.metric].delivered and requirement.at_least is not None
