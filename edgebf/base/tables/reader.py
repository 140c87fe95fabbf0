"""Reading a table's rows."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.tables.header import Column, find_header, match_header, units_row
from edgebf.base.tables.numerals import BadNumeral, Numerals

LIMIT_MIB = 128
CELLS_AT_ONCE = 50_000  # bounds the memory held as Python strings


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
    stream = _lines(text)
    header_line, separator, header = find_header(stream, source, columns)
    where = f"{source}: line {header_line}"
    places, units = match_header(header, columns, where)
    wanted = [column for column in columns if column.name in places]
    headings = {name: header[place].strip() for name, place in places.items()}
    if not any(column.text for column in wanted):
        plain = _plain_numbers(stream, separator, len(header))
        if plain is not None:
            found = {name: plain[:, place] for name, place in places.items()}
            numbered = header_line + 1 + np.arange(len(plain))
            return Table(source, found, {}, units, headings, numbered, separator)
    numerals = Numerals(separator)
    numbers: dict[str, list[Reals]] = {column.name: [] for column in wanted if not column.text}
    texts: dict[str, list[str]] = {column.name: [] for column in wanted if column.text}
    all_lines: list[NDArray[np.int64]] = []
    rows = _rows(stream, separator, header, max(places.values(), default=0), header_line, source)
    try:
        while chunk := list(islice(rows, 32 + CELLS_AT_ONCE // len(header))):
            if not all_lines and (below := units_row(chunk[0][1], wanted, places)):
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
                    numbers[name].append(numerals.read(cells, lines, headings[name]))
        numerals.check()
    except BadNumeral as error:
        raise InputError(f"{source}: {error}") from None
    if not sum(map(len, all_lines)):
        raise InputError(f"{where}: no rows below the header")
    joined = {name: np.concatenate(parts) for name, parts in numbers.items()}
    return Table(source, joined, texts, units, headings, np.concatenate(all_lines), separator)


def _lines(text: str) -> TextIO:
    """A stream that takes any line end, in a quarter of StringIO's memory."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")


def _plain_numbers(stream: TextIO, separator: str, width: int) -> Reals | None:
    """The rest of the stream at NumPy's speed, if every line is a full row of numbers. Else it rewinds."""
    start, body = stream.tell(), stream.read().rstrip()
    stream.seek(start)
    if separator == ";" and "." not in body:
        body = body.replace(",", ".")
    try:
        cells = np.loadtxt(
            _lines(body or "?"), delimiter=separator.strip(" ") or None, comments=None, ndmin=2
        )
    except ValueError:
        return None
    return cells if cells.shape == (body.count("\n") + 1, width) and np.isfinite(cells).all() else None


def _rows(
    stream: TextIO, separator: str, header: list[str], last_place: int, header_line: int, source: str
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
