"""The networks that could fly, and the one of them that serves a scenario best."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import SHARES, in_parallel
from edgebf.base.progress import Progress
from edgebf.calibration.fit.unit import FittedUnit, band_gains
from edgebf.calibration.predict.error_budget import ErrorBudget
from edgebf.calibration.predict.predictor import Predictions, Predictor, along_pass
from edgebf.calibration.problem import Problem
from edgebf.calibration.train.goals import Goals
from edgebf.calibration.train.learn import MEETING, OPTIMISING, Learner, Lesson, Pace
from edgebf.calibration.train.limits import Bound
from edgebf.calibration.train.objective import Chain, PatternError
from edgebf.calibration.train.trainer import blank_network, with_weights
from edgebf.firmware_model.condition import Condition, corners
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.network import hidden_layer, output

BORESIGHTS = 600  # to train on; half as many again for an optimised beam; twice that over an envelope
MIDDLE_DRIVE_DB = 3.0  # below the highest drive, where half the power is
COMPRESSION_STEP_DB = 2.0
SCAN_BEAMS = 250  # at which the scan range is predicted
RETRIES = 2  # with a lower aim, for a limit that is narrowly missed


class Candidate(NamedTuple):
    """A network, what it was trained on, and its metrics along the pass."""

    trained_on: str
    network: Network
    predicted: Predictions


class Hand(NamedTuple):
    """One polarisation's learner, and the hidden layer at its beams."""

    learner: Learner
    hidden: Reals


class Selection:
    """Trains candidates in order of preference. Their rivals are open loop and per-element calibration.

    Long training is `shared` among the cores, even at one operating point. An optimised beam's always is.
    """

    def __init__(self, problem: Problem, unit: FittedUnit, progress: Progress, shared: bool = False) -> None:
        self.problem, self._progress, self.unit = problem, progress, unit
        envelope, optimised = problem.design.envelope, problem.design.optimised
        table = unit.channel_table(envelope) if envelope else None
        self._table = table
        self._blank = self._blank_network()
        trained, judged = _operating_points(problem, unit)
        self.predictors = [self._predictor(point) for point in judged]
        """At the middle of the envelope and then its corners, or at the only operating point."""
        self._count = BORESIGHTS * (3 if optimised else 2) * (2 if len(trained) > 1 else 1) // 2
        self._trained = trained * (SHARES if (shared or optimised) and len(trained) == 1 else 1)

    def _blank_network(self) -> Network:
        problem, design = self.problem, self.problem.design
        outputs = design.hands * problem.array.elements
        return blank_network(outputs, problem.neurons(), problem.scan_deg, design.optimised, self._table)

    @cached_property
    def hands(self) -> list[Hand]:
        """What each polarisation's weights are trained on. Each point takes its share of the boresights."""
        found = []
        for polarisation in dict.fromkeys(each.problem.condition.polarisation for each in self.predictors):
            points = [replace(point, polarisation=polarisation) for point in self._trained]
            lessons = in_parallel(self._lesson, range(len(points)), points)
            layers = [
                hidden_layer(self._blank, x.chain.beams.boresights, at)
                for x, at in zip(lessons, points, strict=True)
            ]
            found.append(Hand(Learner(lessons, self._progress), np.concatenate(layers)))
        return found

    def _lesson(self, k: int, point: Condition) -> Lesson:
        predictor = self._predictor(point)
        beams, emphasis = predictor.problem.for_training(self._count, slice(k, None, len(self._trained)))
        return Lesson(predictor, beams, emphasis, band_gains(self._table, point.frequency_hz))

    def _like_the_ideal(self, neurons: int | None = None) -> Phasors:
        """Weights (1 + N, H P), on all the neurons or on so many."""
        some = slice(None if neurons is None else 1 + neurons)
        return np.hstack([learner.like_the_ideal(hidden[:, some]) for learner, hidden in self.hands])

    def _predictor(self, point: Condition) -> Predictor:
        return Predictor.nominal(self.problem.at(point), self.unit.at(point, self.problem.design.envelope))

    def _with_compression(self, network: Network) -> Network:
        """The same, knowing how much more the drive must change than the level, to undo the coldest drift."""
        if not ((table := network.channels) and table.envelope.heat_scale_c):
            return network
        top, beams = self.problem.reference, self.hands[0].learner.lessons[0].chain.beams
        gains, levels_db = band_gains(table, top.frequency_hz), []
        for lower_db in (0.0, COMPRESSION_STEP_DB):
            point = replace(top, backoff_db=top.backoff_db + lower_db)
            chain = Chain(self.unit.at(point).model, beams, self.problem.drive_limit, gains)
            fields = chain.signals(output(network, beams.boresights, point)).field * chain.aim
            levels_db.append(np.median(20 * np.log10(np.abs(fields))) - lower_db)
        stretch = COMPRESSION_STEP_DB / max(levels_db[0] - levels_db[1], COMPRESSION_STEP_DB / 4)
        return replace(network, channels=replace(table, compression=float(stretch - 1)))

    @cached_property
    def per_element(self) -> Network:
        """With the same neurons as the others, but no weight on any."""
        return self._with_compression(replace(self._blank, bias=self._like_the_ideal(0)[0]))

    @cached_property
    def _rivals(self) -> list[Predictions]:
        return along_pass(self.predictors, [None, self.per_element])

    @property
    def open_loop(self) -> Predictions:
        """Along the pass."""
        return self._rivals[0]

    @cached_property
    def goals(self) -> Goals:
        """What the candidates are held to."""
        open_loop, per_element = self._rivals
        points = [each.problem.condition for each in self.predictors]
        perfect = Predictions(dict(zip(points, in_parallel(Predictor.perfect, self.predictors), strict=True)))
        return Goals(self.problem, open_loop, per_element, perfect)

    def best(self) -> Candidate:
        """The first candidate that keeps every limit and trails no rival, or else the one that comes nearest.

        Where the readings leave the coupling open, a candidate that could well do harm is passed over.
        """
        tried = []
        for candidate in self._candidates():
            risky = self.predictors[0].others and candidate.network is not self._blank
            if risky and self.goals.may_harm(candidate.predicted):
                continue
            tried.append((self.goals.shortfall(candidate.predicted), candidate))
            if not any(tried[-1][0]):
                break
        return min(tried, key=lambda each: each[0])[1]

    def at_reference_alone(self, network: Network) -> Network:
        """What that network would be from mid-band, the highest drive and room temperature alone."""
        assert network.channels
        neurons, found = self.problem.neurons(), []
        for polarisation in network.channels.envelope.polarisation or [self.problem.reference.polarisation]:
            predictor = self._predictor(replace(self.problem.reference, polarisation=polarisation))
            beams, emphasis = predictor.problem.for_training(BORESIGHTS * 3 // 2)
            learner = Learner([Lesson(predictor, beams, emphasis)], self._progress)
            found.append(
                learner.like_the_ideal(hidden := hidden_layer(network, beams.boresights)[:, : 1 + neurons])
            )
            if self.problem.beam.optimise:
                found[-1] = learner.within(self.goals.bounds(), hidden, found[-1], OPTIMISING)
        table = replace(network.channels, terms=0 * network.channels.terms)
        ungated = np.pad(np.hstack(found), ((0, len(network.variances) - neurons), (0, 0)))
        return replace(with_weights(network, ungated), channels=table)

    def uncertainty(self, network: Network, budget: ErrorBudget) -> float:
        """The mean squared error that a network leaves in one current.

        An optimised beam is meant to differ from the ideal one, so there only the model's error counts.
        """
        problem, error = self.problem, budget.model_error
        if not problem.beam.optimise:
            first = self.predictors[0]
            beams, point = first.problem.over_scan_range(SCAN_BEAMS), first.problem.condition
            chain = Chain(
                first.model, beams, problem.drive_limit, band_gains(network.channels, point.frequency_hz)
            )
            error += chain.cost(output(network, beams.boresights, point), [PatternError(chain)])[0].mean()
        return float(np.mean(np.abs(problem.design.nominal) ** 2) * max(error, 0.0))

    def _candidates(self) -> Iterator[Candidate]:
        faithful, limits = self._like_the_ideal(), self.goals.bounds()
        if self.problem.beam.optimise:
            yield self._within("most EIRP", limits, faithful, OPTIMISING)
        yield (plain := self._predicted("pattern error", with_weights(self._blank, faithful)))
        limits += self.goals.against(self.goals.harms_db(plain.predicted))
        yield self._within("requirements", limits, faithful, MEETING)
        yield Candidate("per element", self.per_element, self._rivals[1])
        yield self._predicted("nothing", self._blank)

    def _within(self, name: str, limits: list[Bound], weights: Phasors, pace: Pace) -> Candidate:
        """Train on the limits, and again on tighter ones for as long as that shrinks what is missed."""
        tried = []
        for attempt in range(1 + RETRIES):
            weights = self._trained_within(limits, weights, pace)
            pace = pace.dearer
            candidate = self._predicted(name, with_weights(self._blank, weights))
            limits, missed_db = self.goals.revised(limits, candidate.predicted)
            tried.append((self.goals.shortfall(candidate.predicted)[:3], missed_db, candidate))
            if not missed_db or (attempt and missed_db > 0.8 * tried[-2][1]):
                break
        return min(tried, key=lambda each: each[:2])[2]

    def _trained_within(self, limits: list[Bound], weights: Phasors, pace: Pace) -> Phasors:
        each = zip(self.hands, np.hsplit(weights, len(self.hands)), strict=True)
        return np.hstack([hand.learner.within(limits, hand.hidden, own, pace) for hand, own in each])

    def _predicted(self, name: str, network: Network) -> Candidate:
        self._progress("Predicting", 0.0)
        network = network if network is self._blank else self._with_compression(network)
        return Candidate(name, network, along_pass(self.predictors, [network])[0])


def _operating_points(problem: Problem, unit: FittedUnit) -> tuple[list[Condition], list[Condition]]:
    """Those to train at, from the reference on, and those to predict at. Each is at a fitted frequency."""
    if not (envelope := problem.design.envelope):
        return [problem.condition], [problem.condition]
    (least, most), hertz = envelope.backoff_db, unit.frequencies_hz
    drives = dict.fromkeys([least, min(least + MIDDLE_DRIVE_DB, most), most])
    trained = [replace(problem.point(each), backoff_db=db) for db in drives for each in hertz.tolist()]
    judged = [
        replace(
            x,
            frequency_hz=float(hertz[np.abs(hertz - x.frequency_hz).argmin()]),
            polarisation=x.polarisation or problem.condition.polarisation,
        )
        for x in corners(envelope)
    ]
    return trained, judged
