"""Choosing which satellite of a constellation to serve, from moment to moment."""

from collections.abc import Iterator
from math import ceil, floor

import numpy as np

from edgebf.orbit.constellation import Constellation
from edgebf.orbit.course import Indices, Span
from edgebf.orbit.limits import Visibility
from edgebf.scenario.geometry import HandoverSpec

_BLOCK_S = 120.0  # the whole constellation is propagated once in this time, and the few that are near often
_SHORTEST_S = 0.01  # a satellite that leaves the limits sooner than this is not taken


def schedule(
    fleet: Constellation,
    tracks: Indices,
    limits: Visibility,
    spec: HandoverSpec,
    first_s: float,
    last_s: float,
) -> list[Span]:
    """The turns of these tracks, in order. A satellite that is chosen again keeps its turn."""
    turns: list[Span] = []
    for turn in _choices(fleet, tracks, limits, spec, first_s, last_s):
        if turns and (turns[-1].track, turns[-1].end_s) == (turn.track, turn.start_s):
            turn = turn._replace(start_s=turns.pop().start_s)
        turns.append(turn)
    return turns


def _choices(
    fleet: Constellation,
    tracks: Indices,
    limits: Visibility,
    spec: HandoverSpec,
    first_s: float,
    last_s: float,
) -> Iterator[Span]:
    middles_s = first_s + _BLOCK_S * (np.arange(ceil((last_s - first_s) / _BLOCK_S)) + 0.5)
    blocks = fleet.nearby(tracks, limits.mount.site, limits.min_elevation_deg, middles_s, _BLOCK_S / 2)
    rng = np.random.default_rng(0)  # not the scenario's seed, so that every plant flies the same satellites
    now_s = first_s
    for middle_s, near in zip(middles_s.tolist(), blocks, strict=True):
        block_end_s = min(middle_s + _BLOCK_S / 2, last_s)
        while now_s < block_end_s:
            if (track := _choose(limits, near, now_s, rng if spec.choose == "random" else None)) is None:
                now_s = _next_rise_s(limits, near, now_s, block_end_s)
                continue
            ticks = floor((now_s - first_s + 1e-3) / spec.every_s) + 1
            wanted = Span(track, now_s, min(round(first_s + ticks * spec.every_s, 3), last_s))
            turn = next(limits.allowed([wanted]))
            yield turn
            now_s = turn.end_s


def _choose(limits: Visibility, near: Indices, now_s: float, rng: np.random.Generator | None) -> int | None:
    """The highest satellite within the limits, or with `rng` any of them."""
    if not len(near):
        return None
    state = limits.tracks.states(np.repeat(near, 2), np.tile([now_s, now_s + _SHORTEST_S], len(near)))
    within = (limits.margin_deg(state).reshape(-1, 2) >= 0).all(axis=1)
    if not within.any():
        return None
    merit = limits.mount.site.elevation_deg(state[0][::2]) if rng is None else rng.random(len(near))
    return int(near[np.where(within, merit, -np.inf).argmax()])


def _next_rise_s(limits: Visibility, near: Indices, now_s: float, until_s: float) -> float:
    """When the first of these satellites comes within the limits, or else `until_s`."""
    from_s = now_s + _SHORTEST_S
    if not len(near) or from_s >= until_s:
        return until_s
    rises = limits.allowed([Span(track, from_s, until_s) for track in near.tolist()])
    return min((rise.start_s for rise in rises), default=until_s)
