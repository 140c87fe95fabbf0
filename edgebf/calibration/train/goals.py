"""What a scenario asks of its network, and how a prediction stands against that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.calibration.fit.ambiguity import DRAWS
from edgebf.calibration.measure.recorded import angles_deg
from edgebf.calibration.predict.predictor import Predictions
from edgebf.calibration.problem import BeamSet, Problem
from edgebf.calibration.train.limits import PURITY, Bound
from edgebf.metrics import METRICS, Judge
from edgebf.metrics.aims import NULL_DB, calibration_aims
from edgebf.scenario.goals import FLUX, Requirement

SPARE = {"evm_db": -30.0, "aclr_db": 40.0}  # how far learning may take these, unless a requirement says
SPARE_LOSS_DB = 1.0  # and how much, where open loop is already past that
# Room for scatter, in its standard deviations. A pass's worst lobe meets about 3, and a typical step's 2.
DEVIATIONS = {"worst": 3.0, "median": 2.0}
SIDELOBE_DEVIATIONS = 1.5  # for beam.sidelobe_db, where more room would cost more EIRP than optimising gains
BEYOND_DB = 0.3  # how far past a rival, or past a miss, training aims
WITHIN_REACH_DB = 6.0
ALIKE = {"dB": 0.1, "deg": 0.02}  # a difference from a rival that counts as none
UNASKED_DB = 0.3  # the same for the sidelobes where nothing requires them
NARROW_DB = 0.7  # and for the other levels, which rest on a few directions and so scatter more
UNLUCKY_SHARE, UNLUCKY_DB = 0.1, 0.5  # of the units that could be true, so few may be so much worse off
FAINTEST_DB = -80.0  # nothing radiates or measures a level below this
LOBES = ("sidelobe_db", "grating_lobe_db")
LEVELS = (*LOBES, "null_depth_db", "geo_arc_db", "mask_margin_db", "xpd_db")
_TRAINED = (*LEVELS, FLUX, *PURITY, *SPARE)


@dataclass(frozen=True)
class PredictedLimit:
    """A limit or requirement, judged on the prediction for the scenario's pass."""

    metric: str
    statistic: str
    bound: float
    met: bool
    value: float | None
    margin: float | None  # negative is a miss
    theta_deg: float | None  # of the boresight at which it is worst
    phi_deg: float | None
    note: str = ""  # what sets it, if not a beam as it is sent
    required: bool = True  # or else it is only an aim

    def describe(self) -> str:
        """Which limit, where and by how much, in a sentence."""
        limit, note = f"{self.statistic} {self.metric}", f" ({self.note})" if self.note else ""
        if self.value is None or self.margin is None:
            return f"The {limit} has no value on this pass{note}."
        outcome = f"{'meets' if self.met else 'misses'} {self.bound:g} by {abs(self.margin):.2f}"
        return (
            f"The {limit} is {self.value:.2f}, which {outcome}. "
            f"It is worst with the beam at theta {self.theta_deg:.0f}, phi {self.phi_deg:.0f} deg{note}."
        )


def _limit(metric: str, level: float) -> Requirement:
    """A bound on the worst case, on the metric's bad side."""
    return Requirement.model_validate(
        {"metric": metric, "at_least" if _sign(metric) < 0 else "at_most": level}
    )


def _sign(metric: str) -> int:
    return -1 if METRICS[metric].worse == "lower" else 1


_LOBES_APART = [_limit("grating_lobe_db", 0.0)]  # among these, a bound on the sidelobes holds them alone


class Goals:
    """A scenario's limits, in order of rank, beside what its rivals and a perfect array would give.

    1. `required`: the requirements and the mask.
    2. `spare`: how far EVM and ACLR may fall.
    3. `aims`: what `beam.optimise` must keep, and the discrimination.
    4. `harmless`: no level may be worse than both open loop's and a perfect array's.
    """

    def __init__(
        self, problem: Problem, open_loop: Predictions, per_element: Predictions, perfect: Predictions
    ) -> None:
        self._optimised, self._rivals = problem.beam.optimise, (per_element, open_loop)
        known, self._perfect = open_loop.columns, perfect
        self.required = [each for each in problem.requirements if each.metric in known]
        asked: set[str] = {each.metric for each in self.required if each.sign == _sign(each.metric)}
        self.spare = []
        for metric in sorted(SPARE.keys() & known.keys() - asked):
            sign, plain = _sign(metric), _worst_by_unit(open_loop, metric).max()
            level = plain + SPARE_LOSS_DB if plain > sign * SPARE[metric] else sign * SPARE[metric]
            self.spare.append(_limit(metric, float(sign * level)))
        self.aims = calibration_aims(problem.beam, self.required, "xpd_db" in known)
        self.harmless = {
            metric: np.maximum(_worst_by_unit(open_loop, metric), _worst_by_unit(perfect, metric))
            for metric in LEVELS
            if metric in known
        }

    def bounds(self) -> list[Bound]:
        """The levels to train for. Unless the beam is optimised, each lies a little past the best rival's."""
        found, unasked = [], [] if self._optimised else [_limit("sidelobe_db", 0.0)]
        for wanted in filter(_is_trained, (*self.required, *unasked)):
            for metric in Judge(wanted, self._among(wanted)).metrics:
                level, best = wanted.bound, self._best_rival(wanted.model_copy(update={"metric": metric}))
                if not self._optimised and best is not None and metric == wanted.metric:
                    level = wanted.sign * min(wanted.sign * level, wanted.sign * best - BEYOND_DB)
                found.append(Bound(metric, level, DEVIATIONS[wanted.statistic]))
        for wanted in self.aims:
            deviations = SIDELOBE_DEVIATIONS if wanted.metric in LOBES else DEVIATIONS["worst"]
            found.append(Bound(wanted.metric, wanted.bound, deviations))
        return found + [Bound(wanted.metric, wanted.bound, 0.0, spare=True) for wanted in self.spare]

    def ideal_levels(self) -> list[Bound]:
        """A perfect array's, for a taper that has lost a channel. An optimised beam has its aims."""
        if self._optimised:
            return []
        taper_db = float(np.median(np.nan_to_num(self._perfect.columns["sidelobe_db"], nan=0.0)))
        found = [Bound("sidelobe_db", taper_db, SIDELOBE_DEVIATIONS)]
        found.append(Bound("grating_lobe_db", taper_db, 0.0, or_ideal=True))
        for metric in sorted({"geo_arc_db", "null_depth_db"} & self.harmless.keys()):
            level_db = max(float(_worst_by_unit(self._perfect, metric).max()), NULL_DB)
            found.append(Bound(metric, level_db, DEVIATIONS["median"]))
        return found

    def revised(self, limits: Sequence[Bound], predicted: Predictions) -> tuple[list[Bound], float]:
        """The levels to train for after a prediction, and how far it misses what a lower aim might meet.

        Each level moves a little further than it is missed, and one that is harmed joins them.
        `beam.sidelobe_db` stays: its last fraction of a dB would cost all beams EIRP for one's sake.
        """
        misses: dict[str, float] = {}
        for wanted in (*self.required, *self.spare, *(x for x in self.aims if x.metric not in LOBES)):
            verdict = predicted.verdict(wanted, self._among(wanted))
            if _is_trained(wanted) and verdict.worst_in != "test slot" and verdict.worst_metric:
                miss = -(verdict.margin or 0.0)
                if 0 < miss < WITHIN_REACH_DB:
                    misses[verdict.worst_metric] = max(miss, misses.get(verdict.worst_metric, 0.0))
        steps = {name: -_sign(name) * (miss + BEYOND_DB) for name, miss in misses.items()}
        moved = [replace(x, level_db=x.level_db + steps.get(x.metric, 0.0)) for x in limits]
        harms = self.harms_db(predicted)
        return moved + self.against(harms, limits), sum(misses.values()) + sum(harms.values())

    def against(self, harms: Mapping[str, float], tried: Sequence[Bound] = ()) -> list[Bound]:
        """Levels to train for that undo some harm. Each lies past any that was `tried` in vain."""
        found = []
        for metric, harm_db in harms.items():
            sign, typical = _sign(metric), float(np.median(self.harmless[metric]))
            lowest = min((sign * x.level_db for x in tried if x.metric == metric), default=np.inf)
            level = lowest - min(harm_db, WITHIN_REACH_DB) - BEYOND_DB if lowest <= typical else typical
            found.append(Bound(metric, sign * level, DEVIATIONS["median"]))
        return found

    def harms_db(self, own: Predictions) -> dict[str, float]:
        """By how much each level that is harmed is: on the typical unit, or in the worst case of all."""
        found = {}
        for metric, harmless in self.harmless.items():
            levels = _worst_by_unit(own, metric)
            over = float(max(np.median(levels - harmless), levels.max() - harmless.max()))
            if over > (UNASKED_DB if metric == "sidelobe_db" else NARROW_DB):
                found[metric] = over
        return found

    def shortfall(self, own: Predictions) -> tuple[int, int, float, float]:
        """How many requirements and spare limits a prediction misses; its harm; and how it trails its rivals.

        An optimised beam spends any surplus on EIRP, so it trails only on a limit that it misses.
        """
        required, spare = (
            sum(not own.verdict(wanted, self.required).met for wanted in each)
            for each in (self.required, [*self.spare, *(x for x in self.aims if not self._optimised)])
        )
        behind = 0.0
        for wanted in (*self.required, *self.aims):
            verdict, best = own.verdict(wanted, self._among(wanted)), self._best_rival(wanted)
            if verdict.value is not None and best is not None and not (verdict.met and self._optimised):
                step = ALIKE.get(METRICS[wanted.metric].unit, ALIKE["dB"])
                behind += max(wanted.sign * (verdict.value - best) / step - 1, 0)
            if wanted in self.aims and not self._optimised:  # of two that miss an aim, the nearer is kept
                behind += max(-(verdict.margin or 0.0), 0)
        return required, spare, sum(self.harms_db(own).values()), behind

    def may_harm(self, own: Predictions) -> bool:
        """Whether a level would be worse than open loop's on too many of the units that could be true."""
        overs = [_worst_by_unit(own, metric) - harmless for metric, harmless in self.harmless.items()]
        return bool(np.mean(np.max(overs, axis=0) > UNLUCKY_DB) > UNLUCKY_SHARE)

    def predicted_limits(self, beams: BeamSet, predicted: Predictions) -> list[PredictedLimit]:
        """The optimised beam's limits, and the requirements that a network can change."""
        found = []
        for wanted in (*self.aims, *self.required):
            point, verdict = predicted.worst(wanted, self._among(wanted))
            note = ", ".join(filter(None, [verdict.cause, f"at {point}" * (len(predicted.by_point) > 1)]))
            theta, phi = None, None
            if verdict.worst_step is not None:
                theta, phi = angles_deg(beams.boresights[[verdict.worst_step]])[0].tolist()
            figures = verdict.met, verdict.value, verdict.margin, theta, phi
            found.append(
                PredictedLimit(
                    wanted.metric, wanted.statistic, wanted.bound, *figures, note, wanted in self.required
                )
            )
        return found

    def _among(self, wanted: Requirement) -> Sequence[Requirement]:
        """Only a requirement on the sidelobes can hold the grating lobes too."""
        return self.required if wanted in self.required else _LOBES_APART

    def _best_rival(self, wanted: Requirement) -> float | None:
        values = [rival.verdict(wanted, self._among(wanted)).value for rival in self._rivals]
        return min((x for x in values if x is not None), key=lambda x: wanted.sign * x, default=None)


def _is_trained(wanted: Requirement) -> bool:
    return wanted.metric in _TRAINED and wanted.sign == _sign(wanted.metric)


def _worst_by_unit(prediction: Predictions, metric: str) -> Reals:
    """Each unit's worst beam at each point, turned so that higher is worse. Rivals send the same slots."""
    worst = []
    for part in prediction.by_point.values():
        levels = np.nan_to_num(_sign(metric) * part.instants[0][metric], nan=FAINTEST_DB).clip(FAINTEST_DB)
        worst += [levels[unit::DRAWS].max() for unit in range(DRAWS)]
    return np.array(worst)
