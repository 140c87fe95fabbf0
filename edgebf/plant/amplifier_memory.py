"""What an amplifier's memory adds to its captures, beyond the curve that is fitted to them."""

from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors

_LAGS, _ORDERS = range(-4, 5), (0, 2, 4)
_MOST_SAMPLES = 1 << 16
_NEGLIGIBLE = 1e-7  # of the output's power


class Memory(NamedTuple):
    """The power that memory effects add, as ratios to the output's power."""

    in_band: float = 0.0
    adjacent: float = 0.0  # in the stronger of the two bands beside the signal's


def measure_memory(into: Phasors, out: Phasors, fitted: Phasors) -> Memory:
    """The part of `out - fitted` that a memory polynomial of the input explains. The rest is noise."""
    into, out, fitted = (samples[:_MOST_SAMPLES] for samples in (into, out, fitted))
    inner, terms = slice(max(_LAGS), min(_LAGS)), len(_LAGS) * len(_ORDERS)
    if len(into) < 8 * terms or not into.any():
        return Memory()
    into = into / np.abs(into).max()
    delayed = [np.roll(into, lag)[inner] for lag in _LAGS]
    basis = np.column_stack([x * np.abs(x) ** order for x in delayed for order in _ORDERS])
    error = (out - fitted)[inner]
    explained = basis @ np.linalg.lstsq(basis, error, rcond=1e-8)[0]
    by_chance = terms / len(error) * np.linalg.norm(error - explained) ** 2
    if not np.linalg.norm(explained) ** 2 > max(10 * by_chance, _NEGLIGIBLE * np.linalg.norm(out) ** 2):
        return Memory()
    # A filter's part of it moves no power out of the band.
    linear = basis[:, :: len(_ORDERS)]
    nonlinear = explained - linear @ np.linalg.lstsq(linear, explained, rcond=1e-8)[0]
    signal, output, added, leaked = (
        np.fft.fftshift(np.abs(np.fft.fft(samples * np.hanning(len(error)))) ** 2)
        for samples in (into[inner], out[inner], explained, nonlinear)
    )
    low, high = np.searchsorted(np.cumsum(signal) / signal.sum(), [0.005, 0.995])
    beside = max(leaked[:low].sum(), leaked[high + 1 :].sum())
    return Memory(float(added[low : high + 1].sum() / output.sum()), float(beside / output.sum()))
