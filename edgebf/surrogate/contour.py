"""The excitations that hold the beam at one angle while the taper changes."""

import numpy as np
from numpy.typing import ArrayLike

from edgebf.surrogate.cut import Cut
from edgebf.surrogate.dataset import MAX_PHASE_DEG, Dataset

BRACKET_DEG = 1.0  # either side of a guessed phase step
PHASE_RESOLUTION_DEG = 0.002


def trace_beam(cut: Cut, beam_deg: ArrayLike, sigma: ArrayLike, guess_deg: ArrayLike) -> Dataset:
    """For each sigma, the phase step that the solver says points at a beam of 90 degrees or more.

    Where none does, the answer has another beam angle. The arguments are broadcast together and flattened.
    """
    beam, sigmas, guess = (part.ravel() for part in np.broadcast_arrays(beam_deg, sigma, guess_deg))
    low, high = np.clip([guess - BRACKET_DEG, guess + BRACKET_DEG], 0, MAX_PHASE_DEG)
    below, above = cut.lobes([low, high], sigmas).beam_deg
    # Where the guess is wrong, search all the phase steps on the side that it missed.
    low, high = (
        np.select([below > beam, above < beam], [0, high], low),
        np.select([below > beam, above < beam], [low, MAX_PHASE_DEG], high),
    )
    while (wide := high - low > PHASE_RESOLUTION_DEG).any():
        middle = (low[wide] + high[wide]) / 2
        short = cut.lobes(middle, sigmas[wide]).beam_deg < beam[wide]
        low[wide], high[wide] = np.where(short, middle, low[wide]), np.where(short, high[wide], middle)
    return Dataset.solved(cut, low, sigmas)
