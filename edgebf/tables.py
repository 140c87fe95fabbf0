"""The one reader of CSV tables, as instruments, field solvers and spreadsheets save them."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.design import Reals
from edgebf.firmware_model.errors import InputError
from edgebf.firmware_model.files import read_text
from edgebf.numerals import BadNumeral, Numerals

LIMIT_MIB = 128
TITLE_LINES = 100  # how far down the header may be
LONGEST_HEADER = 400_000  # characters
SEPARATORS = (",", ";", "\t", "|", " ")
CELLS_AT_ONCE = 50_000  # bounds the memory held as Python strings
ANGLE_UNITS = {
    "deg": "deg",
    "degree": "deg",
    "degrees": "deg",
    "rad": "rad",
    "radian": "rad",
    "radians": "rad",
}

_BRACKETED = re.compile(r"(.*)[(\[]([^()\[\]]*)[)\]]\s*")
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


@dataclass(frozen=True)
class Table:
    """The columns that were found, by their `Column.name`."""

    source: str
    numbers: dict[str, Reals]
    texts: dict[str, list[str]]
    units: dict[str, str | None]  # None where the header gives no unit
    headings: dict[str, str]  # as written
    lines: NDArray[np.int64]  # each row's line in the file
    separator: str

    def __contains__(self, name: str) -> bool:
        return name in self.units

    def __getitem__(self, name: str) -> Reals:
        return self.numbers[name]

    def __len__(self) -> int:
        return len(self.lines)

    def degrees(self, name: str) -> Reals:
        """A column with `ANGLE_UNITS`, which is in degrees unless its heading says radians."""
        return np.degrees(self[name]) if self.units[name] == "rad" else self[name]

    def error(self, row: int, cause: str) -> InputError:
        """A refusal that names the file and the line of a row."""
        return InputError(f"{self.source}: line {self.lines[row]}: {cause}")


def read_table(path: Path, columns: Sequence[Column]) -> Table:
    """Read the wanted columns of a CSV file. Others are ignored; every number is finite."""
    return parse_table(read_text(path, LIMIT_MIB), str(path), columns)


def parse_table(text: str, source: str, columns: Sequence[Column]) -> Table:
    """`read_table` for text that has been read already."""
    stream = io.StringIO(text, newline=None)
    header_line, separator, header = _find_header(stream, source, columns)
    where = f"{source}: line {header_line}"
    places, units = _match_header(header, columns, where)
    wanted = [column for column in columns if column.name in places]
    numerals = Numerals(separator)
    numbers: dict[str, list[Reals]] = {column.name: [] for column in wanted if not column.text}
    texts: dict[str, list[str]] = {column.name: [] for column in wanted if column.text}
    all_lines: list[NDArray[np.int64]] = []
    rows = _rows(stream, separator, header, max(places.values(), default=0), header_line, source)
    try:
        while chunk := list(islice(rows, 32 + CELLS_AT_ONCE // len(header))):
            if not all_lines and (below := _units_row(chunk[0][1], wanted, places)):
                for name, unit in below.items():
                    if units[name] not in (None, unit):
                        cause = f"{name} is in {units[name]} by the header but in {unit} by this row"
                        raise InputError(f"{source}: line {chunk[0][0]}: {cause}")
                units.update(below)
                del chunk[0]
            lines = [line for line, _ in chunk]
            all_lines.append(np.array(lines, dtype=np.int64))
            for name, place in places.items():
                cells = [row[place] for _, row in chunk]
                if name in texts:
                    texts[name] += map(str.strip, cells)
                else:
                    numbers[name].append(numerals.read(cells, lines, header[place].strip()))
        numerals.check()
    except BadNumeral as error:
        raise InputError(f"{source}: {error}") from None
    if not sum(map(len, all_lines)):
        raise InputError(f"{where}: no rows below the header")
    joined = {name: np.concatenate(parts) for name, parts in numbers.items()}
    headings = {name: header[place].strip() for name, place in places.items()}
    return Table(source, joined, texts, units, headings, np.concatenate(all_lines), separator)


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower().translate(_SYMBOLS))


def _spellings(column: Column) -> dict[str, str | None]:
    """Every plain heading that means this column, and the unit that it states."""
    names = [_plain(name) for name in (column.name, *column.aliases)]
    with_unit = {
        name + joint + _plain(spelling): unit
        for name in names
        for joint in ("in", "")
        for spelling, unit in column.units.items()
    }
    return {**dict.fromkeys(names), **with_unit}


def _stem(heading: str) -> str:
    """A plain heading without its bracketed unit."""
    bracketed = _BRACKETED.fullmatch(heading[:200])
    return _plain(bracketed[1] if bracketed else heading)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":  # a unit in brackets belongs to the word before it
        return re.findall(r"(?:[^\s(\[]|\s{0,8}[(\[][^()\[\]]{0,40}[)\]])+", line.lstrip("#%! "))
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _find_header(stream: io.StringIO, source: str, columns: Sequence[Column]) -> tuple[int, str, list[str]]:
    """The first line that names every required column, with the separator that makes it so."""
    required = {column.name: _spellings(column) for column in columns if column.required}
    nearest = (list(required), "")
    lines = ((number, line) for number, line in enumerate(iter(stream.readline, ""), 1) if line.strip())
    for number, line in islice(lines, TITLE_LINES):
        for separator in SEPARATORS:
            cells = _split(line[:LONGEST_HEADER], separator)
            seen = {form(cell) for cell in cells for form in (_plain, _stem)}
            lacking = [name for name, spellings in required.items() if seen.isdisjoint(spellings)]
            # A title may well mention the columns, so spaces count only if they also split the next row.
            if not lacking and (separator != " " or _next_row_has(len(cells), stream)):
                return number, separator, cells
            if 0 < len(lacking) < len(nearest[0]):
                nearest = (lacking, f"line {number}: the header {line.strip()[:120]!r} ")
    lacking, header = nearest
    if header:
        raise InputError(f"{source}: {header}has no column for {', '.join(lacking)}")
    raise InputError(f"{source}: no header line names the columns {', '.join(lacking)}")


def _next_row_has(width: int, stream: io.StringIO) -> bool:
    start = stream.tell()
    row = next((line for line in islice(iter(stream.readline, ""), 5) if re.search(r"\d", line)), "")
    stream.seek(start)
    return len(row.split()) == width


def _match_header(
    header: list[str], columns: Sequence[Column], where: str
) -> tuple[dict[str, int], dict[str, str | None]]:
    places: dict[str, int] = {}
    units: dict[str, str | None] = {}
    by_plain, by_stem = defaultdict(list), defaultdict(list)
    for place, cell in enumerate(header):
        by_plain[_plain(cell)].append(place)
        by_stem[_stem(cell)].append(place)
    for column in columns:
        spellings = _spellings(column)
        found = [place for spelling in spellings for place in by_plain.get(spelling, ())]
        found = sorted(found or (place for spelling in spellings for place in by_stem.get(spelling, ())))
        if len(found) > 1:
            both = " and ".join(repr(header[place].strip()) for place in found[:2])
            raise InputError(f"{where}: {both} could both be the {column.name} column; keep one")
        if found:
            heading = header[found[0]].strip()
            if column.units and _plain(heading) not in spellings:
                known = ", ".join(dict.fromkeys(column.units.values()))
                raise InputError(f"{where}: unknown unit in {heading!r}; use one of {known}")
            places[column.name], units[column.name] = found[0], spellings.get(_plain(heading))
    return places, units


def _units_row(row: list[str], columns: Sequence[Column], places: dict[str, int]) -> dict[str, str]:
    """The units, if this row holds them and nothing else."""
    units = {}
    for column in columns:
        cell = _plain(row[places[column.name]])
        known = {_plain(spelling): unit for spelling, unit in column.units.items()}
        if cell in known:
            units[column.name] = known[cell]
        elif cell and (column.units or re.search(r"\d", cell)):
            return {}
    return units


def _rows(
    stream: io.StringIO, separator: str, header: list[str], last_place: int, header_line: int, source: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds data, with its line."""
    lines = (" ".join(line.split()) for line in stream) if separator == " " else stream
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    width = max(place for place, heading in enumerate(header, 1) if heading.strip())
    try:
        for row in reader:
            if not (row and row[0][:1].isdigit()):  # most rows skip these tests
                content = "".join(row).strip()
                # A full row that starts with #N/A is a spreadsheet's error, not a comment.
                comment = content.startswith("#") and (content.startswith("# ") or len(row) != width)
                if comment or not content.strip("-=") or row == header:
                    continue
            line = header_line + reader.line_num
            if len(row) != width and (len(row) <= last_place or "".join(row[width:]).strip()):
                hint = (
                    "; decimal commas need semicolons between cells"
                    if len(row) > width and separator == ","
                    else ""
                )
                raise InputError(f"{source}: line {line}: {len(row)} cells under {width} headings{hint}")
            yield line, row
    except csv.Error as error:
        raise InputError(f"{source}: line {header_line + reader.line_num}: not CSV: {error}") from None
