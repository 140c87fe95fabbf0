"""Columns that the tables of a user's hardware share: frequency, temperature and element number."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from edgebf.antenna.lattice import Integers
from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.tables import HERTZ, Column, Table

_NEAR = 0.01
_WIDEST_GAP = 0.1  # between two frequencies of a file that are interpolated, against the carrier
_interpolating = ContextVar("interpolating", default=False)
T = TypeVar("T")

FREQUENCY = Column(
    "frequency",
    ("freq", "f", "carrier", "carrier frequency", "rf frequency", "center frequency", "centre frequency"),
    {unit: unit for unit in HERTZ},
    required=False,
    resembles="freq",
)
_COUNTED = ("element", "elem", "port", "antenna", "ant", "channel", "ch", "radiator", "source")
_NUMBERS = ("number", "no", "nr", "num", "index", "idx", "id")
ELEMENT = Column(
    "element",
    (*_COUNTED, *_NUMBERS, "n", *(f"{thing} {number}" for thing in _COUNTED for number in _NUMBERS)),
    required=False,
    text=True,
)
PORT = Column("port", tuple(f"port {number}" for number in _NUMBERS), required=False, text=True)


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
    return at_carrier(table.source, frequencies_hz(table), frequency_hz)


def frequencies_hz(table: Table) -> Reals:
    """Each row's, in a table that has the column."""
    return np.asarray(np.clip(table[FREQUENCY.name], -1e30, 1e30) * HERTZ[stated_unit(table, FREQUENCY)])


def at_carrier(source: str, hertz: ArrayLike, frequency_hz: float) -> Integers:
    """The places of the frequency nearest the carrier, which must be within 1% of it."""
    hertz = np.asarray(hertz, float)
    nearest = hertz[np.abs(hertz - frequency_hz).argmin()]
    if _interpolating.get() and abs(nearest - frequency_hz) > 1e-6 * frequency_hz:
        below, above = (
            hertz[hertz < frequency_hz].max(initial=0),
            hertz[hertz > frequency_hz].min(initial=np.inf),
        )
        if above - below <= _WIDEST_GAP * frequency_hz:
            raise _Between(below, above)
    if not abs(nearest - frequency_hz) <= _NEAR * frequency_hz:
        raise InputError(
            f"{source}: does not cover frequency_hz, {frequency_hz / 1e9:g} GHz: its nearest "
            f"frequency, {nearest / 1e9:g} GHz, is more than {_NEAR:.0%} away"
        )
    return np.flatnonzero(hertz == nearest)


class _Between(Exception):
    """The carrier lies between these two of a file's frequencies."""


def either_side(read: Callable[[float], T], frequency_hz: float) -> list[tuple[float, T]]:
    """What a reader gives at a file's frequencies on either side of the carrier, each with its weight.

    There is only one if the file has the carrier itself, or has nothing close on both sides.
    """
    token = _interpolating.set(True)
    try:
        return [(1.0, read(frequency_hz))]
    except _Between as between:
        below, above = map(float, between.args)
    finally:
        _interpolating.reset(token)
    share = (frequency_hz - below) / (above - below)
    return [(1 - share, read(below)), (share, read(above))]


def set_points(degrees: Reals, wander: float) -> Reals:
    """Each logged temperature as the mean of those that wander about the same set point."""
    levels, level = np.unique(degrees, return_inverse=True)
    group = np.cumsum(np.diff(levels, prepend=levels[0]) > wander)[level]
    return np.asarray(np.bincount(group, degrees) / np.bincount(group))[group].round(1)


def element_number(cell: str) -> int:
    """The number in a cell such as 3, 3.0e+00 or 'port 3', or -1 if there is none."""
    match = re.fullmatch(r"[^\d-]{0,40}(\d{1,9}(?:[.,]\d{0,30})?(?:[eE]\+?0*\d)?)", cell)
    number = float(match[1].replace(",", ".")) if match else -1.0
    return int(number) if number.is_integer() else -1


def name_families(names: list[str]) -> list[list[int]]:
    """The places of names that differ only in their numbers, as 'A[1,2]:1' and 'A[1,10]:1' do."""
    families = defaultdict(list)
    for place, name in enumerate(names):
        families[re.sub(r"\d+", "0", name.lower())].append(place)
    return list(families.values())


def out_of_order(names: list[str]) -> int | None:
    """The first name that stands before one of its family with lower numbers, as 'P10' may before 'P2'."""
    numbers = [[int(digits) for digits in re.findall(r"\d{1,18}", name)] for name in names]
    misplaced = (
        place
        for family in name_families(names)
        for place, due in zip(family, sorted(family, key=numbers.__getitem__), strict=True)
        if place != due
    )
    return min(misplaced, default=None)


def element_indices(table: Table, name: str = ELEMENT.name) -> Integers:
    """Each row's element, from 0. The file may count from 0 or 1, with a prefix as in 'port 3'."""
    cells = table.texts[name]
    number_of = {cell: element_number(cell) for cell in set(cells)}
    numbers = np.fromiter(map(number_of.__getitem__, cells), np.int64)
    if numbers.min() < 0:
        row = int(numbers.argmin())
        raise table.error(
            row, f"{cells[row][:40]!r} is not {'an' if name == ELEMENT.name else 'a'} {name}'s number"
        )
    present = np.unique(list(number_of.values()))
    expected = min(present[0], 1) + np.arange(len(present))
    if (present != expected).any():
        raise InputError(f"{table.source}: has no row for {name} {expected[present != expected][0]}")
    return np.asarray(numbers - present[0])


def port_indices(table: Table) -> Integers:
    """Each row's port, counted element by element, from a column of elements, of ports, or both."""
    first, *others = (element_indices(table, each.name) for each in (ELEMENT, PORT) if each.name in table)
    for ports in others:
        first = np.unique(first * (ports.max() + 1) + ports, return_inverse=True)[1]
    return first
