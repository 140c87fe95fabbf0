"""The tracking network: one input, the boresight, and so one vector of currents an update."""

from collections.abc import Sequence
from functools import partial

from edgebf.kernels.compiler.flow import Block, blocks, loop
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum
from edgebf.kernels.compiler.tiles import block_tiles, blocks_a_tile
from edgebf.kernels.neurons import gaussian
from edgebf.kernels.tracking.sizes import CURRENT, Sizes


def neuron_at(uv: Sequence[Real], centre: Sequence[Real], variance: Real) -> tuple[Real, Real]:
    """One part of a correction-form neuron for a boresight: its activation, and the exponent in that."""
    du, dv = uv[0] - centre[0], uv[1] - centre[1]
    return gaussian(du * du + dv * dv, variance)


def steering_offset(state: Record, neuron: object, elements: Block) -> Complex:
    """The direct form's input, the boresight's steering vector, less one centre."""
    offset: Complex = state.steer[elements].conj() - state.centres[neuron, elements]
    return offset


def activate(state: Record, sizes: Sizes, boresight: Sequence[Real]) -> None:
    """Store the hidden layer's output for a boresight. The direct form reads the stored steering."""
    for neuron in loop(sizes.neurons) if sizes.direct and sizes.neurons else ():
        total = ComplexSum(sizes.elements)
        for block in blocks(sizes.elements):
            total.add(steering_offset(state, neuron, block).each(lambda part: part * part))
        state.distance[neuron] = total.total()
    for block in blocks(sizes.neurons):
        variance = state.variances[block]
        if sizes.real_neurons:
            centre = state.centres[0, block], state.centres[1, block]
            state.activation[block] = block.trim(neuron_at(boresight, centre, variance)[0])
            continue
        if sizes.direct:
            distance = state.distance[block]
            re, im = gaussian(distance.re, variance.re), gaussian(distance.im, variance.im)
        else:
            u, v = state.centres[0, block], state.centres[1, block]
            re, im = (
                neuron_at(boresight, (u.re, v.re), variance.re),
                neuron_at(boresight, (u.im, v.im), variance.im),
            )
        state.activation[block] = block.trim(Complex(re[0], im[0]))
        if sizes.moves_centres:
            state.exponent[block] = block.trim(Complex(re[1], im[1]))


def output(state: Record, sizes: Sizes, result: View, local_share: Real | None = None) -> None:
    """Store bias + W phi, and under the Kalman rule with sky feedback that share of the local correction."""
    for block in blocks(sizes.elements):
        value = state.bias[block].fit(CURRENT)
        if sizes.learns_sky:
            local = state.local[block].fit(CURRENT)
            value += local if local_share is None else local * local_share.fit(CURRENT)
        result[block] = value
    for tile in block_tiles(sizes.elements, blocks_a_tile()) if sizes.neurons else ():
        totals = [ComplexSum(sizes.neurons) for _ in tile]
        for neuron in loop(sizes.neurons):
            row, activation = state.weights.row(neuron), state.activation[neuron]
            for block, total in zip(tile, totals, strict=True):
                if sizes.real_neurons:
                    total.add(
                        row[block].each(partial(long32.product, factor=activation, terms=sizes.neurons))
                    )
                else:
                    total.add(row[block].fit(CURRENT) * activation)
        for block, total in zip(tile, totals, strict=True):
            result[block] += total.partial()
