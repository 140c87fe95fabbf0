"""Print the accuracy tables of docs/results/companions.md. Its seven surrogates take a few minutes."""

import time

import numpy as np

from edgebf.surrogate.dataset import random_dataset
from edgebf.surrogate.design import design_excitation
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.training import train_surrogate

TARGETS = 200
CASES = [(16, 75, "compact"), (16, 86, "compact"), (16, None, "compact"), (4, 75, "compact")]
CASES += [(24, 75, "compact"), (32, 75, "compact"), (16, 75, "paper")]


def share_designed(training):
    """The share of reachable targets that the solver says a design meets."""
    targets, met = random_dataset(training.cut, TARGETS, 5, np.random.default_rng(1)), 0
    for beam, level in zip(targets.beam_deg, targets.sidelobe_dbi, strict=True):
        best = design_excitation(training.surrogate, beam, None if np.isnan(level) else level).best
        given = training.cut.lobes(best.phase_deg, best.sigma)
        met += abs(given.beam_deg - beam) <= 0.1 and np.isclose(given.sidelobe_dbi, level, 0, 0.3, True)
    return met / TARGETS


def pair(errors, figure="rmse"):
    return f"{getattr(errors.beam_deg, figure):.4f}, {getattr(errors.sidelobe_dbi, figure):.3f}"


for elements, reflector, network in CASES:
    start = time.process_time()
    training = train_surrogate(DipoleArray(elements, reflector), network=network)
    seconds, accuracy = time.process_time() - start, training.accuracy
    cells = {
        "networks": pair(accuracy.test),
        "median": pair(accuracy.test, "median"),
        "worst": pair(accuracy.test, "max"),
        "lobe or none wrong": f"{accuracy.test.presence_wrong:.2%}",
        "linear": pair(accuracy.linear_interpolation),
        "cubic": pair(accuracy.cubic_interpolation),
        "inverse": pair(accuracy.inverse),
        "inverse within": f"{accuracy.inverse_within_tolerance:.1%}",
        "design within": f"{share_designed(training):.1%}",
        "CPU s": f"{seconds:.0f}",
    }
    print(
        f"{elements}, {reflector or 'infinite'}, {network}",
        *map(": ".join, cells.items()),
        sep=" | ",
        flush=True,
    )
