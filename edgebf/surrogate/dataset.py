"""Sets of excitations with the solver's answers to them: grids, random draws and contours of one beam."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.arrays import Reals
from edgebf.kernels.surrogate import taper_feature
from edgebf.surrogate.cut import Cut

MAX_PHASE_DEG, MIN_SIGMA, PAPER_MAX_SIGMA = 170.0, 0.5, 5.0
_PLASTIC = 1.324717957244746  # steps of its inverse powers fill a square evenly, with no two in a row
BRACKET_DEG = 1.0  # either side of a guessed phase step
PHASE_RESOLUTION_DEG = 0.002


class Point(NamedTuple):
    """One excitation, and what the solver gives for it."""

    phase_deg: float
    sigma: float
    beam_deg: float
    gain_dbi: float
    sidelobe_dbi: float | None


class Dataset(NamedTuple):
    """One entry for each excitation. The sidelobe is NaN where there is none."""

    phase_deg: Reals
    sigma: Reals
    beam_deg: Reals
    gain_dbi: Reals
    sidelobe_dbi: Reals

    @classmethod
    def solved(cls, cut: Cut, phase_deg: ArrayLike, sigma: ArrayLike) -> Self:
        """The solver's answers. The arguments are broadcast together."""
        phases, sigmas = (np.array(part, np.float64) for part in np.broadcast_arrays(phase_deg, sigma))
        lobes = cut.lobes(phases, sigmas)
        return cls(phases, sigmas, lobes.beam_deg, lobes.gain_dbi, lobes.sidelobe_dbi)

    def take(self, rows: ArrayLike) -> Self:
        """The entries at these indices, or under this mask."""
        return type(self)(*(column[np.asarray(rows)] for column in self))

    def point(self) -> Point:
        """The only entry."""
        phase, sigma, beam, gain, level = (column.item() for column in self)
        return Point(phase, sigma, beam, gain, None if np.isnan(level) else level)

    def joined(self, other: Self) -> Self:
        """This set's entries, then the other's, in one row."""
        return type(self)(*(np.append(*columns) for columns in zip(self, other, strict=True)))


def sigma_from_feature(feature: Reals, max_sigma: float) -> Reals:
    """The inverse of `taper_feature`, held within the trained range."""
    feature = np.minimum(feature, taper_feature(max_sigma))
    return np.asarray(np.clip(feature / (1 - feature), MIN_SIGMA, max_sigma))


def spread_sigmas(shares: Reals, max_sigma: float) -> Reals:
    """Shares from 0 to 1 as sigmas, evenly in the networks' input."""
    low, high = taper_feature(MIN_SIGMA), taper_feature(max_sigma)
    return sigma_from_feature(low + (high - low) * shares, max_sigma)


def paper_dataset(cut: Cut, max_sigma: float = PAPER_MAX_SIGMA) -> Dataset:
    """The paper's 3,410 excitations, as (10, 341): ten sigmas, and every degree of phase step."""
    phases = np.arange(-MAX_PHASE_DEG, MAX_PHASE_DEG + 1)
    return Dataset.solved(cut, phases, np.linspace(MIN_SIGMA, max_sigma, 10)[:, None])


def filling_dataset(cut: Cut, count: int, max_sigma: float) -> Dataset:
    """Excitations with positive phase steps that fill the gaps between the paper's sigmas."""
    shares = (0.5 + np.arange(count) / [[_PLASTIC], [_PLASTIC**2]]) % 1
    phases = np.minimum(shares[0] * 1.02, 1) * MAX_PHASE_DEG  # some lie on the edge, where beams jump
    return Dataset.solved(cut, phases, spread_sigmas(shares[1], max_sigma))


def random_dataset(cut: Cut, count: int, max_sigma: float, rng: np.random.Generator) -> Dataset:
    """Excitations drawn uniformly from the whole range."""
    phases = rng.uniform(-MAX_PHASE_DEG, MAX_PHASE_DEG, count)
    return Dataset.solved(cut, phases, rng.uniform(MIN_SIGMA, max_sigma, count))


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
