"""S-parameters from a Touchstone file."""

import io
import re
import warnings
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

import numpy as np
from skrf.io.touchstone import Touchstone
from skrf.network import renormalize_s

from edgebf.antenna.columns import name_families, out_of_order
from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.base.files import read_text

LIMIT_MIB = 128
REFERENCE_OHM = 50
_SAME_FREQUENCY = 1e-6
# The words of an option line, which may come in any order or be left out: each one's pattern and default.
_OPTIONS = (("[kmg]?hz", "ghz"), ("[syzgh]", "s"), ("db|ma|ri", "ma"))
_OPTION_LINE = re.compile(r"\[version\]|#[\s,]*(?:(?:[kmg]?hz|[syzghr]|db|ma|ri)(?:[\s,]|$)|$)")
_REAL = r"\d+\.?\d*(?:e[-+]?\d+)?"
_IMPEDANCE = re.compile(rf"\(?[-+]?{_REAL}(?:[-+]{_REAL}j)?\)?")
# Comments that hold data: HFSS's port impedances and propagation constants, and the lines they wrap onto.
_DATA_COMMENT = re.compile(r"!\s*+(?:port impedance|gamma)?[-+.,e\d\s!]*$")
# HFSS writes "! Port[2] = 10:1", and CST "! Touchstone port 2 = CST MWS port 10 ("a label")".
_PORT_NAME = re.compile(
    r'^[ \t]*![ \t]*(?:port ?\[\d+\]|touchstone port \d+) ?= ?(.{0,200}?)(?: \(".*)?\s*?$',
    re.MULTILINE | re.IGNORECASE,
)
_ONE_WAY = 0.03  # a transmission this far below its reverse was not measured,
_FAINT = 0.003  # unless both are as weak as an analyser's noise


def read_scattering(
    path: Path, elements: int, frequency_hz: float, each: int = 1, more: bool = True
) -> Phasors:
    """The S matrix of all the file's ports at a frequency, referred to 50 ohm.

    The first so many ports are the `elements`', of which `each` has one or two. There may be `more`.
    """
    network = _parse(path, read_text(path, LIMIT_MIB), elements, each, more)
    hertz = network.f
    if not (np.isfinite(hertz).all() and (np.diff(hertz) > 0).all()):
        raise InputError(f"{path}: the frequencies do not rise, or some have too few or too many numbers")
    if not hertz[0] * (1 - _SAME_FREQUENCY) <= frequency_hz <= hertz[-1] * (1 + _SAME_FREQUENCY):
        raise InputError(
            f"{path}: does not cover frequency_hz, {frequency_hz / 1e9:g} GHz: it runs from "
            f"{hertz[0] / 1e9:g} to {hertz[-1] / 1e9:g} GHz"
        )
    below, share = divmod(float(np.interp(frequency_hz, hertz, np.arange(len(hertz)))), 1)
    rows = [int(below), int(below) + (share > 0)]
    pair = _at_50_ohm(path, network, rows)
    if not (np.abs(pair) <= 1.05).all():
        raise InputError(
            f"{path}: an S-parameter at the carrier is above 1 or not a number, which no antenna gives; "
            "check the format (DB, MA or RI) on the # line"
        )
    for row in rows:
        _refuse_unmeasured(path, network.s, row, elements)
    # Interpolate magnitude and phase apart: a delay turns the phase, and a chord would lose magnitude.
    magnitude = (1 - share) * np.abs(pair[0]) + share * np.abs(pair[1])
    phase = np.angle(pair[0]) + share * np.angle(pair[1] * pair[0].conj())
    return np.asarray(magnitude * np.exp(1j * phase))


def _refuse_unmeasured(path: Path, scattering: Phasors, row: int, elements: int) -> None:
    """An analyser that drives only one port, such as a NanoVNA, saves zeros for the other's parameters."""
    advice = "drive every port in turn, or copy each value from its mirror image"
    size = np.abs(scattering[row])
    # Antennas are reciprocal. Of the ports after the elements', only what they receive is used.
    one_way = ((size < _ONE_WAY * size.T) & (size.T > _FAINT))[:, :elements]
    if one_way.any():
        to, of = np.argwhere(one_way)[0]
        raise InputError(
            f"{path}: S({to + 1},{of + 1}) is {size[to, of]:.2g} and S({of + 1},{to + 1}) is "
            f"{size[of, to]:.2g}, so it was measured one way only; {advice}"
        )
    reflected = np.abs(scattering.diagonal(axis1=1, axis2=2)[:, :elements]).max(axis=0)
    if reflected.min() < 1e-6 and reflected.max() > _FAINT:
        port = reflected.argmin() + 1
        raise InputError(f"{path}: S({port},{port}) is zero throughout, so it was not measured; {advice}")


def _at_50_ohm(path: Path, network: Touchstone, rows: list[int]) -> Phasors:
    """The S matrices of some of the file's frequencies, renormalised from the ports' own impedances."""
    scattering, ohm = network.s[rows], np.asarray(network.z0, dtype=complex)
    if ohm.shape != network.s.shape[:2]:
        raise InputError(f"{path}: needs one impedance for each port at each frequency")
    ohm = ohm[rows]
    if not (np.isfinite(ohm) & (ohm.real >= 0) & (ohm != 0)).all():
        raise InputError(f"{path}: a port's impedance is zero, negative or not a number")
    if (ohm == REFERENCE_OHM).all() or not np.isfinite(scattering).all():
        return np.asarray(scattering)
    try:
        with warnings.catch_warnings(action="ignore"):
            waves = network.s_def or "power"
            return np.asarray(renormalize_s(scattering, ohm, REFERENCE_OHM, s_def=waves, s_def_old=waves))
    except np.linalg.LinAlgError:
        raise InputError(f"{path}: cannot be renormalised to {REFERENCE_OHM} ohm") from None


@lru_cache(maxsize=1)  # a study builds many plants from one file, which can take seconds to parse
def _parse(path: Path, content: str, elements: int, each: int, more: bool) -> Touchstone:
    text, references = _plain(path, content)
    counts = re.findall(r"^\[number of ports\]\s*(\d{1,18})", text, re.MULTILINE)
    counts = counts or re.findall(r"\.[szy](\d{1,18})p$", path.name.lower())
    if len(set(counts)) != 1:
        raise InputError(f"{path}: the port count is unknown; name the file .s{elements}p")
    ports = int(counts[0])
    if ports < elements or (ports > elements and not more):
        wanted = f"{elements} elements" + "; if they have two ports, set array.ports to 2" * (
            ports == 2 * elements
        )
        if each > 1:
            wanted = (
                f"{elements}; number them element by element, so that ports 1 and 2 are the first element's"
            )
        raise InputError(f"{path}: has {ports} ports, but the array has {wanted}")
    _refuse_another_order(path, content, elements)
    too_few = f"each frequency needs {ports} x {ports} pairs of numbers"
    if ports**2 > len(text):
        raise InputError(f"{path}: {too_few}")
    # Not skrf.Network, which first tries to unpickle whatever it is given.
    stream = io.StringIO(text)
    stream.name = f"array.s{ports}p"
    try:
        with warnings.catch_warnings(action="ignore"):
            network = Touchstone(stream)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = str(error).strip()[:120]
        if "shape" in cause or "size" in cause:
            cause = too_few
        raise InputError(f"{path}: not a Touchstone file of {ports} ports: {cause}") from None
    if not len(network.f):
        raise InputError(f"{path}: holds no data")
    if network.parameter not in ("s", "z"):  # scikit-rf scales version 1's others as if they were impedances
        raise InputError(f"{path}: holds {network.parameter.upper()}-parameters; export S or Z")
    if (network.port_modes != "S").any():
        raise InputError(f"{path}: holds mixed-mode parameters; export one single-ended port an element")
    if network.s_flat.shape[1] not in (ports**2, ports * (ports + 1) // 2):
        raise InputError(f"{path}: {too_few}")
    if network.frequency_nb not in (None, len(network.f)):
        raise InputError(f"{path}: states {network.frequency_nb} frequencies, but holds {len(network.f)}")
    own_impedances = network.has_hfss_port_impedances or len(set(references)) > 1
    if network.parameter == "z" and own_impedances and "[version]" not in text:
        raise InputError(f"{path}: it is unclear which impedances its Z-parameters are divided by; export S")
    if len(references) > 1:  # version 1.1 gives each port its own
        if len(references) != ports or "[version]" in text or network.has_hfss_port_impedances:
            raise InputError(f"{path}: the option line's {len(references)} impedances do not fit the ports")
        network.z0 = np.tile(references, (len(network.f), 1))
    return network


def _refuse_another_order(path: Path, content: str, elements: int) -> None:
    """A solver may sort its ports' names as text, so that port 10 comes before port 2."""
    names = [name.strip() for name in _PORT_NAME.findall(content)]
    row = out_of_order(names)
    # If just as many ports as there are elements have names of one kind, those are the elements'.
    whole = [family for family in name_families(names) if len(family) == elements > 1]
    if row is None and whole and not any(family[-1] < elements for family in whole):
        row = whole[0][-1]
    if row is not None:
        raise InputError(
            f"{path}: port {row + 1} is named {names[row]!r}, but the elements' ports must come first and "
            "in their order; export them so or, if they are, delete the comments that name the ports"
        )


def _plain(path: Path, text: str) -> tuple[str, list[complex]]:
    """The file as scikit-rf reads it rightly: no title or remarks, a full option line and decimal points.

    Also the option line's reference impedances, of which the text keeps only the first.
    """
    lines = [line.replace(";", " ").strip() for line in text.lower().splitlines()]
    lines = [line if _DATA_COMMENT.match(line) else line.partition("!")[0].strip() or "!" for line in lines]
    start = next((n for n, line in enumerate(lines) if _OPTION_LINE.match(line)), None)
    if start is None:
        raise InputError(f"{path}: has no option line, such as '# GHz S MA R 50'")
    body = "\n".join(line for line in lines[start:] if line != "!") + "\n"
    head, begins, rest = body.partition("[begin information]")
    body = head + rest.partition("[end information]")[2] if begins else body
    # Instruments write their locale's decimal comma; a spreadsheet puts commas between the numbers.
    between = "," in body and re.search(r"\.\d*(?:e[+-]?\d+)?,|,[+-]?\d*[,.]|, |,$", body, re.MULTILINE)
    body = body.replace(",", " " if between else ".")
    body = re.sub(r"^!\s*", "! ", body, flags=re.MULTILINE)
    references: list[complex] = []
    if line := re.search(r"^#(.*)", body, re.MULTILINE):
        options, references = _full_options(path, line[1])
        body = body[: line.start()] + options + body[line.end() :]
    if re.search(r"^\[matrix format\]\s*(lower|upper)", body, re.MULTILINE):
        # Half a matrix has no order, and scikit-rf leaves values uninitialised if it transposes one.
        body = re.sub(r"^\[two-port data order\].*", "", body, flags=re.MULTILINE)
        body = body.replace("[matrix format]", "[two-port data order] 12_21\n[matrix format]")
    waves = re.search(r"S-parameter uses the \w+ definition", text)
    return f"! {waves[0]}\n{body}" if waves else body, references


def _full_options(path: Path, line: str) -> tuple[str, list[complex]]:
    """An option line with every word, in the usual order, which is the only one that scikit-rf reads."""
    words, chosen = line.split(), []
    for pattern, default in _OPTIONS:
        found = [word for word in words if re.fullmatch(pattern, word)]
        words = [word for word in words if word not in found[:1]]
        chosen.append(found[0] if found else default)
    if words[:1] not in ([], ["r"]):
        raise InputError(f"{path}: the option line has the unknown word {words[0][:20]!r}")
    ohms = list(takewhile(_IMPEDANCE.fullmatch, words[1:]))  # a unit may follow
    if words[1:] and not ohms:
        raise InputError(f"{path}: the option line's impedance, {words[1][:20]!r}, is not a number")
    return f"# {' '.join(chosen)} r {ohms[0] if ohms else REFERENCE_OHM}", [
        complex(ohm.strip("()")) for ohm in ohms
    ]
