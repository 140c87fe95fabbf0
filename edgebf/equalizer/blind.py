"""A channel's states by blind clustering.

Nearest-mean clustering cannot part levels that coincide, as they do on any symmetric channel, nor say which
run of symbols a cluster stands for. So a sample's membership also heeds its neighbours, which must be
levels that can follow one another (expectation-maximisation on the channel's Markov chain). What is left
open, a turn of the alphabet and a shift in time, is settled by a few known symbols.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgebf.base.errors import InputError
from edgebf.base.progress import Progress
from edgebf.equalizer.channel import States
from edgebf.equalizer.symbols import ALPHABETS, Digits, Samples, all_runs
from edgebf.equalizer.training import Clusters, with_constant
from edgebf.kernels.compiler.jit import jit

LEAST_KNOWN = 8
MOST_LEVELS = 256
MOST_SAMPLES = 20_000
_SEARCH_SAMPLES = 1000
_RANDOM_STARTS = 8
_FARTHEST = 41.0  # the floor on a log-likelihood: exp(-41)^16 is a normal double, so some path survives


@dataclass(frozen=True, eq=False)
class _LinearChannel:
    """A linear channel. The search keeps to these, which have far fewer false optima than free levels."""

    taps: Samples  # the channel's taps, followed by its DC offset
    noise_variance: float
    likelihood: float = -np.inf

    def states(self, modulation: str) -> States:
        runs = all_runs(modulation, len(self.taps) - 1)
        return States(with_constant(runs) @ self.taps, self.noise_variance, modulation)

    def changed(self, shift: int, turn: complex = 1) -> "_LinearChannel":
        """Delayed by `shift` symbols and times `turn`. The tap that wraps round is added to the noise."""
        noise = self.noise_variance + abs(self.taps[{-1: 0, 0: -1, 1: -2}[shift]] * shift) ** 2
        return _LinearChannel(np.r_[np.roll(self.taps[:-1], shift) * turn, self.taps[-1]], noise)


def blind_states(values: Samples, digits: Digits, taps: int, modulation: str, progress: Progress) -> States:
    """The states from samples of which only the first few have known symbols."""
    few = values[:_SEARCH_SAMPLES]
    if len(digits) < LEAST_KNOWN:
        raise InputError(f"training: {len(digits)} symbols are too few; blind clustering needs {LEAST_KNOWN}")
    found = _search(values, taps, modulation, progress)
    alphabet = ALPHABETS[modulation]
    labelled = [found.changed(shift, turn) for shift in (0, -1, 1) for turn in alphabet / alphabet[0]]
    states = max((_refine(guess, few, modulation, digits, 3) for guess in labelled), key=_likelihood).states(
        modulation
    )
    previous = -np.inf
    for step in range(30):
        progress("Refining the clusters", step / 30)
        clusters, likelihood = _cluster(states, values, digits)
        states = States(*clusters.best(), modulation)
        if abs(likelihood - previous) < 0.02:
            break
        previous = likelihood
    return states


def unlabelled_states(samples: Samples, taps: int, modulation: str, progress: Progress) -> States:
    """A linear channel's states, right but for which symbols they stand for."""
    found = _search(samples, taps, modulation, progress)
    return _refine(replace(found, likelihood=-np.inf), samples, modulation).states(modulation)


def _likelihood(guess: _LinearChannel) -> float:
    return guess.likelihood


def _search(samples: Samples, taps: int, modulation: str, progress: Progress) -> _LinearChannel:
    """The likeliest linear channel from many starts: one tap alone at each place, and random taps."""
    clusters = len(all_runs(modulation, taps))
    if clusters > MOST_LEVELS:
        raise InputError(
            f"taps: {taps} give {clusters:,} clusters, past blind clustering's limit of {MOST_LEVELS}; "
            "use fewer taps"
        )
    least = max(100, 4 * clusters)
    if len(samples) < least:
        raise InputError(f"samples: {len(samples)} are too few to cluster blind; {taps} taps need {least}")
    samples = samples[:_SEARCH_SAMPLES]
    if (samples == samples[0]).all():
        raise InputError("samples: they are all alike, so there is nothing to cluster")
    random, spread = np.random.default_rng(0), float(samples.std())
    shapes = random.standard_normal((_RANDOM_STARTS, taps * (1 + np.iscomplexobj(samples)))).view(
        samples.dtype
    )
    shapes = np.vstack([np.eye(taps), shapes / np.linalg.norm(shapes, axis=1, keepdims=True)])
    guesses = []
    for k, shape in enumerate(shapes):
        progress("Clustering blind", k / len(shapes))
        guesses.append(
            _refine(
                _LinearChannel(np.r_[0.7 * spread * shape, samples.mean()], spread**2 / 2),
                samples,
                modulation,
            )
        )
    best = max(guesses, key=_likelihood)
    for _ in range(taps):  # try shifts: a false optimum is usually the true channel with an end cut off
        shifted = max(
            (_refine(best.changed(shift), samples, modulation) for shift in (-1, 1)), key=_likelihood
        )
        if shifted.likelihood < best.likelihood + 1:
            break
        best = shifted
    return best


def _refine(
    guess: _LinearChannel, samples: Samples, modulation: str, known: Digits | None = None, steps: int = 60
) -> _LinearChannel:
    for _ in range(steps):
        clusters, likelihood = _cluster(guess.states(modulation), samples, known)
        taps, gain = clusters.taps(), likelihood - guess.likelihood
        guess = _LinearChannel(
            taps, clusters.noise_variance(with_constant(clusters.runs) @ taps, len(taps)), likelihood
        )
        if gain < 0.05:
            break
    return guess


def _cluster(states: States, samples: Samples, known: Digits | None) -> tuple[Clusters, float]:
    shares, likelihood = memberships(states, samples, known)
    sums = samples.real @ shares + (1j * (samples.imag @ shares) if states.parts == 2 else 0)
    runs, energy = all_runs(states.modulation, states.taps), float(np.vdot(samples, samples).real)
    return Clusters(runs, shares.sum(axis=0), sums, energy), likelihood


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
