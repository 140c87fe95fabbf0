"""Element positions from a CSV file."""

from pathlib import Path

import numpy as np

from edgebf.antenna.array import nearest_neighbours
from edgebf.antenna.columns import ELEMENT, element_indices
from edgebf.base.arrays import Reals
from edgebf.base.constants import LIGHT_KM_S
from edgebf.base.errors import InputError
from edgebf.base.tables import Column, Table, read_table
from edgebf.scenario.values import MAX_ELEMENTS, SPACINGS_WAVELENGTHS

_METRES = {"mm": 1e-3, "cm": 1e-2, "m": 1.0}
_UNITS = {
    **{
        prefix + word: f"{symbol}m"
        for prefix, symbol in (("milli", "m"), ("centi", "c"), ("", ""))
        for word in ("metre", "metres", "meter", "meters")
    },
    **{unit: unit for unit in _METRES},
    **dict.fromkeys(("wavelengths", "wavelength", "lambda", "lambdas", "wl"), "wavelengths"),
}
_HEADINGS = ("{} position", "position {}", "{} pos", "pos {}", "{} coordinate", "{} coord")
_AXES = [Column(axis, [form.format(axis) for form in _HEADINGS], _UNITS, axis != "z") for axis in "xyz"]


def read_positions(path: Path, frequency_hz: float, unit: str | None = None) -> Reals:
    """Positions (P, 3) in wavelengths, in the order of the rows or of their element numbers.

    `unit` serves for columns whose header states none.
    """
    table = read_table(path, [*_AXES, ELEMENT])
    if len(table) > MAX_ELEMENTS:
        raise InputError(f"{path}: {len(table)} elements are past the limit of {MAX_ELEMENTS}")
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
