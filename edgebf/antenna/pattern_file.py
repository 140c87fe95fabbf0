"""Element patterns from a CSV file, as field solvers and ranges export them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgebf.antenna.columns import ELEMENT, FREQUENCY, PHASE, element_indices, rows_at_carrier, stated_unit
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.lattice import Integers
from edgebf.antenna.sampled import SampledElement
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.tables import ANGLE_UNITS, Column, Table, read_table

_DECIBELS = dict.fromkeys(("dB", "dBi", "dBic", "dBV", "dBV/m"), "dB")
_LINEAR = dict.fromkeys(("linear", "lin"), "linear")
_THETA = Column("theta", units=ANGLE_UNITS)
_PHI = Column("phi", units=ANGLE_UNITS, required=False)
# HFSS heads a column "mag(rERHCP) [mV]" or "dB(GainTotal) []", and CST "Abs(Copol)[dBi]".
_PARTS = ("Total", "Theta", "Phi", "X", "Y", "L3X", "L3Y", "LHCP", "RHCP")
_MAGNITUDE = Column(
    "magnitude",
    ("mag", "amplitude", "abs", "field", "Abs(Copol)", *(f"mag(rE{part})" for part in _PARTS)),
    _DECIBELS | _LINEAR | dict.fromkeys(("V", "mV", "V/m", "mV/m"), "linear"),
    required=False,
)
_GAIN = Column(
    "gain",
    (
        *("directivity", "realized gain", "realised gain"),
        *(f"dB({kind}{part})" for kind in ("Gain", "RealizedGain", "Dir", "rE") for part in _PARTS),
    ),
    _DECIBELS | _LINEAR,
    required=False,
)
_PHASE = replace(
    PHASE,
    aliases=(
        *PHASE.aliases,
        "Phase(Copol)",
        *(f"{c}ang_deg(rE{part})" for c in ("", "c") for part in _PARTS),
    ),
    required=False,
)
_COLUMNS = [_THETA, _PHI, _MAGNITUDE, _GAIN, _PHASE, ELEMENT, FREQUENCY]
_WIDEST_THETA_STEP_DEG, _WIDEST_PHI_STEP_DEG = 30, 90
_DECIMALS = 2  # of a degree: angles printed in radians must still meet on one grid


def read_patterns(
    path: Path, positions_wavelengths: Reals, frequency_hz: float, phase_origin: str = "element"
) -> SampledElement:
    """One pattern for all elements or, with an element column, one for each. The highest peak becomes 1.

    `phase_origin` is "element" if phases refer to each element's position, or "array" if to (0, 0, 0).
    """
    table = read_table(path, _COLUMNS)
    rows = rows_at_carrier(table, frequency_hz)
    indices = element_indices(table) if ELEMENT.name in table else np.zeros(len(table), np.int64)
    patterns, elements = int(indices.max()) + 1, len(positions_wavelengths)
    if patterns not in (1, elements):
        raise InputError(f"{path}: has patterns for {patterns} elements, but the array has {elements}")
    if patterns > 1 and not (PHASE.name in table and _PHI.name in table):
        raise InputError(f"{path}: patterns for each element need a phi column and a phase column")
    if patterns == 1 and phase_origin != "element":
        raise InputError(f"{path}: array.element_phase_origin applies only to a pattern for each element")

    theta_deg, phi_deg, field = _on_grid(table, rows, indices[rows], patterns, _fields(table)[rows])
    if not field.any():
        raise InputError(f"{path}: the pattern is zero everywhere")
    field /= np.abs(field).max()
    theta, phi = np.radians(theta_deg), np.radians(phi_deg)
    if patterns > 1:
        paths = np.exp(2j * np.pi * unit_vectors(theta[:, None], phi) @ positions_wavelengths.T)
        field = _about_own_position(path, field, paths, phase_origin)
    if len(phi) > 1:
        phi, field = np.append(phi, phi[0] + 2 * np.pi), np.concatenate([field, field[:, :1]], axis=1)
    return SampledElement(theta, phi, np.ascontiguousarray(field))


def _fields(table: Table) -> Phasors:
    """Each row's complex field, on any scale."""
    given = [column for column in (_MAGNITUDE, _GAIN) if column.name in table]
    if len(given) != 1:
        cause = "keep only one of the columns" if given else "the header has no column for"
        raise InputError(f"{table.source}: {cause} magnitude or gain")
    column = given[0]
    values = table[column.name]
    # A magnitude with no unit and no negative value can only be a field: no pattern stays above 0 dB.
    plain_field = column is _MAGNITUDE and table.units[column.name] is None and values.min() >= 0
    named_db = table.headings[column.name].lower().startswith("db(")
    if named_db or (not plain_field and stated_unit(table, column) == "dB"):
        values = 10 ** ((values / 2 - values.max() / 2) / 10)
    elif values.min() < 0:
        raise table.error(int(values.argmin()), f"{table.headings[column.name]!r} is negative but not in dB")
    elif column is _GAIN:
        values = np.sqrt(values)
    values = values / max(values.max(), 1e-300)
    if PHASE.name not in table:
        return values.astype(complex)
    if table.units[_THETA.name] == "rad":
        stated_unit(table, PHASE)
    return np.asarray(values * np.exp(1j * np.radians(table.degrees(PHASE.name))))


def _on_grid(
    table: Table, rows: Integers, indices: Integers, patterns: int, fields: Phasors
) -> tuple[Reals, Reals, Phasors]:
    """The rows as a full grid (T, F, patterns) over theta from 0 to at most 180 and phi through a turn."""
    theta = table.degrees(_THETA.name)[rows]
    phi = table.degrees(_PHI.name)[rows] if _PHI.name in table else np.zeros(len(rows))
    if (beyond := np.maximum(np.abs(theta), np.abs(phi)) > 361).any():
        raise table.error(rows[beyond.argmax()], "theta and phi must be within 360 degrees of 0")
    _refuse_repeats(table, rows, np.column_stack([indices, theta, phi]), fields)
    # Cuts through the pole give theta beyond 0 to 180, which is the other side's phi.
    theta = np.round((theta + 180) % 360 - 180, _DECIMALS)
    poles = (theta == 0) | (theta == -180)
    through_pole = bool((theta[~poles] < 0).any())
    phi = np.where((theta < 0) & ~poles, phi + 180, phi)
    extra = np.flatnonzero(poles & through_pole)  # such a cut has one row at a pole for both of its sides
    order = np.concatenate([extra, np.arange(len(theta))])
    phi = np.round(np.concatenate([phi[extra] + 180, phi]), _DECIMALS) % 360
    thetas, at_theta = np.unique(np.abs(theta[order]), return_inverse=True)
    phis, at_phi = np.unique(np.round(phi, _DECIMALS), return_inverse=True)
    _check_coverage(table, thetas, phis)

    shape = (len(thetas), len(phis), patterns)
    places = (at_theta * shape[1] + at_phi) * patterns + indices[order]
    filled = np.append(np.unique(places), -1)
    if len(filled) <= np.prod(shape):
        t, f, index = np.unravel_index((filled != np.arange(len(filled))).argmax(), shape)
        which = f" of element {index} (counting from 0)" if patterns > 1 else ""
        raise InputError(
            f"{table.source}: has no row for theta {thetas[t]:g}, phi {phis[f]:g} deg{which}; "
            "every theta is needed at every phi"
        )
    grid = np.empty(shape, complex)
    grid.flat[places] = fields[order]
    return thetas, phis, grid


def _refuse_repeats(table: Table, rows: Integers, keys: Reals, fields: Phasors) -> None:
    order = np.lexsort(keys.T)
    clash = (np.diff(keys[order], axis=0) == 0).all(axis=1) & (np.diff(fields[order]) != 0)
    if clash.any():
        first, second = rows[order[clash.argmax() :][:2]]
        raise table.error(
            second,
            f"repeats the direction of line {table.lines[first]} with another value; "
            "several patterns need an element or frequency column",
        )


def _check_coverage(table: Table, thetas: Reals, phis: Reals) -> None:
    if thetas[0] > 0 or thetas[-1] < 90 or np.diff(thetas).max() > _WIDEST_THETA_STEP_DEG:
        raise InputError(
            f"{table.source}: theta runs from {thetas[0]:g} to {thetas[-1]:g} deg, but must cover 0 to 90 in "
            f"steps of at most {_WIDEST_THETA_STEP_DEG}; if it is in radians, say so in the header"
        )
    gaps = np.diff(phis, append=phis[0] + 360)
    if _PHI.name in table and gaps.max() > _WIDEST_PHI_STEP_DEG:
        raise InputError(
            f"{table.source}: phi has a gap of {gaps.max():g} deg after {phis[gaps.argmax()]:g}, but must go "
            f"round in steps of at most {_WIDEST_PHI_STEP_DEG}; omit it for a pattern symmetric about z"
        )


def _about_own_position(path: Path, field: Phasors, paths: Phasors, phase_origin: str) -> Phasors:
    """Take out the path to the array's origin, if the phases hold it. Counted twice, it ruins every beam."""
    readings = {"element": field, "array": field * paths.conj()}
    # About their own positions the elements' patterns are much alike; about any other point they are not.
    spread = {origin: np.var(reading, axis=2).mean() for origin, reading in readings.items()}
    likelier = min(spread, key=spread.__getitem__)
    if 2 * spread[likelier] < spread[phase_origin]:
        raise InputError(
            f"{path}: the phases refer to the {likelier}'s origin, not the {phase_origin}'s; "
            f'set array.element_phase_origin to "{likelier}"'
        )
    return readings[phase_origin]
