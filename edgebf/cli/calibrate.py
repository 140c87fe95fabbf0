"""`edgebf calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgebf.base.errors import InputError
from edgebf.cli.app import Json, PassFile, app
from edgebf.cli.show import print_json, print_table, progress_bar

if TYPE_CHECKING:
    from edgebf.calibration import Calibration


@app.command()
def calibrate(
    pass_file: PassFile,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the network here.")] = None,
    recorded: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Learn from these measurements, not from a simulation.")
    ] = None,
    plan: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Only write what to measure in a chamber.")
    ] = None,
    measurements: Annotated[
        int | None,
        typer.Option(metavar="M", help="The most to simulate or plan. Default: 30,000 for each 64 elements."),
    ] = None,
    algorithm: Annotated[
        str | None, typer.Option(metavar="A", help="cmm-rbf, or nlms for per-element calibration.")
    ] = None,
    neurons: Annotated[int | None, typer.Option(metavar="N", help="1 to 64. Default: 48.")] = None,
    scan_deg: Annotated[
        float | None,
        typer.Option(metavar="DEG", help="The scan range that counts most. Default: what a pass can reach."),
    ] = None,
    json: Json = False,
) -> None:
    """Learn the whole sky, for flying without feedback."""
    if (out is None) == (plan is None):
        raise InputError("give either --out, for the network, or --plan, for a chamber's measurement plan")
    if recorded and (plan or measurements is not None):
        raise InputError(
            "--recorded learns from all of a file, so it takes neither --plan nor --measurements"
        )

    from edgebf import calibration
    from edgebf.antenna import build_array
    from edgebf.base.files import atomic_file
    from edgebf.network_file import save_network
    from edgebf.scenario import load_scenario

    changes = {"beamformer.algorithm": algorithm, "beamformer.neurons": neurons}
    scenario = load_scenario(pass_file).replace(changes)
    if plan:
        planned = calibration.plan_measurements(scenario, measurements)
        calibration.write_plan(plan, planned)
        beams, probes = len(planned.boresights), len(planned.probes)
        if json:
            print_json({"measurements": len(planned), "beams": beams, "probes": probes})
        else:
            print(f"{plan}: {len(planned)} measurements, {beams} beams at each of {probes} probe directions.")
            print("Fill in amplitude_db and phase_deg, then give the file to --recorded.")
    elif out:
        with atomic_file(out) as scratch, progress_bar() as progress:
            progress("Reading", 0.0)
            given = recorded and calibration.read_measurements(recorded, build_array(scenario).elements)
            result = calibration.calibrate(
                scenario, given or measurements, scan_deg=scan_deg, progress=progress
            )
            save_network(scratch, result.network, scenario)
        if json:
            print_json(result.summary())
        else:
            _show(result, out, "recorded" if recorded else "simulated")


def _show(result: "Calibration", out: Path, origin: str) -> None:
    held, before, after = result.held_out, result.open_loop_pattern_error_db, result.pattern_error_db
    print_table(
        ["dB", "open loop", "calibrated"],
        [
            ["held-out field error, against the beam's peak", held.open_loop_error_db, held.error_db],
            ["predicted pattern error, median", before["median"], after["median"]],
            ["predicted pattern error, worst", before["worst"], after["worst"]],
            ["predicted EIRP loss, median", None, result.eirp_loss_db["median"]],
        ],
        f"{out}: {len(result.network.variances)} neurons from {result.measurements} {origin} measurements, "
        f"for scans to {result.scan_deg:g} deg",
    )
    print(
        f"The hardware model is off by {held.model_error_db:.1f} dB on {held.measurements} held-out "
        f"measurements ({held.outliers} outliers), and by {held.fitted_error_db:.1f} dB on the others."
    )
    if result.doubt_db > after["median"] - 3:
        print("Noise or gaps in the measurements set this error; measure more, as --plan lays out.")
