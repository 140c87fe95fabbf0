"""The scenario's section on the signal that the amplifiers carry."""

from typing import Literal, Self

from pydantic import Field, model_validator

from edgebf.scenario.base import FilePath, Section, refuse_unused

Modulation = Literal["tone", "qpsk", "8psk", "16apsk", "32apsk", "16qam", "ofdm"]
WIDEST_SPACING = 4.0  # in symbol rates


class CarrierSpec(Section):
    """A modulation or a recording. Back-off counts from its mean power."""

    modulation: Modulation = Field(
        "tone",
        description="A tone is unmodulated. The APSK rings are DVB-S2's at rate 3/4. OFDM is Gaussian "
        "symbols, as many subcarriers give.",
    )
    file: FilePath | None = Field(
        None,
        description="A recording in place of modulation: complex baseband as SigMF, .npy, raw complex "
        "float32, or a table with columns I and Q.",
    )
    sample_rate_hz: float | None = Field(None, ge=1, le=1e12, description="Of a file that does not state it.")
    symbol_rate_hz: float | None = Field(
        None,
        ge=1,
        le=1e11,
        description="For OFDM, the width of all subcarriers. Densities and a link margin need it. Default "
        "for a file: the rate at which a signal with this roll_off would occupy the same band, by 99% of the "
        "power.",
    )
    roll_off: float = Field(
        0.2, ge=0, le=1, description="Of the root-raised-cosine filter at each end of the link."
    )
    channel_spacing_hz: float | None = Field(
        None,
        ge=1,
        le=1e12,
        description="To each adjacent channel: 1 to 4 symbol rates. Default: 1 + roll_off symbol rates.",
    )

    @property
    def modulated(self) -> bool:
        """Whether it is anything but a tone."""
        return self.file is not None or self.modulation != "tone"

    @property
    def spacing(self) -> float:
        """From this channel's centre to the next one's, in symbol rates."""
        if self.channel_spacing_hz is None or self.symbol_rate_hz is None:
            return 1 + self.roll_off
        return self.channel_spacing_hz / self.symbol_rate_hz

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.file is None:
            refuse_unused(self, ("sample_rate_hz",), "needs file")
        else:
            refuse_unused(self, ("modulation",), "cannot be given with file")
        if not self.modulated:
            refuse_unused(self, ("symbol_rate_hz", "roll_off"), "needs a modulation or a file")
        if self.symbol_rate_hz is None:
            refuse_unused(self, ("channel_spacing_hz",), "needs symbol_rate_hz")
        if not 1 <= self.spacing <= WIDEST_SPACING:
            raise ValueError(f"channel_spacing_hz must be from 1 to {WIDEST_SPACING:g} times symbol_rate_hz")
        return self
