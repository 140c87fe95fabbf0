"""`edgebf trim`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import edgebf
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file
from edgebf.base.ledger import sha256_of
from edgebf.cli.app import Json, PassFile, app, option
from edgebf.cli.show import print_json, print_predictions, progress_bar


@app.command()
def trim(
    pass_file: PassFile,
    design: Annotated[
        Path | None, option("FILE", "The golden unit's network; with --failed alone, the unit's own.")
    ] = None,
    out: Annotated[Path | None, option("FILE", "Save the unit's network here.")] = None,
    plan: Annotated[Path | None, option("CSV", "Only write what to measure, on every unit.")] = None,
    recorded: Annotated[Path | None, option("CSV", "That plan, as measured on this unit.")] = None,
    golden: Annotated[Path | None, option("CSV", "That plan, as measured on the golden unit.")] = None,
    baseline: Annotated[Path | None, option("CSV", "What this unit's built-in probes read.")] = None,
    failed: Annotated[str | None, option("N,N", "Train around these channels, counted from 0.")] = None,
    serial: Annotated[
        str | None, option("TEXT", "The unit's serial number. Default: the name of --out.")
    ] = None,
    record: Annotated[
        Path | None, option("FILE", "Save the unit's record here. Default: --out, as .record.json.")
    ] = None,
    tolerance_db: Annotated[
        float | None, option("DB", "How far a channel may be from the golden unit's. Default: 3 or more.")
    ] = None,
    antenna_deg: Annotated[
        tuple[float, float] | None, option("THETA PHI", "The horn's direction. Default: on the axis.")
    ] = None,
    snr_db: Annotated[float | None, option("DB", "Of a typical simulated reading. Default: 40.")] = None,
    scan_deg: Annotated[float | None, option("DEG", "The scan range, if `calibrate` was given one.")] = None,
    json: Json = False,
) -> None:
    """Give a unit its own network, from the golden unit's and one horn. Exits 1 if the unit fails."""
    if (out is None) == (plan is None):
        raise InputError("give either --out, for the unit's network, or --plan, for what to measure")
    if plan and (recorded or golden or baseline or failed):
        raise InputError("--plan only writes what to measure, so it takes no readings and no --failed")
    if (recorded is None) != (golden is None):
        raise InputError("--recorded and --golden go together: the unit's readings, and the golden unit's")
    scenario, chamber = (
        edgebf.load_scenario(pass_file, on_bench=True),
        edgebf.Chamber(snr_db, antenna_deg=antenna_deg),
    )
    if plan:
        return _write_plan(plan, scenario, chamber, json)
    if not (design and out):
        raise InputError("give --design: the network that `calibrate` made for the golden unit")
    channels, record = _channels(failed), record or out.with_name(f"{out.stem}.record.json")
    inputs = [*scenario.files, *filter(None, (design, recorded, golden, baseline))]
    with ExitStack() as stack:
        record_scratch = stack.enter_context(atomic_file(record, inputs, "a unit's record"))
        scratch = stack.enter_context(atomic_file(out, inputs, "a saved network"))
        progress = stack.enter_context(progress_bar())
        progress("Reading", 0.0)
        network, hertz = edgebf.read_network(design)[0], None if scenario.envelope else scenario.frequency_hz
        own, usual = (
            edgebf.read_measurements(path, network.elements, antenna_deg or (0.0, 0.0), hertz)
            if path
            else None
            for path in (recorded, golden)
        )
        result = edgebf.trim(
            scenario,
            network,
            own,
            usual,
            failed=channels,
            baseline=edgebf.read_baseline(baseline, scenario) if baseline else None,
            chamber=chamber,
            tolerance_db=tolerance_db,
            scan_deg=scan_deg,
            progress=progress,
        )
        if result.network:
            edgebf.save_network(scratch, result.network, result.network.purpose or scenario)
        result.write_record(record_scratch, serial or out.stem, sha256_of(design))
    if json:
        print_json({"serial": serial or out.stem, "record": str(record)} | result.summary())
    else:
        _show(result, serial or out.stem, out, record)
    raise typer.Exit(0 if result.passed else 1)


def _channels(text: str | None) -> list[int]:
    try:
        return [] if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise InputError(f"--failed: {text!r} is not a list of channels, such as 27,28") from None


def _write_plan(path: Path, scenario: "edgebf.Scenario", chamber: "edgebf.Chamber", json: bool) -> None:
    with atomic_file(path, scenario.files) as scratch:
        edgebf.write_plan(scratch, plan := edgebf.plan_trim(scenario, chamber))
    if json:
        return print_json({"measurements": len(plan), "sweeps": len(plan.currents)})
    print(f"{path}: {len(plan)} measurements, from {len(plan.currents)} beams at one horn.")
    print("Fill it in for the golden unit, for --golden, and for each other unit, for --recorded.")
    if scenario.feedback.kind == "line":
        print("Each unit's line needs a baseline too: `calibrate --baseline-plan` writes what to measure.")
    return None


def _show(result: "edgebf.Trim", serial: str, out: Path, record: Path) -> None:
    print(f"{serial}: {'passed' if result.passed else 'FAILED'}. Its record is {record}.")
    print(*result.faults, sep="\n", end="\n" * bool(result.faults))
    if not result.calibration:
        earlier = f", and {out} is an earlier one" if out.exists() else ""
        print(
            f"No network was written{earlier}."
            + " --failed trains around channels." * bool(result.bad_channels)
        )
        return
    how = [f"from {len(result.readings.currents)} {result.readings.origin} beams"] if result.readings else []
    how += [f"without channel {', '.join(map(str, result.failed))}"] * bool(result.failed)
    print_predictions(result.calibration, f"{out}: {', '.join(how)}")
    for limit in result.calibration.limits:
        if not (limit.met or limit.required):
            print(limit.describe())
