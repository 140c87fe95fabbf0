"""Finding the passes of a scenario."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile
from math import ceil, floor, inf

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.times import iso_time
from edgebf.orbit.course import Course
from edgebf.orbit.earth import Site, moment
from edgebf.orbit.mount import Look, Mount
from edgebf.orbit.pointing import PointingTable
from edgebf.orbit.satellite import load_satellite
from edgebf.orbit.search import spans, summits
from edgebf.orbit.study import Study
from edgebf.scenario import Scenario
from edgebf.scenario.model import LONGEST_PASS_S


@dataclass(frozen=True, eq=False)
class Pass:
    """One flight of the beam, from acquisition of signal (`aos`) to its loss (`los`)."""

    name: str
    aos: datetime
    los: datetime
    culmination: datetime
    max_elevation_deg: float
    mount: Mount

    @property
    def duration_s(self) -> float:
        """From `aos` to `los`."""
        return (self.los - self.aos).total_seconds()

    def times_s(self, seconds: ArrayLike) -> Reals:
        """Seconds after `aos`, as seconds since 1970."""
        return self.aos.timestamp() + np.atleast_1d(np.asarray(seconds, dtype=np.float64))

    def sample(self, seconds: ArrayLike) -> Look:
        """The line of sight at these seconds after `aos`."""
        return self.mount.look(self.times_s(seconds))

    def summary(self) -> dict[str, str | float]:
        """The pass as JSON values."""
        return {
            "name": self.name,
            "aos": iso_time(self.aos),
            "los": iso_time(self.los),
            "culmination": iso_time(self.culmination),
            "duration_s": self.duration_s,
            "max_elevation_deg": self.max_elevation_deg,
        }


def find_pass(scenario: Scenario) -> Pass:
    """The pass to fly: the first that ends after the scenario's start."""
    flown = next_passes(scenario, 1)[0]
    require_in_front(scenario, flown)
    return flown


def require_in_front(scenario: Scenario, flown: Pass) -> None:
    """Refuse a pass on which the beam would have to point behind the array."""
    seconds = np.linspace(0, flown.duration_s, 501)
    look = flown.sample(seconds)
    height = np.minimum(look.target[:, 2], look.boresight[:, 2])
    if height.min() < -1e-6:
        raise InputError(
            f"{scenario.source}: mount: {seconds[height.argmin()]:.0f} s after {iso_time(flown.aos)} "
            f"the beam would point {np.degrees(np.arcsin(-height.min())):.2g} degrees behind the array; "
            "set mount.max_scan_deg, or lower it, to fly only the part in view"
        )


def next_passes(scenario: Scenario, count: int) -> list[Pass]:
    """The coming passes: at least one, and fewer than `count` only if the orbit runs out."""
    search = _Search(scenario)
    return list(islice(search.passes(), count))


def find_passes(scenario: Scenario, hours: float = 24.0) -> list[Pass]:
    """The passes that end after the scenario's start, and rise within `hours` of it."""
    if not 0 < hours < 1e6:
        raise InputError(f"hours: should be above 0 and below a million; found {hours:g}")
    search = _Search(scenario)
    until_s = search.start_s + hours * 3600
    # The last moment itself may fall a rounding error outside the trusted days.
    if fault := search.course.fault_at(until_s - 1e-3):
        left = (search.course.windows[-1][1] - search.start_s) / 3600
        raise InputError(f"{scenario.source}: {fault}; ask for at most {floor(left * 10) / 10:g} hours")
    return list(takewhile(lambda found: found.aos.timestamp() <= until_s, search.passes()))


def _course(scenario: Scenario, site: Site) -> Course:
    orbit = scenario.orbit
    if orbit.pointing_file is not None:
        return PointingTable(orbit.pointing_file, site, scenario.start)
    if orbit.altitude_km is not None and orbit.max_elevation_deg is not None:
        return Study(scenario, site, orbit.altitude_km, orbit.max_elevation_deg)
    return load_satellite(orbit, scenario.start, f"{scenario.source}: orbit")


class _Search:
    """The times at which every limit of a scenario holds."""

    def __init__(self, scenario: Scenario) -> None:
        site = Site.of(scenario.station)
        self.scenario, self.course = scenario, _course(scenario, site)
        self.mount = Mount(scenario.mount, site, self.course)
        self.start_s = scenario.start.timestamp() if scenario.start else self.course.epoch_s
        if fault := self.course.fault_at(self.start_s):
            raise InputError(f"{scenario.source}: start: {fault}")
        keep_out = scenario.beam.geo_keep_out
        self._separation_deg = keep_out.min_separation_deg if keep_out else 0.0
        self._arc = site.geostationary_arc(step_deg=0.25)

    def _margin_deg(self, times_s: Reals) -> Reals:
        # The tolerance keeps a table's row that lies exactly on the mask.
        margin = self.mount.elevation_deg(times_s) - self.scenario.min_elevation_deg + 1e-7
        if (max_scan_deg := self.scenario.mount.max_scan_deg) is not None:
            scan_deg = _angle_deg(self.mount.far_end(self.course.state(times_s), as_built=False)[:, 2])
            margin = np.minimum(margin, max_scan_deg - scan_deg)
        if self._separation_deg:
            nearest = (self.mount.sight(times_s) @ self._arc.T).max(axis=1, initial=-1.0)
            margin = np.minimum(margin, _angle_deg(nearest) - self._separation_deg)
        return margin

    def passes(self) -> Iterator[Pass]:
        """Each pass in turn. Raises InputError if there is none at all."""
        none = True
        for aos_s, los_s in self._spans():
            if los_s - aos_s > LONGEST_PASS_S:
                raise InputError(
                    f"{self.scenario.source}: {self.course.name} stays in view for over a day; "
                    "set duration_s to say how long to fly"
                )
            summit = summits(self.mount.elevation_deg, np.array([aos_s]), np.array([los_s]), points=129)
            culmination, highest_deg = moment(round(summit[0], 3)), float(self.mount.elevation_deg(summit)[0])
            none = False
            yield Pass(self.course.name, moment(aos_s), moment(los_s), culmination, highest_deg, self.mount)
        if none:
            raise InputError(f"{self.scenario.source}: {self._why_none()}")

    def _spans(self) -> Iterator[tuple[float, float]]:
        """Rises and sets, on whole milliseconds inside the true ones."""
        duration_s, course = self.scenario.duration_s, self.course
        # A pass that is under way at the start is flown from its rise, unless its length is set.
        under_way = duration_s is None and self._margin_deg(np.array([self.start_s]))[0] >= 0
        from_s = self.start_s - (LONGEST_PASS_S if under_way else 0)
        for first_s, last_s in course.windows:
            if last_s <= self.start_s:
                continue
            for rise_s, set_s in spans(self._margin_deg, max(first_s, from_s), last_s, course.step_s):
                aos_s = ceil(rise_s * 1000 - 0.01) / 1000
                los_s = floor(min(set_s, aos_s + (duration_s or inf)) * 1000 + 0.01) / 1000
                cut_short = course.fault_at(aos_s - 0.01) or course.fault_at(los_s + 0.01)
                if los_s > max(aos_s, self.start_s) and (not cut_short or los_s - aos_s > LONGEST_PASS_S):
                    yield aos_s, los_s

    def _why_none(self) -> str:
        limits = f"above {self.scenario.min_elevation_deg:g} degrees"
        if self.scenario.mount.max_scan_deg is not None:
            limits += ", within mount.max_scan_deg"
        if self._separation_deg:
            limits += ", clear of the geostationary arc"
        start, end = (iso_time(moment(time_s)) for time_s in (self.start_s, self.course.windows[-1][1]))
        return f"no pass of {self.course.name} {limits} after {start} and before {end}; {self.course.ending}"


def _angle_deg(cosine: Reals) -> Reals:
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))
