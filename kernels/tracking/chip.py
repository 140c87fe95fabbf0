"""The weight chip that the kernels are specialised on."""

from dataclasses import dataclass
from typing import Literal

# The data sheet gives 31 dB in steps of at most 0.5 dB. The maker's Linux driver lists 128 phase
# states, 2.8125 degrees apart, so the phase code is the row of that table.
_ADAR1000 = {"phase_bits": 7, "attenuator_bits": 6, "attenuator_step_db": 0.5}


@dataclass(frozen=True)
class WeightHardware:
    """The chip that applies the weights. Its full scale is the drive limit."""

    kind: Literal["polar", "iq", "adar1000"]
    phase_bits: int = 6
    attenuator_bits: int = 6
    attenuator_step_db: float = 0.5
    iq_bits: int = 8

    def __post_init__(self) -> None:
        for name, value in _ADAR1000.items() if self.kind == "adar1000" else ():
            object.__setattr__(self, name, value)
