"""The scenario's section on the operating points that one network must serve."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from edgebf.scenario.base import Section

_Hertz = Annotated[float, Field(ge=1e6, le=1e12)]
_Decibels = Annotated[float, Field(ge=0, le=40)]
Celsius = Annotated[float, Field(ge=-200, le=300)]
WIDEST_BAND = 0.4  # against its middle


class EnvelopeSpec(Section):
    """Each range as [low, high]. One that is left out holds only the flight's own value."""

    frequency_hz: tuple[_Hertz, _Hertz] | None = Field(
        None, description="The band, at most 40% of its middle. Wavelengths count at the middle."
    )
    backoff_db: tuple[_Decibels, _Decibels] | None = Field(
        None, description="The range of amplifier.backoff_db."
    )
    temperature_c: tuple[Celsius, Celsius] | None = Field(
        None, description="The range of the panel's temperature."
    )
    polarisation: tuple[Literal["rhcp", "lhcp", "x", "y", "slant45", "slant135"], ...] | None = Field(
        None, min_length=1, description="A list of the polarisations that the board can switch between."
    )

    @field_validator("polarisation", mode="before")
    @classmethod
    def _in_any_case(cls, given: object) -> object:
        names = [given] if isinstance(given, str) else given
        return (
            list(dict.fromkeys(str(x).strip().lower() for x in names)) if isinstance(names, list) else names
        )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for name, ends in self:
            if name != "polarisation" and ends and ends[0] > ends[1]:
                raise ValueError(f"{name}: give [low, high]; {ends[0]:g} is above {ends[1]:g}")
        if (band := self.frequency_hz) and band[1] - band[0] > WIDEST_BAND * sum(band) / 2:
            raise ValueError(f"frequency_hz: the band is past the limit of {WIDEST_BAND:.0%} of its middle")
        return self
