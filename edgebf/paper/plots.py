"""The paper's figures, drawn from our results."""

from pathlib import Path
from typing import Any

import numpy as np

from edgebf.base.files import atomic_folder, write_json
from edgebf.paper.problems import BORESIGHTS_DEG, DESIRED, EPOCHS, PROBLEMS, SHOWN_DEG, SIDELOBE_GOAL_DB
from edgebf.paper.results import Reproduction

_SHOWN = BORESIGHTS_DEG.index(SHOWN_DEG)
_FLOOR_DB = -50


KIND = "the paper's results"
FILES = "summary.json", "convergence.png", "patterns.png", "boresights.png"


def write_reproduction(folder: str | Path, result: Reproduction) -> None:
    """Write summary.json, convergence.png, patterns.png and boresights.png."""
    from matplotlib.figure import Figure

    with atomic_folder(Path(folder), kind=KIND) as scratch:
        write_json(scratch / "summary.json", result.summary())
        for name, draw, rows in (
            ("convergence", _curves, 1),
            ("patterns", _patterns, 1),
            ("boresights", _sweeps, 4),
        ):
            figure = Figure((11, 2.2 + 2.1 * rows), dpi=110, layout="constrained")
            panels = figure.subplots(rows, len(PROBLEMS), squeeze=False, sharex=True)
            for column, (key, problem) in zip(panels.T, PROBLEMS.items(), strict=True):
                column[0].set_title(problem.title)
                draw(result, key, *column)
            for panel in panels.flat:
                panel.grid(alpha=0.3)
            handles, labels = panels[0, 0].get_legend_handles_labels()
            figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
            figure.savefig(scratch / f"{name}.png")


def _curves(result: Reproduction, key: str, panel: Any) -> None:
    for name, sweep in result.sweeps[key].items():
        curve = sweep.curves_db[_SHOWN]
        panel.plot(np.arange(len(curve)) + 1, curve, marker=".", label=name)
    panel.axvline(EPOCHS, color="grey", linestyle=":", label="the tables' epoch")
    panel.set(xlabel=f"Epoch, at a boresight of {SHOWN_DEG} deg", ylabel="The paper's MSE (20 log10)")


def _patterns(result: Reproduction, key: str, panel: Any) -> None:
    for name, sweep in result.sweeps[key].items():
        panel.plot(20 * np.log10(sweep.patterns[_SHOWN]), label=name)
    wanted_db = 20 * np.log10(np.maximum(DESIRED, 10 ** (_FLOOR_DB / 20)))
    azimuths_deg = (SHOWN_DEG + PROBLEMS[key].offsets_deg) % 360
    panel.plot(azimuths_deg, wanted_db, "ko", markersize=4, clip_on=False, label="constraints")
    panel.set(
        xlabel="Azimuth (deg)", ylabel="Mean normalised pattern (dB)", xlim=(0, 360), ylim=(_FLOOR_DB, 2)
    )


def _sweeps(result: Reproduction, key: str, *panels: Any) -> None:
    labels = {
        "hpbw_deg": "Beamwidth (deg)",
        "paper_mse_db": "The paper's MSE (20 log10)",
        "radiated_mse_db": "Radiated error (dB)",
        "sidelobe_db": "Highest sidelobe (dB)",
    }
    for panel, (measure, label) in zip(panels, labels.items(), strict=True):
        for name, sweep in result.sweeps[key].items():
            (line,) = panel.plot(BORESIGHTS_DEG, getattr(sweep, measure), label=name)
            if (printed := PROBLEMS[key].published.get(name, {}).get(measure)) is not None:
                panel.axhline(printed, color=line.get_color(), linestyle="--", label=f"{name}, paper's mean")
        panel.set_ylabel(label)
    panels[-1].axhline(SIDELOBE_GOAL_DB, color="grey", linestyle=":")
    panels[-1].set_xlabel("Boresight (deg)")
