"""Every algorithm on the same plant and noise, with its cost beside its quality."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, get_args

import numpy as np

from edgebf.antenna.build import build_design
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.design import Algorithm, Network, drive_limit
from edgebf.firmware_model.network_state import can_narrow
from edgebf.kernels.tracking.sizes import WEIGHT
from edgebf.plant import Plant
from edgebf.report.graphs import thinned
from edgebf.scenario import Scenario
from edgebf.studies.figures import HEADLINE, OPEN_LOOP, TRACKED, Row, flattened, panels, title
from edgebf.tracking import TrackResult
from edgebf.tracking.flight import Flown
from edgebf.tracking.itinerary import Leg
from edgebf.tracking.run import OpenLoop, Run
from edgebf.tracking.start import Start, needs_calibration
from edgebf.tracking.timing import update_timer
from edgebf.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from edgebf.calibration.train.rivals import BeamTable

ALGORITHMS: tuple[str, ...] = get_args(Algorithm)
_COLOURS = dict(
    zip(ALGORITHMS, (TRACKED, "#79b4f2", "#177245", "#7cc79c", "#8d6bb8", OPEN_LOOP), strict=True)
) | {"per-element": "#7cc79c", "mid-band": "#8d6bb8", "table": "#8d6bb8", "fitted-table": "#177245"}
_COLOURS["inverted-pattern"] = "#c99700"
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
        shown = [metric for metric, _ in HEADLINE]
        if self.scenario.beam.optimise:  # such a beam is meant to differ from the ideal pattern
            shown[1] = "eirp_loss_db"
        if self.scenario.array.polarised:
            shown[2] = "xpd_db"
        for panel, metric in zip(axes, shown, strict=False):
            for name, result in self.results.items():
                points = thinned(result.steps["seconds"], result.steps[metric], 1000)
                panel.plot(
                    *points,
                    color=_COLOURS[name],
                    linewidth=0.8,
                    label=name,
                    zorder=9 - list(self.results).index(name),
                )
            panel.set(title=title(metric), xlabel="seconds after the rise")
        if shown[2] != "xpd_db":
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
    """Fly a scenario's pass with every algorithm.

    Where the flight rests on a calibration, the algorithms that learn the sky have nothing to learn from.
    The rivals are then what could be built from the same measurements: `per-element` and two tables.
    Over an envelope they are a table for each element, and a network from `mid-band` alone. With two
    ports, `inverted-pattern` adds the inverse of the lone element's pattern to per-element calibration.
    """
    progress("Finding the pass", 0.0)
    tracker = Tracker(scenario)
    open_loop = tracker.open_loop(scenario)
    calibrated = needs_calibration(scenario.replace({"beamformer.algorithm": "cmm-rbf"}))
    runs = (_calibrated_runs if calibrated else _learning_runs)(scenario, open_loop, progress)
    results = dict(zip(runs, tracker.fly(list(runs.values()), progress=progress), strict=True))
    progress("Timing", 0.0)
    costs = {name: _cost(result, open_loop.plant) for name, result in results.items()}
    for name, run in runs.items():
        costs[name]["ram_bytes"] += run.nbytes if isinstance(run, _TableRun) else 0
    return Comparison(scenario, results, costs)


def _learning_runs(scenario: Scenario, open_loop: OpenLoop, progress: Progress) -> dict[str, Run]:
    """Only the scenario's own algorithm starts from its network."""
    runs = {}
    for done, name in enumerate(ALGORITHMS):
        progress(f"Building {name}", done / len(ALGORITHMS))
        start = None if name == scenario.beamformer.algorithm else Start()
        runs[name] = Run(scenario.replace({"beamformer.algorithm": name}), open_loop, start)
    return runs


def _calibrated_runs(scenario: Scenario, open_loop: OpenLoop, progress: Progress) -> dict[str, Run]:
    from edgebf.calibration.problem import Problem
    from edgebf.calibration.train.rivals import train_rivals
    from edgebf.tracking.factory import factory_calibration

    own, as_given = scenario.beamformer.algorithm, scenario
    scenario, constant = (scenario.replace({"beamformer.algorithm": name}) for name in ("cmm-rbf", "nlms"))
    rivals = train_rivals(Problem(scenario), factory_calibration(scenario, progress)[0], progress)
    # Per-element calibration aims at the taper's pattern, under the same drive limit.
    limit = drive_limit(build_design(scenario, open_loop.plant.array), scenario.beamformer.settings())
    tapered = constant.replace(
        {"beam.optimise": False, "beamformer.drive_limit_db": float(20 * np.log10(limit))}
    )
    blank = replace(rivals.per_element, bias=np.zeros_like(rivals.per_element.bias))
    runs = {
        "cmm-rbf": Run(scenario, open_loop, Start(rivals.network, factory=True)),
        "per-element": Run(tapered, open_loop, Start(rivals.per_element, factory=True)),
        **(
            {"mid-band": Run(scenario, open_loop, Start(rivals.mid_band, factory=True))}
            if rivals.mid_band
            else {}
        ),
        **{
            name: _TableRun(constant, open_loop, Start(blank, factory=True), x)
            for name, x in rivals.tables.items()
        },
    }
    array = open_loop.plant.array
    if array.ports == 2 and np.abs(array.feed).min() > 0.5:
        runs["inverted-pattern"] = _InvertedPatternRun(tapered, open_loop, rivals.per_element)
    runs["open-loop"] = Run(scenario.replace({"beamformer.algorithm": "open-loop"}), open_loop, Start())
    if own != "open-loop" and (scenario.network_file or (own == "nlms" and scenario.beam.optimise)):
        return runs | {own: Run(as_given, open_loop, progress=progress)}
    return {"nlms" if own == "nlms" and name == "per-element" else name: run for name, run in runs.items()}


class _TableRun(Run):
    """Gives the controller a table's beams as its nominal weights. Interpolation is not in its time."""

    def __init__(self, scenario: Scenario, open_loop: OpenLoop, start: Start, table: "BeamTable") -> None:
        super().__init__(scenario, open_loop, start)
        self._table = table
        narrow = can_narrow(self.controller.format)  # as a network's fixed weights are
        self.nbytes = (
            2 * table.corrections.size * (2 if narrow else self.controller.format.dtype(WEIGHT).itemsize)
        )

    def fly(self, leg: Leg) -> Flown:
        return super().fly(replace(leg, nominal=leg.nominal + self._table(leg.boresight)))


class _InvertedPatternRun(Run):
    """Feeds each element so that, if it stood alone, it would send no cross-polar field to the satellite."""

    def __init__(self, scenario: Scenario, open_loop: OpenLoop, per_element: Network) -> None:
        super().__init__(
            scenario, open_loop, Start(replace(per_element, bias=0 * per_element.bias), factory=True)
        )
        design = self.controller.design
        assert design.feeds is not None
        hand = design.condition.hand(design.envelope)
        self._feed = design.feeds[hand]
        self._gains = 1 + np.split(per_element.bias, design.hands)[hand] / (design.nominal * self._feed)

    def fly(self, leg: Leg) -> Flown:
        cross = leg.shaper.array.hands[1].element_field(leg.boresight).reshape(len(leg.boresight), -1, 2)
        feeds = cross[..., ::-1] * [1, -1] / np.abs(cross).max(axis=2, keepdims=True)
        change = feeds / self._feed.reshape(-1, 2)
        change *= np.exp(-1j * np.angle(change.sum(axis=2, keepdims=True)))
        return super().fly(replace(leg, nominal=leg.nominal * self._gains * change.reshape(len(change), -1)))


def _cost(result: TrackResult, plant: Plant) -> dict[str, float]:
    feedback, boresight = result.scenario.feedback, result.flown.sample(result.flown.duration_s).boresight[0]
    sensors = 0 if result.scenario.beamformer.algorithm == "open-loop" else result.controller.design.sensors
    timer = update_timer(result.controller, plant, boresight, 32)
    return {
        "ns_per_update": round(float(np.median(timer(50)))),
        "ram_bytes": result.controller.state.nbytes,
        "measurements": sensors * (feedback.warmup_epochs + result.updates),
    }
