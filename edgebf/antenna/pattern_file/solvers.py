"""The solvers' own formats: CST `.ffs`, HFSS `.ffd`, FEKO `.ffe`, GRASP `.cut` and NEC's printed output.

No maintained library reads them without a solver's whole toolkit. Each is told by its content.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from edgebf.antenna.columns import at_carrier
from edgebf.antenna.pattern_file.far_field import (
    MOST_BLOCKS,
    MOST_SAMPLES,
    FarField,
    absolute_level,
    bounded,
    from_decibels,
)
from edgebf.antenna.pattern_file.grid import mean_over_sphere
from edgebf.antenna.pattern_file.table import parse_pattern_table
from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.base.tables import Table, parse_rows

_N = r"[-+]?(?:\d{1,30}(?:\.\d{0,40})?|\.\d{1,40})(?:[eE][-+]?\d{1,3})?"  # a number
_GAP = r"[ \t,;]{1,80}"
_PAD = r"[ \t,;]{0,80}"
_FLAGS = re.IGNORECASE | re.MULTILINE
_TOP = 10_000  # characters in which a format shows itself

_FIELD_ROW = re.compile(
    rf"\s*{_N}(?:{_GAP}{_N}){{3}}(?:{_GAP}{_N}{_GAP}{_N})?{_PAD}$", _FLAGS
)  # 4 or 6 numbers
_FFD_RANGE = rf"{_PAD}({_N}){_GAP}({_N}){_GAP}(\d{{1,12}}){_PAD}\n"
_FFD = re.compile(
    rf"^{_FFD_RANGE}\s{{0,80}}{_FFD_RANGE}(?:\s{{0,80}}frequencies{_GAP}(\d{{1,9}}){_PAD}$)?", _FLAGS
)
_FFD_FREQUENCY = re.compile(rf"\n{_PAD}frequency{_GAP}({_N}){_PAD}$", _FLAGS)
_FFS = re.compile(r"^[ \t\"]{0,80}//[ \t]{0,80}CST Farfield Source", _FLAGS)
_FFS_COUNTS = re.compile(rf"\n{_PAD}(\d{{1,9}}){_GAP}(\d{{1,9}}){_PAD}$", _FLAGS)  # of phi and of theta
_WATTS_OF_ONE_VOLT = 4 * np.pi / (2 * 376.73)  # radiated by that field in all directions
_FFE = re.compile(r"^##File Type:[ \t]{0,80}(.{0,80})", _FLAGS)
_FFE_FREQUENCY = re.compile(rf"\n#Frequency:{_PAD}({_N})", _FLAGS)
_CUT = re.compile(
    rf"\n{_PAD}({_N}){_GAP}({_N}){_GAP}(\d{{1,9}}){_GAP}({_N}){_GAP}(-?\d){_GAP}([12]){_GAP}([23]){_PAD}$",
    _FLAGS,
)
_CUT_PARTS = {1: ("theta", "phi"), 2: ("rhcp", "lhcp"), 3: ("x", "y")}  # by ICOMP
_NEC_TITLE = "RADIATION PATTERNS"
_NEC_FREQUENCY = re.compile(rf"FREQUENCY ?[:=] {{0,20}}({_N}) {{0,4}}M[Hh][Zz]")
_NEC_HEADER = re.compile(r"DEGREES {1,40}DEGREES.{0,200}VOLTS.{0,80}\n")
_NEC_END = re.compile(r"\n(?![ \t]*(?:[-+]?\.?\d|\n))")
_NEC_COLUMNS = ("theta", "phi", "gain 1", "gain 2", "total gain", "axial ratio", "tilt")
_FIELDS = ("field 1", "field 2", "field 3", "field 4", "field 5", "field 6")


class _Block(NamedTuple):
    """What follows one match of a pattern, up to the next."""

    match: re.Match[str]
    line: int  # on which the match ends and the text starts
    text: str


def parse_far_field(text: str, source: str, frequency_hz: float) -> FarField:
    """The far field at the carrier, in any format that is known."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    top = text[:_TOP]
    if _FFS.search(top):
        return _parse_ffs(text, source, frequency_hz)
    if kind := _FFE.search(top):
        return _parse_ffe(text, source, frequency_hz, kind[1].strip())
    if _NEC_TITLE in text and "E(THETA)" in text:
        return _parse_nec(text, source, frequency_hz)
    if (cut := _CUT.search(top)) and _FIELD_ROW.match(top, cut.end()):
        return _parse_cut(text, source)
    if (head := _FFD.search(top)) and (head[7] or _FIELD_ROW.match(top, head.end())):
        return _parse_ffd(text, source, frequency_hz, head)
    if "NUMERICAL ELECTROMAGNETICS CODE" in top:
        raise InputError(f"{source}: this NEC output has no radiation pattern; add an RP card")
    return parse_pattern_table(text, source, frequency_hz)


def _blocks(text: str, source: str, pattern: re.Pattern[str]) -> Iterator[_Block]:
    matches = list(islice(pattern.finditer(text), MOST_BLOCKS + 1))
    if len(matches) > MOST_BLOCKS:
        raise InputError(f"{source}: has more cuts or frequencies than the limit of {MOST_BLOCKS:,}")
    line, counted = 1, 0
    for match, following in pairwise([*matches, None]):
        assert match is not None
        line, counted = line + text.count("\n", counted, match.end()), match.end()
        yield _Block(match, line, text[match.end() : following.start() if following else None])


def _at_carrier(source: str, blocks: list[_Block], frequency_hz: float, scale: float = 1.0) -> list[_Block]:
    """The blocks of the frequency, in their match's first group, that is nearest the carrier."""
    hertz = [min(abs(float(block.match[1])), 1e30) * scale for block in blocks]
    return [blocks[index] for index in at_carrier(source, hertz, frequency_hz)]


def _rows(text: str, source: str, names: Sequence[str], line: int, count: int | None = None) -> Table:
    table = parse_rows(text.replace(",", " ").replace(";", " "), source, names, first_line=line)
    if count not in (None, len(table)):
        raise InputError(f"{source}: line {line}: {count:,} rows should follow, but {len(table):,} do")
    return table


def _pairs(table: Table) -> tuple[Phasors, Phasors]:
    """The first two complex numbers of each row."""
    a, b, c, d = (bounded(table[name]) for name in _FIELDS[:4])
    return a + 1j * b, c + 1j * d


def _parse_ffd(text: str, source: str, frequency_hz: float, head: re.Match[str]) -> FarField:
    """The ranges of theta and phi, then for each frequency E-theta and E-phi, with phi changing fastest."""
    line, body = text.count("\n", 0, head.end()) + 1, text[head.end() :]
    counts = int(head[3]), int(head[6])
    if not 0 < counts[0] * counts[1] <= MOST_SAMPLES:
        raise InputError(
            f"{source}: {counts[0]} x {counts[1]} directions are outside the limits, 1 to {MOST_SAMPLES:,}"
        )
    if head[7]:
        blocks = list(_blocks(text, source, _FFD_FREQUENCY))
        if not 0 < len(blocks) == int(head[7]):
            raise InputError(f"{source}: states {head[7]} frequencies, but holds {len(blocks)}")
        _, line, body = _at_carrier(source, blocks, frequency_hz)[0]
    table = _rows(body, source, _FIELDS[:4], line, counts[0] * counts[1])
    ends = bounded(np.array(head.group(1, 2, 4, 5), float))
    theta = np.linspace(ends[0], ends[1], counts[0]).repeat(counts[1])
    phi = np.tile(np.linspace(ends[2], ends[3], counts[1]), counts[0])
    return FarField(source, table.lines, theta, phi, dict(zip(_CUT_PARTS[1], _pairs(table), strict=True)))


def _parse_ffs(text: str, source: str, frequency_hz: float) -> FarField:
    """Settings under comments; then for each frequency, the counts and rows of phi, theta, E-theta, E-phi."""
    text = re.sub("//.*", "", text)
    blocks = list(_blocks(text, source, _FFS_COUNTS))
    head = text[: blocks[0].match.start() if blocks else _TOP].lower().partition("farfield")[2]
    # The count of frequencies, the position, the z and x axes, and three powers and a frequency for each.
    settings = bounded(np.array(re.findall(_N, head), float))
    if not blocks or len(settings) != 10 + 4 * len(blocks) or settings[0] != len(blocks):
        raise InputError(
            f"{source}: truncated, or not version 3 of CST's far-field source with the data type Farfield"
        )
    if not np.allclose(settings[4:10], [0, 0, 1, 1, 0, 0], atol=1e-4):
        raise InputError(f"{source}: its zAxis and xAxis are turned; export it in the array's own axes")
    powers = settings[10:].reshape(-1, 4)
    chosen = at_carrier(source, powers[:, 3], frequency_hz)[0]
    (counts, line, body), (radiated, _, incident, _) = blocks[chosen], powers[chosen]
    table = _rows(body, source, ("phi", "theta", *_FIELDS[:4]), line, int(counts[1]) * int(counts[2]))
    e_theta, e_phi = _pairs(table)
    far = FarField(source, table.lines, table["theta"], table["phi"], {"theta": e_theta, "phi": e_phi})
    power = np.abs(e_theta) ** 2 + np.abs(e_phi) ** 2
    mean = mean_over_sphere(far, power)
    if not (0 < radiated <= 1.05 * incident and mean > 1e-100):  # CST writes -1 for a power that is unknown
        return far
    # CST's field is in peak volts. Other programs scale it as they like, and then the radiated power tells.
    in_volts = 0.8 < _WATTS_OF_ONE_VOLT * mean / radiated < 1.25
    level = (_WATTS_OF_ONE_VOLT if in_volts else radiated / mean) / incident
    return replace(far, gain=level * power, level=level)


def _parse_ffe(text: str, source: str, frequency_hz: float, kind: str) -> FarField:
    """A table for each request and frequency, under lines of settings that start with #."""
    if not kind.lower().startswith("far field"):
        raise InputError(f"{source}: FEKO's file type {kind!r} cannot be read here; export a far field")
    if not (blocks := list(_blocks(text, source, _FFE_FREQUENCY))):
        raise InputError(f"{source}: has no line '#Frequency:'")
    first, *others = _at_carrier(source, blocks, frequency_hz)
    if others:
        raise InputError(
            f"{source}: line {others[0].line}: a second far field at this frequency; export only one"
        )
    system = re.search(r"#Coordinate System:[ \t]*(\w{1,40})", first.text[:_TOP], _FLAGS)
    if system and system[1].lower() != "spherical":
        raise InputError(
            f"{source}: FEKO's {system[1]} coordinates cannot be read here; export spherical ones"
        )
    # The next block's first settings, and comments, may stand under the rows.
    rows = re.sub(r"\n(?:\*\*|#{1,2}\w).*", "\n", first.text)
    far = parse_pattern_table(rows, source, frequency_hz, first.line, gain_in_db=True)
    counts = re.findall(r"#No\. of (?:Theta|Phi) Samples:[ \t]*(\d{1,9})", first.text[:_TOP], _FLAGS)
    if len(counts) == 2 and (count := int(counts[0]) * int(counts[1])) != len(far.lines):
        raise InputError(
            f"{source}: line {first.line}: {count:,} rows should follow, but {len(far.lines):,} do"
        )
    return far


def _parse_cut(text: str, source: str) -> FarField:
    """Cuts, each a line of text, a line of V_INI V_INC V_NUM C ICOMP ICUT NCOMP, and V_NUM rows."""
    blocks = list(_blocks(text, source, _CUT))
    kind = int(blocks[0].match[5])
    cuts = []
    for block in blocks:
        start, step, count, fixed, icomp, icut, ncomp = bounded(np.array(block.match.groups(), float))
        if icomp != kind or kind not in _CUT_PARTS:
            raise InputError(
                f"{source}: line {block.line}: GRASP's ICOMP {icomp:g} cannot be read here; "
                "export every cut in theta and phi (1), circular (2) or Ludwig-3 (3) parts"
            )
        body = (
            block.text if block is blocks[-1] else block.text.rpartition("\n")[0]
        )  # less the next cut's text
        table = _rows(body, source, _FIELDS[: 2 * int(ncomp)], block.line, int(count))
        swept, held = start + step * np.arange(count), np.full(len(table), fixed)
        cuts.append((table.lines, *((swept, held) if icut == 1 else (held, swept)), *_pairs(table)))
    lines, theta, phi, first, second = map(np.concatenate, zip(*cuts, strict=True))
    parts = dict(zip(_CUT_PARTS[kind], (first, second), strict=True))
    # The squared field is a directivity, unless the cut's line of text says otherwise.
    realised = re.search("reali[sz]ed gain", text[: blocks[0].match.start()], _FLAGS)
    gain, level = np.abs(first) ** 2 + np.abs(second) ** 2, 1.0 if realised else None
    return FarField(source, lines, theta, phi, parts, gain=gain, level=level)


def _parse_nec(text: str, source: str, frequency_hz: float) -> FarField:
    """The radiation patterns at one frequency. Each row ends with E-theta and E-phi, in polar form."""
    sections = [block for block in _blocks(text, source, _NEC_FREQUENCY) if _NEC_TITLE in block.text]
    parts = (
        [(s.line, s.text) for s in _at_carrier(source, sections, frequency_hz, 1e6)]
        if sections
        else [(1, text)]
    )
    tables = [
        _rows(
            re.sub("LINEAR|RIGHT|LEFT", "", _NEC_END.split(block.text, maxsplit=1)[0]),
            source,
            (*_NEC_COLUMNS, *_FIELDS[:4]),
            line + block.line - 1,
        )
        for line, section in parts
        for block in _blocks(section, source, _NEC_HEADER)
    ]
    if not tables:
        raise InputError(f"{source}: the radiation pattern has no header of DEGREES and VOLTS/M")
    theta, phi, gain_db, a, b, c, d = (
        bounded(np.concatenate([table[name] for table in tables]))
        for name in ("theta", "phi", "total gain", *_FIELDS[:4])
    )
    fields = {"theta": a * np.exp(1j * np.radians(b)), "phi": c * np.exp(1j * np.radians(d))}
    lines = np.concatenate([table.lines for table in tables])
    gain = from_decibels(gain_db) ** 2
    over_input = "POWER GAINS" in text and "DIRECTIVE GAINS" not in text
    level = absolute_level(gain, a**2 + c**2) if over_input else None
    return FarField(source, lines, theta, phi, fields, gain=gain, level=level)
