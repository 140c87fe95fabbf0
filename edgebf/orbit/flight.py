"""A pass: which satellite the beam follows when, and the line of sight to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Reals
from edgebf.base.times import iso_time
from edgebf.orbit.attitude import Attitudes
from edgebf.orbit.course import Indices, Span, State, Tracks
from edgebf.orbit.earth import moment
from edgebf.orbit.mount import Mount, Viewpoint
from edgebf.orbit.readers.omm import omm_keys
from edgebf.orbit.search import summits

_ROUNDING_S = 2e-6  # seconds since 1970 are held to a quarter of a microsecond


@dataclass(frozen=True)
class Contact:
    """One `satellite`'s turn, from `start_s` to `end_s` after the pass's `aos`.

    It peaks at `max_elevation_deg`, and `track` is its place among the pass's `tracks`.

    >>> from edgebf import Scenario, find_pass
    >>> find_pass(Scenario.example()).contacts[0].start_s
    0.0
    """

    satellite: str
    start_s: float
    end_s: float
    max_elevation_deg: float
    track: int


@dataclass(frozen=True, eq=False)
class Look:
    """The satellite as the station sees it, and the far end as the array sees it, at K times.

    In a gap the geometry stays where the last contact ended, or where the first will begin.
    """

    azimuth_deg: Reals  # from north through east
    elevation_deg: Reals
    range_km: Reals  # NaN from a pointing table without range
    range_rate_km_s: Reals  # positive when receding
    target: Reals  # (K, 3): the true direction, in the array's frame
    boresight: Reals  # (K, 3): where the controller believes it is
    satellite: NDArray[np.object_]  # its name, or "" in a gap
    served: NDArray[np.bool_]  # false in a gap
    contact: Indices  # among the pass's `contacts`


@dataclass(frozen=True, eq=False)
class Pass:
    """One flight of the beam, from acquisition of signal (`aos`) to its loss (`los`).

    With handovers it is the whole time in service, which may begin or end in a gap. It has a `name`, peaks at
    `max_elevation_deg` at `culmination`, and serves its `contacts` in turn. `mount` turns the satellites'
    `tracks` into boresights. `left_out` counts those of an element file that are too old or have decayed.
    A moving platform has `attitudes`.

    >>> from edgebf import Scenario, find_pass
    >>> find_pass(Scenario.example()).sample([0.0, 60.0]).boresight.shape
    (2, 3)
    """

    name: str
    aos: datetime
    los: datetime
    culmination: datetime
    max_elevation_deg: float
    contacts: tuple[Contact, ...]
    mount: Mount
    tracks: Tracks
    left_out: int = 0
    attitudes: Attitudes | None = None

    @classmethod
    def of(
        cls,
        tracks: Tracks,
        mount: Mount,
        aos_s: float,
        los_s: float,
        spans: Sequence[Span],
        left_out: int = 0,
    ) -> "Pass":
        """The pass that serves these spans, which are in order and do not overlap."""
        which, first_s, last_s = (np.array(column) for column in zip(*spans, strict=True))

        def elevation_deg(times_s: Reals) -> Reals:
            position_km, _ = tracks.states(np.repeat(which, len(times_s) // len(which)), times_s)
            return mount.site.elevation_deg(position_km)

        summits_s = summits(elevation_deg, first_s, last_s, points=max(129 // len(spans), 9))
        peaks_deg = elevation_deg(summits_s)
        contacts = tuple(
            Contact(tracks.satellite(track), round(start - aos_s, 6), round(end - aos_s, 6), peak_deg, track)
            for (track, start, end), peak_deg in zip(spans, peaks_deg.tolist(), strict=True)
        )
        aos, los, summit = map(moment, (aos_s, los_s, round(summits_s[peaks_deg.argmax()], 3)))
        return cls(tracks.name, aos, los, summit, float(peaks_deg.max()), contacts, mount, tracks, left_out)

    @property
    def duration_s(self) -> float:
        """From `aos` to `los`."""
        return (self.los - self.aos).total_seconds()

    @property
    def culmination_s(self) -> float:
        """From `aos` to the highest point."""
        return (self.culmination - self.aos).total_seconds()

    @property
    def handovers_s(self) -> Reals:
        """When each contact but the first begins. That instant belongs to the new satellite."""
        return self._bounds_s[1:, 0]

    @cached_property
    def gaps_s(self) -> Reals:
        """The start and end (G, 2) of each time in which no satellite is served."""
        between = np.concatenate([[0.0], self._bounds_s.ravel(), [self.duration_s]]).reshape(-1, 2)
        return np.compress(between[:, 1] - between[:, 0] > _ROUNDING_S, between, axis=0)

    @property
    def outline_s(self) -> Reals:
        """Seconds that cover the pass evenly and every contact, however short, from end to end."""
        within = np.linspace(self._bounds_s[:, 0], self._bounds_s[:, 1] - 2 * _ROUNDING_S, 5)
        return np.union1d(np.linspace(0, self.duration_s, 501), within)

    @property
    def elements(self) -> list[dict[str, str | float | None]]:
        """The element sets that were flown, as OMM keys. Saved as JSON, the list is an orbit file."""
        records = (self.tracks.record(track) for track in dict.fromkeys(self._track_of.tolist()))
        return [omm_keys(record) for record in records if record]

    def times_s(self, seconds: ArrayLike) -> Reals:
        """Seconds after `aos`, as seconds since 1970."""
        return self.aos.timestamp() + np.atleast_1d(np.asarray(seconds, dtype=np.float64))

    def state(self, seconds: ArrayLike, ahead_s: float | Reals = 0.0) -> State:
        """The Earth-fixed position and velocity of the satellite that is served, `ahead_s` later."""
        contact, _, held_s = self._serving(seconds)
        return self.tracks.states(self._track_of[contact], self.times_s(held_s + ahead_s))

    def platform(self, seconds: ArrayLike) -> Reals | None:
        """The platform's axes as rows (K, 3, 3), or None if it does not turn."""
        return self.attitudes.axes(self.times_s(seconds)) if self.attitudes else None

    def viewpoint(self, seconds: ArrayLike, *, as_built: bool) -> Viewpoint:
        """Where the array is and how it is turned: truly, or as the controller believes."""
        ahead_s = 0.0 if as_built else self.mount.spec.timing_error_s
        return self.mount.viewpoint(
            self.state(seconds, ahead_s), as_built=as_built, platform=self.platform(seconds)
        )

    def sample(self, seconds: ArrayLike, ahead_s: float | Reals = 0.0) -> Look:
        """The line of sight at these seconds after `aos`; or `ahead_s` later, to the same satellite."""
        contact, served, _ = self._serving(seconds)
        position, velocity = state = self.state(seconds, ahead_s)
        site, error_s = self.mount.site, self.mount.spec.timing_error_s
        believed = self.state(seconds, ahead_s + error_s) if error_s else state
        platform = self.platform(np.add(seconds, ahead_s))
        path_km = position - site.position_km
        range_km = np.linalg.norm(path_km, axis=1) * (1.0 if self.tracks.knows_range else np.nan)
        return Look(
            azimuth_deg=np.degrees(np.arctan2(path_km @ site.axes[0], path_km @ site.axes[1])) % 360,
            elevation_deg=site.elevation_deg(position),
            range_km=range_km,
            range_rate_km_s=(path_km * velocity).sum(axis=1) / range_km,
            target=self.mount.far_end(state, as_built=True, platform=platform),
            boresight=self.mount.far_end(believed, as_built=False, platform=platform),
            satellite=np.where(served, self._name_of[contact], ""),
            served=served,
            contact=contact,
        )

    def summary(self) -> dict[str, str | float]:
        """The pass as JSON values."""
        return {
            "name": self.name,
            "aos": iso_time(self.aos),
            "los": iso_time(self.los),
            "culmination": iso_time(self.culmination),
            "duration_s": self.duration_s,
            "max_elevation_deg": self.max_elevation_deg,
            "satellites": len(set(self._name_of)),
            "handovers": len(self.handovers_s),
            "gaps": len(self.gaps_s),
            "gap_s": round(float(np.diff(self.gaps_s).sum()), 6),
            "left_out": self.left_out,
        }

    def timetable(self) -> list[dict[str, str | float | None]]:
        """Each contact and each gap in order, as JSON values. A gap has no satellite and no elevation."""
        rows = [(each.start_s, each.end_s, each.satellite, each.max_elevation_deg) for each in self.contacts]
        gaps = [(start_s, end_s, None, None) for start_s, end_s in self.gaps_s.tolist()]
        return [
            {
                "satellite": satellite,
                "start": iso_time(self.aos + timedelta(seconds=start_s)),
                "end": iso_time(self.aos + timedelta(seconds=end_s)),
                "duration_s": round(end_s - start_s, 6),
                "max_elevation_deg": peak_deg,
            }
            for start_s, end_s, satellite, peak_deg in sorted([*rows, *gaps], key=lambda row: row[0])
        ]

    def _serving(self, seconds: ArrayLike) -> tuple[Indices, NDArray[np.bool_], Reals]:
        """Each time's contact, whether it is served, and the time at which to look at its satellite."""
        at_s = np.atleast_1d(np.asarray(seconds, dtype=np.float64))
        contact = np.searchsorted(self.handovers_s, at_s + _ROUNDING_S, side="right")
        start_s, end_s = self._bounds_s[contact].T
        # Before `aos` and after `los`, whatever holds at that end goes on.
        inside_s = np.clip(at_s, 0, self.duration_s)
        served = (inside_s >= start_s - _ROUNDING_S) & (inside_s <= end_s + _ROUNDING_S)
        return contact, served, np.where(served, at_s, np.clip(at_s, start_s, end_s))

    @cached_property
    def _bounds_s(self) -> Reals:
        return np.array([(contact.start_s, contact.end_s) for contact in self.contacts])

    @cached_property
    def _track_of(self) -> Indices:
        return np.array([contact.track for contact in self.contacts])

    @cached_property
    def _name_of(self) -> NDArray[np.object_]:
        return np.array([contact.satellite for contact in self.contacts], dtype=object)
