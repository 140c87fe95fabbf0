"""`edgebf calibrate`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import edgebf
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file
from edgebf.cli.app import Json, PassFile, app, flag, option
from edgebf.cli.show import print_json, print_predictions, progress_bar

_FILL_IN = "to fill in and give to --baseline"


@app.command()
def calibrate(
    pass_file: PassFile,
    out: Annotated[Path | None, option("FILE", "Save the network here.")] = None,
    recorded: Annotated[
        Path | None, option("CSV", "Learn from these measurements, not from a simulation.")
    ] = None,
    network: Annotated[
        Path | None, option("FILE", "Train again on the hardware model that this network holds.")
    ] = None,
    plan: Annotated[Path | None, option("CSV", "Only write what to measure.")] = None,
    measurements: Annotated[
        int | None, option("M", "The most to simulate or plan. Default: 30,000 for each 64 elements.")
    ] = None,
    algorithm: Annotated[str | None, option("A", "cmm-rbf, or nlms for per-element calibration.")] = None,
    neurons: Annotated[int | None, option("N", "1 to 64. Default: 46, or 64 with beam.optimise.")] = None,
    scan_deg: Annotated[
        float | None, option("DEG", "The scan range that counts most. Default: what a pass can reach.")
    ] = None,
    antenna_deg: Annotated[
        tuple[float, float] | None, option("THETA PHI", "One fixed antenna, in this direction.")
    ] = None,
    cut_deg: Annotated[
        float | None, option("PHI", "A turntable with one axis, which scans this plane. 0 is along x.")
    ] = None,
    power_only: Annotated[bool, flag("--power-only", "The receiver reads no phase.")] = False,
    one_element: Annotated[bool, flag("--one-element", "One element is on at a time.")] = False,
    range_m: Annotated[
        float | None, option("M", "The probe's distance; inf is the far field. Default: fitted.")
    ] = None,
    offset_mm: Annotated[
        tuple[float, float, float] | None,
        option("X Y Z", "The array's centre from the positioner's. Default: fitted."),
    ] = None,
    snr_db: Annotated[
        float | None, option("DB", "The beam's peak over the noise. Default: sky feedback's, or 50.")
    ] = None,
    tone: Annotated[bool, flag("--tone", "The recording used a tone, not the scenario's carrier.")] = False,
    anechoic: Annotated[
        bool, flag("--anechoic", "The recording was made in a chamber, not in a room with echoes.")
    ] = False,
    baseline_plan: Annotated[
        Path | None, option("CSV", "Only write what to measure at the built-in probes.")
    ] = None,
    baseline: Annotated[Path | None, option("CSV", "The built-in probes' readings, with --recorded.")] = None,
    json: Json = False,
) -> None:
    """Learn the whole sky before flight, from a simulation, a chamber or a bench."""
    if (out is None) == (plan is None and baseline_plan is None):
        raise InputError("give either --out, for the network, or --plan, for a chamber's measurement plan")
    if recorded and network:
        raise InputError("give either --recorded, to fit the hardware, or --network, to use an earlier fit")
    if (recorded or network) and (plan or baseline_plan or measurements is not None):
        given = "--recorded" if recorded else "--network"
        raise InputError(f"{given} learns from all of a file, so it takes neither --plan nor --measurements")
    if ((baseline and not network) or (tone and out)) and not recorded:
        raise InputError("--tone and --baseline go with recorded measurements, so they need --recorded")

    scenario = edgebf.load_scenario(pass_file, on_bench=True).replace(
        {"beamformer.algorithm": algorithm, "beamformer.neurons": neurons}
    )
    chamber = edgebf.Chamber(
        snr_db, range_m, offset_mm, antenna_deg, power_only, one_element, tone, anechoic, cut_deg
    )
    if out:
        with atomic_file(out, kind="a saved network") as scratch, progress_bar() as progress:
            progress("Reading", 0.0)
            probes, readings = edgebf.read_baseline(baseline, scenario) if baseline else None, None
            if recorded:
                elements = edgebf.build_array(scenario).elements
                readings = edgebf.read_measurements(
                    recorded, elements, antenna_deg, None if scenario.envelope else scenario.frequency_hz
                )
                readings = replace(readings, power_only=readings.power_only or power_only)
            result = edgebf.calibrate(
                scenario,
                edgebf.read_network(network)[0] if network else readings or measurements,
                chamber=chamber,
                baseline=probes,
                scan_deg=scan_deg,
                progress=progress,
            )
            edgebf.save_network(scratch, result.network, scenario)
        return print_json(result.summary()) if json else _show(result, out)

    counts, said = {}, []
    with ExitStack() as stack:  # both plans appear, or neither
        if baseline_plan:
            scratch = stack.enter_context(atomic_file(baseline_plan, scenario.files))
            counts["baseline_measurements"] = rows = edgebf.write_baseline_plan(scratch, scenario)
            said.append(f"{baseline_plan}: {rows} readings of the built-in probes, {_FILL_IN}.")
        if plan:
            scratch = stack.enter_context(atomic_file(plan, scenario.files))
            wanted = edgebf.plan_measurements(scenario, measurements, chamber)
            edgebf.write_plan(scratch, wanted)
    if plan:
        beams, directions = len(wanted.boresights), len(wanted.probes)
        counts |= {"measurements": len(wanted), "beams": beams, "probes": directions}
        columns = "amplitude_db" if wanted.power_only else "amplitude_db and phase_deg"
        where = "at one antenna" if directions == 1 else f"at each of {directions} probe directions"
        where += f", at {len(wanted.parts)} frequencies and temperatures" * bool(wanted.others)
        said.append(f"{plan}: {len(wanted)} measurements, {beams} beams {where}.")
        said.append(f"Fill in {columns}, by hand or with `edgebf measure`, then give the file to --recorded.")
        if scenario.carrier.file or scenario.carrier.modulation != "tone":
            said.append("Measure with the scenario's carrier; or measure with a tone, and add --tone.")
        if scenario.feedback.built_in and not baseline_plan:
            said.append("The built-in probes need a baseline too: --baseline-plan writes what to measure.")
    return print_json(counts) if json else print(*said, sep="\n")


def _show(result: "edgebf.Calibration", out: Path) -> None:
    print_predictions(
        result,
        f"{out}: {len(result.network.variances)} neurons from {result.measurements} {result.network.origin} "
        f"readings, for scans to {result.scan_deg:g} deg",
    )
    if held := result.held_out:
        print(
            f"The hardware model is off by {held.model_error_db:.1f} dB on {held.measurements} held-out "
            f"readings ({held.outliers} outliers), and by {held.fitted_error_db:.1f} dB on the others."
        )
    if result.range_m or any(result.offset_mm):
        where = f"{result.range_m:.3g} m away" if result.range_m else "in the far field"
        x, y, z = result.offset_mm
        print(f"The probe is taken as {where}, and the array as offset by {x:.1f}, {y:.1f}, {z:.1f} mm.")
    if result.trained_on in ("per element", "nothing"):
        kept = "one correction for each element" if result.trained_on == "per element" else "no correction"
        print(f"No trained network was sure to serve as well, so this one holds {kept}.")
    if result.echo_db is not None:
        print(
            f"The prediction allows for an echo of {result.echo_db:.0f} dB in the room. "
            "If these readings are from a chamber, add --anechoic."
        )
    if result.doubt_db > -30:
        print(
            "Noise or gaps in the readings limit the network. One antenna, for one, cannot see the coupling."
        )
    for limit in result.limits:
        if not limit.met:
            print(limit.describe())
