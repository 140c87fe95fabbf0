"""A training sequence from a file: bits or symbols, as text or as .npy."""

import re
from pathlib import Path

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.base.recording import open_recording
from edgebf.equalizer.symbols import ALPHABETS, Samples, bits_of, digits_of, parse_number

LIMIT_MIB = 16
MOST_VALUES = 1 << 22
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)[^\r\n]*")  # but not a spreadsheet's error
_WORD = re.compile(r'[^\s,;"]+')
_TITLE = re.compile(r"(?!#|[+-]?(nan|inf|n/?a|null|none)$)\W*([^\W\d]{2}|[^\W\dij])", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?[\d.]+")


def read_training(path: str | Path, modulation: str | None = None) -> tuple[Samples, str]:
    """The symbols, and their modulation: unless it is given, QPSK if they are complex and else BPSK.

    Values are bits (0 is sent as plus) or symbols. For QPSK, real values pair up as I then Q.
    """
    path = Path(path)
    if path.suffix.lower() == ".npy":
        stored = open_recording(path)
        values = stored.read(0, MOST_VALUES + 1)
    else:
        values = _read_text(path)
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


def _read_text(path: Path) -> Samples:
    """Values between blanks, commas or semicolons, or strings of bits. Titles and comments are skipped."""
    text = _COMMENT.sub("", read_text(path, LIMIT_MIB))
    lines = [(number, _WORD.findall(line)) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, words) for number, words in lines if words]
    first = next((k for k, (_, words) in enumerate(lines) if not any(map(_TITLE.match, words))), len(lines))
    # A line with a number in it, just above the values, may be a spoilt value rather than a heading.
    while first and any(_NUMBER.fullmatch(word) for word in lines[first - 1][1]):
        first -= 1
    values: list[complex] = []
    for number, words in lines[first:]:
        for word in words:
            if not word.strip("01"):
                values += map(int, word)
            else:
                values.append(parse_number(word, f"{path}: line {number}"))
    # "1,0" on each line is two bits, or one symbol with a decimal comma.
    if len(values) > 2 and all(len(words) == 2 for _, words in lines[first:]) and not any(values[1::2]):
        raise InputError(
            f"{path}: every second value is 0, as with decimal commas; write 1 and -1, or use points"
        )
    return np.array(values, complex)
