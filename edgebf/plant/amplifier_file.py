"""An amplifier from its measured AM/AM and AM/PM table."""

from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator

from edgebf.antenna.columns import FREQUENCY, PHASE, rows_at_carrier, stated_unit
from edgebf.antenna.lattice import Integers
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.tables import Column, Table, read_table
from edgebf.plant.amplifiers import Amplifier

_LEVELS = {"dBm": "dBm", "dBW": "dBW", "W": "W", "watts": "W", "mW": "mW", "dB": "dB", "V": "V", "volts": "V"}
_OFFSETS_DB = {"dBm": 0.0, "dBW": 30.0, "mW": 0.0, "W": 30.0}  # to dBm, for the units that are absolute
_DB_PER_DECADE = {"W": 10, "mW": 10, "V": 20}
_INPUT = Column("input", ("in", "pin", "input power", "power in", "input amplitude"), _LEVELS)
_OUTPUT = Column("output", ("out", "pout", "output power", "power out", "output amplitude"), _LEVELS, False)
_GAIN = Column("gain", units={"dB": "dB"}, required=False)
_WIDEST_DB = 300.0
_LEAST_COMPRESSION_DB = 1.0
_SATURATED_SLOPE = 0.1  # dB of output for a dB of input


def read_amplifier(
    path: Path, frequency_hz: float, inputs_db: tuple[float, float], saturation_input_dbm: float | None = None
) -> Amplifier:
    """The measured curve, scaled to a gain of 1 at its first row and a full input of 1.

    `inputs_db` are the nominal drive and the drive limit relative to full input; the table must cover them.
    """
    table = read_table(path, [_INPUT, _OUTPUT, _GAIN, PHASE, FREQUENCY])
    input_db, output_db, phase_rad = _sweep(table, rows_at_carrier(table, frequency_hz))
    gain_db = output_db - input_db
    curve = PchipInterpolator(input_db, np.column_stack([gain_db - gain_db[0], phase_rad - phase_rad[0]]))

    fine_db = np.linspace(input_db[0], input_db[-1], 1 << 16)
    reached_db = fine_db + curve(fine_db)[:, 0]
    peak = int(reached_db.argmax())
    if saturation_input_dbm is None:
        if gain_db.max() - gain_db[-1] < _LEAST_COMPRESSION_DB:
            raise InputError(
                f"{path}: does not cover the drive: back-off counts from saturation, but the table ends "
                f"before {_LEAST_COMPRESSION_DB:g} dB of compression; extend it, or set "
                "amplifier.saturation_input_dbm"
            )
        # As for the models: Saleh's peak if the output falls again, else Rapp's saturation amplitude.
        full_db = fine_db[peak] if output_db[-1] < output_db.max() else reached_db[peak]
    elif table.units[_INPUT.name] in _OFFSETS_DB:
        full_db = saturation_input_dbm
    else:
        raise InputError(f"{path}: amplifier.saturation_input_dbm needs the input in dBm, dBW, W or mW")
    _check_coverage(path, input_db, output_db, full_db, inputs_db)

    def gain(amplitude: Reals) -> Phasors:
        level_db = full_db + 20 * np.log10(np.maximum(amplitude, 1e-300))
        within = curve(np.clip(level_db, input_db[0], input_db[-1]))
        held_db = np.maximum(level_db - input_db[-1], 0)  # past the last row the output stays as it is
        return np.asarray(10 ** ((within[..., 0] - held_db) / 20) * np.exp(1j * within[..., 1]))

    absolute = table.units[(_OUTPUT if _OUTPUT.name in table else _INPUT).name] in _OFFSETS_DB
    return Amplifier(
        gain,
        saturation=float(10 ** ((reached_db[peak] - full_db) / 20)),
        saturation_dbm=float(reached_db[peak] + gain_db[0]) if absolute else None,
    )


def _sweep(table: Table, rows: Integers) -> tuple[Reals, Reals, Reals]:
    """Input and output in dB and the unwrapped phase, by rising input."""
    if stated_unit(table, _INPUT) in _DB_PER_DECADE:
        rows = rows[table[_INPUT.name][rows] != 0]  # the origin says nothing about the gain
    rows = rows[np.argsort(table[_INPUT.name][rows], kind="stable")]
    if len(rows) < 3:
        raise InputError(f"{table.source}: a curve needs at least 3 rows with some input")
    input_db = _level_db(table, _INPUT, rows)
    if (steps := np.diff(input_db)).min() < 1e-9:
        first, second = rows[steps.argmin() :][:2]
        raise table.error(second, f"repeats the input of line {table.lines[first]}")
    if _OUTPUT.name in table:
        output_db = _level_db(table, _OUTPUT, rows)
    elif _GAIN.name in table:
        output_db = input_db + _level_db(table, _GAIN, rows)
    else:
        raise InputError(f"{table.source}: the header has no column for output or gain")
    return input_db, output_db, np.unwrap(np.radians(table.degrees(PHASE.name)[rows] % 360))


def _level_db(table: Table, column: Column, rows: Integers) -> Reals:
    unit, levels = stated_unit(table, column), table[column.name][rows]
    if unit in _DB_PER_DECADE:
        levels = _DB_PER_DECADE[unit] * np.log10(np.maximum(levels, 1e-300))
    if (wild := np.abs(levels) > _WIDEST_DB).any():
        row = rows[wild.argmax()]
        raise table.error(row, f"{table.headings[column.name]}: {table[column.name][row]:g} is out of range")
    return levels + _OFFSETS_DB.get(unit, 0.0)


def _check_coverage(
    path: Path, input_db: Reals, output_db: Reals, full_db: float, inputs_db: tuple[float, float]
) -> None:
    nominal_db, limit_db = inputs_db
    first_db, last_db = input_db[0] - full_db, input_db[-1] - full_db
    saturated = output_db[-1] - output_db[-2] < _SATURATED_SLOPE * (input_db[-1] - input_db[-2])
    needed_db = nominal_db if saturated else max(nominal_db, limit_db)
    if first_db > nominal_db + 1e-6 or last_db < needed_db - 1e-6:
        raise InputError(
            f"{path}: does not cover the drive: its input runs from {first_db:+.1f} to {last_db:+.1f} dB "
            f"about saturation, but amplifier.backoff_db drives it at {nominal_db:+.1f} and corrections "
            f"up to {limit_db:+.1f}"
        )
