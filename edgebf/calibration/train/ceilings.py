"""Highest levels allowed on samples of the sky, and the cost of standing above them."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.calibration.train.sampling import Sampler, Singles
from edgebf.kernels.compiler.jit import jit

Levels = NDArray[np.float32]
Places = NDArray[np.int32]
NO_LIMIT = 1e9
EDGE_WEIGHT = 4.0  # an edge is a line, so it has fewer samples than a lobe
_SAMPLES_AT_ONCE = 1 << 17  # a batch of patterns that stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Edges:
    """Points between two samples, E for each beam, where the main lobe must have fallen to a level."""

    samples: Places = field(default_factory=lambda: np.zeros((0, 2), np.int32))  # (E, 2)
    shares: Levels = field(default_factory=lambda: np.zeros(0, np.float32))  # from the first to the second
    beams: Places = field(default_factory=lambda: np.zeros(0, np.int32))  # rising
    levels: Levels = field(default_factory=lambda: np.zeros(0, np.float32))


@dataclass(frozen=True, eq=False)
class Ceiling:
    """Limits on the amplitude at K samples, for each of B beams."""

    sampler: Sampler
    gains: Levels  # (K,): from what the sampler gives to the field; 0 leaves a sample out
    levels: Levels  # (K, B): against the field towards the boresight, unless they are absolute
    unit: float  # the excess, against that field, that costs 1
    absolute: bool = False
    edges: Edges = field(default_factory=Edges)

    def weighted(self, factors: Reals) -> "Ceiling":
        """The same limits, with an excess at each sample (K,) counted so many times larger."""
        scales = factors.astype(np.float32)
        near, far = scales[self.edges.samples.T]
        edges = replace(self.edges, levels=self.edges.levels * (near + self.edges.shares * (far - near)))
        return replace(self, gains=self.gains * scales, levels=self.levels * scales[:, None], edges=edges)

    def excess(self, amplified: Singles, peaks: Reals, steepness: float) -> tuple[Reals, Singles, Reals]:
        """Each beam's cost (B,), and its slopes by the outputs (P, B) and by the peak (B,).

        An excess of x units costs `x^2 + steepness x^4`, so steepness lets the highest lobe rule.
        """
        count, edges, inverse = len(peaks), self.edges, (1 / peaks).astype(np.float32)
        sums, slopes = np.zeros((2, count), np.float32), np.empty_like(amplified)
        at_once = max(_SAMPLES_AT_ONCE // len(self.gains) // 16, 4) * 16
        for first in range(0, count, at_once):
            some = slice(first, first + at_once)
            fields = self.sampler.fields(np.ascontiguousarray(amplified[:, some]), some)
            own = slice(*edges.beams.searchsorted(np.array([first, some.stop], edges.beams.dtype)))
            between = edges.samples[own], edges.shares[own], edges.beams[own] - first
            totals = np.float32(steepness / self.unit**2), sums[0, some], sums[1, some]
            at_edges = _at_edges(fields, *between, edges.levels[own], self.gains, inverse[some], *totals)
            _at_samples(
                fields.view(np.float32), first, self.levels, self.absolute, self.gains, inverse[some], *totals
            )
            _share_out(at_edges, *between, fields)
            slopes[:, some] = self.sampler.adjoint(fields, some)
        scale = self.unit**-2
        return scale * sums[0].astype(float), np.float32(scale) * slopes, -2 * scale * sums[1] / peaks


# Each kernel adds the excesses' costs to `costs`, and to `pulls` their slopes by the peak over -2 / peak.


@jit(fastmath=True, inline="always")
def _charge(over: np.float32, steepness: np.float32) -> tuple[np.float32, np.float32]:
    """The cost of an excess, and half its slope."""
    growth = steepness * over * over
    return over * over * (np.float32(1) + growth), over * (np.float32(1) + np.float32(2) * growth)


@jit(fastmath=True)
def _at_samples(
    parts: Levels,
    first: int,
    levels: Levels,
    absolute: bool,
    gains: Levels,
    inverse: Levels,
    steepness: np.float32,
    costs: Levels,
    pulls: Levels,
) -> None:
    """Replace the fields (K, 2 B) of beams `first` onwards by the cost's slopes."""
    count = len(inverse)
    scales = inverse if absolute else np.ones(count, np.float32)
    for k in range(len(gains)):
        row, gain, limits = parts[k], gains[k], levels[k, first:]
        if gain == 0:
            row[:] = 0
            continue
        for b in range(count):  # free of branches, so that it vectorises
            power = row[2 * b] * row[2 * b] + row[2 * b + 1] * row[2 * b + 1] + np.float32(1e-20)
            to_level = gain * inverse[b] / np.sqrt(power)  # a reciprocal root takes no division
            level = power * to_level
            over = max(level - limits[b] * scales[b], np.float32(0))
            cost, slope = _charge(over, steepness)
            costs[b] += cost
            pulls[b] += slope * (over if absolute else level)
            scale = slope * to_level
            row[2 * b] *= scale
            row[2 * b + 1] *= scale


@jit
def _at_edges(
    fields: Singles,
    samples: Places,
    shares: Levels,
    beams: Places,
    levels: Levels,
    gains: Levels,
    inverse: Levels,
    steepness: np.float32,
    costs: Levels,
    pulls: Levels,
) -> Singles:
    """The cost's slope by the field at each edge."""
    slopes = np.zeros(len(beams), np.complex64)
    for e in range(len(beams)):
        near, far, b = samples[e, 0], samples[e, 1], beams[e]
        value = fields[near, b] + shares[e] * (fields[far, b] - fields[near, b])
        power = value.real * value.real + value.imag * value.imag
        level = np.sqrt(power) * (gains[near] + shares[e] * (gains[far] - gains[near])) * inverse[b]
        over = level - levels[e]
        if over > 0:
            cost, slope = _charge(over, steepness)
            costs[b] += EDGE_WEIGHT * cost
            pulls[b] += EDGE_WEIGHT * slope * level
            slopes[e] = value * (EDGE_WEIGHT * slope * level / power)
    return slopes


@jit
def _share_out(at_edges: Singles, samples: Places, shares: Levels, beams: Places, slopes: Singles) -> None:
    for e in range(len(beams)):
        slopes[samples[e, 0], beams[e]] += (1 - shares[e]) * at_edges[e]
        slopes[samples[e, 1], beams[e]] += shares[e] * at_edges[e]
