"""A training sequence from a file: bits or symbols, as text or as .npy."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.recording import iq_columns, open_recording
from edgebf.base.tables import Column, Table, has_header, headings_of, naming_format, note_unused, parse_table
from edgebf.equalizer.symbols import ALPHABETS, Samples, bits_of, digits_of, parse_number

LIMIT_MIB = 16
MOST_VALUES = 1 << 22
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)[^\r\n]*")  # but not a spreadsheet's error
_WORD = re.compile(r'[^\s,;"]+')
# A word of a title starts with letters, but is no imaginary unit and no spelling of a missing value.
_TITLE = re.compile(r"(?!#|[+-]?(nan|inf|n/?a|null|none)$)\W*([^\W\d]{2}|[^\W\dij])", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?[\d.]+")
_EMPTY_CELL = re.compile(r'^[,;]|[,;] *[,;]|\S\t *\t|""')
_ONLY_SEPARATORS = re.compile(r'[ "]*[,;\t][\s,;"]*')
_I_AND_Q = iq_columns()
_SYMBOL = [Column("symbol", ("bit",), text=True)]
_MISSING = "a cell is empty, and may be a missing symbol; fill it in or delete it"

_Row = tuple[int, list[str]]  # a line's number, and its words


def read_training(path: str | Path, modulation: str | None = None) -> tuple[Samples, str]:
    """The symbols, and their modulation: unless it is given, QPSK if they are complex and else BPSK.

    Values are bits (0 is sent as plus) or symbols. For QPSK, real values pair up as I then Q.
    Two columns headed I and Q are one complex symbol a row.

    The file is .npy or text, with up to 2**22 values in reading order, or a table with a `symbol` column. Two
    columns with no header need `modulation`. An empty cell, or an empty line within one column, is refused.
    """
    path = Path(path)
    if path.suffix.lower() == ".npy":
        stored = open_recording(path)
        values = stored.read(0, MOST_VALUES + 1)
    else:
        with naming_format(path):
            values = _read_text(path, modulation)
    if not 0 < len(values) <= MOST_VALUES:
        cause = f"more than the limit of {MOST_VALUES:,} values" if len(values) else "no bits or symbols"
        raise InputError(f"{path}: holds {cause}")
    is_complex = bool(values.imag.any())
    modulation = (modulation or ("qpsk" if is_complex else "bpsk")).lower()
    if np.isin(values, (0, 1)).all():
        values = 1 - 2.0 * values.real
    if bits_of(modulation) == 2 and not is_complex:
        if len(values) % 2:
            raise InputError(f"{path}: {len(values)} values, but QPSK takes them in pairs")
        values = values.real[::2] + 1j * values.real[1::2]
    return ALPHABETS[modulation][digits_of(values, modulation, str(path))], modulation


def _read_text(path: Path, modulation: str | None) -> Samples:
    text = read_text(path, LIMIT_MIB)
    if has_header(text, _I_AND_Q):
        return _from_i_and_q(_named_columns(text, str(path), _I_AND_Q))
    if has_header(text, _SYMBOL) and _is_table(text):
        table = _named_columns(text, str(path), _SYMBOL)
        cells = zip(table.lines, table.texts["symbol"], strict=True)
        return np.array([parse_number(cell, f"{path}: line {number}") for number, cell in cells])
    return _in_reading_order(text, path, modulation)


def _is_table(text: str) -> bool:
    """Whether `symbol` heads one of several columns, and is not a word of a title."""
    headings = headings_of(text, "", _SYMBOL)
    return len(headings) > 1 and not any(map(_NUMBER.search, headings)) and bool(re.search("[,;\t]", text))


def _in_reading_order(text: str, path: Path, modulation: str | None) -> Samples:
    """Values between blanks, commas or semicolons, or strings of bits. Titles and comments are skipped."""
    lines = text.splitlines()
    rows = [(number, _WORD.findall(_COMMENT.sub("", line))) for number, line in enumerate(lines, 1)]
    rows = [(number, words) for number, words in rows if words]
    first = next((k for k, (_, words) in enumerate(rows) if not any(map(_TITLE.match, words))), len(rows))
    # A line with a number in it, just above the values, may be a spoilt value rather than a heading.
    while first and any(_NUMBER.fullmatch(word) for word in rows[first - 1][1]):
        first -= 1
    header, rows = rows[first - 1] if first else None, rows[first:]
    values: list[complex] = []
    for number, words in rows:
        for word in words:
            if not word.strip("01"):
                values += map(int, word)
            else:
                values.append(parse_number(word, f"{path}: line {number}"))
    if rows and (faulty := _line_with_empty_cell(lines, rows, header)):
        raise InputError(f"{path}: line {faulty}: {_MISSING}")
    if len(values) > 2 and len(values) == 2 * len(rows) and all(len(words) == 2 for _, words in rows):
        # "1,0" on each line is two bits, or one symbol with a decimal comma.
        if not any(values[1::2]):
            raise InputError(
                f"{path}: every second value is 0, as with decimal commas; write 1 and -1, or use points"
            )
        if modulation is None and len(rows) > 2 and not np.imag(values).any():
            raise InputError(
                f"{path}: two columns may be I and Q, or two symbols; head them I,Q or give the modulation"
            )
    return np.array(values, complex)


def _named_columns(text: str, source: str, columns: list[Column]) -> Table:
    table, lines = parse_table(text, source, columns), text.splitlines()
    for number in sorted(set(range(table.lines[0], table.lines[-1])) - set(table.lines.tolist())):
        if _ONLY_SEPARATORS.fullmatch(lines[number - 1]):
            raise InputError(f"{source}: line {number}: {_MISSING}")
    note_unused(source, table.unused)
    return table


def _from_i_and_q(table: Table) -> Samples:
    pairs = np.column_stack([table["I"], table["Q"]])
    i, q = (1 - 2 * pairs if np.isin(pairs, (0, 1)).all() and pairs[:, 1].any() else pairs).T
    return np.asarray(i + 1j * q)


def _line_with_empty_cell(lines: list[str], rows: list[_Row], header: _Row | None) -> int | None:
    """The first line that lacks a value before the last one."""
    widths = Counter(len(words) for _, words in rows[:-1])
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    regular = len(rows) - 1 - widths[usual] <= max(1, len(rows) // 10)
    # In one column an empty cell is an empty line, unless every row has one after it.
    one_column = usual == 1 and all(len(words[0]) == 1 or words[0].strip("01") for _, words in rows)
    spaced = all(later[0] - earlier[0] > 1 for earlier, later in pairwise(rows)) and len(rows) > 2
    width_of = {number: len(words) for number, words in rows}
    start = header[0] + 1 if header and len(header[1]) == usual == 1 else rows[0][0]
    for number in range(start, rows[-1][0] + 1):
        line = _COMMENT.sub("", lines[number - 1]).strip(" ")
        if number not in width_of:
            if line or (one_column and not spaced and not lines[number - 1].strip()):
                return number
        elif _EMPTY_CELL.search(line.rstrip(',;\t "')) or (
            regular and width_of[number] < usual and number < rows[-1][0]
        ):
            return number
    return None
