"""An equalizer on disk: one versioned JSON file with its states and structure."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from edgebf.base.errors import InputError
from edgebf.base.stored_file import StoredFile
from edgebf.equalizer.bayesian import Structure
from edgebf.equalizer.channel import States
from edgebf.equalizer.symbols import MOST_STATES, Samples

_Table = Annotated[list[list[float]], Field(max_length=MOST_STATES, fail_fast=True)]


class _StoredEqualizer(StoredFile):
    """Version 1. A level is [value] for real samples and [re, im] for complex ones."""

    KIND = "equalizer"
    LIMIT_MIB = 16

    modulation: str
    order: int
    delay: int
    feedback: bool
    tracking: float
    noise_variance: float
    levels: _Table
    interference: _Table | None


def save_equalizer(path: str | Path, states: States, structure: Structure) -> None:
    """Write all that makes an equalizer but its number format."""
    sizes = structure.sizes(states)

    def rows(table: Samples) -> list[list[float]]:
        return np.stack([table.real, table.imag][: states.parts], axis=1).tolist()  # type: ignore[no-any-return]

    _StoredEqualizer.write(
        path,
        modulation=states.modulation,
        order=sizes.order,
        delay=sizes.delay,
        feedback=sizes.feedback,
        tracking=float(structure.tracking),
        noise_variance=float(states.noise_variance),
        levels=rows(states.levels),
        interference=None if states.interference is None else rows(states.interference),
    )


def load_equalizer(path: str | Path) -> tuple[States, Structure]:
    """Read what `save_equalizer` wrote: `Equalizer(*load_equalizer(path))` is ready for a stream."""
    stored = _StoredEqualizer.read(path)
    try:
        interference = None if stored.interference is None else _table("interference", stored.interference)
        states = States(
            _table("levels", stored.levels), stored.noise_variance, stored.modulation, interference
        )
        structure = Structure(stored.order, stored.delay, stored.feedback, stored.tracking)
        structure.sizes(states)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return states, structure


def _table(name: str, rows: list[list[float]]) -> Samples:
    widths = set(map(len, rows))
    if widths not in ({1}, {2}):
        raise InputError(f"{name}: every row must be [value], or every row [re, im]")
    return np.array(rows).view(complex if widths == {2} else float)[:, 0]
