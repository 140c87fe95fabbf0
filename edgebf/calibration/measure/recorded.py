"""The chamber's CSV file: written as a plan, and read back with the measurements filled in."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.columns import FREQUENCY, frequencies_hz, rows_at_carrier, set_points
from edgebf.antenna.elements import unit_vectors
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.files import MIB, atomic_file
from edgebf.base.notes import note
from edgebf.base.tables import ANGLE_UNITS, LIMIT_MIB, Column, Table, read_table
from edgebf.calibration.measure.channel_files import read_channel_files
from edgebf.calibration.measure.measurements import Indices, Measurements, Plan
from edgebf.calibration.measure.sweeps import SAME_TEMPERATURE_C
from edgebf.firmware_model.weight_chips import CODE_NAMES

_ANGLES = ("boresight_theta", "boresight_phi", "probe_theta", "probe_phi")
_LEVEL_UNITS = {
    **dict.fromkeys(("db", "dbm", "dbi", "dbw", "dbv"), "dB"),
    **dict.fromkeys(("linear", "lin", "v", "mv", "v/m"), "linear"),
}
_POWER_UNITS = dict.fromkeys(("w", "mw", "uw"), "power")
_LARGEST_DB = 300.0
TEMPERATURE = Column("temperature", ("temp",), {"C": "C", "degC": "C", "°C": "C"}, required=False)
POLARISATION = Column(
    "probe_polarisation",
    tuple(f"{whose}{name}" for whose in ("probe_", "") for name in ("polarisation", "polarization", "pol")),
    ANGLE_UNITS,
    required=False,
)
SIMULATED = "simulated"  # a column of 1s, in readings that no instrument took
MOST_POINTS = 2048  # pairs of frequency and temperature in one file


def most_rows(elements: int, with_codes: bool = False) -> int:
    """How many measurements of an array fit in a file that can be read back."""
    return LIMIT_MIB * MIB // ((28 if with_codes else 16) * elements + 96)


def write_plan(path: str | Path, plan: Plan) -> None:
    """Write one row for each measurement to be made, with its amplitude and phase left empty.

    The probe goes round ring by ring, and all beams are measured at one position before it moves. Each
    beam is swept over the frequencies, and other temperatures come last. With a chip, each weight's codes
    follow the weights, as `phase_0`, `attenuator_0` and so on. A weight of 0 is a channel switched off.
    """
    elements = plan.currents.shape[1]
    if len(plan) > most_rows(elements):
        raise InputError(
            f"{path}: {len(plan)} measurements of {elements} elements would pass the limit of "
            f"{LIMIT_MIB} MiB for a table; plan at most {most_rows(elements)}"
        )
    readings = ["amplitude_db"] if plan.power_only else ["amplitude_db", "phase_deg"]
    point = ["frequency_hz", "temperature_c"] if plan.frequency_hz else []
    angles = (*_ANGLES, POLARISATION.name) if plan.polarisations_deg is not None else _ANGLES
    header = [*(f"{name}_deg" for name in angles), *point, *readings, *weight_headings(elements)]
    if plan.codes and len(plan) > most_rows(elements, with_codes=True):
        note(f"the plan is too long to hold the chip's codes, which fit in {most_rows(elements, True)} rows")
    elif plan.codes:
        header += code_headings(plan.codes, elements)
    coded = header[-1] != weight_headings(elements)[-1]
    with atomic_file(Path(path), kind="a plan") as scratch, open(scratch, "w", encoding="utf-8") as file:
        print(*header, sep=",", file=file)
        for _, group in groupby(plan.parts, lambda part: part.temperature_c):
            first, *_ = swept = sorted(group, key=lambda part: part.frequency_hz or 0)
            beams = [
                (
                    f"{theta:.3f},{phi:.3f}",
                    f"{x.frequency_hz:.0f},{x.temperature_c:g}," if point else "",
                    weight_cells(x.currents[beam]) + code_cells(x.codes if coded else None, beam),
                )
                for beam, (theta, phi) in enumerate(angles_deg(first.boresights))
                for x in swept
            ]
            probes = angles_deg(first.probes)
            if first.polarisations_deg is not None:
                probes = np.column_stack([probes, first.polarisations_deg])
            for probe in probes[np.lexsort((*_path(first.probes), *probes.T[2:]))]:
                place = ",".join(f"{angle:.3f}" for angle in probe)
                file.writelines(
                    f"{boresight},{place},{at}{',' * len(readings)}{weights}\n"
                    for boresight, at, weights in beams
                )


def _path(directions: Reals) -> tuple[Reals, ...]:
    """Keys that sort directions ring by ring; or from end to end, if they lie in one cut."""
    _, sizes, axes = np.linalg.svd(directions[:, :2], full_matrices=False)
    if sizes[-1] < 1e-6 * sizes[0]:
        return (directions[:, :2] @ axes[0],)
    theta, phi = angles_deg(directions).T
    return phi, theta // 10


def read_measurements(
    path: str | Path,
    elements: int,
    antenna_deg: tuple[float, float] | None = None,
    frequency_hz: float | None = None,
) -> Measurements:
    """Read a table of probe directions, commanded weights and readings. Without phases, they are of power.

    `path` may be a folder with one .s2p file for each channel, in the order of the numbers in their names.
    `antenna_deg` is theta and phi of one fixed antenna, for a table that has no columns for the probe.
    Of a table with several frequencies, the rows at `frequency_hz` are taken. Without that, each frequency
    and temperature is a part of the result, for an envelope.
    """
    columns = [*plan_columns(elements), *reading_columns(phase_required=False)]
    table = read_channel_files(path, elements) if (path := Path(path)).is_dir() else read_table(path, columns)
    if frequency_hz is not None:
        return _measurements(at_carrier(table, frequency_hz), elements, antenna_deg)
    hertz = frequencies_hz(table) if FREQUENCY.name in table else np.zeros(len(table))
    heated = TEMPERATURE.name in table
    degrees = (
        set_points(_bounded(table, TEMPERATURE.name, -200, 300), SAME_TEMPERATURE_C) if heated else 0 * hertz
    )
    firsts, point = distinct_rows(np.column_stack([hertz, degrees]))
    if len(firsts) > MOST_POINTS:
        raise InputError(
            f"{path}: has {len(firsts)} frequencies and temperatures, past the limit of {MOST_POINTS}"
        )
    first, *others = (
        replace(
            _measurements(table.rows(np.flatnonzero(point == k)), elements, antenna_deg),
            frequency_hz=float(hertz[row]) or None,
            temperature_c=float(degrees[row]) if heated else None,
        )
        for k, row in enumerate(firsts)
    )
    return replace(first, others=tuple(others))


def plan_columns(elements: int) -> list[Column]:
    """Those that say what is measured, where, and at which operating point."""
    angles = [Column(name, units=ANGLE_UNITS, required=False) for name in _ANGLES]
    return [*angles, POLARISATION, FREQUENCY, TEMPERATURE, *weight_columns(elements)]


def _measurements(table: Table, elements: int, antenna_deg: tuple[float, float] | None) -> Measurements:
    weights = commanded_weights(table, elements)
    boresights, probes = (
        directions_of(table, "boresight", (0.0, 0.0)),
        directions_of(table, "probe", antenna_deg),
    )
    beams, beam = distinct_rows(np.column_stack([boresights, weights.view(float)]))
    turns_deg = np.degrees(_radians(table, POLARISATION.name)) if POLARISATION.name in table else None
    places, probe = distinct_rows(probes if turns_deg is None else np.column_stack([turns_deg, probes]))
    return Measurements(
        boresights[beams],
        weights[beams],
        probes[places],
        beam,
        probe,
        polar(table),
        table.source,
        "phase" not in table,
        "simulated" if SIMULATED in table and table[SIMULATED].any() else "measured",
        polarisations_deg=None if turns_deg is None else turns_deg[places],
    )


def at_carrier(table: Table, frequency_hz: float) -> Table:
    """The rows of a table of numbers that were read at the carrier."""
    return table.rows(rows_at_carrier(table, frequency_hz)) if FREQUENCY.name in table else table


def reading_columns(phase_required: bool) -> list[Column]:
    """A receiver's amplitude or power, and its phase."""
    levels = (
        "magnitude",
        "mag",
        "amp",
        "level",
        "power",
        "measured_amplitude",
        "measured_magnitude",
        "measured_power",
    )
    return [
        Column("amplitude", levels, _LEVEL_UNITS | _POWER_UNITS),
        Column(
            "phase",
            ("measured_phase",),
            ANGLE_UNITS,
            phase_required,
            resembles=r"^(?!w\d|weight).*(pha|ang|arg)",
        ),
    ]


def numbering(table: Table, name: str, count: int) -> Indices:
    """A column of whole numbers from 0 to below a count."""
    values = _bounded(table, name, 0, count - 1)
    for row in np.flatnonzero(values % 1)[:1]:
        raise table.error(row, f"{table.headings[name]}: {values[row]:g} is not a whole number")
    return values.astype(np.intp)


def weight_headings(elements: int) -> list[str]:
    """The headings over `weight_cells`."""
    return [f"w{element}_{part}" for element in range(elements) for part in ("re", "im")]


def weight_cells(currents: Phasors) -> str:
    """One beam's weights, as part of a row."""
    return ",".join(f"{part:.4f}" for part in currents.view(float))


def code_headings(names: Iterable[str], elements: int) -> list[str]:
    """The headings over `code_cells`, as in a flight's codes.csv."""
    return [f"{name}_{element}" for name in names for element in range(elements)]


def code_cells(codes: Mapping[str, NDArray[np.uint16]] | None, beam: int) -> str:
    """One beam's codes, if there are any, to follow its weights."""
    return "".join(f",{code}" for each in (codes or {}).values() for code in each[beam].tolist())


def commanded_weights(table: Table, elements: int) -> Phasors:
    """Each row's weights (M, P). A column of elements' numbers stands for each alone, at a weight of 1."""
    if any(f"w{elements}_{part}" in table for part in ("re", "amplitude")):
        raise InputError(
            f"{table.source}: has a weight for element {elements}, "
            f"but this array's are numbered 0 to {elements - 1}"
        )
    if "element" in table and not any(name.startswith("w") for name in table.units):
        return np.eye(elements, dtype=complex)[numbering(table, "element", elements)]
    return np.column_stack([_weight(table, element) for element in range(elements)])


def weight_columns(elements: int) -> list[Column]:
    """Those that `commanded_weights` may use, and those that edgebf writes beside them."""
    beside = [SIMULATED, *code_headings({*chain(*CODE_NAMES.values())}, elements)]
    columns = [Column("element", ("channel",), required=False), *(Column(x, required=False) for x in beside)]
    for element in range(elements + 1):  # one too many, to notice a file of another array
        for parts, units in (
            (("re", "real"), {}),
            (("im", "imag"), {}),
            (("amplitude", "mag"), _LEVEL_UNITS),
            (("phase",), ANGLE_UNITS),
        ):
            name, *aliases = (f"{stem}{element}_{part}" for stem in ("w", "weight") for part in parts)
            columns.append(Column(name, aliases, units, required=False))
    return columns


def _weight(table: Table, element: int) -> Phasors:
    stem = f"w{element}_"
    if stem + "re" in table and stem + "im" in table:
        return _bounded(table, stem + "re", -1e3, 1e3) + 1j * _bounded(table, stem + "im", -1e3, 1e3)
    if stem + "amplitude" in table and stem + "phase" in table:
        return polar(table, stem)
    raise InputError(
        f"{table.source}: no commanded weight for element {element}: "
        f"give {stem}re and {stem}im, or {stem}amplitude_db and {stem}phase_deg"
    )


def polar(table: Table, stem: str = "") -> Phasors:
    """The values of a column of amplitudes and, if there is one, of phases."""
    name = stem + "amplitude"
    if table.units[name] is None:
        raise InputError(
            f"{table.source}: the column {table.headings[name]!r} has no unit; "
            f"name it {name}_db or {name}_linear"
        )
    if table.units[name] == "dB":
        amplitude = 10 ** (_bounded(table, name, -np.inf, _LARGEST_DB) / 20)
    else:
        amplitude = _bounded(table, name, 0, 10 ** (_LARGEST_DB / 20))
        in_volts = table.units[name] == "linear" and "power" not in table.headings[name].lower()
        amplitude = amplitude if in_volts else np.sqrt(amplitude)
    phase = _radians(table, stem + "phase") if stem + "phase" in table else 0.0
    return np.asarray(amplitude * np.exp(1j * phase))


def directions_of(table: Table, name: str, default_deg: tuple[float, float] | None) -> Reals:
    angles = f"{name}_theta", f"{name}_phi"
    lacking = [f"{angle}_deg" for angle in angles if angle not in table]
    if not lacking:
        return unit_vectors(*(_radians(table, angle) for angle in angles))
    if len(lacking) == 1 or default_deg is None:
        hint = "" if len(lacking) == 1 else "; for one fixed antenna, give its direction with --antenna-deg"
        raise InputError(f"{table.source}: has no column for {', '.join(lacking)}{hint}")
    return unit_vectors(*(np.full(len(table), np.radians(angle)) for angle in default_deg))


def _radians(table: Table, name: str) -> Reals:
    _bounded(table, name, -1e9, 1e9)
    return np.radians(table.degrees(name))


def _bounded(table: Table, name: str, least: float, most: float) -> Reals:
    values = table[name]
    for row in np.flatnonzero((values < least) | (values > most))[:1]:
        raise table.error(row, f"{table.headings[name]}: {values[row]:g} is outside {least:g} to {most:g}")
    return values


def distinct_rows(rows: Reals) -> tuple[Indices, Indices]:
    """Where each distinct row first stands, and which of them every row is."""
    whole = np.ascontiguousarray(rows + 0.0).view(f"V{8 * rows.shape[1]}").ravel()  # adding 0 turns -0 into 0
    _, first, which = np.unique(whole, return_index=True, return_inverse=True)
    return first, which


def angles_deg(directions: Reals) -> Reals:
    """Theta and phi (K, 2) of unit vectors."""
    x, y, z = directions.T
    return np.column_stack([np.degrees(np.arctan2(np.hypot(x, y), z)), np.degrees(np.arctan2(y, x)) % 360])
