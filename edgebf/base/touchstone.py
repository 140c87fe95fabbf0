"""Touchstone files as instruments save them: one file, a power sweep, or a folder of two-ports."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.files import MIB, read_text
from edgebf.base.tables import Table

if TYPE_CHECKING:
    from skrf.io.touchstone import Touchstone

LIMIT_MIB = 128  # of a file, or of a folder's files together
MOST_FILES = 4096
REFERENCE_OHM = 50
SAME_FREQUENCY = 1e-6
# The words of an option line, which may come in any order or be left out: each one's pattern and default.
_OPTIONS = (("[kmg]?hz|dbm", "ghz"), ("[syzgh]", "s"), ("db|ma|ri", "ma"))
_OPTION_LINE = re.compile(r"\[version\]|#[\s,]*(?:(?:[kmg]?hz|dbm|[syzghr]|db|ma|ri)(?:[\s,]|$)|$)")
_REAL = r"\d+\.?\d*(?:e[-+]?\d+)?"
_IMPEDANCE = re.compile(rf"\(?[-+]?{_REAL}(?:[-+]{_REAL}j)?\)?")
# Comments that hold data: HFSS's port impedances and propagation constants, and the lines they wrap onto.
_DATA_COMMENT = re.compile(r"!\s*+(?:port impedance|gamma)?[-+.,e\d\s!]*$")
_POWER_SWEEP = re.compile(r"(?:^|\r)[ \t]*#[^!\r\n]*\bdbm\b", re.MULTILINE | re.IGNORECASE)
_NOISE_COLUMNS = 5
_NUMBER_IN_NAME = re.compile(r"([a-z]*)[ _=]?(-?)(\d+(?:[.,]\d+)?)")


def parse_touchstone(
    path: Path, content: str, check_ports: Callable[[int], None], expected: int, over_power: bool = False
) -> "Touchstone":
    """A file whose first column rises: frequency in Hz or, if `over_power`, the input in dBm.

    `check_ports` may refuse the port count before the data are parsed. `expected` is the count to advise.
    """
    from skrf.io.touchstone import Touchstone  # slow to import

    text, references = _plain(path, content)
    if _POWER_SWEEP.search(text) and not over_power:
        raise InputError(f"{path}: is a sweep of power, but a sweep of frequency is needed")
    text = text.replace("# dbm", "# hz", 1)
    counts = re.findall(r"^\[number of ports\]\s*(\d{1,18})", text, re.MULTILINE)
    counts = counts or re.findall(r"\.[szy](\d{1,18})p$", path.name.lower())
    if len(set(counts)) != 1:
        raise InputError(f"{path}: the port count is unknown; name the file .s{expected}p")
    check_ports(ports := int(counts[0]))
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
    # In a two-port file, scikit-rf takes everything after a fall for noise parameters.
    fell = network.noise is not None and network.noise.shape[1] != _NOISE_COLUMNS
    if fell or not (np.isfinite(network.f).all() and (np.diff(network.f) > 0).all()):
        swept = "powers" if over_power else "frequencies"
        raise InputError(f"{path}: the {swept} do not rise, or some have too few or too many numbers")
    return network


def _transmission(path: Path, content: str, over_power: bool = False) -> tuple[Reals, Phasors]:
    """A two-port's first column, and its S21."""

    def check_ports(ports: int) -> None:
        if ports != 2:
            raise InputError(f"{path}: has {ports} ports, but S21 of a two-port file is needed")

    network = parse_touchstone(path, content, check_ports, 2, over_power)
    through = network.s[:, 1, 0]
    if not (np.abs(through) < 1e10).all():
        raise InputError(f"{path}: S21 is out of range; check the format (DB, MA or RI) on the # line")
    if not through.any():
        raise InputError(f"{path}: S21 is zero throughout; drive the device from the analyser's port 1")
    return network.f, through


def is_touchstone(path: Path) -> bool:
    """Whether the name ends as a Touchstone file's does."""
    return bool(re.fullmatch(r"\.(s\d+p|ts)", path.suffix.lower()))


def read_power_sweep(path: Path) -> Table:
    """A network analyser's sweep of power, as the columns `input`, `gain` and `phase`."""
    content = read_text(path, LIMIT_MIB)
    if not _POWER_SWEEP.search(content):
        raise InputError(
            f"{path}: is not a sweep of power, which an amplifier's curve needs; its option line would be "
            "like '# dBm S DB R 50'"
        )
    input_dbm, through = _transmission(path, content, over_power=True)
    rows = [n for n, line in enumerate(content.splitlines(), 1) if re.match(r"\s*[-+.,]*\d", line)]
    # Title lines may start with a number too, and a row may be wrapped over several lines.
    lines = np.array(rows[:: max(len(rows) // len(through), 1)][-len(through) :])
    gain_db = 20 * np.log10(np.maximum(np.abs(through), 1e-15))
    columns = {"input": (input_dbm, "dBm"), "gain": (gain_db, "dB"), "phase": (np.angle(through), "rad")}
    return Table.of(str(path), columns, lines)


@dataclass(frozen=True)
class TwoPorts:
    """A folder's `.s2p` files, in the order of the numbers in their names."""

    names: list[str]
    numbers: Reals  # (files, K): those numbers that differ between the names
    labels: list[str]  # the word before each of the K numbers, in lower case
    hertz: Reals  # (F,)
    gains: Phasors  # (files, F): S21


def read_two_ports(folder: Path) -> TwoPorts:
    """One file for each channel or each state, all swept over the same frequencies."""
    try:
        paths = [path for path in folder.iterdir() if is_touchstone(path) and not path.name.startswith(".")]
        size = sum(path.stat().st_size for path in paths)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    if not 2 <= len(paths) <= MOST_FILES or size > LIMIT_MIB * MIB:
        raise InputError(
            f"{folder}: has {len(paths)} Touchstone files of {size / MIB:.0f} MiB in all, but needs 2 to "
            f"{MOST_FILES} .s2p files of at most {LIMIT_MIB} MiB"
        )
    return _two_ports(tuple((path, read_text(path, LIMIT_MIB)) for path in sorted(paths)))


@lru_cache(maxsize=1)  # a scenario's chip is asked for many times
def _two_ports(files: tuple[tuple[Path, str], ...]) -> TwoPorts:
    paths = [path for path, _ in files]
    numbers, labels = _numbers_in_names(paths)
    order = np.lexsort(numbers.T[::-1])
    for one, other in pairwise(order):
        if (numbers[one] == numbers[other]).all():
            raise InputError(f"{paths[other]}: has the same number in its name as {paths[one].name}")
    sweeps = [_transmission(*files[place]) for place in order]
    first = sweeps[0][0]
    for place, (hertz, _) in zip(order, sweeps, strict=True):
        if hertz.shape != first.shape or not np.allclose(hertz, first, SAME_FREQUENCY, 0):
            raise InputError(
                f"{paths[place]}: its frequencies are not those of {paths[order[0]].name}; "
                "save every file from the same sweep"
            )
    gains = np.array([through for _, through in sweeps])
    return TwoPorts([paths[place].name for place in order], numbers[order], labels, first, gains)


def _numbers_in_names(paths: list[Path]) -> tuple[Reals, list[str]]:
    """The numbers that tell the files apart, (files, K), and the word before each."""
    found = [_NUMBER_IN_NAME.findall(path.stem.lower()) for path in paths]
    usual = int(np.bincount([len(each) for each in found]).argmax())
    for path, each in zip(paths, found, strict=True):
        if not each or len(each) != usual:
            raise InputError(
                f"{path}: its name must be like the other files', with a number to order them by"
            )
    columns = []
    for digits in zip(*([number for *_, number in each] for each in found), strict=True):
        binary = len(set(map(len, digits))) == 1 and set("".join(digits)) <= {"0", "1"}
        columns.append([float(int(x, 2)) if binary else float(x.replace(",", ".")) for x in digits])
    # A dash before a number is its sign, unless every name has one there.
    for place, column in enumerate(columns):
        dashed = [each[place][1] == "-" for each in found]
        if not all(dashed):
            column[:] = np.where(dashed, np.negative(column), column)
    differing = [place for place, column in enumerate(columns) if len(set(column)) > 1] or [0]
    return np.array(columns).T[:, differing], [found[0][place][0] for place in differing]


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
