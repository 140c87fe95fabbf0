"""The scenario's section on what is wrong with the hardware."""

from typing import Self

from pydantic import Field, model_validator

from edgebf.scenario.base import FilePath, Section, refuse_unused
from edgebf.scenario.envelope import Celsius
from edgebf.scenario.values import ElementName, Moment

STEADY_PANEL = {"rise_c": 0.0, "gain_db_per_c": 0.0, "phase_deg_per_c": 0.0}  # the keys of no drift


class TemperatureSpec(Section):
    """The panel warms from the start of the pass, and each element's gain and phase follow."""

    start_c: Celsius = Field(25.0, description="The panel's temperature as the pass starts.")
    rise_c: float = Field(20.0, ge=-200, le=200, description="The final change in temperature.")
    time_constant_s: float = Field(120.0, ge=1e-3)
    gain_db_per_c: float = Field(-0.02, ge=-0.2, le=0.2)
    phase_deg_per_c: float = Field(-0.5, ge=-10, le=10)
    spread: float = Field(
        0.3, ge=0, le=2, description="Standard deviation of both coefficients, relative to their means."
    )


class FailureSpec(Section):
    """An element that stops radiating during the pass."""

    element: ElementName = Field(description="An index or [row, column], from 0.")
    at_s: Moment = Field("culmination", description='Seconds into the pass, or "culmination".')


class ImpairmentsSpec(Section):
    """What is wrong with the hardware. The beamformer is never told."""

    gain_db: float = Field(0.0, ge=0, le=10, description="Standard deviation of each element's gain.")
    phase_deg: float = Field(0.0, ge=0, le=360, description="Standard deviation of each element's phase.")
    delay_ps: float = Field(0.0, ge=0, le=1e5, description="Standard deviation of each channel's delay.")
    ripple_db: float = Field(0.0, ge=0, le=3, description="The peak of each channel's ripple over the band.")
    state_gain_db: float = Field(
        0.0, ge=0, le=3, description="Standard deviation of a gain error for each element and chip state."
    )
    state_phase_deg: float = Field(
        0.0, ge=0, le=30, description="Standard deviation of a phase error for each element and chip state."
    )
    coupling_db: float | None = Field(None, ge=-300, lt=0, description="Coupling at half a wavelength.")
    coupling_file: FilePath | None = Field(None, description="Touchstone file with one port an element.")
    dead_elements: tuple[ElementName, ...] = Field((), description="Each an index or [row, column], from 0.")
    failures: tuple[FailureSpec, ...] = ()
    temperature: TemperatureSpec | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.coupling_file is not None:
            refuse_unused(self, ("coupling_db",), "cannot be given with coupling_file")
        return self
