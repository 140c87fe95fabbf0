"""The paper's form of the epoch: the input is each sensor's steering vector, and each sensor takes a step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import mul
from typing import Any

from edgebf.kernels.compiler.flow import MOST_LANES, Block, blocks, loop
from edgebf.kernels.compiler.integer import long32, words
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer, Record, View, scratch
from edgebf.kernels.compiler.numbers.complex import Complex, partwise
from edgebf.kernels.compiler.numbers.functions import constant, divider, exp2_negative, flushed_difference
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.neurons import ACTIVATION
from edgebf.kernels.paper.centres import sweep_centres
from edgebf.kernels.paper.field import received
from edgebf.kernels.paper.layout import EXPONENT, FIELD, MSE, RATE, TRANSMITTANCE, Shape
from edgebf.kernels.paper.sweeps import SHORT_ROW, Sensor, Sweeps
from edgebf.kernels.paper.weights import sweep_weights

_LOG2_E = math.log2(math.e)
TINY = 1e-12  # keeps the normalised step finite where no neuron is active


class Beam:
    """The stages of a step. What they hand on, neuron by neuron, is in `work`."""

    def __init__(
        self, shape: Shape, state: Pointer, constraints: Pointer, sensors: int, unroll: int = 1
    ) -> None:
        number_format = current().format
        self.shape, self.network = shape, Record(shape.state(number_format), state)
        self.constraints = Record(shape.constraints(number_format, sensors), constraints)
        self.work = scratch(shape.work(number_format))
        self.sweep = Sweeps(shape, self.network, self.work, self.constraints.steering, unroll)
        self._eta_w: Real = self.network.eta_w[()]
        # The exponents and slopes that these two multiply are in base 2.
        self._eta_gamma: Real = (self.network.eta_gamma[()] * (2 / _LOG2_E)).fit(replace(RATE, limit=8.0))
        self._eta_sigma: Real = (self.network.eta_sigma[()] * _LOG2_E**-2).fit(replace(RATE, limit=2.0))
        for neurons in self.neurons():
            self.work.variances[neurons] = self.network.variances[neurons]
            if neurons.ragged:  # what the stack held could be subnormal, and slow
                self.work.distances[neurons] = self.work.transmittances[neurons] = 0j

    def epoch(self, mse: Pointer, order: View | None = None) -> None:
        """Learn from each sensor, as listed or in that order. Store the mean squared error met."""

        def sensor(turn: Int | int) -> Any:
            return turn if order is None else order[turn]

        sensors = self.shape.sensors
        squares = Sum(sensors)
        if current().few_registers and current().lanes == 1:  # its passes share no work, and so need one copy
            for turn in loop(sensors):
                squares.add(self.step(None, sensor(turn)))
                self.finish(sensor(turn))
        else:
            squares.add(self.step(None, sensor(0)))
            for turn in loop(sensors, start=1):
                squares.add(self.step(sensor(turn - 1), sensor(turn)))
            self.finish(sensor(sensors - 1))
        mse.array(MSE)[()] = squares.partial() * (1 / sensors)

    def step(self, behind: Sensor, sensor: Int | int) -> Real:
        """Finish the step for the sensor behind, and work out this one's. Returns the squared error."""
        energy = self.excite(behind, sensor)
        field, power = received(self.sweep, sensor)
        error = self.error(sensor, field)
        self.learn(error, power, energy)
        return error.power().fit(MSE)

    def excite(self, behind: Sensor, sensor: Int | int) -> Real:
        """From a sensor's input to the currents."""
        sweep_centres(self.sweep, behind, sensor)
        energy = self.activate()
        sweep_weights(self.sweep, behind, sensor, excite=True)
        return energy

    def activate(self) -> Real:
        """The hidden layer (phi, eq. 7), from the distances. Returns its squared length."""
        shape, work = self.shape, self.work
        if not shape.neurons:
            return constant(1.0, ACTIVATION)
        signal = work.activations.field.signal
        assert signal

        def respond(distance: Real, variance: Real) -> tuple[Real, Real, Real]:
            over_variance = divider(variance, _LOG2_E)  # so the exponent and the slope are in base 2
            exponent = over_variance(distance, EXPONENT)
            activation = exp2_negative(exponent, signal)
            return activation, exponent, over_variance(activation, shape.slope)

        energy, dropped = words.Dot(2 * shape.neurons), words.spare_bits_squared(2 * shape.neurons, signal)
        for neurons in self.neurons():
            activation, exponent, slope = partwise(respond, work.distances[neurons], work.variances[neurons])
            work.activations[neurons], work.exponents[neurons] = activation, exponent
            work.slopes[neurons] = slope
            for parts in neurons.trim(activation).registers:
                energy.add_products(*[words.narrowed(parts, dropped)] * 2)
        return energy.total()

    def error(self, sensor: Int | int, field: Complex) -> Complex:
        """What the sensor should receive, less what it does (epsilon)."""
        desired: Complex = self.constraints.desired[sensor]
        return desired.each(flushed_difference, field).fit(FIELD)

    def learn(self, error: Complex, power: Real, energy: Real) -> None:
        """Turn the error into each neuron's steps, for the next passes to apply."""
        for neurons, pull, step in self.steps(error, power, energy):
            self.work.pulls[neurons], self.work.steps[neurons] = pull, step

    def steps(self, error: Complex, power: Real, energy: Real) -> Iterator[tuple[Block, Complex, Complex]]:
        """Each neuron's pull on its centre and step for its weights. The variances take theirs at once."""
        shape, work, eta_w = self.shape, self.work, self._eta_w
        over_energy = divider(power * energy + TINY, eta_w) if shape.normalised else None

        def rate(part: Real) -> Real:
            return over_energy(part, shape.rate) if over_energy else (part * eta_w).fit(shape.rate)

        scaled_error = error * rate(constant(1.0, ACTIVATION))
        if not shape.neurons:
            work.steps[0] = scaled_error
            return
        for neurons in self.neurons():
            pull, activation, factor = self._reshape(neurons, error), work.activations[neurons], scaled_error
            if current().format.fixed:  # eta / energy would overflow when all activations are small
                activation, factor = activation.each(rate), error
            direct, turned = activation.turns()
            yield (
                neurons,
                pull,
                direct.each(partial(long32.product_pair, first=factor.re, second=factor.im), turned),
            )

    def _reshape(self, neurons: Block, error: Complex) -> Complex:
        """Step those neurons' variances, and return the pulls on their centres."""
        network, work, slope = self.network, self.work, self.work.slopes[neurons]
        variance = network.variances[neurons]
        floor = network.variance_floor[()]
        signal = self.shape.stored_variance
        # The conjugate of eq. 10's xi. That supplies the minus which the printed equations 9 and 13 lack.
        direct, turned = work.transmittances[neurons].fit(replace(TRANSMITTANCE, full=False)).turns()
        xi = direct.each(lambda a, b: words.plus(words.times(a, error.re), words.times(b, error.im)), turned)
        widening = work.exponents[neurons].each(partial(words.times, right=self._eta_sigma))
        if (
            current().latency_bound and not current().format.fixed
        ):  # the products that need no error come first
            widening = widening.each(mul, slope)
            variance += direct.each(mul, widening) * error.re
            variance += turned.each(mul, widening) * error.im
            pull: Complex = xi.each(mul, slope * self._eta_gamma)
        else:
            sensitivity = xi.each(long32.product, slope).fit(self.shape.sensitivity)
            variance = variance.each(
                partial(long32.added, signal=signal), sensitivity.each(long32.product, widening)
            )
            pull = sensitivity.each(partial(long32.product, factor=self._eta_gamma))
        variance = variance.each(lambda part: part.max(floor))
        work.variances[neurons], network.variances[neurons] = variance, neurons.trim(variance)
        return pull

    def neurons(self) -> Iterator[Block]:
        """The hidden layer's registers. Where its loop is unrolled, `work` need not be in memory."""
        trace = current()
        for block in blocks(self.shape.neurons, MOST_LANES if trace.threads else 1):
            # In fixed point the polynomials work on words, of which a register holds twice as many.
            fits = block.lanes > 1 and (trace.format.fixed or 2 * block.lanes <= trace.lanes)
            yield replace(block, side_by_side=fits)

    def finish(self, sensor: Int | int) -> None:
        """Apply the last step."""
        sweep_centres(self.sweep, sensor, None)
        sweep_weights(self.sweep, sensor, None, excite=False)


def epoch(shape: Shape, state: Pointer, constraints: Pointer, mse: Pointer) -> None:
    """Learn from each sensor in turn, and store the mean squared error met before each step."""
    form, unroll = current().format, 1
    if not form.fixed or form.word_bytes == 2:  # the code for 32-bit words is too long to repeat
        unroll = SHORT_ROW if current().latency_bound else 1 + form.fixed
    Beam(shape, state, constraints, shape.sensors, unroll).epoch(mse)


def currents(shape: Shape, state: Pointer, constraint: Pointer) -> None:
    """Leave in the state the currents for one sensor's input. The network does not change."""
    Beam(shape, state, constraint, 1).excite(None, 0)


def update(shape: Shape, state: Pointer, constraint: Pointer, measured: Pointer) -> None:
    """Take one sensor's step, given the field that it measured from those currents."""
    beam = Beam(shape, state, constraint, 1)
    energy = beam.excite(None, 0)
    _, power = received(beam.sweep, 0)
    beam.learn(beam.error(0, measured.array(FIELD, complex=True)[()]), power, energy)
    beam.finish(0)
