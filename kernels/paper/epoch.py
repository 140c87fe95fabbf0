"""The paper's form of the epoch: the input is each sensor's steering vector, and each sensor takes a step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import mul
from typing import Any

from edgebf.kernels.complex import Complex, partwise
from edgebf.kernels.floating import Float
from edgebf.kernels.flow import MOST_LANES, Block, blocks, loop
from edgebf.kernels.functions import constant, divide, exp2_negative, flushed_difference
from edgebf.kernels.lanes import Int
from edgebf.kernels.long_words import added
from edgebf.kernels.memory import Pointer, Record, View, scratch
from edgebf.kernels.neurons import ACTIVATION, gaussian
from edgebf.kernels.paper.layout import FIELD, MSE, Shape
from edgebf.kernels.paper.sweeps import SHORT_ROW, Sensor, Sweeps, waits
from edgebf.kernels.real import Real
from edgebf.kernels.sums import Sum
from edgebf.kernels.trace import current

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
        base = 1.0 if number_format.fixed else _LOG2_E  # floating point's exponents and slopes are in base 2
        self._rates: tuple[Real, ...] = (
            self.network.eta_w[()],
            self.network.eta_gamma[()] * (2 / base),
            self.network.eta_sigma[()] * base**-2,
        )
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
        squares.add(self.step(None, sensor(0)))
        for turn in loop(sensors, start=1):
            squares.add(self.step(sensor(turn - 1), sensor(turn)))
        self.finish(sensor(sensors - 1))
        mse.array(MSE)[()] = squares.partial() * (1 / sensors)

    def step(self, behind: Sensor, sensor: Int | int) -> Real:
        """Finish the step for the sensor behind, and work out this one's. Returns the squared error."""
        energy = self.excite(behind, sensor)
        field, power = self.sweep.field(sensor)
        error = self.error(sensor, field)
        self.learn(error, power, energy)
        return error.power().fit(MSE)

    def excite(self, behind: Sensor, sensor: Int | int) -> Real:
        """From a sensor's input to the currents."""
        self.sweep.centres(behind, sensor)
        energy = self.activate()
        self.sweep.weights(behind, sensor, excite=True)
        return energy

    def activate(self) -> Real:
        """The hidden layer (phi, eq. 7), from the distances. Returns its squared length."""
        shape, work = self.shape, self.work
        if not shape.neurons:
            return constant(1.0, ACTIVATION)

        def respond(distance: Real, variance: Real) -> tuple[Real, Real, Real]:
            if isinstance(variance, Float):  # one division gives the exponent, in base 2, and the slope
                inverse = variance.reciprocal(_LOG2_E)
                activation = exp2_negative(exponent := distance * inverse, ACTIVATION)
                return activation, exponent, activation * inverse
            activation, exponent = gaussian(distance, variance)
            return activation.within(1.001), exponent, divide(activation, variance, shape.slope)

        energy = Sum(shape.neurons)
        for neurons in self.neurons():
            activation, exponent, slope = partwise(respond, work.distances[neurons], work.variances[neurons])
            work.activations[neurons], work.exponents[neurons] = activation, exponent
            work.slopes[neurons] = slope
            energy.add(neurons.trim(activation.power()))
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
        shape, network, work = self.shape, self.network, self.work
        eta_w, eta_gamma, eta_sigma = self._rates
        floor, signal = network.variance_floor[()], network.variances.field.signal
        assert signal

        def normalised(part: Real) -> Real:
            return divide(part, power * energy + TINY, shape.weight) if shape.normalised else part

        def conjugate_times(number: Complex, factor: Complex) -> Complex:
            conjugate, turned = number.turns()
            return conjugate * factor.re + turned * factor.im

        scaled_error = error * normalised(eta_w)
        if not shape.neurons:
            work.steps[0] = scaled_error
            return
        for neurons in self.neurons():
            # The conjugate of eq. 10's xi. That supplies the minus which the printed equations 9 and 13 lack.
            transmittance, slope = work.transmittances[neurons], work.slopes[neurons]
            xi, variance = conjugate_times(transmittance, error), network.variances[neurons]
            widening = slope.each(mul, work.exponents[neurons]) * eta_sigma
            if waits() and not current().format.fixed:
                for turn, part in zip(transmittance.turns(), (error.re, error.im), strict=True):
                    variance += turn.each(mul, widening) * part  # the products that need no error come first
            else:
                variance = variance.each(partial(added, signal=signal), widening.each(mul, xi))
            variance = variance.each(lambda part: part.max(floor))
            work.variances[neurons], network.variances[neurons] = variance, neurons.trim(variance)
            activation = work.activations[neurons]
            if current().format.fixed:
                # Divide phi by the energy first: eta / energy overflows when all activations are small.
                step = conjugate_times(activation.each(normalised), error * eta_w)
            else:
                step = conjugate_times(activation, scaled_error)
            yield neurons, xi.each(mul, slope * eta_gamma), step

    def neurons(self) -> Iterator[Block]:
        """The hidden layer's registers. Where its loop is unrolled, `work` need not be in memory."""
        trace = current()
        for block in blocks(self.shape.neurons, MOST_LANES if trace.threads else 1):
            # In fixed point the polynomials work on words, of which a register holds twice as many.
            fits = block.lanes > 1 and (trace.format.fixed or 2 * block.lanes <= trace.lanes)
            yield replace(block, side_by_side=fits)

    def finish(self, sensor: Int | int) -> None:
        """Apply the last step."""
        self.sweep.centres(sensor, None)
        self.sweep.weights(sensor, None, excite=False)


def epoch(shape: Shape, state: Pointer, constraints: Pointer, mse: Pointer) -> None:
    """Learn from each sensor in turn, and store the mean squared error met before each step."""
    Beam(shape, state, constraints, shape.sensors, SHORT_ROW if waits() else 1).epoch(mse)


def currents(shape: Shape, state: Pointer, constraint: Pointer) -> None:
    """Leave in the state the currents for one sensor's input. The network does not change."""
    Beam(shape, state, constraint, 1).excite(None, 0)


def update(shape: Shape, state: Pointer, constraint: Pointer, measured: Pointer) -> None:
    """Take one sensor's step, given the field that it measured from those currents."""
    beam = Beam(shape, state, constraint, 1)
    energy = beam.excite(None, 0)
    _, power = beam.sweep.field(0)
    beam.learn(beam.error(0, measured.array(FIELD, complex=True)[()]), power, energy)
    beam.finish(0)
