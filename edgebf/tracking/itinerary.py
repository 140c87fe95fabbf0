"""A pass cut into legs of updates, with all that does not depend on the plant or the controller."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import floor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array, require_gain
from edgebf.antenna.build import array_at, build_shaper
from edgebf.antenna.shaping import Shaper
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.orbit import Pass
from edgebf.plant import Plant
from edgebf.scenario import Scenario
from edgebf.scenario.values import Moment

MOST_UPDATES = 100_000_000
MOST_SCORED_STEPS = 1_000_000
CURRENTS_PER_LEG = 1 << 17  # updates x elements
_ROUNDING = 1e-7  # of a step
_INTO_A_GAP_S = 1e-5  # a gap's first instant still belongs to the satellite before it


@dataclass(frozen=True, eq=False)
class Leg:
    """Consecutive updates in which a satellite is served. Some of them are scored."""

    share_done: tuple[float, float]  # of the pass, at the leg's start and end
    seconds: Reals
    boresight: Reals  # where the controller believes the satellite is
    nominal: Phasors  # (1 or updates, P)
    nulls: Reals  # (updates, M, 3): where the controller takes the nulls to be
    scored: NDArray[np.bool_]  # all, if there is anything to judge
    written: NDArray[np.bool_]  # of the scored updates, those that are steps of the result
    rows: NDArray[np.intp]  # where those stand among the pass's steps
    changes: dict[str, Any]  # of channel and power, by the field of `Condition`
    shaper: Shaper  # at its frequency

    def plant(self, unit: Plant) -> Plant:
        """A unit at this leg's channel and power."""
        return unit.at(replace(unit.condition, **self.changes))

    def at_scored(self, values: NDArray[Any]) -> NDArray[Any]:
        """The scored updates' rows of an array that has one for each update, or one for all."""
        return values[self.scored] if len(values) > 1 else values


class Itinerary:
    """The updates of one pass. Update `i` comes `i / update_hz` seconds after the start.

    The result has a step at `metrics_hz`, and also where the beam is likely to be at its worst: first after
    each handover, retuning, failure and loss of feedback. Every gap in coverage has a step too.
    """

    def __init__(self, scenario: Scenario, array: Array, flown: Pass) -> None:
        self.scenario, self.array, self.flown = scenario, array, flown
        self.ticks = floor(flown.duration_s * scenario.update_hz + _ROUNDING) + 1
        self._refuse_past("update_hz", self.ticks, "updates", MOST_UPDATES)
        self.seconds = self._scored_seconds()
        """The time of each scored step."""
        self.look = flown.sample(self.seconds)
        """The line of sight at each."""
        if not self.look.served.any():
            raise InputError(f"{scenario.source}: update_hz: no update falls within a contact; raise it")
        outline = flown.sample(flown.outline_s)
        require_gain(array, outline.target[outline.served], scenario.source)
        self.shaper = build_shaper(scenario, array, flown)
        self._shapers = {scenario.frequency_hz: self.shaper}

    def legs(self) -> Iterator[Leg]:
        """The whole pass but its gaps, a bounded piece at a time."""
        at_once = min(max(CURRENTS_PER_LEG // self.array.elements, 64), 8192)
        firsts = np.union1d(np.arange(0, self.ticks, at_once), self._updates_at(self._changes_s())).astype(
            int
        )
        for first, end in pairwise([*firsts.tolist(), self.ticks]):
            seconds = np.arange(first, end) / self.scenario.update_hz
            look = self.flown.sample(seconds)
            seconds, boresight = seconds[look.served], look.boresight[look.served]
            if not len(seconds):
                continue
            rows = np.minimum(np.searchsorted(self.seconds, seconds), len(self.seconds) - 1)
            written = self.seconds[rows] == seconds
            scored = written | bool(self.scenario.all_requirements)
            changes, shaper = self.operating(float(seconds[0]))
            nominal = shaper.weights(seconds, boresight)
            share_done = first / self.ticks, end / self.ticks
            nulls = np.empty((len(seconds), 0, 3))
            if self.scenario.beam.nulls:
                nulls = shaper.believed(seconds, boresight)
            yield Leg(
                share_done,
                seconds,
                boresight,
                nominal,
                nulls,
                scored,
                written[scored],
                rows[written],
                changes,
                shaper,
            )

    def operating(self, seconds: float) -> tuple[dict[str, Any], Shaper]:
        """The changes of channel and power that hold at a time, and the shaper for that channel."""
        schedule, changes = self.flown.tracks.schedule, {}
        if schedule:
            row = schedule.rows(self.flown.times_s(seconds))[0]
            changes = {name: values[row].item() for name, values in schedule.columns.items()}
        return changes, self._shaper_at(changes.get("frequency_hz", self.scenario.frequency_hz))

    def _shaper_at(self, frequency_hz: float) -> Shaper:
        if frequency_hz not in self._shapers:
            there = self.scenario.replace({"frequency_hz": frequency_hz})
            array = array_at(self.scenario, self.array, there.condition)
            self._shapers[frequency_hz] = build_shaper(there, array, self.flown)
        return self._shapers[frequency_hz]

    def _changes_s(self) -> Reals:
        """When the channel or the power changes."""
        schedule = self.flown.tracks.schedule
        return schedule.times_s - self.flown.times_s(0.0) - _INTO_A_GAP_S / 2 if schedule else np.empty(0)

    def _updates_at(self, seconds: Reals) -> Reals:
        """The number of the first update from each time on, if the pass has one."""
        updates = np.ceil(seconds * self.scenario.update_hz - _ROUNDING) + 0.0
        return np.asarray(updates[(updates >= 0) & (updates < self.ticks)])

    def _scored_seconds(self) -> Reals:
        scenario, gaps_s = self.scenario, self.flown.gaps_s
        share = scenario.scoring_hz / scenario.update_hz
        steps = floor((self.ticks - 1) * share + _ROUNDING) + 1
        self._refuse_past("metrics_hz", steps, "scored steps", MOST_SCORED_STEPS)
        regular = np.maximum(np.ceil((np.arange(steps) - _ROUNDING) / share), 0)
        events_s = [
            *(contact.start_s for contact in self.flown.contacts),
            *(gaps_s[:, 0] + _INTO_A_GAP_S),
            *(self._when(failure.at_s) for failure in scenario.impairments.failures),
            *(self._when(dropout.at_s) + dropout.duration_s for dropout in scenario.feedback.dropouts),
        ]
        updates = np.union1d(regular, self._updates_at(np.append(events_s, self._changes_s())))
        seconds = updates[updates < self.ticks] / scenario.update_hz
        first, last = (
            np.searchsorted(seconds, edge) for edge in (gaps_s + np.array([1, -1]) * _INTO_A_GAP_S).T
        )
        return np.union1d(seconds, gaps_s[first >= last].mean(axis=1))

    def _when(self, moment: Moment) -> float:
        return self.flown.culmination_s if moment == "culmination" else moment

    def _refuse_past(self, key: str, count: int, what: str, limit: int) -> None:
        if count > limit:
            raise InputError(
                f"{self.scenario.source}: {key}: this pass would take {count:,} {what} and the limit is "
                f"{limit:,}; lower {key} or set duration_s"
            )
