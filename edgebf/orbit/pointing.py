"""A pointing table in place of an orbit."""

from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.tables import ANGLE_UNITS, LIMIT_MIB, Column, Table, naming_format, note_unused, parse_table
from edgebf.firmware_model.condition import Condition
from edgebf.kernels.tracking.envelope.ranges import Envelope
from edgebf.orbit import schedule
from edgebf.orbit.course import Course, Indices, State
from edgebf.orbit.earth import Site, angle_deg, east_north_up
from edgebf.orbit.elements import printable
from edgebf.orbit.readers.horizons import IS_HORIZONS, horizons_table
from edgebf.orbit.readers.pointing_times import TIME_COLUMNS, refuse_rows, row_times_s
from edgebf.orbit.readers.stk import plain_table
from edgebf.orbit.spline import cubics, likely_range_km
from edgebf.scenario.geometry import StationSpec

_COLUMNS = (
    *TIME_COLUMNS,
    *schedule.COLUMNS,
    Column("azimuth", ("az", "azim"), ANGLE_UNITS),
    Column("elevation", ("el", "elev"), ANGLE_UNITS),
    Column("range", ("slant range", "distance", "dist", "rng"), {"km": "km", "m": "m"}, required=False),
    Column(
        "satellite",
        ("sat", "satellite name", "sat name", "spacecraft", "object name", "to object"),
        required=False,
        text=True,
    ),
    Column("satellite id", ("sat id", "norad id", "norad cat id"), required=False, text=True),
    Column(
        "station",
        ("station name", "ground station", "site", "facility", "observer", "from object"),
        required=False,
        text=True,
    ),
)
_SAME_TIME_S = 1e-5
_BREAK_S = 600.0  # a gap this long, and ten times the usual one, lies between two passes
_CARRIED_STEPS = 1.5  # a satellite is followed this far past its last row, to reach a handover
_FASTEST_KM_S = 100.0  # no range changes faster, even between planets


class PointingTable(Course):
    """Cubics through the rows' positions, not their angles, so they are smooth through north and the zenith.

    Each run of rows is a track and a window. Another satellite or a long gap begins the next.
    """

    ending = "the table ends there"

    def __init__(
        self,
        path: Path,
        station: StationSpec,
        start: datetime | None,
        point: Condition,
        envelope: Envelope | None,
    ) -> None:
        table, site = _read(path, station), Site.of(station)
        times_s, directions, names = row_times_s(table, start), _directions(table), _names(table)
        if len(table) < 2:
            raise table.error(0, "a pointing table needs at least two rows")
        self.knows_range = "range" in table
        range_km = _range_km(table) if self.knows_range else np.full(len(table), 1000.0)
        steps_s, handovers = np.diff(times_s), names[1:] != names[:-1]
        stalled = steps_s < np.where(handovers, 0, _SAME_TIME_S)
        refuse_rows(table, np.append(False, stalled), "the time does not rise from the row before")
        refuse_rows(table, np.full(1, handovers.all()), "each satellite needs two rows in succession")
        self.schedule = schedule.Schedule.read(table, times_s, point, envelope)
        usual_s = float(np.quantile(steps_s[~handovers], 0.5, method="lower"))
        breaks = handovers | (steps_s > max(_BREAK_S, 10 * usual_s))
        self.has_handovers = bool(handovers.any())
        self.name = (not self.has_handovers and names[0]) or printable(path.stem) or "pointing table"
        self.epoch_s, self.step_s = times_s[0], max(usual_s / 2, 0.5)

        self.windows, self._names, self._times_s, rows = [], [], times_s, []
        self._cubics = np.zeros((4, len(table), 3))  # from each row to the next, highest power first
        for first, after in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(table)]):
            run, end_s = slice(first, after), times_s[after - 1]
            if after < len(table) and handovers[after - 1]:
                reach_s = _CARRIED_STEPS * steps_s[first : after - 1].max(initial=usual_s)
                end_s = times_s[after] if steps_s[after - 1] <= reach_s else end_s
            if end_s - times_s[first] < _SAME_TIME_S:
                continue
            if after - first < 2:
                raise table.error(first, f"{names[first]} has one row here, and needs two to be followed")
            if fault := _first_jump(times_s[run], directions[run], range_km[run], self.knows_range):
                raise table.error(first + fault[0], fault[1])
            far_km = range_km[run] if self.knows_range else likely_range_km(times_s[run], directions[run])
            positions = site.position_km + far_km[:, None] * directions[run] @ site.axes
            self._cubics[:, first : after - 1] = cubics(times_s[run], positions)
            self.windows.append((float(times_s[first]), float(end_s)))
            self._names.append(names[first] or self.name)
            rows.append((first, after - 2))
        self._rows, self._windows_s = np.array(rows), np.array(self.windows)

    def satellite(self, track: int) -> str:
        return str(self._names[track])

    def state(self, times_s: Reals) -> State:
        return self.states(self.nearest_window(times_s), times_s)

    def states(self, tracks: Indices, times_s: Reals) -> State:
        within_s = np.clip(times_s, *self._windows_s[tracks].T)
        row = np.clip(np.searchsorted(self._times_s, within_s, side="right") - 1, *self._rows[tracks].T)
        (a, b, c, d), t = self._cubics[:, row], (within_s - self._times_s[row])[:, None]
        position, velocity = ((a * t + b) * t + c) * t + d, (3 * a * t + 2 * b) * t + c
        # A clock error looks past a track's ends, where a straight line is safer than a cubic.
        return position + velocity * (times_s - within_s)[:, None], velocity


def _read(path: Path, station: StationSpec) -> Table:
    source = str(path)
    with naming_format(path):
        text = read_text(path, LIMIT_MIB)
        text = horizons_table(text, source, station) if IS_HORIZONS.search(text) else plain_table(text)
        table = parse_table(text, source, _COLUMNS)
    note_unused(source, table.unused)
    first, *_ = stations = table.texts.get("station", [""])
    if others := [row for row, name in enumerate(stations) if name and name != first]:
        cause = f"this row is seen from {stations[others[0]][:80]!r}, and the first from {first[:80]!r}"
        raise table.error(others[0], f"{cause}; keep one station's rows")
    return table


def _first_jump(
    times_s: Reals, directions: Reals, range_km: Reals, knows_range: bool
) -> tuple[int, str] | None:
    """The first row that one satellite's path cannot lead to, and why."""
    steps_s, receded_km = np.diff(times_s), abs(np.diff(range_km))
    turned_deg = angle_deg((directions[1:] * directions[:-1]).sum(axis=1))
    # The least sizes let rows be rounded to whole degrees and kilometres. A pass overhead speeds up in the
    # sky, but hardly in space, which is why the last test can be the strictest.
    jumps = _stands_out(turned_deg, steps_s, 8, 2.0)
    if knows_range:
        # At the closest approach the range stands still, and then grows as the square of the angle.
        jumps |= _stands_out(receded_km, steps_s, 8, 2.0 + 2 * range_km[1:] * np.radians(turned_deg) ** 2)
        moved_km = np.linalg.norm(np.diff(range_km[:, None] * directions, axis=0), axis=1)
        jumps |= _stands_out(moved_km, steps_s, 3, 2.0 + np.radians(2.0) * range_km[1:])
    handover = "if it is another satellite, name each in a `satellite` column"
    for faulty, cause in (
        (turned_deg > 90 + 1e-7, f"over 90 degrees from the row before; add rows between, or {handover}"),
        (
            jumps,
            "a jump of {turn:.3g} degrees{range} in {step:g} s, far beyond the rows around it; " + handover,
        ),
        (receded_km > _FASTEST_KM_S * steps_s, "the range changes by {rate:.3g} km/s; are the units right?"),
    ):
        if faulty.any():
            at = int(faulty.argmax())
            also = f" and {receded_km[at]:.4g} km of range" if knows_range else ""
            rate = receded_km[at] / steps_s[at]
            return at + 1, cause.format(turn=turned_deg[at], range=also, step=steps_s[at], rate=rate)
    return None


def _stands_out(sizes: Reals, steps_s: Reals, ratio: float, least: Reals | float) -> NDArray[np.bool_]:
    """Which steps are `ratio` times as fast as those around them, and larger by `least`."""
    if len(sizes) < 2:
        return np.zeros(len(sizes), bool)
    count, last = np.arange(len(sizes))[:, None], len(sizes) - 1
    around = last - abs(last - abs(count + np.array([-2, -1, 1, 2])) % (2 * last))  # mirrored at the ends
    # One wrong row makes two fast steps, so the fastest neighbour does not count.
    usual = np.sort(np.where(around == count, 0, (sizes / steps_s)[around]), axis=1)[:, -2]
    fast: NDArray[np.bool_] = sizes > ratio * usual * steps_s + least
    return fast


def _names(table: Table) -> NDArray[np.object_]:
    """Each row's satellite, or "" if no column gives it."""
    cells = table.texts.get("satellite") or table.texts.get("satellite id") or [""] * len(table)
    cleaned = {cell: printable(cell) or "" for cell in set(cells)}
    names = np.array([cleaned[cell] for cell in cells], dtype=object)
    if len(set(cleaned.values())) > 1:
        refuse_rows(table, names == "", "the satellite's name is empty; give it on every row")
    return names


def _directions(table: Table) -> Reals:
    azimuth_deg, elevation_deg = table.degrees("azimuth"), table.degrees("elevation")
    refuse_rows(table, abs(azimuth_deg) > 720, "the azimuth is outside -720 to 720 degrees")
    # Rotators that flip over the zenith count elevation on to 180 degrees.
    refuse_rows(
        table, (elevation_deg < -90) | (elevation_deg > 180), "the elevation is outside -90 to 180 degrees"
    )
    return east_north_up(azimuth_deg, elevation_deg)


def _range_km(table: Table) -> Reals:
    if table.units["range"] is None:
        raise InputError(
            f"{table.source}: {table.headings['range']!r} has no unit; write range_km or range_m"
        )
    range_km = table["range"] / (1000 if table.units["range"] == "m" else 1)
    refuse_rows(table, (range_km < 1e-3) | (range_km > 1e10), "the range is outside 1 m to 1e10 km")
    return range_km
