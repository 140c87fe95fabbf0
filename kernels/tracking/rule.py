"""The learning rule: a Kalman filter over the network's weights, with one covariance for all elements.

An element's correction is c = phi' w, where phi holds the neurons' activations and two ones: for the bias,
and for a local correction that fades as the beam moves. docs/method.md derives the equations.
"""

from dataclasses import replace
from functools import partial

from edgebf.kernels.compiler.flow import Variable, block_lanes, blocks, loop, when
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.folds import across_lanes
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant, divide, divider, sqrt
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.compiler.tiles import block_tiles
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.innovations import measured_variance
from edgebf.kernels.tracking.sizes import (
    CURRENT,
    EMPHASIS,
    GAIN,
    GRADIENT,
    KALMAN_GAIN,
    POWER,
    SHARE,
    STEP,
    SWEEP,
    VARIANCE,
    WEIGHT,
    Sizes,
)
from edgebf.kernels.tracking.steering import Direction

_NORM = Signal("", 64.0, long=True)
_STEP_SCALE = Signal("", 2 * STEP.limit, long=True)
_LEAST_VARIANCE = 1e-10


def fade_since(state: Record, boresight: Direction) -> Real:
    """The share of the local correction that is lost between the last boresight and this one."""
    du, dv = (abs(boresight[axis] - state.last_boresight[axis]) for axis in range(2))
    distance: Real = (du + dv).fit(SHARE)
    return (distance * (1 / settings.LOCAL_DISTANCE)).min(1.0).fit(SHARE)


def _add_variance(state: Record, index: Int | int, added: Real | float, most: float) -> None:
    """Add to one state's variance, but not past `most`."""
    variance = state.covariance[index, index]
    state.covariance[index, index] = (variance + added).min(most).max(variance)


def _age(state: Record, sizes: Sizes, share: Real | float, held_window: float) -> None:
    """Add process noise to the local correction: this share of its steady variance, s mean|c|^2."""
    steady = (state.local_share[()] * (state.correction_power[()] + settings.LEAST_CORRECTION)).fit(VARIANCE)
    added = (steady * share).fit(VARIANCE)
    _add_variance(state, sizes.states - 1, added, settings.MOST_VARIANCE)
    state.variance[()] = (state.variance[()] + added).min(settings.MOST_VARIANCE)
    with when(state.idle[()] >= settings.HOLD_AFTER):  # the error grows unseen, so its mean starts again
        state.window[()] = state.window[()].min(held_window)


def predict_drift(state: Record, sizes: Sizes) -> None:
    """The time update under built-in feedback, whose one state is each channel's drift."""
    _age(state, sizes, settings.DRIFT_AGEING, settings.HELD_WINDOW)
    state.variance[()] = state.covariance[0, 0].max(_LEAST_VARIANCE)


def correct_drift(state: Record, sizes: Sizes, information: Real, common: Complex) -> Real:
    """The measurement update under built-in feedback. Returns the drift's mean square.

    With one state k is v, so the gradient is the step. The channels' gains also lose the share `common`.
    """
    _adapt_share(state, sizes, information)
    state.covariance[0, 0] -= state.variance[()] * information
    power = long32.InnerProduct(2 * sizes.elements)
    for block in blocks(sizes.elements):
        drift = state.local[block]
        step = (long32.complex_product(drift, common) - common.each(long32.short)).each(
            lambda shared, own: long32.added(own, shared, GRADIENT), state.gradient[block]
        )
        state.local[block] = drift = block.trim(drift.each(partial(long32.added, signal=WEIGHT), step))
        power.add_products(drift, drift)
    return (power.total() * (1 / sizes.elements)).fit(POWER)


def predict(state: Record, sizes: Sizes, boresight: Direction, count: Int) -> None:
    """The time update: the local correction fades, and every state becomes a little less certain."""
    local, fade = sizes.states - 1, fade_since(state, boresight)
    state.last_boresight[0], state.last_boresight[1] = boresight[:2]
    with when(fade > 0):
        for block in blocks(sizes.elements):
            state.local[block] = state.local[block].each(partial(long32.faded, share=fade))
        for block in blocks(sizes.states):
            state.covariance[local, block] = long32.faded(state.covariance[local, block], fade)
        for other in loop(local):
            state.covariance[other, local] = state.covariance[local, other]
        state.covariance[local, local] *= 1 - fade
    state.moved[()] = fade * (2 - fade)
    _age(state, sizes, (state.moved[()] + settings.LOCAL_AGEING).fit(SHARE), 0.0)
    with when(state.correction_power[()] > 0):  # until something is learnt, a given network applies in full
        set_confidence(state, sizes, state.useful_power[()])
    _add_variance(state, local - 1, settings.BIAS_DRIFT, settings.BIAS_PRIOR)
    if sizes.neurons:
        # One neuron at a time, so that what is added is not lost in rounding.
        neuron = count & (1 << (sizes.neurons - 1).bit_length()) - 1
        with when(neuron < sizes.neurons):
            _add_variance(state, neuron, settings.NEURON_DRIFT, settings.MOST_NEURON_VARIANCE)


def project(state: Record, sizes: Sizes, local_share: Real) -> None:
    """Store k = S phi, and v = phi' S phi: the variance of the correction at the measured boresight."""
    for block in blocks(sizes.neurons):
        state.regressor[block] = state.activation[block]
    state.regressor[sizes.states - 2], state.regressor[sizes.states - 1] = 1.0, local_share
    if current().format.fixed:  # row by row, since sums of 64 bits are slow in lanes
        for row in loop(sizes.states):
            covariances, total = state.covariance.row(row), long32.InnerProduct(sizes.states)
            for block in blocks(sizes.states):
                total.add_products(covariances[block], state.regressor[block])
            state.projection[row] = total.total()
    else:
        for tile in block_tiles(sizes.states):
            totals = [Sum(sizes.states) for _ in tile]
            for row in loop(sizes.states):
                covariances = state.covariance.row(row)
                for block, column in zip(tile, totals, strict=True):
                    column.add(covariances[block] * state.regressor[row])
            for block, column in zip(tile, totals, strict=True):
                state.projection[block] = column.partial()
    variance = long32.InnerProduct(sizes.states)
    for block in blocks(sizes.states):
        variance.add_products(state.projection[block], state.regressor[block])
    state.variance[()] = variance.total().max(_LEAST_VARIANCE)


def correct(state: Record, sizes: Sizes, information: Real) -> None:
    """The measurement update. `information` is the share of v that this update's probes remove.

    W += gradient k' / v, and S -= information k k' / v. It uses the gradient up.
    """
    _adapt_share(state, sizes, information)
    variance = state.variance[()]
    largest = Variable(abs(state.projection[0]).broadcast(block_lanes(sizes.states)))
    # As a product of two equal vectors, what is taken from S is exactly symmetric.
    root = sqrt(divide(information, variance, Signal("", 2.0**24, long=True)), Signal("", 2.0**12, long=True))
    for block in blocks(sizes.states):
        state.deviation[block] = state.projection[block] * root
        largest.set(abs(state.projection[block]).max(largest.get()))
    for tile in block_tiles(sizes.states):
        deviations = [state.deviation[block] for block in tile]
        for row in loop(sizes.states):
            covariances, deviation = state.covariance.row(row), state.deviation[row]
            for block, other in zip(tile, deviations, strict=True):
                covariances[block] = long32.less(covariances[block], other.upper_product(deviation))
    _move_weights(state, sizes, across_lanes(largest.get(), Real.max).max(_LEAST_VARIANCE) * 2.01)


def _move_weights(state: Record, sizes: Sizes, unit: Real) -> None:
    """W += (gradient unit / v) (k / unit)'. With k / unit within a half, no product of the two overflows."""
    scale, over_unit = divide(unit, state.variance[()], _STEP_SCALE), divider(unit)
    for block in blocks(sizes.states):
        state.kalman_gain[block] = over_unit(state.projection[block], KALMAN_GAIN)
    for block in blocks(sizes.elements):
        step = state.gradient[block].each(partial(long32.product, factor=scale)).fit(GRADIENT)
        state.gradient[block] = step
        long32.add_product(state.local, block, step, state.kalman_gain[sizes.states - 1])
        long32.add_product(state.bias, block, step, state.kalman_gain[sizes.states - 2])
    for tile in block_tiles(sizes.elements) if sizes.neurons else ():
        steps = [state.gradient[block] for block in tile]
        for neuron in loop(sizes.neurons):
            row, gain = state.weights.row(neuron), state.kalman_gain[neuron]
            for block, step in zip(tile, steps, strict=True):
                long32.add_product(row, block, step, gain)


def _adapt_share(state: Record, sizes: Sizes, information: Real) -> None:
    """Fit s, the local correction's share of variance, to the hardware.

    The steps of a filter with the right model are uncorrelated. If they keep their direction it lags, and the
    variance is raised; if they turn back it follows noise, and the variance is lowered.
    """
    along, step, trend = (long32.InnerProduct(2 * sizes.elements) for _ in range(3))
    fade = (information * settings.TREND_FADE).min(1.0).fit(SHARE)
    for block in blocks(sizes.elements):
        gradient, past = state.gradient[block], state.trend[block]
        along.add_products(gradient, past)
        step.add_products(gradient, gradient)
        trend.add_products(past, past)
        state.trend[block] = past.each(
            lambda old, new: long32.added(long32.faded(old, fade), new, GRADIENT), gradient
        )
    lengths = sqrt(step.total(), _NORM) * sqrt(trend.total(), _NORM)
    cosine = divide(along.total(), lengths.max(1e-15), SHARE).clip(-1.0, 1.0)
    step_size = constant(settings.SHARE_STEP, SHARE)
    if sizes.learns_sky:  # a beam that stands still says little about what moving will bring
        step_size = step_size.where(state.moved[()] > 0, settings.STILL_SHARE_STEP)
    share = state.local_share[()] * (1 + (cosine - settings.SHARE_BIAS) * step_size).fit(SHARE)
    state.local_share[()] = share.clip(settings.LEAST_LOCAL_SHARE, settings.MOST_LOCAL_SHARE)


def _emphasise(state: Record, sizes: Sizes, changed: Flag) -> None:
    """Share each step among the elements: evenly, but during a change by who asks for more drive.

    A failure lies in one element. Spread over all, its step would leave errors below the horizon, which
    the next handover brings into view.
    """
    total = Sum(sizes.elements)
    gain = constant(settings.FAILING_GAIN, replace(GAIN, long=False)).where(changed, 0.0)
    for block in blocks(sizes.elements):
        correction, nominal = state.correction[block], state.nominal[block]
        rise = long32.product_pair(correction.re, correction.im, nominal.re, nominal.im).max(0.0).fit(CURRENT)
        extra = (
            long32.product(long32.product(rise, rise).fit(CURRENT), gain)
            .min(settings.MOST_EMPHASIS)
            .fit(EMPHASIS)
        )
        state.emphasis[block] = block.trim(1 + extra)
        total.add(state.emphasis[block])
    scale = divide(constant(1, SHARE), total.total() * (1 / sizes.elements), CURRENT)
    for block in blocks(sizes.elements):
        state.emphasis[block] = long32.product(state.emphasis[block], scale)


def _useful_power(state: Record, sizes: Sizes) -> Real:
    """The correction's mean square, less that of elements which may be dead.

    Their correction mends nothing, and would raise the confidence while it leaves errors in the others.
    """
    power = long32.InnerProduct(2 * sizes.elements)
    for block in blocks(sizes.elements):
        correction, nominal = state.correction[block], state.nominal[block]
        excess = (correction - nominal * settings.FAILING_RISE).fit(CURRENT)
        failing = long32.product_pair(excess.re, excess.im, nominal.re, nominal.im) > 0
        useful = correction.where(~failing, 0j).fit(CURRENT)
        power.add_products(useful, useful)
    return (power.total() * (1 / sizes.elements)).fit(POWER)


def correction_power(state: Record, sizes: Sizes) -> Real:
    """mean|c|^2, under sky feedback."""
    power = long32.InnerProduct(2 * sizes.elements)
    for block in blocks(sizes.elements):
        power.add_products(state.correction[block], state.correction[block])
    return (power.total() * (1 / sizes.elements)).fit(POWER)


def detect_change(state: Record, sizes: Sizes, power: Real) -> None:
    """Store mean|c|^2 and the variance that the innovations show. Add any excess over v to the covariance."""
    state.correction_power[()] = power.max(settings.LEAST_NOISE)
    variance, measured = state.variance[()], measured_variance(state)
    changed = measured > variance
    if not (sizes.neurons or sizes.built_in):  # or each handover's error would pass for a change of hardware
        changed &= state.confidence[()] < 1
    with when(changed):
        change = (measured - variance).fit(VARIANCE) * min(sizes.sensors / sizes.elements, 1.0)
        shares = (
            [settings.CHANGE_TO_DRIFT]
            if sizes.built_in
            else [settings.CHANGE_TO_BIAS, settings.CHANGE_TO_LOCAL]
        )
        for index, share in enumerate(shares, sizes.states - len(shares)):
            _add_variance(state, index, change * share, settings.MOST_VARIANCE)
    if sizes.learns_sky:
        state.useful_power[()] = _useful_power(state, sizes)
        with when((measured > 0) | (state.measured_variance[()] > 0)):
            _emphasise(state, sizes, changed)
        # Good hardware varies little over the sky, so the neurons' prior follows the correction's power.
        with when(state.confidence[()] < 1):
            prior = (state.correction_power[()] * settings.NEURON_SHARE).min(settings.MOST_NEURON_VARIANCE)
            for neuron in loop(sizes.neurons):
                state.covariance[neuron, neuron] = state.covariance[neuron, neuron].max(prior.fit(VARIANCE))
    # Probes repeat their readings every cycle, and the sky's sidelobes stand still: quantisation is a bias.
    loss = divide(state.loss[()], state.mean_row_power[()], GAIN) if sizes.built_in else state.loss[()]
    bias = (state.converter_noise[()] * loss).fit(POWER) * settings.CONVERTER_BIAS
    state.measured_variance[()] = measured
    state.converter_variance[()] = divide(bias, state.variance_scale[()], POWER)


def set_confidence(state: Record, sizes: Sizes, power: Real) -> None:
    """Store how much to apply of a correction whose mean square is `power`.

    One that is not clearly larger than its own uncertainty would add more error than it removes. Only so much
    of the power counts, since a filter that cannot fit the hardware piles up a large correction too.
    """
    uncertainty = state.measured_variance[()].max(state.variance[()]) + state.converter_variance[()]
    if sizes.built_in:  # a probe whose gain starts to turn teaches the channels an error, and misleads still
        left = (state.typical[SWEEP] - state.mean_noise[()] * settings.MOVE_NOISE).fit(POWER)
        row_power = state.mean_row_power[()].max(settings.LEAST_ROW_POWER)
        uncertainty = uncertainty.max(divide(left * settings.TYPICAL_LAG, row_power, POWER))
    onset = (uncertainty.fit(POWER) * (settings.ONSET + sizes.elements**-0.5)).max(settings.LEAST_NOISE)
    ratio = divide(power.min(state.credited_power[()]), onset, STEP)
    state.confidence[()] = ((ratio - 1) * (1 / settings.ONSET_WIDTH)).clip(0.0, 1.0)
