"""The correction network on the desk: the kernels' own forward pass, for many boresights at once."""

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.firmware_model.design import Network
from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.neurons import ACTIVATION
from edgebf.kernels.tracking.network import neuron_at


def _activate_all(_: None, uv: Pointer, count: Int, neurons: Pointer, width: Int, out: Pointer) -> None:
    points, table = uv.array(ACTIVATION, 1, 2), neurons.array(ACTIVATION, 1, 3)
    for row in loop(count):
        for n in loop(width):
            activation, _exponent = neuron_at(
                (points[row, 0], points[row, 1]), (table[n, 0], table[n, 1]), table[n, 2]
            )
            out.array(ACTIVATION, 1)[row * width + n] = activation


def gaussians(centres: Reals, variances: Reals, boresights: Reals) -> Reals:
    """The outputs (B, N) of real neurons with centres (N, 2), for boresights (B, 2 or 3)."""
    uv, neurons = np.array(boresights[:, :2], float, order="C"), np.column_stack([centres, variances])
    out = np.empty((len(uv), len(neurons)))
    run = Kernel(_activate_all, None, FORMATS["float64"]).function()
    run(uv, len(uv), np.ascontiguousarray(neurons, float), len(neurons), out)
    return out


def activations(network: Network, boresights: Reals) -> Phasors:
    """The neurons' outputs (B, N) in the correction form (eq. 7, with the input (1 + j)(u, v))."""
    re, im = (
        gaussians(part(network.centres), part(network.variances), boresights) for part in (np.real, np.imag)
    )
    return np.asarray(re + 1j * im)


def output(network: Network, boresights: Reals) -> Phasors:
    """The correction (B, P) that is added to the nominal weights before steering."""
    return network.bias + activations(network, boresights) @ network.weights.T
