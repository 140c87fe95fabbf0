"""Training that starts from a network for nearly the same hardware: a sibling's, or a sound unit's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress
from edgebf.calibration.fit.unit import FittedUnit, band_gains
from edgebf.calibration.predict.predictor import Predictions, along_pass
from edgebf.calibration.problem import Problem
from edgebf.calibration.train.goals import LOBES
from edgebf.calibration.train.learn import OPTIMISING, Lesson, Pace
from edgebf.calibration.train.limits import Bound
from edgebf.calibration.train.objective import Chain
from edgebf.calibration.train.selection import Candidate, Selection
from edgebf.calibration.train.trainer import RIDGE, with_weights
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.network import output

# Between siblings only the weak channels' want of drive is left to train, and that is smooth over the sky.
TRIMMING = Pace(((*OPTIMISING.stages[-1][:2], 80),), True, rank=20)
TRIMMING_BORESIGHTS = 400
REPAIRING, REPAIRING_A_TAPER = (  # which stays near its start, and so settles sooner
    Pace(tuple((*stage[:2], steps) for stage in OPTIMISING.stages[1:]), True) for steps in (120, 50)
)
REPAIR_LOSS_DB, HARDEST_LOSS_DB = 1.0, 2.5  # of EIRP, that failed channels may cost the median beam, and any
EIRP_A_DB = (0.15, 0.7, 1.4)  # the least, the usual and the most that a dB off the lobes costs
FIRST_EASING_DB, NEAR_ENOUGH_DB, REPAIR_ROUNDS = 3.5, 0.12, 4


class Adjustment(Selection):
    """Moves a network, which was trained for the unit `before`, to another."""

    def __init__(
        self, problem: Problem, unit: FittedUnit, progress: Progress, network: Network, before: FittedUnit
    ) -> None:
        self._network, self._before = network, before
        self._repair = bool({*unit.failed} - {*before.failed})
        super().__init__(problem, unit, progress, shared=self._repair)
        if problem.beam.optimise and not self._repair:
            hertz, drives = (
                sorted({getattr(x, name) for x in self._trained}) for name in ("frequency_hz", "backoff_db")
            )
            kept = hertz[0], self._trained[0].frequency_hz, hertz[-1]
            self._trained = [
                x for x in self._trained if x.frequency_hz in kept and x.backoff_db not in drives[1:-1]
            ]
            self._count, envelope = TRIMMING_BORESIGHTS, problem.design.envelope
            # One candidate is expected, so it is judged at once as reported, but for the feedback's settling.
            wary = [x.cautious(unit.at(x.problem.condition, envelope)) for x in self.predictors]
            self.predictors = [replace(x, budget=replace(x.budget, lag=0.0)) for x in wary]

    def _blank_network(self) -> Network:
        own = self._network
        return Network(0 * own.weights, 0 * own.bias, own.centres, own.variances, channels=self._table)

    @cached_property
    def _rivals(self) -> list[Predictions]:
        if not self.problem.beam.optimise:
            return super()._rivals
        return 2 * along_pass(self.predictors, [None])  # the first network has beaten per-element calibration

    @cached_property
    def _fields_before(self) -> dict[Lesson, Reals]:
        """Towards each lesson's boresights, from the earlier unit and its network."""
        found = {}
        for lesson in (lesson for hand in self.hands for lesson in hand.learner.lessons):
            beams, point = lesson.chain.beams, lesson.point
            gains = band_gains(self._network.channels, point.frequency_hz)
            chain = Chain(self._before.at(point).model, beams, self.problem.drive_limit, gains)
            found[lesson] = (
                np.abs(chain.signals(output(self._network, beams.boresights, point)).field) * chain.aim
            )
        return found

    def _allow(self, loss_db: float) -> None:
        for lesson, fields in self._fields_before.items():
            lesson.floor = fields * 10 ** (-loss_db / 20)

    def _loss_db(self, weights: Phasors) -> float:
        """Of the median beam's EIRP, over the scan range."""
        network, shares = with_weights(self._blank, weights), []
        for lesson, before in self._fields_before.items():
            chain, inside = lesson.chain, lesson.emphasis == lesson.emphasis.max()
            fields = chain.signals(output(network, chain.beams.boresights, lesson.point)).field * chain.aim
            shares.append((before / np.abs(fields))[inside])
        return float(20 * np.log10(np.median(np.concatenate(shares))))

    def _keep_the_taper(self) -> None:
        """The least pattern error would fill a channel's gap with waves along the array, and raise lobes."""
        for (learner, hidden), own in zip(self.hands, np.hsplit(self._moved, len(self.hands)), strict=True):
            learner.stay_near(hidden @ own)

    def _repaired(self, limits: list[Bound], pace: Pace) -> Phasors:
        """Weights with the lowest lobes that the allowed loss of EIRP buys.

        A level that is out of reach would spend it on the easy beams, so the level is eased until it is not.
        """
        weights, eased_db, best = self._moved, FIRST_EASING_DB, None
        aim_db = min(x.level_db for x in limits if x.metric in LOBES)
        (least, slope, most), last = EIRP_A_DB, None
        self._allow(HARDEST_LOSS_DB)
        for _ in range(REPAIR_ROUNDS):
            level_db = aim_db + eased_db
            eased = [
                replace(x, level_db=max(x.level_db, level_db)) if x.metric in LOBES else x for x in limits
            ]
            weights, pace = self._trained_within(eased, weights, pace), pace.last
            over_db = self._loss_db(weights) - REPAIR_LOSS_DB
            if over_db <= 0:
                best = weights
                if over_db > -NEAR_ENOUGH_DB or not eased_db:
                    break
            if last:
                slope = float(np.clip((last[1] - over_db) / (eased_db - last[0]), least, most))
            last = eased_db, over_db
            eased_db = max(eased_db + (over_db + NEAR_ENOUGH_DB / 2) / slope, 0.0)
        self._allow(REPAIR_LOSS_DB)
        return self._trained_within(limits, weights, pace) if best is None else best

    @cached_property
    def _moved(self) -> Phasors:
        """Weights (1 + N, H P) for the same output of each channel as before, and none of a failed one."""
        first, found = np.vstack([self._network.bias, self._network.weights.T]), []
        for (learner, hidden), own in zip(self.hands, np.hsplit(first, len(self.hands)), strict=True):
            nominal, factors = np.concatenate([x.chain.beams.nominal for x in learner.lessons]), []
            for lesson in learner.lessons:
                point = lesson.point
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
        if self._repair:
            name, pace = "most EIRP", REPAIRING
            if not self.problem.beam.optimise:
                name, pace = "requirements", REPAIRING_A_TAPER
                self._keep_the_taper()
            repaired = self._repaired(self.goals.bounds() + self.goals.ideal_levels(), pace)
            yield self._predicted(name, with_weights(self._blank, repaired))
            yield self._predicted("the design", with_weights(self._blank, self._moved))
        elif self.problem.beam.optimise:
            yield self._within("most EIRP", self.goals.bounds(), self._moved, TRIMMING)
        yield from super()._candidates()
