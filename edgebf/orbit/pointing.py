"""A pointing table in place of an orbit."""

import re
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.tables import ANGLE_UNITS, Column, Table, read_table
from edgebf.base.tables.numerals import BadNumeral, Numerals
from edgebf.base.times import LAST_YEAR, parse_time
from edgebf.orbit.course import Course, State
from edgebf.orbit.earth import DAY_S, Site, east_north_up, moment
from edgebf.orbit.elements import printable
from edgebf.orbit.study import DEFAULT_START

_SECONDS = {"s": 1.0, "ms": 1e-3, "min": 60.0}
_TIME_UNITS = {"s": "s", "sec": "s", "seconds": "s", "ms": "ms", "min": "min", "utc": "utc", "utcg": "utc"}
_COLUMNS = (
    Column("time", ("t", "utc", "timestamp", "datetime", "epoch", "seconds"), _TIME_UNITS, text=True),
    Column("date", required=False, text=True),
    Column("azimuth", ("az", "azim"), ANGLE_UNITS),
    Column("elevation", ("el", "elev"), ANGLE_UNITS),
    Column("range", ("slant range", "distance"), {"km": "km", "m": "m"}, required=False),
)
_BREAK_S = 600.0  # a gap this long, and ten times the usual one, lies between two passes
_UNIX_TIMES_FROM_S = 1e8


class PointingTable(Course):
    """A cubic through the rows' positions, not their angles, so it is smooth through north and the zenith."""

    ending = "the table ends there"

    def __init__(self, path: Path, site: Site, start: datetime | None) -> None:
        from scipy.interpolate import CubicSpline

        table = read_table(path, _COLUMNS)
        times_s = _times_s(table, start)
        directions = _directions(table)
        if len(table) < 2:
            raise table.error(0, "a pointing table needs at least two rows")
        gaps_s = np.diff(times_s)
        _refuse(table, np.append(False, gaps_s < 1e-5), "the time does not rise from the row before")
        usual_s = float(np.quantile(gaps_s, 0.5, method="lower"))
        breaks = gaps_s > max(_BREAK_S, 10 * usual_s)
        leaps = ((directions[1:] * directions[:-1]).sum(axis=1) < -1e-9) & ~breaks
        _refuse(table, np.append(False, leaps), "over 90 degrees from the row before; add rows between")

        self.name = printable(path.stem) or "pointing table"
        self.knows_range = "range" in table
        range_km = _range_km(table)[:, None] if self.knows_range else 1000.0
        positions = site.position_km + range_km * directions @ site.axes
        parts = [
            rows for rows in np.split(np.arange(len(table)), np.flatnonzero(breaks) + 1) if len(rows) > 1
        ]
        self._splines = [CubicSpline(times_s[rows], positions[rows]) for rows in parts]
        self.windows = [(times_s[rows[0]], times_s[rows[-1]]) for rows in parts]
        self.epoch_s = times_s[0]
        self.step_s = max(usual_s / 2, 0.5)

    def state(self, times_s: Reals) -> State:
        first, last = np.array(self.windows).T
        nearest = np.searchsorted((last[:-1] + first[1:]) / 2, times_s)
        within_s = np.clip(times_s, first[nearest], last[nearest])
        position, velocity = np.empty((2, len(times_s), 3))
        for part in np.unique(nearest):
            rows, spline = nearest == part, self._splines[part]
            position[rows], velocity[rows] = spline(within_s[rows]), spline(within_s[rows], 1)
        # A clock error looks past the table's ends, where a straight line is safer than a cubic.
        return position + velocity * (times_s - within_s)[:, None], velocity


def _refuse(table: Table, faulty: NDArray[np.bool_], cause: str) -> None:
    if faulty.any():
        raise table.error(int(faulty.argmax()), cause)


def _directions(table: Table) -> Reals:
    azimuth_deg, elevation_deg = table.degrees("azimuth"), table.degrees("elevation")
    _refuse(table, abs(azimuth_deg) > 720, "the azimuth is outside -720 to 720 degrees")
    # Rotators that flip over the zenith count elevation on to 180 degrees.
    _refuse(
        table, (elevation_deg < -90) | (elevation_deg > 180), "the elevation is outside -90 to 180 degrees"
    )
    return east_north_up(azimuth_deg, elevation_deg)


def _range_km(table: Table) -> Reals:
    if table.units["range"] is None:
        raise InputError(
            f"{table.source}: {table.headings['range']!r} has no unit; write range_km or range_m"
        )
    range_km = table["range"] / (1000 if table.units["range"] == "m" else 1)
    _refuse(table, (range_km < 1e-3) | (range_km > 1e10), "the range is outside 1 m to 1e10 km")
    return range_km


def _times_s(table: Table, start: datetime | None) -> Reals:
    """From dates, from times of day on the day of `start`, or from counted seconds."""
    cells = table.texts["time"]
    if "date" in table:
        cells = [f"{date} {time}" for date, time in zip(table.texts["date"], cells, strict=True)]
    elif re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cells[0]):
        return _counted_s(table, start)
    clock_only = re.match(r"\d\d?:", cells[0])
    day = f"{start or DEFAULT_START:%Y-%m-%d} " if clock_only else ""
    times_s = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            times_s[row] = parse_time(day + cell).timestamp()
        except ValueError as error:
            raise table.error(row, f"{table.headings['time']}: {error}") from None
    return np.unwrap(times_s, period=DAY_S) if clock_only else times_s  # the clock wraps at midnight


def _counted_s(table: Table, start: datetime | None) -> Reals:
    numerals, heading, unit = Numerals(table.separator), table.headings["time"], table.units["time"]
    try:
        counts = numerals.read(table.texts["time"], table.lines.tolist(), heading)
        numerals.check()
    except BadNumeral as error:
        raise InputError(f"{table.source}: {error}") from None
    _refuse(table, abs(counts) > 1e14, "the time is out of range")
    if unit not in _SECONDS and counts[0] > 1e4 and len(counts) > 1 and counts[1] - counts[0] < 0.01:
        raise table.error(
            0, f"{heading} seems to count days; write dates, or seconds under the heading time_s"
        )
    times_s = counts * _SECONDS.get(unit or "s", 1.0)
    if times_s[0] < _UNIX_TIMES_FROM_S:
        times_s += (start or DEFAULT_START).timestamp() - times_s[0]
    latest_s = moment(0).replace(year=LAST_YEAR).timestamp()
    _refuse(table, times_s > latest_s, f"the time is after {LAST_YEAR}; is its unit right?")
    return times_s
