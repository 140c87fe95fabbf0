"""Joining a table's columns into the parts of a field: magnitude with phase, or real with imaginary."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.pattern_file.far_field import ORTHOGONAL_PARTS, FarField, absolute_level
from edgebf.antenna.pattern_file.headings import Meaning
from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.tables import quoted, words

_PHASE_WORD = re.compile(r"phase|\bc?ang(le)?\b|\barg\b")


class Series(NamedTuple):
    """A column of the field at the carrier."""

    heading: str
    meaning: Meaning
    values: Reals


class _Part(NamedTuple):
    field: NDArray[Any]
    headings: list[str]


_Columns = dict[str, dict[str, list[Series]]]  # by form, then by part


def with_parts(far: FarField, series: list[Series]) -> FarField:
    """Add the parts that columns of linear fields and radians give."""
    columns = _sorted(far.source, series)
    # Parts can be compared only on one scale. Keep the scale with the most phases, then the most parts.
    parts = max(
        _by_scale(far.source, columns),
        key=lambda parts: (_phased(parts), len(parts), "total" in parts or "co" in parts),
    )
    if not _phased(parts):
        unclear = [same[0].heading for same in columns["phase"].values()]
        unclear += [heading for heading in far.unused if _PHASE_WORD.search(" ".join(words(heading)))]
        if unclear:
            raise InputError(
                f"{far.source}: it is unclear whose phase {quoted(unclear)} is; keep one magnitude or gain, "
                "and its phase under the heading 'phase (deg)'"
            )
    totals = columns["magnitude"].get("total", [])
    gains = [one.values**2 for one in totals if one.meaning.quantity == "gain" and not one.meaning.normalised]
    used = {heading for part in parts.values() for heading in part.headings}
    return replace(
        far,
        parts={name: part.field for name, part in parts.items()},
        headings={name: part.headings for name, part in parts.items()},
        gain=gains[0] if gains else None,
        level=_level(parts, series),
        unused=[one.heading for one in series if one.heading not in used] + far.unused,
    )


def _level(parts: dict[str, _Part], series: list[Series]) -> float | None:
    """From a column of absolute gain that is the gain of some of the parts. Realised gain comes first."""
    gains = [one for one in series if one.meaning.quantity == "gain" and one.meaning.form == "magnitude"]
    used = {heading for part in parts.values() for heading in part.headings}
    if len({one.meaning.gain_kind for one in gains if one.heading in used}) > 1:
        return None  # one part's directivity beside another's gain has no common level
    powers = {name: np.abs(part.field) ** 2 for name, part in parts.items()}
    for first, second in (*ORTHOGONAL_PARTS, ("co", "cross")):
        if first in powers and second in powers:
            powers.setdefault("total", powers[first] + powers[second])
    for _, meaning, values in sorted(gains, key=lambda one: one.meaning.gain_kind != "realised"):
        stated = meaning.absolute and not meaning.normalised and meaning.gain_kind != "directivity"
        if stated and (power := powers.get(meaning.part or "total")) is not None:
            return absolute_level(values**2, power)
    return None


def _phased(parts: dict[str, _Part]) -> int:
    return sum(np.iscomplexobj(part.field) for part in parts.values())


def _sorted(source: str, series: list[Series]) -> _Columns:
    """A column that names no part is the total's. Two for one part, as gain and directivity, must agree."""
    columns: _Columns = defaultdict(dict)
    for one in series:
        # Some programs write CST's layout with a total of zero.
        if one.meaning.part or one.meaning.form != "magnitude" or one.values.any():
            same = columns[one.meaning.form].setdefault(one.meaning.part or "total", [])
            same.append(one)
            first, this = (s.values / max(np.abs(s.values).max(), 1e-300) for s in (same[0], one))
            if np.abs(this - first).max() > 0.01:
                both = quoted([same[0].heading, one.heading])
                raise InputError(f"{source}: {both} give different patterns; keep only one of the columns")
    for name in columns["real"].keys() ^ columns["imaginary"].keys():
        lone = (columns["real"] | columns["imaginary"])[name][0]
        raise InputError(f"{source}: {lone.heading!r} needs both real and imaginary columns")
    return columns


def _by_scale(source: str, columns: _Columns) -> list[dict[str, _Part]]:
    """The parts of each quantity, such as the field in volts and the gain."""
    phases = {name: same[0] for name, same in columns["phase"].items()}
    named = columns["magnitude"].keys() - {"total", "cross"}
    opposed = "cross" in phases or any(named | phases.keys() == set(pair) for pair in ORTHOGONAL_PARTS)
    if len(phases) == 1 and len(named) < 2 and not opposed:
        # With one phase and one magnitude that matters, they belong together whatever their headings.
        phases = dict.fromkeys(columns["magnitude"], *phases.values())
    scales: dict[str | None, dict[str, _Part]] = defaultdict(dict)
    for name, (real, *_) in columns["real"].items():
        imaginary = columns["imaginary"][name][0]
        field = real.values + 1j * imaginary.values
        scales[real.meaning.quantity][name] = _Part(field, [real.heading, imaginary.heading])
    for name, same in columns["magnitude"].items():
        for one in same:
            part = _Part(one.values, [one.heading])
            if phase := phases.get(name):
                part = _Part(one.values * np.exp(1j * phase.values), [one.heading, phase.heading])
            scales[one.heading if one.meaning.normalised else one.meaning.quantity].setdefault(name, part)
    if not scales:
        raise InputError(f"{source}: the pattern is zero everywhere")
    return list(scales.values())
