"""The paper's rule for the tracking network: fixed steps on the weights, the centres and the variances."""

from edgebf.kernels.compiler.flow import Block, blocks, loop
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import divide
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.neurons import moved_centre, moved_variance, sensitivity
from edgebf.kernels.tracking.network import steering_offset
from edgebf.kernels.tracking.settings import FAINT_LAYER
from edgebf.kernels.tracking.sizes import SPREAD, Sizes

_PULL = Signal("pull", 16.0, long=True)


def _uv_offset(state: Record, axis: int, neurons: Block) -> Complex:
    """The correction form's input, (1 + j)(u, v), less the centres."""
    offset: Complex = Complex(state.boresight[axis], state.boresight[axis]) - state.centres[axis, neurons]
    return offset


def _move_neurons(state: Record, sizes: Sizes) -> None:
    """Step the centres and variances down the gradient (eq. 13)."""
    for neuron in loop(sizes.neurons):
        transmittance = ComplexSum(sizes.elements)
        for block in blocks(sizes.elements):
            transmittance.add(state.gradient[block].conj() * state.weights[neuron, block])
        state.spread[neuron] = transmittance.total()
    floor = state.variance_floor[()]
    for block in blocks(sizes.neurons):
        variance, exponent = state.variances[block], state.exponent[block]
        pull = block.trim(sensitivity(state.spread[block], state.activation[block], variance, _PULL))
        widening = pull * state.variance_step[()]
        state.variances[block] = Complex(
            moved_variance(variance.re, exponent.re, widening.re, floor),
            moved_variance(variance.im, exponent.im, widening.im, floor),
        )
        # A pull above 1 would throw the centre past the input.
        pull = (pull * state.centre_step[()]).each(lambda part: part.clip(-1.0, 1.0))
        state.spread[block] = pull
        for axis in () if sizes.direct else (0, 1):
            state.centres[axis, block] = _moved(
                state.centres[axis, block], _uv_offset(state, axis, block), pull
            )
    for neuron in loop(sizes.neurons) if sizes.direct else ():
        for block in blocks(sizes.elements):
            offset = steering_offset(state, neuron, block)
            state.centres[neuron, block] = _moved(state.centres[neuron, block], offset, state.spread[neuron])


def _moved(centre: Complex, offset: Complex, pull: Complex) -> Complex:
    return Complex(moved_centre(centre.re, offset.re, pull.re), moved_centre(centre.im, offset.im, pull.im))


def learn(state: Record, sizes: Sizes) -> None:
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
    total = power.total() + FAINT_LAYER
    for block in blocks(sizes.neurons):
        state.spread[block] = state.activation[block].conj().each(lambda part: divide(part, total, SPREAD))
    for block in blocks(sizes.elements):
        gradient = state.gradient[block]
        for neuron in loop(sizes.neurons):
            state.weights[neuron, block] = state.weights[neuron, block].plus_product(
                gradient, state.spread[neuron]
            )
