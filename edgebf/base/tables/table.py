"""A table that has been read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import note

_MOST_NAMED = 40


@dataclass(frozen=True)
class Table:
    """The columns that were found, by their `Column.name`."""

    source: str
    numbers: dict[str, Reals]
    texts: dict[str, list[str]]
    units: dict[str, str | None]  # None where the header gives no unit
    headings: dict[str, str]  # as written
    lines: NDArray[np.int64]  # each row's line in the file
    separator: str
    unused: Sequence[str] = ()  # the headings of the other columns

    @classmethod
    def of(
        cls, source: str, columns: Mapping[str, tuple[Reals, str | None]], lines: NDArray[np.int64]
    ) -> "Table":
        """Columns of numbers, each with its unit, from a file that is not a table."""
        numbers = {name: values for name, (values, _) in columns.items()}
        units = {name: unit for name, (_, unit) in columns.items()}
        return cls(source, numbers, {}, units, {name: name for name in columns}, lines, " ")

    def __contains__(self, name: str) -> bool:
        return name in self.units

    def __getitem__(self, name: str) -> Reals:
        return self.numbers[name]

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, chosen: NDArray[np.intp]) -> "Table":
        """Some rows of a table of numbers."""
        return replace(
            self, numbers={name: x[chosen] for name, x in self.numbers.items()}, lines=self.lines[chosen]
        )

    def degrees(self, name: str) -> Reals:
        """A column with `ANGLE_UNITS`, which is in degrees unless its heading says radians."""
        angles = np.clip(self[name], -1e30, 1e30)
        if (
            self.units[name] is None
            and np.abs(angles).max() < 6.284
            and (np.abs(np.diff(angles)) > 5.7).any()
        ):
            raise InputError(
                f"{self.source}: {self.headings[name]!r} wraps as radians do; put rad or deg in its heading"
            )
        return np.degrees(angles) if self.units[name] == "rad" else angles

    def error(self, row: int, cause: str) -> InputError:
        """A refusal that names the file and the line of a row."""
        return InputError(f"{self.source}: line {self.lines[row]}: {cause}")


def quoted(words: Sequence[str]) -> str:
    """Headings or values from a file, for a message."""
    more = f" and {len(words) - _MOST_NAMED} more" if len(words) > _MOST_NAMED else ""
    return ", ".join(repr(" ".join(word.split())[:80]) for word in words[:_MOST_NAMED]) + more


def note_unused(source: str, headings: Sequence[str]) -> None:
    """Name the columns that had no effect."""
    if headings:
        note(f"{source}: columns not used: {quoted(headings)}")
