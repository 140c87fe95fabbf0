"""One picture of a tracked pass."""

from typing import TYPE_CHECKING

import numpy as np

from edgebf.report.graphs import thinned
from edgebf.report.patterns import COLOURS, DEEPEST_DB, Camera
from edgebf.studies.study import OPEN_LOOP, TRACKED, title
from edgebf.tracking import TrackResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_pass(result: TrackResult) -> "Figure":
    """The patterns a quarter of the way through a pass, with and without correction, and the metrics."""
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle

    beams, seconds = result.kept_beams(), result.steps["seconds"]
    step, camera = len(seconds) // 4, Camera(result.array)
    figure = Figure((11.5, 3.7), layout="constrained")
    axes = figure.subplot_mosaic(
        [["open", "tracked", "sidelobe_db"], ["open", "tracked", "pattern_error_db"]],
        width_ratios=(1, 1, 1.3),
    )
    shades = LinearSegmentedColormap.from_list("levels", COLOURS, N=20)
    levels_db = camera.levels_db(np.stack([beams.open_loop[step], beams.radiated[step]]))
    algorithm = result.scenario.beamformer.algorithm
    for key, label, levels in zip(
        ("open", "tracked"), ("Open loop", f"With {algorithm}"), levels_db, strict=True
    ):
        panel = axes[key]
        image = panel.imshow(camera.image(levels), shades, vmin=DEEPEST_DB, vmax=0, extent=(-1, 1, -1, 1))
        image.set_clip_path(Circle((0, 0), 0.99, transform=panel.transData))
        image.set(interpolation="bilinear", interpolation_stage="data")
        panel.plot(
            *beams.boresight[:: max(len(seconds) // 400, 1), :2].T, color="white", linewidth=1, linestyle=":"
        )
        panel.plot(*beams.boresight[step, :2], "+", color=TRACKED)
        panel.set_title(label, color=OPEN_LOOP if key == "open" else TRACKED, fontweight="bold")
        panel.set_axis_off()
    figure.colorbar(image, ax=axes["tracked"], shrink=0.8, panchor=False, label="dB against the peak")
    for name in ("sidelobe_db", "pattern_error_db"):
        panel = axes[name]
        for columns, colour in ((result.open_loop, OPEN_LOOP), (result.steps, TRACKED)):
            panel.plot(*thinned(seconds, columns[name], 1000), color=colour, linewidth=1)
        panel.axvline(seconds[step], color="grey", linewidth=0.8)
        panel.set_title(title(name), loc="left", fontsize=10)
        panel.margins(x=0)
        panel.spines[["top", "right"]].set_visible(False)
    axes["pattern_error_db"].set_xlabel("seconds after the rise")
    return figure
