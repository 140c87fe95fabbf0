"""`edgebf bench`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder, write_json
from edgebf.cli.app import Json, NetworkFile, OutFolder, app, load_pass, option, parse_sizes
from edgebf.cli.show import print_json, print_table, working

if TYPE_CHECKING:
    from edgebf.benchmark.results import Results, Timing

_RATIOS = "x plain", "x peer", "Peer"
Sizes = Annotated[list[str] | None, option("P,N,Q", "Elements, neurons, sensors. May be repeated.", "--size")]
Formats = Annotated[
    list[str] | None, option("X", "float64, float32, q31 or q15. May be repeated.", "--format")
]
Beams = Annotated[list[int] | None, option("B", "Beams a call. May be repeated.", "--beams")]
Cases = Annotated[
    list[str] | None,
    option(
        "NAME",
        "epoch, single-epoch, fresh-epoch, tracking-update, python-epoch, batch or cuda-batch. May be"
        " repeated.",
        "--case",
    ),
]
Emulated = Annotated[
    str | None,
    option("T", "Count the C library's instructions on this processor, in QEMU.", "--target"),
]
Own = Annotated[
    Path | None, option("FILE", "Time this scenario's controller against its update rate.", "--pass")
]
Pair = Annotated[
    tuple[Path, Path] | None, option("A B", "Compare two result files; time nothing.", "--compare")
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
    rounds: Annotated[int, option("R", "Take the best of at most so many.")] = 2000,
    pair: Pair = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Time this board beside plain and tuned C, NumPy and JAX, or count instructions on another."""
    if pair:
        if sizes or formats or beams or only or scenario_file or network or target:
            raise InputError("--compare reads two files and times nothing: leave out the other choices")
        _compare(pair, out, as_json)
        return
    from edgebf.benchmark.results import plot_results
    from edgebf.benchmark.run import benchmark

    chosen, scenario = [parse_sizes("--size", text) for text in sizes or ()], None
    if scenario_file:
        scenario = load_pass(scenario_file, network=network)
    elif network:
        raise InputError("--network belongs to a scenario: give --pass too")
    with working(out, ["bench.json", "bench.png"]) as (folder, progress):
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
            write_json(folder / "bench.json", results.model_dump())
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


def _ratios(timing: "Timing") -> list[str | None]:
    return [_figure(timing.times_plain), _figure(timing.times_peer), timing.peer]


def _show(results: "Results") -> None:
    print(", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in results.board.items() if value))
    if results.unit == "ns":
        _show_times(results)
    else:
        rows = ([t.label, f"{t.cost:,.0f}", *_ratios(t)] for t in results.timings)
        title = "\nFor one epoch or update, emulated, and how many times as many the peer takes"
        print_table(("Case (P,N,Q)", "Instructions", *_RATIOS), rows, title)
        for case in (case for case in results.cases if case.calls):
            calls = ", ".join(f"{name} {count:,}" for name, count in (case.calls or {}).items())
            print(f"\n{case.label}, by call: {calls}")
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
        ("Case (P,N,Q)", "Best", "Median", "99.9%", "Worst", *_RATIOS),
        (
            [
                t.label,
                *(_figure(ns, 1e3) for ns in (t.ns_per_epoch, t.median_ns, t.p999_ns, t.worst_ns)),
                *_ratios(t),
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
