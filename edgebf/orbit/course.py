"""What the three kinds of orbit have in common."""

from abc import ABC, abstractmethod

from edgebf.base.arrays import Reals

State = tuple[Reals, Reals]  # position in km and velocity in km/s, each (K, 3)


class Course(ABC):
    """A satellite's path through the Earth-fixed frame. Times are seconds since 1970 in UTC."""

    name: str
    epoch_s: float  # where the search starts by default
    windows: list[tuple[float, float]]  # the times that it knows
    ending: str  # why it knows no later ones
    step_s = 60.0  # short enough that the elevation has at most one summit in two steps
    knows_range = True
    earth_spin_rad_s = 0.0  # what to add back for the direction of flight

    @abstractmethod
    def state(self, times_s: Reals) -> State:
        """Where it is at these times, and how it moves."""

    def fault_at(self, time_s: float) -> str | None:
        """Why the path cannot be trusted at this time, if it cannot."""
        return None
