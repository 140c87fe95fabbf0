"""Element positions from a table, with or without a header, or from HFSS's element list."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgebf.antenna.array import nearest_neighbours
from edgebf.antenna.columns import ELEMENT, element_indices, element_number, out_of_order
from edgebf.base.arrays import Reals
from edgebf.base.constants import LIGHT_KM_S
from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.tables import (
    Column,
    Table,
    has_header,
    naming_format,
    note_unused,
    parse_rows,
    parse_table,
    unused_cells,
    words,
)
from edgebf.base.tables.header import TITLE_LINES, split_line
from edgebf.scenario.values import MAX_ELEMENTS, SPACINGS_WAVELENGTHS

LIMIT_MIB = 8
_METRES = {"um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "mil": 25.4e-6, "in": 25.4e-3}
_UNITS = {
    **{
        prefix + word: f"{symbol}m"
        for prefix, symbol in (("milli", "m"), ("centi", "c"), ("", ""))
        for word in ("metre", "metres", "meter", "meters")
    },
    **{unit: unit for unit in _METRES},
    "mils": "mil",
    "inch": "in",
    "inches": "in",
    **dict.fromkeys(("wavelengths", "wavelength", "lambda", "lambdas", "wl"), "wavelengths"),
}
_WORDS = ("position", "pos", "coordinate", "coord", "location", "loc", "offset", "centre", "center")
_X, _Y, _Z = (Column(a, [h for word in _WORDS for h in (a + word, word + a)], _UNITS) for a in "xyz")
_COLUMNS = [
    _X,
    _Y,
    replace(
        _Z,
        aliases=(*_Z.aliases, "height", "h", "altitude"),
        required=False,
        resembles=r"\bd?z\b|height|elevation|depth|\bup\b",
    ),
    ELEMENT,
]
_NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_ELEMENT_LIST = re.compile(r"^[ \t]*Source\sName\s+File\sName\s+X\s+Y\s+Z\s*?$", re.IGNORECASE | re.MULTILINE)


class ElementList(NamedTuple):
    """What HFSS exports beside its elements' patterns."""

    positions_wavelengths: Reals
    files: list[str]


def read_positions(path: Path, frequency_hz: float, unit: str | None = None, ports: int = 1) -> Reals:
    """Positions (P, 3) in wavelengths, in the order of the rows or of their element numbers.

    `unit` serves for columns whose header states none. Unnumbered rows may be in pairs, for two `ports`.
    """
    with naming_format(path):
        text, source = read_text(path, LIMIT_MIB), str(path)
        if listed := parse_element_list(text, source, frequency_hz, unit, ports):
            return listed.positions_wavelengths
        table = None if has_header(text, _COLUMNS) else _without_header(text, source)
        table = table or parse_table(text, source, _COLUMNS)
    if ELEMENT.name not in table:
        others = unused_cells(text, table, _COLUMNS)
        _refuse_another_order(source, others)
        for label in (cells[-1] for cells in others.values()):
            if _SUMMARY.fullmatch(label):
                raise table.error(
                    -1, f"{label!r} seems to be a spreadsheet's summary, not an element; remove it"
                )
    note_unused(source, table.unused)
    return _positions(table, frequency_hz, unit, ports)


def parse_element_list(
    text: str, source: str, frequency_hz: float, unit: str | None = None, ports: int = 1
) -> ElementList | None:
    """None if the text is no such list. Each row is a source, its file, and x, y and z in metres."""
    if not (header := _ELEMENT_LIST.search(text[:10_000].replace("\r", "\n"))):
        return None
    rows = [line.rsplit(maxsplit=4) for line in text[header.end() :].splitlines()]
    numbers = "\n".join(" ".join(row[-3:]) for row in rows)
    table = parse_rows(numbers, source, "xyz", first_line=len(text[: header.end()].splitlines()))
    files = [row[-4] for row in rows if len(row) > 3]
    if len(files) != len(table):
        raise InputError(f"{source}: every row needs a source's name, a file's name, and X, Y and Z")
    _refuse_text_order(source, [row[0] for row in rows if row])
    return ElementList(
        _positions(replace(table, units=dict.fromkeys("xyz", "m")), frequency_hz, unit, ports), files
    )


def _refuse_another_order(source: str, others: dict[str, list[str]]) -> None:
    """Refuse a column that numbers the rows out of their order, whatever its heading."""
    for heading, cells in others.items():
        numbers = [element_number(cell) for cell in cells]
        count = list(range(min(numbers), min(numbers) + len(numbers)))
        if count[0] in (0, 1) and numbers != sorted(numbers) == count:
            raise InputError(
                f"{source}: {heading[:80]!r} may be the element column; "
                "if so head it 'element', and if not remove it"
            )
        if len(set(cells)) == len(cells) and not any(map(_NUMBER.fullmatch, cells)):
            _refuse_text_order(source, cells)


def _refuse_text_order(source: str, names: list[str]) -> None:
    """Rows that were sorted by name would meet the wrong ports of a Touchstone file."""
    if names == sorted(names) and (row := out_of_order(names)) is not None:
        raise InputError(
            f"{source}: the rows are sorted as text, so {names[row][:40]!r} comes too early; "
            "put them in the order of the elements' numbers"
        )


def _without_header(text: str, source: str) -> Table | None:
    """Rows of x, y; of x, y, z; or of element, x, y, z. None if something above may be a header."""
    lines, above = text.splitlines(), ""
    for number, line in islice(((n, line) for n, line in enumerate(lines) if line.strip()), TITLE_LINES):
        if found := _row_of_numbers(line):
            separator, width = found
            cells = [cell for cell in split_line(above, separator) if cell.strip()]
            # The line above is a title, unless it is a spoilt row or has a heading for each column.
            spoilt = any(map(_NUMBER.fullmatch, cells[:1] if separator == " " else cells))
            if width > 4 or (len(cells) == width and not spoilt):
                return None
            start = lines.index(above) if spoilt else number
            names = [ELEMENT.name, *"xyz"] if width == 4 else list("xyz"[:width])
            table = parse_rows("\n".join(lines[start:]), source, names, separator, start + 1)
            if width == 3 and len(table) > 2 and table["x"][0] in (0, 1) and (np.diff(table["x"]) == 1).all():
                raise InputError(f"{source}: the first column may be x or the element's number; add a header")
            return replace(table, texts={name: [f"{n:g}" for n in table[name]] for name in names[:-3]})
        if {"x", "y"} <= set(words(line)):
            return None
        above = line
    return None


def _row_of_numbers(line: str) -> tuple[str, int] | None:
    """The separator and the count of cells, if they are two or more numbers."""
    for separator in (";", "\t", "|", ",", " "):  # a comma late, as it may be a decimal mark
        cells = split_line(line.strip().rstrip(separator), separator)
        if len(cells) > 1 and not line.lstrip().startswith("#") and all(map(_NUMBER.fullmatch, cells)):
            return separator, len(cells)
    return None


def _positions(table: Table, frequency_hz: float, unit: str | None, ports: int) -> Reals:
    places = np.column_stack([table[axis] for axis in "xyz" if axis in table])
    if ports == 2 and ELEMENT.name not in table and np.array_equal(places[::2], places[1::2]):
        table = table.rows(np.arange(0, len(table), 2))
    if len(table) > MAX_ELEMENTS:
        raise InputError(f"{table.source}: {len(table)} elements are past the limit of {MAX_ELEMENTS}")
    positions = np.zeros((len(table), 3))
    for along, axis in zip(positions.T, "xyz", strict=True):
        if axis in table and table[axis].any():
            found = _unit_of(table, axis, unit)
            scale = _METRES[found] * frequency_hz / (1000 * LIGHT_KM_S) if found in _METRES else 1.0
            along[:] = np.clip(table[axis], -1e30, 1e30) * scale
    _check_spacing(table, positions)
    if ELEMENT.name not in table:
        return positions
    indices = element_indices(table)
    if (counts := np.bincount(indices)).max() > 1:
        first, second = np.flatnonzero(indices == counts.argmax())[:2]
        raise table.error(second, f"repeats the element number of line {table.lines[first]}")
    return positions[np.argsort(indices)]


def _unit_of(table: Table, axis: str, given: str | None) -> str:
    stated, heading = table.units[axis], table.headings[axis]
    if stated and given and stated != given:
        raise InputError(f"{table.source}: {heading!r} is in {stated}, but array.positions_unit is {given}")
    if (unit := stated or given) is None:
        raise InputError(
            f"{table.source}: the unit of {heading!r} is ambiguous; put mm, cm, m or wavelengths in the "
            f"header, as in '{heading} (mm)', or set array.positions_unit"
        )
    return unit


def _check_spacing(table: Table, positions: Reals) -> None:
    if len(positions) == 1:
        return
    neighbours, distances = nearest_neighbours(positions)
    first = int(distances.argmin())
    other, (least, most) = f"line {table.lines[first]}", SPACINGS_WAVELENGTHS
    if distances[first] == 0:
        raise table.error(neighbours[first], f"duplicate position: the same as {other}")
    if not least * (1 - 1e-6) <= distances[first] <= most * (1 + 1e-6):
        raise table.error(
            neighbours[first],
            f"this element and that of {other} are the closest pair, {distances[first]:.3g} wavelengths "
            f"apart, outside {least:g} to {most:g}; check for a duplicate, the unit and frequency_hz",
        )
