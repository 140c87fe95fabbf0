"""What `track` would score of a network, on the fitted hardware and with all that the fit leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.ambiguity import DRAWS
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.mission import Beams, Mission, limited
from edgebf.calibration.predict.scatter import Scatter
from edgebf.calibration.train.carrier import DistortionTerms
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.network import output
from edgebf.metrics import METRICS, Aim, Columns, Judge, Verdict, decibels
from edgebf.metrics.catalogue import GEOMETRIC, STEADY
from edgebf.metrics.columns import relative_eirp
from edgebf.metrics.link import eirp_dbw
from edgebf.metrics.pass_scorer import Instant, PassScorer, build_scorer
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


def _closeness(verdict: Verdict) -> tuple[bool, float]:
    return verdict.met, (np.inf if verdict.met else -np.inf) if verdict.margin is None else verdict.margin


@dataclass(frozen=True, eq=False)
class Predictor:
    """Scores networks, or open loop where the network is None."""

    mission: Mission
    model: HardwareModel
    scatter: Scatter
    # If the readings leave the coupling open: the model as fitted, and how each unit mixes its outputs.
    others: tuple[HardwareModel, Sequence[csr_array]] | None = None
    failing: bool = False  # whether the scenario's elements fail in flight

    @cached_property
    def scorer(self) -> PassScorer:
        mission = self.mission
        scorer = build_scorer(mission.scenario, self.model.radiators)
        return PassScorer(mission.scenario, mission.array, mission.flown, mission.shaper, scorer)

    @cached_property
    def distortion(self) -> DistortionTerms | None:
        """The carrier's terms; None under a tone."""
        designed = self.mission.as_designed
        return DistortionTerms(designed, self.model.full_scale) if designed.expansion else None

    @cached_property
    def _instants(self) -> list[Instant]:
        beams, wanted = self.mission.predicted_beams, self.mission.scenario.all_requirements
        return self.scorer.instants(beams.seconds, beams.nominal, any(x.metric not in STEADY for x in wanted))

    @cached_property
    def _slots(self) -> Columns | None:
        """The test slots' own metrics, if there are slots and a limit that covers them."""
        mission, beams = self.mission, self.mission.predicted_beams
        if not (
            mission.built_in_probes and any(map(covers_all_emissions, mission.scenario.all_requirements))
        ):
            return None
        emission = self._emit(beams, mission.slots(mission.slot_current, len(beams)))
        return self.scorer.score_one(self._instants[0], emission, self._saturation_dbm)

    def along_pass(self, networks: Sequence[Network | None]) -> list[Prediction]:
        """Each network at the mission's `predicted_beams`."""
        flown, beams = self.mission.flown, self.mission.predicted_beams
        gaps_s = float(np.diff(flown.gaps_s).sum())
        muted = int(np.ceil(len(beams) * gaps_s / max(flown.duration_s - gaps_s, 1e-9)))
        found = []
        for network, scores in zip(networks, self._score(beams, self._instants, networks), strict=True):
            slots = self.scorer.against_beams(self._slots, scores[0]) if network and self._slots else None
            found.append(Prediction(scores, slots, muted))
        return found

    def anywhere(self, beams: Beams, network: Network) -> Prediction:
        """A network at beams that need not lie on the pass. Metrics that need a range mean nothing there."""
        aim = Aim(self.scorer.on_radiators(beams.ideal), beams.boresights, beams.boresights, beams.dark)
        instant = Instant(beams.seconds, self.mission.flown.sample(beams.seconds), aim)
        return Prediction(self._score(beams, [instant], [network])[0])

    def perfect(self) -> Prediction:
        """An array with no errors, at the same beams as `along_pass`."""
        ideal = self.mission.predicted_beams.ideal
        emission = Emission(self.scorer.on_radiators(ideal), self.mission.as_designed.emit(ideal).power)
        return Prediction([self.scorer.score_one(self._instants[0], emission, self._saturation_dbm)])

    def eirp_dbw(self, beams: Beams, currents: Phasors) -> Reals:
        """Towards the boresights (B,), for these currents, at the temperature that gives the most."""
        relative = relative_eirp(self.scorer.scorer, self._emit(beams, currents), beams.boresights)
        gains = self.mission.common_gain(beams.seconds)
        return eirp_dbw(self.mission.scenario, self._saturation_dbm, relative, decibels(gains.max() / gains))

    @property
    def _saturation_dbm(self) -> float | None:
        return self.mission.as_designed.amplifier.saturation_dbm

    def _score(
        self, beams: Beams, instants: Sequence[Instant], networks: Sequence[Network | None]
    ) -> list[list[Columns]]:
        plain = self._emit(beams, self._currents(beams, None))
        pairs = [
            (self._emit(beams, self._currents(beams, each)) if each else plain, plain) for each in networks
        ]
        return self.scorer.score(instants, pairs, self._saturation_dbm)

    def _currents(self, beams: Beams, network: Network | None) -> Phasors:
        """What the board commands. A chip, a short word or its table of patterns needs the controller."""
        mission, settings = self.mission, self.mission.settings
        if settings.weights is None and network is None:
            return beams.ideal
        if (
            network
            and settings.weights is None
            and self.scorer.scorer.sky.alike
            and settings.format[:3] != "int"
        ):
            wanted = beams.steer * (beams.nominal + output(network, beams.boresights))
            return limited(wanted, mission.drive_limit)
        design = replace(mission.design, sensors=0, built_in=False, delay_updates=0)
        controller = Controller(
            design, settings if network else replace(settings, algorithm="open-loop"), network
        )
        currents, nulls = np.empty_like(beams.steer), mission.shaper.believed(beams.seconds, beams.boresights)
        for row, boresight in enumerate(beams.boresights):
            controller.point(boresight)
            controller.shape(beams.nominal[row])
            if controller.sizes.nulls:
                controller.protect(nulls[row])
            currents[row] = controller.currents()[0]
        return currents

    def _emit(self, beams: Beams, currents: Phasors) -> Emission:
        """The power is the design's, with the typical channel's gain taken as the designed one."""
        mission, (model, mixings) = self.mission, self.others or (self.model, ())
        gains = np.abs(self.model.gains) ** 2
        designed = mission.as_designed.emit(currents * np.exp(1j * np.angle(self.model.gains)))
        working = beams.seconds[:, None] < (mission.fails_at_s if self.failing else np.inf)
        outputs, distortion = model.amplify(currents)[0] * self.scatter.draw(mission, beams) * working, None
        drives = np.abs(currents) ** 2
        power = designed.power * (drives * working @ gains) / (drives.sum(axis=1) * np.median(gains))
        terms = self.distortion.at(currents)[0] * outputs if self.distortion else outputs[None]
        for unit, mixing in enumerate(mixings):
            for term in terms:
                term[unit::DRAWS] = (mixing @ term[unit::DRAWS].T).T
        radiated = terms @ model.coupling.T
        if designed.distortion:
            distortion = replace(designed.distortion, radiated=radiated[1:])
        return Emission(radiated[0], power * mission.common_gain(beams.seconds), distortion)
