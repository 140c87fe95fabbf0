"""An amplifier's readings: a power sweep, or aligned I/Q captures of its input and output."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from edgebf.antenna.columns import FREQUENCY, rows_at_carrier, set_points, stated_unit
from edgebf.antenna.lattice import Integers
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.recording import iq_columns, open_recording
from edgebf.base.tables import (
    ANGLE_UNITS,
    LIMIT_MIB,
    Column,
    Table,
    has_header,
    naming_format,
    note_unused,
    parse_table,
    plain,
    quoted,
    unused_cells,
    words,
)
from edgebf.base.touchstone import is_touchstone, read_power_sweep
from edgebf.plant.amplifier_meter import refuse_clipping, valid_rows

MOST_SAMPLES = 1 << 22
# Each unit's decibels for a factor of ten (0 if it is in decibels), and its level in dBm or dBV.
_UNITS = {
    "dBm": (0, 0),
    "dBW": (0, 30),
    "mW": (10, 0),
    "W": (10, 30),
    "dB": (0, 0),
    "V": (20, 0),
    "mV": (20, -60),
}
_ABSOLUTE = ("dBm", "dBW", "mW", "W")
_SPELLINGS = {unit: unit for unit in _UNITS} | {"watts": "W", "volts": "V"}
_WIDEST_DB = 300.0
_MOST_SWEEPS = 64
_TEMPERATURE = re.compile(r"\btemp|^t ?(?:a|amb|ambient|case|base|j|junction)? (?:deg ?)?[cfk]$")
_CELSIUS = re.compile(r"\s*(?:°|deg)?\s?C\s*$")
_WANDER_C = 3.0
_EDGE = 32  # samples at each end, which a delay by transform spoils
_REPEAT_DB = 0.5  # sweeps that differ by more are not repeats of one measurement


def _level(name: str, short: str, required: bool) -> Column:
    forms = ("{}", "p {}", "v {}", "{} power", "power {}", "{} amplitude", "{} level", "{} magnitude")
    names = [rf + form.format(word) for rf in ("", "rf ") for form in forms for word in (name, short)]
    return Column(name, names, _SPELLINGS, required)


_INPUT, _OUTPUT = _level("input", "in", True), _level("output", "out", False)
_GAIN = Column("gain", ("power gain", "s21", "am am"), {"dB": "dB"}, required=False)
_PHASE = Column(
    "phase",
    (
        "angle",
        "arg",
        "am pm",
        "phase shift",
        "output phase",
        "phase out",
        "gain phase",
        "s21 phase",
        "phase s21",
    ),
    ANGLE_UNITS,
    required=False,
    resembles=r"phase|\bang(le)?\b|\barg\b|\bam (to )?pm\b",
)
_INPUT_PHASE = Column("input phase", ("phase in",), ANGLE_UNITS, required=False)
_SWEEP = [_INPUT, _OUTPUT, _GAIN, _PHASE, _INPUT_PHASE, FREQUENCY]
_CAPTURES = [*iq_columns("in", "input"), *iq_columns("out", "output")]


@dataclass(frozen=True, eq=False)
class Readings:
    """Positive input amplitudes, and the outputs with their phases counted from the input's."""

    inputs: Reals
    outputs: Phasors
    input_in_dbm: bool = False  # an amplitude of 1 is 0 dBm
    output_in_dbm: bool = False
    has_phase: bool = True
    captures: tuple[Phasors, Phasors] | None = None  # the input and the output in time, if they were captured


def read_readings(path: Path, frequency_hz: float, select: Mapping[str, float | str]) -> Readings:
    """One sweep of a table or of a network analyser, or the captures that a table holds side by side."""
    source = str(path)
    if is_touchstone(path):
        for name in select:
            _selected(source, name, [])
        table = read_power_sweep(path)
        return _sweep(table, np.arange(len(table)))
    with naming_format(path):
        text = read_text(path, LIMIT_MIB)
        if has_header(text, _CAPTURES) and not select:
            table = parse_table(text, source, _CAPTURES)
            if len(set(table.units.values())) > 1:
                raise InputError(f"{path}: the four columns of I and Q need one unit")
            note_unused(source, table.unused)
            i_in, q_in, i_out, q_out = (table[column.name] for column in _CAPTURES)
            return _aligned(source, i_in + 1j * q_in, i_out + 1j * q_out)
        if has_header(text, iq_columns()) and not has_header(text, _SWEEP):
            raise InputError(f"{path}: holds one I/Q capture; give the output's as amplifier.output_file")
        table = parse_table(text, source, _SWEEP)
    rows = rows_at_carrier(table, frequency_hz)
    unused = list(table.unused)
    others = _other_columns(text, table)
    for name, value in select.items():
        heading = _selected(source, name, list(others))
        unused = [other for other in unused if other != heading]
        rows = _rows_with(source, heading, others[heading], rows, _value(str(value)))
    _refuse_several_sweeps(table, rows, others)
    if _OUTPUT.name in table and _GAIN.name in table:
        unused.append(table.headings[_GAIN.name])
    note_unused(source, unused)
    return _sweep(table, rows)


def sweep_temperatures(path: Path, select: Mapping[str, float | str]) -> tuple[str, list[float]]:
    """The heading of a column of temperatures that nothing selects by, and its values; or none."""
    if is_touchstone(path):
        return "", []
    with naming_format(path):
        text = read_text(path, LIMIT_MIB)
        if not has_header(text, _SWEEP):
            return "", []
        others = _other_columns(text, parse_table(text, str(path), _SWEEP))
    for heading, values in others.items():
        selected = any(plain(heading).startswith(plain(name)) for name in select)
        if values.dtype == float and not selected and _are_sweeps(values):
            if words(heading)[-1].endswith(("k", "f", "kelvin", "fahrenheit")):
                raise InputError(f"{path}: {heading!r} must be in degrees Celsius")
            return heading, np.unique(values).tolist()
    return "", []


def _other_columns(text: str, table: Table) -> dict[str, Any]:
    """The columns that may tell sweeps apart. Temperatures are floats, and all others objects."""
    others = {}
    for heading, cells in unused_cells(text, table, _SWEEP).items():
        heated = _TEMPERATURE.search(" ".join(words(heading)))
        values = np.array([_value(_CELSIUS.sub("", cell) if heated else cell) for cell in cells], object)
        if heated and all(isinstance(value, float) and abs(value) < 1e4 for value in values):
            values = values.astype(float)
            if np.count_nonzero(np.diff(np.unique(values)) < 1):  # it was logged, not set
                values = set_points(values, _WANDER_C).round()
        others[heading] = values
    return others


def _are_sweeps(temperatures: Reals) -> bool:
    counts = np.unique(temperatures, return_counts=True)[1]
    return 1 < len(counts) <= _MOST_SWEEPS and counts.min() >= 3


def read_captures(input_path: Path, output_path: Path) -> Readings:
    """Two recordings, taken sample for sample at the amplifier's input and output."""
    into, out = open_recording(input_path), open_recording(output_path)
    if into.count != out.count:
        raise InputError(f"{output_path}: has {out.count:,} samples, but {input_path} has {into.count:,}")
    if into.count > MOST_SAMPLES:
        raise InputError(f"{input_path}: {into.count:,} samples are past the limit of {MOST_SAMPLES:,}")
    captures = [capture.read(0, capture.count) for capture in (into, out)]
    for path, samples in zip((input_path, output_path), captures, strict=True):
        if samples.dtype.kind != "c":
            raise InputError(f"{path}: holds real samples, but a capture needs I and Q")
    return _aligned(f"{input_path} and {output_path}", *(samples.astype(complex) for samples in captures))


def _aligned(source: str, into: Phasors, out: Phasors) -> Readings:
    if not all(1e-15 < np.abs(part.view(float)).max() < 1e15 for part in (into, out)):
        raise InputError(f"{source}: a capture is all zero or out of range")
    refuse_clipping(source, out)
    cross_spectrum = np.fft.fft(out) * np.fft.fft(into).conj()
    correlation = np.abs(np.fft.ifft(cross_spectrum))
    # A tone correlates as well at every lag, and is not out of line.
    if correlation.max() > 1.01 * correlation[0]:
        lag = (int(correlation.argmax()) + len(into) // 2) % len(into) - len(into) // 2
        raise InputError(f"{source}: not aligned: the output fits best {lag:+d} samples from the input")
    if len(into) > 8 * _EDGE and correlation.min() < correlation[0] / 2:
        into, out = _without_delay(into, out, cross_spectrum)
    lit = np.abs(into) > 1e-6 * np.abs(into).max()
    return Readings(np.abs(into[lit]), out[lit] * np.exp(-1j * np.angle(into[lit])), captures=(into, out))


def _without_delay(into: Phasors, out: Phasors, cross_spectrum: Phasors) -> tuple[Phasors, Phasors]:
    """Delay the input by the part of a sample that the output lags, which would pass for memory."""
    radians = 2 * np.pi * np.fft.fftfreq(len(into))
    whole = np.linalg.norm(into) * np.linalg.norm(out) * len(into)

    def unlike(delay: float) -> float:
        return float(1 - abs(cross_spectrum @ np.exp(1j * radians * delay) / whole) ** 2)

    delay = minimize_scalar(unlike, bounds=(-1, 1), options={"xatol": 1e-4}).x
    if not unlike(delay) < (1 - 20 / len(into)) * unlike(0):  # no better than by chance
        return into, out
    return np.fft.ifft(np.fft.fft(into) * np.exp(-1j * radians * delay))[_EDGE:-_EDGE], out[_EDGE:-_EDGE]


def _value(cell: str) -> float | str:
    """A cell of a column that tells sweeps apart, so that 12, 12.0 and 12,0 are one value."""
    try:
        number = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = math.nan
    return cell.strip().lower() if math.isnan(number) else number


def _selected(source: str, name: str, headings: list[str]) -> str:
    """The heading that a key of `select` names, in full or by its start."""
    found = [heading for heading in headings if plain(heading) == plain(name)]
    found = found or [heading for heading in headings if plain(heading).startswith(plain(name))]
    if len(found) != 1:
        choices = f"choose from {quoted(found or headings)}" if headings else "it has none to select by"
        raise InputError(f"{source}: amplifier.select: {name[:80]!r} does not name one column; {choices}")
    return found[0]


def _rows_with(source: str, heading: str, values: Any, rows: Integers, wanted: float | str) -> Integers:
    if not (chosen := values[rows] == wanted).any():
        raise InputError(
            f"{source}: amplifier.select: no row at the carrier has {heading!r} of {_shown([wanted])}; "
            f"there are {_shown(list(dict.fromkeys(values[rows])))}"
        )
    return np.asarray(rows[chosen])


def _shown(values: list[float | str]) -> str:
    return quoted([value if isinstance(value, str) else f"{value:g}" for value in values])


def _refuse_several_sweeps(table: Table, rows: Integers, others: dict[str, Any]) -> None:
    """Refuse rows that a column, such as a supply, divides into sweeps over the same inputs."""
    inputs = table[_INPUT.name][rows]
    ranks = np.unique(inputs, return_inverse=True)[1]
    for heading, column in others.items():
        values = column[rows]
        if not 1 < len(kinds := list(dict.fromkeys(values))) <= min(_MOST_SWEEPS, len(rows) / 3):
            continue
        groups = [ranks[values == kind] for kind in kinds]
        in_blocks = np.count_nonzero(values[1:] != values[:-1]) == len(kinds) - 1
        same_inputs = all(set(group) == set(groups[0]) for group in groups)
        if same_inputs or (
            in_blocks and all(len(group) and np.ptp(group) > ranks.max() / 2 for group in groups)
        ):
            raise InputError(
                f"{table.source}: holds a sweep for each {heading!r} ({_shown(kinds)}); choose one in the "
                f'amplifier section, as in "select": {json.dumps({heading: kinds[0]}, ensure_ascii=False)}'
            )


def _sweep(table: Table, rows: Integers) -> Readings:
    input_unit = stated_unit(table, _INPUT)
    if _UNITS[input_unit][0]:
        rows = rows[table[_INPUT.name][rows] != 0]  # the origin says nothing about the gain
    inputs = _amplitudes(table, _INPUT, rows)
    if _OUTPUT.name in table:
        outputs, output_unit = _amplitudes(table, _OUTPUT, rows), table.units[_OUTPUT.name]
    elif _GAIN.name in table:
        outputs, output_unit = inputs * _amplitudes(table, _GAIN, rows), input_unit
    else:
        raise InputError(f"{table.source}: the header has no column for output or gain")
    order = np.argsort(inputs, kind="stable")
    repeats = np.flatnonzero(np.diff(inputs[order]) == 0)
    first, second = outputs[order[repeats]], outputs[order[repeats + 1]]
    apart = np.maximum(first, second) > 10 ** (_REPEAT_DB / 20) * np.minimum(first, second)
    # Every level exactly as often as the others: whole sweeps, and no scatter of rounded readings.
    if apart.any() and not np.ptp(np.unique(inputs, return_counts=True)[1]):
        one, other = rows[order[repeats[apart.argmax()] :][:2]]
        raise table.error(
            other, f"repeats the input of line {table.lines[one]} with another output; keep one sweep"
        )
    output_deg, input_deg = (
        table.degrees(column.name)[rows] if column.name in table else 0.0 for column in (_PHASE, _INPUT_PHASE)
    )
    phasors = np.asarray(outputs * np.exp(1j * np.radians(output_deg - input_deg)), complex)
    valid = valid_rows(table.source, table.lines[rows], 20 * np.log10(inputs), 20 * np.log10(outputs))
    return Readings(
        inputs[valid], phasors[valid], input_unit in _ABSOLUTE, output_unit in _ABSOLUTE, _PHASE.name in table
    )


def _amplitudes(table: Table, column: Column, rows: Integers) -> Reals:
    (per_decade, offset_db), values = _UNITS[stated_unit(table, column)], table[column.name][rows]
    level_db = per_decade * np.log10(np.maximum(values, 1e-300)) if per_decade else values
    silent = (values == 0) & bool(per_decade)
    if (beyond := (np.abs(level_db) > _WIDEST_DB) & ~silent).any():
        raise table.error(
            rows[beyond.argmax()], f"{table.headings[column.name]}: {values[beyond][0]:g} is out of range"
        )
    return np.asarray(10 ** ((np.maximum(level_db, -2 * _WIDEST_DB) + offset_db) / 20))
