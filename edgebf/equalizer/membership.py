"""Which level each sample of a stretch belongs to, given all the stretch's samples."""

import math

import numpy as np
from numpy.typing import NDArray

from edgebf.equalizer.channel import States
from edgebf.equalizer.symbols import Digits, Samples
from edgebf.kernels.compiler.jit import jit

_FARTHEST = 41.0  # 16 such factors in a row are still a normal double, so some path always survives


def memberships(
    states: States, samples: Samples, known: Digits | None = None
) -> tuple[NDArray[np.float64], float]:
    """Each level's probability at each sample, and the log-likelihood. The first symbols may be known."""
    shares = np.empty((len(samples), len(states.levels)))
    scaled = (np.asarray(values, complex) / math.sqrt(states.width) for values in (samples, states.levels))
    known = np.zeros(0, np.int64) if known is None else known
    likelihood = _forward_backward(*scaled, states.bits, known, shares, np.empty_like(shares))
    return shares, likelihood - len(samples) * states.parts / 2 * math.log(states.width)


@jit(fastmath={"reassoc", "contract"})
def _forward_backward(
    samples: Samples,
    levels: Samples,
    bits: int,
    known: Digits,
    shares: NDArray[np.float64],
    factors: NDArray[np.float64],
) -> float:
    count, size = shares.shape
    nodes, likelihood, floor = size >> bits, 0.0, math.exp(-_FARTHEST)
    before, after = np.ones(nodes), np.ones(nodes)
    for k in range(count):
        nearest, total = np.inf, 0.0
        for run in range(size):
            offset = samples[k] - levels[run]
            factors[k, run] = offset.real**2 + offset.imag**2
            nearest = min(nearest, factors[k, run])
        for run in range(size):
            excess = factors[k, run] - nearest
            factor = math.exp(-excess) if excess < _FARTHEST else floor
            factors[k, run] = 0.0 if k < len(known) and run & (1 << bits) - 1 != known[k] else factor
            shares[k, run] = before[run >> bits] * factors[k, run]
            total += shares[k, run]
        for node in range(nodes):
            before[node] = 0.0
        for run in range(size):
            before[run & nodes - 1] += shares[k, run] / total
        likelihood += math.log(total) - nearest
    for k in range(count - 1, -1, -1):
        total, onward = 0.0, 0.0
        for run in range(size):
            shares[k, run] *= after[run & nodes - 1]
            factors[k, run] *= after[run & nodes - 1]
            total += shares[k, run]
            onward += factors[k, run]
        for node in range(nodes):
            after[node] = 0.0
        for run in range(size):
            shares[k, run] /= total
            after[run >> bits] += factors[k, run] / onward
    return likelihood
