"""From measurements to a step: each one's error, its weight, and the noise that it carries.

Every kind of feedback is a row r and a reading y = r' x + noise, for some vector x that the controller
predicts. The innovation is the prediction less the reading.
"""

from collections.abc import Callable
from dataclasses import dataclass

from edgebf.kernels.compiler.flow import Variable, barrier, blocks, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import constant, divide, from_int, sqrt
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.residual import Residual, Row
from edgebf.kernels.tracking.screening import is_present, is_set_aside, squared_move, suspect
from edgebf.kernels.tracking.sizes import (
    COUNT,
    ERROR,
    GAIN,
    MEAN_POWER,
    MEASUREMENT,
    NEAR,
    NULL,
    POWER,
    SHARE,
    SPREAD,
    SWEEP,
    Sizes,
)

_LEAST_REACH = 1 / 64  # a row's mean square, where the elements are nearly deaf


@dataclass(frozen=True)
class Reading:
    """What one sensor's reading is judged by. All is on the prediction's scale."""

    sensor: Int
    predicted: Complex
    error: Real  # its squared distance from the prediction, less what coupling explains in a lobe
    move: Real  # its squared distance from the sensor's last reading
    floor: Real  # the squared error that noise explains


@dataclass(frozen=True)
class Rows:
    """What a kind of feedback says about each of its sensors."""

    first: Int | int  # the sensors before it serve other ends
    group: Callable[[Int], Int]  # NEAR, RIM, SWEEP or NULL
    row: Callable[[Int], Row]
    inverse_gain: Callable[[Int], Complex]  # takes a reading to the prediction's scale
    noise_factor: Callable[[Complex], Real]  # for a prediction: how much that scaling adds to the noise
    most_step: Real
    uniform: bool  # every entry of every row has size 1
    strays: Callable[[Reading], Int]  # the change in that sensor's suspicion
    heard: Callable[[Int, Complex, Flag], None] | None = None  # told each prediction, and whether it was met


@dataclass(frozen=True)
class Gathered:
    """What one update's measurements came to. The step itself is in `state.gradient`."""

    used: Int
    wild: Int
    information: Real  # the share of the correction's variance that they remove


def scrambled(number: Int) -> Int:
    """15 bits that look random. The integer products wrap on purpose."""
    mixed = number * -1640531535
    return (((mixed ^ ((mixed >> 15) & 0x1FFFF)) * -2048144777) >> 17) & 0x7FFF


def repeats(count: Int) -> Flag:
    """Whether excitation number `count` measures one thing twice, as one in four do.

    The two readings differ only by noise. The choice looks random, so they also differ if the measurements
    come with another delay than the controller was told.
    """
    return scrambled(count) < 0x2000


def measure_noise(state: Record, difference: Real, power: Real) -> Flag:
    """Average in the squared difference of a repeat, unless it is too large for a reading of that power."""
    limit, noise = (power * settings.REPEAT_MISMATCH).fit(POWER), state.noise[()]
    matched, most = difference < limit, (noise * settings.NOISE_OUTLIER + settings.LEAST_NOISE).fit(POWER)
    with when(matched):
        state.pairs[()] = pairs = (state.pairs[()] + 1).min(settings.NOISE_MEMORY).fit(COUNT)
        # An outlier that passes for a match is cut down. A real rise in the noise lasts, and is followed.
        heard = (difference * 0.5).min(most.where(pairs > settings.FEW_PAIRS, 1.0)).fit(POWER)
        state.noise[()] = noise + divide(heard - noise, pairs, MEAN_POWER)
    # In deep noise some honest pairs fail. Counting each as the limit keeps the mean of the rest unbiased.
    with when(~matched & (limit * 0.5 < most)):
        state.noise[()] = noise + divide(limit * 0.5, state.pairs[()].max(1.0), MEAN_POWER)
    return matched


def excess_error(state: Record) -> Real:
    """How far the squared errors exceed the noise, for a row of size 1, less what chance explains."""
    errors, pairs = state.memory[()], state.pairs[()]
    # Both the errors and the noise are averages of few numbers.
    spread = sqrt(divide(errors + pairs + 1, (errors * pairs).max(1.0), SHARE), SHARE)
    sure = state.excess[()] - (state.mean_noise[()] * settings.CHANGE_DEVIATIONS).fit(POWER) * spread
    return divide(sure.max(0.0), state.reach[()].max(_LEAST_REACH), POWER)


def row_mean_square(state: Record, sizes: Sizes) -> Real:
    """Of the entries of the row in `state.row`."""
    total = Sum(sizes.elements)
    for block in blocks(sizes.elements):
        total.add(state.row[block].power())
    return (total.total().fit(sizes.field) * (1 / sizes.elements)).max(_LEAST_REACH).fit(SHARE)


class _Steps:
    """The Kalman rule's step for each probe, and the sums that it keeps of their errors."""

    def __init__(self, state: Record, sizes: Sizes, rows: Rows) -> None:
        self._state, self._sizes, self._rows = state, sizes, rows
        self._signal = (state.variance[()] * state.row_power[()]).fit(MEAN_POWER)
        # More probes than elements see the same errors, and share one step.
        self._crowding = max(sizes.sensors / sizes.elements, 1.0)
        self._least_ratio = divide(constant(1, SHARE), rows.most_step, SPREAD)
        self._information, self._count = Sum(sizes.sensors), Variable(Int.of(0))
        self._totals = {name: Sum(sizes.sensors) for name in ("excess", "mean_noise", "reach")}

    def step(self, group: Int, power: Real, noise: Real) -> Real:
        """For the row in `state.row`, whose weighted squared error is `power`."""
        reach = constant(1, SHARE) if self._rows.uniform else row_mean_square(self._state, self._sizes)
        signal = (self._signal * settings.NEAR_VARIANCE).where(group.equals(NEAR), self._signal).fit(POWER)
        heard = (signal * reach).fit(POWER)
        spread = (heard * self._crowding + noise).max((heard * self._least_ratio).max(settings.LEAST_NOISE))
        step = divide(signal, spread, SPREAD)
        information = (step * reach).fit(SHARE)
        if self._sizes.null_sensors:  # one direction, again and again, says next to nothing of the others
            information = information.where(~group.equals(NULL), 0.0).fit(SHARE)
        self._information.add(information)
        with when(group.equals(SWEEP)):
            self._count.set(self._count.get() + 1)
            for total, value in zip(self._totals.values(), (power - noise, noise, reach), strict=True):
                total.add(value.fit(POWER))
        return step

    def finish(self) -> Real:
        """Average the sums in, over a shorter time while errors fall quickly; return the information."""
        state, count = self._state, from_int(self._count.get(), self._sizes.sensors)
        step = divide(self._signal, (self._signal + state.mean_noise[()]).max(settings.LEAST_NOISE), SHARE)
        longest = divide(
            constant(settings.EXCESS_MEMORY, COUNT), 1 + step.min(self._rows.most_step) * 3, COUNT
        )
        state.memory[()] = memory = (state.memory[()] + count).min(longest).max(count).max(1.0).fit(COUNT)
        for name, total in self._totals.items():
            mean = getattr(state, name)
            mean[()] += divide(total.total() - mean[()] * count, memory, mean.field.signal)
        return (
            (self._information.total() * (1 / self._sizes.elements)).min(settings.MOST_INFORMATION).fit(SHARE)
        )


def gather(state: Record, sizes: Sizes, rows: Rows, measurements: View) -> Gathered:
    """Store the step that would take `state.expected` to what was measured, in as far as it is believed.

    Each error is taken less what the earlier probes' steps remove, since probes may overlap.
    """
    used, wild = Variable(Int.of(0)), Variable(Int.of(0))
    # A noise that rests on few pairs is more harmful too low than too high.
    noise = state.noise[()].max(state.converter_noise[()]).max(settings.LEAST_NOISE)
    noise = (noise + divide(noise, state.pairs[()].max(1.0), MEAN_POWER)).fit(MEAN_POWER)
    kalman = _Steps(state, sizes, rows) if sizes.kalman else None
    expected = Residual(state, sizes)
    for sensor in loop(sizes.sensors, start=rows.first):
        measured, group = measurements[sensor], rows.group(sensor)
        with when(is_present(measured)):
            predicted = expected.predict(rows.row(sensor))
            inverse_gain = rows.inverse_gain(sensor)
            error = (predicted - (measured.fit(MEASUREMENT) * inverse_gain).fit(ERROR)).fit(ERROR)
            own_noise = ((noise * inverse_gain.power()).fit(POWER) * rows.noise_factor(predicted)).fit(POWER)
            power = error.power().fit(POWER)
            in_lobe = predicted.power().fit(POWER) * settings.GATE_IN_LOBE
            if sizes.screens:
                with when(is_present(state.last_readings[sensor])):
                    move = (squared_move(state, sensor, measured) * inverse_gain.power().fit(GAIN)).fit(POWER)
                    floor = (own_noise * settings.STRAY_NOISE).fit(POWER)
                    reading = Reading(sensor, predicted, (power - in_lobe).fit(POWER), move, floor)
                    suspect(state, sizes, sensor, rows.strays(reading))
            met = Variable(Int.of(0))
            with when(~is_set_aside(state, sizes, sensor)):
                sound = power < state.wildest[()] + own_noise * settings.WILD_NOISE
                used.set(used.get() + sound.to_int())
                wild.set(wild.get() + (~sound).to_int())
                weight = _weight(state, group, power, own_noise, in_lobe)
                met.set((sound & (weight > 0.25)).to_int())
                with when(sound):
                    step = (
                        kalman.step(group, (power * weight).fit(POWER) * weight, own_noise)
                        if kalman
                        else rows.most_step
                    )
                    scale = (step * (weight * state.step_scale[()]).fit(SPREAD)).fit(SPREAD)
                    expected.descend(error * scale)
            if rows.heard:
                rows.heard(sensor, predicted, met.get() > 0)
    expected.finish()
    return Gathered(used.get(), wild.get(), kalman.finish() if kalman else constant(0, SHARE))


def _weight(state: Record, group: Int, power: Real, noise: Real, in_lobe: Real) -> Real:
    """1, or less the farther an error lies past the outlier gate.

    The gate rests on a quantile of the group's errors. Outliers hardly move it; a real change soon does.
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
