"""Amplifier back-off against beam quality: how much power a cleaner beam buys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.metrics import judge
from edgebf.scenario import Scenario
from edgebf.studies.study import HEADLINE, OPEN_LOOP, TRACKED, Row, draw_bounds, flattened, panels, title
from edgebf.tracking import TrackResult
from edgebf.tracking.run import Run
from edgebf.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BACKOFFS_DB = (2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 15.0, 20.0)
MOST_POINTS = 64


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

    def summary(self) -> dict[str, Any]:
        """Each point as `track` gives it, and the least back-offs that meet any stated requirements."""
        points = [
            {"backoff_db": backoff_db, **result.summary(), "open_loop_passed": _open_loop_passed(result)}
            for backoff_db, result in self.results.items()
        ]
        judged = points if self.scenario.requirements else []
        least = {
            side: next((point["backoff_db"] for point in judged if point[verdict]), None)
            for side, verdict in (("tracked", "passed"), ("open_loop", "open_loop_passed"))
        }
        return {"points": points, "least_backoff_db": least, "passed": self.passed}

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
        figure, axes = panels(1, 3)
        rows, power = self.rows(), self.power_metric
        views = [
            ("backoff_db", *HEADLINE[0]),
            ("backoff_db", *HEADLINE[1]),
            (f"median_{power}", *HEADLINE[0]),
        ]
        for panel, (across, name, statistic) in zip(axes, views, strict=True):
            for prefix, colour, label in (("", TRACKED, "tracked"), ("open_loop_", OPEN_LOOP, "open loop")):
                x = [row[across if across == "backoff_db" else prefix + across] for row in rows]
                panel.plot(
                    x, [row[f"{prefix}{statistic}_{name}"] for row in rows], "o-", color=colour, label=label
                )
            panel.set(title=title(name, statistic), xlabel="Back-off (dB)")
            draw_bounds(panel, self.scenario, name, statistic)
        axes[2].set_xlabel(title(power, "median"))
        axes[0].legend(frameon=False)
        return figure


def sweep_backoff(
    scenario: Scenario, backoffs_db: Sequence[float] = BACKOFFS_DB, progress: Progress = silent
) -> BackoffSweep:
    """Fly a scenario's pass at each back-off, with and without correction."""
    if not 0 < len(backoffs_db) <= MOST_POINTS:
        raise InputError(f"back-offs: give from 1 to {MOST_POINTS}; found {len(backoffs_db)}")
    points = {float(db): scenario.replace({"amplifier.backoff_db": db}) for db in sorted(backoffs_db)}
    progress("Finding the pass", 0.0)
    tracker, runs = Tracker(scenario), []
    for done, point in enumerate(points.values()):
        progress("Building the controllers", done / len(points))
        runs.append(Run(point, tracker.open_loop(point), progress=progress))
    return BackoffSweep(scenario, dict(zip(points, tracker.fly(runs, progress=progress), strict=True)))


def _open_loop_passed(result: TrackResult) -> bool:
    wanted = result.scenario.requirements
    return all(judge(each, result.open_loop[each.metric], result.muted).met for each in wanted)
