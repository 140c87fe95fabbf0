"""The scenario's section on what is wrong with the hardware."""

from typing import Self

from pydantic import Field, model_validator

from edgebf.scenario.base import FilePath, Section, refuse_unused
from edgebf.scenario.envelope import Celsius
from edgebf.scenario.values import ElementName, Moment

STEADY_PANEL = {"rise_c": 0.0, "gain_db_per_c": 0.0, "phase_deg_per_c": 0.0}  # the keys of no drift


class TemperatureSpec(Section):
    """The panel warms from the start of the pass, and each element's gain and phase follow."""

    start_c: Celsius = Field(
        25.0, description="The panel's temperature as the pass starts. It has its drawn gains at 25 C."
    )
    rise_c: float = Field(
        20.0, ge=-200, le=200, description="It warms by rise_c times 1 - exp(-t / time_constant_s)."
    )
    time_constant_s: float = Field(120.0, ge=1e-3, description="Of that warming.")
    gain_db_per_c: float = Field(
        -0.02,
        ge=-0.2,
        le=0.2,
        description="The mean change of an element's gain. The defaults are illustrative, not those of a "
        "measured part.",
    )
    phase_deg_per_c: float = Field(-0.5, ge=-10, le=10, description="The mean change of its phase.")
    spread: float = Field(
        0.3,
        ge=0,
        le=2,
        description="Standard deviation of both coefficients between elements, relative to their means.",
    )


class FailureSpec(Section):
    """An element that stops radiating during the pass."""

    element: ElementName = Field(description="An index or [row, column], from 0.")
    at_s: Moment = Field("culmination", description='Seconds into the pass, or "culmination".')


class ImpairmentsSpec(Section):
    """What is wrong with the hardware. The beamformer is never told."""

    gain_db: float = Field(
        0.0, ge=0, le=10, description="Standard deviation of each element's fixed gain error."
    )
    phase_deg: float = Field(
        0.0, ge=0, le=360, description="Standard deviation of each element's fixed phase error."
    )
    delay_ps: float = Field(0.0, ge=0, le=1e5, description="Standard deviation of each channel's delay.")
    ripple_db: float = Field(
        0.0,
        ge=0,
        le=3,
        description="The peak of each channel's mismatch ripple, whose period is one to four bands.",
    )
    state_gain_db: float = Field(
        0.0, ge=0, le=3, description="Standard deviation of a gain error for each element and chip state."
    )
    state_phase_deg: float = Field(
        0.0, ge=0, le=30, description="Standard deviation of a phase error for each element and chip state."
    )
    coupling_db: float | None = Field(
        None,
        ge=-300,
        lt=0,
        description="The coupling c at half a wavelength. At r wavelengths it is c (0.5/r)^2 exp(-j 2 pi r). "
        "Default: none.",
    )
    coupling_file: FilePath | None = Field(
        None, description="A Touchstone file of the array's ports, in place of coupling_db."
    )
    dead_elements: tuple[ElementName, ...] = Field(
        (),
        description="Each an index or [row, column], from 0. Its amplifier gives nothing, but its neighbours "
        "still couple into it.",
    )
    failures: tuple[FailureSpec, ...] = Field((), description="Elements that fail during the pass.")
    temperature: TemperatureSpec | None = Field(
        None, description="Drift with temperature; {} takes its defaults. Default: none."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.coupling_file is not None:
            refuse_unused(self, ("coupling_db",), "cannot be given with coupling_file")
        return self
