"""A moving platform's attitude, from a table of angles or quaternions."""

from datetime import datetime
from pathlib import Path

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import note
from edgebf.base.tables import ANGLE_UNITS, Column, Table, read_table
from edgebf.base.times import iso_time
from edgebf.orbit.earth import angle_deg, moment, unit
from edgebf.orbit.readers.pointing_times import TIME_COLUMNS, refuse_rows, row_times_s

_ANGLES, _PARTS = ("heading", "pitch", "roll"), ("qw", "qx", "qy", "qz")
_COLUMNS = (
    *TIME_COLUMNS,
    Column("heading", ("yaw", "hdg", "true heading"), ANGLE_UNITS, required=False, resembles="head|yaw"),
    *(Column(name, (), ANGLE_UNITS, required=False, resembles=name) for name in _ANGLES[1:]),
    *(Column(name, (f"quat {name[1]}", f"quaternion {name[1]}", name[1]), required=False) for name in _PARTS),
)
_WIDEST_STEP_DEG = 90.0  # past this, which way the platform turned is a guess
_ROUNDING_S = 1e-3


class Attitudes:
    """Unit quaternions w, x, y, z that turn the platform's axes into the sky's, as for `edgebf_follow`.

    Times that are only a count put the first row at `start`. Between rows the platform turns evenly.
    """

    def __init__(self, path: Path, start: datetime, on_station: bool) -> None:
        table = read_table(path, _COLUMNS)
        if len(table) < 2:
            raise table.error(0, "a table of attitudes needs at least two rows")
        self.source, self.times_s = table.source, row_times_s(table, start)
        stalled = np.diff(self.times_s) < 1e-5
        refuse_rows(table, np.append(False, stalled), "the time does not rise from the row before")
        rows = _quaternions(table, on_station)
        cosines = (rows[1:] * rows[:-1]).sum(axis=1)
        wide = 2 * angle_deg(abs(cosines)) > _WIDEST_STEP_DEG + 1e-6
        refuse_rows(
            table, np.append(False, wide), f"it turns over {_WIDEST_STEP_DEG:g} deg from the row before"
        )
        self._rows = rows * np.append(1, np.cumprod(np.sign(cosines)))[:, None]  # q and -q are one attitude
        self._half_turns_rad = np.radians(angle_deg(abs(cosines)))

    def require_over(self, first_s: float, last_s: float) -> None:
        """Refuse a flight between these Unix times, if the table does not cover it."""
        if first_s < self.times_s[0] - _ROUNDING_S or last_s > self.times_s[-1] + _ROUNDING_S:
            times = (iso_time(moment(time_s)) for time_s in (*self.times_s[[0, -1]], first_s, last_s))
            raise InputError(
                "{}: runs from {} to {}, but the flight from {} to {}; add rows, or set start and "
                "duration_s".format(self.source, *times)
            )

    def quaternions(self, times_s: Reals) -> Reals:
        """The attitude (K, 4) at some Unix times. Outside the table its nearest end stands."""
        place = np.interp(times_s, self.times_s, np.arange(len(self.times_s)))
        row = np.minimum(place.astype(np.intp), len(self.times_s) - 2)
        shares = np.stack([1 - (place - row), place - row])
        before, after = (shares * np.sinc(shares * self._half_turns_rad[row] / np.pi))[..., None]
        return unit(before * self._rows[row] + after * self._rows[row + 1])

    def axes(self, times_s: Reals) -> Reals:
        """The platform's axes as rows (K, 3, 3), in the sky's frame."""
        turns = self.quaternions(times_s)[:, None]
        twice = 2 * np.cross(turns[..., 1:], np.eye(3))
        turned: Reals = np.eye(3) + turns[..., :1] * twice + np.cross(turns[..., 1:], twice)
        return turned


def _quaternions(table: Table, on_station: bool) -> Reals:
    angles, parts = ([name for name in names if name in table] for names in (_ANGLES, _PARTS))
    if len(parts) == len(_PARTS) and not angles:
        rows = np.column_stack([table[name] for name in _PARTS]).clip(-2, 2)
        refuse_rows(table, abs(np.linalg.norm(rows, axis=1) - 1) > 0.01, "the quaternion's length is not 1")
        return unit(rows)
    if not angles or len(parts) == len(_PARTS):
        raise InputError(
            f"{table.source}: needs either the columns heading_deg, pitch_deg and roll_deg, or some of them; "
            "or else qw, qx, qy and qz"
        )
    if absent := [name for name in _ANGLES if name not in angles]:
        note(f"{table.source}: no column for {' or '.join(absent)}; taken as 0")
    angles_deg = np.array(
        [table.degrees(name) if name in table else np.zeros(len(table)) for name in _ANGLES]
    )
    refuse_rows(table, abs(angles_deg[1]) > 90, "the pitch is not within 90 deg")
    refuse_rows(table, abs(angles_deg).max(axis=0) > 1e6, "an angle is out of range")
    (ch, cp, cr), (sh, sp, sr) = np.cos(np.radians(angles_deg / 2)), np.sin(np.radians(angles_deg / 2))
    # About down, then right, then forward, as in navigation.
    w, down = ch * cp * cr + sh * sp * sr, sh * cp * cr - ch * sp * sr
    forward, right = ch * cp * sr - sh * sp * cr, ch * sp * cr + sh * cp * sr
    return np.column_stack([w, right, forward, -down] if on_station else [w, forward, right, down])
