"""The chamber's CSV file: written as a plan, and read back with the measurements filled in."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from edgebf.antenna.columns import FREQUENCY, frequencies_hz, rows_at_carrier, set_points
from edgebf.antenna.elements import unit_vectors
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.files import MIB, atomic_file
from edgebf.base.tables import ANGLE_UNITS, LIMIT_MIB, Column, Table, read_table
from edgebf.calibration.measure.channel_files import read_channel_files
from edgebf.calibration.measure.measurements import Indices, Measurements, Plan
from edgebf.calibration.measure.sweeps import SAME_TEMPERATURE_C

_ANGLES = ("boresight_theta", "boresight_phi", "probe_theta", "probe_phi")
_LEVEL_UNITS = {
    **dict.fromkeys(("db", "dbm", "dbi", "dbw", "dbv"), "dB"),
    **dict.fromkeys(("linear", "lin", "v", "mv", "v/m"), "linear"),
}
_POWER_UNITS = dict.fromkeys(("w", "mw", "uw"), "power")
_LARGEST_DB = 300.0
_TEMPERATURE = Column("temperature", ("temp",), {"C": "C", "degC": "C", "°C": "C"}, required=False)
_POLARISATION = Column(
    "probe_polarisation",
    tuple(f"{whose}{name}" for whose in ("probe_", "") for name in ("polarisation", "polarization", "pol")),
    ANGLE_UNITS,
    required=False,
)
MOST_POINTS = 2048  # pairs of frequency and temperature in one file


def most_rows(elements: int) -> int:
    """How many measurements of an array fit in a file that can be read back."""
    return LIMIT_MIB * MIB // (16 * elements + 96)


def write_plan(path: str | Path, plan: Plan) -> None:
    """Write one row for each measurement to be made, with its amplitude and phase left empty.

    The probe goes round ring by ring, and all beams are measured at one position before it moves. Each
    beam is swept over the frequencies, and other temperatures come last.
    """
    elements = plan.currents.shape[1]
    if len(plan) > most_rows(elements):
        raise InputError(
            f"{path}: {len(plan)} measurements of {elements} elements would pass the limit of "
            f"{LIMIT_MIB} MiB for a table; plan at most {most_rows(elements)}"
        )
    readings = ["amplitude_db"] if plan.power_only else ["amplitude_db", "phase_deg"]
    point = ["frequency_hz", "temperature_c"] if plan.frequency_hz else []
    angles = (*_ANGLES, _POLARISATION.name) if plan.polarisations_deg is not None else _ANGLES
    header = [*(f"{name}_deg" for name in angles), *point, *readings, *weight_headings(elements)]
    with atomic_file(Path(path), kind="a plan") as scratch, open(scratch, "w", encoding="utf-8") as file:
        print(*header, sep=",", file=file)
        for _, group in groupby(plan.parts, lambda part: part.temperature_c):
            first, *_ = swept = sorted(group, key=lambda part: part.frequency_hz or 0)
            beams = [
                (
                    f"{theta:.3f},{phi:.3f}",
                    f"{x.frequency_hz:.0f},{x.temperature_c:g}," if point else "",
                    weight_cells(x.currents[beam]),
                )
                for beam, (theta, phi) in enumerate(angles_deg(first.boresights))
                for x in swept
            ]
            probes = angles_deg(first.probes)
            if first.polarisations_deg is not None:
                probes = np.column_stack([probes, first.polarisations_deg])
            for probe in probes[np.lexsort((probes[:, 1], probes[:, 0] // 10, *probes.T[2:]))]:
                place = ",".join(f"{angle:.3f}" for angle in probe)
                file.writelines(
                    f"{boresight},{place},{at}{',' * len(readings)}{weights}\n"
                    for boresight, at, weights in beams
                )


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
    angles = [Column(name, units=ANGLE_UNITS, required=False) for name in _ANGLES]
    columns = [
        *angles,
        _POLARISATION,
        FREQUENCY,
        _TEMPERATURE,
        *reading_columns(phase_required=False),
        *weight_columns(elements),
    ]
    table = read_channel_files(path, elements) if (path := Path(path)).is_dir() else read_table(path, columns)
    if frequency_hz is not None:
        return _measurements(at_carrier(table, frequency_hz), elements, antenna_deg)
    hertz = frequencies_hz(table) if FREQUENCY.name in table else np.zeros(len(table))
    heated = _TEMPERATURE.name in table
    degrees = (
        set_points(_bounded(table, _TEMPERATURE.name, -200, 300), SAME_TEMPERATURE_C) if heated else 0 * hertz
    )
    firsts, point = _distinct(np.column_stack([hertz, degrees]))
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


def _measurements(table: Table, elements: int, antenna_deg: tuple[float, float] | None) -> Measurements:
    weights = commanded_weights(table, elements)
    boresights, probes = _directions(table, "boresight", (0.0, 0.0)), _directions(table, "probe", antenna_deg)
    beams, beam = _distinct(np.column_stack([boresights, weights.view(float)]))
    turns_deg = np.degrees(_radians(table, _POLARISATION.name)) if _POLARISATION.name in table else None
    places, probe = _distinct(probes if turns_deg is None else np.column_stack([turns_deg, probes]))
    return Measurements(
        boresights[beams],
        weights[beams],
        probes[places],
        beam,
        probe,
        polar(table),
        table.source,
        "phase" not in table,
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
    """Those that `commanded_weights` may use."""
    columns = [Column("element", ("channel",), required=False)]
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


def _directions(table: Table, name: str, default_deg: tuple[float, float] | None) -> Reals:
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


def _distinct(rows: Reals) -> tuple[Indices, Indices]:
    """Where each distinct row first stands, and which of them every row is."""
    whole = np.ascontiguousarray(rows + 0.0).view(f"V{8 * rows.shape[1]}").ravel()  # adding 0 turns -0 into 0
    _, first, which = np.unique(whole, return_index=True, return_inverse=True)
    return first, which


def angles_deg(directions: Reals) -> Reals:
    """Theta and phi (K, 2) of unit vectors."""
    x, y, z = directions.T
    return np.column_stack([np.degrees(np.arctan2(np.hypot(x, y), z)), np.degrees(np.arctan2(y, x)) % 360])
