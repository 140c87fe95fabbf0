"""One network at the middle and at every corner of its envelope."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from edgebf.antenna.build import array_at, build_array
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.condition import Condition, corners
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.metrics.pass_scorer import build_scorer
from edgebf.orbit import find_pass
from edgebf.scenario import Scenario
from edgebf.studies.figures import LIMIT, OPEN_LOOP, TRACKED, Row, flattened, panels, title
from edgebf.tracking import TrackResult
from edgebf.tracking.run import ControllerFactory, Run
from edgebf.tracking.start import starting_network
from edgebf.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class EnvelopeSweep:
    """The same unit, network and pass from each operating point, with the middle first."""

    name: ClassVar[str] = "envelope"
    scenario: Scenario
    results: dict[Condition, TrackResult]

    @property
    def passed(self) -> bool:
        """Whether every point meets the requirements."""
        return all(result.passed for result in self.results.values())

    def summary(self) -> dict[str, Any]:
        """Each point as `track` gives it, with the least margin of any requirement."""
        points = []
        for point, result in self.results.items():
            margins = [verdict.margin for verdict in result.verdicts if verdict.margin is not None]
            points.append({**vars(point), **result.summary(), "least_margin": min(margins, default=None)})
        return {"points": points, "passed": self.passed}

    def rows(self) -> list[Row]:
        """A row for each point."""
        hand = ["polarisation"] * self.scenario.array.polarised
        own = "frequency_hz", "backoff_db", "temperature_c", *hand, "least_margin", "passed"
        return [
            {name: point[name] for name in own}
            | flattened(point)
            | flattened(point["open_loop"], "open_loop_")
            for point in self.summary()["points"]
        ]

    def plot(self) -> "Figure":
        """Over frequency and temperature: each requirement's margin, and the sidelobe, at the worst drive."""
        views: list[tuple[str, dict[Condition, tuple[float, bool]]]] = []
        for index, wanted in enumerate(self.scenario.all_requirements):
            verdicts = {point: result.verdicts[index] for point, result in self.results.items()}
            grating = any(x.worst_metric not in (None, wanted.metric) for x in verdicts.values())
            name = f"Margin on {wanted}" + grating * ",\nwhich bounds grating lobes too"
            views.append((name, {at: (x.margin or 0.0, x.met) for at, x in verdicts.items()}))
        gains = {
            at: (row["open_loop_worst_sidelobe_db"] or 0.0) - (row["worst_sidelobe_db"] or 0.0)
            for at, row in zip(self.results, self.rows(), strict=True)
        }
        views.append(
            (
                f"{title('sidelobe_db', 'worst')}: gain on open loop",
                {at: (x, True) for at, x in gains.items()},
            )
        )
        columns = min(len(views), 3)
        figure, axes = panels(-(-len(views) // columns), columns)
        for panel in axes[len(views) :]:
            panel.set_visible(False)
        for panel, (name, values) in zip(axes, views, strict=False):
            worst = {
                (at.frequency_hz / 1e9, at.temperature_c): (at, *x)
                for at, x in sorted(values.items(), key=lambda x: x[1][::-1], reverse=True)
            }
            for place, (at, value, met) in worst.items():
                colour = LIMIT if not met else TRACKED if value >= 0 else OPEN_LOOP
                box = {"boxstyle": "round", "facecolor": colour, "linewidth": 0}
                panel.plot(*place)
                panel.annotate(
                    f"{value:+.2f}\nat {at.backoff_db:g} dB" + f", {at.polarisation}" * bool(at.polarisation),
                    place,
                    ha="center",
                    va="center",
                    color="white",
                    bbox=box,
                )
            panel.set(xlabel="Frequency (GHz)", ylabel="Temperature at the start (°C)")
            panel.set_title(name, fontsize=10)
            panel.margins(0.2)
        return figure


def sweep_envelope(
    scenario: Scenario,
    network: Network | None = None,
    progress: Progress = silent,
    *,
    points: Sequence[Condition] | None = None,
    controller: ControllerFactory = Controller,
) -> EnvelopeSweep:
    """Fly a scenario's pass from some `points`, by default its envelope's middle and corners, on one network.

    That is `network`, or else the scenario's `network_file`, or else a simulated factory calibration.
    """
    if not (envelope := scenario.ranges):
        raise InputError(f"{scenario.source}: envelope: this sweep needs one")
    flown, array = find_pass(scenario), build_array(scenario)
    start = starting_network(scenario, network, progress)
    flown = replace(flown, tracks=copy(flown.tracks))
    flown.tracks.schedule = None  # each flight stays at its point
    points, results = points or corners(envelope), {}
    for done, point in enumerate(points):
        progress(f"Flying at {point}", done / len(points))
        there = scenario.at(point)
        tracker = Tracker(there, flown, build_scorer(there, array_at(scenario, array, point)))
        results[point] = tracker.fly([Run(there, tracker.open_loop(there), start, controller)])[0]
    return EnvelopeSweep(scenario, results)
