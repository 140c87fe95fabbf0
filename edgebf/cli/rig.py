"""What the commands that use instruments share."""

import sys
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated

import edgebf
from edgebf.base.progress import Progress
from edgebf.cli.app import flag
from edgebf.cli.show import print_json, progress_bar

RIG_HELP = "The instruments, as a JSON file; or `simulated`, for the scenario's plant."
Transmit = Annotated[bool, flag("--transmit", "Let the rig radiate. Without this, nothing does.")]


def open_rig(
    rig: str, scenario: "edgebf.Scenario", transmit: bool
) -> "AbstractContextManager[edgebf.Rig | None]":
    """The rig of --rig, or None for the simulated plant."""
    return nullcontext() if rig == "simulated" else edgebf.Rig(rig, scenario, transmit=transmit)


def steer_on(
    rig: str, scenario: "edgebf.Scenario", transmit: bool, live: bool, out: Path | None, as_json: bool
) -> int:
    """`track --rig`. The exit status is 1 if an instrument failed on the way."""
    with open_rig(rig, scenario, transmit) as hardware, progress_bar() as progress:
        done = edgebf.steer(scenario, hardware, live=live, out=out, progress=told_every_minute(progress))
    if as_json:
        print_json(done.summary())
        return int(done.faults > 0)
    verb, array = "Followed" if live else "Replayed", "the array" if hardware else "the simulated array"
    print(f"{verb} the pass of {done.start} on {array}: {done.updates:,} beams in {done.duration_s:.1f} s.")
    if done.update_ms is not None:
        print(f"An update took {done.update_ms:.1f} ms, and the slowest {done.slowest_ms:.1f} ms.")
    for count, what in (
        (done.missed, "skipped, since the one before was late"),
        (done.faults, "lost, since an instrument failed"),
        *((count, f"muted: {reason.replace('_', ' ')}") for reason, count in done.muted.items()),
    ):
        if count:
            print(f"{count:,} updates were {what}.")
    if out:
        print(f"Log: {out / 'rig.csv'}")
    return int(done.faults > 0)


def told_every_minute(progress: Progress) -> Progress:
    """Also print a line now and then where there is no terminal for a bar, as in a log."""
    last = time.monotonic()

    def tell(task: str, share: float) -> None:
        nonlocal last
        progress(task, share)
        if time.monotonic() - last > 60 and not sys.stderr.isatty():
            last = time.monotonic()
            print(task, file=sys.stderr, flush=True)

    return tell
