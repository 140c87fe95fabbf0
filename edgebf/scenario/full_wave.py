"""The scenario's section on an array that the full-wave solver models."""

from typing import Literal

from pydantic import Field

from edgebf.scenario.base import Section
from edgebf.scenario.values import Heights, Width


class FullWaveSpec(Section):
    """Dipoles over a reflector, solved by the method of moments. Default sizes follow the carrier."""

    reflector_mm: Width | None = Field(
        None,
        description="The reflector's width along the dipoles: 0.1 to 10 wavelengths more than their centres "
        "span. Across them it reaches one spacing past the last. Default: infinite; 0.876 wavelength under a "
        "single row of dipoles side by side.",
    )
    length_mm: float | None = Field(
        None,
        description="0.1 to 1.5 wavelengths. Dipoles end to end need a gap of three radii. Default: 0.461 "
        "wavelength.",
    )
    height_mm: Heights | None = Field(
        None,
        description="Above the reflector: 0.02 to 2 wavelengths. With two ports it may be a pair, for the "
        "dipoles along x and along y. Default: 0.151 wavelength.",
    )
    radius_mm: float | None = Field(
        None, description="Of the wire: up to 0.02 wavelength. Default: 0.0058 wavelength."
    )
    source_ohm: float = Field(
        50.0, description="The amplifiers' output impedance: from 0, for ideal voltage sources, to 1e6."
    )
    dipole_axis: Literal["x", "y"] = Field("y", description="The axis along which the dipoles lie.")
