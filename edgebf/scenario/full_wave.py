"""The scenario's section on an array that the full-wave solver models."""

from typing import Literal

from pydantic import Field

from edgebf.scenario.base import Section
from edgebf.scenario.values import Heights, Width


class FullWaveSpec(Section):
    """Dipoles over a reflector, solved by the method of moments. Default sizes follow the carrier."""

    reflector_mm: Width | None = Field(None, description="The reflector's width along the dipoles.")
    length_mm: float | None = None
    height_mm: Heights | None = Field(
        None, description="With two ports: of the dipoles along x, and along y."
    )
    radius_mm: float | None = None
    source_ohm: float = Field(50.0, description="The amplifiers' output impedance.")
    dipole_axis: Literal["x", "y"] = Field("y", description="The axis along which the dipoles lie.")
