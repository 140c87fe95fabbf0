"""The scenario's section on the weight chip."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from edgebf.kernels.tracking.chip import MOST_TABLE_BITS, WeightHardware, Wiring
from edgebf.scenario.base import FilePath, Section, refuse_unused

_IN_THE_STATES = ("phase_sign", "states_file", "gain_file", "channels_file")


class WeightsSpec(Section):
    """The chip that applies the weights."""

    kind: Literal["polar", "iq", "adar1000"] = Field(description="Phase and attenuation, I and Q, or a part.")
    phase_bits: int = Field(WeightHardware.phase_bits, ge=1, le=15, description="For polar.")
    attenuator_bits: int = Field(WeightHardware.attenuator_bits, ge=0, le=10, description="For polar.")
    attenuator_step_db: float = Field(
        WeightHardware.attenuator_step_db, ge=0.01, le=6, description="For polar."
    )
    iq_bits: int = Field(WeightHardware.iq_bits, ge=2, le=16, description="For iq, with the sign.")
    rounding: Literal["together", "nearest"] = Field(
        WeightHardware.rounding, description="Keep rounding off sidelobes and nulls, or round each alone."
    )
    phase_sign: Literal["lead", "lag"] | None = Field(
        None,
        description="Whether a higher phase code advances or delays the wave; `measure` finds out. "
        "Default: lead.",
    )
    states_file: FilePath | None = Field(
        None, description="Each state's measured gain and phase: a CSV file, or a folder of .s2p files."
    )
    gain_file: FilePath | None = Field(
        None, description="For adar1000 register frames: CSV of the gain at each register value."
    )
    channels_file: FilePath | None = Field(
        None, description="For adar1000 register frames: CSV of each element's chip and channel."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind == "iq":
            refuse_unused(self, ("states_file",), 'needs kind "polar" or "adar1000"')
        if self.kind == "iq" or self.states_file:
            refuse_unused(self, ("phase_sign",), "is for phase codes whose states are not in a states_file")
        if self.kind != "adar1000":
            refuse_unused(self, ("gain_file", "channels_file"), 'needs kind "adar1000"')
        if self.gain_file is None:
            refuse_unused(self, ("channels_file",), "needs gain_file")
        if self.kind == "polar" and max(self.phase_bits, self.attenuator_bits) > MOST_TABLE_BITS:
            if self.states_file:
                raise ValueError(f"states_file is for codes of at most {MOST_TABLE_BITS} bits")
            if self.phase_sign == "lag":
                raise ValueError(f"phase_sign: a lag is for codes of at most {MOST_TABLE_BITS} bits")
        return self

    def hardware(self) -> WeightHardware:
        """This chip as the controller takes it, with its files read."""
        chip = WeightHardware(**{key: value for key, value in self if key not in _IN_THE_STATES})
        if not (self.states_file or self.gain_file or self.phase_sign == "lag"):
            return chip
        from edgebf.scenario.chip_tables import read_channels, read_gain_registers, read_states

        wiring, gains = None, 10 ** (-chip.attenuator_step_db * np.arange(chip.attenuations) / 20) + 0j
        if self.gain_file:
            registers, gains = read_gain_registers(self.gain_file, chip)
            channels = read_channels(self.channels_file) if self.channels_file else ()
            wiring = Wiring(*(tuple(numbers.tolist()) for numbers in (registers, *channels)))
        if self.states_file:  # measured through the gain registers, so it includes their gains
            return replace(read_states(self.states_file, chip), wiring=wiring)
        turns = np.arange(chip.phases) / (-chip.phases if self.phase_sign == "lag" else chip.phases)
        states = np.outer(gains, np.exp(2j * np.pi * turns))
        return replace(chip, states=tuple(map(tuple, states)), wiring=wiring)
