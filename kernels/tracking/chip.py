"""The weight chip that the kernels are specialised on."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, Self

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


States = tuple[tuple[complex, ...], ...]
BAND_FREQUENCIES = {"separable": 21, "full": 7}  # at which a board holds each kind of table


@dataclass(frozen=True)
class WeightHardware:
    """The chip that applies the weights. Its full scale is the drive limit.

    By its `kind` it has `phase_bits` and `attenuator_bits` of `attenuator_step_db`, or `iq_bits` for each of
    I and Q. `rounding` chooses the codes together, or each element's nearest. `states[attenuator code][phase
    code]` is the measured complex gain of each state, on any scale, and `wiring` says which chip and channel
    drives each element.

    `band` has the states at each of several rising frequencies, between which they are interpolated.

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
    states: States | None = field(default=None, repr=False)
    wiring: Wiring | None = field(default=None, repr=False)
    band: tuple[tuple[float, States], ...] = field(default=(), repr=False)
    frequencies: int = field(default=1, init=False)
    table: Literal["none", "separable", "full"] = field(default="none", init=False)

    def __post_init__(self) -> None:
        for name, value in _ADAR1000.items() if self.kind == "adar1000" else ():
            object.__setattr__(self, name, value)
        if self.band and self.states is None:
            object.__setattr__(self, "states", self.band[len(self.band) // 2][1])
        if self.states is not None:
            tables = [np.array(each, complex, ndmin=2) for each in (self.states, *(x for _, x in self.band))]
            separable = all(np.allclose(x * x[0, 0], np.outer(x[:, 0], x[0]), 1e-9, 0) for x in tables)
            object.__setattr__(self, "states", tuple(map(tuple, tables[0].tolist())))
            object.__setattr__(self, "table", "separable" if separable else "full")
            object.__setattr__(self, "frequencies", max(len(self.band), 1))

    def at(self, frequency_hz: float) -> Self:
        """The chip at one frequency of its `band`, less the turn in phase that all states share."""
        if not self.band:
            return self
        hertz, tables = [x for x, _ in self.band], np.array([x for _, x in self.band])
        for before, own in pairwise(tables):
            own *= np.exp(-1j * np.angle(np.vdot(before, own)))
        below, share = divmod(float(np.interp(frequency_hz, hertz, np.arange(len(hertz)))), 1)
        low, high = tables[int(below)], tables[min(int(below) + 1, len(hertz) - 1)]
        return replace(self, states=tuple(map(tuple, (low * (high / low) ** share).tolist())), band=())

    def over(self, low_hz: float, high_hz: float) -> Self:
        """The chip as a board holds it for a band, or for one frequency."""
        middle = self.at((low_hz + high_hz) / 2)
        if not self.band or low_hz == high_hz:
            return middle
        hertz = np.linspace(low_hz, high_hz, BAND_FREQUENCIES[self.table]).tolist()
        return replace(middle, band=tuple((each, self.at(each).states or ()) for each in hertz))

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
