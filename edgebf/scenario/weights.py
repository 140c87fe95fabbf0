"""The scenario's section on the weight chip."""

from typing import Literal

from pydantic import Field

from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.scenario.base import Section


class WeightsSpec(Section):
    """The chip that applies the weights."""

    kind: Literal["polar", "iq", "adar1000"] = Field(description="Phase and attenuation, I and Q, or a part.")
    phase_bits: int = Field(WeightHardware.phase_bits, ge=1, le=15, description="For polar.")
    attenuator_bits: int = Field(WeightHardware.attenuator_bits, ge=0, le=10, description="For polar.")
    attenuator_step_db: float = Field(
        WeightHardware.attenuator_step_db, ge=0.01, le=6, description="For polar."
    )
    iq_bits: int = Field(WeightHardware.iq_bits, ge=2, le=16, description="For iq, with the sign.")

    def hardware(self) -> WeightHardware:
        """This chip as the controller takes it."""
        return WeightHardware(**dict(self))
