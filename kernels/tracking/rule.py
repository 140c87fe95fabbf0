"""The learning rule: a Kalman filter over the network's weights, with one covariance for all elements.

An element's correction is c = phi' w, where phi holds the neurons' activations and two ones: for the bias,
and for a local correction that fades as the beam moves. docs/method.md derives the equations.
"""

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import blocks, loop, when
from edgebf.kernels.formats import Signal
from edgebf.kernels.functions import constant, divide, flushed_difference, sqrt
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.long_words import add_product
from edgebf.kernels.memory import Record
from edgebf.kernels.real import Real
from edgebf.kernels.sums import Sum
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.innovation import excess_error
from edgebf.kernels.tracking.sizes import GAIN, GRADIENT, POWER, SHARE, SPREAD, VARIANCE, Sizes
from edgebf.kernels.tracking.steering import Direction

_NORM = Signal("", 64.0, long=True)
_LEAST_VARIANCE = 1e-10


def fade_between(here: Direction, there: Direction) -> Real:
    """The share of the local correction that is lost from one boresight to another."""
    distance = (abs(here[0] - there[0]) + abs(here[1] - there[1])).fit(SHARE)
    return (distance * (1 / settings.LOCAL_DISTANCE)).min(1.0).fit(SHARE)


def _loosen(state: Record, index: Int | int, added: Real | float, most: float) -> None:
    """Add to one state's variance, but not past `most`."""
    variance = state.covariance[index, index]
    state.covariance[index, index] = (variance + added).min(most).max(variance)


def _age(state: Record, sizes: Sizes, renewed: Real | float) -> None:
    """Add this share of the variance at which the local correction settles."""
    settled = (state.local_share[()] * (state.size[()] + settings.LEAST_SIZE)).fit(VARIANCE)
    added = (settled * renewed).fit(VARIANCE)
    _loosen(state, sizes.states - 1, added, settings.MOST_VARIANCE)
    state.variance[()] = (state.variance[()] + added).min(settings.MOST_VARIANCE)


def predict_drift(state: Record, sizes: Sizes) -> None:
    """The time update under built-in feedback, whose one state is each channel's drift."""
    _age(state, sizes, settings.DRIFT_AGEING)
    state.projection[0] = state.variance[()] = state.covariance[0, 0].max(_LEAST_VARIANCE)


def predict(state: Record, sizes: Sizes, fade: Real, count: Int) -> None:
    """The time update: the local correction fades, and every state becomes a little less certain."""
    local = sizes.states - 1
    with when(fade > 0):
        for block in blocks(sizes.elements):
            state.local[block] = state.local[block].each(lambda part: flushed_difference(part, part * fade))
        for block in blocks(sizes.states):
            row = state.covariance[local, block]
            state.covariance[local, block] = flushed_difference(row, row * fade)
        for other in loop(local):
            state.covariance[other, local] = state.covariance[local, other]
        state.covariance[local, local] *= 1 - fade
    state.moved[()] = fade * (2 - fade)
    _age(state, sizes, (state.moved[()] + settings.LOCAL_AGEING).fit(SHARE))
    with when(state.size[()] > 0):  # until something is learnt, a network that was given is trusted
        trust(state, sizes)
        if not sizes.neurons:
            with when(fade > settings.HANDOVER_FADE):
                state.handed_over[()] = 1
    _loosen(state, local - 1, settings.BIAS_DRIFT, settings.BIAS_PRIOR)
    if sizes.neurons:
        # One neuron at a time, so that what is added is not lost in rounding.
        neuron = count & (1 << (sizes.neurons - 1).bit_length()) - 1
        with when(neuron < sizes.neurons):
            _loosen(state, neuron, settings.NEURON_DRIFT, settings.MOST_NEURON_VARIANCE)


def project(state: Record, sizes: Sizes, local_share: Real) -> None:
    """Store k = S phi, and v = phi' S phi: the variance of the correction at the measured boresight."""
    for block in blocks(sizes.neurons):
        state.regressor[block] = state.activation[block]
    state.regressor[sizes.states - 2], state.regressor[sizes.states - 1] = 1.0, local_share
    variance = Sum(sizes.states)
    for block in blocks(sizes.states):
        total = Sum(sizes.states)
        for row in loop(sizes.states):
            total.add(state.covariance[row, block] * state.regressor[row])
        state.projection[block] = total.partial()
        variance.add(state.projection[block] * state.regressor[block])
    state.variance[()] = variance.total().max(_LEAST_VARIANCE)


def correct(state: Record, sizes: Sizes, information: Real) -> None:
    """The measurement update. `information` is the share of v that this update's probes remove.

    W += gradient k' / v, and S -= information k k' / v.
    """
    variance = state.variance[()]
    # As a product of two equal vectors, what is taken from S is exactly symmetric.
    root = sqrt(divide(information, variance, Signal("", 2.0**24, long=True)), Signal("", 2.0**12, long=True))
    for block in blocks(sizes.states):
        state.spread[block] = divide(state.projection[block], variance, SPREAD)
        state.deviation[block] = state.projection[block] * root
    for row in loop(sizes.states):
        deviation = state.deviation[row]
        for block in blocks(sizes.states):
            state.covariance[row, block] -= state.deviation[block] * deviation
    for block in blocks(sizes.elements):
        gradient = state.gradient[block]
        add_product(state.local, block, gradient, state.spread[sizes.states - 1])
        if sizes.learns_sky:
            add_product(state.bias, block, gradient, state.spread[sizes.states - 2])
            for neuron in loop(sizes.neurons) if sizes.neurons else ():
                add_product(state.weights, (neuron, block), gradient, state.spread[neuron])


def _inner(left: Complex, right: Complex) -> Real:
    return left.re * right.re + left.im * right.im


def adapt(state: Record, sizes: Sizes, information: Real) -> None:
    """Fit the local correction's variance to the hardware.

    The steps of a filter with the right model are unrelated. If they keep their direction it lags, and the
    variance is raised; if they turn back it follows noise, and the variance is lowered.
    """
    along, step, trend = (Sum(sizes.elements) for _ in range(3))
    fade = (information * settings.TREND_FADE).min(1.0).fit(SHARE)
    for block in blocks(sizes.elements):
        gradient, past = state.gradient[block], state.trend[block]
        along.add(_inner(gradient, past))
        step.add(gradient.power())
        trend.add(past.power())
        state.trend[block] = past.each(lambda part: flushed_difference(part, part * fade)) + gradient
    lengths = sqrt(step.total(), _NORM) * sqrt(trend.total(), _NORM)
    cosine = divide(along.total(), lengths.max(1e-15), SHARE).clip(-1.0, 1.0)
    step_size = constant(settings.SHARE_STEP, SHARE)
    if sizes.learns_sky:  # a beam that stands still says little about what moving will bring
        step_size = step_size.where(state.moved[()] > 0, settings.STILL_SHARE_STEP)
    share = state.local_share[()] * (1 + (cosine - settings.SHARE_BIAS) * step_size).fit(SHARE)
    state.local_share[()] = share.clip(settings.LEAST_LOCAL_SHARE, settings.MOST_LOCAL_SHARE)


def _emphasise(state: Record, sizes: Sizes, changed: Flag) -> None:
    """Share each step among the elements: by the taper, and during a change also by who asks for more drive.

    A failure lies in one element. Spread over all, its step would leave errors below the horizon, which
    the next handover brings into view.
    """
    total, gain = Sum(sizes.elements), constant(settings.FAILING_GAIN, GAIN).where(changed, 0.0)
    for block in blocks(sizes.elements):
        rise = _inner(state.correction[block], state.nominal[block]).max(0.0).fit(SHARE)
        extra = ((rise * rise).fit(SHARE) * gain).min(settings.MOST_EMPHASIS)
        state.emphasis[block] = state.taper_emphasis[block] + extra
        total.add(state.emphasis[block])
    scale = divide(constant(1, SHARE), total.total() * (1 / sizes.elements), SHARE)
    for block in blocks(sizes.elements):
        state.emphasis[block] *= scale


def judge(state: Record, sizes: Sizes) -> None:
    """Store the correction's size and the error seen, and open the covariance if that error is too large."""
    power = Sum(sizes.elements)
    for block in blocks(sizes.elements):
        power.add((state.local if sizes.built_in else state.correction)[block].fit(GRADIENT).power())
    state.size[()] = (power.total() * (1 / sizes.elements)).fit(POWER).max(settings.LEAST_NOISE)
    variance, row_power = state.variance[()], state.row_power[()]
    seen = divide(excess_error(state), row_power, POWER)
    changed = seen > variance
    if sizes.learns_sky and not sizes.neurons:  # each handover's error would pass for a change of hardware
        changed = changed & (state.handed_over[()].equals(0) | (state.confidence[()] <= 0))
    with when(changed):
        change = (seen - variance).fit(VARIANCE) * min(sizes.sensors / sizes.elements, 1.0)
        to_local = (
            settings.CHANGE_TO_BIAS if sizes.built_in else settings.CHANGE_TO_LOCAL
        )  # drift is its bias
        _loosen(state, sizes.states - 1, change * to_local, settings.MOST_VARIANCE)
        if sizes.learns_sky:
            _loosen(state, sizes.states - 2, change * settings.CHANGE_TO_BIAS, settings.MOST_VARIANCE)
    if sizes.learns_sky:
        with when((seen > 0) | (state.error_seen[()] > 0)):
            _emphasise(state, sizes, changed)
    if sizes.learns_sky and sizes.neurons:
        # Good hardware varies little over the sky, so the neurons' prior follows the correction's size.
        with when(state.confidence[()] < 1):
            prior = (state.size[()] * settings.NEURON_SHARE).min(settings.MOST_NEURON_VARIANCE).fit(VARIANCE)
            for neuron in loop(sizes.neurons):
                state.covariance[neuron, neuron] = state.covariance[neuron, neuron].max(prior)
    # Probes repeat their readings every cycle, and the sky's sidelobes stand still: rounding is a bias.
    loss = divide(state.inverse_gain[0].power(), state.reach[()], GAIN) if sizes.built_in else state.loss[()]
    bias = divide((state.converter_noise[()] * loss).fit(POWER) * settings.CONVERTER_BIAS, row_power, POWER)
    state.error_seen[()], state.error_floor[()] = seen, bias


def trust(state: Record, sizes: Sizes) -> None:
    """Store how much of the correction to apply.

    One that is not clearly larger than its own uncertainty would add more error than it removes. Nor does
    size alone earn trust: a filter that cannot fit the hardware piles up a large correction too.
    """
    uncertainty = (state.error_seen[()].max(state.variance[()]) + state.error_floor[()]).fit(POWER)
    onset = (uncertainty * (settings.ONSET + sizes.elements**-0.5)).max(settings.LEAST_NOISE)
    ratio = divide(state.size[()].min(state.credited_size[()]), onset, SHARE)
    state.confidence[()] = ((ratio - 1) * (1 / settings.ONSET_WIDTH)).clip(0.0, 1.0)
