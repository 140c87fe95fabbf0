"""Between a `Network` and the fields of the controller's state that hold it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.design import Baseline, Network
from edgebf.firmware_model.network import gaussians
from edgebf.firmware_model.spiral import sunflower
from edgebf.kernels.compiler.numbers.formats import Format
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.sizes import CENTRE, WEIGHT, Sizes

_USUAL_SCAN = 0.75  # the radius in u-v over which an uncertainty is stated


def as_real_neurons(network: Network) -> tuple[Phasors, Reals, Reals]:
    """The weights (P, M), centres (M, 2) and variances (M,) of real neurons that give the same output.

    A neuron is two Gaussians, as its real and imaginary part. Where they are alike it becomes one.
    """
    centres, variances, weights = network.centres, network.variances, network.weights
    if np.array_equal(centres.real, centres.imag) and np.array_equal(variances.real, variances.imag):
        return weights * (1 + 1j), centres.real, variances.real
    return (
        np.hstack([weights, 1j * weights]),
        np.vstack([centres.real, centres.imag]),
        np.hstack([variances.real, variances.imag]),
    )


def scaled_baseline(baseline: Baseline) -> Phasors:
    """The responses, with each probe's strongest as 1."""
    responses = np.asarray(baseline.responses, complex)
    strongest = np.abs(responses).max(axis=1, keepdims=True)
    if not strongest.all():
        raise InputError(f"the network's baseline has no signal at probe {int(np.argmin(strongest))}")
    return np.asarray(responses / strongest)


def _baseline(network: Network, sizes: Sizes) -> dict[str, NDArray[Any] | float]:
    """Without one, the controller gives test slots, so that one can be recorded, and learns nothing."""
    if network.baseline is None:
        return {
            "baseline": np.zeros((sizes.sensors, sizes.elements), complex),
            "confidence": 0.0,
        }
    responses = np.asarray(network.baseline.responses, complex)
    if responses.shape != (sizes.sensors, sizes.elements):
        raise InputError(
            f"the network's baseline has shape {responses.shape}, "
            f"and this feedback has {sizes.sensors} probes on {sizes.elements} elements"
        )
    return {
        "baseline": scaled_baseline(network.baseline),
        "slot_current": network.baseline.slot_current,
        "confidence": 0.0,
    }


def _prior(network: Network, sizes: Sizes) -> dict[str, NDArray[Any] | float]:
    """How sure the Kalman rule is of a network at the start."""
    if sizes.built_in:
        return {
            "covariance": settings.DRIFT_PRIOR,
            "local_share": settings.LOCAL_SHARE,
            **_baseline(network, sizes),
        }
    variances = np.array(
        [settings.MOST_NEURON_VARIANCE] * sizes.neurons + [settings.BIAS_PRIOR, settings.LOCAL_PRIOR]
    )
    given = bool(network.bias.any() or network.weights.any())
    trained = network.uncertainty is not None
    if network.uncertainty is not None:
        shares = settings.CALIBRATED_SHARE * np.array(
            [1 / max(sizes.neurons, 1)] * sizes.neurons + [1.0, 0.1]
        )
        variances = np.minimum(variances, network.uncertainty * shares)
    elif not given:
        variances[: sizes.neurons] = 0  # the rule sets them once it has seen how large the error is
    covariance = np.diag(variances)
    if network.covariance is not None and network.covariance.shape == (sizes.neurons + 1,) * 2:
        covariance[:-1, :-1] = np.roll(network.covariance, -1, axis=(0, 1))
    return {
        "covariance": covariance,
        "local_share": settings.LEAST_LOCAL_SHARE if trained and sizes.neurons else settings.LOCAL_SHARE,
        "confidence": float(given),
    }


def network_values(network: Network, sizes: Sizes, number_format: Format) -> dict[str, NDArray[Any] | float]:
    """The starting value of every field that depends on the network."""
    weights, centres, variances = (
        as_real_neurons(network)
        if sizes.real_neurons
        else (network.weights, network.centres, network.variances)
    )
    for values, signal in (
        (weights, WEIGHT),
        (network.bias, WEIGHT),
        (centres, CENTRE),
        (variances, sizes.variance),
    ):
        largest = max(np.abs(part).max(initial=0) for part in (values.real, values.imag))
        if number_format.fixed and largest >= signal.limit:
            raise InputError(
                f"the network has a {signal.name} of {largest:.3g}, "
                f"but {number_format.name} holds only +-{signal.limit:g}"
            )
    return {
        "bias": network.bias,
        "weights": weights.T,
        "centres": centres if sizes.direct else centres.T,
        "variances": variances,
        **(_prior(network, sizes) if sizes.kalman else {}),
    }


def learnt_network(read: Callable[[str], Any], sizes: Sizes) -> Network:
    """The network in a state whose fields `read` gives by name, with as much of it as is being applied."""
    bias, weights = read("bias"), np.zeros((sizes.elements, 0), complex)
    centres: NDArray[Any]
    variances: NDArray[Any]
    centres, variances = np.zeros((0, sizes.elements if sizes.direct else 2)), np.zeros(0)
    if sizes.neurons:
        weights, variances = read("weights").T, read("variances")
        centres = read("centres") if sizes.direct else read("centres").T
    uncertainty = covariance = None
    if sizes.learns_sky:
        confidence = read("confidence")
        bias, weights = confidence * (bias + read("local")), confidence * weights
        if confidence >= 1:
            # The bias takes in the local correction, and comes first.
            joined = np.roll(np.eye(sizes.neurons + 1, sizes.states), 1, axis=0)
            joined[0, -1] = 1
            covariance = joined @ read("covariance") @ joined.T
            covariance = (covariance + covariance.T) / 2
            sky = np.insert(gaussians(centres, variances, sunflower(64, _USUAL_SCAN)), 0, 1.0, axis=1)
            uncertainty = max(float(np.mean(np.sum(sky @ covariance * sky, axis=1))), 0.0)
    if sizes.real_neurons:
        weights, centres, variances = weights / (1 + 1j), centres * (1 + 1j), variances * (1 + 1j)
    baseline = None
    if sizes.built_in and sizes.learns and read("has_network"):
        current = max(round(float(read("slot_current")), 6), settings.LEAST_SLOT_CURRENT)
        baseline = Baseline(None, read("baseline"), current)
    centres, variances = centres.astype(complex), variances.astype(complex)
    return Network(weights, bias, centres, variances, uncertainty, covariance, baseline)
