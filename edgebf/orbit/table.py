"""The coming passes as a table for the board."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from math import floor
from pathlib import Path

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file
from edgebf.firmware_model.pointing_table import Interval, encode_table
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.pointing.table_format import LONGEST_S
from edgebf.orbit.course import Span
from edgebf.orbit.flight import Pass
from edgebf.orbit.limits import Visibility
from edgebf.orbit.passes import find_passes
from edgebf.orbit.schedule import Schedule
from edgebf.scenario import Scenario


def pass_table(scenario: Scenario, hours: float | None = None) -> bytes:
    """The passes of `find_passes` as the bytes that `edgebf_follow` reads.

    The board applies the scan limit at its own attitude, so a pass is stored down to the elevation mask.
    """
    if (hours or 0) * 3600 > LONGEST_S - 2 * 86_400:
        raise InputError(f"hours: a pass table takes at most {LONGEST_S // 3600 - 48}; found {hours:g}")
    unscanned = scenario.model_copy(
        update={"mount": scenario.mount.model_copy(update={"max_scan_deg": None})}
    )
    searched = unscanned
    if scenario.handover or scenario.orbit.walker or scenario.duration_s:
        searched = scenario  # the limits decide which satellite is chosen, and where `duration_s` begins
    elif scenario.beam.geo_keep_out:
        searched = unscanned.replace({"beam.geo_keep_out.min_separation_deg": 0})
    found = find_passes(searched, hours)
    if not found:
        raise InputError(f"{scenario.source}: no pass rises in {hours or 24:g} hours; raise the hours")
    limits = None
    if (keep_out := scenario.beam.geo_keep_out) and searched is not scenario:
        limits = Visibility(
            found[0].tracks, found[0].mount, scenario.min_elevation_deg, keep_out.min_separation_deg
        )
    return _encode(found, limits, scenario.mount.max_scan_deg, 0.0, keep_out is not None)


def write_pass_table(scenario: Scenario, path: str | Path, hours: float | None = None) -> int:
    """Save `pass_table`, and return its length in bytes."""
    with atomic_file(Path(path), scenario.files, "a pass table") as scratch:
        return scratch.write_bytes(pass_table(scenario, hours))


def flight_table(flown: Pass, keep_out: bool = False) -> bytes:
    """The table on which a board flies one pass as the desk does: it holds the error of the board's clock."""
    return _encode([flown], None, flown.mount.spec.max_scan_deg, flown.mount.spec.timing_error_s, keep_out)


def _encode(
    passes: Sequence[Pass],
    limits: Visibility | None,
    max_scan_deg: float | None,
    ahead_s: float,
    keep_out: bool,
) -> bytes:
    epoch_s = floor(passes[0].aos.timestamp())
    intervals = [interval for flown in passes for interval in _intervals(flown, limits, epoch_s, ahead_s)]
    mount = passes[0].mount
    return encode_table(epoch_s, intervals, mount.drawn, max_scan_deg, mount.site.against_the_arc * keep_out)


def _intervals(flown: Pass, limits: Visibility | None, epoch_s: int, ahead_s: float) -> Iterator[Interval]:
    """Each contact; with `limits`, whatever lies outside them is marked as the keep-out."""
    for contact in flown.contacts:
        whole = Span(contact.track, *flown.times_s([contact.start_s, contact.end_s]).tolist())
        path = partial(_direction, flown, contact.track, epoch_s + ahead_s)
        next_ms, end_ms = (round((time_s - epoch_s) * 1000) for time_s in whole[1:])
        for part in limits.allowed([whole]) if limits else [whole]:
            first_ms, last_ms = (round((time_s - epoch_s) * 1000) for time_s in part[1:])
            if first_ms > next_ms:
                yield Interval(next_ms, first_ms - 1, Outcome.KEEP_OUT)
            yield from _retuned(Interval(first_ms, last_ms, path), flown.tracks.schedule, epoch_s)
            next_ms = last_ms + 1
        if next_ms < end_ms:
            yield Interval(next_ms, end_ms, Outcome.KEEP_OUT)


def _retuned(whole: Interval, schedule: Schedule | None, epoch_s: int) -> Iterator[Interval]:
    """An interval, cut where the channel or the power changes."""
    if schedule is None:
        yield whole
        return
    changes_ms = np.rint((schedule.times_s - epoch_s) * 1000).astype(int)
    inside = changes_ms[(changes_ms > whole.first_ms) & (changes_ms < whole.last_ms)]
    for first_ms, next_ms in pairwise([whole.first_ms, *inside.tolist(), whole.last_ms + 1]):
        row = max(int(np.searchsorted(changes_ms, first_ms, side="right")) - 1, 0)
        yield Interval(first_ms, next_ms - 1, whole.path, schedule.condition(row))


def _direction(flown: Pass, track: int, epoch_s: float, times_ms: Reals) -> Reals:
    """Towards the far end, in the frame that the mount and the attitude count from."""
    state = flown.tracks.states(np.full(len(times_ms), track), epoch_s + times_ms / 1000)
    return flown.mount.far_end(state, as_built=False) @ flown.mount.drawn
