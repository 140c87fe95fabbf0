"""The tracking network: one input, the boresight, and so one vector of currents an update."""

from collections.abc import Sequence

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Block, blocks, loop
from edgebf.kernels.formats import Signal
from edgebf.kernels.functions import constant, divide
from edgebf.kernels.memory import Record
from edgebf.kernels.neurons import gaussian, moved_centre, moved_variance, sensitivity
from edgebf.kernels.real import Real
from edgebf.kernels.sums import ComplexSum, Sum
from edgebf.kernels.tracking.sizes import CURRENT, GRADIENT, SHARE, SPREAD, Sizes

_PULL = Signal("pull", 16.0, long=True)
_TRAIL_RATE = 1 / 20  # how quickly the trail of past activations catches up
_SLOPE_STEP = 0.15
_STILL = 2e-3  # below this squared change of the activations, the beam counts as standing still
_FAINT = 1e-3  # keeps the paper's step finite far from every centre


def _uv_offset(state: Record, axis: int, neurons: Block) -> Complex:
    """The correction form's input, (1 + j)(u, v), less the centres."""
    offset: Complex = Complex(state.boresight[axis], state.boresight[axis]) - state.centres[axis, neurons]
    return offset


def _steering_offset(state: Record, neuron: object, elements: Block) -> Complex:
    """The direct form's input, the boresight's steering vector, less one centre."""
    offset: Complex = state.steer[elements].conj() - state.centres[neuron, elements]
    return offset


def _squares(offset: Complex) -> Complex:
    return offset.each(lambda part: part * part)


def neuron_at(uv: Sequence[Real], centre: Sequence[Real], variance: Real) -> tuple[Real, Real]:
    """One part of a correction-form neuron for a boresight: its activation, and the exponent in that."""
    du, dv = uv[0] - centre[0], uv[1] - centre[1]
    return gaussian(du * du + dv * dv, variance)


def activate(state: Record, sizes: Sizes) -> None:
    """Store the hidden layer's output for the boresight."""
    if sizes.direct:
        for neuron in loop(sizes.neurons):
            total = ComplexSum(sizes.elements)
            for block in blocks(sizes.elements):
                total.add(_squares(_steering_offset(state, neuron, block)))
            state.distance[neuron] = total.total()
    for block in blocks(sizes.neurons):
        variance = state.variances[block]
        if sizes.direct:
            distance = state.distance[block]
            re, im = gaussian(distance.re, variance.re), gaussian(distance.im, variance.im)
        else:
            uv, (u, v) = [state.boresight[0], state.boresight[1]], (state.centres[k, block] for k in (0, 1))
            re, im = neuron_at(uv, (u.re, v.re), variance.re), neuron_at(uv, (u.im, v.im), variance.im)
        state.activation[block] = block.trim(Complex(re[0], im[0]))
        if sizes.moves_centres:
            state.remoteness[block] = block.trim(Complex(re[1], im[1]))


def output(state: Record, sizes: Sizes, block: Block) -> Complex:
    """bias + W phi."""
    bias: Complex = state.bias[block].fit(CURRENT)
    if not sizes.neurons:
        return bias
    total = ComplexSum(sizes.neurons)
    for neuron in loop(sizes.neurons):
        total.add(state.weights[neuron, block].fit(CURRENT) * state.activation[neuron])
    return bias + total.partial()


def _spread_as_the_paper(state: Record, sizes: Sizes) -> Complex:
    """Each neuron takes its share of the gradient, conj(phi) / |phi|^2; the bias takes none."""
    power = Sum(sizes.neurons)
    for block in blocks(sizes.neurons):
        power.add(state.activation[block].power())
    total = power.total() + _FAINT
    for block in blocks(sizes.neurons):
        state.spread[block] = state.activation[block].conj().each(lambda part: divide(part, total, SPREAD))
    return Complex(constant(0, SPREAD), constant(0, SPREAD))


def _spread_as_a_slope(state: Record, sizes: Sizes) -> Complex:
    """The neurons learn how the error changes along the track; the bias takes the rest.

    What a neuron holds fades as the beam leaves it, so giving the neurons the error itself adds lag.
    """
    power, taken = Sum(sizes.neurons), ComplexSum(sizes.neurons)
    for block in blocks(sizes.neurons):
        change = state.activation[block] - state.trail[block]
        state.trail[block] += change * _TRAIL_RATE
        state.spread[block] = change.conj()
        power.add(change.power())
    scale = divide(constant(_SLOPE_STEP, SHARE), power.total() + _STILL, Signal("", 128.0, long=True))
    for block in blocks(sizes.neurons):
        state.spread[block] *= scale
        taken.add(state.spread[block] * state.activation[block])
    total = taken.total()
    return Complex(1 - total.re, -total.im).fit(SPREAD)


def _move_neurons(state: Record, sizes: Sizes) -> None:
    """Step the centres and variances down the gradient (eq. 13)."""
    for neuron in loop(sizes.neurons):
        transmittance = ComplexSum(sizes.elements)
        for block in blocks(sizes.elements):
            transmittance.add(state.gradient[block].conj() * state.weights[neuron, block])
        state.spread[neuron] = transmittance.total()
    floor = state.variance_floor[()]
    for block in blocks(sizes.neurons):
        variance, remoteness = state.variances[block], state.remoteness[block]
        pull = block.trim(sensitivity(state.spread[block], state.activation[block], variance, _PULL))
        widening = pull * state.variance_step[()]
        state.variances[block] = Complex(
            moved_variance(variance.re, remoteness.re, widening.re, floor),
            moved_variance(variance.im, remoteness.im, widening.im, floor),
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
            offset = _steering_offset(state, neuron, block)
            state.centres[neuron, block] = _moved(state.centres[neuron, block], offset, state.spread[neuron])


def _moved(centre: Complex, offset: Complex, pull: Complex) -> Complex:
    return Complex(moved_centre(centre.re, offset.re, pull.re), moved_centre(centre.im, offset.im, pull.im))


def learn(state: Record, sizes: Sizes) -> None:
    """Change the network so that its output for the boresight moves by the stored gradient."""
    to_bias = None
    if sizes.neurons:
        if sizes.moves_centres:
            _move_neurons(state, sizes)
        to_bias = (_spread_as_a_slope if sizes.adaptive else _spread_as_the_paper)(state, sizes)
    for block in blocks(sizes.elements):
        gradient = state.gradient[block]
        state.bias[block] += gradient if to_bias is None else (gradient * to_bias).fit(GRADIENT)
        for neuron in loop(sizes.neurons) if sizes.neurons else ():
            state.weights[neuron, block] = state.weights[neuron, block].plus_product(
                gradient, state.spread[neuron]
            )
