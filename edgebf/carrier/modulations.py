"""The usual satellite modulations, shaped by a root-raised-cosine filter."""

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.carrier.waveform import Carrier, oversampling_for, raised_cosine
from edgebf.scenario.carrier import CarrierSpec, Modulation

# Gaussian symbols take more, since their distortion comes from rare peaks.
SYMBOLS, GAUSSIAN_SYMBOLS = 1 << 14, 1 << 15
# Each ring's points, radius and the angle of its first point in steps between points. The APSK radii are
# those of DVB-S2 at code rate 3/4.
_RINGS: dict[str, list[tuple[int, float, float]]] = {
    "qpsk": [(4, 1, 0.5)],
    "8psk": [(8, 1, 0)],
    "16apsk": [(4, 1, 0.5), (12, 2.85, 0.5)],
    "32apsk": [(4, 1, 0.5), (12, 2.84, 0.5), (16, 5.27, 0)],
}


def modulate(spec: CarrierSpec) -> Carrier:
    """A fixed run of random symbols. It is the same for every seed, so that plants can be compared."""
    symbols, oversampling = _symbols(spec.modulation), oversampling_for(spec.roll_off, spec.spacing)
    channel = raised_cosine(np.fft.fftfreq(len(symbols) * oversampling, 1 / oversampling), spec.roll_off)
    samples = np.fft.ifft(np.tile(np.fft.fft(symbols), oversampling) * np.sqrt(channel))
    return Carrier(
        samples=samples / np.sqrt(np.mean(np.abs(samples) ** 2)),
        oversampling=oversampling,
        roll_off=spec.roll_off,
        spacing=spec.spacing,
        symbol_rate_hz=spec.symbol_rate_hz,
        clock=np.cos(2 * np.pi * np.arange(len(samples)) / oversampling),
        spectrum=np.fft.fftshift(channel) / channel.sum(),
    )


def _symbols(modulation: Modulation) -> Phasors:
    """Every value occurs exactly as often as it should, and only their order is random."""
    random = np.random.default_rng(0)
    if modulation == "ofdm":  # the sum of many subcarriers is Gaussian
        amplitudes = np.sqrt(-np.log((np.arange(GAUSSIAN_SYMBOLS) + 0.5) / GAUSSIAN_SYMBOLS))
        phases = np.exp(2j * np.pi * random.random(GAUSSIAN_SYMBOLS))
        return np.asarray(phases * random.permutation(amplitudes))
    if modulation == "16qam":
        points = np.add.outer([-3, -1, 1, 3], [-3j, -1j, 1j, 3j]).ravel()
    else:
        rings = _RINGS[modulation]
        points = np.concatenate(
            [r * np.exp(2j * np.pi * (np.arange(n) + first) / n) for n, r, first in rings]
        )
    return random.permutation(np.resize(points, SYMBOLS))
