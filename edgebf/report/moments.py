"""The steps of a pass that the page points to, and those whose values and patterns it has room for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Reals
from edgebf.metrics import METRICS
from edgebf.tracking import TrackResult

Steps = NDArray[np.intp]
_ON_THE_MASK_DEG = 0.05  # an end of the flight this close to the lowest elevation is a rise or a set


@dataclass(frozen=True, eq=False)
class Moments:
    """Places in one result, as indices of its scored steps."""

    result: TrackResult

    @property
    def seconds(self) -> Reals:
        return self.result.steps["seconds"]

    def at(self, seconds: ArrayLike) -> Steps:
        """The first step at or after each time."""
        steps: Steps = np.searchsorted(self.seconds[:-1], np.asarray(seconds) - 1e-6)
        return steps

    @cached_property
    def gaps(self) -> Steps:
        """The first step of each gap. The instant at which a contact ends is still served."""
        steps = self.at(self.result.flown.gaps_s[:, 0])
        return np.where(self.result.muted[steps], steps, np.minimum(steps + 1, len(self.seconds) - 1))

    @cached_property
    def firsts(self) -> Steps:
        """The first step of each contact."""
        return self.at([contact.start_s for contact in self.result.flown.contacts])

    @cached_property
    def worst_handovers(self) -> dict[str, int]:
        """By each of two metrics, the contact after the first whose first step is worst."""
        names = ["sidelobe_db", *["pattern_error_db"] * (not self.result.scenario.beam.optimise)]
        ends_s = [contact.end_s for contact in self.result.flown.contacts]
        own = self.seconds[self.firsts] <= ends_s  # a short contact may fall between two updates
        levels = {name: np.where(own, self.result.steps[name][self.firsts], np.nan)[1:] for name in names}
        return {name: 1 + int(np.nanargmax(x)) for name, x in levels.items() if not np.isnan(x).all()}

    @cached_property
    def outages(self) -> list[tuple[str, float, float]]:
        """Each dropout of feedback and each fault of its receiver: what it is, its start and its end."""
        feedback, flown = self.result.scenario.feedback, self.result.flown
        named = [("No feedback", each.at_s, each.duration_s) for each in feedback.dropouts]
        for fault in feedback.faults:
            part = "The feedback receiver" if fault.probe is None else f"Probe {fault.probe}"
            named.append((f"{part} is {fault.kind}", fault.at_s, fault.duration_s or np.inf))
        starts_s = [flown.culmination_s if at == "culmination" else at for _, at, _ in named]
        return [
            (what, start_s, min(start_s + lasts_s, flown.duration_s))
            for (what, _, lasts_s), start_s in zip(named, starts_s, strict=True)
            if start_s <= flown.duration_s
        ]

    @cached_property
    def worst(self) -> dict[str, int]:
        """The worst step of each metric that has a value."""
        steps = self.result.steps
        return {
            name: int(np.nanargmax(metric.badness(steps[name])))
            for name, metric in METRICS.items()
            if name in steps and not np.isnan(steps[name]).all()
        }

    @cached_property
    def landmarks(self) -> dict[str, int]:
        """The ends of the flight and its highest point, each named for what it is."""
        flown, lowest_deg = self.result.flown, self.result.scenario.min_elevation_deg
        last = len(self.seconds) - 1
        if len(flown.contacts) > 1 or len(flown.gaps_s):
            served = np.flatnonzero(~self.result.muted)
            return {"Start": int(served[0]), "End": int(served[-1])}
        rises, sets = flown.sample([0, flown.duration_s]).elevation_deg < lowest_deg + _ON_THE_MASK_DEG
        highest = int(self.result.steps["elevation_deg"].argmax())
        return {
            "Rise" if rises else "Start": 0,
            **({"Culmination": highest} if 0 < highest < last else {}),
            "Set" if sets else "End": last,
        }

    def kept(self, most: int, among: Steps | None = None) -> Steps:
        """Every worst step and landmark, then events and evenly spaced steps up to `most` in all."""
        among = np.arange(len(self.seconds)) if among is None else among
        if len(among) <= most:
            return among
        judged = (verdict.worst_step for verdict in self.result.verdicts if verdict.worst_step is not None)
        handovers = self.firsts[[*self.worst_handovers.values()]]
        chosen = np.unique(
            [*self.worst.values(), *self.landmarks.values(), *judged, *handovers, *among[[0, -1]]]
        )
        times_s = [*self.result.flown.handovers_s, *(at_s for _, at_s in self.result.failures)]
        times_s += [start_s for _, start_s, _ in self.outages]
        events = np.union1d(self.at(times_s), self.gaps)
        for candidates, share in ((np.intersect1d(events, among), 0.5), (among, 1.0)):
            count = min(max(int(share * (most - len(chosen))), 0), len(candidates))
            chosen = np.union1d(chosen, candidates[np.linspace(0, len(candidates) - 1, count).astype(int)])
        return chosen
