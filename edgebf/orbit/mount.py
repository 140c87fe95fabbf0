"""What an array sees from where it is mounted."""

from dataclasses import dataclass

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.orbit.course import Course, State
from edgebf.orbit.earth import Site, unit
from edgebf.scenario.geometry import MountSpec


@dataclass(frozen=True, eq=False)
class Look:
    """The satellite as the station sees it, and the far end as the array sees it, at K times."""

    azimuth_deg: Reals  # from north through east
    elevation_deg: Reals
    range_km: Reals  # NaN from a pointing table without range
    range_rate_km_s: Reals  # positive when receding
    target: Reals  # (K, 3): the true direction, in the array's frame
    boresight: Reals  # (K, 3): where the controller believes it is


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """The array's place and axes in the Earth-fixed frame. A station's have 1 row in place of K."""

    position_km: Reals  # (K, 3)
    axes: Reals  # (K, 3, 3): x, y and z as rows

    def local(self, vectors: Reals) -> Reals:
        """Earth-fixed vectors (K, 3) as unit vectors in the array's frame."""
        return unit(np.einsum("...ij,...j->...i", self.axes, vectors))

    def towards(self, points_km: Reals) -> Reals:
        """The directions of Earth-fixed points."""
        return self.local(points_km - self.position_km)


def _turned(axis: tuple[float, float, float], angle_deg: float) -> Reals:
    """The axes, as rows, of a frame after a right-handed turn (Rodrigues' formula)."""
    cross, angle = np.cross(axis, np.eye(3)), np.radians(angle_deg)
    axes: Reals = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
    return axes


class Mount:
    """The array on its station or satellite."""

    def __init__(self, spec: MountSpec, site: Site, course: Course) -> None:
        self.spec, self.site, self.course = spec, site, course
        cos, sin = np.cos(np.radians(spec.heading_deg)), np.sin(np.radians(spec.heading_deg))
        lean_x, lean_y = (sin, cos) if spec.on == "station" else (cos, sin)
        self._drawn = _turned((0, 0, 1), spec.rotation_deg) @ _turned((-lean_y, lean_x, 0), spec.tilt_deg)
        self._built = (
            _turned((1, 0, 0), spec.roll_error_deg)
            @ _turned((0, 1, 0), spec.pitch_error_deg)
            @ _turned((0, 0, 1), spec.yaw_error_deg)
            @ self._drawn
        )

    def viewpoint(self, state: State, *, as_built: bool) -> Viewpoint:
        """Where the array is, given the satellite's state: with its attitude errors, or as drawn."""
        attitude = self._built if as_built else self._drawn
        if self.spec.on == "station":
            return Viewpoint(self.site.position_km[None], (attitude @ self.site.axes)[None])
        position, velocity = state
        nadir = -unit(position)
        right = unit(np.cross(nadir, velocity + np.cross([0, 0, self.course.earth_spin_rad_s], position)))
        return Viewpoint(position, attitude @ np.stack([np.cross(right, nadir), right, nadir], axis=1))

    def far_end(self, state: State, *, as_built: bool) -> Reals:
        """The direction of the link's other end, in the array's frame."""
        points_km = state[0] if self.spec.on == "station" else self.site.position_km
        return self.viewpoint(state, as_built=as_built).towards(points_km)

    def sight(self, times_s: Reals) -> Reals:
        """Earth-fixed unit vectors from the station to the satellite."""
        return unit(self.course.state(times_s)[0] - self.site.position_km)

    def elevation_deg(self, times_s: Reals) -> Reals:
        """The satellite's elevation at the station, without refraction."""
        return _elevation_deg(self.sight(times_s) @ self.site.axes.T)

    def look(self, times_s: Reals) -> Look:
        """Everything about the line of sight."""
        position, velocity = state = self.course.state(times_s)
        error_s = self.spec.timing_error_s
        believed = self.course.state(times_s + error_s) if error_s else state
        path_km = position - self.site.position_km
        range_km = np.linalg.norm(path_km, axis=1) * (1.0 if self.course.knows_range else np.nan)
        sky = path_km @ self.site.axes.T
        return Look(
            azimuth_deg=np.degrees(np.arctan2(sky[:, 0], sky[:, 1])) % 360,
            elevation_deg=_elevation_deg(sky),
            range_km=range_km,
            range_rate_km_s=(path_km * velocity).sum(axis=1) / range_km,
            target=self.far_end(state, as_built=True),
            boresight=self.far_end(believed, as_built=False),
        )


def _elevation_deg(sky: Reals) -> Reals:
    return np.degrees(np.arctan2(sky[:, 2], np.hypot(sky[:, 0], sky[:, 1])))
