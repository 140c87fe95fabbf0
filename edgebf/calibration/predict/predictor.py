"""What `track` would score of a network, on the fitted hardware and with all that the fit leaves open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import in_parallel
from edgebf.calibration.fit.ambiguity import DRAWS
from edgebf.calibration.fit.fitted import FittedHardware
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.predict.error_budget import ErrorBudget
from edgebf.calibration.problem import BeamSet, Problem, limited
from edgebf.calibration.train.carrier import DistortionTerms
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.network import output
from edgebf.metrics import METRICS, Aim, Columns, Judge, Verdict, decibels
from edgebf.metrics.catalogue import GEOMETRIC, STEADY
from edgebf.metrics.columns import relative_eirp
from edgebf.metrics.pass_scorer import Instant, PassScorer
from edgebf.metrics.verdict import covers_all_emissions
from edgebf.plant import Emission
from edgebf.scenario.goals import Requirement

NOT_PREDICTED = (*GEOMETRIC, "held_pointing_error_deg")


@dataclass(frozen=True, eq=False)
class Prediction:
    """One network's metrics at B beams. Beam b is flown by unit `b % DRAWS` of those that could be true."""

    instants: list[Columns]  # as each beam is sent, and then while it is held
    slots: Columns | None = None  # in its test slot
    muted: int = 0  # updates in gaps of coverage, in proportion to the beams

    @property
    def columns(self) -> Columns:
        """The metrics that a network can change, as each beam is sent."""
        return {
            k: values for k, values in self.instants[0].items() if k in METRICS and k not in NOT_PREDICTED
        }

    def verdict(
        self, wanted: Requirement, among: Sequence[Requirement] = (), unit: int | None = None
    ) -> Verdict:
        """As `track` would judge it, on one unit or on all. Its `worst_step` is a beam."""
        if wanted.statistic == "median" and unit is None:  # a median hides no unlucky unit
            verdicts = sorted((self.verdict(wanted, among, each) for each in range(DRAWS)), key=_closeness)
            return verdicts[1]
        beams = np.arange(len(self.instants[0]["peak_db"]), dtype=float)
        some, judge = slice(None) if unit is None else slice(unit, None, DRAWS), Judge(wanted, among)
        instants = [{name: values[some] for name, values in each.items()} for each in self.instants]
        judge.hear([beams[some]] * len(instants), instants)
        if self.slots and covers_all_emissions(wanted):
            judge.hear([beams[some]], [{wanted.metric: self.slots[wanted.metric][some]}], "test slot")
        return judge.verdict(beams, self.muted if unit is None else -(-self.muted // DRAWS))


@dataclass(frozen=True, eq=False)
class Predictions:
    """One network's `Prediction` at each corner of the envelope, or at the only operating point."""

    by_point: Mapping[Condition, Prediction]

    @property
    def columns(self) -> Columns:
        """Those of all the points, end to end."""
        each = [part.columns for part in self.by_point.values()]
        return {name: np.concatenate([columns[name] for columns in each]) for name in each[0]}

    def worst(self, wanted: Requirement, among: Sequence[Requirement] = ()) -> tuple[Condition, Verdict]:
        """The point that comes out worst, and its verdict."""
        verdicts = {point: part.verdict(wanted, among) for point, part in self.by_point.items()}
        return min(verdicts.items(), key=lambda each: _closeness(each[1]))

    def verdict(self, wanted: Requirement, among: Sequence[Requirement] = ()) -> Verdict:
        return self.worst(wanted, among)[1]


def along_pass(predictors: Sequence["Predictor"], networks: Sequence[Network | None]) -> list[Predictions]:
    """Each network at each predictor's operating point."""
    parts = in_parallel(lambda each: each.along_pass(networks), predictors)
    found = {each.problem.condition: own for each, own in zip(predictors, parts, strict=True)}
    return [Predictions({point: parts[k] for point, parts in found.items()}) for k in range(len(networks))]


def _closeness(verdict: Verdict) -> tuple[bool, float]:
    return verdict.met, (np.inf if verdict.met else -np.inf) if verdict.margin is None else verdict.margin


@dataclass(frozen=True, eq=False)
class Predictor:
    """Scores networks, or open loop where the network is None."""

    problem: Problem
    model: HardwareModel
    budget: ErrorBudget
    # If the readings leave the coupling open: the model as fitted, and how each unit mixes its outputs.
    others: tuple[HardwareModel, Sequence[csr_array]] | None = None
    failing: bool = False  # whether the scenario's elements fail in flight
    common_gain: float = 1.0  # `FittedHardware`'s

    @classmethod
    def nominal(cls, problem: Problem, fitted: FittedHardware) -> "Predictor":
        """For training and choosing: with the errors that are known to be there."""
        budget = replace(ErrorBudget.of(problem, fitted.noise_error, fitted.unexplained), lag=0.0)
        likeliest, mixings = fitted.resolved
        return cls(
            problem,
            likeliest,
            budget,
            (fitted.model, mixings) if mixings else None,
            False,
            fitted.common_gain,
        )

    def cautious(self, fitted: FittedHardware) -> "Predictor":
        """For the report: also with gaps in the readings, the room's echo and failures in flight."""
        error = max(fitted.noise_error, fitted.coverage_error)
        failing = bool(self.problem.impairments.failures)
        wider = replace(
            ErrorBudget.of(self.problem, error, fitted.unexplained, fitted.drift_error), echo=fitted.echo
        )
        return self if wider == self.budget and not failing else replace(self, budget=wider, failing=failing)

    @cached_property
    def scorer(self) -> PassScorer:
        return self.problem.scorer(self.model.radiators)

    @cached_property
    def distortion(self) -> DistortionTerms | None:
        """The carrier's terms; None under a tone."""
        designed = self.problem.as_designed
        return DistortionTerms(designed, self.model.full_scale) if designed.expansion else None

    @cached_property
    def _instants(self) -> list[Instant]:
        beams, wanted = self.problem.predicted_beams, self.problem.requirements
        return self.scorer.instants(beams.seconds, beams.shaped, any(x.metric not in STEADY for x in wanted))

    @cached_property
    def _slots(self) -> Columns | None:
        """The test slots' own metrics, if there are slots and a limit that covers them."""
        problem, beams = self.problem, self.problem.predicted_beams
        if not (problem.built_in_probes and any(map(covers_all_emissions, problem.requirements))):
            return None
        emission = self._emit(beams, problem.slots(problem.slot_current, len(beams)))
        return self.scorer.score_one(self._instants[0], emission)

    def along_pass(self, networks: Sequence[Network | None]) -> list[Prediction]:
        """Each network at the problem's `predicted_beams`."""
        flown, beams = self.problem.flown, self.problem.predicted_beams
        gaps_s = float(np.diff(flown.gaps_s).sum())
        muted = int(np.ceil(len(beams) * gaps_s / max(flown.duration_s - gaps_s, 1e-9)))
        found = []
        for network, scores in zip(networks, self._score(beams, self._instants, networks), strict=True):
            slots = self.scorer.against_beams(self._slots, scores[0]) if network and self._slots else None
            found.append(Prediction(scores, slots, muted))
        return found

    def anywhere(self, beams: BeamSet, network: Network) -> Prediction:
        """A network at beams that need not lie on the pass. Metrics that need a range mean nothing there."""
        aim = Aim(self.scorer.on_radiators(beams.ideal), beams.boresights, beams.boresights, beams.dark)
        instant = Instant(beams.seconds, self.problem.flown.sample(beams.seconds), aim)
        return Prediction(self._score(beams, [instant], [network])[0])

    def perfect(self) -> Prediction:
        """An array with no errors, at the same beams as `along_pass`."""
        ideal = self.problem.predicted_beams.ideal
        designed = self.problem.as_designed.emit(ideal)
        emission = replace(designed, radiated=self.scorer.on_radiators(ideal), distortion=None)
        return Prediction([self.scorer.score_one(self._instants[0], emission)])

    def eirp_dbw(self, beams: BeamSet, currents: Phasors) -> Reals:
        """Towards the boresights (B,), for these currents, at the temperature that gives the most."""
        emission, gains = self._emit(beams, currents), self.problem.common_gain(beams.seconds)
        relative = relative_eirp(self.scorer.scorer, emission, beams.boresights)
        return self.scorer.link.eirp_dbw(emission.saturation_dbm, relative, decibels(gains.max() / gains))

    def _score(
        self, beams: BeamSet, instants: Sequence[Instant], networks: Sequence[Network | None]
    ) -> list[list[Columns]]:
        plain = self._emit(beams, self._currents(beams, None))
        pairs = [
            (self._emit(beams, self._currents(beams, each)) if each else plain, plain) for each in networks
        ]
        return self.scorer.score(instants, pairs)

    def _currents(self, beams: BeamSet, network: Network | None) -> Phasors:
        """What the board commands. A chip, a short word or its table of patterns needs the controller."""
        problem, settings = self.problem, self.problem.settings
        if settings.weights is None and network is None:
            return beams.ideal
        if (
            network
            and not (settings.weights or network.channels)
            and (self.scorer.scorer.sky.alike or problem.array.patterns)
            and settings.format[:3] != "int"
        ):
            wanted = beams.steer * (beams.nominal + output(network, beams.boresights))
            return limited(wanted, problem.drive_limit)
        design = replace(problem.design, sensors=0, built_in=False, delay_updates=0)
        controller = Controller(
            design, settings if network else replace(settings, algorithm="open-loop"), network
        )
        currents, nulls = np.empty_like(beams.steer), problem.shaper.believed(beams.seconds, beams.boresights)
        for row, boresight in enumerate(beams.boresights):
            controller.point(boresight)
            controller.shape(beams.shaped[row])
            if controller.sizes.nulls:
                controller.protect(nulls[row])
            currents[row] = controller.currents()[0]
        return currents

    def _emit(self, beams: BeamSet, currents: Phasors) -> Emission:
        """The power is the design's, with the typical channel's gain taken as the designed one."""
        problem, (model, mixings) = self.problem, self.others or (self.model, ())
        gains = np.abs(self.model.gains) ** 2
        designed = problem.as_designed.emit(currents * np.exp(1j * np.angle(self.model.gains)))
        working = beams.seconds[:, None] < (problem.fails_at_s if self.failing else np.inf)
        outputs, distortion = model.amplify(currents)[0] * self.budget.draw(problem, beams) * working, None
        drives = np.abs(currents) ** 2
        power = designed.power * (drives * working @ gains) / (drives.sum(axis=1) * np.median(gains))
        power *= self.common_gain
        terms = self.distortion.at(currents) * outputs if self.distortion else outputs[None]
        for unit, mixing in enumerate(mixings):
            for term in terms:
                term[unit::DRAWS] = (mixing @ term[unit::DRAWS].T).T
        radiated = terms @ model.coupling.T
        if designed.distortion:
            distortion = replace(designed.distortion, radiated=radiated[1:])
        return Emission(
            radiated[0], power * problem.common_gain(beams.seconds), designed.saturation_dbm, distortion
        )
