"""The part of a recording in which the transmitter is on. Silence lowers the mean that sets the drive."""

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import note
from edgebf.base.recording import Recording

SILENT_DB = -15.0  # against the signal's power; a modulated envelope dips that far only briefly
SILENT_SYMBOLS = 16  # the shortest silence
_BLOCK, _MOST_BLOCKS = 16, 1 << 20  # power is averaged over blocks of at least so many samples
_AT_ONCE = 1 << 18  # samples that are read
_LOOK = 1 << 16  # samples that tell a burst's bandwidth and crest
_MOST_BURSTS = 64  # that are compared, the longest first


def without_silence(recording: Recording, fewest_symbols: int) -> tuple[Recording, float]:
    """The whole recording or, if it has silences, one burst; and its root mean square.

    Of the bursts that are long enough, it is the one whose envelope drives an amplifier hardest.
    """
    block = max(_BLOCK, -(-recording.count // _MOST_BLOCKS))
    energy = _energies(recording, block)
    power = energy / np.minimum(block, recording.count - block * np.arange(len(energy)))
    lit = np.flatnonzero(power > 10 ** (SILENT_DB / 10) * (power @ (energy / energy.sum())))
    around = recording.read(max(int(power.argmax()) * block - _LOOK // 2, 0), _LOOK)
    silence = max(SILENT_SYMBOLS / _bandwidth(around) / block, 2)
    edges = np.concatenate([[-1], lit, [len(power)]])
    gaps = np.flatnonzero(np.diff(edges) - 1 >= silence)
    if not len(gaps):
        return recording, float(np.sqrt(energy.sum() / recording.count))
    # A block beside a silence is partly silent itself.
    starts, ends = np.append(0, edges[gaps + 1] + 1), np.append(edges[gaps], len(power))
    longest = np.argsort(starts - ends, kind="stable")[:_MOST_BURSTS]
    crests = {}
    for start, end in zip(starts[longest].tolist(), ends[longest].tolist(), strict=True):
        count = min(end * block, recording.count) - start * block
        samples = recording.read(start * block, min(count, _LOOK)).astype(complex)
        if samples.any() and count * _bandwidth(samples) >= fewest_symbols:
            squares = np.abs(samples / np.abs(samples).max()) ** 2
            crests[start, end, count] = np.mean(squares**2) / np.mean(squares) ** 2
    if not crests:
        raise InputError(
            f"{recording.path}: too short or too narrow: none of its bursts holds the {fewest_symbols} "
            "symbols that a modulated carrier needs"
        )
    start, end, count = max(crests, key=crests.__getitem__)
    note(
        f"{recording.path}: has silences, so the carrier is the burst in samples {start * block:,} to "
        f"{start * block + count - 1:,}"
    )
    return recording.part(start * block, count), float(np.sqrt(energy[start:end].sum() / count))


def _energies(recording: Recording, block: int) -> Reals:
    """Of each block of the whole recording. Reading it all also refuses any sample that is not finite."""
    energies, at_once = [], block * max(_AT_ONCE // block, 1)
    for first in range(0, recording.count, at_once):
        samples = recording.read(first, at_once)
        if samples.dtype.kind != "c":
            raise InputError(
                f"{recording.path}: its samples are real; a carrier is complex baseband, I and Q"
            )
        with np.errstate(over="ignore"):
            squares = samples.real.astype(float) ** 2 + samples.imag.astype(float) ** 2
            energies.append(np.add.reduceat(squares, np.arange(0, len(squares), block)))
    energy = np.concatenate(energies)
    if not 0 < (most := energy.max()) < 1e290:
        raise InputError(
            f"{recording.path}: {'every sample is zero' if most == 0 else 'its power is not finite'}"
        )
    return energy


def _bandwidth(samples: Phasors) -> float:
    """The band that holds 90% of the power, in cycles a sample: about the symbol rate."""
    spectrum = np.abs(np.fft.fftshift(np.fft.fft(samples.astype(complex) / np.abs(samples).max()))) ** 2
    low, high = np.searchsorted(np.cumsum(spectrum) / spectrum.sum(), [0.05, 0.95])
    return float((high - low + 1) / 0.9 / len(samples))
