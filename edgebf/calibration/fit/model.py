"""The calibrator's picture of the hardware, which is fitted to measurements and to nothing else."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.measure.measurements import Indices

KNOTS = 257  # of the gain curve, from no drive to the model's full scale


def on_knots(amplitudes: Reals, full_scale: float) -> tuple[Indices, Reals]:
    """The knot below each amplitude, and the share of the way from it to the next."""
    place = amplitudes * ((KNOTS - 1) / full_scale)
    below = np.minimum(place.astype(np.intp), KNOTS - 2)
    return below, place - below


@dataclass(frozen=True, eq=False)
class HardwareModel:
    """Radiated currents are `coupling @ amplified`. With r = |i|, element p amplifies a current i to

    gains[p] (curve(r) i + harmonics . (i^2, i^3)) + compression[p] (r^2 - nominal_power[p]) i.

    The radiators are the P elements, then any virtual ones that describe how their patterns differ.
    """

    full_scale: float
    nominal_power: Reals  # (P,)
    curve: Phasors  # (KNOTS,): AM/AM and AM/PM, common to all elements
    harmonics: Phasors  # (2,): terms that do not turn with the input's phase
    gains: Phasors  # (P,)
    compression: Phasors  # (P,): how each amplifier departs from the common curve
    coupling: Phasors  # (V, P)
    radiators: Array  # V of them

    def backed_off(self, by_db: float) -> "HardwareModel":
        """The same hardware, with a current of 1 driving its amplifiers so much less."""
        share = 10 ** (-by_db / 20)
        return replace(
            self,
            full_scale=self.full_scale / share,
            nominal_power=self.nominal_power / share**2,
            harmonics=self.harmonics * [share, share**2],
            compression=self.compression * share**2,
        )

    def responses(self, directions: Reals) -> Phasors:
        """The field (K, P) that a unit output of each amplifier gives in each direction."""
        return self.radiators.steering(directions) @ self.coupling

    def on_radiators(self, currents: Phasors) -> Phasors:
        """The elements' currents (B, P) with none in the virtual radiators, (B, V)."""
        return np.pad(currents, ((0, 0), (0, self.radiators.elements - currents.shape[1])))

    def radiate(self, currents: Phasors) -> Phasors:
        """The radiated currents (B, V) for commanded ones (B, P)."""
        return self.amplify(currents)[0] @ self.coupling.T

    def amplify(self, currents: Phasors) -> tuple[Phasors, Callable[[Phasors], Phasors]]:
        """The amplifiers' outputs, and the map of a cost's slope at the outputs to that at the inputs."""
        amplitudes = np.abs(currents)
        below, share = on_knots(amplitudes, self.full_scale)
        rise = np.diff(self.curve)[below]
        gain = self.gains * (self.curve[below] + share * rise)
        gain += self.compression * (amplitudes**2 - self.nominal_power)
        square, cube = np.outer(self.harmonics, self.gains)

        def pull_back(slope: Phasors) -> Phasors:
            gain_slope = (
                rise * (self.gains * (KNOTS - 1) / self.full_scale) + 2 * self.compression * amplitudes
            )
            along = (slope.conj() * currents * gain_slope).real / np.maximum(amplitudes, 1e-12)
            return slope * (gain + currents * (2 * square + 3 * cube * currents)).conj() + along * currents

        return currents * (gain + currents * (square + cube * currents)), pull_back
