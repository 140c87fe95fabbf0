"""Columns that the tables of a user's hardware share: frequency, element number and phase."""

import re

import numpy as np

from edgebf.antenna.lattice import Integers
from edgebf.base.errors import InputError
from edgebf.base.tables import ANGLE_UNITS, Column, Table

_HERTZ = {"Hz": 1.0, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}
_NEAR = 0.01

FREQUENCY = Column("frequency", ("freq",), {unit: unit for unit in _HERTZ}, required=False)
ELEMENT = Column(
    "element",
    ("port", "index", "element number", "element index", "element id", "port number"),
    required=False,
    text=True,
)
PHASE = Column("phase", ("angle", "arg", "phase shift", "output phase", "am pm"), ANGLE_UNITS)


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
    hertz = np.clip(table[FREQUENCY.name], -1e30, 1e30) * _HERTZ[stated_unit(table, FREQUENCY)]
    nearest = hertz[np.abs(hertz - frequency_hz).argmin()]
    if abs(nearest - frequency_hz) > _NEAR * frequency_hz:
        raise InputError(
            f"{table.source}: does not cover frequency_hz, {frequency_hz / 1e9:g} GHz: its nearest "
            f"frequency, {nearest / 1e9:g} GHz, is more than {_NEAR:.0%} away"
        )
    return np.flatnonzero(hertz == nearest)


def element_indices(table: Table) -> Integers:
    """Each row's element, from 0. The file may count from 0 or 1, with a prefix as in 'port 3'."""
    labels, of_row = np.unique(np.array(table.texts[ELEMENT.name], object), return_inverse=True)
    matches = [re.fullmatch(r"[^\d-]{0,40}(\d{1,9})(?:[.,]0+)?", label) for label in labels]
    numbers = np.array([int(match[1]) if match else -1 for match in matches])[of_row]
    if numbers.min() < 0:
        row = int(numbers.argmin())
        raise table.error(row, f"{table.texts[ELEMENT.name][row][:40]!r} is not an element's number")
    present = np.unique(numbers)
    expected = min(present[0], 1) + np.arange(len(present))
    if (present != expected).any():
        raise InputError(f"{table.source}: has no row for element {expected[present != expected][0]}")
    return np.asarray(numbers - present[0])
