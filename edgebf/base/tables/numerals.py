"""Numbers in a table's cells, with a decimal point or a decimal comma but never a guess between them."""

import math
import re
from collections.abc import Sequence

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError

_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:[, '’]\d{3})+(?:\.\d*)?"),  # noqa: RUF001
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[. '’]\d{3})+(?:,\d*)?"),  # noqa: RUF001
}
_MAYBE_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*")
_TYPOGRAPHY = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
)


class Numerals:
    """Reads one file's cells, and remembers which decimal marks they used."""

    def __init__(self, source: str, separator: str) -> None:
        self._source = source
        self._first_use: dict[str, str] = {}
        # Semicolons between cells are the sign of a locale with decimal commas.
        self._comma_is_decimal = separator == ";"

    def read(self, cells: Sequence[str], lines: Sequence[int], heading: str) -> Reals:
        """The finite values of some cells of one column."""
        joined = "\0".join(cells)
        marks = [mark for mark in ".," if mark in joined]
        if len(marks) < 2 and "_" not in joined and all(mark in self._first_use for mark in marks):
            try:  # the bulk of a large file: one mark, which has been seen before
                plain = [cell.replace(",", ".") for cell in cells] if marks == [","] else cells
                values = np.array(plain, dtype=np.float64)
                if np.isfinite(values).all() and (marks != [","] or self._comma_is_decimal):
                    return values
            except ValueError:
                pass
        return np.array(
            [self._read_one(cell, line, heading) for cell, line in zip(cells, lines, strict=True)]
        )

    def _read_one(self, cell: str, line: int, heading: str) -> float:
        text = cell.translate(_TYPOGRAPHY).strip()
        mark = "," if text.rfind(",") > text.rfind(".") else "."
        if text.count(mark) > 1:  # a mark that stands twice can only part thousands
            mark = "." if mark == "," else ","
        if _GROUPED[mark].fullmatch(text):
            text = re.sub(rf"[^\d{mark}+-]", "", text)
        try:
            value = math.nan if "_" in text else float(text.replace(mark, "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            cause = f"{cell.strip()[:40]!r} is not a finite number" if text else "the cell is empty"
            raise InputError(f"{self._source}: line {line}: {heading}: {cause}")
        if mark in text and mark not in self._first_use:
            self._first_use[mark] = f"line {line}: {heading}: {cell.strip()[:40]!r}"
        if mark == "," and not _MAYBE_THOUSANDS.fullmatch(cell):
            self._comma_is_decimal = True
        return value

    def check(self) -> None:
        """Refuse a file whose commas or points may separate thousands."""
        comma, point = self._first_use.get(","), self._first_use.get(".")
        if comma and (point or not self._comma_is_decimal):
            cause = f" beside {point}; use one decimal mark" if point else "; use a decimal point"
            raise InputError(f"{self._source}: {comma} is ambiguous{cause} and no thousands separators")
