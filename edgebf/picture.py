"""One picture of a tracked pass."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.metrics import METRICS, decibels
from edgebf.report import words
from edgebf.report.graphs import COLOURS, thinned
from edgebf.studies.figures import OPEN_LOOP, TRACKED, title
from edgebf.tracking import TrackResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PIXELS = 256
DEEPEST_DB = -40.0  # higher than the report's, so that sidelobes a few dB apart differ in colour


def plot_pass(result: TrackResult, metrics: Sequence[str] = ("sidelobe_db", "pattern_error_db")) -> "Figure":
    """The patterns a quarter of the way through a pass, with and without correction, and some metrics.

    An array with both polarisations gets a second row of patterns, for the cross-polar one.
    """
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle

    if not metrics or not set(metrics) <= (known := result.open_loop.keys() & METRICS.keys()):
        raise InputError(f"metrics: choose one or more of {', '.join(sorted(known))}")
    beams, seconds, served = result.kept_beams(), result.steps["seconds"], np.flatnonzero(~result.muted)
    step = served[len(served) // 4]
    hands = result.array.hands
    figure = Figure((11.5, 3.7 * len(hands)), layout="constrained")
    mosaic: list[Any] = [
        [f"open{row // len(metrics)}", f"tracked{row // len(metrics)}", metrics[row // len(hands)]]
        for row in range(len(hands) * len(metrics))
    ]
    axes = figure.subplot_mosaic(mosaic, width_ratios=(1, 1, 1.3))
    shades = LinearSegmentedColormap.from_list("levels", COLOURS, N=20)
    contacts = result.flown.sample(seconds[served]).contact
    track = beams.boresight[served[contacts == contacts[len(served) // 4]], :2]
    sides = {
        "open": ("Open loop", OPEN_LOOP, result.open_loop, beams.open_loop, beams.open_loop_distortion),
        "tracked": (
            f"With {result.scenario.beamformer.algorithm}",
            TRACKED,
            result.steps,
            beams.radiated,
            beams.distortion,
        ),
    }
    for key, (label, colour, columns, beam, distortion) in sides.items():
        for hand, levels_db in enumerate(
            _pictures_db(result.array, np.vstack([beam[step], distortion[step]]))
        ):
            panel = axes[f"{key}{hand}"]
            image = panel.imshow(
                levels_db, shades, vmin=DEEPEST_DB, vmax=0, extent=(-1, 1, -1, 1), origin="lower"
            )
            image.set_clip_path(Circle((0, 0), 0.99, transform=panel.transData))
            image.set(interpolation="bilinear", interpolation_stage="data")
            panel.plot(*track[:: max(len(track) // 400, 1)].T, color="white", linewidth=1, linestyle=":")
            panel.plot(*beams.boresight[step, :2], "+", color=TRACKED)
            panel.set_title(f"{label}{', cross-polar' * hand}", color=colour, fontweight="bold")
            panel.set_axis_off()
            what, name = ("Discrimination", "xpd_db") if hand else ("Highest sidelobe", "sidelobe_db")
            caption = f"{what} here: {words.figure(columns[name][step], 1)} dB"
            panel.text(0.5, -0.04, caption, transform=panel.transAxes, ha="center", va="top")
    beside = [axes[f"tracked{hand}"] for hand in range(len(hands))]
    figure.colorbar(image, ax=beside, shrink=0.8 / len(hands), panchor=False, label="dB against the peak")
    for name in metrics:
        panel = axes[name]
        for columns, colour in ((result.open_loop, OPEN_LOOP), (result.steps, TRACKED)):
            panel.plot(*thinned(seconds, columns[name], 1000), color=colour, linewidth=1)
        panel.axvline(seconds[step], color="grey", linewidth=0.8)
        panel.set_title(title(name), loc="left", fontsize=10)
        panel.margins(x=0)
        panel.spines[["top", "right"]].set_visible(False)
    panel.set_xlabel("seconds after the start")
    return figure


def _pictures_db(array: Array, terms: Phasors) -> Reals:
    """A beam and its distortion by hand, v and u, against its peak. The horizon fills the corners."""
    middles = (np.arange(PIXELS) + 0.5) * 2 / PIXELS - 1
    uv = np.stack(np.meshgrid(middles, middles), axis=-1)
    radius = np.linalg.norm(uv, axis=-1, keepdims=True)
    directions = np.concatenate([uv / np.maximum(radius, 1), np.sqrt(np.maximum(1 - radius**2, 0))], axis=-1)
    power = np.abs([hand.pattern(terms, directions) for hand in array.hands]) ** 2
    return decibels(power.sum(axis=1) / max(power[0, 0].max(), 1e-30)).reshape(-1, PIXELS, PIXELS)
