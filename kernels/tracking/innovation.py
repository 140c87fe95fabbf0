"""From measurements to a step: each one's error, its weight, and the noise that it carries.

Every kind of feedback is a row r and a reading y = r' x + noise, for some vector x that the controller
predicts. The innovation is the prediction less the reading.
"""

from collections.abc import Callable
from dataclasses import dataclass

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Block, Variable, blocks, loop, when
from edgebf.kernels.functions import constant, divide, from_int, sqrt
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.memory import Record, View
from edgebf.kernels.real import Real
from edgebf.kernels.sums import ComplexSum, Sum
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.sizes import (
    COUNT,
    CURRENT,
    ERROR,
    GRADIENT,
    GROUPS,
    MEAN_POWER,
    MEASUREMENT,
    POWER,
    SHARE,
    SPREAD,
    Sizes,
)

Row = Callable[[Block], Complex]


@dataclass(frozen=True)
class Rows:
    """What a kind of feedback says about each of its sensors."""

    groups: range  # that have sensors
    span: Callable[[Int], tuple[Int | int, Int | int]]  # a group's first sensor, and the one past its last
    row: Callable[[Int], Row]
    inverse_gain: Callable[[Int], Complex]  # takes a reading to the prediction's scale
    noise_factor: Callable[[Complex], Real]  # for a prediction: how much that scaling adds to the noise
    most_step: Real
    uniform: bool  # every entry of every row has size 1
    heard: Callable[[Int, Complex, Flag], None] | None = None  # told each prediction, and whether it was met


@dataclass(frozen=True)
class Gathered:
    """What one update's measurements came to. The step itself is in `state.gradient`."""

    used: Int
    wild: Int
    information: Real  # the share of the correction's variance that they remove


def is_present(measurement: Complex) -> Flag:
    """False for NaN, infinity, full scale and the integer that marks a missing value."""
    ceiling = 0.98 * MEASUREMENT.limit
    return (abs(measurement.re) < ceiling) & (abs(measurement.im) < ceiling)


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


def field(state: Record, sizes: Sizes, row: Row, weights: Row) -> Complex:
    """r' weights, on the measurements' scale. The row is left in `state.row`."""
    total = ComplexSum(sizes.elements)
    for block in blocks(sizes.elements):
        state.row[block] = entries = row(block)
        total.add(entries * weights(block).fit(CURRENT))
    scale: Real = state.field_scale[()]
    return (total.total().fit(sizes.field) * scale).fit(ERROR)


def group_excess(state: Record, group: Int, deviations: float) -> Real:
    """How far a group's squared errors exceed the noise, for a row of size 1, less what chance explains."""
    excess, errors, pairs = state.excess[group], state.memory[group], state.pairs[()]
    # Both the errors and the noise are averages of few numbers.
    spread = sqrt(divide(errors + pairs + 1, (errors * pairs).max(1.0), SHARE), SHARE)
    sure = excess - (state.group_noise[group] * deviations).fit(POWER) * spread
    return divide(sure.max(0.0), state.reach[group].max(1 / 64), POWER)


def _row_power(state: Record, sizes: Sizes) -> Real:
    total = Sum(sizes.elements)
    for block in blocks(sizes.elements):
        total.add(state.row[block].power())
    return (total.total().fit(sizes.field) * (1 / sizes.elements)).max(1 / 64).fit(SHARE)


def _remember(state: Record, group: Int, count: Real, step: Real, totals: dict[str, Sum]) -> None:
    """Average in a group's totals, over a shorter time while its errors fall quickly."""
    longest = divide(constant(settings.EXCESS_MEMORY, COUNT), 1 + step * 3, COUNT)
    memory = (state.memory[group] + count).min(longest).max(count).max(1.0).fit(COUNT)
    for name, total in totals.items():
        mean = getattr(state, name)
        mean[group] += divide(total.total() - mean[group] * count, memory, mean.field.signal)
    state.memory[group] = memory


def gather(state: Record, sizes: Sizes, rows: Rows, measurements: View) -> Gathered:
    """Store the step that would take `state.expected` to what was measured, in as far as it is believed.

    Each error is taken less what the earlier probes' steps remove, since probes may overlap.
    """
    used, wild, information = Variable(Int.of(0)), Variable(Int.of(0)), Sum(sizes.sensors)
    # A noise that rests on few pairs is more harmful too low than too high.
    noise = state.noise[()].max(state.converter_noise[()]).max(settings.LEAST_NOISE)
    noise = (noise + divide(noise, state.pairs[()].max(1.0), MEAN_POWER)).fit(MEAN_POWER)
    crowding = max(sizes.sensors / sizes.elements, 1.0)  # more probes than elements see the same errors
    if sizes.kalman:
        modelled = (state.variance[()] * state.row_power[()]).fit(MEAN_POWER)
        least_ratio = divide(constant(1, SHARE), rows.most_step, SPREAD)
    for block in blocks(sizes.elements):
        state.gradient[block] = 0j
    for group in loop(GROUPS, start=rows.groups.start):
        seen, totals = (
            Variable(Int.of(0)),
            {name: Sum(sizes.sensors) for name in ("excess", "group_noise", "reach")},
        )
        if sizes.kalman:
            excess = group_excess(state, group, settings.STEP_DEVIATIONS)
            signal = modelled.max(excess * settings.EXCESS_WEIGHT).fit(MEAN_POWER)
        first, end = rows.span(group)
        for sensor in loop(end, start=first):
            measured = measurements[sensor]
            with when(is_present(measured)):
                predicted = field(
                    state, sizes, rows.row(sensor), lambda at: state.expected[at] - state.gradient[at]
                )
                inverse_gain = rows.inverse_gain(sensor)
                error = (predicted - (measured.fit(MEASUREMENT) * inverse_gain).fit(ERROR)).fit(ERROR)
                own_noise = ((noise * inverse_gain.power()).fit(POWER) * rows.noise_factor(predicted)).fit(
                    POWER
                )
                power = error.power().fit(POWER)
                sound = power < state.wildest[()] + own_noise * settings.WILD_NOISE
                seen.set(seen.get() + sound.to_int())
                wild.set(wild.get() + (~sound).to_int())
                weight = _weight(state, group, power, own_noise, predicted)
                if rows.heard:
                    rows.heard(sensor, predicted, sound & (weight > 0.25))
                with when(sound):
                    if sizes.kalman:
                        reach = constant(1, SHARE) if rows.uniform else _row_power(state, sizes)
                        own_signal, own_model = ((x * reach).fit(POWER) for x in (signal, modelled))
                        spread = (own_signal * crowding + own_noise).max(own_signal * least_ratio)
                        step = divide(signal, spread.max(settings.LEAST_NOISE), SPREAD)
                        information.add(
                            divide(
                                own_model, (own_model * crowding + own_noise).max(settings.LEAST_NOISE), SHARE
                            )
                        )
                        totals["excess"].add(((power * weight).fit(POWER) * weight - own_noise).fit(POWER))
                        totals["group_noise"].add(own_noise)
                        totals["reach"].add(reach)
                    else:
                        step = rows.most_step
                    scale = ((step * weight).fit(SPREAD) * state.step_scale[()]).fit(SPREAD)
                    _descend(state, sizes, (error * scale).fit(GRADIENT))
        used.set(used.get() + seen.get())
        if sizes.kalman:
            usual_step = divide(signal, (signal + state.group_noise[group]).max(settings.LEAST_NOISE), SHARE)
            _remember(
                state, group, from_int(seen.get(), sizes.sensors), usual_step.min(rows.most_step), totals
            )
    share = (information.total() * (1 / sizes.elements)).min(0.9) if sizes.kalman else constant(0, SHARE)
    return Gathered(used.get(), wild.get(), share.fit(SHARE))


def _weight(state: Record, group: Int, power: Real, noise: Real, predicted: Complex) -> Real:
    """1, or less the farther an error lies past the outlier gate.

    The gate rests on a quantile of the group's errors. Outliers hardly move it; a real change soon does.
    """
    typical = state.typical[group].max(noise)
    moved = (typical * settings.TYPICAL_UP).where(power > typical, typical * settings.TYPICAL_DOWN)
    state.typical[group] = moved.min(settings.MOST_TYPICAL)
    gate = (typical * settings.GATE + predicted.power().fit(POWER) * settings.GATE_IN_LOBE).fit(POWER)
    state.outlier_weight[()] = 1.0
    with when(power > gate):
        state.outlier_weight[()] = divide(gate, power, SHARE)
    weight: Real = state.outlier_weight[()]
    return weight


def _descend(state: Record, sizes: Sizes, step: Complex) -> None:
    for block in blocks(sizes.elements):
        towards = state.row[block].conj()
        if sizes.learns_sky:
            towards = towards * state.emphasis[block]
        state.gradient[block] = state.gradient[block].plus_product(towards, step)
