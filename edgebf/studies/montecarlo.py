"""Many plants on the coming passes: the spread of each metric, and the share that meets the requirements."""

import threading
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from edgebf.antenna import build_array
from edgebf.base.blas import one_blas_thread, usable_cores
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_count, check_range
from edgebf.base.times import iso_time
from edgebf.metrics import METRICS, Judge
from edgebf.metrics.pass_scorer import build_scorer
from edgebf.orbit import next_flights, require_in_front
from edgebf.scenario import Scenario
from edgebf.studies.figures import HEADLINE, TRACKED, Row, draw_bounds, flattened, panels, title
from edgebf.tracking.result import statistics
from edgebf.tracking.run import Run
from edgebf.tracking.start import Start, needs_calibration, starting_network
from edgebf.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_RUNS, MOST_PASSES = 100_000, 1000
PERCENTILES = (0, 5, 50, 95, 100)
_SIDE_BY_SIDE = 10  # runs flown together, to compute the ideal beam once; fewer on large arrays, for memory


@dataclass(frozen=True, eq=False)
class MonteCarlo:
    """Every plant on every pass."""

    name: ClassVar[str] = "montecarlo"
    scenario: Scenario
    passes: list[dict[str, str | float]]
    runs: list[Row]  # seed, aos, each metric's median and worst, each requirement's margin, and passed
    least_yield: float
    start: Start  # the first plant's; with a factory calibration each has its own
    outages: int  # flights with no satellite at all, which are among the runs but not the passes

    @property
    def run_yield(self) -> float:
        """The share of the runs that meet every requirement."""
        return float(np.mean([run["passed"] for run in self.runs]))

    @property
    def passed(self) -> bool:
        """Whether the yield is at least `least_yield`."""
        return self.run_yield >= self.least_yield - 1e-12

    def summary(self) -> dict[str, Any]:
        """Percentiles over the runs of each metric's median and worst, and the yields."""
        seeds = {run["seed"] for run in self.runs}
        failed = {run["seed"] for run in self.runs if not run["passed"]}
        judged = bool(self.scenario.all_requirements)
        return {
            "plants": len(seeds),
            "network": self.start.summary(),
            "passes": self.passes,
            "outages": self.outages,
            "runs": len(self.runs),
            "percentiles": {
                name: {
                    statistic: self._percentiles(f"{statistic}_{name}") for statistic in ("median", "worst")
                }
                for name in METRICS
                if f"worst_{name}" in self.runs[0]
            },
            "requirements": [
                self._requirement(index) for index in range(len(self.scenario.all_requirements))
            ],
            "yield": self.run_yield if judged else None,
            "plant_yield": 1 - len(failed) / len(seeds) if judged else None,
            "passed": self.passed,
        }

    def rows(self) -> list[Row]:
        """A row for each run."""
        return self.runs

    def plot(self) -> "Figure":
        """The distribution over the runs of the headline figures and of those with a requirement."""
        figures = list(
            dict.fromkeys([*HEADLINE, *((r.metric, r.statistic) for r in self.scenario.all_requirements)])
        )
        figure, axes = panels(ceil(len(figures) / 3), 3)
        for panel, (name, statistic) in zip(axes, figures, strict=False):
            if values := self._values(f"{statistic}_{name}"):
                panel.ecdf(values, color=TRACKED)
            panel.set(xlabel=title(name, statistic), ylabel="Share of the runs at or below")
            draw_bounds(panel.axvline, self.scenario.all_requirements, name, statistic)
        for spare in axes[len(figures) :]:
            spare.set_visible(False)
        return figure

    def _values(self, column: str) -> list[float]:
        values = [run[column] for run in self.runs if run[column] is not None]
        statistic, name = column.split("_", 1)
        # A signed metric's worst is its largest in magnitude, so runs of both signs must not cancel.
        by_magnitude = statistic == "worst" and METRICS[name].worse == "larger"
        return [abs(value) for value in values] if by_magnitude else values

    def _percentiles(self, column: str) -> dict[str, float | None]:
        values = self._values(column)
        return {f"p{share}": float(np.percentile(values, share)) if values else None for share in PERCENTILES}

    def _requirement(self, index: int) -> dict[str, Any]:
        margin = f"margin_{index}"

        def closeness(run: Row) -> tuple[bool, float]:
            return run[f"met_{index}"], np.inf if run[margin] is None else run[margin]

        closest = min(self.runs, key=closeness)
        return {
            **self.scenario.all_requirements[index].model_dump(exclude_none=True),
            "yield": float(np.mean([run[f"met_{index}"] for run in self.runs])),
            "least_margin": closest[margin],
            "seed": closest["seed"],
            "aos": closest["aos"],
        }


def monte_carlo(
    scenario: Scenario,
    plants: int = 100,
    passes: int = 1,
    *,
    least_yield: float = 1.0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> MonteCarlo:
    """Fly plants, seeded from `scenario.seed` up, on each coming pass, using `jobs` cores or all.

    Each run starts afresh, so it is the one that `track` gives for that seed and start. A Walker shell is
    the exception: it is placed at the scenario's start, so only its first flight can be repeated alone.

    The limits are 100,000 runs and 1,000 passes.
    """
    check_count("passes", passes, 1, MOST_PASSES)
    check_count("plants", plants, 1, MOST_RUNS)
    check_count("plants times passes", plants * passes, 1, MOST_RUNS)
    check_range("least_yield", least_yield, 0, 1)
    jobs = usable_cores() if jobs is None else min(check_count("jobs", jobs, 1, 1 << 30), usable_cores())
    progress("Finding the passes", 0.0)
    scorer = build_scorer(scenario, build_array(scenario))
    trackers: list[Tracker] = []
    flights, outages = next_flights(scenario, passes)
    for flown in flights:
        progress("Finding the passes", len(trackers) / passes)
        require_in_front(scenario, flown)
        trackers.append(Tracker(scenario, flown, scorer))

    most = max(min(_SIDE_BY_SIDE, 4096 // scorer.array.elements), 1)
    groups = np.array_split(range(plants), min(plants, jobs * ceil(plants / most / jobs)))
    starts = _starts(scenario, plants, progress)
    workers = _Workers(scenario, starts)
    with one_blas_thread(), ThreadPoolExecutor(jobs) as pool:
        tasks = [
            pool.submit(workers.fly, tracker, group.tolist()) for tracker in trackers for group in groups
        ]
        try:
            while (state := wait(tasks, 0.2, FIRST_EXCEPTION)).not_done:
                for task in state.done:
                    task.result()
                progress("Flying the plants", sum(workers.shares.copy().values()) / len(tasks))
        finally:
            workers.stop.set()
            pool.shutdown(cancel_futures=True)
    runs = [run for task in tasks for run in task.result()]
    seeds = range(scenario.seed, scenario.seed + plants)
    runs += [_unserved(scenario, runs[0], seed, outage.aos) for outage in outages for seed in seeds]
    summaries = [tracker.flown.summary() for tracker in trackers]
    return MonteCarlo(scenario, summaries, runs, least_yield, starts[0], len(outages))


def _unserved(scenario: Scenario, like: Row, seed: int, aos: str) -> Row:
    """The run of a flight that is one gap. It counts towards the yield as any gap does."""
    met = [Judge(wanted).verdict(np.zeros(1), muted=1).met for wanted in scenario.all_requirements]
    verdicts = {f"met_{index}": value for index, value in enumerate(met)}
    return dict.fromkeys(like) | {"seed": seed, "aos": aos, **verdicts, "passed": all(met)}


def _starts(scenario: Scenario, plants: int, progress: Progress) -> list[Start]:
    """What each plant's controller starts from on every pass: its own calibration, or one for all."""
    if scenario.network_file or not needs_calibration(scenario):
        return [starting_network(scenario)] * plants
    starts = []
    for plant in range(plants):
        progress("Simulating each plant's factory calibration", plant / plants)
        starts.append(starting_network(scenario.replace({"seed": scenario.seed + plant})))
    return starts


class _Workers:
    """What the threads share. The flight and the metrics are compiled, and run without Python's lock."""

    def __init__(self, scenario: Scenario, starts: list[Start]) -> None:
        self._scenario, self._starts, self._building = scenario, starts, threading.Lock()
        self.stop = threading.Event()
        self.shares: dict[tuple[Tracker, int], float] = {}

    def fly(self, tracker: Tracker, plants: list[int]) -> list[Row]:
        def progress(task: str, share: float) -> None:
            if self.stop.is_set():
                raise CancelledError
            self.shares[tracker, plants[0]] = share

        with self._building:  # so that a kernel is compiled once
            seeded = [self._scenario.replace({"seed": self._scenario.seed + plant}) for plant in plants]
            runs = [
                Run(scenario, tracker.open_loop(scenario), self._starts[plant])
                for plant, scenario in zip(plants, seeded, strict=True)
            ]
        return [
            {
                "seed": result.scenario.seed,
                "aos": iso_time(result.flown.aos),
                **flattened(statistics(result.steps)),
                **{f"margin_{index}": verdict.margin for index, verdict in enumerate(result.verdicts)},
                **{f"met_{index}": verdict.met for index, verdict in enumerate(result.verdicts)},
                "passed": result.passed,
            }
            for result in tracker.fly(runs, score_open_loop=False, progress=progress)
        ]
