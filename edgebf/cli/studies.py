"""`edgebf compare`, `edgebf montecarlo` and `edgebf sweep`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

import edgebf
from edgebf.base.errors import InputError
from edgebf.cli.app import (
    Algorithm,
    Format,
    Json,
    NetworkFile,
    OutFolder,
    PassFile,
    app,
    load_pass,
    option,
)
from edgebf.cli.show import print_json, print_table, working

if TYPE_CHECKING:
    from edgebf.outputs import AnyStudy
    from edgebf.tracking.start import Start

S = TypeVar("S", bound="AnyStudy")
Number = TypeVar("Number", int, float)
QUALITY = {
    "worst_sidelobe_db": "worst\nsidelobe\ndB",
    "median_pattern_error_db": "median\npattern\nerror dB",
    "worst_pointing_error_deg": "worst\npointing\ndeg",
    "median_eirp_loss_db": "median\nEIRP\nloss dB",
}

sweep = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(
    sweep, name="sweep", help="Fly one pass at many back-offs or word lengths, or over the envelope."
)


@app.command()
def compare(
    pass_file: PassFile, number_format: Format = None, out: OutFolder = None, as_json: Json = False
) -> None:
    """Fly every algorithm on the same plant and noise, and show its cost."""
    scenario = load_pass(pass_file, number_format=number_format)
    study = _run("compare", scenario.files, out, as_json, partial(edgebf.compare, scenario))
    own = study.results[scenario.beamformer.algorithm]
    _say_start(own.start, [own.flown.summary()])
    costs = {"ns_per_update": "ns an\nupdate", "ram_bytes": "RAM\nbytes", "measurements": "measure-\nments"}
    verdict = {"passed": "met"} if scenario.all_requirements else {}
    _table(study.rows(), {"algorithm": "", **QUALITY, **costs, **verdict})
    raise typer.Exit(0 if study.passed else 1)


@app.command()
def montecarlo(
    pass_file: PassFile,
    plants: Annotated[int, option("N", "How many plants, from the scenario's seed.")] = 100,
    passes: Annotated[int, option("N", "How many of the coming passes.")] = 1,
    least_yield: Annotated[float, option("SHARE", "Exit 1 if a smaller share meets the requirements.")] = 1.0,
    jobs: Annotated[int | None, option("N", "Use this many cores, not all.")] = None,
    algorithm: Algorithm = None,
    number_format: Format = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Fly many plants on the coming passes, for percentiles and yield."""
    scenario = load_pass(pass_file, algorithm, number_format)
    from edgebf.metrics import GEOMETRIC

    fly = partial(edgebf.monte_carlo, scenario, plants, passes, least_yield=least_yield, jobs=jobs)
    study = _run("montecarlo", scenario.files, out, as_json, fly)
    _say_start(study.start, study.passes, study.outages)
    summary, found = study.summary(), len(study.passes) + study.outages
    heading = f"Plants: {plants}. Passes: {found}{' (the orbit gives no more)' * (found < passes)}."
    rows = [
        [f"{name}, {statistic}", *levels.values()]
        for name, both in summary["percentiles"].items()
        for statistic, levels in both.items()
        if levels["p50"] is not None and name not in GEOMETRIC
    ]
    print_table(["over the runs", "least", "5%", "50%", "95%", "most"], rows, heading)
    if scenario.all_requirements:
        rows = [
            [str(wanted), f"{told['yield']:.1%}", told["least_margin"], told["seed"], told["aos"]]
            for wanted, told in zip(scenario.all_requirements, summary["requirements"], strict=True)
        ]
        print_table(["requirement", "yield", "least margin", "its seed", "its pass"], rows, " ")
        yields = summary["yield"], summary["plant_yield"]
        print("\nYield: {:.1%} of the runs; {:.1%} of the plants on every pass.".format(*yields))
    raise typer.Exit(0 if study.passed else 1)


@sweep.command()
def envelope(
    pass_file: PassFile,
    network: NetworkFile = None,
    number_format: Format = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """One network at the middle and at each corner of the envelope."""
    scenario = load_pass(pass_file, number_format=number_format, network=network)
    study = _run("envelope", scenario.files, out, as_json, partial(edgebf.sweep_envelope, scenario))
    first = next(iter(study.results.values()))
    _say_start(first.start, [first.flown.summary()])
    rows = [row | {"point": str(point)} for point, row in zip(study.results, study.rows(), strict=True)]
    headings = QUALITY | {"worst_grating_lobe_db": "worst\ngrating\nlobe dB"}
    shown = "worst_sidelobe_db", "worst_grating_lobe_db", "median_eirp_loss_db"
    verdicts = {"least_margin": "least\nmargin", "passed": "met"} if scenario.all_requirements else {}
    _table(rows, {"point": "from", **{name: headings[name] for name in shown}, **verdicts})
    raise typer.Exit(0 if study.passed else 1)


@sweep.command()
def backoff(
    pass_file: PassFile,
    values: Annotated[str | None, option("A,B,..", "The back-offs. Default: a search.", "--db")] = None,
    algorithm: Algorithm = None,
    number_format: Format = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Amplifier back-off against beam quality and power, beside open loop."""
    scenario = load_pass(pass_file, algorithm, number_format)
    backoffs_db = None if values is None else _numbers("--db", values, float)
    fly = partial(edgebf.sweep_backoff, scenario, backoffs_db)
    study = _run("backoff", scenario.files, out, as_json, fly)
    first, power = next(iter(study.results.values())), study.power_metric
    _say_start(first.start, [first.flown.summary()])
    heading = "median\nEIRP\ndBW" if power == "eirp_dbw" else "power re\nsaturation\ndB"
    quality = dict(list(QUALITY.items())[:2])
    columns = {"backoff_db": "back-off\ndB", f"median_{power}": heading, **quality}
    if scenario.carrier.modulated:
        columns |= {"worst_evm_db": "worst\nEVM\ndB", "worst_aclr_db": "worst\nACLR\ndB"}
    else:
        columns |= {f"open_loop_{key}": f"open loop\n{text}" for key, text in quality.items()}
    verdicts = {"passed": "met", "open_loop_passed": "open loop\nmet"} if scenario.all_requirements else {}
    _table(study.rows(), columns | verdicts)
    if verdicts:
        summary, (name, unit) = study.summary(), ("EIRP", "dBW") if power == "eirp_dbw" else ("power", "dB")
        least = ["none" if db is None else f"{db:g} dB" for db in summary["least_backoff_db"].values()]
        most = [
            f"{best[power]:.2f} {unit} at {best['backoff_db']:g} dB" if best else "none"
            for best in summary["most_power"].values()
        ]
        print("\nThe least back-off that meets the requirements: {} tracked, {} in open loop.".format(*least))
        print("The most {} that meets them: {} tracked, {} in open loop.".format(name, *most))
    raise typer.Exit(0 if study.passed else 1)


@sweep.command()
def bits(
    pass_file: PassFile,
    values: Annotated[str | None, option("A,B,..", "Widths from 8 to 32. Default: search.", "--bits")] = None,
    loss_db: Annotated[float, option("DB", "What may be lost against float32.")] = 1.0,
    algorithm: Algorithm = None,
    network: NetworkFile = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Word length against beam quality, and the narrowest that will do."""
    scenario = load_pass(pass_file, algorithm, network=network)
    widths = None if values is None else _numbers("--bits", values, int)
    study = _run("bits", scenario.files, out, as_json, partial(edgebf.sweep_bits, scenario, widths, loss_db))
    _say_start(study.reference.start, [study.reference.flown.summary()])
    losses = {"loss_db": "loss to\nfloat32\ndB", "saturations": "saturations"}
    _table(study.rows(), {"bits": "bits", **QUALITY, **losses})
    shown = study.narrowest_bits or max(study.results)
    rows = [{"signal": name, **use} for name, use in study.results[shown].controller.signals().items()]
    print(f"\nSignals at {shown} bits:")
    _table(rows, {key: key for key in rows[0]})
    found = f"{study.narrowest_bits} bits" if study.passed else "none of these"
    print(f"\nThe narrowest width within {loss_db:g} dB of float32: {found}.")
    raise typer.Exit(0 if study.passed else 1)


def _run(name: str, inputs: Sequence[Path], out: Path | None, as_json: bool, fly: Callable[..., S]) -> S:
    """Fly a study and write its files. With --json, print it and exit, so that no table follows."""
    with working(out, [f"{name}.{kind}" for kind in ("json", "csv", "png")], spares=inputs) as (folder, bar):
        study = fly(progress=bar)
        if folder:
            bar("Plotting", 0.0)
            edgebf.write_study(study, folder)
    if as_json:
        print_json(study.summary())
        raise typer.Exit(0 if study.passed else 1)
    return study


def _numbers(option: str, text: str, kind: Callable[[str], Number]) -> list[Number]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option}: {text[:80]!r} is not a list of numbers such as 8,12,16") from None


def _say_start(start: "Start", passes: Sequence[dict[str, Any]], outages: int = 0) -> None:
    if gaps := sum(each["gaps"] for each in passes) + outages:
        whole = f", of which {outages:,} last a whole flight" if outages else ""
        print(
            f"Gaps in coverage: {gaps:,}{whole}. The beam is muted there, which misses any lower bound "
            "on what it delivers. The figures are of the other steps.\n"
        )
    if start.network is not None:
        print(f"{start.describe()}.\n")


def _table(rows: Sequence[dict[str, Any]], headings: dict[str, str]) -> None:
    def cell(value: Any) -> Any:
        return ("yes" if value else "NO") if isinstance(value, bool) else value

    print_table(list(headings.values()), [[cell(row[key]) for key in headings] for row in rows])
