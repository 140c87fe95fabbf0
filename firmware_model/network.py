"""The correction network on the desk: the kernels' own hidden layer, for many boresights at once."""

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.design import Network
from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.neurons import ACTIVATION
from edgebf.kernels.tracking.envelope.gates import place, write_gates
from edgebf.kernels.tracking.envelope.ranges import Envelope
from edgebf.kernels.tracking.network import activate


def _activate_all(neurons: int, given: Pointer, count: Int, table: Pointer, out: Pointer) -> None:
    inputs, layer = given.array(ACTIVATION, 1, 2), out.array(ACTIVATION, 1, neurons)
    centres = table.array(ACTIVATION, 3, neurons)  # the last row holds the variances
    for row in loop(count):
        activate([inputs[row, 0], inputs[row, 1]], centres, centres.row(2), layer.row(row))


def _gate_all(sizes: tuple[Envelope, int], condition: Pointer, out: Pointer) -> None:
    at = place(sizes[0], condition.array(None, 3))
    write_gates(sizes[0], at.band, at.drive(), out.array(ACTIVATION, sizes[1]))


def hidden_layer(network: Network, boresights: Reals, condition: Condition | None = None) -> Reals:
    """A 1 for the bias, then the neurons' outputs: (B, 1 + N), for boresights (B, 2 or 3).

    A network for an envelope is at its reference, or at the frequency and the drive of a `condition`.
    """
    inputs, neurons = np.array(boresights[:, :2], float, order="C"), len(network.variances)
    table = np.array([*network.centres.T, network.variances], float)
    out = np.empty((len(inputs), neurons))
    Kernel(_activate_all, neurons, FORMATS["float64"]).function()(inputs, len(inputs), table, out)
    if network.channels and neurons:
        envelope, gates = network.channels.envelope, np.empty(neurons)
        point = condition or Condition(*envelope.reference)
        Kernel(_gate_all, (envelope, neurons), FORMATS["float64"]).function()(point.words(), gates)
        out *= gates
    return np.column_stack([np.ones(len(out)), out])


def output(network: Network, boresights: Reals, condition: Condition | None = None) -> Phasors:
    """The correction (B, P) that is added to the nominal weights before steering."""
    hand = condition.hand(network.channels.envelope) if condition and network.channels else 0
    weights = np.hsplit(np.vstack([network.bias, network.weights.T]), network.hands)[hand]
    return np.asarray(hidden_layer(network, boresights, condition) @ weights)
