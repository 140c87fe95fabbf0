"""What leaves the array."""

from dataclasses import dataclass

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.plant.distortion import Expansion


@dataclass(frozen=True, eq=False)
class Distortion:
    """What a modulated carrier adds to K beams."""

    expansion: Expansion
    radiated: Phasors  # (M, K, P): terms whose fields add in power to each other's and to the beam's
    power: Reals  # (K,)
    strongest_output: Reals  # (K,): the hardest-driven amplifier's mean output, against its own saturation


@dataclass(frozen=True, eq=False)
class Emission:
    """K beams. EIRP is `power` times the directivity of `radiated`.

    Coupling shapes the pattern, but the power is what the amplifiers give, less what the ports reflect. So
    no model of coupling can make power. Powers are in units of one amplifier's saturated output.
    """

    radiated: Phasors  # (K, P), in the amplifier's units: the part that is coherent with the carrier
    power: Reals  # (K,)
    saturation_dbm: float | None  # that output, where it is known
    distortion: Distortion | None = None  # None under a tone

    @property
    def terms(self) -> Phasors:
        """The beams, then each term of distortion: (1 + M, K, P)."""
        beams = self.radiated[None]
        return np.concatenate([beams, self.distortion.radiated]) if self.distortion else beams
