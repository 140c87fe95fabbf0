"""Reading an orbit file of any kind, and picking one satellite from it."""

import re
from collections.abc import Sequence
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path

from edgebf.base.errors import InputError
from edgebf.base.files import read_json_text, read_text
from edgebf.base.tables import naming_format
from edgebf.orbit.elements import ElementEntry
from edgebf.orbit.readers.itc import IS_ITC, itc_segment
from edgebf.orbit.readers.oem import IS_OEM, Segment, oem_segments
from edgebf.orbit.readers.omm import csv_records, json_records, kvn_records, xml_records
from edgebf.orbit.readers.tle import ELEMENT_LINE, catalogue_number, tle_records

LIMIT_MIB = 128  # the whole public catalogue as XML is about half of this
_SHOWN = 6

# The content decides, since users save all of these as .txt. A satellite's name may start with any sign.
_READERS = (
    (re.compile(r'\A\s*(\[\s*[{\]]|\{\s*["}])|"MEAN_MOTION"\s*:'), json_records),
    (re.compile(r"\A\s*<([?!]|(\w+:)?(ndm|omm)\b)", re.IGNORECASE), xml_records),
    (re.compile(r"^[ \t]{0,80}(CCSDS_OMM_VERS|EPOCH)[ \t]*=", re.IGNORECASE | re.MULTILINE), kvn_records),
    (ELEMENT_LINE, tle_records),
    (re.compile(r"MEAN.?MOTION|ECCENTRICITY", re.IGNORECASE), csv_records),
)
_UNSUPPORTED = {
    **{
        f"a CCSDS {kind}": rf"^[ \t]{{0,80}}CCSDS_{kind}_VERS|<(\w{{1,40}}:)?{kind}[\s>]"
        for kind in ("OPM", "OCM", "AEM", "APM", "TDM", "CDM")
    },
    "an STK ephemeris (.e)": r"^stk\.v\.\d",
    "an SP3 ephemeris": r"\A#[a-d][PV]\d{4} ",
    "an ILRS prediction (CPF)": r"\AH1 +CPF",
    "a table of JPL Horizons": r"\$\$SOE",
}
_EXPECTED = (
    "expected TLE, OMM, OEM or Modified ITC; a table of azimuth and elevation goes in orbit.pointing_file"
)


def read_orbit_file(path: Path) -> list[ElementEntry] | tuple[Segment, ...]:
    """Every record of a TLE or OMM file, or every segment of an ephemeris."""
    text = (read_json_text if path.suffix.lower() == ".json" else read_text)(path, LIMIT_MIB)
    opening = text[:20_000].replace("\r", "\n")
    if IS_OEM.search(opening):
        return tuple(oem_segments(text, str(path)))
    if IS_ITC.search(opening):
        return (itc_segment(text, str(path)),)
    for name, sign in _UNSUPPORTED.items():
        if re.search(sign, opening, re.IGNORECASE | re.MULTILINE):
            raise InputError(f"{path}: is {name}, which edgebf does not read as an orbit; {_EXPECTED}")
    reader = next((reader for sign, reader in _READERS if sign.search(opening)), None)
    records = list(reader(text, str(path))) if reader else []
    if not records:
        with naming_format(path, advice="save it as plain text"):
            raise InputError(f"{path}: holds no orbit: {_EXPECTED}")
    return records


def choose(
    records: Sequence[ElementEntry], wanted: str | int | None, near: datetime | None, source: str
) -> ElementEntry:
    """The wanted satellite's `nearest_record`."""
    found = records if wanted is None else _matches(records, str(wanted), source)
    satellites = {record.identity: record for record in found}
    if len(satellites) > 1:
        listing = _listing(list(satellites.values()))
        if wanted is None:
            raise InputError(
                f"{source}: holds {len(satellites)} satellites; set `handover` to fly them all, "
                f"or `satellite` to one: {listing}"
            )
        raise InputError(f"{source}: {wanted!r} is ambiguous; give the catalogue number: {listing}")
    return nearest_record(found, near)


def nearest_record(history: Sequence[ElementEntry], near: datetime | None) -> ElementEntry:
    """Of one satellite's records, the one whose epoch is nearest `near`, or the newest."""
    if len(history) == 1:
        return history[0]
    if near is None:
        return max(history, key=lambda record: record.elements().epoch)
    return min(history, key=lambda record: abs(record.elements().epoch - near))


def _matches(records: Sequence[ElementEntry], wanted: str, source: str) -> list[ElementEntry]:
    name, number = " ".join(wanted[:200].casefold().split()), catalogue_number(wanted)
    named = [(record, (record.name or "").casefold()) for record in records]
    exact = [
        record for record, own in named if own == name or (number is not None and record.number == number)
    ]
    # Catalogues put a second name in brackets: ISS (ZARYA) answers to ISS and to ZARYA.
    found = exact or [record for record, own in named if name in map(str.strip, re.split(r"[()]", own))]
    if found and name:
        return found
    near = [record for record, own in named if name in own]
    if not near:
        close = get_close_matches(name, {own for _, own in named}, _SHOWN)
        near = [record for record, own in named if own in close]
    hint = f"the nearest: {_listing(near)}" if near else f"it holds {_listing(records)}"
    raise InputError(f"{source}: no satellite {wanted[:80]!r}; {hint}")


def _listing(records: Sequence[ElementEntry]) -> str:
    shown = (
        f"{r.name} = {r.number}" if r.name and r.number is not None else r.label for r in records[:_SHOWN]
    )
    return ", ".join(shown) + (f" and {len(records) - _SHOWN} more" if len(records) > _SHOWN else "")
