"""Where the beam may go: above the mask, within the scan limit, and clear of the geostationary arc."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import ceil, floor

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.orbit.attitude import Attitudes
from edgebf.orbit.course import Indices, Span, State, Tracks
from edgebf.orbit.earth import angle_deg, unit
from edgebf.orbit.mount import Mount
from edgebf.orbit.search import last_inside, spans

_STEP_S = 1.0  # a low satellite moves about a degree in this time
_SWAY_STEP_S = 0.1  # and a platform that sways as far in this
_ROWS_AT_ONCE = 4096  # bounds the table of angles to the arc


def whole_ms(start_s: float, end_s: float) -> tuple[float, float]:
    """The widest span of whole milliseconds inside this one."""
    return ceil(start_s * 1000 - 0.01) / 1000, floor(end_s * 1000 + 0.01) / 1000


def _samples(start_s: Reals, end_s: Reals, step_s: float) -> tuple[Indices, Indices, Reals]:
    """Times from end to end of some spans: whose each is, where each span's begin, and the times."""
    counts = np.ceil((end_s - start_s) / step_s).astype(np.intp).clip(1) + 1
    firsts = np.cumsum(counts) - counts
    owner = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(owner)) - firsts[owner]) / (counts[owner] - 1)
    return owner, firsts, start_s[owner] + share * (end_s - start_s)[owner]


def _cut(whole: Span, parts: Iterable[tuple[float, ...]]) -> Iterator[Span]:
    """Parts of a span, in whole milliseconds. Its own ends stay, so that a handover opens no gap."""
    for part in parts:
        first_s, last_s = (x if x in whole[1:] else ms for x, ms in zip(part, whole_ms(*part), strict=True))
        if last_s > first_s:
            yield Span(whole.track, first_s, last_s)


def within_scan(tracks: Tracks, mount: Mount, attitudes: Attitudes, wanted: Sequence[Span]) -> Iterator[Span]:
    """The parts of each span in which a moving platform has the far end within the scan limit.

    All spans are searched at once. An excursion that is shorter than a step of the search may be missed.
    """
    which, start_s, end_s = (np.array(column) for column in zip(*wanted, strict=True))
    limit_deg = (mount.spec.max_scan_deg or 180.0) + 1e-6

    def margin_deg(owner: Indices, times_s: Reals) -> Reals:
        state, platform = tracks.states(which[owner], times_s), attitudes.axes(times_s)
        return limit_deg - angle_deg(mount.far_end(state, as_built=False, platform=platform)[:, 2])

    owner, firsts, times_s = _samples(start_s, end_s, _SWAY_STEP_S)
    holds = margin_deg(owner, times_s) >= 0
    before = np.flatnonzero((holds[1:] != holds[:-1]) & (np.diff(owner) == 0))
    inside_s, outside_s = times_s[before + ~holds[before]], times_s[before + holds[before]]
    crossings_s = last_inside(partial(margin_deg, owner[before]), inside_s, outside_s)
    by_span = np.split(crossings_s, np.searchsorted(before, firsts[1:]))
    for whole, own_s, opens in zip(wanted, by_span, holds[firsts].tolist(), strict=True):
        edges_s = [*[whole.start_s] * opens, *own_s.tolist(), whole.end_s]
        yield from _cut(whole, zip(edges_s[::2], edges_s[1::2], strict=False))


class Visibility:
    """The limits on some tracks: the elevation mask, the mount's scan limit and the distance from the arc."""

    def __init__(self, tracks: Tracks, mount: Mount, min_elevation_deg: float, separation_deg: float) -> None:
        self.tracks, self.mount = tracks, mount
        self.min_elevation_deg, self._separation_deg = min_elevation_deg, separation_deg
        self._arc = mount.site.geostationary_arc(step_deg=0.25)

    def __str__(self) -> str:
        words = f"above {self.min_elevation_deg:g} degrees"
        if self.mount.spec.max_scan_deg is not None:
            words += ", within mount.max_scan_deg"
        return words + (", clear of the geostationary arc" if self._separation_deg else "")

    def margin_deg(self, state: State) -> Reals:
        """How far a satellite is inside the nearest limit; negative outside it."""
        # The tolerance keeps a table's row that lies exactly on the mask.
        margin = self.mount.site.elevation_deg(state[0]) - self.min_elevation_deg + 1e-7
        if (max_scan_deg := self.mount.spec.max_scan_deg) is not None:
            scan_deg = angle_deg(self.mount.far_end(state, as_built=False)[:, 2])
            margin = np.minimum(margin, max_scan_deg - scan_deg)
        if self._separation_deg:
            blocks = np.array_split(self._sight(state), len(margin) // _ROWS_AT_ONCE + 1)
            nearest = np.concatenate([(block @ self._arc.T).max(axis=1, initial=-1.0) for block in blocks])
            margin = np.minimum(margin, angle_deg(nearest) - self._separation_deg)
        return margin

    def margin_on(self, track: int, times_s: Reals) -> Reals:
        """`margin_deg` along one track."""
        return self.margin_deg(self.tracks.states(np.full(len(times_s), track), times_s))

    def allowed(self, wanted: Sequence[Span]) -> Iterator[Span]:
        """The parts of each span that lie within the limits, cut at whole milliseconds. For a station."""
        which, start_s, end_s = (np.array(column) for column in zip(*wanted, strict=True))
        owner, firsts, times_s = _samples(start_s, end_s, _STEP_S)
        state = self.tracks.states(which[owner], times_s)
        margin, sight = self.margin_deg(state), self._sight(state)
        # A margin changes no faster than the satellite moves, so most spans are settled by these samples.
        moved_deg = np.append(angle_deg((sight[1:] * sight[:-1]).sum(axis=1)) * (np.diff(owner) == 0), 0)
        inside = np.minimum.reduceat(margin - moved_deg, firsts) >= 0
        outside = np.maximum.reduceat(margin + moved_deg, firsts) < 0
        for index in np.flatnonzero(~outside).tolist():
            track, ends = wanted[index].track, wanted[index][1:]
            parts = [ends] if inside[index] else spans(partial(self.margin_on, track), *ends, _STEP_S)
            yield from _cut(wanted[index], parts)

    def _sight(self, state: State) -> Reals:
        return unit(state[0] - self.mount.site.position_km)
