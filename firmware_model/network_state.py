"""Between a `Network` and the fields of the controller's state that hold it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.firmware_model.design import Baseline, Network
from edgebf.firmware_model.network import hidden_layer
from edgebf.firmware_model.spiral import sunflower
from edgebf.kernels.compiler.numbers.formats import Format
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.sizes import CENTRE, NARROW_POINT, WEIGHT, Sizes, narrow_shape

_USUAL_SKY = sunflower(64, 0.75)  # the directions, in u-v, over which an uncertainty is stated


def scaled_baseline(baseline: Baseline) -> Phasors:
    """The responses, with each probe's strongest as 1."""
    responses = np.asarray(baseline.responses, complex)
    strongest = np.abs(responses).reshape(baseline.terms, -1, responses.shape[1]).sum(axis=0).max(axis=1)
    strongest = np.tile(strongest, baseline.terms)[:, None]
    if not strongest.all():
        raise InputError(f"the network's baseline has no signal at probe {int(np.argmin(strongest))}")
    return np.asarray(responses / strongest)


def can_narrow(number_format: Format) -> bool:
    """Whether weights that do not learn are held in 16 bits. Formats chosen for precision keep their own."""
    return number_format.name == "float32" or 8 < number_format.bits <= 16


def fits_narrow(network: Network) -> bool:
    """Whether 16 bits hold every weight. In floating point one may lie past their range."""
    return bool(np.abs([network.weights.real, network.weights.imag]).max(initial=0) < WEIGHT.limit - 1e-3)


def _narrowed(weights: Phasors) -> NDArray[np.int32]:
    shape = narrow_shape(*weights.shape)
    halves = np.zeros((len(weights), 2, 2 * shape[1]), "<i2")
    parts = np.stack([weights.real, weights.imag], axis=1)
    halves[..., : weights.shape[1]] = np.floor(parts * 2**NARROW_POINT + 0.5)
    return halves.view("<i4").reshape(shape)


def _widened(words: NDArray[np.int32], neurons: int) -> Phasors:
    parts = np.ascontiguousarray(words, "<i4").view("<i2")[:, :neurons] / 2**NARROW_POINT
    return np.asarray(parts[::2] + 1j * parts[1::2])


def stored_values(network: Network, sizes: Sizes, number_format: Format) -> dict[str, Any]:
    """The fields that hold the neurons and their weights. What the format cannot hold is refused."""
    values = {
        "bias": network.bias.reshape(*[sizes.hands] * (sizes.hands > 1), -1),
        "weights": np.vstack(np.hsplit(network.weights.T, sizes.hands)),
        "centres": network.centres.T,
        "variances": network.variances,
    }
    if table := network.channels:
        values |= {"channel_terms": table.terms, "compression": np.array(table.compression)}
    signals = WEIGHT, WEIGHT, CENTRE, sizes.variance, WEIGHT, WEIGHT
    for numbers, signal in zip(values.values(), signals, strict=False):
        largest = np.abs([numbers.real, numbers.imag]).max(initial=0)
        if number_format.fixed and largest >= signal.limit:
            raise InputError(
                f"the network has a {signal.name} of {largest:.3g}, "
                f"but {number_format.name} holds only +-{signal.limit:g}"
            )
    return values | {"weights": _narrowed(network.weights)} if sizes.narrow else values


def stored_network(read: Callable[[str], Any], neurons: int) -> Network:
    """The reverse of `stored_values`, from a state whose fields `read` gives by name."""
    hands, bias = len(np.atleast_2d(read("bias"))), read("bias").ravel()
    if not neurons:
        return replace(Network.blank(len(bias), np.zeros((0, 2)), 1.0), bias=bias)
    held = read("weights")
    weights = _widened(held, neurons) if held.dtype.kind == "i" else np.hstack(np.vsplit(held, hands)).T
    return Network(weights, bias, read("centres").T, read("variances"))


def built_in_prior(network: Network, sizes: Sizes) -> dict[str, Any]:
    """The rule's start under built-in feedback. With no baseline it only gives test slots, to record one."""
    values: dict[str, Any] = {"covariance": settings.DRIFT_PRIOR, "local_share": settings.LOCAL_SHARE}
    if network.baseline is None:
        return values
    if (shape := np.shape(network.baseline.responses)) != (sizes.band_terms * sizes.sensors, sizes.elements):
        raise InputError(
            f"the network's baseline has shape {shape}, "
            f"and this feedback has {sizes.sensors} probes on {sizes.elements} elements"
        )
    baseline = network.baseline
    return values | {"baseline": scaled_baseline(baseline), "slot_current": baseline.slot_current}


def sky_prior(network: Network) -> dict[str, Any]:
    """The rule's start under sky feedback. The covariance is of the neurons, bias and local correction."""
    neurons, given = len(network.variances), bool(network.bias.any() or network.weights.any())
    variances = np.array(
        [settings.MOST_NEURON_VARIANCE] * neurons + [settings.BIAS_PRIOR, settings.LOCAL_PRIOR]
    )
    local_share = settings.LOCAL_SHARE
    if network.uncertainty is not None:
        shares = [settings.CALIBRATED_SHARE / max(neurons, 1)] * neurons
        shares += [settings.CALIBRATED_SHARE, settings.CALIBRATED_LOCAL_SHARE]
        variances = np.minimum(variances, network.uncertainty * np.array(shares))
        local_share = settings.LEAST_LOCAL_SHARE if neurons else local_share
    elif not given:
        variances[:neurons] = 0  # the rule sets them once it has seen how large the error is
    covariance = np.diag(variances)
    if network.covariance is not None and network.covariance.shape == (neurons + 1,) * 2:
        covariance[:-1, :-1] = np.roll(network.covariance, -1, axis=(0, 1))
    return {"covariance": covariance, "local_share": local_share, "confidence": float(given)}


def as_applied(network: Network, read: Callable[[str], Any]) -> Network:
    """A stored network as sky feedback applies it: with the local correction, and times the confidence."""
    confidence, neurons = read("confidence"), len(network.variances)
    bias, weights = confidence * (network.bias + read("local")), confidence * network.weights
    if confidence < 1:
        return replace(network, bias=bias, weights=weights)
    # The bias takes in the local correction, and comes first.
    joined = np.roll(np.eye(neurons + 1, neurons + 2), 1, axis=0)
    joined[0, -1] = 1
    covariance = joined @ read("covariance") @ joined.T
    covariance, sky = (covariance + covariance.T) / 2, hidden_layer(network, _USUAL_SKY)
    uncertainty = max(float(np.mean(np.sum(sky @ covariance * sky, axis=1))), 0.0)
    return replace(network, bias=bias, weights=weights, uncertainty=uncertainty, covariance=covariance)
