"""Scenario sections that say what beam is wanted and which beamformer forms it."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from edgebf.firmware_model.design import Algorithm, Rule, Settings, WeightHardware
from edgebf.scenario.base import Section, suggest
from edgebf.scenario.geometry import SatelliteSpec

Taper = Literal["uniform", "chebyshev", "taylor", "gaussian"]
FORMATS = ("float64", "float32", "q31", "q15")
WORD_LENGTHS = tuple(f"int{bits}" for bits in range(8, 33))


class NullSpec(Section):
    """One direction to keep dark."""

    azimuth_deg: float | None = Field(None, ge=-360, le=360, description="Fixed in the station's sky.")
    elevation_deg: float | None = Field(None, ge=-90, le=90, description="Goes with azimuth_deg.")
    theta_deg: float | None = Field(None, ge=0, le=90, description="Fixed to the array: from its z axis.")
    phi_deg: float | None = Field(None, ge=-360, le=360, description="Goes with theta_deg: from x to y.")
    orbit: SatelliteSpec | None = Field(None, description="Follows another satellite.")
    sidelobe: Literal["highest"] | None = Field(None, description="Rides on the taper's highest sidelobe.")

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
        0.0, ge=0, le=60, description="Fly only where the beam is this far from the arc."
    )


class MaskSpec(Section):
    """A limit against the angle off the beam: linear between points, and level after the last."""

    kind: Literal["sidelobe", "eirp"] = Field(
        "sidelobe", description="Limits in dB against the peak, or in dBW of EIRP."
    )
    off_axis_deg: tuple[Annotated[float, Field(ge=0, le=180)], ...] = Field(
        min_length=1, max_length=1000, description="Rising angles; nothing is limited inside the first."
    )
    limit_db: tuple[Annotated[float, Field(ge=-200, le=200)], ...] = Field(
        min_length=1, max_length=1000, description="The limit at each angle."
    )

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if len(self.off_axis_deg) != len(self.limit_db):
            raise ValueError(f"{len(self.off_axis_deg)} angles but {len(self.limit_db)} limits")
        if any(later < earlier for earlier, later in pairwise(self.off_axis_deg)):
            raise ValueError("off_axis_deg must not fall")
        return self


class BeamSpec(Section):
    """The pattern that a perfect array would radiate."""

    taper: Taper | None = Field(None, description="Default: uniform on circles and files, else chebyshev.")
    sidelobe_db: float = Field(-30.0, ge=-100, le=-10, description="For the Chebyshev and Taylor tapers.")
    sigma: float | None = Field(None, ge=0.1, le=1e4, description="The Gaussian taper's width in elements.")
    nulls: tuple[NullSpec, ...] = Field((), max_length=32, description="Directions to keep dark.")
    geo_keep_out: KeepOutSpec | None = None
    mask: MaskSpec | None = None

    @model_validator(mode="after")
    def _sigma_is_used(self) -> Self:
        if self.sigma is not None and self.taper != "gaussian":
            raise ValueError('sigma needs "taper": "gaussian"')
        return self


class WeightsSpec(Section):
    """The chip that applies the weights."""

    kind: Literal["polar", "iq", "adar1000"] = Field(description="Phase and attenuation, I and Q, or a part.")
    phase_bits: int = Field(WeightHardware.phase_bits, ge=1, le=15, description="For polar.")
    attenuator_bits: int = Field(WeightHardware.attenuator_bits, ge=0, le=10, description="For polar.")
    attenuator_step_db: float = Field(
        WeightHardware.attenuator_step_db, ge=0.01, le=6, description="For polar."
    )
    iq_bits: int = Field(WeightHardware.iq_bits, ge=2, le=16, description="For iq, with the sign.")


class BeamformerSpec(Section):
    """The controller's choices. What is left out is picked to suit the algorithm and the array."""

    algorithm: Algorithm = Field(Settings.algorithm, description="What learns the hardware's error.")
    rule: Rule = Field(Settings.rule, description="Steps that follow the error, or the paper's fixed ones.")
    format: str = Field(
        Settings.format,
        description="The number format; int8 to int32 emulate a word length.",
        json_schema_extra={"enum": [*FORMATS, *WORD_LENGTHS]},
    )
    neurons: int | None = Field(None, ge=1, le=256, description="Hidden neurons.")
    eta_w: float | None = Field(None, ge=0, le=2, description="Step size of the weights.")
    eta_gamma: float | None = Field(None, ge=0, le=2, description="Step size of the centres.")
    eta_sigma: float | None = Field(None, ge=0, le=2, description="Step size of the variances.")
    drive_limit_db: float | None = Field(
        None, ge=0, le=10, description="The most drive, above the strongest nominal current."
    )
    weights: WeightsSpec | None = None

    @field_validator("format")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name.lower() not in FORMATS + WORD_LENGTHS:
            raise ValueError(f"unknown format {name[:80]!r}; {suggest(name, [*FORMATS, 'int8 to int32'])}")
        return name.lower()

    def settings(self) -> Settings:
        """These choices as the controller takes them."""
        hardware = WeightHardware(**dict(self.weights)) if self.weights else None
        return Settings(**{**dict(self), "weights": hardware})
