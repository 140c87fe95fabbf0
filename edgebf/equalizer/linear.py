"""The linear MMSE equalizer, which is the baseline."""

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.arrays import Reals
from edgebf.base.recording import finite_samples
from edgebf.equalizer.bayesian import Decisions, check_window
from edgebf.equalizer.channel import States
from edgebf.equalizer.symbols import Samples, all_runs


class LinearEqualizer:
    """The linear equalizer of least mean squared error, worked out from a channel's `states`.

    `order` and `delay` are as in `Structure`. With `bias`, a constant is added to the output.

    A sample's two parts are separate inputs, so BPSK on a complex channel gets the widely linear equalizer.
    `taps[age, part, bit]` weighs the inputs, and the soft output estimates each bit as +-1.

    >>> from edgebf import Channel
    >>> LinearEqualizer(Channel([2]).states(snr_db=40), order=1, delay=0).taps.round(2).item()
    0.5
    """

    def __init__(self, states: States, order: int, delay: int, *, bias: bool = False) -> None:
        check_window(states, order, delay)
        self._parts = parts = states.parts
        levels = _real_parts(states.levels, parts)
        moments = _second_moments(levels, states.bits, order) + np.eye(order * parts) * states.width / 2
        mean = np.tile(levels.mean(axis=0), order)
        if states.interference is not None:
            other = _real_parts(states.interference, parts)
            other_mean = np.tile(other.mean(axis=0), order)
            moments += _second_moments(other, states.bits, order)
            moments += np.outer(mean, other_mean) + np.outer(other_mean, mean)
            mean += other_mean
        runs, shared = all_runs(states.modulation, states.taps), np.zeros((order, parts, states.bits))
        for age in range(max(delay - states.taps + 1, 0), min(delay + 1, order)):
            shared[age] = levels.T @ np.sign(_real_parts(runs[:, delay - age], states.bits)) / len(levels)
        taps = np.linalg.lstsq(moments - bias * np.outer(mean, mean), shared.reshape(-1, states.bits))[0]
        self.taps: Reals = taps.reshape(shared.shape)
        self.bias: Reals = -(bias * mean) @ taps
        self.reset()

    def reset(self) -> None:
        """Forget the stream so far."""
        self._past = np.zeros((len(self.taps) - 1, self._parts))

    def process(self, samples: ArrayLike) -> Decisions:
        """Take the stream's next samples, as `Equalizer.process` does."""
        fresh = _real_parts(finite_samples("samples", samples, real=self._parts == 1), self._parts)
        window, order = np.concatenate([self._past, fresh]), len(self.taps)
        soft = np.tile(self.bias[:, None], len(fresh))
        for (age, part, bit), tap in np.ndenumerate(self.taps):
            soft[bit] += tap * window[order - 1 - age :, part][: len(fresh)]
        self._past = window[len(fresh) :].copy()
        return Decisions((soft.T < 0).astype(np.uint8), soft.T)


def _real_parts(values: Samples, parts: int) -> Reals:
    return np.stack([values.real, values.imag][:parts], axis=1)


def _second_moments(levels: Reals, bits: int, order: int) -> Reals:
    """E[x x^T] of the noise-free input. Two samples are independent but for the symbols that they share."""
    parts, lags = levels.shape[1], []
    for lag in range(order):
        apart = min(1 << bits * lag, len(levels))
        newer = levels.reshape(-1, apart, parts).mean(axis=1)
        older = levels.reshape(apart, -1, parts).mean(axis=0)
        lags.append(newer.T @ older / len(newer))
    return np.block([[lags[j - i] if j >= i else lags[i - j].T for j in range(order)] for i in range(order)])
