"""The two things that corrections are trained for: the ideal pattern, and a scenario's limits."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import in_parallel
from edgebf.base.progress import Progress
from edgebf.calibration.predict.predictor import Predictor
from edgebf.calibration.problem import BeamSet
from edgebf.calibration.train.carrier import CleanCarrier
from edgebf.calibration.train.limits import Bound, CeilingBuilder
from edgebf.calibration.train.objective import (
    Chain,
    KeptEirp,
    NearOutputs,
    Overdrive,
    PatternError,
    Term,
    UnderCeiling,
    most_eirp,
)
from edgebf.calibration.train.trainer import Trainer, by_chain
from edgebf.metrics import METRICS

BACKOFF_DB, ALLOWED_LOSS_DB = (4.0, 9.0), (1.5, 0.25)  # amplifiers near saturation can only be backed off
USUAL_PATTERN_ERROR = 3e-3
BACKING_OFF_DB = 20.0  # the loss that is allowed where a limit can be met only with less power
OVERDRIVE = (0.1, 40.0)  # its price beside the pattern error, and beside EIRP
MOST_CHARGE = 0.3  # so that a limit out of reach trades at most about 0.5 dB of EIRP for each dB
CARRIER_PRICE = 20.0  # against that of one sample of the sky
FLOOR_WALL = 300.0  # the price of a field below its floor, beside EIRP


class Pace(NamedTuple):
    """The stages of descent, each as price, steepness and steps; and how many modes of the layer change."""

    stages: tuple[tuple[float, float, int], ...]
    optimise: bool  # for a lesson's purpose, or else for the least pattern error
    rank: int | None = None

    @property
    def last(self) -> "Pace":
        """For a start that nearly keeps the limits."""
        return self._replace(stages=self.stages[-1:])

    @property
    def dearer(self) -> "Pace":
        """For another try at a limit that was missed. A beam that is not optimised has fidelity to spend."""
        price, steepness, steps = self.stages[-1]
        return self._replace(stages=((price * (1 if self.optimise else 4), steepness, steps),))


OPTIMISING = Pace(((0.05, 0.0, 150), (0.3, 0.0, 150), (0.7, 100.0, 300)), True)  # a low price finds the way
MEETING = Pace(((1e-3, 0.0, 80), (1e-2, 0.0, 150)), False)  # beside the pattern error, which is far smaller
Stage = Callable[[float, float, Phasors], list[Term]]  # of a price, a steepness and the corrections so far


class Lesson:
    """Some beams at one operating point, each weighted by its emphasis, on a predictor's hardware."""

    def __init__(
        self, predictor: Predictor, beams: BeamSet, emphasis: Reals, gains: Phasors | float = 1.0
    ) -> None:
        self._predictor, self._problem, self.emphasis = predictor, predictor.problem, emphasis
        self.chain = Chain(predictor.model, beams, self._problem.drive_limit, gains)
        self.point = self._problem.condition
        self.floor: Reals | None = None
        """The least field (B,) towards each boresight that keeping the limits may leave."""
        self.purpose: list[Term] = [most_eirp, Overdrive(1.0, OVERDRIVE[1])]
        """What is optimised within the limits."""

    @cached_property
    def _pattern_error(self) -> PatternError:
        return PatternError(self.chain)

    def faithful(self, loss_db: float | None = None) -> list[Term]:
        """The ideal pattern, with about open loop's EIRP; all of it, if a requirement rests on that."""
        wanted = self._problem.requirements
        if loss_db is None:
            loss_db = float(np.interp(self._problem.condition.backoff_db, BACKOFF_DB, ALLOWED_LOSS_DB))
        if any(
            each.metric == "eirp_loss_db" or (METRICS[each.metric].delivered and each.at_least is not None)
            for each in wanted
        ):
            loss_db = -0.05
        return [
            self._pattern_error,
            Overdrive(self._problem.drive_limit, OVERDRIVE[0]),
            KeptEirp(self.chain.open_loop * 10 ** (-loss_db / 20)),
        ]

    def stay_near(self, corrections: Phasors) -> None:
        """Optimise for the least change from some beams, in place of the most EIRP."""
        outputs = self.chain.signals(corrections).amplified
        self.purpose = [NearOutputs(outputs), Overdrive(self._problem.drive_limit, OVERDRIVE[1])]

    def limited(self, limits: Sequence[Bound], start: Phasors, optimise: bool) -> Stage:
        """What gives a stage's terms for the limits, which are set against the corrections `start` (B, P)."""
        predictor, chain = self._predictor, self.chain
        signals, reference_dbw = chain.signals(start), None
        if self._problem.as_designed.amplifier.saturation_dbm is not None:
            reference_dbw = predictor.eirp_dbw(chain.beams, signals.currents)
        built = CeilingBuilder(chain, predictor.scorer, signals, predictor.budget.total, reference_dbw)
        ceilings = built.ceilings(self._problem.beam, limits)
        on_carrier = [bound for bound in limits if bound.metric in ("evm_db", "aclr_db")]
        loss_db = ALLOWED_LOSS_DB[0] if on_carrier else None
        if any(ceiling.absolute for ceiling in ceilings) or not all(bound.spare for bound in on_carrier):
            loss_db = BACKING_OFF_DB
        faithful = self.faithful(loss_db)
        floors = [] if self.floor is None else [KeptEirp(self.floor / chain.aim, 0.0, FLOOR_WALL)]
        # A pattern error that cannot be removed, as of a dead element, would outweigh the usual prices.
        error = float(self.emphasis @ chain.cost(start, faithful[:1])[0])
        raised = 1.0 if optimise else max(error / USUAL_PATTERN_ERROR, 1.0)

        def stage(price: float, steepness: float, corrections: Phasors) -> list[Term]:
            terms = (self.purpose if optimise else faithful).copy()
            signals, price = chain.signals(corrections), raised * price
            charges = [UnderCeiling(x, chain.aim, price, steepness) for x in ceilings]
            terms += charges if floors else [x.affordable(signals, MOST_CHARGE) for x in charges]
            if predictor.distortion and on_carrier:
                terms.append(CleanCarrier(chain, predictor.distortion, on_carrier, CARRIER_PRICE * price))
            return terms + floors

        return stage


class Learner:
    """Trains one set of weights on some lessons. A layer `hidden` (B, H) has the beams of each in turn."""

    def __init__(self, lessons: Sequence[Lesson], progress: Progress) -> None:
        self.lessons, self._chains, self._progress = lessons, [each.chain for each in lessons], progress
        self._emphasis = np.concatenate([each.emphasis for each in lessons]) / len(lessons)

    def like_the_ideal(self, hidden: Reals) -> Phasors:
        """Weights (H, P) with the least pattern error."""
        trainer, terms = Trainer(self._chains, hidden, self._emphasis), [x.faithful() for x in self.lessons]
        constant = np.linalg.lstsq(hidden, np.ones(len(hidden)))[0]  # the weights that give 1 everywhere
        start = np.outer(constant, self._chains[0].in_phase())
        return trainer.fit(start, terms, 150, 3e-4, partial(self._progress, "Fitting the network"))

    def stay_near(self, corrections: Phasors) -> None:
        """Have each lesson keep to its share of these."""
        for lesson, own in zip(self.lessons, by_chain(self._chains, corrections), strict=True):
            lesson.stay_near(own)

    def within(self, limits: Sequence[Bound], hidden: Reals, start: Phasors, pace: Pace) -> Phasors:
        """Weights that keep the limits."""
        stages, optimise, rank = pace
        starts = by_chain(self._chains, hidden @ start)
        limited = in_parallel(lambda lesson, own: lesson.limited(limits, own, optimise), self.lessons, starts)
        trainer = Trainer(self._chains, hidden, self._emphasis, 30.0 if optimise else 1.0, rank)
        ends, weights = np.cumsum([steps for *_, steps in stages]), start
        for (price, steepness, steps), end in zip(stages, ends, strict=True):
            corrections = by_chain(self._chains, hidden @ weights)
            terms = [stage(price, steepness, own) for stage, own in zip(limited, corrections, strict=True)]
            task = "Optimising the beams" if optimise else "Training on the requirements"
            report = partial(self._report, task, (end - steps) / ends[-1], steps / ends[-1])
            weights = trainer.fit(weights, terms, steps, 0.0, report, last=end == ends[-1])
        return weights

    def _report(self, task: str, done: float, span: float, share: float) -> None:
        self._progress(task, done + span * share)
