"""`edgebf reproduce`."""

import textwrap
from contextlib import nullcontext
from typing import Annotated, Any

import typer

from edgebf.cli.app import Format, Json, OutFolder, app
from edgebf.cli.show import print_json, print_table, progress_bar

_COLUMNS = {
    "hpbw_deg": "beamwidth\ndeg",
    "paper_mse_db": "paper's\nMSE",
    "radiated_mse_db": "radiated\nerror dB",
    "peak_current": "peak\ncurrent",
    "highest_sidelobe_db": "highest\nlobe dB",
    "low_sidelobe_share": "under\n-20 dB",
}


@app.command()
def reproduce(
    number_format: Format = None,
    runs: Annotated[int, typer.Option(metavar="N", help="Runs at each boresight.")] = 500,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes the sensors' orders.")] = 0,
    out: OutFolder = None,
    json: Json = False,
) -> None:
    """The CMM-RBF paper's tables and figures, beside ours."""
    from edgebf import paper
    from edgebf.base.files import atomic_folder
    from edgebf.paper.plots import FILES, KIND

    with (
        atomic_folder(out, FILES, kind=KIND) if out else nullcontext() as scratch,
        progress_bar() as progress,
    ):
        result = paper.reproduce(
            (number_format or "float32").lower(), runs=runs, seed=seed, progress=progress
        )
        if scratch:
            progress("Drawing", 1.0)
            paper.write_reproduction(scratch, result)
    if json:
        print_json(result.summary())
    else:
        _show(result.summary())
        print(f"Figures are in {out}." if out else "Add --out DIR to draw the figures.")


def _show(summary: dict[str, Any]) -> None:
    from edgebf.paper.problems import PROBLEMS

    for key, problem in PROBLEMS.items():
        rows = {}
        for name, ours in summary[key].items():
            if name in problem.published:
                rows[f"{name}, the paper"] = problem.published[name]
            rows[name] = ours
        if key in summary["best_radiated_mse_db"]:
            rows["best excitation"] = {"radiated_mse_db": summary["best_radiated_mse_db"][key]}
        print_table(
            ["", *_COLUMNS.values()],
            [[name, *(_cell(column, row.get(column)) for column in _COLUMNS)] for name, row in rows.items()],
            f"{problem.title}: 36 boresights, {summary['runs']} runs each, 3 epochs, {summary['format']}",
        )
        print()
    for title, notes in (("Not reproduced", "not_reproduced"), ("Departures from the paper", "departures")):
        print(f"{title}:")
        for note in summary[notes]:
            print(textwrap.fill(note, 80, initial_indent="- ", subsequent_indent="  "))


def _cell(column: str, value: float | None) -> object:
    return f"{value:.0%}" if column == "low_sidelobe_share" and value is not None else value
