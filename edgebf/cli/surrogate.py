"""`edgebf surrogate`: solve a dipole array in full, and train and query the networks that stand in for it."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import edgebf
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file
from edgebf.cli.app import Json, OutFolder, app, option
from edgebf.cli.show import print_json, print_table, progress_bar, working

if TYPE_CHECKING:
    from edgebf.surrogate.accuracy import Accuracy
    from edgebf.surrogate.dataset import Point

commands = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(commands, name="surrogate", help="A full-wave dipole array and its neural surrogate.")

Elements = Annotated[int | None, option("P", "Dipoles in the row (16).")]
Reflector = Annotated[str | None, option("R", "Its width in mm (75), or `infinite`.")]
Frequency = Annotated[float | None, typer.Option(help="The frequency (3.5). Sizes do not follow it.")]
Spacing = Annotated[float | None, typer.Option(help="Between dipoles (42.9).")]
Length = Annotated[float | None, typer.Option(help="Of each dipole (39.5).")]
Height = Annotated[float | None, typer.Option(help="Above the reflector (12.9).")]
Radius = Annotated[float | None, typer.Option(help="Of the wire: a quarter of a strip's width (0.5).")]
Source = Annotated[float | None, typer.Option(help="Each source's resistance (0: ideal voltages).")]
Segments = Annotated[int | None, typer.Option(help="In each dipole; odd (21).")]
Cells = Annotated[int | None, typer.Option(help="Of the reflector's wire grid (8).")]
Phase = Annotated[float, option("DEG", "The phase step between neighbours.")]
Sigma = Annotated[float, option("S", "The Gaussian taper's width, in spacings.")]
Model = Annotated[Path, option("M", "A file written by `surrogate train`.")]


def _number_or(word: str, text: str, option: str, unit: str) -> float | None:
    """An option that is a number, or None for the one word that it also takes."""
    if text.strip().lower() == word:
        return None
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option}: {text!r} is neither a number of {unit} nor `{word}`") from None


def _array(options: dict[str, Any]) -> "edgebf.DipoleArray":
    """The array from a command's options, which are named as its fields are."""
    names = asdict(edgebf.DipoleArray())
    given = {name: options[name] for name in names if options.get(name) is not None}
    if options["reflector"] is not None:
        given["reflector_mm"] = _number_or("infinite", options["reflector"], "--reflector", "millimetres")
    return edgebf.DipoleArray(**given)


def _level(sidelobe_dbi: float | None) -> float | str:
    return "none" if sidelobe_dbi is None else sidelobe_dbi


def _print_points(points: "dict[str, Point | None]") -> None:
    header = ["", "Phase step (deg)", "Sigma", "Beam (deg)", "Gain (dBi)", "Sidelobe (dBi)"]
    rows = [
        [name, p.phase_deg, f"{p.sigma:.4f}", p.beam_deg, p.gain_dbi, _level(p.sidelobe_dbi)]
        for name, p in points.items()
        if p
    ]
    print_table(header, rows)


def _print_accuracy(accuracy: "Accuracy") -> None:
    methods = {
        "Forward networks": accuracy.test,
        "Linear interpolation": accuracy.linear_interpolation,
        "Cubic interpolation": accuracy.cubic_interpolation,
        "Inverse networks, unrefined": accuracy.inverse,
    }
    rows = []
    for name, errors in methods.items():
        sizes = errors.beam_deg.rmse, errors.beam_deg.max, errors.sidelobe_dbi.rmse, errors.sidelobe_dbi.max
        rows.append([name, *(size and f"{size:.4f}" for size in sizes), f"{errors.presence_wrong:.2%}"])
    header = ["", "Beam RMSE (deg)", "Worst", "Sidelobe RMSE (dB)", "Worst", "Lobe or none wrong"]
    print_table(header, rows, "Errors against the solver, at random excitations")


@commands.command()
def solve(
    context: typer.Context,
    phase: Phase,
    sigma: Sigma,
    elements: Elements = None,
    reflector: Reflector = None,
    frequency_ghz: Frequency = None,
    spacing_mm: Spacing = None,
    length_mm: Length = None,
    height_mm: Height = None,
    radius_mm: Radius = None,
    source_ohm: Source = None,
    segments: Segments = None,
    cells_per_wavelength: Cells = None,
    out: OutFolder = None,
    json: Json = False,
) -> None:
    """The full-wave beam, gain and sidelobe of one excitation."""
    array = _array(context.params)
    files = "array.nec", f"array.s{array.elements}p", "ports.csv", "patterns.npz", "pattern.png"
    with working(out, files, leftovers=["array.s*p"]) as (folder, progress):
        answer = edgebf.solve_excitation(array, phase, sigma, progress)
        if folder:
            progress("Writing files", 0)
            from edgebf.surrogate.outputs import write_solution

            write_solution(answer, folder)
    if json:
        active = [[ohms.real, ohms.imag] for ohms in answer.active_impedance.tolist()]
        print_json(answer.point._asdict() | {"active_impedance_ohm": active, "array": asdict(array)})
    else:
        _print_points({"Solver": answer.point})


@commands.command()
def train(
    context: typer.Context,
    out: Annotated[Path, option("M", "The model file to write.")],
    elements: Elements = None,
    reflector: Reflector = None,
    frequency_ghz: Frequency = None,
    spacing_mm: Spacing = None,
    length_mm: Length = None,
    height_mm: Height = None,
    radius_mm: Radius = None,
    source_ohm: Source = None,
    segments: Segments = None,
    cells_per_wavelength: Cells = None,
    network: Annotated[str, typer.Option(help="compact (12, 12, 12), or paper (80, 40, 20).")] = "compact",
    extra_points: Annotated[
        int | None, typer.Option(help="Beyond the paper's grid (5000; paper: 0).")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="At most, for each network (200; paper: 60).")] = None,
    max_sigma: Annotated[float, typer.Option(help="The widest taper to learn.")] = 5.0,
    seed: Annotated[int, typer.Option(help="Of the first weights, the split and the test points.")] = 0,
    plots: Annotated[Path | None, option("DIR", "Write the data set and plots.")] = None,
    json: Json = False,
) -> None:
    """Make the data set, and train and test the forward and inverse networks."""
    from edgebf.surrogate.training import beside_paper

    array = _array(context.params)
    with (
        atomic_file(out, kind="a saved surrogate") as scratch,
        working(plots, ["dataset.csv", "training.png"]) as (folder, progress),
    ):
        training = edgebf.train_surrogate(
            array,
            network=network,
            extra_points=extra_points,
            epochs=epochs,
            max_sigma=max_sigma,
            seed=seed,
            progress=progress,
        )
        edgebf.save_surrogate(scratch, training.surrogate)
        if folder:
            progress("Writing files", 0)
            from edgebf.surrogate.outputs import write_training

            write_training(training, folder)
    published = beside_paper(training)
    if json:
        paper = [{"figure": name, "paper": theirs, "ours": ours} for name, theirs, ours in published]
        print_json(asdict(training.accuracy) | {"paper": paper, "array": asdict(array), "model": str(out)})
        return
    _print_accuracy(training.accuracy)
    if published:
        print()
        print_table(["", "Paper", "Ours"], published)
    print(f"\nWrote {out}")


@commands.command()
def predict(model: Model, phase: Phase, sigma: Sigma, json: Json = False) -> None:
    """The networks' beam angle and sidelobe level for a phase step and taper."""
    with progress_bar():
        beam, sidelobe = map(float, edgebf.load_surrogate(model).predict(phase, sigma))
    level = None if math.isnan(sidelobe) else sidelobe
    if json:
        print_json({"beam_deg": beam, "sidelobe_dbi": level})
    else:
        print_table(["", "Beam (deg)", "Sidelobe (dBi)"], [["Networks", beam, _level(level)]])


@commands.command()
def design(
    model: Model,
    beam: Annotated[float, option("DEG", "From the row's axis; 90 is broadside.")],
    sidelobe: Annotated[str, option("DBI", "The level, or `none`.")],
    out: OutFolder = None,
    json: Json = False,
) -> None:
    """The phase step and taper that give a beam angle and sidelobe level, checked by the solver."""
    level = _number_or("none", sidelobe, "--sidelobe", "dBi")
    with working(out, ["design.png"]) as (folder, progress):
        found = edgebf.design_excitation(edgebf.load_surrogate(model), beam, level, progress)
        if folder:
            from edgebf.surrogate.outputs import design_figure

            design_figure(found, level).savefig(folder / "design.png")
    if json:
        own = found.network and found.network._asdict()
        more = {"reached": found.reached, "reachable_dbi": found.reachable_dbi, "network": own}
        print_json(found.best._asdict() | more)
    else:
        _print_points({"Design" if found.reached else "Nearest": found.best, "Unrefined": found.network})
        print(f"\n{'Reached' if found.reached else 'Not reached'}: {found.reachable}.")
    if not found.reached:
        raise typer.Exit(1)
