"""The networks that could fly, and the one of them that serves a scenario best."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.progress import Progress
from edgebf.calibration.goals import bounds, misses_db, shortfall, tightened
from edgebf.calibration.learn import Learner
from edgebf.calibration.limits import Bound
from edgebf.calibration.predict import Predictor
from edgebf.calibration.train import blank_network, hidden_layer, with_weights
from edgebf.firmware_model.design import Network
from edgebf.metrics import Columns

BORESIGHTS = 600  # to train on, and half as many again for an optimised beam
PASS_STEPS = 1000  # at which a pass is predicted
RETRIES = 2  # with a lower aim, for a limit that is narrowly missed


class Candidate(NamedTuple):
    """A network, what it was trained on, and its metrics along the pass."""

    trained_on: str
    network: Network
    predicted: Columns


class Choice:
    """Trains candidates in order of preference. Their rivals are open loop and per-element calibration."""

    def __init__(self, predictor: Predictor, neurons: int, progress: Progress) -> None:
        self._predictor, self._mission, self._progress = predictor, predictor.mission, progress
        mission, optimised = self._mission, self._mission.design.optimised
        self.beams, emphasis = mission.for_training(BORESIGHTS * 3 // 2 if optimised else BORESIGHTS)
        self.learner = Learner(predictor, self.beams, emphasis, progress)
        self._blank = blank_network(mission.array.elements, neurons, mission.scan_deg, optimised)
        self._hidden = hidden_layer(self._blank, self.beams.boresights)
        self.along_pass = self._mission.along_pass(PASS_STEPS)

    @cached_property
    def per_element(self) -> Network:
        """With the same neurons as the others, but no weight on any."""
        return replace(self._blank, bias=self.learner.like_the_ideal(self._hidden[:, :1])[0])

    @cached_property
    def _rivals(self) -> list[Columns]:
        return self._predictor.predict(self.along_pass, [self.per_element, None])

    @property
    def open_loop(self) -> Columns:
        """Open loop's metrics along the pass."""
        return self._rivals[-1]

    @cached_property
    def limits(self) -> list[Bound]:
        """The levels to train for."""
        return bounds(self._mission.scenario, self._rivals)

    def best(self) -> Candidate:
        """The first candidate that meets the requirements and trails no rival on them.

        If none does, it is the one that misses fewest, and then trails least.
        """
        # No sidelobe does harm that open loop has too, or that the taper itself was chosen with.
        harmless_db = np.fmax(
            self.open_loop["sidelobe_db"], self._predictor.ideal_sidelobes_db(self.along_pass)
        )
        tried = []
        for candidate in self._candidates():
            behind = shortfall(self._mission.scenario, candidate.predicted, self._rivals, harmless_db)
            tried.append((behind, candidate))
            if behind == (0, 0):
                break
        return min(tried, key=lambda each: each[0])[1]

    def _candidates(self) -> Iterator[Candidate]:
        faithful = self.learner.like_the_ideal(self._hidden)
        if self._mission.scenario.beam.optimise:
            yield self._within("most EIRP", faithful, optimise=True)
        yield self._predicted("pattern error", with_weights(self._blank, faithful))
        if len(self._blank.variances):  # without neurons, the network is its own rival
            yield self._within("requirements", faithful, optimise=False)
        yield self._predicted("per element", self.per_element)
        yield self._predicted("nothing", self._blank)

    def _within(self, name: str, weights: Phasors, optimise: bool) -> Candidate:
        """Train on the limits, and again on tighter ones for as long as that shrinks what is missed."""
        limits, tried = self.limits, []
        for attempt in range(1 + RETRIES):
            weights = self.learner.within(limits, self._hidden, weights, optimise, again=attempt > 0)
            candidate = self._predicted(name, with_weights(self._blank, weights))
            misses = misses_db(self._mission.scenario, candidate.predicted)
            tried.append((sum(misses.values()), candidate))
            if not misses or (attempt and tried[-1][0] > 0.8 * tried[-2][0]):
                break
            limits = tightened(limits, misses)
        return min(tried, key=lambda each: each[0])[1]

    def _predicted(self, name: str, network: Network) -> Candidate:
        self._progress("Predicting", 0.0)
        return Candidate(name, network, self._predictor.predict(self.along_pass, [network])[0])
