"""The paper's form of the epoch: the input is each sensor's steering vector, and each sensor takes a step."""

from edgebf.kernels.complex import Complex
from edgebf.kernels.epoch_layout import FIELD, MSE, PULL, RATE, Shape
from edgebf.kernels.epoch_sweeps import Sensor, Sweeps
from edgebf.kernels.flow import blocks, loop
from edgebf.kernels.functions import constant, divide, flushed
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import Pointer, Record, scratch
from edgebf.kernels.neurons import ACTIVATION, gaussian, moved_variance, sensitivity
from edgebf.kernels.real import Real
from edgebf.kernels.sums import Sum
from edgebf.kernels.trace import current

TINY = 1e-12  # keeps the normalised step finite where no neuron is active


class _Beam:
    """The stages of a step. What they hand on, neuron by neuron, is in `work`."""

    def __init__(self, shape: Shape, state: Pointer, constraints: Pointer, sensors: int) -> None:
        number_format = current().format
        self.shape, self.network = shape, Record(shape.state(number_format), state)
        self.constraints = Record(shape.constraints(number_format, sensors), constraints)
        self.work = scratch(shape.work(number_format))
        self.sweep = Sweeps(shape, self.network, self.work, self.constraints.steering)

    def step(self, behind: Sensor, sensor: Int | int) -> Real:
        """Finish the step for the sensor behind, and work out this one's. Returns the squared error."""
        shape, work = self.shape, self.work
        look_ahead = shape.neurons and current().lanes > 1 and not current().format.fixed
        if behind is None or not look_ahead:
            self.measure(behind, sensor)
        energy = self.activate()
        self.sweep.weights(behind, sensor)
        error = self.error(sensor, self.sweep.field(sensor))
        if look_ahead:
            ahead = (Int.of(sensor) + 1).min(shape.sensors - 1)
            self.sweep.centres(behind, ahead, work.next_distances)
            separation = self.sweep.separation(sensor, ahead)
        self.learn(sensor, error, energy)
        if look_ahead:
            self.foresee(separation)
        return error.power()

    def measure(self, behind: Sensor, sensor: Sensor) -> None:
        if self.shape.neurons:
            self.sweep.centres(behind, sensor, self.work.distances)

    def finish(self, sensor: Int | int) -> None:
        self.measure(sensor, None)
        self.sweep.weights(sensor, None)

    def activate(self) -> Real | None:
        """The hidden layer (phi, eq. 7). Returns its squared length."""
        shape, work = self.shape, self.work
        if not shape.neurons:
            return None
        energy, one = Sum(shape.neurons), constant(1.0, ACTIVATION)
        for neurons in blocks(shape.neurons):
            distance, variance = work.distances[neurons], self.network.variances[neurons].fit(shape.variance)
            re, im = gaussian(distance.re, variance.re), gaussian(distance.im, variance.im)
            activation = neurons.trim(Complex(re[0], im[0]).within(1.001))
            work.activations[neurons], work.remoteness[neurons] = activation, Complex(re[1], im[1])
            work.slopes[neurons] = sensitivity(Complex(one, one), activation, variance, shape.slope)
            energy.add(activation.power())
        return energy.total()

    def error(self, sensor: Int | int, field: Complex) -> Complex:
        """What the sensor should receive, less what it does (epsilon)."""
        return (self.constraints.desired[sensor] - field).each(flushed).fit(FIELD)

    def learn(self, sensor: Int | int, error: Complex, energy: Real | None) -> None:
        """Turn the error into each neuron's steps. The variances take theirs at once."""
        shape, network, work = self.shape, self.network, self.work
        eta_w, eta_gamma, eta_sigma = network.eta_w[()], network.eta_gamma[()], network.eta_sigma[()]
        if shape.normalised:
            power = self.sweep.power(sensor)
            norm = (power * energy if energy is not None else power) + TINY
        if energy is None:
            work.steps[0] = error * (divide(eta_w, norm, shape.weight) if shape.normalised else eta_w)
            return
        for neurons in blocks(shape.neurons):
            gain = work.activations[neurons].conj() * eta_w
            if shape.normalised:
                gain = gain.each(lambda part: divide(part, norm, shape.weight))
            work.steps[neurons] = error * gain

            xi = error.conj() * work.transmittances[neurons]  # eq. 10
            slope, remoteness = work.slopes[neurons], work.remoteness[neurons]
            variance, floor = network.variances[neurons], network.variance_floor[()]
            work.pulls[neurons] = Complex(
                xi.re * (slope.re * (2 * eta_gamma)), xi.im * (slope.im * (2 * eta_gamma))
            )
            network.variances[neurons] = neurons.trim(
                Complex(
                    moved_variance(variance.re, remoteness.re * slope.re * eta_sigma, xi.re, floor),
                    moved_variance(variance.im, remoteness.im * slope.im * eta_sigma, xi.im, floor),
                )
            )

    def foresee(self, separation: Complex) -> None:
        """The distances to the next input from where the centres are about to be (Stewart's theorem)."""
        work = self.work
        for neurons in blocks(self.shape.neurons):
            here, there, pull = work.distances[neurons], work.next_distances[neurons], work.pulls[neurons]
            work.distances[neurons] = Complex(
                there.re + pull.re * (separation.re - here.re - there.re + pull.re * here.re),
                there.im + pull.im * (separation.im - here.im - there.im + pull.im * here.im),
            )


def epoch(shape: Shape, state: Pointer, constraints: Pointer, mse: Pointer) -> None:
    """Learn from each sensor in turn, and store the mean squared error met before each step."""
    beam, squares = _Beam(shape, state, constraints, shape.sensors), Sum(shape.sensors)
    squares.add(beam.step(None, 0))
    for sensor in loop(shape.sensors, start=1):
        squares.add(beam.step(sensor - 1, sensor))
    beam.finish(shape.sensors - 1)
    mse.array(MSE)[()] = squares.partial() * (1 / shape.sensors)


def currents(shape: Shape, state: Pointer, constraint: Pointer) -> None:
    """Leave in the state the currents for one sensor's input. The network does not change."""
    beam = _Beam(shape, state, constraint, 1)
    beam.measure(None, 0)
    beam.activate()
    beam.sweep.weights(None, 0)


def update(shape: Shape, state: Pointer, constraint: Pointer, measured: Pointer) -> None:
    """Take one sensor's step, given the field that it measured from those currents."""
    beam = _Beam(shape, state, constraint, 1)
    beam.measure(None, 0)
    energy = beam.activate()
    beam.sweep.weights(None, 0)
    beam.learn(0, beam.error(0, measured.array(FIELD, complex=True)[()]), energy)
    beam.finish(0)
