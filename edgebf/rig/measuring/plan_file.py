"""A plan's CSV file as the readings to take, and the same file filled in."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgebf.antenna.columns import FREQUENCY, frequencies_hz
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.tables import LIMIT_MIB, Column, Table
from edgebf.base.tables.formats import naming_format
from edgebf.base.tables.reader import parse_table
from edgebf.base.tables.table import note_unused
from edgebf.calibration.measure.baseline import PLACES
from edgebf.calibration.measure.measurements import Indices
from edgebf.calibration.measure.plan import as_sent
from edgebf.calibration.measure.recorded import (
    MOST_POINTS,
    POLARISATION,
    SIMULATED,
    TEMPERATURE,
    angles_deg,
    commanded_weights,
    directions_of,
    distinct_rows,
    numbering,
    plan_columns,
    reading_columns,
    weight_cells,
    weight_headings,
)
from edgebf.calibration.problem import Problem
from edgebf.firmware_model.condition import Condition

_HANDS = ("x", "slant45", "y", "slant135")  # by the horn's angle, in steps of 45 degrees
_SAME_HZ = 1e3


@dataclass(frozen=True, eq=False)
class Shots:
    """S shots, which fill a plan's M rows. Each is one beam, read by the horn or by all built-in probes."""

    source: str
    currents: Phasors  # (B, P): as the chip sends them
    places: list[tuple[Reals | None, str | None]]  # direction and polarisation; None is the built-in probes
    points: list[Condition]
    beam: Indices  # (S,)
    place: Indices  # (S,)
    point: Indices  # (S,)
    shot: Indices  # (M,)
    probe: Indices  # (M,): which of the shot's readings the row takes
    width: int  # readings in a shot
    power_only: bool
    columns: dict[str, Reals]  # (M,) each: the plan's other columns, by heading

    def __len__(self) -> int:
        return len(self.beam)

    @property
    def digest(self) -> str:
        """It changes with anything that is sent or read."""
        parts = self.currents.round(3) + 0, self.beam, self.point, self.probe, *self.columns.values()
        return hashlib.sha256(b"".join(x.tobytes() for x in parts) + repr(self.points).encode()).hexdigest()

    def write(self, path: Path, readings: Phasors, simulated: bool) -> None:
        """The plan with its readings (S, width). A row whose reading is NaN is left out."""
        fields = readings[self.shot, self.probe]
        values = self.columns | {"amplitude_db": 20 * np.log10(np.abs(fields) + 1e-15).round(6)}
        values |= {} if self.power_only else {"phase_deg": np.angle(fields, deg=True).round(4)}
        values |= {SIMULATED: np.ones(len(fields))} if simulated else {}
        weights, rows = [weight_cells(each) for each in self.currents], np.isfinite(fields)
        with open(path, "w", encoding="utf-8") as file:
            print(*values, *weight_headings(self.currents.shape[1]), sep=",", file=file)
            numbers = np.column_stack(list(values.values()))[rows].tolist()
            for row, beam in zip(numbers, self.beam[self.shot[rows]], strict=True):
                print(*(f"{value:.12g}" for value in row), weights[beam], sep=",", file=file)


def read_shots(path: Path, problem: Problem) -> Shots:
    """Read a plan of `calibrate`, of `trim` or of the user's own. With no phase column it is of power."""
    elements = problem.array.elements
    blank = [replace(column, text=True) for column in reading_columns(phase_required=False)]
    columns = [*blank, Column("probe", required=False), *PLACES, *plan_columns(elements)]
    with naming_format(path):
        table = parse_table(read_text(path, LIMIT_MIB), str(path), columns)
    note_unused(table.source, table.unused)
    weights, (points, point, kept) = commanded_weights(table, elements), _points(table, problem)
    firsts, beam = distinct_rows(np.column_stack([point, weights.view(float)]))
    currents, too_strong = weights[firsts], np.abs(weights).max(axis=1) > 1.01 * problem.drive_limit
    for row in np.flatnonzero(too_strong)[:1]:
        raise table.error(row, f"a weight is above this scenario's drive limit, {problem.drive_limit:.3g}")
    for index, condition in enumerate(points):
        own = point[firsts] == index
        currents[own] = as_sent(problem.at(condition), currents[own])
    power_only, rows = "phase" not in table, np.arange(len(table))
    if "probe_theta" in table or "probe" not in table:
        places, place, angles = _places(table, problem)
        shots = beam, place, point, rows, 0 * rows, 1
        return Shots(table.source, currents, places, points, *shots, power_only, angles | kept)
    if not (probes := problem.built_in_probes):
        raise InputError(f"{path}: is for built-in probes, and {problem.source} has none")
    probe, seen = numbering(table, "probe", probes), Counter[tuple[int, int]]()
    repeat = [seen.update([key]) or seen[key] for key in zip(beam.tolist(), probe.tolist(), strict=True)]
    firsts, shot = distinct_rows(np.column_stack([beam, repeat]).astype(float))
    order = np.argsort(firsts)
    firsts, shot = firsts[order], np.argsort(order)[shot]
    own_columns = {f"{x.name}_wavelengths": table[x.name] for x in PLACES if x.name in table}
    kept = {"probe": probe.astype(float)} | own_columns | kept
    shots = beam[firsts], 0 * firsts, point[firsts], shot, probe, probes
    return Shots(table.source, currents, [(None, None)], points, *shots, power_only, kept)


def _points(table: Table, problem: Problem) -> tuple[list[Condition], Indices, dict[str, Reals]]:
    """The operating points, which is each row's, and their columns."""
    usual, envelope, kept = problem.reference, problem.design.envelope, {}
    hertz, degrees = np.full(len(table), usual.frequency_hz), np.full(len(table), usual.temperature_c)
    if FREQUENCY.name in table:
        kept["frequency_hz"] = hertz = frequencies_hz(table)
    if TEMPERATURE.name in table:
        kept["temperature_c"] = degrees = table[TEMPERATURE.name]
    band = envelope.frequency_hz if envelope else (usual.frequency_hz,) * 2
    for row in np.flatnonzero(np.abs(hertz - hertz.clip(*band)) > _SAME_HZ)[:1]:
        raise table.error(row, f"{hertz[row] / 1e9:g} GHz is not a frequency of {problem.source}")
    heat = envelope.temperature_c if envelope else (-200, 300)
    for row in np.flatnonzero(np.abs(degrees - degrees.clip(*heat)) > 0.01)[:1]:
        raise table.error(row, f"{degrees[row]:g} C is not a temperature of {problem.source}")
    pairs = np.column_stack([hertz.clip(*band), degrees.clip(*heat)])
    firsts, point = distinct_rows(pairs)
    if len(firsts) > MOST_POINTS:
        raise InputError(f"{table.source}: has more than {MOST_POINTS} frequencies and temperatures")
    return [problem.point(*pairs[row].tolist()) for row in firsts], point, kept


def _places(
    table: Table, problem: Problem
) -> tuple[list[tuple[Reals | None, str | None]], Indices, dict[str, Reals]]:
    """The horn's directions and polarisations, which is each row's, and the columns of angles."""
    if "probe_theta" not in table:
        raise InputError(f"{table.source}: has no column for probe_theta_deg, nor for a built-in probe")
    directions, kept = directions_of(table, "probe", None), {}
    for name, vectors in (
        ("boresight", directions_of(table, "boresight", (0.0, 0.0))),
        ("probe", directions),
    ):
        kept[f"{name}_theta_deg"], kept[f"{name}_phi_deg"] = angles_deg(vectors).round(6).T
    steps = np.zeros(len(table))
    if problem.array.patterns:
        if POLARISATION.name not in table:
            raise InputError(f"{table.source}: this array has both polarisations; add probe_polarisation_deg")
        kept[f"{POLARISATION.name}_deg"] = turns_deg = table.degrees(POLARISATION.name)
        steps = np.rint(turns_deg / 45)
        for row in np.flatnonzero((np.abs(turns_deg - 45 * steps) > 0.01) | (steps < 0) | (steps > 3))[:1]:
            raise table.error(row, f"the polarisation {turns_deg[row]:g} is not 0, 45, 90 or 135 deg")
    firsts, place = distinct_rows(np.column_stack([directions.round(9), steps]))
    hands = _HANDS if problem.array.patterns else (problem.reference.polarisation,)
    return [(directions[row], hands[int(steps[row])]) for row in firsts], place, kept
