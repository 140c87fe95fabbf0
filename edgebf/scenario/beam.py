"""The scenario's section on the beam that is wanted."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from edgebf.scenario.base import Section
from edgebf.scenario.geometry import SatelliteSpec

Taper = Literal["uniform", "chebyshev", "taylor", "gaussian"]


class NullSpec(Section):
    """One direction to keep dark."""

    azimuth_deg: float | None = Field(
        None, ge=-360, le=360, description="With elevation_deg, a null that is fixed in the station's sky."
    )
    elevation_deg: float | None = Field(None, ge=-90, le=90, description="Goes with azimuth_deg.")
    theta_deg: float | None = Field(
        None,
        ge=0,
        le=90,
        description="With phi_deg, a null that is fixed to the array: the angle from its z axis.",
    )
    phi_deg: float | None = Field(None, ge=-360, le=360, description="Goes with theta_deg: from x to y.")
    orbit: SatelliteSpec | None = Field(
        None, description="A null on another satellite, while the Earth does not hide it."
    )
    sidelobe: Literal["highest"] | None = Field(
        None, description="A null on the taper's highest sidelobe as the beam moves; for flat arrays."
    )

    @model_validator(mode="after")
    def _has_one_direction(self) -> Self:
        given = {key for key, value in self if value is not None}
        if given not in ({"azimuth_deg", "elevation_deg"}, {"theta_deg", "phi_deg"}, {"orbit"}, {"sidelobe"}):
            raise ValueError("give azimuth_deg and elevation_deg, theta_deg and phi_deg, orbit, or sidelobe")
        return self


class KeepOutSpec(Section):
    """A band along the geostationary arc that the sidelobes are pressed out of."""

    level_db: float = Field(-45.0, ge=-80, le=-10, description="The level to aim for, against the peak.")
    half_width_deg: float = Field(0.0, ge=0, le=20, description="The band's reach either side of the arc.")
    min_separation_deg: float = Field(
        0.0,
        ge=0,
        le=60,
        description="Fly only where the beam is this far from the arc. The keep-out cannot press down the "
        "main lobe.",
    )


class MaskSpec(Section):
    """A limit against the angle off the beam, level after its last point. It is a requirement by itself."""

    kind: Literal["sidelobe", "eirp"] = Field(
        "sidelobe", description="Limits in dB against the peak, or in dBW of EIRP."
    )
    off_axis_deg: tuple[Annotated[float, Field(ge=0, le=180)], ...] = Field(
        min_length=1,
        max_length=1000,
        description="Rising angles off the beam. Nothing is limited inside the first, and the limit is level "
        "after the last.",
    )
    limit_db: tuple[Annotated[float, Field(ge=-200, le=200)], ...] = Field(
        min_length=1,
        max_length=1000,
        description="The limit at each angle. Between points it is the stricter of the straight lines "
        "against the angle and against its logarithm, so a law in 25 log(theta) needs only its ends.",
    )
    bandwidth_hz: float | None = Field(
        None, ge=1, le=1e10, description="For eirp: the limits are dBW in this bandwidth, such as 4000."
    )

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if len(self.off_axis_deg) != len(self.limit_db):
            raise ValueError(f"{len(self.off_axis_deg)} angles but {len(self.limit_db)} limits")
        if any(later < earlier for earlier, later in pairwise(self.off_axis_deg)):
            raise ValueError("off_axis_deg must not fall")
        if self.bandwidth_hz is not None and self.kind != "eirp":
            raise ValueError('bandwidth_hz needs "kind": "eirp"')
        return self


class BeamSpec(Section):
    """The pattern that a perfect array would radiate."""

    taper: Taper | None = Field(
        None,
        description="One window along the rows times one along the columns. Elements that are not in rows "
        "take the windows' values at their place in the aperture. Default: uniform on circles and position "
        "files, else chebyshev.",
    )
    sidelobe_db: float = Field(
        -30.0,
        ge=-100,
        le=-10,
        description="The level for chebyshev, taylor and optimise. Taylor's n-bar is the least that reaches "
        "it (4 at -30 dB). A taper guarantees it only for elements in rows.",
    )
    sigma: float | None = Field(None, ge=0.1, le=1e4, description="The Gaussian taper's width in elements.")
    nulls: tuple[NullSpec, ...] = Field(
        (), max_length=32, description="Directions to keep dark. Scored as null_depth_db."
    )
    geo_keep_out: KeepOutSpec | None = Field(
        None, description="For a station. Scored as geo_arc_db and geo_pfd_dbw_m2_40khz."
    )
    mask: MaskSpec | None = Field(None, description="Scored as mask_margin_db.")
    optimise: bool = Field(False, description="Calibrate for the most EIRP within the beam's limits.")

    @model_validator(mode="after")
    def _sigma_is_used(self) -> Self:
        if self.sigma is not None and self.taper != "gaussian":
            raise ValueError('sigma needs "taper": "gaussian"')
        return self
