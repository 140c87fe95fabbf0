"""The networks that could fly, and the one of them that serves a scenario best."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.progress import Progress
from edgebf.calibration.predict.error_budget import ErrorBudget
from edgebf.calibration.predict.predictor import Prediction, Predictor
from edgebf.calibration.train.goals import Goals
from edgebf.calibration.train.learn import Learner
from edgebf.calibration.train.limits import Bound
from edgebf.calibration.train.objective import Chain, PatternError
from edgebf.calibration.train.trainer import blank_network, with_weights
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.network import hidden_layer, output

BORESIGHTS = 600  # to train on, and half as many again for an optimised beam
SCAN_BEAMS = 250  # at which the scan range is predicted
RETRIES = 2  # with a lower aim, for a limit that is narrowly missed


class Candidate(NamedTuple):
    """A network, what it was trained on, and its metrics along the pass."""

    trained_on: str
    network: Network
    predicted: Prediction


class Selection:
    """Trains candidates in order of preference. Their rivals are open loop and per-element calibration."""

    def __init__(self, predictor: Predictor, neurons: int, progress: Progress) -> None:
        self._predictor, self._problem, self._progress = predictor, predictor.problem, progress
        problem, optimised = self._problem, self._problem.design.optimised
        self.beams, emphasis = problem.for_training(BORESIGHTS * 3 // 2 if optimised else BORESIGHTS)
        self.learner = Learner(predictor, self.beams, emphasis, progress)
        self._blank = blank_network(problem.array.elements, neurons, problem.scan_deg, optimised)
        self._hidden = hidden_layer(self._blank, self.beams.boresights)

    @cached_property
    def per_element(self) -> Network:
        """With the same neurons as the others, but no weight on any."""
        return replace(self._blank, bias=self.learner.like_the_ideal(self._hidden[:, :1])[0])

    @cached_property
    def _rivals(self) -> list[Prediction]:
        return self._predictor.along_pass([None, self.per_element])

    @property
    def open_loop(self) -> Prediction:
        """Along the pass."""
        return self._rivals[0]

    @cached_property
    def goals(self) -> Goals:
        """What the candidates are held to."""
        open_loop, per_element = self._rivals
        return Goals(self._problem, open_loop, per_element, self._predictor.perfect())

    def best(self) -> Candidate:
        """The first candidate that keeps every limit and trails no rival, or else the one that comes nearest.

        Where the readings leave the coupling open, a candidate that could well do harm is passed over.
        """
        tried = []
        for candidate in self._candidates():
            risky = self._predictor.others and candidate.network is not self._blank
            if risky and self.goals.may_harm(candidate.predicted):
                continue
            tried.append((self.goals.shortfall(candidate.predicted), candidate))
            if not any(tried[-1][0]):
                break
        return min(tried, key=lambda each: each[0])[1]

    def uncertainty(self, network: Network, budget: ErrorBudget) -> float:
        """The mean squared error that a network leaves in one current.

        An optimised beam is meant to differ from the ideal one, so there only the model's error counts.
        """
        problem, error = self._problem, budget.model_error
        if not problem.beam.optimise:
            beams = problem.over_scan_range(SCAN_BEAMS)
            chain = Chain(self._predictor.model, beams, problem.drive_limit)
            error += chain.cost(output(network, beams.boresights), [PatternError(chain)])[0].mean()
        return float(np.mean(np.abs(problem.design.nominal) ** 2) * max(error, 0.0))

    def _candidates(self) -> Iterator[Candidate]:
        faithful, limits = self.learner.like_the_ideal(self._hidden), self.goals.bounds()
        if self._problem.beam.optimise:
            yield self._within("most EIRP", limits, faithful, optimise=True)
        yield (plain := self._predicted("pattern error", with_weights(self._blank, faithful)))
        limits += self.goals.against(self.goals.harms_db(plain.predicted))
        yield self._within("requirements", limits, faithful, optimise=False)
        yield Candidate("per element", self.per_element, self._rivals[1])
        yield self._predicted("nothing", self._blank)

    def _within(self, name: str, limits: list[Bound], weights: Phasors, optimise: bool) -> Candidate:
        """Train on the limits, and again on tighter ones for as long as that shrinks what is missed."""
        tried = []
        for attempt in range(1 + RETRIES):
            weights = self.learner.within(limits, self._hidden, weights, optimise, again=attempt > 0)
            candidate = self._predicted(name, with_weights(self._blank, weights))
            limits, missed_db = self.goals.revised(limits, candidate.predicted)
            tried.append((self.goals.shortfall(candidate.predicted)[:3], missed_db, candidate))
            if not missed_db or (attempt and missed_db > 0.8 * tried[-2][1]):
                break
        return min(tried, key=lambda each: each[:2])[2]

    def _predicted(self, name: str, network: Network) -> Candidate:
        self._progress("Predicting", 0.0)
        return Candidate(name, network, self._predictor.along_pass([network])[0])
