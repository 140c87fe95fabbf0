"""CCSDS orbit mean-elements messages (OMM), as JSON, CSV, XML or KVN."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import astuple
from functools import partial
from xml.etree import ElementTree

from edgebf.base.errors import InputError
from edgebf.base.strict_json import MAX_DEPTH, parse_json
from edgebf.base.tables import Column, parse_table
from edgebf.base.times import parse_time
from edgebf.orbit.elements import ElementEntry, Elements, printable
from edgebf.orbit.readers.tle import catalogue_number

# Each element's keyword and the one unit that the standard allows it, in the order of `Elements`.
_UNITS = {
    "MEAN_MOTION": "rev/day",
    "ECCENTRICITY": "",
    "INCLINATION": "deg",
    "RA_OF_ASC_NODE": "deg",
    "ARG_OF_PERICENTER": "deg",
    "MEAN_ANOMALY": "deg",
    "BSTAR": "1/ER",
}
# What SGP4 takes for granted. CelesTrak's JSON and CSV leave these keys out.
_ASSUMED = {
    "CENTER_NAME": ("EARTH",),
    "REF_FRAME": ("TEME",),
    "TIME_SYSTEM": ("UTC",),
    "MEAN_ELEMENT_THEORY": ("SGP4", "SGP/SGP4", "SDP4", "TLE"),
    "EPHEMERIS_TYPE": ("0", "2", "3", "SGP4", "SDP4"),
}
_KEYS = frozenset(("OBJECT_NAME", "NORAD_CAT_ID", "EPOCH", *_UNITS, *_ASSUMED))


def json_records(text: str, source: str) -> Iterator[ElementEntry]:
    """One object, or a list of them."""
    content = parse_json(text, source)
    for place, entry in enumerate(content if isinstance(content, list) else [content], 1):
        where = f"{source}: record {place}"
        if not isinstance(entry, dict):
            raise InputError(f"{where}: should be an object of OMM keys")
        fields: dict[str, str] = {}
        for key, value in entry.items():
            if value is not None:
                _add(fields, key, str(value), where)
        yield _record(fields, where)


def csv_records(text: str, source: str) -> Iterator[ElementEntry]:
    """One row a satellite. Cells stay text until their row is chosen."""
    columns = [
        Column(
            key, units={unit: unit} if (unit := _UNITS.get(key)) else {}, required=key in _UNITS, text=True
        )
        for key in sorted(_KEYS)
    ]
    table = parse_table(text, source, columns)
    for row, line in enumerate(table.lines):
        fields = {key: cells[row] for key, cells in table.texts.items()}
        # No element reaches a thousand, so a comma inside one is a decimal comma.
        fields.update({key: fields[key].replace(",", ".") for key in _UNITS})
        yield _record(fields, f"{source}: line {line}")


def xml_elements(text: str, source: str) -> Iterator[tuple[str, str, str]]:
    """Each element as it closes: its tag in capitals and without a namespace, its text and its unit."""
    if "<!DOCTYPE" in text:
        raise InputError(f"{source}: has a DOCTYPE, so it is not a CCSDS message; is it a web page?")
    depth = 0
    try:
        for event, node in ElementTree.iterparse(io.StringIO(text.lstrip()), ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise InputError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels")
            if event == "end":
                yield node.tag.rpartition("}")[2].upper(), node.text or "", node.get("units", "")
                node.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"{source}: not XML: {error}") from None


def xml_records(text: str, source: str) -> Iterator[ElementEntry]:
    """One `segment` a satellite, in any namespace."""
    fields: dict[str, str] = {}
    place = 1
    for tag, value, unit in xml_elements(text, source):
        if tag == "SEGMENT":
            yield _record(fields, f"{source}: record {place}")
            fields, place = {}, place + 1
        elif tag in _KEYS:
            _add(fields, tag, f"{value} [{unit}]" if unit else value, f"{source}: record {place}")


def kvn_records(text: str, source: str) -> Iterator[ElementEntry]:
    """Lines of KEY = value; each message starts at its version line."""
    fields: dict[str, str] = {}
    first_at = 1
    for at, line in enumerate(text.splitlines(), 1):
        key, equals, value = line.partition("=")
        key = key.strip().upper()
        if key == "CCSDS_OMM_VERS":
            if fields:
                yield _record(fields, f"{source}: line {first_at}")
            fields, first_at = {}, at
        elif equals:
            _add(fields, key, value, f"{source}: line {at}")
        elif fields and key and not key.startswith(("COMMENT", "#")):
            raise InputError(f"{source}: line {at}: expected KEY = value")
    if fields:
        yield _record(fields, f"{source}: line {first_at}")


def omm_keys(record: ElementEntry) -> dict[str, str | float | None]:
    """A record as the JSON object that `json_records` reads back."""
    epoch, *values = astuple(record.elements())
    identity = {"OBJECT_NAME": record.name, "NORAD_CAT_ID": record.number, "EPOCH": epoch.isoformat()}
    return identity | dict(zip(_UNITS, values, strict=True))


def _add(fields: dict[str, str], key: str, value: str, where: str) -> None:
    key = key.upper()
    if key in fields:
        raise InputError(f"{where}: {key} is given twice")
    if key in _KEYS:
        fields[key] = value.strip()


def _record(fields: dict[str, str], where: str) -> ElementEntry:
    for key in fields.keys() & {"NORAD_CAT_ID", "EPHEMERIS_TYPE"}:  # data frames write 25544 as 25544.0
        fields[key] = re.sub(r"[.,]0{1,9}$", "", fields[key])
    name, number = printable(fields.get("OBJECT_NAME", "")), catalogue_number(fields.get("NORAD_CAT_ID", ""))
    return ElementEntry(name, number, where, partial(_parse, fields))


def _parse(fields: Mapping[str, str]) -> Elements:
    foreign = [
        f"{key} is {fields[key][:40]!r}, not {allowed[0]}"
        for key, allowed in _ASSUMED.items()
        if fields.get(key) and fields[key].upper() not in allowed
    ]
    if foreign:
        raise ValueError(f"SGP4 cannot propagate these elements: {'; '.join(foreign)}")
    if lacking := [key for key in ("EPOCH", *_UNITS) if not fields.get(key)]:
        raise ValueError(f"no value for {', '.join(lacking)}")
    if re.search(r"[ T]\d\d?:\d\d(?![:\d])", fields["EPOCH"]):
        raise ValueError(
            f"EPOCH: {fields['EPOCH'][:40]!r} has no seconds; "
            "if a spreadsheet dropped them, use the file as it was downloaded"
        )
    try:
        epoch = parse_time(fields["EPOCH"])
    except ValueError as error:
        raise ValueError(f"EPOCH: {error}") from None
    return Elements(epoch, *(_number(key, fields[key]) for key in _UNITS))


def _number(key: str, text: str) -> float:
    digits, _, unit = text.replace("\N{MINUS SIGN}", "-").partition("[")
    unit = unit.rstrip("] ").strip()
    if unit.lower() not in ("", "n/a", _UNITS[key].lower()):
        raise ValueError(f"{key} is in {unit[:40]!r}, not {_UNITS[key] or 'a plain number'}")
    if not re.fullmatch(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", digits.strip()):
        raise ValueError(f"{key}: {text[:40]!r} is not a number")
    return float(digits)
