"""The files that the surrogate's commands write into a folder."""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.fullwave.interchange import nec_deck, write_touchstone
from edgebf.surrogate.excite import FullWave
from edgebf.surrogate.plots import pattern_figure, training_figure
from edgebf.surrogate.training import Training


def _write_columns(path: Path, columns: Mapping[str, Reals]) -> None:
    """A CSV table in which a value that does not exist is an empty cell."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in zip(*(column.ravel() for column in columns.values()), strict=True):
            writer.writerow(f"{value:.6g}" if np.isfinite(value) else "" for value in row)


def write_solution(answer: FullWave, folder: Path) -> None:
    """Write the NEC deck, Touchstone, the ports' table, the embedded patterns and a plot."""
    cut, active = answer.cut, answer.active_impedance
    (folder / "array.nec").write_text(nec_deck(cut.array, answer.excitation), encoding="ascii")
    write_touchstone(cut.solution, folder)
    ports = {
        "port": np.arange(1.0, len(active) + 1),
        "volts": np.abs(answer.excitation),
        "phase_deg": np.degrees(np.angle(answer.excitation)),
        "active_resistance_ohm": active.real,
        "active_reactance_ohm": active.imag,
    }
    _write_columns(folder / "ports.csv", ports)
    np.savez(
        folder / "patterns.npz",
        version=1,
        angles_deg=cut.angles_deg,
        gain=cut.gain(answer.excitation),
        embedded=cut.fields,
        impedance_ohm=cut.solution.impedance,
    )
    pattern_figure(answer).savefig(folder / "pattern.png")


def write_training(training: Training, folder: Path) -> None:
    """Write the paper's data set, and a plot of the networks against it."""
    _write_columns(folder / "dataset.csv", training.grid._asdict())
    training_figure(training).savefig(folder / "training.png")
