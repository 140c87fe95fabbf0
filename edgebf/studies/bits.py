"""Beam quality against word length: how many bits the controller needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_range
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.scenario import Scenario
from edgebf.studies.figures import HEADLINE, LIMIT, OPEN_LOOP, TRACKED, Row, flattened, panels, title
from edgebf.tracking import TrackResult
from edgebf.tracking.result import statistics
from edgebf.tracking.run import Run
from edgebf.tracking.start import starting_network
from edgebf.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIRST_WIDTHS = (8, 10, 12, 14, 16, 24, 32)
JUDGED = (*HEADLINE[:2], ("eirp_loss_db", "median"))


@dataclass(frozen=True, eq=False)
class BitsSweep:
    """The same plant, pass and noise at each word length, and in float32."""

    name: ClassVar[str] = "bits"
    scenario: Scenario
    reference: TrackResult
    results: dict[int, TrackResult]
    max_loss_db: float

    def loss_db(self, bits: int) -> float:
        """The most that a width loses to float32: in worst sidelobe, or median pattern error or EIRP."""
        own, reference = statistics(self.results[bits].steps), statistics(self.reference.steps)
        pairs = [(own[name][statistic], reference[name][statistic]) for name, statistic in JUDGED]
        return max(value - best for value, best in pairs if value is not None and best is not None)

    @property
    def narrowest_bits(self) -> int | None:
        """The least width that stays within the loss, as do all the wider ones that were flown."""
        last_miss = max((bits for bits in self.results if self.loss_db(bits) > self.max_loss_db), default=0)
        return min((bits for bits in self.results if bits > last_miss), default=None)

    @property
    def passed(self) -> bool:
        """Whether some width stays within the loss."""
        return self.narrowest_bits is not None

    def summary(self) -> dict[str, Any]:
        """Each width as `track` gives it, with its loss and its use of each signal's range."""
        return {
            "narrowest_bits": self.narrowest_bits,
            "max_loss_db": self.max_loss_db,
            "float32": self.reference.summary(),
            "points": [
                {**self._figures(bits), **result.summary(), "signals": result.controller.signals()}
                for bits, result in sorted(self.results.items())
            ],
            "passed": self.passed,
        }

    def rows(self) -> list[Row]:
        """A row for each width."""
        return [
            self._figures(bits) | flattened(statistics(result.steps))
            for bits, result in sorted(self.results.items())
        ]

    def plot(self) -> "Figure":
        """The headline figures against the word length."""
        figure, axes = panels(1, 3)
        rows, widths = self.rows(), sorted(self.results)
        levels = {
            "float32": (self.reference.steps, "grey"),
            "open loop": (self.reference.open_loop, OPEN_LOOP),
        }
        for panel, (name, statistic) in zip(axes, HEADLINE, strict=True):
            panel.plot(
                widths, [row[f"{statistic}_{name}"] for row in rows], "o-", color=TRACKED, label="fixed point"
            )
            for label, (columns, colour) in levels.items():
                if (level := statistics(columns)[name][statistic]) is not None:
                    panel.axhline(level, color=colour, linewidth=1, label=label)
            if self.narrowest_bits:
                label = f"narrowest within {self.max_loss_db:g} dB"
                panel.axvline(self.narrowest_bits, color=LIMIT, linestyle="--", linewidth=1, label=label)
            panel.set(title=title(name, statistic), xlabel="Word length (bits)", xticks=range(8, 33, 4))
        axes[0].legend(frameon=False)
        return figure

    def _figures(self, bits: int) -> Row:
        saturations = sum(
            signal["saturations"] or 0 for signal in self.results[bits].controller.signals().values()
        )
        return {"bits": bits, "loss_db": self.loss_db(bits), "saturations": saturations}


def sweep_bits(
    scenario: Scenario,
    widths: Sequence[int] | None = None,
    max_loss_db: float = 1.0,
    *,
    network: Network | None = None,
    progress: Progress = silent,
) -> BitsSweep:
    """Fly a scenario's pass at some word lengths from 8 to 32 bits.

    Each width is compiled once. By default a few are flown, and the narrowest is then found by bisection.

    A width will do if it is within `max_loss_db` of float32 in worst sidelobe, median pattern error and
    median EIRP. Each signal's range, headroom and saturations are given too.
    """
    if widths is not None and not (widths and all(8 <= bits <= 32 for bits in widths)):
        raise InputError(f"bits: each width must be from 8 to 32; found {', '.join(map(str, widths[:30]))}")
    check_range("max_loss_db", max_loss_db, 0, 100)
    progress("Finding the pass", 0.0)
    tracker = Tracker(scenario)
    open_loop = tracker.open_loop(scenario)
    start = starting_network(scenario, network, progress)
    in_floats = Run(scenario.replace({"beamformer.format": "float32"}), open_loop, start)
    sweep = BitsSweep(scenario, tracker.fly([in_floats], progress=progress)[0], {}, max_loss_db)

    def fly(some: Sequence[int]) -> None:
        runs: list[Run] = []
        for bits in some:
            progress(f"Building {bits} bits", len(runs) / len(some))
            narrowed = scenario.replace({"beamformer.format": f"int{bits}"})
            runs.append(Run(narrowed, open_loop, start, partial(Controller, watch=True)))
        sweep.results.update(
            zip(some, tracker.fly(runs, score_open_loop=False, progress=progress), strict=True)
        )

    fly(sorted(set(widths or FIRST_WIDTHS)))
    while widths is None and (narrowest := sweep.narrowest_bits):
        too_narrow = max((bits for bits in sweep.results if bits < narrowest), default=narrowest)
        if narrowest - too_narrow < 2:
            break
        fly([(narrowest + too_narrow) // 2])
    return sweep
