"""The quick way through a table whose rows are all regular. Any other table is read row by row."""

import io
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals


class Bulk(NamedTuple):
    """A table's cells, by their places in a row."""

    numbers: Reals  # (rows, width); meaningless in a column that is not of numbers
    texts: dict[int, list[str]]
    lines: NDArray[np.int64]  # each row's line, from 1 below the header


def stream_of(text: str) -> TextIO:
    """A stream that takes any line end, in a quarter of StringIO's memory."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")


def read_in_bulk(
    stream: TextIO, separator: str, width: int, numbers: set[int], texts: set[int]
) -> Bulk | None:
    """The rest of the stream at NumPy's speed, or None. The stream stays where it was.

    `numbers` and `texts` are the places of the wanted columns.
    """
    start, body = stream.tell(), stream.read().rstrip()
    stream.seek(start)
    # A comment could pass for a row. So could a repeated header, if no cell had to be a number.
    if not numbers or "#" in body:
        return None
    body = re.sub(r"\A\s*[-=]{3}[-= ]*$", lambda rule: "\n" * rule[0].count("\n"), body, flags=re.MULTILINE)
    if not body.strip():
        return None
    mark = "," if separator == ";" and "." not in body else "."
    # NumPy holds only numbers, so each distinct text gets one. An unwanted cell gives its length.
    codes: dict[str, int] = defaultdict(count().__next__)
    converters: dict[int | str, Callable[[str], Any]] = {
        place: codes.__getitem__ if place in texts else len for place in range(width) if place not in numbers
    }
    try:
        cells = np.loadtxt(
            stream_of(body.replace(mark, ".")),
            delimiter=separator.strip(" ") or None,
            converters=converters,
            comments=None,
            ndmin=2,
            quotechar='"',
        )
    except ValueError:
        return None
    lines = np.arange(body.count("\n") + 1)
    if len(lines) != len(cells):
        lines = lines[[bool(line.strip()) for line in body.split("\n")]]
    if (
        cells.shape != (len(lines), width)
        or not np.isfinite(cells).all()
        or any('"' in text for text in codes)
    ):
        return None
    known = np.array([text.strip().replace(".", mark) for text in codes], object)
    return Bulk(cells, {place: known[cells[:, place].astype(int)].tolist() for place in texts}, lines + 1)
