"""What a scenario asks of its network, and how a prediction stands against that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgebf.base.arrays import Reals
from edgebf.calibration.limits import Bound
from edgebf.calibration.mission import Beams
from edgebf.calibration.recorded import angles_deg
from edgebf.metrics import METRICS, Columns, judge
from edgebf.scenario import Scenario
from edgebf.scenario.goals import Requirement

NULL_DB = -50.0  # what an optimised beam holds in a null, unless a requirement says
# Room for scatter, in its standard deviations. A pass's worst lobe meets about 3, and a typical step's 2.
DEVIATIONS = {"worst": 3.0, "median": 2.0}
SIDELOBE_DEVIATIONS = 1.4  # for beam.sidelobe_db, where more room would cost more EIRP than optimising gains
BEYOND_DB = 0.3  # how far past a rival, or past a miss, training aims
WITHIN_REACH_DB = 6.0
ALIKE = {"dB": 0.1, "deg": 0.02}  # a difference from a rival that counts as none
UNASKED_DB = 0.3  # the same for the worst sidelobe where nothing requires it
_ANY_SIDELOBE = Requirement.model_validate({"metric": "sidelobe_db", "at_most": 0.0})
_UPPER = ("sidelobe_db", "geo_arc_db", "null_depth_db", "evm_db")
_LOWER = ("mask_margin_db", "aclr_db")


@dataclass(frozen=True)
class Outlook:
    """A limit or requirement, judged on the prediction for the scenario's pass."""

    metric: str
    statistic: str
    bound: float
    met: bool
    value: float | None
    margin: float | None  # negative is a miss
    theta_deg: float | None  # of the boresight at which it is worst
    phi_deg: float | None

    def describe(self) -> str:
        """Which limit, where and by how much, in a sentence."""
        limit = f"{self.statistic} {self.metric}"
        if self.value is None or self.margin is None:
            return f"The {limit} has no value on this pass."
        outcome = f"{'meets' if self.met else 'misses'} {self.bound:g} by {abs(self.margin):.2f}"
        return (
            f"The {limit} is {self.value:.2f}, which {outcome}. "
            f"It is worst with the beam at theta {self.theta_deg:.0f}, phi {self.phi_deg:.0f} deg."
        )


def beam_limits(scenario: Scenario) -> list[Requirement]:
    """What `beam.optimise` must keep, as requirements."""
    beam, required = scenario.beam, {each.metric for each in scenario.requirements}
    if not beam.optimise:
        return []
    limits: list[tuple[str, str, float]] = [("sidelobe_db", "at_most", beam.sidelobe_db)]
    if beam.mask:
        limits.append(("mask_margin_db", "at_least", 0.0))
    if beam.geo_keep_out:
        limits.append(("geo_arc_db", "at_most", beam.geo_keep_out.level_db))
    if beam.nulls and "null_depth_db" not in required:
        limits.append(("null_depth_db", "at_most", NULL_DB))
    wanted = [Requirement.model_validate({"metric": metric, side: level}) for metric, side, level in limits]
    return [limit for limit in wanted if limit not in scenario.requirements]


def _guarded(scenario: Scenario) -> list[Requirement]:
    """What a network may not make worse than its rivals. The worst sidelobe is always among it.

    Likeness to the ideal pattern can raise that, as when it makes up for a dead element with lobes elsewhere.
    """
    return [*(beam_limits(scenario) if scenario.beam.optimise else [_ANY_SIDELOBE]), *scenario.requirements]


def bounds(scenario: Scenario, rivals: Sequence[Columns]) -> list[Bound]:
    """The levels to train for. Unless the beam is optimised, each lies a little past the best rival's."""
    found = []
    for wanted in _guarded(scenario):
        sign, level = _sense(wanted)
        if wanted.metric not in (_UPPER if sign > 0 else _LOWER):
            continue
        deviations = DEVIATIONS[wanted.statistic]
        if wanted in beam_limits(scenario):
            deviations = SIDELOBE_DEVIATIONS if wanted.metric == "sidelobe_db" else deviations
        elif not scenario.beam.optimise and (best := _best_of(wanted, rivals)) is not None:
            level = sign * min(sign * level, sign * best - BEYOND_DB)
        found.append(Bound(wanted.metric, level, deviations))
    return found


def misses_db(scenario: Scenario, predicted: Columns) -> dict[str, float]:
    """By metric, how far a prediction misses the limits that a lower aim might still meet.

    `beam.sidelobe_db` is left out: its last fraction of a dB would cost every beam EIRP for the sake of one.
    """
    found: dict[str, float] = {}
    for wanted in (
        *[each for each in beam_limits(scenario) if each.metric != "sidelobe_db"],
        *scenario.requirements,
    ):
        if wanted.metric in (_UPPER if _sense(wanted)[0] > 0 else _LOWER):
            miss = -(judge(wanted, predicted[wanted.metric]).margin or 0.0)
            if 0 < miss < WITHIN_REACH_DB:
                found[wanted.metric] = max(miss, found.get(wanted.metric, 0.0))
    return found


def tightened(limits: Sequence[Bound], misses: dict[str, float]) -> list[Bound]:
    """The levels, each moved a little further than its metric misses."""
    steps = {name: (miss + BEYOND_DB) * (1 if name in _LOWER else -1) for name, miss in misses.items()}
    return [replace(bound, level_db=bound.level_db + steps.get(bound.metric, 0.0)) for bound in limits]


def shortfall(
    scenario: Scenario, own: Columns, rivals: Sequence[Columns], harmless_db: Reals
) -> tuple[int, float]:
    """How many requirements a prediction misses, and by how many `ALIKE` steps it trails the best rival.

    An optimised beam spends any surplus on EIRP, so it trails only on a limit that it misses. Sidelobes
    that nothing requires are held only against `harmless_db`.
    """
    misses, behind = 0, 0.0
    for wanted in _guarded(scenario):
        if wanted.metric not in own:
            continue
        verdict, unasked = judge(wanted, own[wanted.metric]), wanted is _ANY_SIDELOBE
        best = _best_of(wanted, [{"sidelobe_db": harmless_db}] if unasked else rivals)
        misses += not verdict.met and wanted in scenario.requirements
        if verdict.value is not None and best is not None and not (verdict.met and scenario.beam.optimise):
            step = ALIKE.get(METRICS[wanted.metric].unit, ALIKE["dB"])
            step = UNASKED_DB if unasked else step
            behind += max(_sense(wanted)[0] * (verdict.value - best) / step - 1, 0)
    return misses, behind


def outlooks(scenario: Scenario, beams: Beams, predicted: Columns) -> list[Outlook]:
    """The beam's limits and the requirements that a network can change."""
    found = []
    for wanted in (*beam_limits(scenario), *scenario.requirements):
        if wanted.metric in predicted:
            verdict, theta, phi = judge(wanted, predicted[wanted.metric]), None, None
            if verdict.worst_step is not None:
                theta, phi = angles_deg(beams.boresights[[verdict.worst_step]])[0].tolist()
            figures = verdict.met, verdict.value, verdict.margin, theta, phi
            found.append(Outlook(wanted.metric, wanted.statistic, _sense(wanted)[1], *figures))
    return found


def _sense(wanted: Requirement) -> tuple[int, float]:
    """1 for an upper bound and -1 for a lower one, and the bound."""
    return (-1, wanted.at_least) if wanted.at_least is not None else (1, wanted.at_most or 0.0)


def _best_of(wanted: Requirement, rivals: Sequence[Columns]) -> float | None:
    values = [judge(wanted, rival[wanted.metric]).value for rival in rivals]
    return min(
        (value for value in values if value is not None), key=lambda x: _sense(wanted)[0] * x, default=None
    )
