"""`edgebf track`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

import edgebf
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file, atomic_folder
from edgebf.cli.app import (
    Algorithm,
    Format,
    Json,
    NetworkFile,
    OutFolder,
    PassFile,
    app,
    flag,
    load_pass,
    option,
)
from edgebf.cli.rig import RIG_HELP, Transmit, steer_on
from edgebf.cli.show import print_json, print_table, progress_bar

Backend = Annotated[
    Literal["numba", "c"], typer.Option(help="Run the controller here, or as the exported C.")
]


@app.command()
def track(
    pass_file: PassFile,
    algorithm: Algorithm = None,
    number_format: Format = None,
    network: NetworkFile = None,
    backend: Backend = "numba",
    seed: Annotated[int | None, option("S", "Another plant and other noise.")] = None,
    save_network: Annotated[Path | None, option("FILE", "Write the network as the pass leaves it.")] = None,
    out: OutFolder = None,
    rig: Annotated[str | None, option("FILE", f"Steer in real time. {RIG_HELP}")] = None,
    transmit: Transmit = False,
    live: Annotated[bool, flag("--live", "With --rig, wait for the next pass by the clock.")] = False,
    as_json: Json = False,
) -> None:
    """Fly one pass and score the beam beside open loop. Exits 1 if a requirement is missed."""
    scenario = load_pass(pass_file, algorithm, number_format, network).replace({"seed": seed})
    if rig:
        if save_network or backend == "c":
            raise InputError("--rig takes neither --save-network nor --backend c")
        raise typer.Exit(steer_on(rig, scenario, transmit, live, out, as_json))
    if transmit or live:
        raise InputError("--transmit and --live are for a real array, so they need --rig")
    controller = None
    if backend == "c":
        from edgebf.firmware_model.export.backend import CController

        scenario, controller = scenario.replace({"pointing": scenario.pointing or "board"}), CController
    with ExitStack() as stack:
        # A network may be updated in place, unless a saved scenario is to name it.
        folder, spares = None, [path for path in scenario.files if out or path != scenario.network_file]
        if out:
            from edgebf.outputs import track_files

            files = track_files(with_codes=bool(scenario.beamformer.weights))
            folder = stack.enter_context(atomic_folder(out, files, spares=spares, kind="a flown pass"))
            spares = [*spares, *(out / name for name in files)]
        saved = None
        if save_network:
            from edgebf.tracking.result import require_a_network

            require_a_network(scenario)
            saved = stack.enter_context(atomic_file(save_network, spares))
        progress = stack.enter_context(progress_bar())
        result = edgebf.track(scenario, controller=controller, keep_beams=bool(folder), progress=progress)
        if saved:
            result.save_network(saved)
        if folder:
            edgebf.write_track(result, folder, progress)
    if as_json:
        print_json(result.summary())
    else:
        _show(result)
        if out:
            print(f"\nReport: {out / 'report.html'}")
        if save_network:
            print(f"Network: {save_network}")
    raise typer.Exit(0 if result.passed else 1)


def _show(result: "edgebf.TrackResult") -> None:
    from edgebf.metrics import GEOMETRIC, METRICS
    from edgebf.report.words import controller_rows
    from edgebf.tracking.outcome import requirement_in_words

    summary = result.summary()
    print(f"{result.outcome.describe()}\n")
    rows = [
        [
            f"{metric.label}, {metric.unit}",
            metric.better,
            *summary[name].values(),
            *([""] * 2 if name in GEOMETRIC else summary["open_loop"][name].values()),
        ]
        for name, metric in METRICS.items()
        if name in summary and (summary[name]["worst"] is not None or name == "sidelobe_db")
    ]
    header = ["", "better\nif", "tracked\nmedian", "tracked\nworst", "open loop\nmedian", "open loop\nworst"]
    print_table(header, rows, title=result.describe())
    counts = (f"{label[0].lower()}{label[1:]} {value}" for label, value in controller_rows(summary))
    print(f"\nController: {'; '.join(counts)}")
    if result.verdicts:
        rows = [
            [
                requirement_in_words(verdict.requirement),
                told["value"],
                told["margin"],
                told["worst_at"],
                "met" if verdict.met else "MISSED",
            ]
            for verdict, told in zip(result.verdicts, summary["requirements"], strict=True)
        ]
        print()
        print_table(["requirement", "value", "margin", "worst at", ""], rows)
        for verdict in result.verdicts:
            if verdict.note:
                print(f"{requirement_in_words(verdict.requirement)}: {verdict.note}.")
