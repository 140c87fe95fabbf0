"""`edgebf compare`, `edgebf montecarlo` and `edgebf sweep`."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeVar

import typer

from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder
from edgebf.base.progress import Progress
from edgebf.cli.app import Algorithm, Format, Json, NetworkFile, OutFolder, PassFile, app
from edgebf.cli.show import print_json, print_table, progress_bar

if TYPE_CHECKING:
    from edgebf.scenario import Scenario
    from edgebf.studies.study import Row, Study
    from edgebf.tracking import TrackResult
    from edgebf.tracking.start import Start

S = TypeVar("S", bound="Study")
Number = TypeVar("Number", int, float)
QUALITY = {
    "worst_sidelobe_db": "worst\nsidelobe\ndB",
    "median_pattern_error_db": "median\npattern\nerror dB",
    "worst_pointing_error_deg": "worst\npointing\ndeg",
    "median_eirp_loss_db": "median\nEIRP\nloss dB",
}

sweep = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(sweep, name="sweep", help="Fly one pass at many back-offs or word lengths.")


@app.command()
def compare(
    pass_file: PassFile, number_format: Format = None, out: OutFolder = None, as_json: Json = False
) -> None:
    """Fly every algorithm on the same plant and noise, and show its cost."""
    scenario = _load(pass_file, None, number_format)
    from edgebf.studies import compare

    def show(study: compare.Comparison) -> None:
        _say_flight(study.results[scenario.beamformer.algorithm])
        costs = {
            "ns_per_update": "ns an\nupdate",
            "ram_bytes": "RAM\nbytes",
            "measurements": "measure-\nments",
        }
        _table(study.rows(), {"algorithm": "", **QUALITY, **costs, **_verdict(scenario, passed="met")})

    _finish(
        scenario, compare.Comparison, lambda progress: compare.compare(scenario, progress), show, out, as_json
    )


@app.command()
def montecarlo(
    pass_file: PassFile,
    plants: Annotated[
        int, typer.Option(metavar="N", help="How many plants, from the scenario's seed.")
    ] = 100,
    passes: Annotated[int, typer.Option(metavar="N", help="How many of the coming passes.")] = 1,
    least_yield: Annotated[
        float, typer.Option(metavar="SHARE", help="Exit 1 if a smaller share meets the requirements.")
    ] = 1.0,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Use this many cores, not all.")] = None,
    algorithm: Algorithm = None,
    number_format: Format = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Fly many plants on the coming passes, for percentiles and yield."""
    scenario = _load(pass_file, algorithm, number_format)
    from edgebf.metrics import GEOMETRIC
    from edgebf.studies.montecarlo import MonteCarlo, monte_carlo
    from edgebf.tracking.requirements import in_words

    def show(study: MonteCarlo) -> None:
        _say_start(study.start, study.passes, study.outages)
        summary = study.summary()
        found = len(study.passes) + study.outages
        heading = f"Plants: {plants}. Passes: {found}" + (
            " (the orbit gives no more)." if found < passes else "."
        )
        rows = [
            [f"{name}, {statistic}", *levels.values()]
            for name, both in summary["percentiles"].items()
            for statistic, levels in both.items()
            if levels["p50"] is not None and name not in GEOMETRIC
        ]
        print_table(["over the runs", "least", "5%", "50%", "95%", "most"], rows, heading)
        if scenario.all_requirements:
            rows = [
                [in_words(wanted), f"{told['yield']:.1%}", told["least_margin"], told["seed"], told["aos"]]
                for wanted, told in zip(scenario.all_requirements, summary["requirements"], strict=True)
            ]
            print_table(["requirement", "yield", "least margin", "its seed", "its pass"], rows, " ")
            print(
                f"\nYield: {summary['yield']:.1%} of the runs; "
                f"{summary['plant_yield']:.1%} of the plants on every pass."
            )

    def run(progress: Progress) -> MonteCarlo:
        return monte_carlo(scenario, plants, passes, least_yield=least_yield, jobs=jobs, progress=progress)

    _finish(scenario, MonteCarlo, run, show, out, as_json)


@sweep.command()
def backoff(
    pass_file: PassFile,
    values: Annotated[
        str | None, typer.Option("--db", metavar="A,B,..", help="The back-offs. Default: a search.")
    ] = None,
    algorithm: Algorithm = None,
    number_format: Format = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Amplifier back-off against beam quality and power, beside open loop."""
    scenario = _load(pass_file, algorithm, number_format)
    from edgebf.studies.backoff import BackoffSweep, sweep_backoff

    backoffs_db = None if values is None else _numbers("--db", values, float)

    def show(study: BackoffSweep) -> None:
        _say_flight(next(iter(study.results.values())))
        power = "median\nEIRP\ndBW" if study.power_metric == "eirp_dbw" else "power re\nsaturation\ndB"
        columns = {"backoff_db": "back-off\ndB", f"median_{study.power_metric}": power}
        quality = dict(list(QUALITY.items())[:2])
        if scenario.carrier.modulated:
            columns |= quality | {"worst_evm_db": "worst\nEVM\ndB", "worst_aclr_db": "worst\nACLR\ndB"}
        else:
            columns |= quality | {f"open_loop_{key}": f"open loop\n{text}" for key, text in quality.items()}
        _table(study.rows(), columns | _verdict(scenario, passed="met", open_loop_passed="open loop\nmet"))
        if scenario.all_requirements:
            summary, power = study.summary(), study.power_metric
            name, unit = ("EIRP", "dBW") if power == "eirp_dbw" else ("power", "dB")
            least = ["none" if db is None else f"{db:g} dB" for db in summary["least_backoff_db"].values()]
            most = [
                f"{best[power]:.2f} {unit} at {best['backoff_db']:g} dB" if best else "none"
                for best in summary["most_power"].values()
            ]
            print(
                "\nThe least back-off that meets the requirements: {} tracked, {} in open loop.".format(
                    *least
                )
            )
            print("The most {} that meets them: {} tracked, {} in open loop.".format(name, *most))

    _finish(
        scenario,
        BackoffSweep,
        lambda progress: sweep_backoff(scenario, backoffs_db, progress),
        show,
        out,
        as_json,
    )


@sweep.command()
def bits(
    pass_file: PassFile,
    values: Annotated[
        str | None, typer.Option("--bits", metavar="A,B,..", help="Widths from 8 to 32. Default: search.")
    ] = None,
    loss_db: Annotated[float, typer.Option(metavar="DB", help="What may be lost against float32.")] = 1.0,
    algorithm: Algorithm = None,
    network: NetworkFile = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Word length against beam quality, and the narrowest that will do."""
    scenario = _load(pass_file, algorithm, None).replace({"network_file": network})
    widths = None if values is None else _numbers("--bits", values, int)
    from edgebf.studies.bits import BitsSweep, sweep_bits

    def show(study: BitsSweep) -> None:
        _say_flight(study.reference)
        _table(
            study.rows(),
            {"bits": "bits", **QUALITY, "loss_db": "loss to\nfloat32\ndB", "saturations": "saturations"},
        )
        shown = study.narrowest_bits or max(study.results)
        signals = study.results[shown].controller.signals()
        rows = [{"signal": name, **signal} for name, signal in signals.items()]
        print(f"\nSignals at {shown} bits:")
        _table(rows, {key: key for key in rows[0]})
        found = f"{study.narrowest_bits} bits" if study.passed else "none of these"
        print(f"\nThe narrowest width within {loss_db:g} dB of float32: {found}.")

    _finish(
        scenario,
        BitsSweep,
        lambda progress: sweep_bits(scenario, widths, loss_db, progress=progress),
        show,
        out,
        as_json,
    )


def _load(pass_file: Path, algorithm: str | None, number_format: str | None) -> "Scenario":
    from edgebf.scenario import load_scenario

    return load_scenario(pass_file).replace(
        {"beamformer.algorithm": algorithm, "beamformer.format": number_format}
    )


def _numbers(option: str, text: str, kind: Callable[[str], Number]) -> list[Number]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option}: {text[:80]!r} is not a list of numbers such as 8,12,16") from None


def _say_flight(result: "TrackResult") -> None:
    _say_start(result.start, [result.flown.summary()])


def _say_start(start: "Start", passes: Sequence[dict[str, Any]], outages: int = 0) -> None:
    if gaps := sum(each["gaps"] for each in passes) + outages:
        whole = f", of which {outages:,} last a whole flight" if outages else ""
        print(
            f"Gaps in coverage: {gaps:,}{whole}. The beam is muted there, which misses any lower bound "
            "on what it delivers. The figures are of the other steps.\n"
        )
    if start.network is not None:
        print(f"{start.describe()}.\n")


def _verdict(scenario: "Scenario", **columns: str) -> dict[str, str]:
    return columns if scenario.all_requirements else {}


def _table(rows: Sequence["Row"], headings: dict[str, str]) -> None:
    def cell(value: Any) -> Any:
        return ("yes" if value else "NO") if isinstance(value, bool) else value

    print_table(list(headings.values()), [[cell(row[key]) for key in headings] for row in rows])


def _finish(
    scenario: "Scenario",
    kind: type[S],
    run: Callable[[Progress], S],
    show: Callable[[S], None],
    out: Path | None,
    as_json: bool,
) -> NoReturn:
    from edgebf.outputs import study_files, write_study

    with (
        atomic_folder(out, study_files(kind.name), spares=scenario.files) if out else nullcontext() as folder,
        progress_bar() as progress,
    ):
        study = run(progress)
        if folder:
            progress("Plotting", 0.0)
            write_study(study, folder)
    if as_json:
        print_json(study.summary())
    else:
        show(study)
    raise typer.Exit(0 if study.passed else 1)
