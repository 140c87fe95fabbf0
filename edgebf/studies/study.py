"""What every study offers, and the pieces that their tables and plots share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from edgebf.metrics import METRICS
from edgebf.scenario import Scenario

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Row = dict[str, Any]
TRACKED, OPEN_LOOP, LIMIT = "#0b62c4", "#e08a1e", "#c0262d"
HEADLINE = (("sidelobe_db", "worst"), ("pattern_error_db", "median"), ("pointing_error_deg", "worst"))
"""The figures that a beam is judged by at a glance."""


class Study(Protocol):
    """The result of a study."""

    name: ClassVar[str]  # the stem of its files

    @property
    def scenario(self) -> Scenario:
        """What it started from."""

    @property
    def passed(self) -> bool:
        """Whether the stated requirements are met."""

    def summary(self) -> dict[str, Any]:
        """Its findings as JSON values."""

    def rows(self) -> list[Row]:
        """A row for each pass that was flown."""

    def plot(self) -> "Figure":
        """Its findings as a picture."""


def flattened(summary: Mapping[str, Any], prefix: str = "") -> Row:
    """A summary's metrics as columns named like "worst_sidelobe_db"."""
    return {
        f"{prefix}{statistic}_{name}": value
        for name in METRICS
        for statistic, value in summary.get(name, {}).items()
    }


def panels(rows: int, columns: int, height_in: float = 3.2) -> tuple["Figure", list["Axes"]]:
    """A figure with a grid of plain axes."""
    from matplotlib.figure import Figure

    figure = Figure((4.0 * columns, height_in * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for each in axes:
        each.grid(color="#e6e9ef")
        each.set_axisbelow(True)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def title(name: str, statistic: str = "") -> str:
    """A metric in words with its unit, such as "Sidelobe, worst (dB)"."""
    return f"{METRICS[name].label}{', ' if statistic else ''}{statistic} ({METRICS[name].unit})"


def draw_bounds(axes: "Axes", scenario: Scenario, name: str, statistic: str, upright: bool = False) -> None:
    """Mark the scenario's requirements on one figure."""
    for wanted in scenario.all_requirements:
        if (wanted.metric, wanted.statistic) == (name, statistic):
            bound = wanted.at_most if wanted.at_least is None else wanted.at_least
            (axes.axvline if upright else axes.axhline)(
                bound or 0.0, color=LIMIT, linestyle="--", linewidth=1
            )
