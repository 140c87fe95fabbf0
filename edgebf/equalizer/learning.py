"""Every route to a channel's states behind one call, with or without an interferer."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_choice
from edgebf.equalizer.blind import MOST_SAMPLES, blind_states, memberships, unlabelled_states
from edgebf.equalizer.channel import States
from edgebf.equalizer.symbols import ALPHABETS, Digits, Samples, all_runs, digits_of, run_indices
from edgebf.equalizer.training import received_samples, supervised_states

METHODS = ("auto", "clustering", "lms", "rls", "blind")


def learn_states(
    samples: ArrayLike,
    symbols: ArrayLike,
    taps: int,
    *,
    method: str = "auto",
    modulation: str = "bpsk",
    cochannel_taps: int = 0,
    noise_variance: float | None = None,
    progress: Progress = silent,
) -> States:
    """Learn the states of a channel of that many taps from known symbols. Symbol k first shows in sample k.

    "clustering" averages the samples of each level, so it learns any nonlinearity. "lms" and "rls" estimate
    linear taps, so they need fewer symbols. "auto" takes the clusters or least-squares taps, whichever the
    data favour. "blind" clusters up to 20,000 samples, of which only the first few have known symbols.

    With `cochannel_taps`, a linear interferer's states are learnt too, by blind clustering of what the wanted
    channel leaves unexplained. The noise variance is estimated unless it is given.

    "auto", "lms" and "rls" need 5 * taps + 3 symbols. "clustering" needs every run of symbols, and twice as
    many symbols as runs. "blind" is expectation-maximisation on the channel's trellis, for at most 8 taps, or
    4 with QPSK. It needs 8 known symbols to fix the rotation and the delay.
    """
    method = check_choice("method", method, METHODS)
    modulation = check_choice("modulation", modulation, ALPHABETS)
    all_runs(modulation, taps, "taps")
    values, digits = received_samples(samples, modulation), digits_of(symbols, modulation)
    if method == "blind":
        values = values[:MOST_SAMPLES]
        states = blind_states(values, digits, taps, modulation, progress)
        if cochannel_taps:
            method, digits = "auto", memberships(states, values, digits)[0].argmax(axis=1) % 2**states.bits
    else:
        states = supervised_states(values, digits, taps, method, modulation)
    if cochannel_taps:
        digits = digits[:MOST_SAMPLES]
        states = _with_cochannel(states, values[: len(digits)], digits, cochannel_taps, method, progress)
    return states if noise_variance is None else replace(states, noise_variance=noise_variance)


def _with_cochannel(
    wanted: States, samples: Samples, digits: Digits, taps: int, method: str, progress: Progress
) -> States:
    seen, lead = run_indices(digits, wanted.taps, wanted.bits), wanted.taps - 1
    all_runs(wanted.modulation, taps, "cochannel taps")
    for _ in range(2):  # the wanted levels are found far better once the interference is taken out
        rest = samples[lead:] - wanted.levels[seen]
        other = unlabelled_states(rest, taps, wanted.modulation, progress)
        cleaned = samples - np.r_[np.zeros(lead), memberships(other, rest)[0] @ other.levels]
        wanted = supervised_states(cleaned, digits, wanted.taps, method, wanted.modulation)
    offset = other.levels.mean()  # only the sum of the two offsets can be seen
    return States(wanted.levels + offset, other.noise_variance, wanted.modulation, other.levels - offset)
