"""The design study: one pass of a circular orbit over an Earth that does not turn."""

from datetime import UTC, datetime

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.orbit.course import Course, State
from edgebf.orbit.earth import GM_KM3_S2, Site, east_north_up
from edgebf.orbit.search import last_inside

DEFAULT_START = datetime(2025, 1, 1, tzinfo=UTC)


class CircularPass(Course):
    """A pass from west to east, on the equator's side of the station, that rises at `start`."""

    name = "design study"
    ending = "a design study has one pass"

    def __init__(
        self,
        site: Site,
        radius_km: float,
        min_elevation_deg: float,
        max_elevation_deg: float,
        start: datetime | None,
    ) -> None:
        station = site.position_km
        sight = east_north_up(180.0 if station[2] >= 0 else 0.0, max_elevation_deg) @ site.axes
        along = station @ sight
        self._summit = station + sight * (np.sqrt(along**2 + radius_km**2 - station @ station) - along)
        self._ahead = radius_km * site.axes[0]
        self._rate_rad_s = float(np.sqrt(GM_KM3_S2 / radius_km**3))

        def above_mask(angle: Reals) -> Reals:
            path = np.outer(np.cos(angle), self._summit) + np.outer(np.sin(angle), self._ahead) - station
            sine: Reals = path @ site.axes[2] / np.linalg.norm(path, axis=1)
            return sine - float(np.sin(np.radians(min_elevation_deg)))

        half_s = float(last_inside(above_mask, np.zeros(1), np.full(1, np.pi), 1e-10)[0]) / self._rate_rad_s
        self.epoch_s = (start or DEFAULT_START).timestamp()
        self._summit_s = self.epoch_s + half_s
        self.windows = [(self.epoch_s, self.epoch_s + 2 * half_s)]
        self.step_s = max(half_s / 8, 1e-3)

    def state(self, times_s: Reals) -> State:
        angle = self._rate_rad_s * (times_s - self._summit_s)[:, None]
        cos, sin = np.cos(angle), np.sin(angle)
        return cos * self._summit + sin * self._ahead, self._rate_rad_s * (
            cos * self._ahead - sin * self._summit
        )
