"""The paper's complex neurons, and its fixed steps on their weights, centres and variances."""

from functools import partial
from operator import add, mul

from edgebf.kernels.compiler.flow import Block, blocks, loop
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex, partwise
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import divide
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.compiler.tiles import block_tiles
from edgebf.kernels.neurons import gaussian
from edgebf.kernels.paper_tracking.sizes import PaperSizes
from edgebf.kernels.tracking.sizes import CURRENT, STEP

_PULL = Signal("pull", 16.0, long=True)
_FAINT_LAYER = 1e-3  # added to the activations' power, so that the step stays finite far from every centre


def _offset(state: Record, sizes: PaperSizes, row: Int | int, block: Block) -> Complex:
    """The input less a row of the centres. It is the steering vector, or else (1 + j)(u, v)."""
    given = state.steer[block].conj() if sizes.direct else Complex(state.boresight[row], state.boresight[row])
    offset: Complex = given - state.centres[row, block]
    return offset


def _squared(offset: Complex) -> Complex:
    return offset.each(mul, offset)


def output(state: Record, sizes: PaperSizes) -> None:
    """Store the hidden layer (eq. 7), and bias + W phi as the currents."""
    for neuron in loop(sizes.neurons) if sizes.direct and sizes.neurons else ():
        total = ComplexSum(sizes.elements)
        for block in blocks(sizes.elements):
            total.add(_squared(_offset(state, sizes, neuron, block)))
        state.distance[neuron] = total.total()
    for block in blocks(sizes.neurons):
        by_axis = (_squared(_offset(state, sizes, axis, block)) for axis in range(2))
        distance = state.distance[block] if sizes.direct else add(*by_axis)
        activation, exponent = partwise(gaussian, distance, state.variances[block])
        state.activation[block] = block.trim(activation)
        if sizes.moves_centres:
            state.exponent[block] = block.trim(exponent)
    for tile in block_tiles(sizes.elements):
        totals = [ComplexSum(sizes.neurons) for _ in tile]
        for neuron in loop(sizes.neurons) if sizes.neurons else ():
            row, activation = state.weights.row(neuron), state.activation[neuron]
            for block, total in zip(tile, totals, strict=True):
                total.add(row[block].fit(CURRENT) * activation)
        for block, total in zip(tile, totals, strict=True):
            bias = state.bias[block].fit(CURRENT)
            state.currents[block] = bias + total.partial() if sizes.neurons else bias


def _move_neurons(state: Record, sizes: PaperSizes) -> None:
    """Step the centres and variances down the gradient, with the minus that the printed eq. 13 lacks."""

    def move_centres(row: Int | int, block: Block, pull: Complex) -> None:
        state.centres[row, block] += pull.each(mul, _offset(state, sizes, row, block))

    for neuron in loop(sizes.neurons):
        transmittance = ComplexSum(sizes.elements)  # xi, eq. 10
        for block in blocks(sizes.elements):
            transmittance.add(state.gradient[block].conj() * state.weights[neuron, block])
        state.steps[neuron] = transmittance.total()
    for block in blocks(sizes.neurons):
        variance, xi = state.variances[block], state.steps[block].conj()
        # How the cost falls as each part of a neuron nears the input.
        pull = block.trim(xi.each(mul, state.activation[block]).each(partial(divide, signal=_PULL), variance))
        widened = variance + (pull * state.variance_step[()]).each(mul, state.exponent[block])
        state.variances[block] = widened.each(lambda part: part.max(state.variance_floor[()]))
        # A pull above 1 would throw the centre past the input.
        state.steps[block] = pull = (pull * state.centre_step[()]).clip(1.0)
        for axis in () if sizes.direct else range(2):
            move_centres(axis, block, pull)
    for neuron in loop(sizes.neurons) if sizes.direct else ():
        for block in blocks(sizes.elements):
            move_centres(neuron, block, state.steps[neuron])


def descend(state: Record, sizes: PaperSizes) -> None:
    """Move the network's output for the boresight by the stored gradient.

    Each neuron takes the share conj(phi) / |phi|^2 of it. Without neurons, the bias takes it all.
    """
    if not sizes.neurons:
        for block in blocks(sizes.elements):
            state.bias[block] += state.gradient[block]
        return
    if sizes.moves_centres:
        _move_neurons(state, sizes)
    power = Sum(sizes.neurons)
    for block in blocks(sizes.neurons):
        power.add(state.activation[block].power())
    total = power.total() + _FAINT_LAYER
    for block in blocks(sizes.neurons):
        state.steps[block] = state.activation[block].conj().each(lambda part: divide(part, total, STEP))
    for block in blocks(sizes.elements):
        gradient = state.gradient[block]
        for neuron in loop(sizes.neurons):
            weights = state.weights[neuron, block]
            state.weights[neuron, block] = weights.plus_product(gradient, state.steps[neuron])
