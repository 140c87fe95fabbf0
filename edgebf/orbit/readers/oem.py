"""Reading CCSDS orbit ephemeris messages (OEM), as KVN or XML."""

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

from edgebf.base.errors import InputError
from edgebf.base.times import parse_time
from edgebf.orbit.readers.omm import xml_elements

IS_OEM = re.compile(r"^[ \t]{0,80}CCSDS_OEM_VERS[ \t]*=|<(\w{1,40}:)?oem[\s>]", re.IGNORECASE | re.MULTILINE)
MOST_SEGMENTS = 10_000
_COMPONENTS = {"X": "km", "Y": "km", "Z": "km", "X_DOT": "km/s", "Y_DOT": "km/s", "Z_DOT": "km/s"}


@dataclass
class Segment:
    """One block of metadata, and the states that it describes."""

    where: str
    counted_by: str  # what `places` count, with the file's name before it
    keys: dict[str, str] = field(default_factory=dict)
    rows: "array[float]" = field(default_factory=lambda: array("d"))  # a time and six components each
    places: "array[int]" = field(default_factory=lambda: array("q"))

    def add_key(self, key: str, value: str, where: str) -> None:
        if key in self.keys:
            raise InputError(f"{where}: {key[:40]} is given twice")
        self.keys[key] = value.strip()

    def add_state(self, place: int, epoch: str, components: list[str]) -> None:
        try:
            time_s = parse_time(epoch).timestamp()
        except ValueError as error:
            raise InputError(f"{self.counted_by} {place}: {error}") from None
        try:
            values = [float(cell.replace("\N{MINUS SIGN}", "-")) for cell in components]
        except ValueError:
            values = [math.nan]
        if not sum(map(abs, values)) < 1e12:
            raise InputError(f"{self.counted_by} {place}: the position and velocity should be six numbers")
        self.rows.extend([time_s, *values])
        self.places.append(place)


def oem_segments(text: str, source: str) -> list[Segment]:
    """Every segment of a message. Accelerations and covariances are passed over."""
    segments = []
    for segment in (_xml_segments if text.lstrip().startswith("<") else _kvn_segments)(text, source):
        segments.append(segment)
        if len(segments) > MOST_SEGMENTS:
            raise InputError(f"{segment.where}: past the limit of {MOST_SEGMENTS:,} segments")
    if not segments:
        raise InputError(f"{source}: the ephemeris has no segment; one begins at META_START")
    return segments


def _kvn_segments(text: str, source: str) -> Iterator[Segment]:
    segment, within = None, "HEADER"
    for at, line in enumerate(text.splitlines(), 1):
        cells = line.split(maxsplit=10)
        word = cells[0].upper() if cells else "COMMENT"
        if word.startswith(("COMMENT", "#")):
            continue
        if word.startswith("CCSDS_OEM_VERS"):
            within = "HEADER"
        elif word == "META_START":
            segment, within = Segment(f"{source}: line {at}", f"{source}: line"), "META"
            yield segment
        elif word in (f"{within}_STOP", "COVARIANCE_START"):
            within = "COVARIANCE" if word == "COVARIANCE_START" else "DATA"
        elif segment and within == "META":
            key, equals, value = line.partition("=")
            if not equals:
                raise InputError(f"{source}: line {at}: expected KEY = value, or META_STOP")
            segment.add_key(key.strip().upper(), value, f"{source}: line {at}")
        elif segment and within == "DATA":
            if len(cells) not in (7, 10):
                raise InputError(f"{source}: line {at}: expected a time and 6 or 9 numbers")
            segment.add_state(at, cells[0], cells[1:7])
        elif within == "HEADER" and len(cells) >= 7 and word[:4].isdigit():
            raise InputError(f"{source}: line {at}: a state with no META_START above it")


def _xml_segments(text: str, source: str) -> Iterator[Segment]:
    segment, states = None, 0
    fields: dict[str, str] = {}
    for tag, value, unit in xml_elements(text, source):
        if tag == "METADATA":
            segment = Segment(f"{source}: the segment from state {states + 1}", f"{source}: state", fields)
            yield segment
        elif tag == "STATEVECTOR" and segment:
            states += 1
            segment.add_state(states, fields.get("EPOCH", ""), [fields.get(key, "") for key in _COMPONENTS])
        elif tag in _COMPONENTS and unit.lower() not in ("", _COMPONENTS[tag]):
            raise InputError(
                f"{source}: state {states + 1}: {tag} is in {unit[:40]!r}, not {_COMPONENTS[tag]}"
            )
        elif tag != "SEGMENT":
            fields[tag] = value.strip()
            continue
        fields = {}
