"""`edgebf reproduce`."""

import textwrap
from typing import Annotated, Any

import edgebf
from edgebf.cli.app import Format, Json, OutFolder, app, option
from edgebf.cli.show import print_json, print_table, working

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
    runs: Annotated[int, option("N", "Runs at each boresight.")] = 500,
    seed: Annotated[int, option("N", "Fixes the sensors' orders.")] = 0,
    out: OutFolder = None,
    json: Json = False,
) -> None:
    """The CMM-RBF paper's tables and figures, beside ours."""
    from edgebf.paper.plots import FILES, KIND

    with working(out, FILES, kind=KIND) as (folder, progress):
        chosen = (number_format or "float32").lower()
        result = edgebf.reproduce(chosen, runs=runs, seed=seed, progress=progress)
        if folder:
            progress("Drawing", 1.0)
            edgebf.write_reproduction(folder, result)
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
