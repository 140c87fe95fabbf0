"""A weight chip's CSV tables: its measured states, and for the ADAR1000 its gain registers and channels."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.base.tables import ANGLE_UNITS, HERTZ, Column, Table, read_table
from edgebf.kernels.tracking.chip import CHANNELS, WeightHardware
from edgebf.scenario.values import MAX_ELEMENTS

Integers = NDArray[np.int64]

_PHASE_CODE = Column("phase code", ("phase state", "phase index", "phase shifter code"))
_ATTENUATOR_CODE = Column(
    "attenuator code",
    (
        "attenuation code",
        "attenuator state",
        "attenuation state",
        "attenuator index",
        "gain code",
        "gain state",
    ),
)
_GAIN = Column("gain", ("magnitude", "amplitude", "s21", "s21 magnitude"), {"dB": "dB"})
_PHASE = Column("phase", ("angle", "s21 phase", "phase shift"), ANGLE_UNITS)
_REGISTER = Column("register", ("gain register", "register value", "code", "gain code"), text=True)
_FREQUENCY = Column("frequency", ("freq",), {unit: unit for unit in HERTZ}, required=False)
_MOST_FREQUENCIES = 401
_MOST_DB = 200.0
_WIDEST_GAP_STEPS, _WIDEST_GAP_DEG = 3, 45.0  # a phase shifter may leave either, whichever is wider


def _integers(table: Table, name: str, low: int, high: int) -> Integers:
    values = table[name]
    if (wrong := (values != np.rint(values)) | (values < low) | (values > high)).any():
        row = int(wrong.argmax())
        raise table.error(row, f"{name} {values[row]:g} is not a whole number from {low} to {high}")
    return values.astype(np.int64)


def _refuse_repeats(table: Table, keys: Integers, what: str) -> None:
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    if (repeats := np.flatnonzero(firsts[groups] != np.arange(len(keys)))).size:
        raise table.error(repeats[0], f"repeats the {what} of line {table.lines[firsts[groups[repeats[0]]]]}")


def _gains(table: Table) -> Phasors:
    """Each row's complex gain."""
    if table.units["gain"] is None:
        heading = table.headings["gain"]
        raise InputError(f"{table.source}: {heading!r} needs its unit in the header, as in '{heading} (dB)'")
    if (wrong := np.abs(table["gain"]) > _MOST_DB).any():
        raise table.error(int(wrong.argmax()), f"the gain is outside +-{_MOST_DB:g} dB")
    radians = np.radians(table.degrees("phase") % 360) if "phase" in table else 0.0
    return np.asarray(10 ** (table["gain"] / 20) * np.exp(1j * radians))


def read_states(path: Path, chip: WeightHardware) -> dict[float | None, Phasors]:
    """The gain of each state, (attenuator codes, phase codes), by rising frequency if the file has a column.

    At each it has every pair of codes, or two sweeps that cross: each code alone, with the other held.
    """
    table = read_table(path, [_PHASE_CODE, _ATTENUATOR_CODE, _GAIN, _PHASE, _FREQUENCY])
    if _FREQUENCY.name not in table:
        return {None: _states(table, chip)}
    if (unit := table.units[_FREQUENCY.name]) is None:
        raise InputError(f"{path}: {table.headings[_FREQUENCY.name]!r} has no unit; write frequency_hz")
    hertz = table[_FREQUENCY.name].clip(0, 1e30) * HERTZ[unit]
    if len(distinct := np.unique(hertz)) > _MOST_FREQUENCIES:
        raise InputError(f"{path}: has {len(distinct)} frequencies, past the limit of {_MOST_FREQUENCIES}")
    return {float(each): _states(table.rows(np.flatnonzero(hertz == each)), chip) for each in distinct}


def _states(table: Table, chip: WeightHardware) -> Phasors:
    path = table.source
    attenuations = _integers(table, _ATTENUATOR_CODE.name, 0, chip.attenuations - 1)
    phases = _integers(table, _PHASE_CODE.name, 0, chip.phases - 1)
    _refuse_repeats(table, attenuations * chip.phases + phases, "codes")
    states = np.zeros((chip.attenuations, chip.phases), complex)
    states[attenuations, phases] = _gains(table)

    held_attenuation, held_phase = (np.bincount(codes).argmax() for codes in (attenuations, phases))
    needed = np.zeros(states.shape, bool)
    needed[held_attenuation] = needed[:, held_phase] = True
    sweeps = needed[attenuations, phases].all()
    if len(missing := np.argwhere((states == 0) & (needed | ~sweeps))):
        more = f", nor for {len(missing) - 1} more" if len(missing) > 1 else ""
        raise InputError(
            f"{path}: no row for phase code {missing[0, 1]} with attenuator code {missing[0, 0]}{more}; "
            f"give every pair of the {chip.phases} phase and {chip.attenuations} attenuator codes, "
            "or a sweep of each with the other held"
        )
    if sweeps:
        crossing = states[held_attenuation, held_phase]
        states = np.outer(states[:, held_phase] / crossing, states[held_attenuation])

    angles = np.sort(np.angle(states[np.abs(states).sum(axis=1).argmax()], deg=True))
    if (gap := np.diff(angles, append=angles[0] + 360).max()) > max(
        _WIDEST_GAP_STEPS * 360 / chip.phases, _WIDEST_GAP_DEG
    ):
        raise InputError(
            f"{path}: the phase codes leave a gap of {gap:.0f} deg; {table.headings['phase']!r} must be each "
            "state's whole phase, not its error, and in degrees unless its heading says rad"
        )
    return states


def read_gain_registers(path: Path, chip: WeightHardware) -> tuple[Integers, Phasors]:
    """For each attenuator code, the measured register value that comes nearest to it, and its gain."""
    table = read_table(path, [_REGISTER, _GAIN, Column(_PHASE.name, _PHASE.aliases, ANGLE_UNITS, False)])
    registers = np.empty(len(table), np.int64)
    for row, text in enumerate(table.texts[_REGISTER.name]):
        written = re.fullmatch(r"0x([0-9a-f]{1,8})|([0-9]{1,8})(?:[.,]0+)?", text.lower())
        value = -1 if written is None else int(written[1], 16) if written[1] else int(written[2])
        if not 0 <= value <= 255:
            raise table.error(row, f"register {text[:40]!r} is not a byte: 0 to 255, or 0x00 to 0xFF")
        registers[row] = value
    _refuse_repeats(table, registers, "register")
    if len(table) < 2:
        raise InputError(f"{path}: one register value gives no range of gain; measure those that are used")
    gains, by_register = _gains(table), np.argsort(registers)
    wanted_db = table["gain"].max() - chip.attenuator_step_db * np.arange(chip.attenuations)
    rows = by_register[np.abs(wanted_db[:, None] - table["gain"][by_register]).argmin(axis=1)]
    return registers[rows], gains[rows]


def read_channels(path: Path) -> tuple[Integers, Integers]:
    """Each element's `4 * chip + channel`, all from 0, and each chip's address.

    Elements and chips may count from 0 or from 1. Channels are 1 to 4, as on the chip.
    """
    table = read_table(
        path,
        [
            Column("element", ("element number", "element index", "port")),
            Column("chip", ("chip number", "device", "device number")),
            Column("channel", ("ch", "channel number")),
            Column("address", ("addr", "chip address"), required=False),
        ],
    )
    counted = []
    for name in ("element", "chip"):
        numbers = _integers(table, name, 0, MAX_ELEMENTS)
        first = min(numbers.min(), 1)
        if (absent := np.setdiff1d(np.arange(first, numbers.max()), numbers)).size:
            raise InputError(f"{path}: has no row for {name} {absent[0]}")
        counted.append(numbers - first)
    elements, chips = counted
    channels = CHANNELS * chips + _integers(table, "channel", 1, CHANNELS) - 1
    _refuse_repeats(table, elements, "element")
    _refuse_repeats(table, channels, "chip and channel")
    given = _integers(table, "address", 0, 3) if "address" in table else chips % 4
    addresses = given[np.unique(chips, return_index=True)[1]]
    if (wrong := addresses[chips] != given).any():
        raise table.error(int(wrong.argmax()), "gives its chip another address than an earlier row does")
    return channels[np.argsort(elements)], addresses
