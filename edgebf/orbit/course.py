"""What the kinds of orbit have in common. Times are seconds since 1970 in UTC."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.times import iso_time
from edgebf.orbit.earth import moment
from edgebf.orbit.elements import ElementEntry

if TYPE_CHECKING:
    from edgebf.orbit.schedule import Schedule

State = tuple[Reals, Reals]  # position in km and velocity in km/s, each (K, 3)
Indices = NDArray[np.intp]


class Span(NamedTuple):
    """A stretch of time on one track."""

    track: int
    start_s: float
    end_s: float


class Tracks(ABC):
    """Numbered paths of satellites through the Earth-fixed frame."""

    name: str
    epoch_s: float  # where the search starts by default
    knows_range = True
    schedule: "Schedule | None" = None  # of channel and power
    earth_spin_rad_s = 0.0  # what to add back for the direction of flight

    @abstractmethod
    def states(self, tracks: Indices, times_s: Reals) -> State:
        """Where the satellite of `tracks[k]` is at `times_s[k]`, and how it moves."""

    def satellite(self, track: int) -> str:
        """The name of a track's satellite."""
        return self.name

    def record(self, track: int) -> ElementEntry | None:
        """The element set that a track was read from, if any."""
        return None


class Course(Tracks):
    """One satellite's path."""

    windows: list[tuple[float, float]]  # the times that it knows
    ending: str  # why it knows no later ones
    step_s = 60.0  # short enough that the elevation has at most one summit in two steps

    @abstractmethod
    def state(self, times_s: Reals) -> State:
        """Where it is at these times, and how it moves."""

    def states(self, tracks: Indices, times_s: Reals) -> State:
        return self.state(times_s)

    def fault_at(self, time_s: float) -> str | None:
        """Why the path cannot be trusted at this time, if it cannot."""
        return None

    def fault_between(self, first_s: float, last_s: float) -> str | None:
        """Why the path is not known for all of this time, if it is not."""
        known = any(start_s <= first_s and last_s <= end_s for start_s, end_s in self.windows)
        span = " to ".join(iso_time(moment(time_s)) for time_s in (first_s, last_s))
        unknown = None if known else f"the path of {self.name} is not known for all of {span}"
        return self.fault_at(first_s) or self.fault_at(last_s) or unknown

    def nearest_window(self, times_s: Reals) -> Indices:
        """The index of the window that holds each time, or else of the nearest one."""
        first, last = np.array(self.windows).T
        return np.searchsorted((last[:-1] + first[1:]) / 2, times_s)
