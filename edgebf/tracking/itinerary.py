"""A pass cut into legs of updates, with all that does not depend on the plant or the controller."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array, require_gain
from edgebf.antenna.shaping import Shaper
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.metrics import Aim
from edgebf.orbit import Look, Pass
from edgebf.scenario import Scenario

MOST_UPDATES = 100_000_000
MOST_SCORED_STEPS = 1_000_000
CURRENTS_PER_LEG = 1 << 17  # updates x elements
_ROUNDING = 1e-7  # of a step


@dataclass(frozen=True, eq=False)
class Leg:
    """Consecutive updates, of which some are scored."""

    first: int  # how many updates came before
    seconds: Reals
    boresight: Reals  # where the controller believes the satellite is
    nominal: Phasors  # (1 or updates, P)
    scored: NDArray[np.bool_]
    rows: slice  # where the scored steps stand among the pass's

    def at_scored(self, values: Phasors) -> Phasors:
        """The scored steps' rows of an array that has one for each update, or one for all."""
        return values[self.scored] if len(values) > 1 else values


@dataclass(frozen=True, eq=False)
class Truth:
    """A leg's scored steps."""

    look: Look
    aim: Aim  # its ideal beam points at the true satellite, so that errors of attitude and timing count
    steered: Phasors  # (K, P): the nominal weights, steered to where the controller believes it is


class Itinerary:
    """The updates of one pass. Update `i` comes `i / update_hz` seconds after the rise."""

    def __init__(self, scenario: Scenario, array: Array, flown: Pass) -> None:
        self.scenario, self.array, self.flown = scenario, array, flown
        self._share_scored = scenario.scoring_hz / scenario.update_hz
        self.updates = floor(flown.duration_s * scenario.update_hz + _ROUNDING) + 1
        self.steps = floor((self.updates - 1) * self._share_scored + _ROUNDING) + 1
        for key, count, what, limit in (
            ("update_hz", self.updates, "updates", MOST_UPDATES),
            ("metrics_hz", self.steps, "scored steps", MOST_SCORED_STEPS),
        ):
            if count > limit:
                raise InputError(
                    f"{scenario.source}: {key}: this pass would take {count:,} {what} and the limit is "
                    f"{limit:,}; lower {key} or set duration_s"
                )
        require_gain(array, flown.sample(np.linspace(0, flown.duration_s, 501)).target, scenario.source)
        self._shaper = Shaper(scenario, array, flown)

    @property
    def culmination_s(self) -> float:
        """From the rise to the highest point."""
        return (self.flown.culmination - self.flown.aos).total_seconds()

    def legs(self) -> Iterator[Leg]:
        """The whole pass, a bounded piece at a time."""
        at_once, done = min(max(CURRENTS_PER_LEG // self.array.elements, 64), 8192), 0
        for first in range(0, self.updates, at_once):
            updates = np.arange(first - 1, min(first + at_once, self.updates))
            ticks = np.floor(updates * self._share_scored + _ROUNDING)
            seconds, scored = updates[1:] / self.scenario.update_hz, (np.diff(ticks) > 0) | (updates[1:] == 0)
            rows = slice(done, done := done + int(scored.sum()))
            boresight = self.flown.sample(seconds).boresight
            yield Leg(first, seconds, boresight, self._shaper.weights(seconds), scored, rows)

    def truth(self, leg: Leg) -> Truth:
        """The line of sight at a leg's scored steps, and what they are scored against."""
        seconds, beam = leg.seconds[leg.scored], self.scenario.beam
        look, later = self.flown.sample(seconds), self.flown.sample(seconds + 1 / self.scenario.update_hz)
        dark = {}
        if beam.nulls:
            dark["null_depth_db"] = self._shaper.nulls(seconds)
        if beam.geo_keep_out:
            dark["geo_arc_db"] = self._shaper.keep_out
        pairs = {name: (found.directions, found.active) for name, found in dark.items()}
        nominal = leg.at_scored(leg.nominal)
        steered = ideal = self.array.steer(look.target) * nominal
        if not np.array_equal(look.target, look.boresight):
            steered = self.array.steer(look.boresight) * nominal
        return Truth(look, Aim(ideal, look.target, later.target, pairs), steered)
