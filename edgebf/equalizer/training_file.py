"""A training sequence from a file: bits or symbols, as text or as .npy."""

import re
from pathlib import Path

import numpy as np

from edgebf.equalizer.recording import open_recording
from edgebf.equalizer.symbols import ALPHABETS, Samples, bits_of, digits_of, parse_number
from edgebf.firmware_model.errors import InputError
from edgebf.firmware_model.files import read_text

LIMIT_MIB = 16
MOST_VALUES = 1 << 22
_TITLE = re.compile(r"\W*[^\W\d]{2}|\W*[^\W\dij]")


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
        raise InputError(f"{path}: a training sequence must hold from 1 to {MOST_VALUES:,} values")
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
    values: list[complex] = []
    rows, widths = 0, set()
    for number, line in enumerate(read_text(path, LIMIT_MIB).splitlines(), 1):
        words = re.findall(r'[^\s,;"]+', line.partition("#")[0])
        if not values and any(
            _TITLE.match(word) and not word.lower().startswith(("nan", "inf")) for word in words
        ):
            continue
        for word in words:
            if not word.strip("01"):
                values += map(int, word)
            else:
                values.append(parse_number(word, f"{path}: line {number}"))
        rows += bool(words)
        widths.add(len(words))
    # "1,0" on each line is two bits, or one symbol with a decimal comma.
    if rows > 1 and widths - {0} == {2} and not any(values[1::2]):
        raise InputError(
            f"{path}: every second value is 0, as with decimal commas; write 1 and -1, or use points"
        )
    return np.array(values, complex)
