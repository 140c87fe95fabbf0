"""What leaves the array."""

from dataclasses import dataclass

from edgebf.base.arrays import Phasors, Reals


@dataclass(frozen=True, eq=False)
class Emission:
    """K beams. EIRP is `power` times the directivity of `radiated`.

    Coupling shapes the pattern, but the power is what the amplifiers give, less what the ports reflect. So
    no model of coupling can make power. Powers are in units of one amplifier's saturated output.
    """

    radiated: Phasors  # (K, P), in the amplifier's units
    power: Reals  # (K,)
