"""`edgebf measure`."""

from pathlib import Path
from typing import Annotated

import typer

import edgebf
from edgebf.cli.app import Json, PassFile, app, option
from edgebf.cli.rig import RIG_HELP, Transmit, open_rig, told_every_minute
from edgebf.cli.show import print_json, progress_bar


@app.command()
def measure(
    pass_file: PassFile,
    rig: Annotated[str, option("FILE", RIG_HELP)],
    plan: Annotated[Path, option("CSV", "What to measure, from `calibrate` or `trim`.")],
    out: Annotated[Path, option("CSV", "Write the plan here, with its readings.")],
    transmit: Transmit = False,
    temperature_c: Annotated[
        float | None, option("C", "The panel's, for a plan with several. Default: the plan's first.")
    ] = None,
    seed: Annotated[int | None, option("S", "Another simulated unit.")] = None,
    as_json: Json = False,
) -> None:
    """Carry out a plan on instruments. Run it again to resume. Exits 1 if unfinished or unsteady."""
    scenario = edgebf.load_scenario(pass_file, on_bench=True).replace({"seed": seed})
    with open_rig(rig, scenario, transmit) as hardware, progress_bar() as progress:
        done = edgebf.measure(
            scenario, plan, out, hardware, temperature_c=temperature_c, progress=told_every_minute(progress)
        )
    print_json(done.summary()) if as_json else _show(done, scenario, out)
    raise typer.Exit(0 if done.steady and not done.remaining_c else 1)


def _show(done: "edgebf.Measured", scenario: "edgebf.Scenario", out: Path) -> None:
    counts = f"{done.readings:,} of {done.rows:,} {'simulated ' * done.simulated}readings"
    counts += f", {done.resumed:,} of them from an earlier run" * bool(done.resumed)
    if done.remaining_c:
        wanted = f"{done.remaining_c[0]:g}"
        print(f"{counts}. Bring the panel to {wanted} C, and run this again with --temperature-c {wanted}.")
    else:
        print(f"{out}: {counts}{'; the others failed' * (done.readings < done.rows)}.")
    print(f"Drift of up to {done.drift_db:.2f} dB and {done.drift_deg:.1f} deg was taken out.")
    weights = scenario.beamformer.weights
    if done.phase_sign is None:
        print("This plan cannot show the sign of the chip's phase. Put the horn 20 deg or more off the axis.")
    elif weights and weights.kind != "iq" and not (weights.states_file or done.simulated):
        advice = f'. To steer with it, set "phase_sign": "{done.phase_sign}" in beamformer.weights'
        print(
            f"The chip's phase code is a {done.phase_sign}{advice * (weights.phase_sign != done.phase_sign)}."
        )
    if done.check_db is not None:
        cause = "" if done.steady else " The array or the room changed: let it warm up, and measure again."
        verdict = "passed" if done.steady else "FAILED"
        change = f"differ by {done.check_db:.0f} dB" if done.check_db > -60 else "repeat within the noise"
        print(f"The closing check {verdict}: its beams {change}.{cause}")
