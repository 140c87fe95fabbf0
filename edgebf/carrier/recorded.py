"""A carrier from a recording: centred, and resampled so that its adjacent channels fit."""

from math import ceil

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.recording import Recording, open_recording
from edgebf.carrier.bursts import without_silence
from edgebf.carrier.waveform import Carrier, oversampling_for, raised_cosine
from edgebf.scenario.carrier import CarrierSpec

FEWEST_SYMBOLS = 256
ENOUGH_SYMBOLS = 1 << 15
MOST_SAMPLES = 1 << 22  # that are used; the whole file is still checked
EXCERPTS = 8  # spread evenly over a recording that is longer than needed
RAMP_SYMBOLS = 16  # each excerpt fades in and out, since a cut would splatter into the adjacent channels
STEADY_DB = 0.5  # how far the excerpts' mean power may be from the whole recording's
AVERAGED_BINS = 1024  # a band of so many bins of a periodogram has a scatter of 0.14 dB
CLOCK_LINE = 40.0  # in power, over the median around it; noise alone reaches that once in 10^12 bins
_FIRST_LOOK = 1 << 18  # samples, from which the bandwidth is measured


def read_carrier(spec: CarrierSpec) -> Carrier:
    """The recording that `spec.file` names."""
    assert spec.file is not None
    recording = open_recording(spec.file)
    sample_rate_hz = _sample_rate_hz(spec, recording)
    recording, rms = without_silence(recording, FEWEST_SYMBOLS)
    looked = _joined(_excerpts(recording, _FIRST_LOOK, rms), ramp=_FIRST_LOOK // EXCERPTS // 64)
    low, high = _occupied(np.abs(np.fft.fftshift(np.fft.fft(looked))) ** 2)
    if spec.symbol_rate_hz and sample_rate_hz:
        symbol_samples = sample_rate_hz / spec.symbol_rate_hz
    else:  # the rate at which a signal with this roll-off would be as wide
        shaped_low, shaped_high = _occupied(raised_cosine(np.linspace(-1, 1, 4096), spec.roll_off))
        symbol_samples = 2 * (shaped_high - shaped_low) / (high - low)
    if not 0.5 < (high - low) * symbol_samples < 1.5 * (1 + spec.roll_off):
        raise InputError(
            f"{spec.file}: it occupies {(high - low) * (sample_rate_hz or 0):.4g} Hz, which does not fit "
            "carrier.symbol_rate_hz; check that and the sample rate"
        )
    excerpts = _excerpts(recording, min(ceil(ENOUGH_SYMBOLS * symbol_samples), MOST_SAMPLES), rms)
    if (symbols := excerpts.size / symbol_samples) < FEWEST_SYMBOLS:
        raise InputError(
            f"{spec.file}: too short or too narrow: it holds about {symbols:.0f} symbols, and a modulated "
            f"carrier needs {FEWEST_SYMBOLS}"
        )
    if not abs(10 * np.log10(np.mean(np.abs(excerpts) ** 2) + 1e-30)) < STEADY_DB:
        raise InputError(
            f"{spec.file}: its power is not steady enough to be judged from excerpts; cut it to a typical "
            f"stretch of at most {excerpts.size:,} samples"
        )
    transform = np.fft.fft(_joined(excerpts, ceil(RAMP_SYMBOLS * symbol_samples)))
    centred = np.roll(transform, -round((low + high) / 2 * len(transform)))
    bins = _resized(centred, symbols * oversampling_for(spec.roll_off, spec.spacing))
    samples, power = np.fft.ifft(bins), np.abs(bins) ** 2
    channel = raised_cosine(np.fft.fftfreq(len(bins), symbols / len(bins)), spec.roll_off)
    filtered = np.array_split(np.fft.ifft(bins * np.sqrt(channel)), len(excerpts))
    return Carrier(
        samples=samples / np.sqrt(np.mean(np.abs(samples) ** 2)),
        oversampling=len(bins) / symbols,
        roll_off=spec.roll_off,
        spacing=spec.spacing,
        symbol_rate_hz=sample_rate_hz / symbol_samples if sample_rate_hz else None,
        clock=np.concatenate([_symbol_clock(excerpt, len(bins) / symbols) for excerpt in filtered]),
        spectrum=np.fft.fftshift(power) / power.sum(),
        resolution=min(AVERAGED_BINS / symbols, 0.25),
    )


def _sample_rate_hz(spec: CarrierSpec, recording: Recording) -> float | None:
    stated, given = recording.sample_rate_hz, spec.sample_rate_hz
    if stated and given and abs(stated / given - 1) > 1e-6:
        raise InputError(
            f"{spec.file}: states {stated:g} samples a second, but carrier.sample_rate_hz is {given:g}"
        )
    if spec.symbol_rate_hz and not (stated or given):
        raise InputError(
            f"{spec.file}: states no sample rate, and carrier.symbol_rate_hz needs one; "
            "give carrier.sample_rate_hz"
        )
    return stated or given


def _excerpts(recording: Recording, samples: int, rms: float) -> Phasors:
    """Rows that hold about so many samples in all, against `rms`; one row if that is the whole recording."""
    if recording.count <= 2 * samples:
        return np.asarray(recording.read(0, recording.count).astype(complex)[None] / rms)
    length = samples // EXCERPTS
    firsts = np.linspace(0, recording.count - length, EXCERPTS).astype(int)
    return np.array([recording.read(int(first), length).astype(complex) / rms for first in firsts])


def _joined(excerpts: Phasors, ramp: int) -> Phasors:
    """The rows end to end, each faded in and out over `ramp` samples."""
    length = excerpts.shape[1]
    ramp = min(ramp, length // 16)
    rise = np.hanning(2 * ramp + 2)[1 : ramp + 1]
    return np.ravel(excerpts * np.concatenate([rise, np.ones(length - 2 * ramp), rise[::-1]]))


def _occupied(spectrum: Reals) -> tuple[float, float]:
    """The edges of the band that holds 99% of the power, for a spectrum from -0.5 to 0.5."""
    below = np.concatenate([[0], np.cumsum(spectrum + 1e-300)])
    low, high = np.interp([0.005, 0.995], below / below[-1], np.linspace(-0.5, 0.5, len(below)))
    return float(low), float(high)


def _symbol_clock(filtered: Phasors, oversampling: float) -> Reals:
    """`Carrier.clock`, from the line that a single carrier's power has at its symbol rate."""
    padded = 1 << (8 * len(filtered)).bit_length()  # so that the line's frequency holds to both ends
    first, last = (round(rate * padded / oversampling) for rate in (0.8, 1.25))
    power = np.abs(filtered) ** 2
    lines = np.fft.rfft(power - power.mean(), padded)[first:last]
    best = int(np.abs(lines).argmax())
    around = np.abs(lines[max(best - 2048, 0) : best + 2048]) ** 2
    if not abs(lines[best]) ** 2 > CLOCK_LINE * np.median(around):
        return np.zeros(len(filtered))
    return np.asarray(
        np.cos(2 * np.pi * (first + best) / padded * np.arange(len(filtered)) + np.angle(lines[best]))
    )


def _resized(transform: Phasors, length: float) -> Phasors:
    """A transform padded or cut at its highest frequencies to at least this length, which resamples it."""
    from scipy.fft import next_fast_len

    bins = np.zeros(next_fast_len(ceil(length)), complex)
    half = min(len(bins), len(transform)) // 2
    bins[:half], bins[-half:] = transform[:half], transform[-half:]
    return bins
