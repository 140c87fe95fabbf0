"""The time column of a pointing table."""

import re
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.tables import Column, Table
from edgebf.base.tables.numerals import Numerals
from edgebf.base.times import LAST_YEAR, parse_time
from edgebf.orbit.earth import DAY_S, moment
from edgebf.orbit.study import DEFAULT_START

_SECONDS = {"s": 1.0, "ms": 1e-3, "min": 60.0}
_UNITS = {
    **dict.fromkeys(("s", "sec", "seconds", "epsec"), "s"),
    **dict.fromkeys(("utc", "utcg", "hh:mm:ss", "hh:mm"), "utc"),
    **{unit: unit for unit in ("ms", "min", "mm:ss")},
}
TIME_COLUMNS = (
    Column("time", ("t", "utc", "timestamp", "datetime", "epoch", "seconds"), _UNITS, text=True),
    Column("date", required=False, text=True),
)
_UNIX_TIMES_FROM_S = 1e8
_TWO_FIELDS = re.compile(r"(\d{1,4}):([0-5]\d(?:[.,]\d{1,9})?)", re.ASCII)


def refuse_rows(table: Table, faulty: NDArray[np.bool_], cause: str) -> None:
    """Refuse the first faulty row, by its line."""
    if faulty.any():
        raise table.error(int(faulty.argmax()), cause)


def row_times_s(table: Table, start: datetime | None) -> Reals:
    """From dates, from times of day on the day of `start`, or from a count that puts the first row there."""
    cells, start = table.texts["time"], start or DEFAULT_START
    if "date" in table:
        return _dated_s(
            table, [f"{date} {time}" for date, time in zip(table.texts["date"], cells, strict=True)]
        )
    if re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cells[0]):
        return _counted_s(table, start)
    if (fields := _TWO_FIELDS.fullmatch(cells[0])) and _counts_minutes(table, fields[2]):
        elapsed_s = _minutes_and_seconds_s(table)
        counted_s: Reals = start.timestamp() + elapsed_s - elapsed_s[0]
        return counted_s
    if re.match(r"\d\d?:", cells[0]):
        return np.unwrap(_dated_s(table, [f"{start:%Y-%m-%d} {cell}" for cell in cells]), period=DAY_S)
    return _dated_s(table, cells)


def _dated_s(table: Table, cells: list[str]) -> Reals:
    times_s = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            times_s[row] = parse_time(cell).timestamp()
        except ValueError as error:
            raise table.error(row, f"{table.headings['time']}: {error}") from None
    return times_s


def _counts_minutes(table: Table, second_field: str) -> bool:
    """Whether a time such as 10:30 is minutes and seconds. Only seconds are written with a fraction."""
    if table.units["time"] == "mm:ss" or not second_field.isdigit():
        return True
    if table.units["time"] == "utc" or table.headings["time"].lower() == "utc":
        return False
    raise table.error(
        0,
        f"{table.texts['time'][0]!r} is ambiguous: hours and minutes, or minutes and seconds; "
        "write hh:mm:ss, or head the column 'time (hh:mm)' or 'time (mm:ss)'",
    )


def _minutes_and_seconds_s(table: Table) -> Reals:
    fields = [_TWO_FIELDS.fullmatch(cell) for cell in table.texts["time"]]
    refuse_rows(
        table, np.array([not each for each in fields]), "the time is not mm:ss, as the first row's is"
    )
    seconds = np.array([60 * int(each[1]) + float(each[2].replace(",", ".")) for each in fields if each])
    return np.unwrap(seconds, period=3600) if seconds.max() < 3600 else seconds  # it wraps on the hour


def _counted_s(table: Table, start: datetime) -> Reals:
    numerals = Numerals(table.source, table.separator)
    heading, unit = table.headings["time"], table.units["time"]
    counts = numerals.read(table.texts["time"], table.lines.tolist(), heading)
    numerals.check()
    refuse_rows(table, abs(counts) > 1e14, "the time is out of range")
    if unit not in _SECONDS and counts[0] > 1e4 and len(counts) > 1 and counts[1] - counts[0] < 0.01:
        raise table.error(
            0, f"{heading} seems to count days; write dates, or seconds under the heading time_s"
        )
    times_s = counts * _SECONDS.get(unit or "s", 1.0)
    if times_s[0] < _UNIX_TIMES_FROM_S:
        times_s += start.timestamp() - times_s[0]
    latest_s = moment(0).replace(year=LAST_YEAR).timestamp()
    refuse_rows(table, times_s > latest_s, f"the time is after {LAST_YEAR}; is its unit right?")
    return times_s
