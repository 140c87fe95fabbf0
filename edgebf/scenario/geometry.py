"""Scenario sections that say where things are: the orbit, the station and the array's mount."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from edgebf.scenario.base import FilePath, Section

MAX_SATELLITES = 100_000


class SatelliteSpec(Section):
    """A real satellite, from an orbit file or two inline lines."""

    file: FilePath | None = Field(
        None, description="TLE; OMM as JSON, CSV, XML or KVN; OEM; or Modified ITC."
    )
    satellite: str | int | None = Field(
        None, description="A name or catalogue number, needed only when the file holds several."
    )
    tle: Annotated[tuple[str, ...], Field(min_length=2, max_length=3)] | None = Field(
        None, description="The two lines of an element set, after an optional name line."
    )

    def _sources(self) -> dict[str, object]:
        return {"file": self.file, "tle": self.tle}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [key for key, value in self._sources().items() if value is not None]
        if len(given) != 1:
            found = f"; found {' and '.join(given)}" if given else ""
            raise ValueError(f"give exactly one of {', '.join(self._sources())}{found}")
        if self.satellite is not None and given[0] not in ("file", "tle"):
            raise ValueError(f"satellite picks from an element file, and has no meaning with {given[0]}")
        return self


class WalkerSpec(Section):
    """A design study's constellation: circular orbits in evenly spaced planes."""

    altitude_km: float = Field(ge=200, le=40_000, description="The orbits' height.")
    inclination_deg: float = Field(ge=0, le=180, description="Of every plane.")
    satellites: int = Field(ge=1, le=MAX_SATELLITES, description="In all planes together.")
    planes: int = Field(ge=1, le=MAX_SATELLITES, description="Each holds the same number of satellites.")
    phasing: int = Field(
        0, ge=0, description="Walker's F: each plane leads the last by F x 360 / satellites."
    )
    pattern: Literal["delta", "star"] = Field(
        "delta", description="The planes' nodes spread over 360 degrees (delta) or 180 (star)."
    )

    @model_validator(mode="after")
    def _is_a_shell(self) -> Self:
        if self.satellites % self.planes:
            raise ValueError(f"{self.satellites} satellites do not divide evenly among {self.planes} planes")
        if self.phasing >= self.planes:
            raise ValueError(f"phasing should be below planes, {self.planes}; found {self.phasing}")
        return self


class OrbitSpec(SatelliteSpec):
    """What the beam follows: real satellites, a design study's orbit or shell, or a pointing table."""

    altitude_km: float | None = Field(None, ge=100, le=100_000, description="Design study: orbit height.")
    max_elevation_deg: float | None = Field(None, gt=0, le=90, description="Design study: top of the pass.")
    pointing_file: FilePath | None = Field(
        None, description="A table of time, azimuth and elevation, and optionally range and satellite."
    )
    walker: WalkerSpec | None = Field(None, description="Design study: a whole constellation.")

    def _sources(self) -> dict[str, object]:
        own = {"altitude_km": self.altitude_km, "pointing_file": self.pointing_file, "walker": self.walker}
        return super()._sources() | own

    @model_validator(mode="after")
    def _study_is_whole(self) -> Self:
        if (self.altitude_km is None) != (self.max_elevation_deg is None):
            raise ValueError("a design study needs both altitude_km and max_elevation_deg")
        return self


class HandoverSpec(Section):
    """How the station chooses among the satellites of an element file or a Walker shell."""

    every_s: float = Field(
        default=15.0, ge=1, le=86_400, description="Choose again this often, and whenever the satellite sets."
    )
    choose: Literal["highest", "random"] = Field(
        default="highest",
        description="Among those within the limits. `random` stands for a network's scheduler.",
    )


class StationSpec(Section):
    """The ground station, on the WGS 84 ellipsoid."""

    latitude_deg: float = Field(ge=-90, le=90, description="Geodetic; north is positive.")
    longitude_deg: float = Field(ge=-180, le=360, description="East is positive.")
    altitude_m: float = Field(0.0, ge=-500, le=50_000, description="Above the ellipsoid.")


class MountSpec(Section):
    """Where the array sits, and what the controller has wrong about that."""

    on: Literal["station", "satellite"] = Field(
        "station", description="On the station looking up, or on the satellite looking down."
    )
    tilt_deg: float = Field(
        0.0, ge=0, le=90, description="How far the array's normal leans from the zenith or nadir."
    )
    heading_deg: float = Field(
        0.0,
        ge=-360,
        le=360,
        description="Where the normal leans to: clockwise from north, or from the flight direction.",
    )
    rotation_deg: float = Field(
        0.0,
        ge=-360,
        le=360,
        description="A turn about the normal, from x to y. On a station, minus the heading keeps the rows "
        "level.",
    )
    max_scan_deg: float | None = Field(
        None,
        gt=0,
        le=90,
        description="Fly only where the beam is this close to the normal. Without it, a pass that goes "
        "behind the array is refused.",
    )
    attitude_file: FilePath | None = Field(
        None,
        description="A moving platform: a table of time, and heading, pitch and roll or a quaternion. The "
        "other keys then place the array on the platform.",
    )
    roll_error_deg: float = Field(
        0.0,
        ge=-45,
        le=45,
        description="A turn about the array's x axis that the controller is not told of. The three are "
        "applied from yaw to roll.",
    )
    pitch_error_deg: float = Field(0.0, ge=-45, le=45, description="The same about its y axis.")
    yaw_error_deg: float = Field(0.0, ge=-180, le=180, description="The same about its z axis.")
    timing_error_s: float = Field(0.0, ge=-60, le=60, description="How far the controller's clock is ahead.")


def check_handover(
    orbit: OrbitSpec, mount: MountSpec, handover: HandoverSpec | None, duration_s: float | None
) -> None:
    """Refuse a choice among satellites that the rest of the scenario rules out."""
    if handover is None and orbit.walker is None:
        return
    key = "handover" if handover else "orbit.walker"
    for faulty, cause in (
        (orbit.pointing_file, "a pointing table states its own handovers, in a `satellite` column"),
        (orbit.altitude_km, "this design study has one satellite; give orbit.walker or orbit.file"),
        (orbit.satellite is not None, "chooses among all the file's satellites; leave orbit.satellite out"),
        (mount.on == "satellite", "only for an array on the station"),
        (duration_s is None, "needs duration_s, to say how long to fly"),
    ):
        if faulty:
            raise ValueError(f"{key}: {cause}")
