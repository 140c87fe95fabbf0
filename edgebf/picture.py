"""One picture of a tracked pass."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.metrics import METRICS, decibels
from edgebf.report.graphs import COLOURS, DEEPEST_DB, thinned
from edgebf.studies.study import OPEN_LOOP, TRACKED, title
from edgebf.tracking import TrackResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PIXELS = 256


def plot_pass(result: TrackResult, metrics: Sequence[str] = ("sidelobe_db", "pattern_error_db")) -> "Figure":
    """The patterns a quarter of the way through a pass, with and without correction, and some metrics."""
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle

    if not metrics or not set(metrics) <= (known := result.open_loop.keys() & METRICS.keys()):
        raise InputError(f"metrics: choose one or more of {', '.join(sorted(known))}")
    beams, seconds, served = result.kept_beams(), result.steps["seconds"], np.flatnonzero(~result.muted)
    step = served[len(served) // 4]
    figure = Figure((11.5, 3.7), layout="constrained")
    axes = figure.subplot_mosaic([["open", "tracked", name] for name in metrics], width_ratios=(1, 1, 1.3))
    shades = LinearSegmentedColormap.from_list("levels", COLOURS, N=20)
    contacts = result.flown.sample(seconds[served]).contact
    track = beams.boresight[served[contacts == contacts[len(served) // 4]], :2]
    pictures = _pictures_db(result.array, np.stack([beams.open_loop[step], beams.radiated[step]]))
    labels = {"open": "Open loop", "tracked": f"With {result.scenario.beamformer.algorithm}"}
    for (key, label), levels_db in zip(labels.items(), pictures, strict=True):
        panel = axes[key]
        image = panel.imshow(
            levels_db, shades, vmin=DEEPEST_DB, vmax=0, extent=(-1, 1, -1, 1), origin="lower"
        )
        image.set_clip_path(Circle((0, 0), 0.99, transform=panel.transData))
        image.set(interpolation="bilinear", interpolation_stage="data")
        panel.plot(*track[:: max(len(track) // 400, 1)].T, color="white", linewidth=1, linestyle=":")
        panel.plot(*beams.boresight[step, :2], "+", color=TRACKED)
        panel.set_title(label, color=OPEN_LOOP if key == "open" else TRACKED, fontweight="bold")
        panel.set_axis_off()
    figure.colorbar(image, ax=axes["tracked"], shrink=0.8, panchor=False, label="dB against the peak")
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


def _pictures_db(array: Array, currents: Phasors) -> Reals:
    """Patterns (M, v, u) against their own peaks. Pixels outside the disc repeat the horizon."""
    middles = (np.arange(PIXELS) + 0.5) * 2 / PIXELS - 1
    uv = np.stack(np.meshgrid(middles, middles), axis=-1)
    radius = np.linalg.norm(uv, axis=-1, keepdims=True)
    directions = np.concatenate([uv / np.maximum(radius, 1), np.sqrt(np.maximum(1 - radius**2, 0))], axis=-1)
    power = np.abs(array.pattern(currents, directions)) ** 2
    return decibels(power / np.maximum(power.max(axis=1, keepdims=True), 1e-30)).reshape(-1, PIXELS, PIXELS)
