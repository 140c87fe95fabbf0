"""Whether a pass meets a requirement, by how much, and when it comes closest to missing."""

from dataclasses import dataclass

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.metrics import METRICS
from edgebf.scenario.goals import Requirement


@dataclass(frozen=True)
class Verdict:
    """One requirement, judged. The last three fields are None if no step has a value."""

    requirement: Requirement
    met: bool
    value: float | None = None
    margin: float | None = None  # in the metric's unit; negative is a miss
    worst_step: int | None = None


def judge(requirement: Requirement, values: Reals) -> Verdict:
    """Hold one metric's values, a step each, against its bound."""
    if np.isnan(values).all():
        return Verdict(requirement, met=METRICS[requirement.metric].may_be_absent)
    sign, bound = (1, requirement.at_most) if requirement.at_least is None else (-1, requirement.at_least)
    assert bound is not None
    worst_step = int(np.nanargmax(sign * values))
    value = float(values[worst_step] if requirement.statistic == "worst" else np.nanmedian(values))
    margin = sign * (bound - value)
    return Verdict(requirement, margin >= 0, value, margin, worst_step)


def bound_in_words(requirement: Requirement) -> str:
    """The bound as a phrase, such as "at most -27"."""
    upper = requirement.at_least is None
    return f"at most {requirement.at_most:g}" if upper else f"at least {requirement.at_least:g}"


def in_words(requirement: Requirement) -> str:
    """The requirement as a phrase, such as "worst sidelobe_db at most -27"."""
    return f"{requirement.statistic} {requirement.metric} {bound_in_words(requirement)}"
