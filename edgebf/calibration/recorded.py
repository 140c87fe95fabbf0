"""The chamber's CSV file: written as a plan, and read back with the measurements filled in."""

from pathlib import Path

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.files import MIB, atomic_file
from edgebf.base.tables import ANGLE_UNITS, LIMIT_MIB, Column, Table, read_table
from edgebf.calibration.measurements import Indices, Measurements, Plan

_ANGLES = ("boresight_theta", "boresight_phi", "probe_theta", "probe_phi")
_LEVEL_UNITS = {
    **dict.fromkeys(("db", "dbm", "dbi", "dbw", "dbv"), "dB"),
    **dict.fromkeys(("linear", "lin", "v", "mv", "v/m"), "linear"),
}
_LARGEST_DB = 300.0


def most_rows(elements: int) -> int:
    """How many measurements of an array fit in a file that can be read back."""
    return LIMIT_MIB * MIB // (16 * elements + 96)


def write_plan(path: str | Path, plan: Plan) -> None:
    """Write one row for each measurement to be made, with its amplitude and phase left empty.

    The probe goes round ring by ring, and all beams are measured at one position before it moves.
    """
    elements = plan.currents.shape[1]
    if len(plan) > most_rows(elements):
        raise InputError(
            f"{path}: {len(plan)} measurements of {elements} elements would pass the limit of "
            f"{LIMIT_MIB} MiB for a table; plan at most {most_rows(elements)}"
        )
    header = [f"{name}_deg" for name in _ANGLES] + ["amplitude_db", "phase_deg"]
    header += [f"w{element}_{part}" for element in range(elements) for part in ("re", "im")]
    beams = [
        (f"{theta:.3f},{phi:.3f}", ",".join(f"{part:.4f}" for part in currents.view(float)))
        for (theta, phi), currents in zip(_angles_deg(plan.boresights), plan.currents, strict=True)
    ]
    probes = _angles_deg(plan.probes)
    with atomic_file(Path(path)) as scratch, open(scratch, "w", encoding="utf-8") as file:
        print(*header, sep=",", file=file)
        for theta, phi in probes[np.lexsort((probes[:, 1], probes[:, 0] // 10))]:
            file.writelines(
                f"{boresight},{theta:.3f},{phi:.3f},,,{weights}\n" for boresight, weights in beams
            )


def read_measurements(path: str | Path, elements: int) -> Measurements:
    """Read a table of boresight, probe direction, commanded weights, and measured amplitude and phase."""
    table = read_table(Path(path), _columns(elements))
    if any(f"w{elements}_{part}" in table for part in ("re", "amplitude")):
        raise InputError(
            f"{path}: has a weight for element {elements}, but this array's are numbered 0 to {elements - 1}"
        )
    weights = np.column_stack([_weight(table, element) for element in range(elements)])
    boresights, probes = _directions(table, "boresight"), _directions(table, "probe")
    beams, beam = _distinct(np.column_stack([boresights, weights.view(float)]))
    places, probe = _distinct(probes)
    fields = _polar(table, "")
    return Measurements(boresights[beams], weights[beams], probes[places], beam, probe, fields, str(path))


def _columns(elements: int) -> list[Column]:
    columns = [Column(name, units=ANGLE_UNITS) for name in _ANGLES]
    levels = ("magnitude", "mag", "amp", "measured_amplitude", "measured_magnitude")
    columns += [Column("amplitude", levels, _LEVEL_UNITS), Column("phase", ("measured_phase",), ANGLE_UNITS)]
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
        return _polar(table, stem)
    raise InputError(
        f"{table.source}: no commanded weight for element {element}: "
        f"give {stem}re and {stem}im, or {stem}amplitude_db and {stem}phase_deg"
    )


def _polar(table: Table, stem: str) -> Phasors:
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
    return np.asarray(amplitude * np.exp(1j * _radians(table, stem + "phase")))


def _directions(table: Table, name: str) -> Reals:
    theta, phi = _radians(table, f"{name}_theta"), _radians(table, f"{name}_phi")
    return np.column_stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])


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


def _angles_deg(directions: Reals) -> Reals:
    x, y, z = directions.T
    return np.column_stack([np.degrees(np.arctan2(np.hypot(x, y), z)), np.degrees(np.arctan2(y, x)) % 360])
