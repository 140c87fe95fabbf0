"""The weight chip that the kernels are specialised on."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

# The data sheet gives 31 dB in steps of at most 0.5 dB, and 128 phase states that are 2.8125 degrees apart.
_ADAR1000 = {"phase_bits": 7, "attenuator_bits": 6, "attenuator_step_db": 0.5}
CHANNELS = 4  # of one ADAR1000
MOST_TABLE_BITS = 8  # of each code, where the states were measured


@dataclass(frozen=True)
class Wiring:
    """How a board's ADAR1000s are connected and set."""

    gain_registers: tuple[int, ...]  # what to write for each attenuator code
    channels: tuple[int, ...] | None = None  # 4 * chip + channel for each element; None is in order
    addresses: tuple[int, ...] | None = None  # each chip's address pins; None is the chip's number modulo 4


@dataclass(frozen=True)
class WeightHardware:
    """The chip that applies the weights. Its full scale is the drive limit.

    By its `kind` it has `phase_bits` and `attenuator_bits` of `attenuator_step_db`, or `iq_bits` for each of
    I and Q. `rounding` chooses the codes together, or each element's nearest. `states[attenuator code][phase
    code]` is the measured complex gain of each state, on any scale, and `wiring` says which chip and channel
    drives each element.

    >>> WeightHardware("adar1000").phases
    128
    """

    kind: Literal["polar", "iq", "adar1000"]
    phase_bits: int = 6
    attenuator_bits: int = 6
    attenuator_step_db: float = 0.5
    iq_bits: int = 8
    rounding: Literal["together", "nearest"] = "together"
    # The tables are data in the state. The `repr` names compiled code, so it holds only their form.
    states: tuple[tuple[complex, ...], ...] | None = field(default=None, repr=False)
    wiring: Wiring | None = field(default=None, repr=False)
    table: Literal["none", "separable", "full"] = field(default="none", init=False)

    def __post_init__(self) -> None:
        for name, value in _ADAR1000.items() if self.kind == "adar1000" else ():
            object.__setattr__(self, name, value)
        if self.states is not None:
            states = np.array(self.states, complex, ndmin=2)
            separable = np.allclose(states * states[0, 0], np.outer(states[:, 0], states[0]), 1e-9, 0)
            object.__setattr__(self, "states", tuple(map(tuple, states.tolist())))
            object.__setattr__(self, "table", "separable" if separable else "full")

    @property
    def phases(self) -> int:
        """How many phase codes there are."""
        return 1 << self.phase_bits

    @property
    def attenuations(self) -> int:
        """How many attenuator codes there are."""
        return 1 << self.attenuator_bits

    def chips_wired(self, elements: int) -> int:
        """How many chips get register frames: none without `wiring`."""
        if self.wiring is None:
            return 0
        return max(self.wiring.channels or [elements - 1]) // CHANNELS + 1
