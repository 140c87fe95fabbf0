"""The desk's side of the paper's rule and the direct forms: their sizes, their start, and their neurons.

One of the paper's neurons is two Gaussians, as its real and its imaginary part, with one weight w. In the
correction form a `Network` holds it as two real neurons with weights w and j w, or as one if they are alike.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.firmware_model import network_state
from edgebf.firmware_model.design import DIRECT, Design, Network, Settings
from edgebf.firmware_model.spiral import sunflower
from edgebf.kernels.compiler.numbers.formats import Format
from edgebf.kernels.paper_tracking.sizes import PaperSizes
from edgebf.kernels.tracking.sizes import Sizes

NEURONS, CENTRE_RADIUS, START_VARIANCE = 4, 0.95, 5.0
CORRECTION_STEP, DIRECT_STEP, LMS_STEP, NEURON_STEP = 0.4, 0.8, 0.58, 0.05
LEAST_STEP, MOST_STEP = 0.1, 3.9  # of the weights: that the neurons' steps are divided by, and that is taken
CORRECTION_FLOOR, DIRECT_FLOOR = 0.02, 0.1  # the least variance of a neuron
WEAKEST_PATTERN = 0.25  # the least mean power of the elements' pattern that the step is divided by
DIRECT_WILD_POWER = 4.0  # a direct form's beam may point anywhere, so errors up to twice the peak are real


def unpaired(network: Network) -> Network:
    """The real neurons that give the same correction as a network's complex ones."""
    weights, centres, variances = network.weights, network.centres, network.variances
    if np.array_equal(centres.real, centres.imag) and np.array_equal(variances.real, variances.imag):
        return replace(network, weights=weights * (1 + 1j), centres=centres.real, variances=variances.real)
    centres, variances = (np.concatenate([values.real, values.imag]) for values in (centres, variances))
    return replace(network, weights=np.hstack([weights, 1j * weights]), centres=centres, variances=variances)


def paired(network: Network) -> Network:
    """The reverse of `unpaired`. Any other real neuron becomes one whose two parts are alike."""
    weights, half = network.weights, len(network.variances) // 2
    if weights.any() and np.array_equal(1j * weights[:, :half], weights[:, half:]):
        weights, real, imaginary = weights[:, :half], slice(half), slice(half, None)
    else:
        weights, real, imaginary = weights / (1 + 1j), slice(None), slice(None)
    centres, variances = (
        np.asarray(x[real] + 1j * x[imaginary]) for x in (network.centres, network.variances)
    )
    return replace(network, weights=weights, centres=centres, variances=variances)


def _neuron_steps(settings: Settings) -> list[float]:
    return [NEURON_STEP if eta is None else eta for eta in (settings.eta_gamma, settings.eta_sigma)]


def sizes_for(sizes: Sizes, settings: Settings, network: Network | None) -> PaperSizes:
    """The controller's sizes, with this rule's neurons."""
    if sizes.built_in and sizes.learns:
        raise InputError(
            "feedback.kind: built-in feedback needs cmm-rbf or nlms, the adaptive rule and no fixed step"
        )
    direct = settings.algorithm in DIRECT
    neurons = (settings.neurons or NEURONS) if settings.algorithm.startswith("cmm-rbf") else 0
    if network:
        neurons = len((network if direct else paired(network)).variances)
    own: dict[str, Any] = {"neurons": neurons, "nulls": sizes.nulls * sizes.rounds_from_nulls}
    moves_centres = bool(sizes.learns and neurons and any(_neuron_steps(settings)))
    return PaperSizes(**vars(sizes) | own, direct=direct, moves_centres=moves_centres)


def untrained_network(design: Design, sizes: PaperSizes) -> Network:
    """No output yet, with centres on a sunflower spiral over the sky."""
    uv = sunflower(sizes.neurons, CENTRE_RADIUS)
    if not sizes.direct:
        return Network.blank(sizes.elements, uv, START_VARIANCE / max(sizes.neurons, 1))
    # The paper's start: a tenth of some steering vectors. Its variance is for 16 elements.
    centres = np.exp(2j * np.pi * uv @ design.positions_wavelengths[:, :2].T) / 10
    return Network.blank(sizes.elements, centres, START_VARIANCE * max(sizes.elements / 16, 1) * (1 + 1j))


def network_values(network: Network, sizes: PaperSizes, number_format: Format) -> dict[str, Any]:
    """The state's fields that hold a network."""
    if sizes.direct:
        return network_state.stored_values(network, sizes, number_format) | {"centres": network.centres}
    return network_state.stored_values(paired(network), sizes, number_format)


def stored_network(read: Callable[[str], Any], neurons: int, direct: bool) -> Network:
    """The reverse of `network_values`."""
    network = network_state.stored_network(read, neurons)
    if direct:
        return replace(network, centres=read("centres") if neurons else network.weights.T)
    return unpaired(network)


def step_values(settings: Settings, sizes: PaperSizes, pattern: Phasors | None) -> dict[str, Any]:
    """The state's fields that hold the fixed steps. `pattern` is the elements' table."""
    lms = settings.algorithm == "lms"
    if settings.eta_w is not None:  # the raw step of LMS is not divided by the number of elements
        step = min(settings.eta_w * (sizes.elements if lms else 1), MOST_STEP)
    else:
        step = LMS_STEP if lms else DIRECT_STEP if sizes.direct else CORRECTION_STEP
        if sizes.delay:  # a loop is stable while its gain in one update, times its delay, stays near 1
            step = min(step, sizes.elements / max(sizes.sensors, 1) / (sizes.delay + 1))
    # The gradient that these two act on already carries the weights' step.
    centre, variance = (eta / max(step, LEAST_STEP) for eta in _neuron_steps(settings))
    strongest = 1.0 if pattern is None else max(np.mean(np.abs(pattern) ** 2, axis=1).max(), WEAKEST_PATTERN)
    return {
        "weight_step": step / strongest,  # a fixed step must suit the strongest row
        "centre_step": 2 * centre,
        "variance_step": variance,
        "variance_floor": DIRECT_FLOOR if sizes.direct else CORRECTION_FLOOR,
        "confidence": 1.0,
        **({"wild_power": DIRECT_WILD_POWER} if sizes.direct else {}),
    }
