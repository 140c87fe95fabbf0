"""A satellite's path from a list of its positions and velocities."""

import re
from collections.abc import Sequence

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.times import parse_time
from edgebf.orbit import earth
from edgebf.orbit.course import Course, State
from edgebf.orbit.elements import printable
from edgebf.orbit.readers.oem import Segment

_AHEAD_OF_TAI_S = {"TAI": 0.0, "GPS": -19.0, "TT": 32.184, "TDB": 32.184}  # TDB is within 2 ms of TT
_CELESTIAL = ("EME2000", "J2000", "GCRF", "ICRF")  # these differ by under a metre in a low orbit
_WIDEST_STEP_DEG = 45.0
_BRIDGED_STEPS = 1.5  # segments that are no farther apart are one window
# From the position, velocity and acceleration at each end of a step to its quintic, highest power first.
_QUINTIC = np.linalg.inv(
    [
        [np.polyval(np.polyder(power, order), end) for power in np.eye(6)]
        for end in (0, 1)
        for order in range(3)
    ]
)


class Ephemeris(Course):
    """Between two states, the quintic that meets both and the Earth's gravity at both.

    It uses no other rows, so a manoeuvre or a change of step disturbs nothing around it.
    """

    ending = "the ephemeris ends there"
    earth_spin_rad_s = earth.SPIN_RAD_S

    def __init__(self, segments: Sequence[Segment], wanted: str | int | None, source: str) -> None:
        segments = _of_one_object(segments, wanted, source)
        self.name = _name(segments[0])
        self.windows, begins, steps = [], [], []
        reach_s = 0.0
        for segment in segments:
            rows = _teme_rows(segment)
            first_s = max(rows[0, 0], _time_s(segment, "USEABLE_START_TIME", -np.inf))
            last_s = min(rows[-1, 0], _time_s(segment, "USEABLE_STOP_TIME", np.inf))
            if last_s <= first_s:
                raise InputError(f"{segment.where}: no states lie within the segment's useable times")
            if self.windows and first_s < self.windows[-1][1] - 1e-3:
                raise InputError(
                    f"{segment.where}: the segment begins before the last one ends; "
                    "USEABLE_START_TIME and USEABLE_STOP_TIME can say which one holds"
                )
            joined = self.windows and first_s <= self.windows[-1][1] + reach_s
            self.windows.append((self.windows.pop()[0] if joined else float(first_s), float(last_s)))
            used = np.flatnonzero((rows[1:, 0] > first_s) & (rows[:-1, 0] < last_s))
            begins.append(np.maximum(rows[used, 0], first_s))
            steps.append(np.stack([rows[used], rows[used + 1]], axis=1))
            reach_s = _BRIDGED_STEPS * np.ptp(steps[-1][-1, :, 0])
        self._begins_s, self._steps = np.maximum.accumulate(np.concatenate(begins)), np.concatenate(steps)
        self.epoch_s = self.windows[0][0]

    def state(self, times_s: Reals) -> State:
        within_s = np.clip(times_s, *np.array(self.windows)[self.nearest_window(times_s)].T)
        ends = self._steps[np.searchsorted(self._begins_s, within_s, side="right") - 1]
        step_s = (ends[:, 1:, :1] - ends[:, :1, :1])[:, 0]
        position, velocity = ends[..., 1:4], ends[..., 4:] * step_s[:, None]
        known = np.stack([position, velocity, earth.gravity(position) * step_s[:, None] ** 2], axis=2)
        powers = np.vander((within_s - ends[:, 0, 0]) / step_s[:, 0], 6)
        slopes = np.roll(powers, -1, axis=1) * np.arange(5, -1, -1)
        place, rate = (
            np.einsum("kc,kcx->kx", each @ _QUINTIC, known.reshape(-1, 6, 3)) for each in (powers, slopes)
        )
        # A clock error looks past the ends, where a straight line is safer than a polynomial.
        return earth.from_teme(times_s, place + rate / step_s * (times_s - within_s)[:, None], rate / step_s)


def _name(segment: Segment) -> str:
    return printable(segment.keys.get("OBJECT_NAME") or segment.keys.get("OBJECT_ID", "")) or "unnamed"


def _of_one_object(segments: Sequence[Segment], wanted: str | int | None, source: str) -> Sequence[Segment]:
    names = {_name(segment).casefold(): _name(segment) for segment in segments}
    listing = ", ".join(list(names.values())[:6])
    if wanted is not None:
        name = " ".join(str(wanted)[:200].casefold().split())
        segments = [each for each in segments if name in _aliases(each)]
        if not segments:
            raise InputError(f"{source}: no satellite {str(wanted)[:80]!r}; it holds {listing}")
    if len({_name(segment).casefold() for segment in segments}) > 1:
        raise InputError(f"{source}: holds {len(names)} satellites; set `satellite` to one: {listing}")
    if len(numbers := {segment.keys.get("OBJECT_ID", "").upper() for segment in segments} - {""}) > 1:
        listing = ", ".join(number[:40] for number in sorted(numbers)[:6])
        raise InputError(
            f"{source}: holds {len(numbers)} satellites of one name; set `satellite` to one: {listing}"
        )
    return segments


def _aliases(segment: Segment) -> set[str]:
    name = _name(segment).casefold()
    return {name, segment.keys.get("OBJECT_ID", "").casefold(), *map(str.strip, re.split(r"[()]", name))}


def _key(segment: Segment, key: str, allowed: Sequence[str]) -> str:
    value = re.sub(r"^ITRF.*", "ITRF", segment.keys.get(key, "").upper())
    if value not in allowed:
        found = f"is {value[:40]!r}" if value else "is missing"
        raise InputError(f"{segment.where}: {key} {found}; edgebf reads {', '.join(allowed)}")
    return value


def _utc_s(segment: Segment, times_s: Reals) -> Reals:
    system = _key(segment, "TIME_SYSTEM", ("UTC", *_AHEAD_OF_TAI_S))
    return times_s if system == "UTC" else earth.from_tai(times_s - _AHEAD_OF_TAI_S[system])


def _time_s(segment: Segment, key: str, default_s: float) -> float:
    if not segment.keys.get(key):
        return default_s
    try:
        time_s = parse_time(segment.keys[key]).timestamp()
    except ValueError as error:
        raise InputError(f"{segment.where}: {key}: {error}") from None
    return float(_utc_s(segment, np.array([time_s]))[0])


def _teme_rows(segment: Segment) -> Reals:
    """A segment's checked rows: the time in UTC, then the position and the velocity in TEME."""
    _key(segment, "CENTER_NAME", ("EARTH",))
    frame = _key(segment, "REF_FRAME", ("TEME", *_CELESTIAL, "ITRF"))
    if frame == "TEME" and segment.keys.get("REF_FRAME_EPOCH"):
        raise InputError(f"{segment.where}: REF_FRAME_EPOCH is given, but edgebf reads only TEME of date")
    if len(segment.places) < 2:
        raise InputError(f"{segment.where}: a segment needs at least two states")
    rows = np.array(segment.rows).reshape(-1, 7)
    times_s, position, velocity = _utc_s(segment, rows[:, 0]), rows[:, 1:4], rows[:, 4:]
    if frame == "ITRF":
        position, velocity = earth.to_teme(times_s, position, velocity)
    _check(segment, times_s, position, velocity)
    if frame in _CELESTIAL:
        position, velocity = np.einsum("kij,vkj->vki", earth.celestial_to_teme(times_s), [position, velocity])
    return np.column_stack([times_s, position, velocity])


def _check(segment: Segment, times_s: Reals, position: Reals, velocity: Reals) -> None:
    """Refuse, by its line, a state that no satellite of the Earth could be in or get to."""

    def size(vectors: Reals) -> Reals:
        lengths: Reals = np.linalg.norm(vectors, axis=-1)
        return lengths

    steps_s, up = np.diff(times_s), earth.unit(position)
    mean = (velocity[1:] + velocity[:-1]) / 2
    missed_km = size(np.diff(position, axis=0) - mean * steps_s[:, None])
    # On a curve the mean velocity misses by a fraction of the velocity's change. The rest is for rounding.
    allowed_km = steps_s * (0.2 * size(np.diff(velocity, axis=0)) + 0.002 * size(mean)) + 0.05
    for faulty, cause in (
        (size(position) < earth.POLE_KM - 10, "the position is inside the Earth; it should be in km"),
        (
            size(velocity) > 100,
            "the speed is over 100 km/s; positions should be in km, and velocities in km/s",
        ),
        (steps_s < 1e-5, "the time does not rise from the state before"),
        (
            earth.angle_deg((up[1:] * up[:-1]).sum(axis=1)) > _WIDEST_STEP_DEG,
            f"over {_WIDEST_STEP_DEG:g} degrees of orbit from the state before; add states between",
        ),
        (missed_km > allowed_km, "the position does not follow from the state before and the velocities"),
    ):
        if faulty.any():
            place = segment.places[int(faulty.argmax()) + len(times_s) - len(faulty)]
            raise InputError(f"{segment.counted_by} {place}: {cause}")
