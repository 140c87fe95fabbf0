"""A channel's states from known symbols: by supervised clustering, or through taps from LMS or RLS."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.errors import InputError
from edgebf.base.recording import finite_samples
from edgebf.equalizer.channel import States
from edgebf.equalizer.symbols import Digits, Samples, all_runs, bits_of, run_indices
from edgebf.kernels.compiler.jit import jit

_LEAST_NOISE = 1e-6  # of the samples' power: a noise-free capture still needs Gaussians of some width


@dataclass(frozen=True, eq=False)
class Clusters:
    """How many samples belong to each level and what they add up to. Membership may be fractional."""

    runs: Samples  # (levels, taps): each level's symbols
    counts: NDArray[np.float64]
    sums: Samples
    energy: float

    def means(self) -> Samples:
        """The levels, each free of the others."""
        return self.sums / self.counts

    def taps(self) -> Samples:
        """The least-squares taps, followed by a constant."""
        terms = with_constant(self.runs)
        weighted = terms.conj().T
        return np.asarray(np.linalg.lstsq(weighted * self.counts @ terms, weighted @ self.sums)[0])

    def noise_variance(self, levels: Samples, parameters: int) -> float:
        """What levels with that many fitted parameters leave unexplained, without bias."""
        total = self.counts.sum()
        explained = 2 * np.vdot(levels, self.sums).real - self.counts @ np.abs(levels) ** 2
        return float(max(self.energy - explained, _LEAST_NOISE * self.energy) / (total - parameters))

    def best(self) -> tuple[Samples, float]:
        """Linear or free levels, whichever should predict new samples better, and the noise variance."""
        total, fits = self.counts.sum(), [(with_constant(self.runs) @ self.taps(), self.runs.shape[1] + 1)]
        if self.counts.min() >= 1 and total >= 2 * len(self.runs):
            fits.append((self.means(), len(self.runs)))
        # Akaike's final prediction error
        levels, parameters = min(fits, key=lambda fit: self.noise_variance(*fit) * (total + fit[1]))
        return levels, self.noise_variance(levels, parameters)


def with_constant(runs: Samples) -> Samples:
    """The terms of a linear channel with an offset."""
    return np.column_stack([runs, np.ones(len(runs))])


def received_samples(samples: ArrayLike, modulation: str) -> Samples:
    """Samples to learn from, in double precision."""
    values = finite_samples("samples", samples)
    if bits_of(modulation) == 2 and not np.iscomplexobj(values):
        raise InputError("samples: they are real, but QPSK needs complex ones")
    values = values.astype(complex if np.iscomplexobj(values) else float)
    if len(values) and not 1e-25 <= np.abs(values).max() <= 1e25:
        raise InputError("samples: the largest one to learn from must be from 1e-25 to 1e25 in magnitude")
    return values


def least_symbols(taps: int) -> int:
    """The shortest training sequence: four samples for each tap and the offset."""
    return 4 * (taps + 1) + taps - 1


def supervised_states(values: Samples, digits: Digits, taps: int, method: str, modulation: str) -> States:
    """The states from samples whose symbols are all known, by "auto", "clustering", "lms" or "rls"."""
    runs = all_runs(modulation, taps)
    if len(values) < len(digits):
        raise InputError(f"samples: only {len(values)} for {len(digits)} training symbols")
    least = max(least_symbols(taps), 2 * len(runs) + taps - 1 if method == "clustering" else 0)
    if len(digits) < least:
        raise InputError(
            f"training: {len(digits)} symbols are too few; {method} with {taps} taps needs at least {least}"
        )
    seen, values = run_indices(digits, taps, bits_of(modulation)), values[taps - 1 : len(digits)]
    sums = np.zeros(len(runs), values.dtype)
    np.add.at(sums, seen, values)
    counts = np.bincount(seen, minlength=len(runs)).astype(float)
    clusters = Clusters(runs, counts, sums, float(np.vdot(values, values).real))
    if np.linalg.matrix_rank(with_constant(runs[counts > 0])) <= taps:
        raise InputError(f"training: the sequence is too repetitive to tell {taps} taps apart")
    if method == "auto":
        levels, variance = clusters.best()
    elif method == "clustering":
        if not counts.all():
            raise InputError(
                f"training: {len(digits)} symbols are too few for clustering: {np.sum(counts == 0)} of the "
                f"{len(runs)} runs of {taps} symbols never occur; use more symbols, or the method auto"
            )
        levels = clusters.means()
        variance = clusters.noise_variance(levels, len(runs))
    else:
        estimate = (_lms if method == "lms" else _rls)(runs.astype(complex), seen, values.astype(complex))
        levels = runs @ (estimate if np.iscomplexobj(values) else estimate.real)
        variance = clusters.noise_variance(levels, taps)
    return States(levels, variance, modulation)


@jit
def _lms(runs: Samples, seen: Digits, samples: Samples) -> Samples:
    """A large step converges over the first quarter; from there a falling step averages the noise."""
    size = runs.shape[1]
    taps, settled = np.zeros(size, np.complex128), max(len(seen) // 4, 3 * size)
    for k in range(len(seen)):
        error = samples[k]
        for i in range(size):
            error -= taps[i] * runs[seen[k], i]
        step = 1 / (1.5 * size + max(k - settled, 0))
        for i in range(size):
            taps[i] += step * error * runs[seen[k], i].conjugate()
    return taps


@jit
def _rls(runs: Samples, seen: Digits, samples: Samples) -> Samples:
    """With no forgetting, since the channel is taken to hold still while it is learnt."""
    size = runs.shape[1]
    taps, gain = np.zeros(size, np.complex128), np.zeros(size, np.complex128)
    inverse = np.zeros((size, size), np.complex128)
    for i in range(size):
        inverse[i, i] = 1e6
    for k in range(len(seen)):
        symbols, error, spread = runs[seen[k]], samples[k], 1.0
        for i in range(size):
            gain[i] = 0
            for j in range(size):
                gain[i] += inverse[i, j] * symbols[j].conjugate()
            spread += (symbols[i] * gain[i]).real
            error -= taps[i] * symbols[i]
        for i in range(size):
            taps[i] += gain[i] * error * (1 / spread)
            for j in range(size):
                inverse[i, j] -= gain[i] * gain[j].conjugate() * (1 / spread)
    return taps
