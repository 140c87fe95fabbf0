"""`edgebf bench`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder
from edgebf.cli.app import Json, NetworkFile, OutFolder, app
from edgebf.cli.show import print_json, print_table, progress_bar
from edgebf.cli.sizes import parse_sizes

if TYPE_CHECKING:
    from edgebf.benchmark.results import Results

Sizes = Annotated[
    list[str] | None,
    typer.Option("--size", metavar="P,N,Q", help="Elements, neurons, sensors. May be repeated."),
]
Formats = Annotated[
    list[str] | None,
    typer.Option("--format", metavar="X", help="float64, float32, q31 or q15. May be repeated."),
]
Beams = Annotated[
    list[int] | None, typer.Option("--beams", metavar="B", help="Beams a call. May be repeated.")
]
Cases = Annotated[
    list[str] | None,
    typer.Option(
        "--case",
        metavar="NAME",
        help="epoch, single-epoch, fresh-epoch, tracking-update, python-epoch, batch or cuda-batch. May be"
        " repeated.",
    ),
]
Emulated = Annotated[
    str | None,
    typer.Option(
        "--target", metavar="T", help="Count the C library's instructions on this processor, in QEMU."
    ),
]
Own = Annotated[
    Path | None,
    typer.Option("--pass", metavar="FILE", help="Time this scenario's controller against its update rate."),
]
Pair = Annotated[
    tuple[Path, Path] | None,
    typer.Option("--compare", metavar="A B", help="Compare two result files; time nothing."),
]


@app.command()
def bench(
    sizes: Sizes = None,
    formats: Formats = None,
    beams: Beams = None,
    only: Cases = None,
    scenario_file: Own = None,
    network: NetworkFile = None,
    target: Emulated = None,
    rounds: Annotated[int, typer.Option(metavar="R", help="Take the best of at most so many.")] = 2000,
    pair: Pair = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Time this board beside plain C, NumPy and JAX, or count instructions on another."""
    if pair:
        if sizes or formats or beams or only or scenario_file or network or target:
            raise InputError("--compare reads two files and times nothing: leave out the other choices")
        _compare(pair, out, as_json)
        return
    from edgebf.benchmark.results import plot_results
    from edgebf.benchmark.run import benchmark
    from edgebf.scenario import load_scenario

    chosen, scenario = [parse_sizes("--size", text) for text in sizes or ()], None
    if scenario_file:
        scenario = load_scenario(scenario_file).replace({"network_file": network})
    elif network:
        raise InputError("--network belongs to a scenario: give --pass too")
    files = "bench.json", "bench.png"
    with atomic_folder(out, files) if out else nullcontext() as folder, progress_bar() as progress:
        results = benchmark(
            chosen,
            formats or (),
            beams or (),
            only=only or (),
            scenario=scenario,
            target=target,
            rounds=rounds,
            progress=progress,
        )
        if folder:
            (folder / "bench.json").write_text(results.model_dump_json(indent=2) + "\n", encoding="utf-8")
            name = next(filter(None, map(results.board.get, ("target", "model", "processor"))))
            plot_results({str(name): results}, folder / "bench.png")
    if as_json:
        print_json(results.model_dump())
    else:
        _show(results)
    raise typer.Exit(0 if results.passed else 1)


def _figure(number: float | None, unit: float = 1.0) -> str | None:
    """Three significant digits, without an exponent."""
    return None if number is None else f"{float(f'{number / unit:.3g}'):.12g}"


def _show(results: "Results") -> None:
    print(", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in results.board.items() if value))
    if results.unit == "ns":
        _show_times(results)
    else:
        print_table(
            ("Case (P,N,Q)", "Instructions", "x peer", "Peer"),
            ([t.label, f"{t.cost:,.0f}", _figure(t.times_peer), t.peer] for t in results.timings),
            title="\nFor one epoch or update, emulated, and how many times as many the peer takes",
        )
    print()
    for built in results.timings:
        if built.build:
            print(f"{built.label}: {built.build}")
    for name, reason in results.absent.items():
        print(f"{name}: absent: {reason}")
    for case in results.cases:
        if case.deadline_ns and case.p999_ns:
            verdict = "meets" if case.p999_ns <= case.deadline_ns else "MISSES"
            share = case.p999_ns / case.deadline_ns
            print(f"{case.label} {verdict} its deadline: 99.9% of updates take at most {share:.3%} of it")


def _show_times(results: "Results") -> None:
    print_table(
        ("Case (P,N,Q)", "Best", "Median", "99.9%", "Worst", "x peer", "Peer"),
        (
            [
                t.label,
                *(_figure(ns, 1e3) for ns in (t.ns_per_epoch, t.median_ns, t.p999_ns, t.worst_ns)),
                _figure(t.times_peer),
                t.peer,
            ]
            for t in results.timings
        ),
        title="\nMicroseconds for one epoch of one beam or one update, and the speed against a peer",
    )
    metered = bool(results.board["power_sensor"])
    print_table(
        ("Case (P,N,Q)", "kHz", "Bytes", "Peak", "Chain", "Build", *["uJ"] * metered),
        (
            [
                t.label,
                _figure(t.update_hz, 1e3),
                t.state_bytes,
                t.peak_share and f"{t.peak_share:.0%}",
                _figure(t.chain_ns, 1e3),
                t.compile_s,
                *[_figure(t.energy_nj, 1e3)] * metered,
            ]
            for t in results.cases
        ),
        title="\nSustainable rate, state, share of peak, latency chain (us), compile or load (s)",
    )


def _compare(pair: tuple[Path, Path], out: Path | None, as_json: bool) -> None:
    from edgebf.benchmark.results import Results, compare_results, plot_results

    first, second = map(Results.read, pair)
    rows = compare_results(first, second)
    if not rows:
        raise InputError(f"{pair[0]} and {pair[1]} have no case in common")
    if out:
        with atomic_folder(out) as folder:
            plot_results({f"A: {pair[0]}": first, f"B: {pair[1]}": second}, folder / "comparison.png")
    if as_json:
        print_json({"boards": [first.board, second.board], "cases": rows})
    else:
        print_table(
            ("Case (P,N,Q)", f"A ({first.unit})", f"B ({first.unit})", "B's speed-up"),
            (list(row.values()) for row in rows),
        )
