"""Two-line element sets, with or without name lines."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from math import degrees, tau

from sgp4.alpha5 import from_alpha5
from sgp4.earth_gravity import wgs72
from sgp4.io import compute_checksum, twoline2rv

from edgebf.base.errors import InputError
from edgebf.orbit.elements import ElementEntry, Elements, printable

LINE_LENGTH = 69
ELEMENT_LINE = re.compile(r"^[ \t\xa0]{0,80}[12][ \xa0]{1,5}[A-Z]?\d{1,5}[A-Z]?[ \xa0].{25}", re.MULTILINE)
_NUMBER = re.compile(r"\d{1,9}|[A-HJ-NP-Z]\d{4}", re.ASCII)


def catalogue_number(text: str) -> int | None:
    """The number that digits or an Alpha-5 code stand for."""
    text = text.strip().upper()
    return int(from_alpha5(text)) if _NUMBER.fullmatch(text) else None


def tle_records(text: str, source: str) -> Iterator[ElementEntry]:
    """Each pair of element lines, named by the line above it if there is one."""
    name, first, first_at = None, "", 0
    for at, raw in enumerate(text.replace("\xa0", " ").splitlines(), 1):
        line = raw.strip()
        if not line or line.startswith("# "):
            continue
        kind = line[0] if ELEMENT_LINE.match(line) else None
        if first and kind == "2":
            number = catalogue_number(first[2:7])
            yield ElementEntry(name, number, f"{source}: line {first_at}", partial(_parse, first, line))
            name, first = None, ""
        elif first:
            raise InputError(f"{source}: line {at}: expected the element set's second line, starting '2 '")
        elif kind == "2":
            raise InputError(f"{source}: line {at}: an element set's second line, with no first above it")
        elif kind == "1":
            first, first_at = line, at
        else:
            name = printable(line.removeprefix("0 "))
    if first:
        raise InputError(f"{source}: line {first_at}: an element set's first line, with no second below it")


def _parse(first: str, second: str) -> Elements:
    """The strict parser and the checksums: sgp4's fast parser trusts whatever it is given."""
    for which, line in (("first", first), ("second", second)):
        if not line.isascii():
            raise ValueError(f"the set's {which} line holds a character that is not ASCII")
        if len(line) != LINE_LENGTH:
            raise ValueError(f"the set's {which} line has {len(line)} characters, not {LINE_LENGTH}")
        if line[-1] != str(tally := compute_checksum(line)):
            raise ValueError(
                f"wrong checksum: the set's {which} line ends in {line[-1]!r} but sums to {tally}"
            )
    if first[2:7] != second[2:7]:
        raise ValueError(f"the two lines do not match: they are of satellites {first[2:7]} and {second[2:7]}")
    if first[62] not in " 023":
        raise ValueError(f"ephemeris type {first[62]} is not SGP4, and SGP4 cannot propagate it")
    # The checksum counts only digits, so a letter in place of a zero gets past it.
    if catalogue_number(first[2:7]) is None or re.search(r"[^\d .+-]", first[18:] + second[7:]):
        raise ValueError("the set has a letter or a sign where a digit belongs")
    try:
        mean = twoline2rv(first, second, wgs72)
    except (ValueError, ArithmeticError, TypeError):
        raise ValueError(
            "the set's fields are not numbers in the columns that the TLE format fixes"
        ) from None
    if not 1 <= mean.epochdays < 368:
        raise ValueError(f"the epoch's day of the year is {mean.epochdays:g}")
    return Elements(
        epoch=datetime(mean.epochyr, 1, 1, tzinfo=UTC) + timedelta(days=mean.epochdays - 1),
        mean_motion_rev_day=mean.no_kozai * 1440 / tau,
        eccentricity=mean.ecco,
        inclination_deg=degrees(mean.inclo),
        ascending_node_deg=degrees(mean.nodeo),
        perigee_argument_deg=degrees(mean.argpo),
        mean_anomaly_deg=degrees(mean.mo),
        bstar=mean.bstar,
    )
