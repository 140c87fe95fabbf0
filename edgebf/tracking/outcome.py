"""A flight in words: what is better than open loop, what is worse, and what was missed."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log10
from typing import Any

import numpy as np

from edgebf.metrics import GEOMETRIC, METRICS, Columns, Verdict
from edgebf.scenario import Scenario
from edgebf.scenario.goals import Requirement

ALIKE = {"dB": 0.2, "deg": 0.05}  # a smaller difference from open loop counts as none
# The others follow from these, and are told only if they are required.
_TOLD = (
    *("sidelobe_db", "xpd_db", "eirp_dbw", "eirp_loss_db", "mask_margin_db", "geo_arc_db", "null_depth_db"),
    *("grating_lobe_db", "pattern_error_db", "pointing_error_deg", "evm_db", "aclr_db"),
)
_WHEN = {"worst": "at worst", "median": "in the median"}


@dataclass(frozen=True)
class Finding:
    """One sentence on a `metric`. `by` is the difference in each statistic that it names, and is positive."""

    metric: str
    words: str
    by: dict[str, float | None]
    bound: str | None = None  # what was missed: a requirement or an aim


@dataclass(frozen=True)
class Findings:
    """What is `better` and `worse` than open loop, and each requirement or aim that was `missed`."""

    better: list[Finding]
    worse: list[Finding]
    missed: list[Finding]

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        steps: Columns,
        open_loop: Columns,
        verdicts: Sequence[Verdict],
        aims: Sequence[Verdict],
    ) -> "Findings":
        """From the metrics of a flight and of its open loop, and the verdicts on it."""
        # An optimised beam leaves the ideal pattern on purpose.
        beside_the_point = {"eirp_loss_db": "eirp_dbw" in steps, "pattern_error_db": scenario.beam.optimise}
        told = [name for name in _TOLD if not beside_the_point.get(name)]
        told += [each.requirement.metric for each in verdicts]
        names = [name for name in dict.fromkeys(told) if name in open_loop and name not in GEOMETRIC]
        better, worse = (
            [found for name in names if (found := _change(name, steps, open_loop, sign))] for sign in (-1, 1)
        )
        judged = [*((each, "requirement") for each in verdicts), *((each, "aim") for each in aims)]
        return cls(better, worse, [_miss(verdict, kind) for verdict, kind in judged if not verdict.met])

    @property
    def headed(self) -> dict[str, list[Finding]]:
        """Each list under its heading."""
        return {
            "Better than open loop": self.better,
            "Worse than open loop": self.worse,
            "Missed": self.missed,
        }

    @property
    def terms(self) -> list[str]:
        """What a newcomer needs to read the lists and the tables."""
        said = [
            "Tracked is the beam with edgebf's correction. Open loop is the same hardware, steered with none."
        ]
        if any(finding.bound == "aim" for finding in self.missed):
            said.append(
                "An aim is a level that calibration tries for. Only a requirement decides the verdict."
            )
        return said

    def describe(self) -> str:
        """The three lists, a sentence a line, and then the terms."""
        lines = []
        for heading, findings in self.headed.items():
            lines += [f"{heading}:{'' if findings else ' nothing'}", *(f"  {x.words}" for x in findings)]
        return "\n".join(lines + self.terms)


def requirement_in_words(wanted: Requirement) -> str:
    """Such as "Sidelobe, worst: at most -27 dB"."""
    metric = METRICS[wanted.metric]
    return f"{metric.label}, {wanted.statistic}: {wanted.bound_in_words} {metric.unit}"


def verdict_summary(verdict: Verdict, worst_at: str | None) -> dict[str, Any]:
    """A verdict as JSON values."""
    told = ("value", "margin", "met", "muted_steps", "steps_without_value")
    return {
        **verdict.requirement.model_dump(exclude_none=True),
        **{name: getattr(verdict, name) for name in told},
        "worst_at": worst_at,
        "worst_in": verdict.worst_in,
        "worst_metric": verdict.worst_metric,
    }


def _change(name: str, steps: Columns, open_loop: Columns, sign: int) -> Finding | None:
    """The statistics in which a metric is worse than open loop's, or better if `sign` is -1."""
    metric, clauses = METRICS[name], list[str]()
    own, plain = (metric.statistics(columns[name]) for columns in (steps, open_loop))
    unit, places = metric.difference_unit, 2 if metric.unit == "deg" else 1
    by: dict[str, float | None] = {}
    for statistic, when in _WHEN.items():
        if (value := own[statistic]) is None or (other := plain[statistic]) is None:
            continue
        if sign * np.diff(metric.badness(np.array([other, value])))[0] >= ALIKE[unit]:
            by[statistic] = size = abs(value - other)
            higher = value > other
            beside = f" ({value:z.{places}f} {metric.unit} against {other:z.{places}f})" * (not clauses)
            if name == "eirp_loss_db":  # it is already a difference from open loop
                higher, beside = not higher, ""
            clauses.append(f"{size:.{places}f} {unit} {'higher' if higher else 'lower'} {when}{beside}")
    label = "EIRP" if name == "eirp_loss_db" else metric.label
    return Finding(name, f"{label} is {', and '.join(clauses)}.", by) if clauses else None


def _miss(verdict: Verdict, kind: str) -> Finding:
    wanted, value = verdict.requirement, verdict.value
    metric = METRICS[wanted.metric]
    bound = f"the {kind} of {wanted.bound_in_words} {metric.unit}"
    if value is None or verdict.margin is None or verdict.margin >= 0:
        return Finding(
            wanted.metric, f"{metric.label} misses {bound}: {verdict.note}.", {wanted.statistic: None}, kind
        )
    size, cause = -verdict.margin, f"; {verdict.cause}" * bool(verdict.cause)
    places = max(1, min(ceil(-log10(size)), 12))
    words = (
        f"{metric.label} is {value:z.{places}f} {metric.unit} {_WHEN[wanted.statistic]}, "
        f"which misses {bound} by {size:.{places}f} {metric.difference_unit}{cause}."
    )
    return Finding(wanted.metric, words, {wanted.statistic: size}, kind)
