"""A network analyser's Touchstone file for each channel, as a table of readings."""

from pathlib import Path

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.notes import note
from edgebf.base.tables import Table
from edgebf.base.touchstone import read_two_ports


def read_channel_files(folder: Path, channels: int) -> Table:
    """S21 of each channel alone, at a weight of 1. The numbers in the files' names give their order."""
    files = read_two_ports(folder)
    span = f"{files.names[0]} to {files.names[-1]}"
    if len(files.names) != channels:
        raise InputError(
            f"{folder}: has {len(files.names)} files, {span}, but the array has {channels} channels"
        )
    if files.numbers.shape[1] == 1 and (skips := np.flatnonzero(np.diff(files.numbers[:, 0]) != 1)).size:
        before, after = files.names[skips[0] : skips[0] + 2]
        raise InputError(f"{folder}: the files skip from {before} to {after}; number them without a gap")
    note(f"{folder}: {span} are channels 0 to {channels - 1}, in the order of their numbers")
    columns = {
        "element": (np.arange(float(channels)).repeat(len(files.hertz)), None),
        "frequency": (np.tile(files.hertz, channels), "Hz"),
        "amplitude": (np.abs(files.gains).ravel(), "linear"),
        "phase": (np.angle(files.gains).ravel(), "rad"),
    }
    return Table.of(str(folder), columns, np.arange(files.gains.size) + 1)
