"""The Earth-fixed frame, in kilometres, and a station in it. Times are seconds since 1970 in UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.scenario.geometry import StationSpec

Number = TypeVar("Number", np.float64, np.complex128)

DAY_S = 86_400.0
JULIAN_DAY_OF_1970 = 2_440_587.5
SPIN_RAD_S = 7.292115e-5
EQUATOR_KM = 6378.137
POLE_KM = 6356.752
GEOSTATIONARY_KM = 42_164.17
GM_KM3_S2 = 398_600.4418
J2 = 1.08263e-3


def moment(time_s: float) -> datetime:
    """A time as a date."""
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time_s)


def unit(vectors: NDArray[Number]) -> NDArray[Number]:
    """Vectors along the last axis, scaled to length 1. A zero vector stays zero."""
    scaled: NDArray[Number] = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
    return scaled


def angle_deg(cosine: Reals) -> Reals:
    """The angle with this cosine, which rounding may have put just past 1."""
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def east_north_up(azimuth_deg: Reals | float, elevation_deg: Reals | float) -> Reals:
    """The unit vector of a direction in the sky."""
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    level = np.cos(elevation)
    return np.stack([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)], axis=-1)


def clears_earth(from_km: Reals, to_km: Reals) -> NDArray[np.bool_]:
    """Whether each line of sight misses the ellipsoid, or from the ground, is above the horizon."""
    start, end = (point * [1, 1, EQUATOR_KM / POLE_KM] for point in (from_km, to_km))  # now a sphere
    path = end - start
    share = np.clip(-(start * path).sum(axis=-1) / np.maximum((path * path).sum(axis=-1), 1e-30), 0, 1)
    lowest_km = np.linalg.norm(start + share[:, None] * path, axis=-1)
    clear: NDArray[np.bool_] = (share == 0) | (lowest_km > EQUATOR_KM)
    return clear


@dataclass(frozen=True, eq=False)
class Site:
    """A station's place, and its east, north and up as rows."""

    position_km: Reals
    axes: Reals

    @classmethod
    def of(cls, station: StationSpec) -> "Site":
        """The site of a scenario's station."""
        from skyfield.toposlib import wgs84

        place = wgs84.latlon(station.latitude_deg, station.longitude_deg, station.altitude_m)
        longitude = np.radians(station.longitude_deg)
        east = np.array([-np.sin(longitude), np.cos(longitude), 0.0])
        latitude = np.radians(station.latitude_deg)
        up = np.array([east[1] * np.cos(latitude), -east[0] * np.cos(latitude), np.sin(latitude)])
        return cls(place.itrs_xyz.km, np.array([east, np.cross(up, east), up]))

    @property
    def against_the_arc(self) -> tuple[float, ...]:
        """The latitude's sine and cosine; and the place along north and up, in geostationary radii."""
        _, north, up = self.axes @ self.position_km / GEOSTATIONARY_KM
        return tuple(np.round([self.axes[2, 2], self.axes[1, 2], north, up], 7).tolist())

    def elevation_deg(self, points_km: Reals) -> Reals:
        """The elevation of Earth-fixed points (K, 3), without refraction."""
        east, north, up = self.axes @ (points_km - self.position_km).T
        elevation: Reals = np.degrees(np.arctan2(up, np.hypot(east, north)))
        return elevation

    def geostationary_arc(self, step_deg: float, offset_deg: float = 0.0) -> Reals:
        """Earth-fixed directions to the arc above the horizon, or to a line that far north of it."""
        own_longitude = np.arctan2(self.position_km[1], self.position_km[0])
        longitude = own_longitude + np.radians(step_deg) * np.arange(-(90 // step_deg), 90 // step_deg + 1)
        ring = np.stack([np.cos(longitude), np.sin(longitude), np.zeros_like(longitude)], axis=-1)
        arc = unit(GEOSTATIONARY_KM * ring - self.position_km)
        across = unit(np.cross(arc, np.cross([0.0, 0.0, 1.0], ring)))
        line: Reals = arc * np.cos(np.radians(offset_deg)) + across * np.sin(np.radians(offset_deg))
        return np.compress(line @ self.axes[2] >= 0, line, axis=0)


@cache
def _timescale() -> Any:
    from skyfield.iokit import Loader

    return Loader(".").timescale(builtin=True)


@cache
def _ut1_minus_utc_s(day: float) -> float:
    # Past its table skyfield extrapolates without the leap seconds that keep this under 0.9 s.
    return float(np.clip(_timescale().utc(1970, 1, 1 + int(day), 12).dut1, -0.9, 0.9))


def sidereal_angle(times_s: Reals) -> Reals:
    """How far the Earth has turned in SGP4's frame, TEME, in radians."""
    from skyfield.sgp4lib import theta_GMST1982

    days, seconds = np.divmod(times_s, DAY_S)
    distinct, which = np.unique(days, return_inverse=True)
    seconds += np.array([_ut1_minus_utc_s(day) for day in distinct])[which]
    angle: Reals = theta_GMST1982(JULIAN_DAY_OF_1970 + days, seconds / DAY_S)[0]
    return angle


def from_teme(times_s: Reals, position: Reals, velocity: Reals) -> tuple[Reals, Reals]:
    """SGP4's position and velocity in the Earth-fixed frame, neglecting polar motion (under 20 m)."""
    position, velocity = _turned(sidereal_angle(times_s), position, velocity)
    return position, velocity - _carried(position)


def to_teme(times_s: Reals, position: Reals, velocity: Reals) -> tuple[Reals, Reals]:
    """The reverse of `from_teme`."""
    position, velocity = _turned(-sidereal_angle(times_s), position, velocity)
    return position, velocity + _carried(position)


def _turned(angle: Reals, *vectors: Reals) -> list[Reals]:
    """Vectors (K, 3) in a frame that has turned this far about z."""
    cos, sin = np.cos(angle), np.sin(angle)
    return [
        np.stack([cos * x + sin * y, cos * y - sin * x, z], axis=-1) for x, y, z in map(np.transpose, vectors)
    ]


def _carried(position: Reals) -> Reals:
    """The velocity of a point that turns with the Earth."""
    velocity: Reals = position[:, [1, 0, 2]] * np.array([-SPIN_RAD_S, SPIN_RAD_S, 0.0])
    return velocity


def celestial_to_teme(times_s: Reals) -> Reals:
    """The rotations (K, 3, 3) from the GCRF. They change so slowly that one a day is computed."""
    from skyfield.sgp4lib import TEME

    days = np.union1d(times_s // DAY_S, times_s // DAY_S + 1)
    daily = TEME.rotation_at(_timescale().utc(1970, 1, 1 + days)).reshape(9, -1)
    return np.stack([np.interp(times_s / DAY_S, days, entry) for entry in daily], axis=-1).reshape(-1, 3, 3)


def from_tai(times_s: Reals) -> Reals:
    """Times that were read from a TAI clock, in UTC."""
    days, which = np.unique(times_s // DAY_S, return_inverse=True)
    noons = _timescale().utc(1970, 1, 1 + days, 12)
    utc_s: Reals = times_s - np.round((noons.tai - (JULIAN_DAY_OF_1970 + days + 0.5)) * DAY_S)[which]
    return utc_s


def gravity(position_km: Reals) -> Reals:
    """The acceleration in km/s^2 at points (..., 3), with the Earth's equatorial bulge."""
    square = (position_km**2).sum(axis=-1, keepdims=True)
    bulge = 1.5 * J2 * EQUATOR_KM**2 / square * (np.array([1, 1, 3]) - 5 * position_km[..., 2:] ** 2 / square)
    acceleration: Reals = -GM_KM3_S2 * position_km / square**1.5 * (1 + bulge)
    return acceleration
