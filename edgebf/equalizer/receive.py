"""A recording, equalized from its training sequence to its end in constant memory."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder, write_json
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_choice
from edgebf.base.recording import Recording
from edgebf.equalizer.alignment import SEARCHED, align
from edgebf.equalizer.bayesian import Decisions, Equalizer, samples_a_call
from edgebf.equalizer.blind import MOST_SAMPLES, memberships
from edgebf.equalizer.channel import States
from edgebf.equalizer.learning import METHODS, learn_states
from edgebf.equalizer.stored import save_equalizer
from edgebf.equalizer.symbols import ALPHABETS, Samples, all_runs, digit_bits, digits_of, run_indices
from edgebf.equalizer.training import received_samples

KIND = "an equalized recording"
FILES = "bits.npy", "llr.npy", "equalizer.json", "summary.json"
_CHECKED = 256  # symbols over which a fit is averaged
_TRACKED = 1024  # samples over which tracked levels are taken to move in a straight line
_TAIL = 64  # samples from which the last symbols are decided


def learn_recording(
    recording: Recording,
    training: ArrayLike,
    *,
    modulation: str = "bpsk",
    method: str = "auto",
    taps: int | None = None,
    cochannel_taps: int = 0,
    start: int | None = None,
    noise_variance: float | None = None,
    progress: Progress = silent,
) -> tuple[States, int]:
    """The channel's states, and the sample at which the training sequence starts.

    Unless given, the start is sought in the first 2**20 samples, and the number of taps is estimated. The
    method "blind" has too few symbols for either: it needs `taps`, and `start` is 0 by default.
    """
    method = check_choice("method", method, METHODS)
    modulation = check_choice("modulation", modulation, ALPHABETS)
    symbols = ALPHABETS[modulation][digits_of(training, modulation)]
    if taps is not None:
        all_runs(modulation, taps, "taps")
    elif method == "blind":
        raise InputError("taps: blind clustering must be told how many the channel has")
    first = _checked_start(recording, start or 0)
    progress("Finding the training sequence", 0.0)
    head = recording.read(first, len(symbols) + (SEARCHED if start is None else MOST_SAMPLES))
    try:
        # A real signal is often stored as complex; half of the noise must not be credited to its empty part.
        head = received_samples(head if modulation == "qpsk" or head.imag.any() else head.real, modulation)
        found = 0
        if method != "blind" or taps is None:
            found, taps = align(head, symbols, modulation, None if start is None else 0, taps)
        states = learn_states(
            *(head[found:], symbols, taps),
            method=method,
            modulation=modulation,
            cochannel_taps=cochannel_taps,
            noise_variance=noise_variance,
            progress=progress,
        )
        return states, first + found
    except InputError as error:
        raise InputError(f"{recording.path}: {error}") from None


@dataclass(frozen=True)
class Reception:
    """What `equalize_recording` reports."""

    start: int  # the sample in which the first decided symbol first shows
    symbols: int
    modulation: str
    taps: int
    order: int
    delay: int
    feedback: bool
    tracking: float
    states: int
    snr_db: float  # of the states that it began with; interference counts as noise
    worst_snr_db: float | None  # the decisions' fit where it is worst: far lower if lock was lost


def equalize_recording(
    recording: Recording,
    equalizer: Equalizer,
    out: str | Path,
    *,
    start: int = 0,
    progress: Progress = silent,
) -> Reception:
    """Write bits.npy and llr.npy, with one row for each sample from `start` on, and equalizer.json.

    Row k is the symbol that first shows in sample `start + k`: the delay is taken out.

    The last symbols are decided too, and memory is constant. The result's `worst_snr_db` is the decisions'
    fit over the worst 256 symbols; `equalizer run` warns if it falls far.
    """
    initial, sizes = equalizer.states, equalizer.sizes
    count = recording.count - _checked_start(recording, start)
    worst: float | None = None
    if sizes.soft != "llr":
        raise InputError("soft: a recording is equalized to log-likelihood ratios")
    with atomic_folder(Path(out), FILES, kind=KIND) as folder, ExitStack() as stack:
        save_equalizer(folder / "equalizer.json", initial, equalizer.structure)
        kinds = {"bits.npy": "|u1", "llr.npy": "<f4"}
        files = [stack.enter_context(open(folder / name, "wb")) for name in kinds]
        for file, kind in zip(files, kinds.values(), strict=True):
            header = {"descr": kind, "fortran_order": False, "shape": (count, sizes.bits)}
            np.lib.format.write_array_header_1_0(file, header)
        for decisions, fit, done in _decide(recording, equalizer, start):
            for file, kind, values in zip(files, kinds.values(), decisions, strict=True):
                file.write(np.ascontiguousarray(values, kind).data)
            worst = min((value for value in (worst, fit) if value is not None), default=None)
            progress("Equalizing", done / count)
        reception = Reception(
            *(start, count, initial.modulation, initial.taps),
            **vars(equalizer.structure),
            states=sizes.states,
            snr_db=initial.cochannel_as_noise().snr_db,
            worst_snr_db=worst,
        )
        write_json(folder / "summary.json", asdict(reception))
    return reception


def _checked_start(recording: Recording, start: int) -> int:
    if not 0 <= start < recording.count:
        raise InputError(f"start: {start:,} is not among the {recording.count:,} samples of {recording.path}")
    return start


def _decide(
    recording: Recording, equalizer: Equalizer, start: int
) -> Iterator[tuple[Decisions, float | None, int]]:
    """Each block's decisions, their fit in dB, and how many samples are done."""
    sizes = equalizer.sizes

    def read(first: int, count: int) -> Samples:
        samples = recording.read(first, count)
        if sizes.parts == 1 and samples.imag.any():
            raise InputError(f"{recording.path}: its samples are complex, but the channel's states are real")
        return samples if sizes.parts == 2 else samples.real

    block = samples_a_call(sizes)
    for first in range(start, recording.count, block):
        whole = read(first, block)
        stride = _TRACKED if sizes.tracking else block
        for offset in range(0, len(whole), stride):
            samples, before = whole[offset : offset + stride], equalizer.states.levels
            bits, soft = equalizer.process(samples)
            early = sizes.delay if first + offset == start else 0
            yield (
                Decisions(bits[early:], soft[early:]),
                _fit_db(equalizer, before, samples, bits),
                first + offset + len(samples) - start,
            )
    # The stream ends before the last symbols' turn; they are decided from the samples that there are.
    left = min(sizes.delay, recording.count - start)
    if left:
        tail = read(max(recording.count - left - _TAIL, start), left + _TAIL)
        shares = memberships(equalizer.states.cochannel_as_noise(), tail.astype(complex))[0][-left:]
        ones = digit_bits(np.arange(sizes.levels), sizes.bits)
        llr = np.log(shares @ (1 - ones) + 1e-300) - np.log(shares @ ones + 1e-300)
        yield Decisions((llr < 0).astype(np.uint8), llr), None, recording.count - start


def _fit_db(equalizer: Equalizer, before: Samples, samples: Samples, bits: Samples) -> float | None:
    """The signal's power over what the decisions leave unexplained, over the worst 256 of these samples.

    `before` holds the levels as they were at the first sample.
    """
    sizes, levels = equalizer.sizes, equalizer.states.levels
    if len(samples) < _CHECKED + sizes.taps + sizes.delay:
        return None
    runs = run_indices(bits[sizes.delay :] @ (1 << np.arange(sizes.bits)), sizes.taps, sizes.bits)
    expected = levels[runs]
    if sizes.tracking:
        expected += (before - levels)[runs] * (1 - np.arange(len(runs)) / len(runs))
    misses = np.abs(samples[sizes.taps - 1 : len(samples) - sizes.delay] - expected).clip(0, 1e100)
    sums = np.cumsum((misses / levels.std()) ** 2)
    return float(-10 * np.log10((sums[_CHECKED:] - sums[:-_CHECKED]).max() / _CHECKED + 1e-15))
