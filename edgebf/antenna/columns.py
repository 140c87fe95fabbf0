"""Columns that the tables of a user's hardware share: frequency and element number."""

import re

import numpy as np
from numpy.typing import ArrayLike

from edgebf.antenna.lattice import Integers
from edgebf.base.errors import InputError
from edgebf.base.tables import Column, Table

HERTZ = {"Hz": 1.0, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}
_NEAR = 0.01

FREQUENCY = Column(
    "frequency",
    ("freq", "f", "carrier", "carrier frequency", "rf frequency", "center frequency", "centre frequency"),
    {unit: unit for unit in HERTZ},
    required=False,
    resembles=r"freq|\b[kmg]?hz\b",
)
_COUNTED = ("element", "elem", "el", "port", "antenna", "ant", "channel", "ch", "radiator", "source")
_NUMBERS = ("number", "no", "nr", "num", "index", "idx", "id")
ELEMENT = Column(
    "element",
    (*_COUNTED, *_NUMBERS, "n", *(f"{thing} {number}" for thing in _COUNTED for number in _NUMBERS)),
    required=False,
    label=True,
)


def stated_unit(table: Table, column: Column) -> str:
    """A column's unit, where guessing it could give a wrong result."""
    unit = table.units[column.name]
    if unit is None:
        heading, known = table.headings[column.name], list(dict.fromkeys(column.units.values()))
        raise InputError(
            f"{table.source}: the unit of {heading!r} is ambiguous; put one of {', '.join(known)} in the "
            f"header, as in '{heading} ({known[0]})'"
        )
    return unit


def rows_at_carrier(table: Table, frequency_hz: float) -> Integers:
    """All rows or, if the table has a frequency column, those at the frequency nearest the carrier."""
    if FREQUENCY.name not in table:
        return np.arange(len(table))
    hertz = np.clip(table[FREQUENCY.name], -1e30, 1e30) * HERTZ[stated_unit(table, FREQUENCY)]
    return at_carrier(table.source, hertz, frequency_hz)


def at_carrier(source: str, hertz: ArrayLike, frequency_hz: float) -> Integers:
    """The places of the frequency nearest the carrier, which must be within 1% of it."""
    hertz = np.asarray(hertz, float)
    nearest = hertz[np.abs(hertz - frequency_hz).argmin()]
    if not abs(nearest - frequency_hz) <= _NEAR * frequency_hz:
        raise InputError(
            f"{source}: does not cover frequency_hz, {frequency_hz / 1e9:g} GHz: its nearest "
            f"frequency, {nearest / 1e9:g} GHz, is more than {_NEAR:.0%} away"
        )
    return np.flatnonzero(hertz == nearest)


def element_indices(table: Table) -> Integers:
    """Each row's element, from 0. The file may count from 0 or 1, with a prefix as in 'port 3'."""
    if ELEMENT.name in table.texts:
        cells = table.texts[ELEMENT.name]
        matches = {cell: re.fullmatch(r"[^\d-]{0,40}(\d{1,9})(?:[.,]0+)?", cell) for cell in set(cells)}
        number_of = {cell: float(match[1]) if match else -1.0 for cell, match in matches.items()}
        numbers = np.fromiter(map(number_of.__getitem__, cells), float)
    else:
        numbers = table[ELEMENT.name]
    if (wrong := (numbers < 0) | (numbers % 1 != 0)).any():
        row = int(wrong.argmax())
        cell = cells[row][:40] if ELEMENT.name in table.texts else f"{numbers[row]:g}"
        raise table.error(row, f"{cell!r} is not an element's number")
    present = np.unique(numbers)
    expected = int(min(present[0], 1)) + np.arange(len(present))
    if (present != expected).any():
        raise InputError(f"{table.source}: has no row for element {expected[present != expected][0]}")
    return np.asarray(numbers - present[0], np.int64)
