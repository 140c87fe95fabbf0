"""Operators' ephemerides in the Modified ITC format, as Starlink publishes them."""

import re
from pathlib import PurePath

from edgebf.base.errors import InputError
from edgebf.orbit.readers.oem import Segment

_EPOCH = r"(\d{4})(\d{3})(\d\d)(\d\d)(\d\d(?:\.\d{0,9})?)"  # year, day of the year, hour, minute, second
IS_ITC = re.compile(rf"^[ \t]{{0,80}}{_EPOCH}(?:[ \t]{{1,80}}[-+.\deE]{{1,40}}){{6}}[ \t]*$", re.MULTILINE)
# The file's name alone gives the frame and the satellite: MEME_44714_STARLINK-1008_2831907_Operational_...
_FILE_NAME = re.compile(r"(MEME|TEME|ITRF)_(\d+)_([^_]+)_", re.IGNORECASE)


def itc_segment(text: str, source: str) -> Segment:
    """Lines of text, then a line for each state, in km and km/s. The covariances between are passed over."""
    stem = PurePath(source).stem
    frame, number, name = named.groups() if (named := _FILE_NAME.match(stem)) else ("MEME", "", stem)
    keys = {"OBJECT_NAME": name, "OBJECT_ID": number, "CENTER_NAME": "EARTH", "TIME_SYSTEM": "UTC"}
    segment = Segment(
        source, f"{source}: line", keys | {"REF_FRAME": frame.upper().replace("MEME", "EME2000")}
    )
    for at, line in enumerate(text.splitlines(), 1):
        cells = line.split(maxsplit=7)
        if epoch := cells and re.fullmatch(_EPOCH, cells[0]):
            if len(cells) != 7:
                raise InputError(f"{source}: line {at}: expected a time and 6 numbers")
            segment.add_state(at, "{}-{}T{}:{}:{}".format(*epoch.groups()).rstrip("."), cells[1:])
        elif segment.places and line.lstrip().lower().startswith(("created", "ephemeris")):
            raise InputError(f"{source}: line {at}: a second ephemeris begins; give one satellite's")
    return segment
