"""BPSK and QPSK symbols of unit power, their bits, and runs of them as indices."""

import cmath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.errors import InputError
from edgebf.base.ranges import check_choice
from edgebf.base.recording import finite_samples

Samples = NDArray[Any]  # real or complex
Digits = NDArray[np.int64]
ALPHABETS: dict[str, Samples] = {
    "bpsk": np.array([1.0, -1.0]),
    "qpsk": np.array([1 + 1j, -1 + 1j, 1 - 1j, -1 - 1j]) / np.sqrt(2),
}
MOST_STATES = 1 << 16


def bits_of(modulation: str) -> int:
    """How many bits a symbol carries."""
    return len(ALPHABETS[check_choice("modulation", modulation, ALPHABETS)]).bit_length() - 1


def digits_of(symbols: ArrayLike, modulation: str, name: str = "training") -> Digits:
    """Each symbol's place in the alphabet. The symbols may have any common scale."""
    values, alphabet = finite_samples(name, symbols).astype(complex), ALPHABETS[modulation]
    digits = (values.real < 0) + (2 * (values.imag < 0) if modulation == "qpsk" else 0)
    scale = np.abs(values[:1])
    wrong = np.abs(values - scale * alphabet[digits]) >= 0.02 * scale
    if wrong.any():
        place = int(wrong.argmax())
        expected = "+-1" if modulation == "bpsk" else "+-1+-1j"
        shown = values[place] if values[place].imag else values[place].real
        raise InputError(
            f"{name}: symbol {place} (counting from 0) is {shown:g}, "
            f"but {modulation.upper()} symbols are {expected} at one common scale"
        )
    return np.asarray(digits, np.int64)


def digit_bits(digits: Digits, bits: int) -> NDArray[np.uint8]:
    """The bits that symbols carry, one row a symbol."""
    return (digits[:, None] >> np.arange(bits) & 1).astype(np.uint8)


def run_indices(digits: Digits, taps: int, bits: int) -> Digits:
    """The level that each sample has, from the first whose `taps` symbols are all given."""
    count = max(len(digits) - taps + 1, 0)
    indices = np.zeros(count, np.int64)
    for age in range(taps):
        indices |= digits[taps - 1 - age :][:count] << bits * age
    return indices


def most_taps(modulation: str) -> int:
    """The longest channel whose levels are within the limit."""
    return (MOST_STATES.bit_length() - 1) // bits_of(modulation)


def all_runs(modulation: str, taps: int, name: str = "channel") -> Samples:
    """Every run of symbols in the order of the levels: shape (levels, taps), newest symbol first."""
    bits, most = bits_of(modulation), most_taps(modulation)
    if not 1 <= taps <= most:
        count = f", which give {1 << bits * taps:,} states or more" if 0 < taps < 32 else ""
        raise InputError(
            f"{name}: {taps} taps{count}; the limit is {MOST_STATES:,} states, "
            f"so keep the strongest stretch of 1 to {most} taps for {modulation.upper()}"
        )
    digits: Digits = np.arange(1 << bits * taps)[:, None] >> bits * np.arange(taps) & (1 << bits) - 1
    return ALPHABETS[modulation.lower()][digits]


def parse_number(word: str, source: str) -> complex:
    """A finite real or complex number as people type it: 0.5, -1e-3, 0.3+0.2j, (1-2i)."""
    text = word.lower().replace("\N{MINUS SIGN}", "-").replace(" ", "").replace("i", "j")
    try:
        value = complex(text)
    except ValueError:
        value = complex("nan")
    # Brackets round a real number may be a spreadsheet's minus sign.
    if not cmath.isfinite(value) or ("(" in text and "j" not in text):
        raise InputError(f"{source}: {word.strip()[:40]!r} is not a finite number such as -1 or 0.3+0.2j")
    return value
