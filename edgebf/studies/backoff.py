"""Amplifier back-off against beam quality: how much power a cleaner beam buys."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.metrics import Columns, Verdict
from edgebf.scenario import Scenario
from edgebf.studies.figures import HEADLINE, OPEN_LOOP, TRACKED, Row, draw_bounds, flattened, panels, title
from edgebf.tracking import TrackResult
from edgebf.tracking.run import Run
from edgebf.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BACKOFFS_DB = (2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 15.0, 20.0)
MOST_POINTS = 64
RESOLUTION_DB = 0.25  # of the search between those
SIDES = ("tracked", "open_loop")


@dataclass(frozen=True, eq=False)
class BackoffSweep:
    """The same plant and pass at each back-off, from the least."""

    name: ClassVar[str] = "backoff"
    scenario: Scenario
    results: dict[float, TrackResult]

    @property
    def passed(self) -> bool:
        """Whether any back-off meets the requirements."""
        return any(result.passed for result in self.results.values())

    @property
    def power_metric(self) -> str:
        """EIRP if the scenario gives the amplifiers' power; otherwise power against saturation."""
        return "eirp_dbw" if "eirp_dbw" in next(iter(self.results.values())).steps else "radiated_power_db"

    def verdicts(self, backoff_db: float, side: str) -> list[Verdict]:
        """The requirements, judged at one back-off for "tracked" or "open_loop"."""
        result = self.results[backoff_db]
        return result.verdicts if side == "tracked" else result.open_loop_verdicts

    def meeting(self, side: str) -> list[float]:
        """The back-offs at which every requirement is met."""
        return [db for db in self.results if all(verdict.met for verdict in self.verdicts(db, side))]

    def power(self, backoff_db: float, side: str) -> float:
        """The median of `power_metric`."""
        return float(np.nanmedian(self._columns(backoff_db, side)[self.power_metric]))

    def best_backoff_db(self, side: str) -> float | None:
        """The back-off with the most power of those that meet the requirements, if any does."""
        return max(self.meeting(side), key=lambda db: self.power(db, side), default=None)

    def _columns(self, backoff_db: float, side: str) -> Columns:
        return self.results[backoff_db].steps if side == "tracked" else self.results[backoff_db].open_loop

    def summary(self) -> dict[str, Any]:
        """Each point as `track` gives it; the least back-off and most power that meet any requirements."""
        plain = self.meeting("open_loop")
        points = [
            {"backoff_db": backoff_db, **result.summary(), "open_loop_passed": backoff_db in plain}
            for backoff_db, result in self.results.items()
        ]
        least: dict[str, float | None] = dict.fromkeys(SIDES)
        most: dict[str, Row | None] = dict.fromkeys(SIDES)
        for side in SIDES if self.scenario.all_requirements else ():
            if (best_db := self.best_backoff_db(side)) is not None:
                least[side] = self.meeting(side)[0]
                most[side] = {"backoff_db": best_db, self.power_metric: self.power(best_db, side)}
        return {"points": points, "least_backoff_db": least, "most_power": most, "passed": self.passed}

    def rows(self) -> list[Row]:
        """A row for each back-off."""
        return [
            {
                "backoff_db": point["backoff_db"],
                **flattened(point),
                "passed": point["passed"],
                **flattened(point["open_loop"], "open_loop_"),
                "open_loop_passed": point["open_loop_passed"],
            }
            for point in self.summary()["points"]
        ]

    def plot(self) -> "Figure":
        """Quality against back-off, and the sidelobe against the power that goes with it."""
        rows, power = self.rows(), self.power_metric
        views = [
            ("backoff_db", *HEADLINE[0]),
            ("backoff_db", *HEADLINE[1]),
            (f"median_{power}", *HEADLINE[0]),
        ]
        if self.scenario.carrier.modulated:
            views += [("backoff_db", "evm_db", "worst"), ("backoff_db", "aclr_db", "worst")]
            views += [("backoff_db", power, "median")]
        figure, axes = panels(len(views) // 3, 3)
        for panel, (across, name, statistic) in zip(axes, views, strict=True):
            for prefix, colour, label in (("", TRACKED, "tracked"), ("open_loop_", OPEN_LOOP, "open loop")):
                x = [row[across if across == "backoff_db" else prefix + across] for row in rows]
                panel.plot(
                    x, [row[f"{prefix}{statistic}_{name}"] for row in rows], "o-", color=colour, label=label
                )
            panel.set(title=title(name, statistic), xlabel="Back-off (dB)")
            draw_bounds(panel.axhline, self.scenario.all_requirements, name, statistic)
        axes[2].set_xlabel(title(power, "median"))
        axes[0].legend(frameon=False)
        return figure


def sweep_backoff(
    scenario: Scenario, backoffs_db: Sequence[float] | None = None, progress: Progress = silent
) -> BackoffSweep:
    """Fly a scenario's pass at each back-off, with and without correction.

    By default eight are flown, and the one with the most power that meets the requirements is then found to
    0.25 dB by bisection.

    The eight lie from 2 to 20 dB. In the summary, `most_power` is the most EIRP that meets the requirements,
    and `least_backoff_db` the least back-off that does.
    """
    if scenario.network_file:
        raise InputError(
            f"{scenario.source}: network_file: a network holds for one back-off, so remove it to sweep"
        )
    if isinstance(backoffs_db, str) or not isinstance(backoffs_db, Sized | None):
        raise InputError(f"back-offs: {backoffs_db!r:.80} is not a list of numbers")
    if backoffs_db is not None and not 0 < len(backoffs_db) <= MOST_POINTS:
        raise InputError(f"back-offs: give from 1 to {MOST_POINTS}; found {len(backoffs_db)}")
    progress("Finding the pass", 0.0)
    tracker, sweep = Tracker(scenario), BackoffSweep(scenario, {})
    wanted = set(BACKOFFS_DB if backoffs_db is None else map(float, backoffs_db))
    while wanted:
        points = {db: scenario.replace({"amplifier.backoff_db": db}) for db in sorted(wanted)}
        runs = [Run(point, tracker.open_loop(point), progress=progress) for point in points.values()]
        results = sweep.results | dict(zip(points, tracker.fly(runs, progress=progress), strict=True))
        sweep = BackoffSweep(scenario, dict(sorted(results.items())))
        searching = backoffs_db is None and scenario.all_requirements
        wanted = {db for side in SIDES for db in _worth_trying(sweep, side)} if searching else set()
    return sweep


def _worth_trying(sweep: BackoffSweep, side: str) -> set[float]:
    """New back-offs beside the best so far. If none meets the requirements, that is the nearest miss."""

    def least_margin(backoff_db: float) -> float:
        missed = (verdict for verdict in sweep.verdicts(backoff_db, side) if not verdict.met)
        return min(-np.inf if verdict.margin is None else verdict.margin for verdict in missed)

    flown, met_db = list(sweep.results), sweep.best_backoff_db(side)
    best_db = max(flown, key=least_margin) if met_db is None else met_db
    place = flown.index(best_db)
    halfway = {
        RESOLUTION_DB * round((best_db + other) / 2 / RESOLUTION_DB)
        for other in flown[max(place - 1, 0) : place + 2]
        if met_db is None or sweep.power(other, side) > sweep.power(best_db, side)
    }
    return (halfway | {0.0} if place == 0 else halfway) - set(flown)
