"""Changes of channel and power in flight, from a pointing table's columns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.tables import HERTZ, Column, Table
from edgebf.firmware_model.condition import Condition
from edgebf.kernels.tracking.envelope.ranges import Envelope
from edgebf.orbit.readers.pointing_times import refuse_rows

COLUMNS = (
    Column("frequency", ("freq", "carrier frequency"), {unit: unit for unit in HERTZ}, required=False),
    Column("backoff", ("back off", "input backoff", "input back off"), {"dB": "dB"}, required=False),
)
MOST_CHANNELS = 64  # each may need its own full-wave solution
DOPPLER = 1e-4  # of the frequency: a smaller difference is no other channel
_EARLY_S = 1e-5  # an update this long before a row is at that row


@dataclass(frozen=True, eq=False)
class Schedule:
    """From each of some Unix times on, the fields of `start` that `columns` name have other values."""

    start: Condition
    times_s: Reals
    columns: dict[str, Reals]

    @classmethod
    def read(cls, table: Table, times_s: Reals, start: Condition, envelope: Envelope | None) -> Self | None:
        """That of a table's columns, if it has any and there is an envelope to move in."""
        columns = {"backoff_db": table["backoff"].round(3)} if "backoff" in table else {}
        if "frequency" in table:
            if (unit := table.units["frequency"]) is None:
                raise InputError(
                    f"{table.source}: {table.headings['frequency']!r} has no unit; write frequency_hz"
                )
            columns["frequency_hz"] = (table["frequency"].clip(0, 1e30) * HERTZ[unit]).round(-3)
        for name, values in columns.items():
            own = getattr(start, name)
            if envelope is None:
                cause = f"{name} is not the scenario's {own:g}; to change it in flight, give an envelope"
                refuse_rows(table, np.abs(values - own) > max(DOPPLER * own, 0.01), cause)
            else:
                low, high = envelope.ranges[name]
                refuse_rows(
                    table,
                    (values < low) | (values > high),
                    f"{name} is outside the envelope's {low:g} to {high:g}",
                )
        if not (envelope and columns):
            return None
        if (channels := len(np.unique(columns.get("frequency_hz", [])))) > MOST_CHANNELS:
            raise InputError(
                f"{table.source}: has {channels} frequencies, past the limit of {MOST_CHANNELS}; "
                "give each channel's own, without Doppler"
            )
        changed = np.append(True, np.diff([*columns.values()]).any(axis=0))
        return cls(start, times_s[changed], {name: values[changed] for name, values in columns.items()})

    def rows(self, times_s: ArrayLike) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
        """Which change is in force at each time."""
        return np.asarray(np.maximum(np.searchsorted(self.times_s - _EARLY_S, times_s, side="right") - 1, 0))

    def condition(self, row: int) -> Condition:
        """The operating point after a change."""
        return replace(self.start, **{name: x[row].item() for name, x in self.columns.items()})
