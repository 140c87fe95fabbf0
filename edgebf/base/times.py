"""Times of day as users write them, and as edgebf prints them."""

import re
from datetime import UTC, date, datetime, timedelta

FIRST_YEAR, LAST_YEAR = 1957, 2200
_ADVICE = "write it like 2020-12-15T19:08:00Z"
_DAY_OF_YEAR = re.compile(r"(\d{4})-(\d{3})(?!\d)")
_NUMERIC_DATE = re.compile(r"(?<![\d:.])(\d{1,4})([./, -]) ?(\d{1,2})[./, -] ?(\d{1,4})(?![\d:])")
_NO_HOURS = re.compile(r"(?<![\d:.+-])\d\d?:\d\d[.,]\d")
_ZONE = re.compile(r"\b(?:UTCG?|GMT)\b")  # dateutil would give UTC+1 the POSIX sign, opposite to daily use


def parse_time(text: str) -> datetime:
    """A date, with or without a time, in UTC unless it gives an offset. Raises ValueError with the cause."""
    if len(text) > 80:
        raise ValueError("too long for a date")
    plain = _ZONE.sub("", text.upper()).strip()
    try:
        moment = _parse(plain)
        moment = moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
    except _Ambiguous as cause:
        raise ValueError(f"{text!r} {cause}; {_ADVICE}") from None
    except (ValueError, ArithmeticError):
        raise ValueError(f"{text!r} is not a date and time in UTC; {_ADVICE}") from None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"{text!r} is outside the years {FIRST_YEAR} to {LAST_YEAR}")
    return moment


class _Ambiguous(Exception):
    """The text could be more than one date."""


def _parse(text: str) -> datetime:
    if _NO_HOURS.search(text):
        raise _Ambiguous(
            "is ambiguous: it may be a spreadsheet's mm:ss.0, which drops the date and the hours"
        )
    if ordinal := _DAY_OF_YEAR.match(text):  # CCSDS allows 2020-350T19:08:00
        day = date(int(ordinal[1]), 1, 1) + timedelta(days=int(ordinal[2]) - 1)
        if day.year != int(ordinal[1]):
            raise ValueError
        text = f"{day}{text[ordinal.end() :]}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _parse_free_form(text)


def _parse_free_form(text: str) -> datetime:
    from dateutil import parser

    day_first = False
    if (numeric := _NUMERIC_DATE.search(text)) and len(numeric[1]) < 4:
        if len(numeric[4]) < 4:
            raise _Ambiguous("is ambiguous: it has no year of four digits")
        day_first = numeric[2] == "."  # wherever dates are dotted, the day comes first
        one, other = int(numeric[1]), int(numeric[3])
        if not day_first and one != other and max(one, other) <= 12:
            raise _Ambiguous("is ambiguous: the day or the month may be first")
    first: datetime
    # Two defaults show whether the text gave the whole date.
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset_s)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if first != second:
        raise _Ambiguous("lacks a year, month or day")
    return first


def _offset_s(zone: str | None, offset_s: int | None) -> int | None:
    if zone and offset_s is None:  # a name such as CST means several zones
        raise ValueError
    return offset_s


def iso_time(moment: datetime) -> str:
    """ISO 8601 in UTC, to the nearest millisecond, with `Z`."""
    rounded = moment.astimezone(UTC) + timedelta(microseconds=500)
    return rounded.isoformat(timespec="milliseconds").replace("+00:00", "Z")
