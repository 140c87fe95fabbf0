"""A far field from a table with a header: CSV, and the text that CST, HFSS and FEKO export."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from edgebf.antenna.columns import ELEMENT, FREQUENCY, PORT, at_carrier, port_indices, rows_at_carrier
from edgebf.antenna.pattern_file.far_field import FarField, bounded, from_decibels
from edgebf.antenna.pattern_file.headings import Meaning, meaning_of
from edgebf.antenna.pattern_file.parts import Series, with_parts
from edgebf.base.errors import InputError
from edgebf.base.tables import ANGLE_UNITS, HERTZ, Column, Table, headings_of, parse_table, quoted, words

_THETA = Column("theta", ("theta angle", "polar angle", "zenith angle"), ANGLE_UNITS)
_PHI = Column("phi", ("phi angle",), ANGLE_UNITS, required=False, resembles=r"^az")
_ELEMENT = replace(ELEMENT, aliases=tuple(name for name in ELEMENT.aliases if not name.startswith(PORT.name)))
_KEYS = [_THETA, _PHI, _ELEMENT, PORT, FREQUENCY]
# HFSS can give a column to each cut: "dB(GainTotal) [] - Freq='2.4GHz' Phi='90deg'".
_SETTING = re.compile(r"(\w{1,40})='([^']{0,40})'")
_VALUE = re.compile(r"([-+]?\d{1,12}(?:\.\d*)?)\s*([a-z]*)")
_MOST_COLUMNS = 4096


def parse_pattern_table(
    text: str, source: str, frequency_hz: float, first_line: int = 1, gain_in_db: bool = False
) -> FarField:
    """`gain_in_db` is for a format whose gains are in decibels without saying so."""
    header = headings_of(text, source, _KEYS, first_line)
    if len(header) > _MOST_COLUMNS:
        raise InputError(f"{source}: {len(header)} columns are past the limit of {_MOST_COLUMNS}")
    names = [re.split(r"\s-\s(?=\w+=')", heading)[0] for heading in header]
    meanings = {name: meaning for name in names if (meaning := _field_meaning(name, gain_in_db))}
    places = [place for place, name in enumerate(names) if name in meanings]
    table = parse_table(text, source, [*_KEYS, *(Column(str(p), place=p) for p in places)], first_line)
    if not any(meaning.form != "phase" for meaning in meanings.values()):
        known = f"; {quoted(table.unused)} is not known" if table.unused else ""
        raise InputError(f"{source}: the header has no column for magnitude or gain{known}")

    rows = rows_at_carrier(table, frequency_hz)
    phi_deg = table.degrees(_PHI.name)[rows] if _PHI.name in table else None
    cuts = _cuts(source, {place: header[place] for place in places}, frequency_hz)
    if None not in cuts:
        phi_deg = np.repeat(np.array(list(cuts), float), len(rows))
    first_cut = next(iter(cuts.values()))
    if any([names[place] for place in cut] != [names[place] for place in first_cut] for cut in cuts.values()):
        raise InputError(f"{source}: the cuts do not all have the same columns")
    series = [
        Series(
            names[same[0]],
            meanings[names[same[0]]],
            np.concatenate([bounded(table[str(p)][rows]) for p in same]),
        )
        for same in zip(*cuts.values(), strict=True)
    ]
    rows = np.tile(rows, len(cuts))
    far = FarField(
        source,
        table.lines[rows],
        table.degrees(_THETA.name)[rows],
        phi_deg,
        {},
        port_indices(table)[rows] if ELEMENT.name in table or PORT.name in table else None,
        unused=list(table.unused),
    )
    return with_parts(far, [_resolved(far, table, one, series) for one in series])


def _field_meaning(heading: str, gain_in_db: bool) -> Meaning | None:
    meaning = None if words(heading)[:2] in (["theta", "angle"], ["phi", "angle"]) else meaning_of(heading)
    if meaning and gain_in_db and meaning.quantity == "gain":
        return replace(meaning, unit="dB", absolute=True)
    return meaning


def _cuts(source: str, headings: dict[int, str], frequency_hz: float) -> dict[float | None, list[int]]:
    """The places of the columns at the carrier, by the phi that their headings state."""
    hertz, phis = {}, {}
    for place, heading in headings.items():
        settings = {name.lower(): value.lower() for name, value in _SETTING.findall(heading)}
        hertz[place] = _setting(source, settings.get("freq"), {u.lower(): s for u, s in HERTZ.items()})
        phis[place] = _setting(source, settings.get("phi"), {"deg": 1.0, "rad": 180 / np.pi})
    places, cuts = list(headings), defaultdict(list)
    for index in at_carrier(source, [hertz[place] or frequency_hz for place in places], frequency_hz):
        cuts[phis[places[index]]].append(places[index])
    if None in cuts and len(cuts) > 1:
        raise InputError(f"{source}: some headings state a phi and some do not")
    return cuts


def _setting(source: str, text: str | None, scales: dict[str, float]) -> float | None:
    if text is None:
        return None
    if not (match := _VALUE.fullmatch(text)) or match[2] not in scales:
        raise InputError(f"{source}: {text!r} in a heading is not a number of {' or '.join(scales)}")
    return float(match[1]) * scales[match[2]]


def _resolved(far: FarField, table: Table, one: Series, series: list[Series]) -> Series:
    """A column as a linear field or as radians, with its quantity settled."""
    meaning, values = one.meaning, one.values
    ambiguous = f"{far.source}: the unit of {one.heading!r} is ambiguous; put "
    if meaning.form == "phase":
        if meaning.unit is None and table.units[_THETA.name] == "rad":
            raise InputError(ambiguous + "deg or rad in its heading")
        column = replace(table, numbers={"": values}, units={"": meaning.unit}, headings={"": one.heading})
        return one._replace(values=np.radians(column.degrees("")))
    # CST leaves a linear part with no unit, and it is of the same kind as the total beside it.
    totals = [s.meaning for s in series if s.meaning.quantity and not s.meaning.part and meaning.part]
    quantity = meaning.quantity or (totals[0].quantity if totals and meaning.form == "magnitude" else None)
    if totals and not meaning.gain_kind:
        meaning = replace(meaning, gain_kind=totals[0].gain_kind)
    if meaning.unit == "dB":
        return Series(one.heading, replace(meaning, quantity=quantity), from_decibels(values * meaning.scale))
    negative = meaning.form == "magnitude" and values.min() < 0
    # With no unit and no negative value, a magnitude is linear: no pattern stays above 0 dB everywhere.
    unclear = meaning.quantity in ("gain", "power") or (
        quantity != meaning.quantity and totals[0].unit == "dB"
    )
    if meaning.unit is None and (negative or unclear):
        raise InputError(ambiguous + f"dB or linear in its heading, as in '{one.heading} (dB)'")
    if negative:
        raise far.error(int(values.argmin()), f"{one.heading!r} is negative but not in dB")
    field = np.sqrt(np.abs(values)) if quantity in ("gain", "power") else values * meaning.scale
    return Series(one.heading, replace(meaning, quantity=quantity or "field"), field)
