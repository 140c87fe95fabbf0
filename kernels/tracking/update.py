"""From one update's measurements to a step: each one's innovation, and its weight against outliers.

Every kind of feedback is a row r and a reading y = r' x + noise, for some vector x that the controller
predicts. The innovation, or error, is the prediction less the reading.
"""

from collections.abc import Callable
from dataclasses import dataclass

from edgebf.kernels.compiler.flow import Variable, barrier, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import constant, divide
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.noise import noise_power, repeats
from edgebf.kernels.tracking.residual import Residual
from edgebf.kernels.tracking.screening import is_present, is_set_aside, squared_move, suspect
from edgebf.kernels.tracking.sizes import ERROR, GAIN, MEAN_POWER, MEASUREMENT, POWER, SHARE, STEP, Sizes

StepSize = Callable[[Int, Real, Real], Real]
"""The share of an error to step by, given its sensor's group, its weighted power and its noise."""


@dataclass(frozen=True)
class Reading:
    """What shows whether one sensor is broken. All is on the prediction's scale."""

    sensor: Int
    predicted: Complex
    error: Real  # its squared distance from the prediction, less what coupling explains in a lobe
    move: Real  # its squared distance from the sensor's last reading
    noise: Real


@dataclass(frozen=True)
class MeasurementModel:
    """What a kind of feedback says about each of its sensors."""

    first: Int | int  # the sensors before it give the common gain and the noise
    group: Callable[[Int], Int]  # NEAR, RIM, SWEEP or NULL
    residual: Residual
    inverse_gain: Callable[[Int], Complex]  # takes a reading to the prediction's scale
    noise_factor: Callable[[Complex], Real]  # for a prediction: how much that scaling adds to the noise
    suspicion: Callable[[Reading], Int] | None  # the change in that sensor's; None sets no sensor aside
    observe: Callable[[Int, Complex, Flag], None] | None = None  # told each prediction, and if it was met


class Update:
    """The measurements of excitation or test slot number `count`, and what becomes of them."""

    def __init__(self, state: Record, sizes: Sizes, count: Int, measurements: View) -> None:
        self.state, self.sizes, self.count, self.measurements = state, sizes, count, measurements
        self.frame, self.repeated = count & sizes.frames - 1, repeats(count)
        self.used, self.wild, self.learnt = (Variable(Int.of(0)) for _ in range(3))
        self.matched = Variable(Int.of(1))  # 0 if a repeat failed
        self.on_target = Variable(Int.of(1))  # 0 if the beam is known to point elsewhere

    @property
    def valid(self) -> Flag:
        """Whether most of the measurements could be used, and any repeat matched."""
        return (self.used.get() > self.wild.get()) & (self.matched.get() > 0)

    @property
    def credible(self) -> Flag:
        """Whether the feedback's recent repeats have matched."""
        flag: Flag = self.state.credible[()].equals(1)
        return flag

    def find_step(self, model: MeasurementModel, step_size: StepSize) -> None:
        """Store in `state.gradient` the step from what was expected towards what was measured.

        Each error is taken less what the earlier sensors' steps remove, since their rows may overlap.
        """
        state, sizes = self.state, self.sizes
        # A noise that rests on few pairs is more harmful too low than too high.
        noise = noise_power(state)
        noise = (noise + divide(noise, state.pairs[()].max(1.0), MEAN_POWER)).fit(MEAN_POWER)
        expected = model.residual
        for sensor in loop(sizes.sensors, start=model.first):
            measured, group = self.measurements[sensor], model.group(sensor)
            with when(is_present(measured)):
                predicted, inverse_gain = expected.predict(sensor), model.inverse_gain(sensor)
                error = (predicted - (measured.fit(MEASUREMENT) * inverse_gain).fit(ERROR)).fit(ERROR)
                power, loss = error.power().fit(POWER), inverse_gain.power()
                own_noise = ((noise * loss).fit(POWER) * model.noise_factor(predicted)).fit(POWER)
                in_lobe = predicted.power().fit(POWER) * settings.GATE_IN_LOBE
                if model.suspicion:
                    with when(is_present(state.last_readings[sensor])):
                        move = (squared_move(state, sensor, measured) * loss.fit(GAIN)).fit(POWER)
                        reading = Reading(sensor, predicted, (power - in_lobe).fit(POWER), move, own_noise)
                        suspect(state, sizes, sensor, model.suspicion(reading))
                inlier = Variable(Int.of(0))
                with when(~is_set_aside(state, sensor)):
                    usable = power < state.wild_power[()] + own_noise * settings.WILD_NOISE
                    self.used.set(self.used.get() + usable.to_int())
                    self.wild.set(self.wild.get() + (~usable).to_int())
                    weight = _outlier_weight(state, group, power, own_noise, in_lobe)
                    inlier.set((usable & (weight > settings.INLIER_WEIGHT)).to_int())
                    with when(usable):
                        step = step_size(group, (power * weight).fit(POWER) * weight, own_noise)
                        scale = (step * (weight * state.step_scale[()]).fit(STEP)).fit(STEP)
                        expected.descend(error * scale)
                if model.observe:
                    model.observe(sensor, predicted, inlier.get() > 0)
        expected.finish()


def _outlier_weight(state: Record, group: Int, power: Real, noise: Real, in_lobe: Real) -> Real:
    """min(gate / power, 1). The gate rests on a running quantile of the group's errors.

    Outliers hardly move a quantile; a real change soon does.
    """
    typical = state.typical[group].max(noise)
    moved = (typical * settings.TYPICAL_UP).where(power > typical, typical * settings.TYPICAL_DOWN)
    state.typical[group] = moved.min(settings.MOST_TYPICAL)
    gate = (typical * settings.GATE + in_lobe).fit(POWER)
    weight = Variable(constant(1, SHARE))
    with when(power > gate):
        barrier()  # or it becomes a selection, and every probe waits for the division
        weight.set(divide(gate, power, SHARE).min(1.0).within(1.0))
    return weight.get()
