"""What an array sees from where it is mounted."""

from dataclasses import dataclass

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.orbit.course import State
from edgebf.orbit.earth import Site, unit
from edgebf.scenario.geometry import MountSpec


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """The array's place and axes in the Earth-fixed frame. What stands still has 1 row in place of K."""

    position_km: Reals  # (K, 3)
    axes: Reals  # (K, 3, 3): x, y and z as rows

    def local(self, vectors: Reals) -> Reals:
        """Earth-fixed vectors (K, 3) as unit vectors in the array's frame."""
        return unit(np.einsum("...ij,...j->...i", self.axes, vectors))

    def towards(self, points_km: Reals) -> Reals:
        """The directions of Earth-fixed points."""
        return self.local(points_km - self.position_km)


def _turned(axis: tuple[float, float, float], angle_deg: float) -> Reals:
    """The axes, as rows, of a frame after a right-handed turn (Rodrigues' formula).

    Importing SciPy's rotations would take longer than listing a day of passes.
    """
    cross, angle = np.cross(axis, np.eye(3)), np.radians(angle_deg)
    axes: Reals = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
    return axes


class Mount:
    """The array on its station or satellite."""

    def __init__(self, spec: MountSpec, site: Site, earth_spin_rad_s: float) -> None:
        self.spec, self.site, self._spin_rad_s = spec, site, earth_spin_rad_s
        cos, sin = np.cos(np.radians(spec.heading_deg)), np.sin(np.radians(spec.heading_deg))
        lean_x, lean_y = (sin, cos) if spec.on == "station" else (cos, sin)
        # The array's axes as rows: in east, north and up, or in a satellite's forward, right and down.
        self.drawn = _turned((0, 0, 1), spec.rotation_deg) @ _turned((-lean_y, lean_x, 0), spec.tilt_deg)
        self._built = (
            _turned((1, 0, 0), spec.roll_error_deg)
            @ _turned((0, 1, 0), spec.pitch_error_deg)
            @ _turned((0, 0, 1), spec.yaw_error_deg)
            @ self.drawn
        )

    def viewpoint(self, state: State, *, as_built: bool, platform: Reals | None = None) -> Viewpoint:
        """Where the array is, given the satellite's state: with its attitude errors, or as drawn.

        A `platform` that has turned has these axes as rows (K, 3, 3).
        """
        attitude = self._built if as_built else self.drawn
        attitude = attitude[None] if platform is None else attitude @ platform
        if self.spec.on == "station":
            return Viewpoint(self.site.position_km[None], attitude @ self.site.axes)
        position, velocity = state
        nadir = -unit(position)
        right = unit(np.cross(nadir, velocity + np.cross([0, 0, self._spin_rad_s], position)))
        return Viewpoint(position, attitude @ np.stack([np.cross(right, nadir), right, nadir], axis=1))

    def far_end(self, state: State, *, as_built: bool, platform: Reals | None = None) -> Reals:
        """The direction of the link's other end, in the array's frame."""
        points_km = state[0] if self.spec.on == "station" else self.site.position_km
        return self.viewpoint(state, as_built=as_built, platform=platform).towards(points_km)
