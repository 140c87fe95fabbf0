"""The files that the surrogate's commands write into a folder."""

from pathlib import Path

import numpy as np

from edgebf.base.files import write_csv
from edgebf.fullwave.interchange import nec_deck, write_touchstone
from edgebf.surrogate.excite import FullWave
from edgebf.surrogate.plots import pattern_figure, training_figure
from edgebf.surrogate.training import Training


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
    write_csv(folder / "ports.csv", list(ports), zip(*ports.values(), strict=True))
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
    write_csv(folder / "dataset.csv", training.grid._fields, np.reshape(training.grid, (5, -1)).T)
    training_figure(training).savefig(folder / "training.png")
