"""Finding a table's header, and in it the wanted columns and their units."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TextIO

from edgebf.base.errors import InputError

TITLE_LINES = 100  # how far down the header may be
HEADER_WITHIN = 400_000  # characters, with the titles above
SEPARATORS = (",", ";", "\t", "|", " ")
HERTZ = {"Hz": 1.0, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}
ANGLE_UNITS = {
    "deg": "deg",
    "degree": "deg",
    "degrees": "deg",
    "rad": "rad",
    "radian": "rad",
    "radians": "rad",
}

_BRACKETS = r"\[[^\[\]]{0,40}\]|\([^()]{0,40}\)"
_BRACKETED = re.compile(rf"(.*)(?:{_BRACKETS})\s*")
_WORD = re.compile(rf"(?:[^\s(\[]|\s{{0,8}}(?:{_BRACKETS}))+")  # a heading, with any bracketed unit
_SYMBOLS = str.maketrans(
    {"°": "deg", "λ": "lambda", "θ": "theta", "φ": "phi", "ϕ": "phi", "µ": "u", "μ": "u"}
)


@dataclass(frozen=True)
class Column:
    """A column to look for. Headings match whatever their letter case, spaces and punctuation."""

    name: str
    aliases: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)  # each spelling, and the unit that it means
    required: bool = True
    text: bool = False
    resembles: str = ""  # if the column is absent, a heading that this pattern finds is refused as unclear
    place: int | None = None  # take the column at this place, whatever its heading


def plain(heading: str) -> str:
    """A heading in lower case, without spaces or punctuation."""
    return "".join(words(heading))


def words(heading: str) -> list[str]:
    """The runs of letters and digits in a heading, in lower case."""
    return re.findall(r"[^\W_]+", heading.lower().translate(_SYMBOLS))


def _spellings(column: Column) -> dict[str, str | None]:
    """Every plain heading that means this column, and the unit that it states."""
    names = [plain(name) for name in (column.name, *column.aliases)]
    with_unit = {
        name + joint + plain(spelling): unit
        for name in names
        for joint in ("in", "")
        for spelling, unit in column.units.items()
    }
    return {**dict.fromkeys(names), **with_unit}


def _stem(heading: str) -> str:
    """A plain heading without its bracketed unit."""
    bracketed = _BRACKETED.fullmatch(heading[:200])
    return plain(bracketed[1] if bracketed else heading)


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    if separator == " ":
        return _WORD.findall(line.lstrip("#%! "))
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def find_header(
    stream: TextIO, source: str, columns: Sequence[Column], first_line: int = 1
) -> tuple[int, str, list[str]]:
    """The first line that names every required column, with the separator that makes it so."""
    required = {
        column.name: _spellings(column) for column in columns if column.required and column.place is None
    }
    nearest = (list(required), "")
    lines = (
        (number, line) for number, line in enumerate(iter(stream.readline, ""), first_line) if line.strip()
    )
    read = 0
    for number, line in islice(lines, TITLE_LINES):
        if (read := read + len(line)) > HEADER_WITHIN:
            break
        for separator in SEPARATORS:
            cells = split_line(line, separator)
            seen = {form(cell) for cell in cells for form in (plain, _stem)}
            lacking = [name for name, spellings in required.items() if seen.isdisjoint(spellings)]
            # A title may well mention the columns, so spaces count only if they also split the next row.
            if not lacking and (separator != " " or _next_row_has(len(cells), stream)):
                return number, separator, cells
            if 0 < len(lacking) < len(nearest[0]):
                nearest = (lacking, f"line {number}: the header {line.strip()[:120]!r} ")
    lacking, header = nearest
    if header:
        raise InputError(f"{source}: {header}has no column for {', '.join(lacking)}")
    if not read:
        raise InputError(f"{source}: the file is empty")
    raise InputError(f"{source}: no header line names the columns {', '.join(lacking)}")


def _next_row_has(width: int, stream: TextIO) -> bool:
    start = stream.tell()
    row = next((line for line in islice(iter(stream.readline, ""), 5) if re.search(r"\d", line)), "")
    stream.seek(start)
    return len(row.split()) == width


def match_header(
    header: list[str], columns: Sequence[Column], where: str
) -> tuple[dict[str, int], dict[str, str | None]]:
    """Each column's place in a row, and its unit."""
    places: dict[str, int] = {}
    units: dict[str, str | None] = {}
    by_plain, by_stem = defaultdict(list), defaultdict(list)
    for place, cell in enumerate(header):
        by_plain[plain(cell)].append(place)
        by_stem[_stem(cell)].append(place)
    for column in columns:
        if column.place is not None:
            places[column.name], units[column.name] = column.place, None
            continue
        spellings = _spellings(column)
        found = [place for spelling in spellings for place in by_plain.get(spelling, ())]
        found = sorted(found or (place for spelling in spellings for place in by_stem.get(spelling, ())))
        if len(found) > 1:
            both = " and ".join(repr(header[place].strip()) for place in found[:2])
            raise InputError(f"{where}: {both} could both be the {column.name} column; keep one")
        if found:
            heading = header[found[0]].strip()
            if column.units and plain(heading) not in spellings:
                known = ", ".join(dict.fromkeys(column.units.values()))
                raise InputError(f"{where}: unknown unit in {heading!r}; use one of {known}")
            places[column.name], units[column.name] = found[0], spellings.get(plain(heading))
    for column in columns:
        if column.resembles and column.name not in places:
            for heading in unused_headings(header, places):
                if re.search(column.resembles, " ".join(words(heading))):
                    raise InputError(
                        f"{where}: {heading[:80]!r} may be the {column.name} column; "
                        f"if so head it {column.name!r}, and if not remove it"
                    )
    return places, units


def unused_headings(header: list[str], places: dict[str, int]) -> list[str]:
    """The headings of the columns that were not asked for."""
    used = set(places.values())
    return [cell.strip() for place, cell in enumerate(header) if place not in used and cell.strip()]


def units_row(row: list[str], columns: Sequence[Column], places: dict[str, int]) -> dict[str, str]:
    """The units, if this row holds them and nothing else."""
    units = {}
    for column in columns:
        cell = plain(row[places[column.name]])
        known = {plain(spelling): unit for spelling, unit in column.units.items()}
        if cell in known:
            units[column.name] = known[cell]
        elif cell and (column.units or re.search(r"\d", cell)):
            return {}
    return units
