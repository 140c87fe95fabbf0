"""JPL Horizons' observer tables, as CSV or fixed-width text, as plain tables."""

import re

from edgebf.base.errors import InputError
from edgebf.orbit.earth import DAY_S
from edgebf.scenario.geometry import StationSpec

IS_HORIZONS = re.compile(r"\$\$SOE")
_AU_KM = 149_597_870.7
_FEWEST_KM = 200  # no satellite is nearer in km, and no spacecraft farther in astronomical units
_JULIAN_DAY_OF_1970 = 2_440_587.5
_SAME_SITE_DEG = 0.1
_NUMBER = r"[-+]?(?:\d{1,20}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?"
_SITE = re.compile(rf"^Center geodetic *: *({_NUMBER}), *({_NUMBER})", re.MULTILINE)
_TARGET = re.compile(r"^Target body name: *([^({\n\t]*)", re.MULTILINE)
_ADVICE = "ask Horizons for an observer table in UT, with quantity 4, and 20 for the range"


def horizons_table(text: str, source: str, station: StationSpec) -> str:
    """The time, azimuth, elevation and any range, with tabs between them. Every line keeps its number."""
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", text)]
    starts, ends = ([at for at, line in enumerate(lines) if mark in line] for mark in ("$$SOE", "$$EOE"))
    if len(starts) > 1:
        raise InputError(f"{source}: line {starts[1] + 1}: a second Horizons table; give one target and site")
    if not ends:
        raise InputError(f"{source}: truncated: the Horizons table has no $$EOE")
    above = "\n".join(lines[: starts[0]])
    _check_site(source, above, station)
    top = max((at for at in range(starts[0]) if "Date_" in lines[at]), default=starts[0])
    header, where = lines[top], f"{source}: line {top + 1}"
    time, azimuth, elevation, distance = (
        re.search(heading, header)
        for heading in (r"Date_+(?:\(UT\)|JDUT)[\w:.]*", r"Azi", r"Elev[\w()-]*", r"\bdelta\b")
    )
    if not (time and azimuth and elevation):
        raise InputError(f"{where}: this Horizons table has no azimuth and elevation by UT; {_ADVICE}")
    target = "".join(_TARGET.findall(above)[:1]).strip()
    kept = [""] * len(lines)
    kept[top] = "time\tazimuth_deg\televation_deg\tsatellite" + "\trange_km" * bool(distance)
    for at in range(starts[0] + 1, ends[0]):
        if not (row := lines[at]).strip(" ,") or row.lstrip().startswith(">"):  # it marks the rows it skips
            continue
        try:
            when = _cells(header, row, time, 1 if "JD" in time[0] else 2)
            if "JD" in time[0]:
                when = [repr((float(when[0]) - _JULIAN_DAY_OF_1970) * DAY_S)]
            angles = _cells(header, row, elevation, 2)
            far = [float(cell) for cell in _cells(header, row, distance, 1)] if distance else []
        except ValueError:
            raise InputError(f"{source}: line {at + 1}: the row does not fit the headings above it") from None
        range_km = [repr(value * (_AU_KM if value < _FEWEST_KM else 1)) for value in far]
        kept[at] = "\t".join([" ".join(when), *angles, target, *range_km])
    return "\n".join(kept)


def _cells(header: str, row: str, heading: re.Match[str], count: int) -> list[str]:
    """The last words of a row up to a heading's own. In fixed-width text, the two end at one place."""
    if "," in header:
        column, cells = header.count(",", 0, heading.start()), row.split(",")
        words, whole = " ".join(cells[: column + 1]).split(), len(cells) >= header.rstrip(",").count(",") + 1
    else:
        words = row[: heading.end()].split()
        whole = re.match(r"\S(\s|$)", row[heading.end() - 1 :]) is not None
    if not whole or len(words) < count:
        raise ValueError
    return words[-count:]


def _check_site(source: str, above: str, station: StationSpec) -> None:
    if site := _SITE.search(above):
        east_deg, north_deg = float(site[1]), float(site[2])
        apart_deg = (east_deg - station.longitude_deg + 180) % 360 - 180, north_deg - station.latitude_deg
        if max(map(abs, apart_deg)) > _SAME_SITE_DEG:
            raise InputError(
                f"{source}: is seen from latitude {north_deg:g} and longitude {east_deg:g}, but the station "
                f"is at {station.latitude_deg:g} and {station.longitude_deg:g}"
            )
