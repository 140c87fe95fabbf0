"""What the heading of a pattern's column means.

Solvers build headings from the same few words: HFSS writes `mag(rERHCP) [mV]` and `dB(GainTotal) []`, CST
`Abs(Theta)[dBi]` and `Phase(Left )[deg.]`, and FEKO `Re(Etheta)`. So a heading is read word by word.
"""

import re
from dataclasses import dataclass

from edgebf.base.tables import ANGLE_UNITS, plain, words

_VOLTS = {"kv": 1e3, "v": 1.0, "mv": 1e-3, "uv": 1e-6, "nv": 1e-9}
# Each spelling of a unit: what it is, the quantity that it implies, and its scale.
_UNITS: dict[str, tuple[str, str | None, float]] = {
    **{spelling: (unit, None, 1.0) for spelling, unit in ANGLE_UNITS.items()},
    **{volts + per: ("linear", "field", scale) for volts, scale in _VOLTS.items() for per in ("", "m")},
    **dict.fromkeys(("linear", "lin"), ("linear", None, 1.0)),
    **dict.fromkeys(("w", "wm2", "wsr", "mw"), ("linear", "power", 1.0)),
    **dict.fromkeys(("db", "dbm", "dbw", "dbwm2"), ("dB", None, 1.0)),
    **dict.fromkeys(("dbi", "dbic", "dbil"), ("dB", "gain", 1.0)),
    **dict.fromkeys(("dbv", "dbvm", "dbuv", "dbuvm"), ("dB", "field", 1.0)),
}
_SPELLINGS = {
    "form": {
        "magnitude": "mag magnitude abs amplitude ampl amp",
        "phase": "phase phaseshift ang cang angle arg",
        "real": "real",
        "imaginary": "im imag imaginary",
    },
    "quantity": {
        "field": "e re efield field",  # HFSS's rE is the field times the distance
        "gain": "gain realizedgain realisedgain grlz dir directivity",
        "power": "p power",
    },
    "part": {
        "total": "total tot",
        "theta": "theta",
        "phi": "phi",
        "x": "l3x horiz",
        "y": "l3y verti",
        "ex": "x",
        "ey": "y",
        "rhcp": "rhcp rhc right",
        "lhcp": "lhcp lhc left",
        "co": "co copol copolar",
        "cross": "cx cross xpol crosspol crosspolar",
    },
    "decibels": {"db": "db", "db10": "db10", "db20": "db20"},
    "angle": {"deg": "deg", "rad": "rad"},
    "normalised": {"yes": "normalize normalized normalised relative"},
}
_GAIN_KINDS = {"realised": r"reali[sz]edgain|grlz", "directivity": "dir", "gain": "gain"}
_WORDS = {
    spelling: (slot, meaning)
    for slot, meanings in _SPELLINGS.items()
    for meaning, spellings in meanings.items()
    for spelling in spellings.split()
}
_WORD = re.compile("|".join(sorted(_WORDS, key=len, reverse=True)))
_SQUARE_BRACKETS = re.compile(r"(.*)\[([^\[\]]*)\]\W*")


@dataclass(frozen=True)
class Meaning:
    """A column of a far field."""

    form: str  # magnitude, phase, real or imaginary
    part: str | None
    quantity: str | None  # field, gain or power
    unit: str | None  # dB, linear, deg or rad
    scale: float = 1.0  # to volts, or to the usual decibels
    normalised: bool = False
    gain_kind: str | None = None  # realised, gain or directivity, if the heading says which
    absolute: bool = False  # in dBi, or as a solver writes it. A plain "dB" or "linear" may be normalised


def meaning_of(heading: str) -> Meaning | None:
    """None if the heading has a word or a unit that is not known."""
    if len(heading) > 200:
        return None
    name, spelt_unit = _name_and_unit(heading)
    if spelt_unit and spelt_unit not in _UNITS:
        return None
    unit, implied, scale = _UNITS.get(spelt_unit or "", (None, None, 1.0))
    slots = _slots(["e"] if name == ["v"] else ["abs", "e"] if name == ["abs", "v"] else name)
    if slots is None or not (slots.keys() & {"form", "quantity", "decibels"} or unit == "dB"):
        return None
    form = slots.get("form", "phase" if unit in ("deg", "rad") else "magnitude")
    quantity = slots.get("quantity", implied)
    unit = unit or slots.get("angle")
    if "decibels" in slots:
        wrong = {("db10", "field"): 2.0, ("db20", "gain"): 0.5}  # HFSS lets either be taken of anything
        unit, scale = "dB", wrong.get((slots["decibels"], str(quantity)), 1.0)
    elif not unit and form != "phase" and quantity and (spelt_unit == "" or "form" in slots):
        unit = "linear" if spelt_unit == "" or quantity == "field" or "part" in slots else None
    if (unit in ("deg", "rad")) != (form == "phase") and unit:
        return None
    kind = next((kind for kind, word in _GAIN_KINDS.items() if re.search(word, "".join(name))), None)
    absolute = implied == "gain" or spelt_unit == ""
    return Meaning(form, slots.get("part"), quantity, unit, scale, "normalised" in slots, kind, absolute)


def _name_and_unit(heading: str) -> tuple[list[str], str | None]:
    """The words of the name, and the plain unit: empty for a solver's empty brackets, None if it has none."""
    if bracketed := _SQUARE_BRACKETS.fullmatch(heading):
        return words(bracketed[1]), plain(bracketed[2])
    name = words(heading)
    for count in (3, 2, 1):
        if len(name) > count and (unit := "".join(name[-count:])) in _UNITS:
            return [word for word in name[:-count] if word != "in"], unit
    return name, None


def _slots(name: list[str]) -> dict[str, str] | None:
    """What the words say of the form, the quantity, the part and the unit, if they say each once."""
    slots: dict[str, str] = {}
    joined = re.sub(
        r"reali[sz]ed gain|(co|cross|x) pol|phase shift|e field", lambda m: plain(m[0]), " ".join(name)
    )
    for word in joined.split():
        found = (
            ["real"] if word == "re" and "real" not in name and "form" not in slots else _WORD.findall(word)
        )
        if word != "re" and "".join(found) != word:
            return None
        for slot, meaning in map(_WORDS.__getitem__, found):
            if slots.setdefault(slot, meaning) != meaning:
                return None
    return slots
