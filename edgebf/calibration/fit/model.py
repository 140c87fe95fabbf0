"""The calibrator's picture of the hardware, which is fitted to measurements and to nothing else."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.measure.measurements import Indices
from edgebf.kernels.compiler.jit import jit

KNOTS = 257  # of the gain curve, from no drive to the model's full scale


@jit(fastmath=True, inline="always")
def between_knots(current: complex, full_scale: float) -> tuple[float, int, float]:
    """A current's amplitude, the knot below that, and the share of the way from it to the next."""
    amplitude = np.sqrt(current.real * current.real + current.imag * current.imag)
    place = amplitude * ((KNOTS - 1) / full_scale)
    below = max(min(int(place), KNOTS - 2), 0)
    return amplitude, below, place - below


@jit
def on_knots(currents: Phasors, full_scale: float) -> tuple[Indices, Reals]:
    """The knot and the share of each of some currents (K,)."""
    below, shares = np.empty(len(currents), np.intp), np.empty(len(currents))
    for k, current in enumerate(currents):
        _, below[k], shares[k] = between_knots(current, full_scale)
    return below, shares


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
        currents = np.ascontiguousarray(currents, complex)
        outputs, direct, radial = np.empty((3, *currents.shape), complex)
        terms = self.curve, self.harmonics, self.gains, self.compression
        complex_terms = (np.ascontiguousarray(each, complex) for each in terms)
        _amplify(
            currents, float(self.full_scale), self.nominal_power, *complex_terms, outputs, direct, radial
        )
        return outputs, partial(_pull_back, currents, direct, radial)


@jit(fastmath=True)
def _amplify(
    currents: Phasors,
    full_scale: float,
    nominal_power: Reals,
    curve: Phasors,
    harmonics: Phasors,
    gains: Phasors,
    compression: Phasors,
    outputs: Phasors,
    direct: Phasors,
    radial: Phasors,
) -> None:
    """Write the outputs, and their derivatives by the current and, over it, by its amplitude."""
    square, cube = harmonics[0], harmonics[1]
    for b in range(len(currents)):
        for p in range(len(gains)):
            i = currents[b, p]
            amplitude, below, share = between_knots(i, full_scale)
            rise = curve[below + 1] - curve[below]
            gain = gains[p] * (curve[below] + share * rise) + compression[p] * (
                amplitude**2 - nominal_power[p]
            )
            outputs[b, p] = i * (gain + gains[p] * i * (square + cube * i))
            direct[b, p] = gain + gains[p] * i * (2 * square + 3 * cube * i)
            by_knots = (KNOTS - 1) / (full_scale * max(amplitude, 1e-12))
            radial[b, p] = i * (rise * gains[p] * by_knots + 2 * compression[p])


@jit(fastmath=True)
def _pull_back(currents: Phasors, direct: Phasors, radial: Phasors, slopes: Phasors) -> Phasors:
    found = np.empty_like(currents)
    for b in range(len(currents)):
        for p in range(currents.shape[1]):
            along = slopes[b, p].real * radial[b, p].real + slopes[b, p].imag * radial[b, p].imag
            found[b, p] = slopes[b, p] * direct[b, p].conjugate() + along * currents[b, p]
    return found
