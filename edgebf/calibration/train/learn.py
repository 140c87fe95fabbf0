"""The two things that corrections are trained for: the ideal pattern, and a scenario's limits."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress
from edgebf.calibration.predict.predictor import Predictor
from edgebf.calibration.problem import BeamSet
from edgebf.calibration.train.carrier import CleanCarrier
from edgebf.calibration.train.limits import Bound, CeilingBuilder
from edgebf.calibration.train.objective import (
    Chain,
    KeptEirp,
    Overdrive,
    PatternError,
    Term,
    UnderCeiling,
    most_eirp,
)
from edgebf.calibration.train.trainer import Trainer
from edgebf.metrics import METRICS

BACKOFF_DB, ALLOWED_LOSS_DB = (4.0, 9.0), (1.5, 0.25)  # amplifiers near saturation can only be backed off
# The stages of descent, as price, steepness and steps. A low price first finds the way quickly.
OPTIMISING = ((0.05, 0.0, 150), (0.3, 0.0, 150), (0.7, 100.0, 300))
MEETING = ((1e-3, 0.0, 80), (1e-2, 0.0, 150))  # beside the pattern error, which is far smaller
USUAL_PATTERN_ERROR = 3e-3
BACKING_OFF_DB = 20.0  # the loss that is allowed where a limit can be met only with less power
OVERDRIVE = (0.1, 40.0)  # its price beside the pattern error, and beside EIRP
MOST_CHARGE = 0.3  # so that a limit out of reach trades at most about 0.5 dB of EIRP for each dB
CARRIER_PRICE = 20.0  # against that of one sample of the sky


class Learner:
    """Trains corrections for some beams, each weighted by its emphasis, on a predictor's hardware."""

    def __init__(self, predictor: Predictor, beams: BeamSet, emphasis: Reals, progress: Progress) -> None:
        self._predictor, self._problem, self._progress = predictor, predictor.problem, progress
        self._chain, self._emphasis = Chain(predictor.model, beams, self._problem.drive_limit), emphasis

    def _faithful(self, loss_db: float | None = None) -> list[Term]:
        """The ideal pattern, with about open loop's EIRP; all of it, if a requirement rests on that."""
        wanted = self._problem.requirements
        if loss_db is None:
            loss_db = float(np.interp(self._problem.design.backoff_db, BACKOFF_DB, ALLOWED_LOSS_DB))
        if any(
            each.metric == "eirp_loss_db" or (METRICS[each.metric].delivered and each.at_least is not None)
            for each in wanted
        ):
            loss_db = -0.05
        return [
            PatternError(self._chain),
            Overdrive(self._problem.drive_limit, OVERDRIVE[0]),
            KeptEirp(self._chain.open_loop * 10 ** (-loss_db / 20)),
        ]

    def like_the_ideal(self, hidden: Reals) -> Phasors:
        """Weights (H, P) for the layer `hidden` (B, H), with the least pattern error."""
        trainer = Trainer(self._chain, hidden, self._emphasis)
        constant = np.linalg.lstsq(hidden, np.ones(len(hidden)))[0]  # the weights that give 1 everywhere
        start = np.outer(constant, self._chain.in_phase())
        return trainer.fit(start, self._faithful(), 150, 3e-4, partial(self._progress, "Fitting the network"))

    def within(
        self, limits: Sequence[Bound], hidden: Reals, start: Phasors, optimise: bool, again: bool = False
    ) -> Phasors:
        """Weights that keep the limits: with the most EIRP, or else with the least pattern error.

        With `again`, the start nearly keeps them, so only the last stage is run.
        """
        predictor, chain = self._predictor, self._chain
        signals, reference_dbw = chain.signals(hidden @ start), None
        if self._problem.as_designed.amplifier.saturation_dbm is not None:
            reference_dbw = predictor.eirp_dbw(chain.beams, signals.currents)
        built = CeilingBuilder(chain, predictor.scorer, signals, predictor.budget.total, reference_dbw)
        ceilings = built.ceilings(self._problem.beam, limits)
        on_carrier = [bound for bound in limits if bound.metric in ("evm_db", "aclr_db")]
        loss_db = ALLOWED_LOSS_DB[0] if on_carrier else None
        if any(ceiling.absolute for ceiling in ceilings) or not all(bound.spare for bound in on_carrier):
            loss_db = BACKING_OFF_DB
        faithful = self._faithful(loss_db)
        # A pattern error that cannot be removed, as of a dead element, would outweigh the usual prices.
        error = float(self._emphasis @ chain.cost(hidden @ start, faithful[:1])[0])
        raised = 1.0 if optimise else max(error / USUAL_PATTERN_ERROR, 1.0)
        trainer = Trainer(chain, hidden, self._emphasis, scale=30.0 if optimise else 1.0)
        stages = (OPTIMISING if optimise else MEETING)[-1 if again else 0 :]
        ends, weights = np.cumsum([steps for *_, steps in stages]), start
        for (price, steepness, steps), end in zip(stages, ends, strict=True):
            terms: list[Term] = [most_eirp, Overdrive(1.0, OVERDRIVE[1])] if optimise else faithful.copy()
            signals = chain.signals(hidden @ weights)
            for ceiling in ceilings:
                terms.append(
                    UnderCeiling(ceiling, chain.aim, raised * price, steepness).affordable(
                        signals, MOST_CHARGE
                    )
                )
            if predictor.distortion and on_carrier:
                terms.append(
                    CleanCarrier(chain, predictor.distortion, on_carrier, CARRIER_PRICE * raised * price)
                )
            task = "Optimising the beams" if optimise else "Training on the requirements"
            report = partial(self._report, task, (end - steps) / ends[-1], steps / ends[-1])
            weights = trainer.fit(weights, terms, steps, 0.0, report)
        return weights

    def _report(self, task: str, done: float, span: float, share: float) -> None:
        self._progress(task, done + span * share)
