"""The measured currents through the model's amplifiers, and a cost's slopes by those amplifiers' terms."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.model import KNOTS, on_knots
from edgebf.calibration.fit.probing import Singles
from edgebf.calibration.measure.measurements import Indices
from edgebf.kernels.compiler.jit import jit

TERMS = ("curve", "harmonics", "gains", "compression")


class Drives:
    """Currents (B, P) that stay while the `TERMS` of a `HardwareModel` change."""

    def __init__(self, currents: Phasors, full_scale: float, nominal_power: Reals) -> None:
        currents = np.ascontiguousarray(currents, complex)
        below, shares = (each.reshape(currents.shape) for each in on_knots(currents.ravel(), full_scale))
        self._given = currents, below, shares, nominal_power

    def knot_powers(self) -> csr_array:
        """How much (KNOTS, KNOTS) power the currents put through each pair of the curve's knots."""
        currents, below, shares = (each.ravel() for each in self._given[:3])
        between = np.abs(currents)[:, None] * np.column_stack([1 - shares, shares])
        layout = np.column_stack([below, below + 1]).ravel(), np.arange(0, between.size + 1, 2)
        through = csr_array((between.ravel(), *layout), (len(currents), KNOTS))
        return through.T @ through

    def amplified(self, terms: Mapping[str, Phasors]) -> Singles:
        return np.asarray(_amplified(*self._given, *(terms[name] for name in TERMS)))

    def slopes(self, terms: Mapping[str, Phasors], by_amplified: Singles) -> dict[str, Phasors]:
        found = {name: np.zeros_like(terms[name]) for name in TERMS}
        _add_slopes(*self._given, *(terms[name] for name in TERMS[:3]), by_amplified, *found.values())
        return found


@jit(fastmath=True, inline="always")
def _common(i: complex, below: int, share: float, curve: Phasors, harmonics: Phasors) -> complex:
    """The gain that all amplifiers have at a current."""
    low, high = curve[np.uintp(below)], curve[np.uintp(below + 1)]
    return complex(low + share * (high - low) + i * (harmonics[0] + harmonics[1] * i))


@jit(fastmath=True)
def _amplified(
    currents: Phasors,
    below: Indices,
    shares: Reals,
    nominal_power: Reals,
    curve: Phasors,
    harmonics: Phasors,
    gains: Phasors,
    compression: Phasors,
) -> Singles:
    outputs = np.empty(currents.shape, np.complex64)
    for b in range(len(currents)):
        for p in range(len(gains)):
            i = currents[b, p]
            over = i.real * i.real + i.imag * i.imag - nominal_power[p]
            common = _common(i, below[b, p], shares[b, p], curve, harmonics)
            outputs[b, p] = i * (gains[p] * common + compression[p] * over)
    return outputs


@jit(fastmath=True)
def _add_slopes(
    currents: Phasors,
    below: Indices,
    shares: Reals,
    nominal_power: Reals,
    curve: Phasors,
    harmonics: Phasors,
    gains: Phasors,
    by_amplified: Singles,
    by_curve: Phasors,
    by_harmonics: Phasors,
    by_gains: Phasors,
    by_compression: Phasors,
) -> None:
    for b in range(len(currents)):
        for p in range(len(gains)):
            i, knot, share = currents[b, p], below[b, p], shares[b, p]
            by_gain = by_amplified[b, p] * i.conjugate()
            by_gains[p] += by_gain * _common(i, knot, share, curve, harmonics).conjugate()
            by_compression[p] += by_gain * (i.real * i.real + i.imag * i.imag - nominal_power[p])
            by_common = by_gain * gains[p].conjugate()
            by_curve[np.uintp(knot)] += by_common * (1 - share)
            by_curve[np.uintp(knot + 1)] += by_common * share
            by_harmonics[0] += by_common * i.conjugate()
            by_harmonics[1] += by_common * (i * i).conjugate()
