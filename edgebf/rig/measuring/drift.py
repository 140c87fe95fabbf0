"""Taking out the drift of cables and receiver, from the same few beams read again and again."""

from collections import defaultdict

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.rig.measuring.journal import Entry
from edgebf.rig.measuring.plan_file import Shots

_POOLING = 1e-3  # an input that hears less than this share of the reference takes the others' drift


def steadied(entries: list[Entry], plan: Shots, inputs: list[int]) -> tuple[Phasors, Phasors]:
    """The readings (S, width) as if all had been taken with the first reference, and what each is divided by.

    `inputs` is the reference's row for each place, and for built-in probes their first. The gain is
    interpolated between references, but never across a reconnection. A shot that is not read is NaN.
    """
    readings = np.full((len(plan), plan.width), np.nan, complex)
    gains, firsts, session = np.ones_like(readings), dict[int, Phasors](), 0
    references = defaultdict[tuple[int, int], list[tuple[float, Phasors]]](list)
    shots = defaultdict[tuple[int, int], list[tuple[float, int]]](list)
    for kind, key, values, moment in entries:
        if kind == "session":
            session += 1
        elif kind == "reading":
            readings[key] = values
            shots[session, int(plan.point[key])].append((moment, key))
        elif kind == "reference":
            fields = values.reshape(max(inputs) + plan.width, -1)
            references[session, key].append((moment, _gains(firsts.setdefault(key, fields), fields)))
    for group, taken in shots.items():
        moments, own = map(list, zip(*taken, strict=True))
        times, known = zip(*references[group], strict=True)
        logarithms = np.log(np.abs(known)) + 1j * np.unwrap(np.angle(known), axis=0)
        if len(times) > 1:  # a session that was cut has no last reference, and its drift is taken to go on
            times = (*times, 2 * times[-1] - times[-2])
            logarithms = np.vstack([logarithms, 2 * logarithms[-1] - logarithms[-2]])
        each = np.exp(np.column_stack([np.interp(moments, times, column) for column in logarithms.T]))
        columns = np.array(inputs)[plan.place[own], None] + np.arange(plan.width)
        gains[own] = np.take_along_axis(each, columns, axis=1)
    return readings / gains, gains


def _gains(first: Phasors, now: Phasors) -> Phasors:
    """Each input's gain since the first reference, by least squares over its beams."""
    both = np.isfinite(first) & np.isfinite(now)
    first, now = np.where(both, first, 0), np.where(both, now, 0)
    overlaps, powers = np.vecdot(first, now), np.vecdot(first, first).real
    if not overlaps.any():
        return np.ones(len(first), complex)
    weak = powers < _POOLING * powers.sum()
    pooled = overlaps.sum() / powers.sum()
    return np.asarray(np.where(weak | (overlaps == 0), pooled, overlaps / (powers + weak)))
