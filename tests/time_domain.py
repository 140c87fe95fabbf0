"""A carrier simulated sample by sample, with filters in time: the oracle for the plant's expansion."""

import json

import numpy as np
from scipy.signal import fftconvolve

SAMPLES_A_SYMBOL = 6
SPAN = 48  # symbols on each side of a pulse


def pulse(roll_off):
    t = np.arange(-SPAN * SAMPLES_A_SYMBOL, SPAN * SAMPLES_A_SYMBOL + 1) / SAMPLES_A_SYMBOL + 1e-7
    top = np.sin(np.pi * t * (1 - roll_off)) + 4 * roll_off * t * np.cos(np.pi * t * (1 + roll_off))
    return top / (np.pi * t * (1 - (4 * roll_off * t) ** 2))


def ring(points, radius, first):
    return radius * np.exp(1j * (first + 2 * np.pi * np.arange(points) / points))


POINTS = {
    "qpsk": ring(4, 1, np.pi / 4),
    "8psk": ring(8, 1, 0),
    "16apsk": np.r_[ring(4, 1, np.pi / 4), ring(12, 2.85, np.pi / 12)],
    "32apsk": np.r_[ring(4, 1, np.pi / 4), ring(12, 2.84, np.pi / 12), ring(16, 5.27, 0)],
    "16qam": np.array([complex(i, q) for i in (-3, -1, 1, 3) for q in (-3, -1, 1, 3)]),
}


def waveform(modulation, roll_off=0.2, count=1 << 14):
    """The symbols, and their samples with a mean power of 1."""
    rng = np.random.default_rng(5)
    if modulation == "ofdm":
        symbols = np.fft.ifft(rng.choice(POINTS["qpsk"], (count // 1024, 1024))).ravel()
    else:
        symbols = rng.choice(POINTS[modulation], count)
    spaced = np.zeros(count * SAMPLES_A_SYMBOL, complex)
    spaced[::SAMPLES_A_SYMBOL] = symbols
    samples = fftconvolve(spaced, pulse(roll_off), "same")
    return symbols, samples / np.sqrt(np.mean(abs(samples) ** 2))


def received(amplifier, drives, paths, samples):
    """The field in time where each amplifier's output arrives through its own complex path."""
    sizes, which = np.unique(abs(drives).round(9), return_inverse=True)
    turned = paths * np.exp(1j * np.angle(drives))
    return sum(turned[which == n].sum() * amplifier(size * samples) for n, size in enumerate(sizes))


def evm_and_aclr_db(field, symbols, roll_off=0.2, spacing=None):
    inside = slice(2 * SPAN, -2 * SPAN)

    def filtered(centre):
        shift = np.exp(-2j * np.pi * centre * np.arange(len(field)) / SAMPLES_A_SYMBOL)
        return fftconvolve(field * shift, pulse(roll_off), "same").reshape(-1, SAMPLES_A_SYMBOL)[inside]

    own, sent = filtered(0), symbols[inside]
    wanted = sent * np.vdot(sent, own[:, 0]) / np.vdot(sent, sent)
    adjacent = max(np.linalg.norm(filtered(side * (spacing or 1 + roll_off))) for side in (-1, 1))
    ratios = np.linalg.norm(own[:, 0] - wanted) / np.linalg.norm(wanted), np.linalg.norm(own) / adjacent
    return 20 * np.log10(ratios)


def write_sigmf(stem, samples, sample_rate_hz=None):
    fields = {"core:datatype": "cf32_le", "core:version": "1.2.0"}
    fields |= {"core:sample_rate": sample_rate_hz} if sample_rate_hz else {}
    np.asarray(samples, "<c8").tofile(stem.with_suffix(".sigmf-data"))
    stem.with_suffix(".sigmf-meta").write_text(
        json.dumps({"global": fields, "captures": [], "annotations": []})
    )
    return stem.with_suffix(".sigmf-meta")
