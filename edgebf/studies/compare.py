"""Every algorithm on the same plant and noise, with its cost beside its quality."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, get_args

import numpy as np

from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.design import Algorithm
from edgebf.plant import Plant
from edgebf.report.graphs import thinned
from edgebf.scenario import Scenario
from edgebf.studies.study import HEADLINE, OPEN_LOOP, TRACKED, Row, flattened, panels, title
from edgebf.tracking import TrackResult
from edgebf.tracking.run import Run
from edgebf.tracking.timing import update_timer
from edgebf.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALGORITHMS: tuple[str, ...] = get_args(Algorithm)
_COLOURS = dict(
    zip(ALGORITHMS, (TRACKED, "#79b4f2", "#177245", "#7cc79c", "#8d6bb8", OPEN_LOOP), strict=True)
)
_COSTS = {
    "ns_per_update": "Time for one update (ns)",
    "ram_bytes": "Controller RAM (bytes)",
    "measurements": "Measurements used",
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each algorithm's pass, and what it cost."""

    name: ClassVar[str] = "compare"
    scenario: Scenario
    results: dict[str, TrackResult]
    costs: dict[str, dict[str, float]]  # ns_per_update on this machine, ram_bytes and measurements

    @property
    def passed(self) -> bool:
        """Whether the scenario's own algorithm meets the requirements."""
        return self.results[self.scenario.beamformer.algorithm].passed

    def summary(self) -> dict[str, Any]:
        """Each algorithm's summary as `track` gives it, with its cost."""
        summaries = {
            name: result.summary() | {"cost": self.costs[name]} for name, result in self.results.items()
        }
        return {"algorithms": summaries, "passed": self.passed}

    def rows(self) -> list[Row]:
        """A row for each algorithm."""
        return [
            {"algorithm": name, **flattened(result.summary()), **self.costs[name], "passed": result.passed}
            for name, result in self.results.items()
        ]

    def plot(self) -> "Figure":
        """Quality over the pass above, and cost below."""
        figure, axes = panels(2, 3)
        for panel, (metric, _) in zip(axes, HEADLINE, strict=False):
            for name, result in self.results.items():
                points = thinned(result.steps["seconds"], result.steps[metric], 1000)
                panel.plot(
                    *points,
                    color=_COLOURS[name],
                    linewidth=0.8,
                    label=name,
                    zorder=9 - ALGORITHMS.index(name),
                )
            panel.set(title=title(metric), xlabel="seconds after the rise")
        axes[2].set_yscale("symlog", linthresh=0.01)
        for panel, (cost, label) in zip(axes[3:], _COSTS.items(), strict=True):
            values = [self.costs[name][cost] for name in self.results]
            bars = panel.barh(list(self.results), values, color=[_COLOURS[name] for name in self.results])
            panel.bar_label(bars, fmt="{:,.0f}", padding=3)
            panel.set(title=label, xticks=[], xlim=(0, 1.25 * max(*values, 1)))
            panel.grid(visible=False)
            panel.invert_yaxis()
        legend = figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False
        )
        for line in legend.get_lines():
            line.set_linewidth(3)
        return figure


def compare(scenario: Scenario, progress: Progress = silent) -> Comparison:
    """Fly a scenario's pass with every algorithm."""
    progress("Finding the pass", 0.0)
    tracker = Tracker(scenario)
    open_loop, runs = tracker.open_loop(scenario), []
    for done, name in enumerate(ALGORITHMS):
        progress(f"Building {name}", done / len(ALGORITHMS))
        runs.append(Run(scenario.replace({"beamformer.algorithm": name}), open_loop))
    results = dict(zip(ALGORITHMS, tracker.fly(runs, progress=progress), strict=True))
    progress("Timing", 0.0)
    return Comparison(
        scenario, results, {name: _cost(result, open_loop.plant) for name, result in results.items()}
    )


def _cost(result: TrackResult, plant: Plant) -> dict[str, float]:
    feedback, boresight = result.scenario.feedback, result.flown.sample(result.flown.duration_s).boresight[0]
    sensors = 0 if result.scenario.beamformer.algorithm == "open-loop" else feedback.sensors
    timer = update_timer(result.controller, plant, boresight, 32)
    return {
        "ns_per_update": round(float(np.median(timer(50)))),
        "ram_bytes": result.controller.state.nbytes,
        "measurements": sensors * (feedback.warmup_epochs + result.updates),
    }
