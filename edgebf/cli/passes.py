"""`edgebf passes`."""

from typing import Annotated

import typer

from edgebf.cli.app import Json, PassFile, app
from edgebf.cli.show import print_json, print_table


@app.command()
def passes(
    scenario_file: PassFile,
    hours: Annotated[float, typer.Option(metavar="H", help="How far past the start to look.")] = 24.0,
    as_json: Json = False,
) -> None:
    """List the coming passes."""
    from edgebf.orbit import find_passes
    from edgebf.scenario import load_scenario

    scenario = load_scenario(scenario_file)
    found = [each.summary() for each in find_passes(scenario, hours)]
    span = f"above {scenario.min_elevation_deg:g} deg in {hours:g} hours"
    if as_json:
        print_json({"passes": found})
    elif not found:
        print(f"No pass {span}; there are later ones, so raise --hours.")
    else:
        print_table(
            ("Rise", "Set", "Duration (s)", "Peak (deg)"),
            ([each[key] for key in ("aos", "los", "duration_s", "max_elevation_deg")] for each in found),
            title=f"Passes of {found[0]['name']} {span}",
        )
