"""Sums of Gaussians that cannot underflow, and the decision functions that compare them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from edgebf.kernels.compiler.lanes import Flag
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import divide, exp2_negative, log2
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.equalizer.state import EqualizerSizes
from edgebf.kernels.neurons import ACTIVATION

_EXPONENT = Signal("exponent", 32.0)
_ODDS = Signal("log2 odds", 256.0, long=True)


def farther(distance: Real | None, centre: Real, sample: Real) -> Real:
    """A squared distance with one more coordinate.

    The sample's own square is left out. It is the same for all centres, and an outlier's would swamp them.
    """
    term = centre * (centre - sample * 2)
    return term if distance is None else distance + term


@dataclass(frozen=True)
class Evidence:
    """`weight * exp(-distance / width)`, with the nearest centre's `distance`, so `weight` is at least 1."""

    distance: Real
    weight: Real


@dataclass(frozen=True)
class Gaussian:
    """The Gaussian that all the centres share."""

    sizes: EqualizerSizes
    sharpness: Real

    def activation(self, distance: Real) -> Real:
        """phi(distance / rho)."""
        return exp2_negative((distance * self.sharpness).fit(_EXPONENT), ACTIVATION)

    def total(self, terms: Sequence[Evidence]) -> Evidence:
        """The sum of a power of two of terms, at one exponential for each but the first."""
        if len(terms) == 1:
            return terms[0]
        one, other = self.total(terms[::2]), self.total(terms[1::2])
        nearer = one.distance < other.distance
        least = one.distance.min(other.distance)
        share = self.activation(other.distance.max(one.distance) - least)
        weight = one.weight.where(nearer, other.weight) + other.weight.where(nearer, one.weight) * share
        return Evidence(least, weight.fit(self.sizes.weight))

    def decide(self, symbols: Sequence[Evidence], inputs: Sequence[Real]) -> list[tuple[Flag, Real]]:
        """Each bit and its soft output, from the evidence for each symbol and the network's input."""
        outputs = []
        for bit in range(self.sizes.bits):
            zero, one = (
                self.total([term for digit, term in enumerate(symbols) if digit >> bit & 1 == value])
                for value in (0, 1)
            )
            ratio = divide(zero.weight.max(one.weight), zero.weight.min(one.weight), self.sizes.weight)
            crowding = log2(ratio, _ODDS).negated(zero.weight < one.weight)
            odds = ((one.distance - zero.distance) * self.sharpness + crowding).fit(_ODDS)
            outputs.append((odds < 0, self._soft(odds, zero, one, inputs).fit(self.sizes.output)))
        return outputs

    def _soft(self, odds: Real, zero: Evidence, one: Evidence, inputs: Sequence[Real]) -> Real:
        if self.sizes.soft == "llr":
            return odds * math.log(2)
        ratio = exp2_negative(abs(odds).fit(_EXPONENT), ACTIVATION)
        normalised = divide(1 - ratio, 1 + ratio, ACTIVATION).negated(odds < 0)  # eq. 2
        if self.sizes.soft == "normalised":
            return normalised
        both = self.total([zero, one])
        distance = reduce(lambda total, sample: total + sample * sample, inputs, both.distance)
        return normalised * self.activation(distance.max(0)) * both.weight  # eq. 1
