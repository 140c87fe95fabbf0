"""A weight chip's files: its measured states, and for the ADAR1000 its gain registers and channels."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import note
from edgebf.base.tables import ANGLE_UNITS, HERTZ, Column, Table, read_table
from edgebf.base.touchstone import read_two_ports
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
    required=False,
)
_GAIN = Column("gain", ("magnitude", "amplitude", "s21", "s21 magnitude"), {"dB": "dB"})
_PHASE = Column("phase", ("angle", "s21 phase", "phase shift"), ANGLE_UNITS)
_REGISTER = Column("register", ("gain register", "register value", "code", "gain code"), text=True)
_FREQUENCY = Column(
    "frequency",
    ("freq", "f", "rf frequency"),
    {unit: unit for unit in HERTZ},
    required=False,
    resembles="freq",
)
_MOST_FREQUENCIES = 401
_MOST_DB = 200.0
_ATTENUATOR_IN_NAME = re.compile("a|att.*|g|gain|dsa|vga")
_ONE_FREQUENCY = 0.01  # how far from it a folder that was measured at one frequency serves
_WIDEST_GAP_STEPS, _WIDEST_GAP_DEG = 3, 45.0  # a gap wider than both means less than a full turn
_LEAST_RANGE_DEG = 90.0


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


def read_states(path: Path, chip: WeightHardware) -> WeightHardware:
    """The chip with its measured states, from a table or from a folder with a Touchstone file for each.

    There is every pair of codes, or two sweeps that cross: each code alone, with the other held.
    """
    hertz, tables = _folder_states(path, chip) if path.is_dir() else _table_states(path, chip)
    for key, name, count, codes in (
        ("attenuator_bits", "attenuator", tables.shape[1], chip.attenuations),
        ("phase_bits", "phase", tables.shape[2], chip.phases),
    ):
        if count > codes or count <= codes // 2:
            raise InputError(
                f"{path}: has {count} {name} code{'s' * (count > 1)}, but the chip has {codes}; give them "
                f"all, or set beamformer.weights.{key} to {(count - 1).bit_length()}"
            )
        if count < codes:
            note(f"{path}: only {name} codes 0 to {count - 1} are used")
    if (gap_deg := min(_widest_gap(states)[0] for states in tables)) > 360 - _LEAST_RANGE_DEG:
        raise InputError(
            f"{path}: the phase codes span only {360 - gap_deg:.0f} deg; give each state's whole phase, not "
            "its error, and in degrees unless its heading says rad"
        )

    def having(tables: Phasors) -> WeightHardware:
        rows = [tuple(map(tuple, states)) for states in tables.tolist()]
        band = tuple(zip(hertz.tolist(), rows, strict=True)) if len(rows) > 1 else ()
        return replace(chip, states=rows[len(rows) // 2], band=band)

    measured = having(tables)
    gap_deg, middle_deg = _widest_gap(np.array(measured.at(float(np.median(hertz))).states))
    if gap_deg <= max(_WIDEST_GAP_STEPS * 360 / tables.shape[2], _WIDEST_GAP_DEG):
        return measured
    # A beam's phases gather about 0, so they are counted from the middle of what the shifter reaches.
    return having(tables * np.exp(-1j * np.radians(middle_deg + 180)))


def _widest_gap(states: Phasors) -> tuple[float, float]:
    """The width and the middle, in degrees, of the widest range of phase that has no state."""
    angles = np.sort(np.angle(states[np.abs(states).sum(axis=1).argmax()], deg=True))
    gaps = np.diff(angles, append=angles[0] + 360)
    return float(gaps.max()), float(angles[gaps.argmax()] + gaps.max() / 2)


def _table_states(path: Path, chip: WeightHardware) -> tuple[Reals, Phasors]:
    """The rising frequencies, and the gains by frequency, attenuator code and phase code."""
    table = read_table(path, [_PHASE_CODE, _ATTENUATOR_CODE, _GAIN, _PHASE, _FREQUENCY])
    hertz = np.zeros(len(table))
    if _FREQUENCY.name in table:
        if (unit := table.units[_FREQUENCY.name]) is None:
            raise InputError(f"{path}: {table.headings[_FREQUENCY.name]!r} has no unit; write frequency_hz")
        hertz = table[_FREQUENCY.name].clip(0, 1e30) * HERTZ[unit]
    distinct, frequency = np.unique(hertz, return_inverse=True)
    if len(distinct) > _MOST_FREQUENCIES:
        raise InputError(f"{path}: has {len(distinct)} frequencies, past the limit of {_MOST_FREQUENCIES}")
    attenuations = np.zeros(len(table), np.int64)
    if _ATTENUATOR_CODE.name in table:
        attenuations = _integers(table, _ATTENUATOR_CODE.name, 0, chip.attenuations - 1)
    phases = _integers(table, _PHASE_CODE.name, 0, chip.phases - 1)
    _refuse_repeats(table, (frequency * chip.attenuations + attenuations) * chip.phases + phases, "codes")
    tables = np.zeros((len(distinct), attenuations.max() + 1, phases.max() + 1), complex)
    tables[frequency, attenuations, phases] = _gains(table)
    places = [f" at {each / 1e9:g} GHz" * (len(distinct) > 1) for each in distinct]
    lacks = [f"{path}:{place} no row" for place in places]
    return distinct, np.array([_completed(*each) for each in zip(tables, lacks, strict=True)])


def _folder_states(folder: Path, chip: WeightHardware) -> tuple[Reals, Phasors]:
    """As `_table_states`. The numbers in the files' names give the codes."""
    files = read_two_ports(folder)
    attenuates = [bool(_ATTENUATOR_IN_NAME.fullmatch(label)) for label in files.labels]
    if len(attenuates) == 1:
        attenuations, phases = np.zeros(len(files.names), np.int64), _codes(files.numbers[:, 0])
    elif sorted(attenuates) == [False, True]:
        attenuations, phases = (_codes(files.numbers[:, attenuates.index(x)]) for x in (True, False))
    else:
        raise InputError(
            f"{folder}: name each file by its phase code, as in state5.s2p, or by both codes, as in "
            "phase5_att2.s2p"
        )
    if attenuations.max() >= chip.attenuations or phases.max() >= chip.phases:
        raise InputError(
            f"{folder}: the files' names give {phases.max() + 1} phase and {attenuations.max() + 1} "
            "attenuator codes, but phase_bits and attenuator_bits allow "
            f"{chip.phases} and {chip.attenuations}"
        )
    note(
        f"{folder}: {files.names[0]} to {files.names[-1]} are phase codes {phases[0]} to {phases[-1]}, "
        "in the order of their numbers"
    )
    if not len(read := np.flatnonzero(files.gains.all(axis=0))):
        raise InputError(f"{folder}: at every frequency, some file's S21 is zero")
    # The states change slowly against each other, so a finer sweep is thinned.
    read = read[np.unique(np.linspace(0, len(read) - 1, _MOST_FREQUENCIES).round().astype(int))]
    hertz = files.hertz[read]
    if len(read) == 1:
        read, hertz = read.repeat(2), hertz * [1 - _ONE_FREQUENCY, 1 + _ONE_FREQUENCY]
    tables = np.zeros((len(read), attenuations.max() + 1, phases.max() + 1), complex)
    tables[:, attenuations, phases] = files.gains[:, read].T
    return hertz, np.array([_completed(states, f"{folder}: no file") for states in tables])


def _codes(numbers: Reals) -> Integers:
    """Numbers that count, from 0 or from 1, are codes. Others, such as volts, only give the order."""
    values, ranks = np.unique(numbers, return_inverse=True)
    counts = not (values % 1).any() and np.diff(values).min() == 1 and 0 <= values[0] < values[-1] < 1 << 16
    # Codes from 1 whose number is one short of a power of two have more likely lost code 0.
    first = int(values[0] == 1 and (int(values[-1]) + 1).bit_count() > 1)
    return (numbers - first).astype(np.int64) if counts else ranks


def _completed(states: Phasors, lacks: str) -> Phasors:
    """Every state (attenuator codes, phase codes) from those that were measured; the others are 0."""
    given = states != 0
    held_attenuation, held_phase = given.sum(axis=1).argmax(), given.sum(axis=0).argmax()
    needed = np.zeros(states.shape, bool)
    needed[held_attenuation] = needed[:, held_phase] = True
    sweeps = needed[given].all()
    if len(missing := np.argwhere(~given & (needed | ~sweeps))):
        more = f", nor for {len(missing) - 1} more" if len(missing) > 1 else ""
        raise InputError(
            f"{lacks} for phase code {missing[0, 1]} with attenuator code {missing[0, 0]}{more}; "
            f"give every pair of the {states.shape[1]} phase and {len(states)} attenuator codes, "
            "or a sweep of each with the other held"
        )
    if not sweeps:
        return states
    return np.outer(states[:, held_phase] / states[held_attenuation, held_phase], states[held_attenuation])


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
