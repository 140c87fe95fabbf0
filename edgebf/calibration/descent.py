"""Minimisation of a real cost over complex unknowns."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from edgebf.base.arrays import Phasors, Reals

MEMORY = 20  # steps whose curvature is remembered
Cost = Callable[[Phasors], tuple[float, Phasors]]
"""Gives the cost and its derivative by the conjugate of each unknown."""


def descend(
    cost: Cost, start: Phasors, steps: int, tolerance: float, report: Callable[[float], None] = lambda _: None
) -> Phasors:
    """Run L-BFGS for `steps`, or until a step gains less than `tolerance` times max(cost, 1)."""
    taken = 0

    def real_cost(unknowns: Reals) -> tuple[float, Reals]:
        nonlocal taken
        taken += 1
        report(min(taken / steps, 1.0))
        value, slope = cost(unknowns.view(complex).reshape(start.shape))
        return value, 2 * slope.ravel().view(float)

    options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": tolerance, "gtol": 0.0, "maxcor": MEMORY}
    best = minimize(real_cost, start.ravel().view(float), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(best.x).view(complex).reshape(start.shape)
