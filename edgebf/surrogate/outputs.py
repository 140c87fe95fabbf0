"""The files and figures that the surrogate's commands write."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edgebf.base.files import write_csv
from edgebf.fullwave.interchange import nec_deck, write_touchstone
from edgebf.surrogate.cut import SIDELOBE_FLOOR_DB
from edgebf.surrogate.design import ExcitationDesign
from edgebf.surrogate.excite import FullWave
from edgebf.surrogate.training import Training


def write_solution(answer: FullWave, folder: Path) -> None:
    """Write the NEC deck, Touchstone, the ports' table, the embedded patterns and a plot.

    - array.nec: a NEC-2 deck of the same model and excitation.
    - array.sNp: S-parameters, referred to 50 ohms.
    - ports.csv: each port's drive and active impedance.
    - patterns.npz: `angles_deg`, `gain` (a ratio), `embedded` (each port's field per volt in the cut) and
      `impedance_ohm`.
    - pattern.png: the cut and the active impedances.
    """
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


def pattern_figure(answer: FullWave) -> Figure:
    """The x-z cut with its beam and sidelobe, and the ports' active impedance."""
    point, cut = answer.point, answer.cut
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    figure.suptitle(f"{cut.array.elements} dipoles, phase step {point.phase_deg:g}°, sigma {point.sigma:g}")
    polar, ports = figure.add_subplot(1, 2, 1, projection="polar"), figure.add_subplot(1, 2, 2)
    angles, floor = np.radians(cut.angles_deg), point.gain_dbi - SIDELOBE_FLOOR_DB
    polar.plot(angles, 10 * np.log10(np.maximum(cut.gain(answer.excitation), 10 ** (floor / 10))))
    beam = f"Beam: {point.gain_dbi:.2f} dBi at {point.beam_deg:.2f}°"
    polar.plot(np.radians(point.beam_deg), point.gain_dbi, "o", label=beam)
    if (level := point.sidelobe_dbi) is not None:
        polar.plot(angles, np.full_like(angles, level), "--", lw=1, label=f"Sidelobe: {level:.2f} dBi")
    polar.set(ylim=(floor, point.gain_dbi + 3), title="Gain in the x-z plane (dBi)")
    figure.legend(loc="outside lower left", ncols=2)
    numbers = np.arange(1, cut.array.elements + 1)
    ports.plot(numbers, answer.active_impedance.real, "o-", label="Resistance")
    ports.plot(numbers, answer.active_impedance.imag, "s-", label="Reactance")
    ports.set(xlabel="Port", ylabel="Ohms", title="Active impedance")
    ports.locator_params(axis="x", integer=True)
    ports.legend()
    return figure


def training_figure(training: Training) -> Figure:
    """For the beam and the sidelobe: the surface, network against solver, and convergence."""
    figure = Figure(figsize=(14, 8), layout="constrained")
    grid, surrogate = training.grid, training.surrogate
    phases, sigmas = grid.phase_deg[0], grid.sigma[:, 0]
    between = np.linspace(sigmas[0], sigmas[-1], 91)
    surfaces = surrogate.predict(phases, between[:, None])
    truths = grid.beam_deg, grid.sidelobe_dbi
    labels = ("beam", "Beam angle (deg)", "deg"), ("sidelobe", "Sidelobe (dBi)", "dB")
    for row, surface, truth, (name, label, unit) in zip(
        figure.subplots(2, 3), surfaces, truths, labels, strict=True
    ):
        whole, cuts, convergence = row
        figure.colorbar(whole.pcolormesh(phases, between, surface), ax=whole)
        whole.set(xlabel="Phase step (deg)", ylabel="Sigma", title=f"{label}, from the network")
        for index in (0, 1, 3, 9):
            (line,) = cuts.plot(phases, surface[10 * index], label=f"sigma {sigmas[index]:.3g}")
            cuts.plot(phases[::10], truth[index, ::10], ".", color=line.get_color())
        cuts.set(xlabel="Phase step (deg)", ylabel=label, title="Network (lines) and solver (dots)")
        cuts.legend()
        convergence.semilogy(training.histories[name], label=["Training", "Validation"])
        convergence.set(xlabel="Epoch", ylabel=f"RMSE ({unit})", title="Convergence")
        convergence.legend()
    return figure


def design_figure(design: ExcitationDesign, sidelobe_dbi: float | None) -> Figure:
    """What each sigma gives at the wanted beam angle, and the one that was chosen."""
    figure = Figure(figsize=(7, 6), layout="constrained")
    contour, best = design.contour, design.best
    level, gain = figure.subplots(2, 1, sharex=True)
    level.plot(contour.sigma, contour.sidelobe_dbi, label="Solver")
    if sidelobe_dbi is not None:
        level.axhline(sidelobe_dbi, color="grey", linestyle="--", label="Wanted")
    gain.plot(contour.sigma, contour.gain_dbi)
    for axes in (level, gain):
        axes.axvline(best.sigma, color="C1", label="Chosen" if design.reached else "Nearest")
    level.set(ylabel="Sidelobe (dBi)", title=f"Holding the beam at {best.beam_deg:.1f}°")
    gain.set(xlabel="Sigma", ylabel="Gain (dBi)")
    level.legend()
    return figure
