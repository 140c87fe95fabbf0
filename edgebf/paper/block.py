"""A learner that solves all ten constraints at once, and the best that any excitation can do."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import least_squares

from edgebf.base.arrays import Phasors, Reals

DAMPING = 0.1  # keeps the steps out of superdirective modes, whose large currents the amplifier distorts


def block_epochs(
    steering: Phasors, desired: Reals, dark: Phasors, measure: Callable[[Phasors], Phasors]
) -> Iterator[tuple[Phasors, Phasors]]:
    """Yield each epoch's errors before its update, and the currents after it.

    An epoch measures one excitation at every sensor and takes one damped least-squares step. The learner
    knows the geometry, not the amplifier. The mean power towards the `dark` steering vectors counts as one
    more constraint, because an array with elements to spare would otherwise radiate freely there.
    """
    leakage = dark.conj().T @ dark / len(dark)
    curvature = steering.conj().T @ steering + leakage + DAMPING * np.eye(len(leakage))
    currents = np.zeros(len(leakage), complex)
    while True:
        errors = desired - measure(currents)
        currents = currents + np.linalg.solve(curvature, steering.conj().T @ errors - leakage @ currents)
        yield errors, currents


def best_currents(desired: Reals, measure: Callable[[Phasors], Phasors], start: Phasors) -> Phasors:
    """The excitation with the least squared error, by Levenberg-Marquardt through the amplifier."""
    best = least_squares(
        lambda parts: (desired - measure(parts.view(complex))).view(float), start.view(float), method="lm"
    )
    return np.asarray(best.x).view(complex)
