"""A carrier's waveform, and the channel in which it is received. Frequencies are in symbol rates."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Phasors, Reals

LEVELS = 192  # bins of amplitude, even in r / (1 + r) so that rare peaks leave enough for the rest
_LINE_BINS = 32  # a recording's excerpts spread a pure line over this many bins
_BY_CHANCE = 1e-9  # that scatter passes for a line in any one place


class Histogram(NamedTuple):
    """A waveform's amplitudes, in bins."""

    amplitudes: Reals  # (B,), against the root mean square
    power_shares: Reals  # (B,): of the waveform's power, so they sum to 1
    bins: NDArray[np.intp]  # the bin of each sample


@dataclass(frozen=True, eq=False)
class Carrier:
    """One period of a complex baseband waveform, with a mean power of 1."""

    samples: Phasors
    oversampling: float  # samples a symbol
    roll_off: float
    spacing: float  # from this channel's centre to the next one's
    symbol_rate_hz: float | None
    clock: Reals  # cos(2 pi symbols) at each sample: 1 at a symbol's centre, and all 0 if there are none
    spectrum: Reals  # the share of the power in each bin of the samples' transform, lowest frequency first
    resolution: float = 0.0  # the narrowest band whose power `spectrum` gives without undue scatter

    @cached_property
    def histogram(self) -> Histogram:
        """All that an amplifier without memory responds to."""
        amplitude = np.abs(self.samples)
        place = amplitude / (1 + amplitude)
        bins = np.minimum((place * (LEVELS / place.max())).astype(np.intp), LEVELS - 1)
        power, squares = (np.bincount(bins, amplitude**order, LEVELS) for order in (2, 4))
        # Weighting each bin's amplitude by power makes a cubic amplifier's coherent gain exact.
        return Histogram(np.sqrt(squares / np.maximum(power, 1e-300)), power / power.sum(), bins)

    @property
    def crest_db(self) -> float:
        """The fourth moment over the squared second: how much harder than a tone it drives an amplifier."""
        return float(10 * np.log10(self.histogram.power_shares @ self.histogram.amplitudes**2))

    @property
    def peak_to_mean_db(self) -> float:
        """The strongest sample's power."""
        return float(20 * np.log10(np.abs(self.samples).max()))

    def summary(self) -> dict[str, float | None]:
        """The carrier as JSON values."""
        return {
            "symbol_rate_hz": self.symbol_rate_hz,
            "peak_to_mean_db": self.peak_to_mean_db,
            "crest_db": self.crest_db,
        }

    def channel(self, centre: float = 0.0) -> Reals:
        """The receive filter's response in power, at each bin of the samples' transform."""
        frequencies = np.fft.fftfreq(len(self.samples), 1 / self.oversampling)
        return raised_cosine(frequencies - centre, self.roll_off)

    def share_db(self, bandwidth_hz: float) -> float:
        """The share of the power that lies in the strongest band of this width."""
        assert self.symbol_rate_hz is not None
        width = bandwidth_hz / self.symbol_rate_hz
        measured = max(width, self.resolution)
        edges = np.linspace(0, self.oversampling, len(self.spectrum) + 1)
        below = np.concatenate([[0], np.cumsum(self.spectrum)])
        density = (np.interp(edges + measured, edges, below) - below).max() / measured
        share, bin_width = density * width, edges[1]
        if measured > width:
            share += _line_share(below, density * bin_width, width / bin_width, measured / bin_width)
        return float(10 * np.log10(share))


def _line_share(below: Reals, floor: float, band_bins: float, averaged_bins: float) -> float:
    """What a line or a narrow peak adds to a band, where it stands clear of a periodogram's scatter.

    `below` is the cumulative power of the bins, and `floor` the highest average of one.
    """
    from scipy.special import gammainccinv

    share = 0.0
    for bins in (1 << power for power in range(int(np.log2(min(averaged_bins, len(below) - 1))))):
        peak = (below[bins:] - below[:-bins]).max()
        if peak > floor * gammainccinv(bins, _BY_CHANCE):
            share = max(share, (peak - floor * bins) * min(max(band_bins, _LINE_BINS) / bins, 1))
    return share


def raised_cosine(frequencies: ArrayLike, roll_off: float) -> Reals:
    """The response in power of a root-raised-cosine filter."""
    beyond_half = (np.abs(frequencies) - 0.5) / max(roll_off, 1e-9)
    response: Reals = (1 - np.sin(np.pi * np.clip(beyond_half, -0.5, 0.5))) / 2
    return response


def oversampling_for(roll_off: float, spacing: float) -> int:
    """Samples a symbol that hold both adjacent channels, and keep third-order distortion from aliasing."""
    return ceil(2 * spacing + 1.3 * (1 + roll_off))
