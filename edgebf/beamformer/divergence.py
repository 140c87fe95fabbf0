"""Telling a beam that has diverged from one that is only slow to learn."""

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.paper.batch import Interleaved

ADVICE = "lower eta_w, eta_gamma and eta_sigma, or ask for weaker fields"
_LEAST_ACTIVATION = 1e-3
_MOST_CURRENT = 1e3  # times the strongest desired field, or 1


def suspect_error(desired: Phasors) -> Reals:
    """The mean squared error above which a beam may have diverged: 0.9 of that of a dark boresight."""
    return np.asarray(0.9 * np.abs(desired).max(axis=-1) ** 2 / desired.shape[-1] + 1e-8)


def is_lost(state: Interleaved, constraints: Interleaved, beam: int) -> bool:
    """Whether a beam's currents have blown up, or its centres were thrown out of reach of its boresight."""
    with np.errstate(all="ignore"):
        weights, centres, variances = (state.read(name, beam) for name in ("weights", "centres", "variances"))
        steering, desired = (constraints.read(name, beam) for name in ("steering", "desired"))
        activations = np.ones((len(desired), 1))
        if len(variances):
            activations = np.exp(-_distances(steering.real, centres.real) / variances.real)
            activations = activations + 1j * np.exp(-_distances(steering.imag, centres.imag) / variances.imag)
        bounded = np.abs(activations @ weights).max() < _MOST_CURRENT * max(np.abs(desired).max(), 1.0)
        return not (bounded and np.abs(activations[np.abs(desired).argmax()]).max() > _LEAST_ACTIVATION)


def _distances(inputs: Reals, centres: Reals) -> Reals:
    """Squared, from each input (Q, P) to each centre (N, P)."""
    return np.asarray(np.sum(inputs**2, 1)[:, None] + np.sum(centres**2, 1) - 2 * inputs @ centres.T)
