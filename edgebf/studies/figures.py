"""What the studies' tables and plots share."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from edgebf.metrics import METRICS
from edgebf.scenario.goals import Requirement

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Row = dict[str, Any]
TRACKED, OPEN_LOOP, LIMIT = "#0b62c4", "#e08a1e", "#c0262d"
HEADLINE = (("sidelobe_db", "worst"), ("pattern_error_db", "median"), ("pointing_error_deg", "worst"))
"""The figures that a beam is judged by at a glance."""


def flattened(summary: Mapping[str, Any], prefix: str = "") -> Row:
    """A summary's metrics as columns named like "worst_sidelobe_db"."""
    return {
        f"{prefix}{statistic}_{name}": value
        for name in METRICS
        for statistic, value in summary.get(name, {}).items()
    }


def panels(rows: int, columns: int) -> tuple["Figure", list["Axes"]]:
    """A figure with a grid of plain axes."""
    from matplotlib.figure import Figure

    figure = Figure((4.0 * columns, 3.2 * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for each in axes:
        each.grid(color="#e6e9ef")
        each.set_axisbelow(True)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def title(name: str, statistic: str = "") -> str:
    """A metric in words with its unit, such as "Sidelobe, worst (dB)"."""
    return f"{METRICS[name].label}{', ' if statistic else ''}{statistic} ({METRICS[name].unit})"


def draw_bounds(draw_line: Callable[..., object], requirements: Iterable[Requirement], *figure: str) -> None:
    """Mark the requirements on a `figure`, which is a metric and a statistic, with axhline or axvline."""
    for wanted in requirements:
        if (wanted.metric, wanted.statistic) == figure:
            bound = wanted.at_most if wanted.at_least is None else wanted.at_least
            draw_line(bound or 0.0, color=LIMIT, linestyle="--", linewidth=1)
