"""The paper's form of the epoch: the input is each sensor's steering vector, and each sensor takes a step."""

from functools import partial
from operator import mul

from edgebf.kernels.complex import Complex, partwise
from edgebf.kernels.flow import blocks, loop
from edgebf.kernels.functions import constant, divide, flushed_difference
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import Pointer, Record, scratch
from edgebf.kernels.neurons import ACTIVATION, gaussian, moved_variance
from edgebf.kernels.paper.layout import FIELD, MSE, Shape
from edgebf.kernels.paper.sweeps import Sensor, Sweeps
from edgebf.kernels.real import Real
from edgebf.kernels.sums import Sum
from edgebf.kernels.trace import current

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
        for neurons in blocks(shape.neurons):
            self.work.variances[neurons] = self.network.variances[neurons]
            if neurons.ragged:  # what the stack held could be subnormal, and slow
                self.work.distances[neurons] = self.work.transmittances[neurons] = 0j

    def epoch(self, mse: Pointer) -> None:
        """Learn from each sensor in turn, and store the mean squared error met before each step."""
        sensors = self.shape.sensors
        squares = Sum(sensors)
        squares.add(self.step(None, 0))
        for sensor in loop(sensors, start=1):
            squares.add(self.step(sensor - 1, sensor))
        self.finish(sensors - 1)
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
            activation, remoteness = gaussian(distance, variance)
            return activation.within(1.001), remoteness, divide(activation, variance, shape.slope)

        energy = Sum(shape.neurons)
        for neurons in blocks(shape.neurons):
            activation, remoteness, slope = partwise(
                respond, work.distances[neurons], work.variances[neurons]
            )
            work.activations[neurons], work.remoteness[neurons] = activation, remoteness
            work.slopes[neurons] = slope.conj()  # the minus that the printed equations 9 and 13 lack
            energy.add(neurons.trim(activation.power()))
        return energy.total()

    def error(self, sensor: Int | int, field: Complex) -> Complex:
        """What the sensor should receive, less what it does (epsilon)."""
        desired: Complex = self.constraints.desired[sensor]
        return desired.each(flushed_difference, field).fit(FIELD)

    def learn(self, error: Complex, power: Real, energy: Real) -> None:
        """Turn the error into each neuron's steps. The variances take theirs at once."""
        shape, network, work = self.shape, self.network, self.work
        eta_w: Real = network.eta_w[()]
        eta_gamma, eta_sigma = network.eta_gamma[()], network.eta_sigma[()]
        widened = partial(moved_variance, floor=network.variance_floor[()])

        def normalised(part: Real) -> Real:
            return divide(part, power * energy + TINY, shape.weight) if shape.normalised else part

        scaled_error = error * normalised(eta_w)

        def weight_step(conjugate: Complex) -> Complex:
            # Eta over a faint layer's energy would not fit a fixed-point word; phi over it does.
            if current().format.fixed:
                return conjugate.each(normalised) * (error * eta_w)
            return conjugate * scaled_error

        if not shape.neurons:
            work.steps[0] = scaled_error
            return
        for neurons in blocks(shape.neurons):
            xi = work.transmittances[neurons] * error.conj()  # eq. 10
            slope = work.slopes[neurons]  # the products that need no error come first
            widening = slope.each(mul, work.remoteness[neurons]) * eta_sigma
            variance = network.variances[neurons].each(widened, widening, xi)
            work.variances[neurons], network.variances[neurons] = variance, neurons.trim(variance)
            work.pulls[neurons] = xi.each(mul, slope * (2 * eta_gamma))
            work.steps[neurons] = weight_step(work.activations[neurons].conj())

    def finish(self, sensor: Int | int) -> None:
        """Apply the last step."""
        self.sweep.centres(sensor, None)
        self.sweep.weights(sensor, None, excite=False)


def epoch(shape: Shape, state: Pointer, constraints: Pointer, mse: Pointer) -> None:
    """Learn from each sensor in turn, and store the mean squared error met before each step."""
    Beam(shape, state, constraints, shape.sensors).epoch(mse)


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
