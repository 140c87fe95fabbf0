"""Where a training sequence lies in a recording, and how many taps the channel has."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import betainc

from edgebf.base.errors import InputError
from edgebf.equalizer.symbols import Samples, most_taps
from edgebf.equalizer.training import least_symbols, with_constant

SEARCHED = 1 << 20  # samples
_USED = 1024  # training symbols: enough to be sure, and few enough for a drifting phase
_FALSE_ALARM = 1e-4


class _Match(NamedTuple):
    """A linear channel fitted at one place in the recording."""

    start: int
    taps: int
    residual: float  # the share of the samples' power that it leaves unexplained
    false_alarm: float  # the probability that noise would fit as well


def align(
    samples: Samples, symbols: Samples, modulation: str, start: int | None = None, taps: int | None = None
) -> tuple[int, int]:
    """The sample in which the first symbol first shows, and the number of taps; either may be given."""
    least = least_symbols(taps or 2)
    if len(symbols) < least:
        raise InputError(
            f"training: {len(symbols)} symbols are too few; {taps or 2} taps need at least {least}"
        )
    if len(samples) - (start or 0) < len(symbols[:_USED]):
        raise InputError(f"it is shorter than the training sequence of {len(symbols):,} symbols")
    symbols = symbols[:_USED]
    reach = taps or min(most_taps(modulation), (len(symbols) - 3) // 5)
    places = _candidates(samples, symbols) if start is None else [start]
    fits = [_best_span(samples, symbols, place, reach, taps, searching=start is None) for place in places]
    # The later a place, the more chances noise has had to look like the sequence.
    sure = [fit for fit in fits if fit.false_alarm * (1 + (fit.start if start is None else 0)) < _FALSE_ALARM]
    if not sure:
        where = f"in the first {len(samples):,} samples" if start is None else f"at sample {start:,}"
        raise InputError(
            f"the training sequence was not found {where}; it must be long enough to stand out from the "
            "noise, and the recording must have one sample a symbol and no large frequency offset"
        )
    best = min(fit.residual for fit in sure)
    return min(fit[:2] for fit in sure if fit.residual <= min(3 * best, (1 + best) / 2))


def _candidates(samples: Samples, symbols: Samples) -> list[int]:
    """The strongest correlation, the earliest ones near it in strength, and the best at the very start."""
    count, pattern = len(samples) - len(symbols) + 1, symbols - symbols.mean()
    size = fft.next_fast_len(len(samples))
    centred = samples - samples.mean()
    match = np.abs(fft.ifft(fft.fft(centred, size) * fft.fft(pattern, size).conj())[:count]) ** 2
    energy = np.r_[0, np.cumsum(np.abs(centred) ** 2)]
    match /= energy[len(symbols) :] - energy[:count] + 1e-12 * energy[-1] + 1e-300
    places = {int(match.argmax()), int(match[:16].argmax())}
    strong = np.flatnonzero(match >= 0.6 * match.max())
    for _ in range(8):
        if len(strong):
            places.add(int(strong[0] + match[strong[0] :][:16].argmax()))
            strong = strong[strong >= strong[0] + 16]
    return sorted(places)


def _best_span(
    samples: Samples, symbols: Samples, place: int, reach: int, taps: int | None, searching: bool
) -> _Match:
    """The run of taps about a place that best trades the fit against the number of states."""
    early = min(reach - 1, place) if searching else 0
    rows = np.arange(reach - 1, len(symbols) - early)
    seen, parts = samples[place + rows], 1 + np.iscomplexobj(samples)
    terms = with_constant(symbols[rows[:, None] + np.arange(early, -reach, -1)])
    gram, shared = terms.conj().T @ terms, terms.conj().T @ (seen - seen.mean())
    energy = np.var(seen) * len(seen) + 1e-300
    fits = []
    for before in range(early + 1):
        for length in range(before + 1, reach + 1):
            if taps in (None, length):
                used = np.r_[early - before : early - before + length, -1]
                explained = np.vdot(
                    shared[used], np.linalg.lstsq(gram[np.ix_(used, used)], shared[used])[0]
                ).real
                left = float(np.clip(1 - explained / energy, 0, 1))
                # The Bayesian information criterion, made stricter since each tap multiplies the states:
                # a tap must cut the error by 3%, and still matter at an SNR of 30 dB.
                cost = np.log(left + 1e-3) + length * max(np.log(len(rows)) / len(rows), 0.03)
                fits.append((cost, place - before, length, left))
    _, first, length, left = min(fits)
    # Samples that resemble their neighbours are fewer independent ones, and easier to match by chance.
    likeness = np.correlate(seen - seen.mean(), seen - seen.mean(), "full")[len(seen) :][:reach] / energy
    independent = (len(rows) - length - 1) / (1 + 2 * np.sum(np.abs(likeness) ** 2))
    chance = betainc(independent * parts / 2, length * parts / 2, left)
    return _Match(first, length, left, float(chance) * len(fits))
