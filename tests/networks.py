"""Networks that stand in for calibrations."""

import numpy as np

from edgebf.firmware_model.design import Network


def unit_network(elements, neurons, seed):
    """One unit's random corrections."""
    random = np.random.default_rng(seed)
    weights = random.normal(0, 0.03, (elements, neurons + 1, 2)) @ [1, 1j]
    centres, variances = random.uniform(-0.8, 0.8, (neurons, 2)), random.uniform(0.2, 0.6, neurons)
    return Network((1 + 1j) * weights[:, 1:], weights[:, 0], centres, variances, 2e-4, origin="measured")
