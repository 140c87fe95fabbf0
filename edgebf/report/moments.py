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
        chosen = np.unique([*self.worst.values(), *self.landmarks.values(), *judged, among[0], among[-1]])
        times_s = [*self.result.flown.handovers_s, *(at_s for _, at_s in self.result.failures)]
        events = np.union1d(self.at(times_s), self.gaps)
        for candidates, share in ((np.intersect1d(events, among), 0.5), (among, 1.0)):
            count = min(max(int(share * (most - len(chosen))), 0), len(candidates))
            chosen = np.union1d(chosen, candidates[np.linspace(0, len(candidates) - 1, count).astype(int)])
        return chosen
