"""Finding the passes of a scenario."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice, takewhile
from math import floor, inf
from typing import NamedTuple

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.ranges import check_count
from edgebf.base.times import iso_time
from edgebf.orbit.attitude import Attitudes
from edgebf.orbit.constellation import Constellation, load_constellation
from edgebf.orbit.course import Course, Span
from edgebf.orbit.earth import Site, moment
from edgebf.orbit.flight import Pass
from edgebf.orbit.handover import schedule
from edgebf.orbit.limits import Visibility, whole_ms, within_scan
from edgebf.orbit.mount import Mount
from edgebf.orbit.pointing import PointingTable
from edgebf.orbit.satellite import TRUSTED_DAYS, load_satellite
from edgebf.orbit.search import spans
from edgebf.orbit.study import CircularPass
from edgebf.scenario import Scenario
from edgebf.scenario.geometry import HandoverSpec
from edgebf.scenario.model import LONGEST_PASS_S


class Outage(NamedTuple):
    """A whole flight with no satellite, in UTC."""

    aos: str
    los: str


def find_pass(scenario: Scenario) -> Pass:
    """The pass to fly: the first that ends after the scenario's start."""
    flown = next_passes(scenario, 1)[0]
    require_in_front(scenario, flown)
    return flown


def require_in_front(scenario: Scenario, flown: Pass) -> None:
    """Refuse a pass on which the beam would have to point behind the array."""
    seconds = flown.outline_s
    look = flown.sample(seconds)
    height = np.where(look.served, np.minimum(look.target[:, 2], look.boresight[:, 2]), 1.0)
    if height.min() < -1e-6:
        raise InputError(
            f"{scenario.source}: mount: {seconds[height.argmin()]:.0f} s after {iso_time(flown.aos)} "
            f"the beam would point {np.degrees(np.arcsin(-height.min())):.2g} degrees behind the array; "
            "set mount.max_scan_deg, or lower it, to fly only the part in view"
        )


def next_passes(scenario: Scenario, count: int) -> list[Pass]:
    """The coming passes: at least one, and fewer than `count` only if the orbit runs out.

    A constellation's passes are flights of `duration_s`, one after another.
    """
    return next_flights(scenario, count)[0]


def next_flights(scenario: Scenario, count: int) -> tuple[list[Pass], list[Outage]]:
    """`next_passes`, and those among a constellation's `count` flights that no satellite serves at all."""
    check_count("count", count, 1, 10**6)
    search = _Search(scenario)
    return [_under_way(scenario, each) for each in islice(search.passes(inf, count), count)], search.outages


def _under_way(scenario: Scenario, flown: Pass) -> Pass:
    """A pass on the scenario's moving platform, with a gap wherever that turns it past the scan limit."""
    mount, first_s, last_s = scenario.mount, flown.aos.timestamp(), flown.los.timestamp()
    if mount.attitude_file is None:
        return flown
    attitudes = Attitudes(mount.attitude_file, flown.aos, mount.on == "station")
    attitudes.require_over(first_s, last_s)
    if mount.max_scan_deg is None:
        return replace(flown, attitudes=attitudes)
    wanted = [Span(x.track, first_s + x.start_s, first_s + x.end_s) for x in flown.contacts]
    served = list(within_scan(flown.tracks, flown.mount, attitudes, wanted))
    if not served:
        raise InputError(
            f"{attitudes.source}: at these attitudes the pass is never within mount.max_scan_deg"
        )
    return replace(
        Pass.of(flown.tracks, flown.mount, first_s, last_s, served, flown.left_out), attitudes=attitudes
    )


def find_passes(scenario: Scenario, hours: float | None = None) -> list[Pass]:
    """The passes that end after the scenario's start, and rise within `hours` of it.

    The default is 24 hours, or a constellation's one flight. They are for a platform that stands level.
    """
    return find_flights(scenario, hours)[0]


def find_flights(scenario: Scenario, hours: float | None = None) -> tuple[list[Pass], list[Outage]]:
    """`find_passes`, and those of a constellation's flights that no satellite serves at all."""
    if hours is not None and not 0 < hours < 1e6:
        raise InputError(f"hours: should be above 0 and below a million; found {hours:g}")
    search = _Search(scenario)
    tracks = search.tracks
    if isinstance(tracks, Constellation):
        return list(search.passes(search.start_s + (hours or 1e-6) * 3600)), search.outages
    until_s = search.start_s + (hours or 24.0) * 3600
    # The last moment itself may fall a rounding error outside the trusted days.
    if fault := tracks.fault_at(until_s - 1e-3):
        left = (tracks.windows[-1][1] - search.start_s) / 3600
        raise InputError(f"{scenario.source}: {fault}; ask for at most {floor(left * 10) / 10:g} hours")
    return list(takewhile(lambda found: found.aos.timestamp() <= until_s, search.passes(until_s))), []


def _load(scenario: Scenario, site: Site) -> Course | Constellation:
    orbit = scenario.orbit
    if orbit.pointing_file is not None:
        return PointingTable(
            orbit.pointing_file, scenario.station, scenario.start, scenario.condition, scenario.ranges
        )
    if orbit.altitude_km is not None and orbit.max_elevation_deg is not None:
        ground_km = float(np.linalg.norm(site.position_km)) - scenario.station.altitude_m / 1000
        elevations_deg = scenario.min_elevation_deg, orbit.max_elevation_deg
        return CircularPass(site, ground_km + orbit.altitude_km, *elevations_deg, scenario.start)
    if orbit.walker or scenario.handover:
        return load_constellation(orbit, scenario.start, scenario.source)
    return load_satellite(orbit, scenario.start, f"{scenario.source}: orbit")


class _Search:
    """The times at which every limit of a scenario holds."""

    def __init__(self, scenario: Scenario) -> None:
        site = Site.of(scenario.station)
        self.scenario, self.tracks = scenario, _load(scenario, site)
        self.outages: list[Outage] = []
        keep_out = scenario.beam.geo_keep_out
        mount = Mount(scenario.mount, site, self.tracks.earth_spin_rad_s)
        separation_deg = keep_out.min_separation_deg if keep_out else 0.0
        self.limits = Visibility(self.tracks, mount, scenario.min_elevation_deg, separation_deg)
        self.start_s = scenario.start.timestamp() if scenario.start else self.tracks.epoch_s
        if isinstance(self.tracks, Course) and (fault := self.tracks.fault_at(self.start_s)):
            raise InputError(f"{scenario.source}: start: {fault}")

    def passes(self, until_s: float, most: float = inf) -> Iterator[Pass]:
        """Each pass in turn; a constellation's stop at `until_s` or after `most`. None is an InputError."""
        tracks = self.tracks
        if isinstance(tracks, Constellation):
            yield from self._in_service(tracks, until_s, most)
            return
        handed_over = isinstance(tracks, PointingTable) and tracks.has_handovers
        none = True
        for aos_s, los_s, served in (
            self._whole_table(tracks) if handed_over else self._rises_and_sets(tracks)
        ):
            if los_s - aos_s > LONGEST_PASS_S:
                raise InputError(
                    f"{self.scenario.source}: {tracks.name} stays in view for over a day; "
                    "set duration_s to say how long to fly"
                )
            none = False
            yield Pass.of(tracks, self.limits.mount, aos_s, los_s, served)
        if none:
            raise self._no_pass(tracks.windows[-1][1], tracks.ending)

    def _rises_and_sets(self, course: Course) -> Iterator[tuple[float, float, list[Span]]]:
        """One satellite's passes, on whole milliseconds inside the true ones."""
        duration_s, start = self.scenario.duration_s, np.array([self.start_s])
        # A pass that is under way at the start is flown from its rise, unless its length is set.
        under_way = duration_s is None and self.limits.margin_deg(course.state(start))[0] >= 0
        from_s = self.start_s - (LONGEST_PASS_S if under_way else 0)
        for track, (first_s, last_s) in enumerate(course.windows):
            if last_s <= self.start_s:
                continue
            margin = partial(self.limits.margin_on, track)
            for rise_s, set_s in spans(margin, max(first_s, from_s), last_s, course.step_s):
                aos_s, _ = whole_ms(rise_s, set_s)
                _, los_s = whole_ms(aos_s, min(set_s, aos_s + (duration_s or inf)))
                cut_short = course.fault_at(aos_s - 0.01) or course.fault_at(los_s + 0.01)
                if los_s > max(aos_s, self.start_s) and (not cut_short or los_s - aos_s > LONGEST_PASS_S):
                    yield aos_s, los_s, [Span(track, aos_s, los_s)]

    def _whole_table(self, table: Course) -> Iterator[tuple[float, float, list[Span]]]:
        """A table with handovers as one flight, with a gap wherever it leaves the limits."""
        duration_s, first_s, last_s = self.scenario.duration_s, table.windows[0][0], table.windows[-1][1]
        aos_s, _ = whole_ms(max(first_s, self.start_s) if duration_s else first_s, last_s)
        _, los_s = whole_ms(aos_s, min(last_s, aos_s + (duration_s or inf)))
        if los_s - aos_s > LONGEST_PASS_S:
            raise InputError(
                f"{self.scenario.source}: {table.name} lasts over a day; set duration_s to fly a part of it"
            )
        cut = (Span(at, max(start, aos_s), min(end, los_s)) for at, (start, end) in enumerate(table.windows))
        wanted = [span for span in cut if span.end_s > span.start_s]
        if los_s > self.start_s and wanted and (served := list(self.limits.allowed(wanted))):
            yield aos_s, los_s, served

    def _in_service(self, fleet: Constellation, until_s: float, most: float) -> Iterator[Pass]:
        """Flights of `duration_s`, one after another, for as long as any elements can be trusted."""
        duration_s = self.scenario.duration_s or 0.0
        spec = self.scenario.handover or HandoverSpec()
        for index in count():
            aos_s, los_s = (round(self.start_s + at * duration_s, 3) for at in (index, index + 1))
            if aos_s >= until_s or index >= most:
                if len(self.outages) == index:
                    raise self._no_pass(
                        aos_s, "duration_s ends there" if index == 1 else "look further ahead"
                    )
                return
            trusted = fleet.trusted(aos_s, los_s)
            if not len(trusted):
                if index and until_s == inf:
                    return
                raise InputError(
                    f"{self.scenario.source}: every element set of {fleet.name} has decayed by "
                    f"{iso_time(moment(los_s))} or is over {TRUSTED_DAYS} days from it; their usual epoch "
                    f"is {iso_time(moment(fleet.epoch_s))}"
                )
            if served := schedule(fleet, trusted, self.limits, spec, aos_s, los_s):
                yield Pass.of(fleet, self.limits.mount, aos_s, los_s, served, len(fleet) - len(trusted))
            else:
                self.outages.append(Outage(iso_time(moment(aos_s)), iso_time(moment(los_s))))

    def _no_pass(self, end_s: float, ending: str) -> InputError:
        start, end = (iso_time(moment(time_s)) for time_s in (self.start_s, end_s))
        return InputError(
            f"{self.scenario.source}: no pass of {self.tracks.name} {self.limits} after {start} "
            f"and before {end}; {ending}"
        )
