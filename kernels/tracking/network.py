"""The correction network: Gaussian neurons of the boresight, with a complex weight for each element."""

from collections.abc import Sequence
from functools import partial

from edgebf.kernels.compiler.flow import blocks, loop
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum
from edgebf.kernels.compiler.tiles import block_tiles, blocks_a_tile
from edgebf.kernels.neurons import gaussian
from edgebf.kernels.tracking.sizes import CURRENT, Sizes


def activate(inputs: Sequence[Real], centres: View, variances: View, layer: View) -> None:
    """Store the hidden layer, phi = exp(-|(u, v) - centre|^2 / variance), for the network's inputs.

    Training runs this same code, through `firmware_model.network.hidden_layer`.
    """
    for block in blocks(layer.field.shape[-1]):
        du, dv = (inputs[axis] - centres[axis, block] for axis in range(2))
        layer[block] = block.trim(gaussian(du * du + dv * dv, variances[block])[0])


def present_hand(state: Record, sizes: Sizes) -> Int | int:
    """Which of the polarisations is being sent."""
    return state.hand[()].max(0).min(sizes.hands - 1) if sizes.hands > 1 else 0


def output(
    state: Record, sizes: Sizes, inputs: Sequence[Real], result: View, local_share: Real | None = None
) -> None:
    """Store phi, and bias + W phi as the result. Sky feedback adds its local correction, or that share."""
    if sizes.neurons:
        activate(inputs, state.centres, state.variances, state.activation)
        for block in blocks(sizes.neurons) if sizes.envelope else ():
            state.activation[block] *= state.gates[block]
    hand = present_hand(state, sizes)
    bias = state.bias.row(hand) if sizes.hands > 1 else state.bias
    for block in blocks(sizes.elements):
        value = bias[block].fit(CURRENT)
        if sizes.learns_sky:
            local = state.local[block].fit(CURRENT)
            value += local if local_share is None else local * local_share.fit(CURRENT)
        result[block] = value
    for tile in block_tiles(sizes.elements, blocks_a_tile()) if sizes.neurons else ():
        totals = [ComplexSum(sizes.neurons) for _ in tile]
        for neuron in loop(sizes.neurons):
            row, activation = state.weights.row(neuron + hand * sizes.neurons), state.activation[neuron]
            for block, total in zip(tile, totals, strict=True):
                total.add(row[block].each(partial(long32.product, factor=activation, terms=sizes.neurons)))
        for block, total in zip(tile, totals, strict=True):
            result[block] += total.partial()
