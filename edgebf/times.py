"""Times of day as users write them, and as edgebf prints them."""

import re
from datetime import UTC, datetime, timedelta

FIRST_YEAR, LAST_YEAR = 1957, 2200
_DAY_OF_YEAR = re.compile(r"(\d{4})-(\d{3})(?!\d)")
_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d\d)(?!\d)")
_ZONE = re.compile(r"\s*\b(?:UTCG?|GMT)$")


def parse_time(text: str) -> datetime:
    """A date, with or without a time, in UTC unless it gives an offset. Raises ValueError with the cause."""
    text = _ZONE.sub("", text.strip().upper())
    if len(text) > 64:
        raise ValueError("too long for a date")
    try:
        moment = _parse(text)
        moment = moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
    except OverflowError:
        raise ValueError(f"{text!r} is out of range") from None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"{text!r} is outside the years {FIRST_YEAR} to {LAST_YEAR}")
    return moment


def _parse(text: str) -> datetime:
    if ordinal := _DAY_OF_YEAR.match(text):  # CCSDS allows 2020-350T19:08:00
        text = f"{datetime.strptime(ordinal[0], '%Y-%j'):%Y-%m-%d}{text[ordinal.end() :]}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _parse_free_form(text)


def _parse_free_form(text: str) -> datetime:
    from dateutil import parser

    def offset(name: str | None, seconds: int | None) -> int | None:
        if name and seconds is None:  # names such as CST mean several zones
            raise ValueError(name)
        return seconds

    advice = "write it like 2020-12-15T19:08:00Z"
    if re.search(r"(?:UTC|GMT)\s*[+-]", text):  # dateutil gives these the POSIX sign, opposite to daily use
        text = re.sub(r"UTC|GMT", "", text)
    numeric = _NUMERIC_DATE.match(text)
    if numeric and len(numeric[4]) == 2:
        raise ValueError(f"{text!r} is ambiguous: its year has two digits; {advice}")
    dotted = bool(numeric and numeric[2] == ".")  # dotted dates put the day first everywhere
    if (
        numeric
        and not dotted
        and int(numeric[1]) != int(numeric[3])
        and max(map(int, numeric.group(1, 3))) <= 12
    ):
        raise ValueError(f"{text!r} is ambiguous: the day or the month may be first; {advice}")
    try:
        # Two defaults show whether the text gave the whole date.
        first, second = (
            parser.parse(text, default=default, dayfirst=dotted, tzinfos=offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except (ValueError, ArithmeticError):
        raise ValueError(f"{text!r} is not a date and time in UTC; {advice}") from None
    if first != second:
        raise ValueError(f"{text!r} lacks a year, month or day; {advice}")
    return first


def iso_time(moment: datetime) -> str:
    """ISO 8601 in UTC, to the nearest millisecond, with `Z`."""
    rounded = moment.astimezone(UTC) + timedelta(microseconds=500)
    return rounded.isoformat(timespec="milliseconds").replace("+00:00", "Z")
