"""Whether what is radiated meets a requirement, by how much, and when it comes closest to missing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.metrics.catalogue import EMISSION_LIMITS, METRICS
from edgebf.scenario.goals import Requirement

Occasion = Literal["update", "held beam", "warm-up", "test slot"]
_WHEN = {"held beam": "while the beam is held", "warm-up": "in the warm-up", "test slot": "in a test slot"}


@dataclass(frozen=True)
class Verdict:
    """One requirement, judged. `value` and `margin` are None where no finite value decides it."""

    requirement: Requirement
    met: bool
    value: float | None = None
    margin: float | None = None  # in the metric's unit; negative is a miss
    worst_step: int | None = None  # the last scored step at or before `worst_s`
    muted_steps: int = 0  # updates in gaps of coverage, where nothing is radiated
    steps_without_value: int = 0  # others: a lobe or null that is not in view, or a figure that is unknown
    worst_s: float | None = None  # after the start
    worst_in: Occasion | None = None
    worst_metric: str | None = None  # the requirement's own, or `grating_lobe_db`

    @property
    def cause(self) -> str:
        """What set the worst case, unless that is a beam's own metric as it is sent."""
        if self.worst_metric not in (None, self.requirement.metric):
            return "the worst is a grating lobe"
        return f"the worst is {_WHEN[self.worst_in]}" if self.worst_in in _WHEN else ""

    @property
    def note(self) -> str:
        """The `cause`, and which updates had no value and what that meant; empty if there is neither."""
        metric, notes = METRICS[self.requirement.metric], [self.cause] if self.cause else []
        if self.muted_steps:
            effect = "counted as misses" if _needs_a_beam(self.requirement) else "not judged"
            notes.append(f"{self.muted_steps:,} muted steps {effect}")
        if self.steps_without_value:
            cause = "with nothing in view to judge" if metric.may_be_absent else "with an unknown value"
            notes.append(f"{self.steps_without_value:,} steps {cause}")
        return "; ".join(notes)


class Judge:
    """Holds one requirement against metrics that come a piece at a time. NaN is no value.

    A bound on the sidelobes holds the grating lobes too, unless a requirement `among` the others does.
    """

    def __init__(self, requirement: Requirement, among: Iterable[Requirement] = ()) -> None:
        self.requirement, self.metrics = requirement, [requirement.metric]
        own_bound = any(each.metric == "grating_lobe_db" and each.at_least is None for each in among)
        if requirement.metric == "sidelobe_db" and requirement.at_least is None and not own_bound:
            self.metrics.append("grating_lobe_db")
        self._highest, self._value, self._without_value = -np.inf, np.nan, 0
        self._worst: tuple[float, Occasion, str] | None = None
        self._excesses: list[Reals] = []  # of each update, if the median is wanted

    def hear(
        self, seconds: Sequence[Reals], instants: Sequence[Mapping[str, Reals]], occasion: Occasion = "update"
    ) -> None:
        """Take K updates: their times and metrics, and then those of later instants while each is held.

        Each update counts with its worst instant. The warm-up and the test slots count only towards the
        worst case of a limit on emissions.
        """
        wanted = self.requirement
        if occasion != "update" and not covers_all_emissions(wanted):
            return
        values = np.array([[columns[name] for name in self.metrics] for columns in instants])
        excess = self._excess(values)
        if occasion == "update":
            worst = np.fmax.reduce(excess, axis=(0, 1))
            self._without_value += int(np.isnan(worst).sum())
            self._excesses += [worst] * (wanted.statistic == "median")
        if np.fmax.reduce(excess, axis=None, initial=-np.inf) > self._highest:
            place = instant, name, update = tuple(
                map(int, np.unravel_index(np.nanargmax(excess), excess.shape))
            )
            self._highest, self._value = float(excess[place]), float(values[place])
            when = "held beam" if instant and occasion == "update" else occasion
            self._worst = float(seconds[instant][update]), when, self.metrics[name]

    def verdict(self, steps_s: Reals, muted: int = 0, first_muted_s: float = 0.0) -> Verdict:
        """On all that was heard, and so many muted updates. `steps_s` are the times of the scored steps.

        A muted update misses a lower bound on what the beam delivers. Any other with no value is a miss too,
        unless the metric is of something unwanted that may be absent.
        """
        wanted = self.requirement
        complete = METRICS[wanted.metric].may_be_absent or not self._without_value
        missing = muted * _needs_a_beam(wanted)
        worst = (first_muted_s, "update", wanted.metric) if missing else self._worst
        if worst is None:
            return Verdict(wanted, complete, None, None, None, muted, self._without_value)
        step = max(int(np.searchsorted(steps_s, worst[0] + 1e-9)) - 1, 0)
        found = Verdict(wanted, complete, None, None, step, muted, self._without_value, *worst)
        deciding, value = np.inf if missing else self._highest, self._value
        if wanted.statistic == "median":
            deciding = float(np.nanmedian(np.concatenate([*self._excesses, np.full(missing, np.inf)])))
            value = wanted.sign * deciding
        if np.isinf(deciding):
            return replace(found, met=False)
        margin = wanted.sign * wanted.bound - deciding
        return replace(found, met=complete and margin >= 0, value=value, margin=margin)

    def _excess(self, values: Reals) -> Reals:
        """The values, turned so that the highest is the worst for this bound."""
        wanted = self.requirement
        # A positive upper bound on a signed metric holds its magnitude. Other bounds can only mean the sign.
        by_magnitude = METRICS[wanted.metric].worse == "larger" and wanted.sign > 0 and wanted.bound > 0
        return np.abs(values) if by_magnitude else wanted.sign * values


def covers_all_emissions(requirement: Requirement) -> bool:
    """Whether it holds in the warm-up and the test slots too."""
    return requirement.metric in EMISSION_LIMITS and requirement.statistic == "worst"


def _needs_a_beam(requirement: Requirement) -> bool:
    return METRICS[requirement.metric].delivered and requirement.at_least is not None
