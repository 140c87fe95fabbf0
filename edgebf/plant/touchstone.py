"""Coupling from a Touchstone file."""

import io
import re
import warnings
from functools import lru_cache
from pathlib import Path

import numpy as np
from skrf.io.touchstone import Touchstone

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.base.files import read_text

LIMIT_MIB = 128
_SAME_FREQUENCY = 1e-6


def read_coupling(path: Path, elements: int, frequency_hz: float) -> Phasors:
    """I + S at the carrier: each port's voltage is its incident wave plus what comes back out of it."""
    network = _parse(path, read_text(path, LIMIT_MIB), elements)
    hertz, scattering = network.f, network.s
    if not (np.isfinite(hertz).all() and (np.diff(hertz) > 0).all()):
        raise InputError(f"{path}: the frequencies do not rise, or some have too few or too many numbers")
    if not hertz[0] * (1 - _SAME_FREQUENCY) <= frequency_hz <= hertz[-1] * (1 + _SAME_FREQUENCY):
        raise InputError(
            f"{path}: does not cover frequency_hz, {frequency_hz / 1e9:g} GHz: it runs from "
            f"{hertz[0] / 1e9:g} to {hertz[-1] / 1e9:g} GHz"
        )
    below, share = divmod(float(np.interp(frequency_hz, hertz, np.arange(len(hertz)))), 1)
    pair = scattering[[int(below), int(below) + (share > 0)]]
    if not (np.abs(pair) <= 1.05).all():
        raise InputError(
            f"{path}: an S-parameter at the carrier is above 1 or not a number, which no antenna gives; "
            "check the format (DB, MA or RI) on the # line"
        )
    # Magnitude and phase apart: a delay turns the phase, and a straight line would cut the corner.
    magnitude = (1 - share) * np.abs(pair[0]) + share * np.abs(pair[1])
    phase = np.angle(pair[0]) + share * np.angle(pair[1] * pair[0].conj())
    return np.asarray(np.eye(elements) + magnitude * np.exp(1j * phase))


@lru_cache(maxsize=1)  # a study builds many plants from one file, which can take seconds to parse
def _parse(path: Path, content: str, elements: int) -> Touchstone:
    # Not skrf.Network, which first tries to unpickle whatever it is given.
    text = _plain(path, content)
    counts = re.findall(r"^\[number of ports\]\s*(\d{1,18})", text, re.IGNORECASE | re.MULTILINE)
    counts = counts or re.findall(r"\.[szy](\d{1,18})p$", path.name.lower())
    if not counts:
        raise InputError(f"{path}: the port count is unknown; name the file .s{elements}p")
    for ports in map(int, counts):
        if ports != elements:
            raise InputError(f"{path}: has {ports} ports, but the array has {elements} elements")
    stream = io.StringIO(text)
    stream.name = f"array.s{elements}p"
    try:
        with warnings.catch_warnings(action="ignore"):
            network = Touchstone(stream)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = str(error).strip()[:120]
        if "shape" in cause or "size" in cause:
            cause = f"each frequency needs {elements} x {elements} pairs of numbers"
        raise InputError(f"{path}: not a Touchstone file of {elements} ports: {cause}") from None
    if not len(network.f):
        raise InputError(f"{path}: holds no data")
    if network.parameter not in ("s", "z"):  # scikit-rf scales version 1's others as if they were impedances
        raise InputError(f"{path}: holds {network.parameter.upper()}-parameters; export S or Z")
    if network.s_flat.shape[1] not in (elements**2, elements * (elements + 1) // 2):
        raise InputError(f"{path}: each frequency needs {elements} x {elements} pairs of numbers")
    return network


def _plain(path: Path, text: str) -> str:
    """The file without comments or a title, and with spaces between numbers that have decimal points."""
    lines = [line.partition("!")[0].replace(";", " ").strip() for line in text.splitlines()]
    starts = (n for n, line in enumerate(lines) if re.match(r"(?i)\[version\]|#[\s,]*([kmg]?hz\b|$)", line))
    if (start := next(starts, None)) is None:
        raise InputError(f"{path}: has no option line, such as '# GHz S MA R 50'")
    body = "\n".join(lines[start:]) + "\n"
    # Instruments write their locale's decimal comma; a spreadsheet puts commas between the numbers.
    between = re.search(r"\.\d*(?:[eE][+-]?\d+)?,|,[+-]?\d*[,.]|, |,$", body, re.MULTILINE)
    return body.replace(",", " " if between else ".")
