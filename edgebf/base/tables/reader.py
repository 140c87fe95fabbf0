"""Reading a table's rows."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.tables.bulk import read_in_bulk, stream_of
from edgebf.base.tables.formats import naming_format
from edgebf.base.tables.header import (
    HEADER_WITHIN,
    Column,
    find_header,
    match_header,
    units_row,
    unused_headings,
)
from edgebf.base.tables.numerals import Numerals
from edgebf.base.tables.table import Table, note_unused

LIMIT_MIB = 128
CELLS_AT_ONCE = 50_000  # bounds the memory held as Python strings


def read_table(path: Path, columns: Sequence[Column]) -> Table:
    """Read the wanted columns of a CSV file, and name the others in a note. Every number is finite."""
    with naming_format(path):
        table = parse_table(read_text(path, LIMIT_MIB), str(path), columns)
    note_unused(table.source, table.unused)
    return table


def headings_of(text: str, source: str, columns: Sequence[Column], first_line: int = 1) -> list[str]:
    """Every heading of the table that has the required columns."""
    header = find_header(stream_of(text[: 2 * HEADER_WITHIN]), source, columns, first_line)[2]
    return [heading.strip() for heading in header]


def has_header(text: str, columns: Sequence[Column]) -> bool:
    """Whether the text is a table with the required columns."""
    try:
        headings_of(text, "", columns)
    except InputError:
        return False
    return True


def parse_table(text: str, source: str, columns: Sequence[Column], first_line: int = 1) -> Table:
    """`read_table` for text that has been read already, and with no note."""
    stream = stream_of(text)
    header_line, separator, header = find_header(stream, source, columns, first_line)
    return _read_rows(stream, source, columns, header, header_line, separator)


def unused_cells(text: str, table: Table, columns: Sequence[Column]) -> dict[str, list[str]]:
    """The cells of the columns that `parse_table` did not use, by their headings."""
    if not table.unused:
        return {}
    places = {heading: place for place, heading in enumerate(headings_of(text, table.source, columns))}
    others = [Column(str(places[heading]), text=True, place=places[heading]) for heading in table.unused]
    texts = parse_table(text, table.source, [*columns, *others]).texts
    return {heading: texts[str(places[heading])] for heading in table.unused}


def parse_rows(
    text: str, source: str, names: Sequence[str], separator: str = " ", first_line: int = 1
) -> Table:
    """Rows of numbers that have no header, in columns with the given names."""
    columns = [Column(name, place=place) for place, name in enumerate(names)]
    return _read_rows(stream_of(text), source, columns, list(names), first_line - 1, separator)


def _read_rows(
    stream: TextIO,
    source: str,
    columns: Sequence[Column],
    header: list[str],
    header_line: int,
    separator: str,
) -> Table:
    where = f"{source}: line {max(header_line, 1)}"
    places, units = match_header(header, columns, where)
    wanted = [column for column in columns if column.name in places]
    headings = {name: header[place].strip() for name, place in places.items()}
    unused = unused_headings(header, places)
    text_places = {places[column.name] for column in wanted if column.text}
    if bulk := read_in_bulk(stream, separator, len(header), set(places.values()) - text_places, text_places):
        found = {column.name: bulk.numbers[:, places[column.name]] for column in wanted if not column.text}
        labels = {column.name: bulk.texts[places[column.name]] for column in wanted if column.text}
        return Table(source, found, labels, units, headings, header_line + bulk.lines, separator, unused)
    numerals = Numerals(source, separator)
    numbers: dict[str, list[Reals]] = {column.name: [] for column in wanted if not column.text}
    texts: dict[str, list[str]] = {column.name: [] for column in wanted if column.text}
    all_lines: list[NDArray[np.int64]] = []
    rows = _rows(stream, separator, header, max(places.values(), default=0), header_line, source)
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
    if not sum(map(len, all_lines)):
        raise InputError(f"{where}: no rows below the header")
    joined = {name: np.concatenate(parts) for name, parts in numbers.items()}
    return Table(source, joined, texts, units, headings, np.concatenate(all_lines), separator, unused)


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
