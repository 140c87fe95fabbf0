"""Training that starts from a network for nearly the same hardware: a sibling's, or a sound unit's."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.progress import Progress
from edgebf.calibration.fit.unit import FittedUnit, band_gains
from edgebf.calibration.predict.predictor import Predictions, along_pass
from edgebf.calibration.problem import Problem
from edgebf.calibration.train.learn import MEETING, OPTIMISING, Lesson, Pace
from edgebf.calibration.train.objective import Chain
from edgebf.calibration.train.selection import Candidate, Selection
from edgebf.calibration.train.trainer import RIDGE, with_weights
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.network import output

# Between siblings only the weak channels' want of drive is left to train, and that is smooth over the sky.
TRIMMING = Pace(((*OPTIMISING.stages[-1][:2], 80),), True, rank=20)
TRIMMING_BORESIGHTS = 400
REPAIR_LOSS_DB = 0.9  # of EIRP, that making up for failed channels may cost


class Adjustment(Selection):
    """Moves a network, which was trained for the unit `before`, to another."""

    def __init__(
        self, problem: Problem, unit: FittedUnit, progress: Progress, network: Network, before: FittedUnit
    ) -> None:
        self._network, self._before = network, before
        self._repair = bool({*unit.failed} - {*before.failed})
        super().__init__(problem, unit, progress)
        if problem.beam.optimise and not self._repair:
            hertz, drives = (
                sorted({getattr(x, name) for x in self._trained}) for name in ("frequency_hz", "backoff_db")
            )
            kept = hertz[0], self._trained[0].frequency_hz, hertz[-1]
            self._trained = [
                x for x in self._trained if x.frequency_hz in kept and x.backoff_db not in drives[1:-1]
            ]
            self._count, envelope = TRIMMING_BORESIGHTS, problem.design.envelope
            # One candidate is expected, so it is judged at once as it will be reported.
            self.predictors = [x.cautious(unit.at(x.problem.condition, envelope)) for x in self.predictors]

    def _blank_network(self) -> Network:
        own = self._network
        return Network(0 * own.weights, 0 * own.bias, own.centres, own.variances, channels=self._table)

    @cached_property
    def _rivals(self) -> list[Predictions]:
        if not self.problem.beam.optimise:
            return super()._rivals
        return 2 * along_pass(self.predictors, [None])  # the first network has beaten per-element calibration

    def _lesson(self, k: int, point: Condition) -> Lesson:
        lesson = super()._lesson(k, point)
        if self._repair:
            chain, correction = self._as_before(lesson, point)
            lesson.floor = np.abs(chain.signals(correction).field) * chain.aim * 10 ** (-REPAIR_LOSS_DB / 20)
        return lesson

    def _as_before(self, lesson: Lesson, point: Condition) -> tuple[Chain, Phasors]:
        """A lesson's beams on the earlier unit, and its network's corrections."""
        beams, gains = lesson.chain.beams, band_gains(self._network.channels, point.frequency_hz)
        chain = Chain(self._before.at(point).model, beams, self.problem.drive_limit, gains)
        return chain, output(self._network, beams.boresights, point)

    @cached_property
    def _moved(self) -> Phasors:
        """Weights (1 + N, H P) for the same output of each channel as before, and none of a failed one."""
        first, found = np.vstack([self._network.bias, self._network.weights.T]), []
        for (learner, hidden), own in zip(self.hands, np.hsplit(first, len(self.hands)), strict=True):
            nominal, factors = np.concatenate([x.chain.beams.nominal for x in learner.lessons]), []
            for lesson, point in zip(learner.lessons, self._trained, strict=True):
                was, now = (
                    unit.at(point).model.gains * band_gains(table, point.frequency_hz)
                    for unit, table in ((self._before, self._network.channels), (self.unit, self._table))
                )
                factor = np.divide(was, now, out=np.zeros_like(now), where=now != 0)
                factors.append(
                    np.tile(factor * np.exp(-1j * np.angle(factor.sum())), (len(lesson.emphasis), 1))
                )
            factor = np.concatenate(factors)
            scaled = own * factor.mean(axis=0)
            rest = factor * (nominal + hidden @ own) - nominal - hidden @ scaled
            gram = hidden.T @ hidden + 100 * RIDGE * len(hidden) * np.eye(hidden.shape[1])
            found.append(scaled + np.linalg.solve(gram, hidden.T @ rest))
        return np.hstack(found)

    def _predicted(self, name: str, network: Network) -> Candidate:
        if network is not self._blank and (failed := self.unit.failed):  # one may still send a little
            weights = np.vstack([network.bias, network.weights.T])
            off = np.isin(np.arange(weights.shape[1]) % network.elements, failed)
            network = with_weights(network, np.where(off, self._moved, weights))
        return super()._predicted(name, network)

    def _candidates(self) -> Iterator[Candidate]:
        limits = self.goals.bounds(taper=self._repair)
        if self.problem.beam.optimise:
            pace = OPTIMISING._replace(stages=OPTIMISING.stages[1:]) if self._repair else TRIMMING
            yield self._within("most EIRP", limits, self._moved, pace)
        elif self._repair:
            yield self._within("requirements", limits, self._like_the_ideal(), MEETING)
        yield from super()._candidates()
