"""`edgebf passes`."""

from pathlib import Path
from typing import Annotated, Any

import edgebf
from edgebf.cli.app import Json, PassFile, app, option
from edgebf.cli.show import print_json, print_table


@app.command()
def passes(
    scenario_file: PassFile,
    hours: Annotated[
        float | None, option("H", "How far to look. Default: 24, or a constellation's duration_s.")
    ] = None,
    table: Annotated[Path | None, option("FILE", "Also save them as bytes for edgebf_follow.")] = None,
    as_json: Json = False,
) -> None:
    """List the coming passes and handovers."""
    from edgebf.orbit import find_flights, write_pass_table

    scenario = edgebf.load_scenario(scenario_file)
    saved = {"table": str(table), "table_bytes": write_pass_table(scenario, table, hours)} if table else {}
    flights, outages = find_flights(scenario, hours)
    found: list[dict[str, Any]] = [each.summary() | {"timetable": each.timetable()} for each in flights]
    if as_json:
        print_json({"passes": found, "outages": [outage._asdict() for outage in outages], **saved})
        return
    span = f"above {scenario.min_elevation_deg:g} deg in {hours or 24:g} hours"
    if not found:
        print(f"No pass {span}; there are later ones, so raise --hours.")
    elif all(len(each["timetable"]) == 1 for each in found) and not (
        scenario.handover or scenario.orbit.walker
    ):
        print_table(
            ("Rise", "Set", "Duration (s)", "Peak (deg)"),
            ([each[key] for key in ("aos", "los", "duration_s", "max_elevation_deg")] for each in found),
            title=f"Passes of {found[0]['name']} {span}",
        )
    else:
        for each in found:
            _print_service(each)
    for outage in outages:
        print(f"No satellite from {outage.aos} until {outage.los}.")
    if saved:
        print(f"Wrote {saved['table']}: {saved['table_bytes']:,} bytes")


def _print_service(flight: dict[str, Any]) -> None:
    print_table(
        ("Satellite", "From", "Until", "Duration (s)", "Peak (deg)"),
        ([row["satellite"] or "(gap)", *list(row.values())[1:]] for row in flight["timetable"]),
        title=flight["name"],
    )
    print(
        "{duration_s:g} s: {satellites} satellites, {handovers} handovers, {gaps} gaps ({gap_s:g} s)".format(
            **flight
        )
    )
    if flight["left_out"]:
        print(f"{flight['left_out']} satellites were left out, as too old or decayed.")
