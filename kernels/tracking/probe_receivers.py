"""What is known of each built-in probe's receiver: its gain, its noise, and whether it is broken."""

from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import complex_ratio, divide, from_int
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.noise import exceeds_noise, measure_noise
from edgebf.kernels.tracking.screening import is_present, is_set_aside, squared_move, suspect
from edgebf.kernels.tracking.sizes import ERROR, GAIN, MEASUREMENT, POWER, SHARE, SWEEP, Sizes
from edgebf.kernels.tracking.update import Reading, Update


def _is_named(state: Record, probe: Int) -> Flag:
    flag: Flag = state.probe_failed_since[probe] > 0
    return flag


def restart(state: Record, sizes: Sizes) -> None:
    """Find each probe's gain again, as at switch-on. What is known of the channels stays, and is flown."""
    state.credible[()], state.repeats[()], state.failure_rate[()], state.sent_frames[()] = 0, 1, 1.0, 0
    for probe in loop(sizes.sensors):
        state.mean_product[probe] = state.gain_trend[probe] = 0j
        state.reading_power[probe] = state.predicted_power[probe] = 0.0
        state.last_readings[probe] = complex(MEASUREMENT.limit)


def check_repeat(update: Update) -> None:
    """Measure the noise from a slot that sent what the last did, and suspect a probe whose reading moved."""
    state, sizes, measurements = update.state, update.sizes, update.measurements
    difference, power = Sum(sizes.sensors), Sum(sizes.sensors)
    pairs, steady = Variable(Int.of(0)), Variable(Int.of(1))
    for probe in loop(sizes.sensors):
        with when(is_present(measurements[probe]) & is_present(state.last_readings[probe])):
            move, usual = squared_move(state, probe, measurements[probe]), state.reading_power[probe]
            with when(~is_set_aside(state, probe)):
                difference.add(move)
                power.add(usual)
                pairs.set(pairs.get() + 1)
            with when(move > usual * settings.REPEAT_MISMATCH):
                suspect(state, sizes, probe, exceeds_noise(state, move).to_int() * settings.UNSTEADY)
                steady.set(Int.of(0))
    # Under a wrong delay every probe is set aside. It must still count against feedback not yet credible.
    update.matched.set(steady.get().max(state.credible[()]))
    with when(pairs.get() > 0):
        count = from_int(pairs.get(), sizes.sensors).fit(GAIN)
        means = (divide(total.total(), count, POWER) for total in (difference, power))
        update.matched.set(measure_noise(state, *means).to_int())


def _gain_jumped(update: Update, reading: Reading) -> Flag:
    """Whether the gain that the last reading had explains this one, and the probe's usual gain does not."""
    state, probe = update.state, reading.sensor
    now, before = (
        (raw[probe].fit(MEASUREMENT) * state.inverse_gain[probe]).fit(ERROR)
        for raw in (update.measurements, state.last_readings)
    )
    # The error at the last reading's gain is p - y p_last / y_last. Both sides are multiplied by y_last.
    left = (reading.predicted * before - now * state.last_predicted[probe]).fit(ERROR).power().fit(POWER)
    excess = (reading.error - reading.noise * settings.STRAY_NOISE).fit(POWER) * before.power().fit(POWER)
    jumped: Flag = excess > left * settings.GAIN_STRAY
    return jumped & ~_is_named(state, probe)


def suspicion(update: Update, reading: Reading) -> Int:
    """What a reading adds to its probe's suspicion. A slot that should read as the last did adds nothing."""
    floor = (reading.noise * settings.STRAY_NOISE).fit(POWER)
    strayed = Variable(Int.of(0))
    with when(reading.error > floor):
        strayed.set(((reading.error > reading.move + floor) | _gain_jumped(update, reading)).to_int())
    expected_move = (reading.predicted - update.state.last_predicted[reading.sensor]).fit(ERROR).power()
    still = reading.move < reading.noise * settings.MOVE_NOISE
    rise = Int.of(settings.SET_ASIDE).where(still & (expected_move * settings.STUCK_ERROR > reading.error), 1)
    return rise.where(strayed.get() > 0, -settings.FOLLOWING).where(expected_move > floor, 0)


def name_broken(state: Record, sizes: Sizes, count: Int) -> Flag:
    """Name a probe that is found to be broken, until it is taken back. Say if each is named or cleared."""
    undecided = Variable(Int.of(0))
    for probe in loop(sizes.sensors):
        since = state.probe_failed_since[probe]
        state.probe_failed_since[probe] = since.where(is_set_aside(state, probe), 0)
        with when(since.equals(0) & (state.suspicion[probe] >= settings.BROKEN)):
            state.probe_failed_since[probe], state.suspicion[probe] = count.max(0) + 1, settings.PROBATION
            state.typical[SWEEP] = 0.0  # it rose for the probe's errors, not the array's
        undecided.set(undecided.get() | state.suspicion[probe].where(since.equals(0), 0))
    return undecided.get().equals(0)


def _averaged(mean: Real, sample: Real) -> Real:
    """A running mean with one more sample. Both have the range of a power, and so has the result."""
    rate = 1 / settings.PROBE_WINDOW
    return (mean + (sample.fit(POWER) - mean) * rate).within(POWER.limit * (1 - 2.0**-31)).fit(POWER)


def _follow_gain(state: Record, probe: Int, predicted: Complex, reading: Complex) -> None:
    """Fit a probe's own gain to its last few readings, and carry it on at the rate at which it changes."""
    before = state.inverse_gain[probe]
    match, power = state.mean_product[probe], state.reading_power[probe]
    match = match.each(_averaged, predicted * reading.conj())
    power = _averaged(power, reading.power()).max(settings.LEAST_NOISE)
    state.predicted_power[probe] = _averaged(state.predicted_power[probe], predicted.power())
    # Only the power that the predictions explain counts. All of it would make this gain too small, then the
    # channels' gains, and so on until both were zero. A named probe's may vanish, which silences its noise.
    predicted_power = state.predicted_power[probe].max(settings.LEAST_NOISE)
    explained = divide(match.power().fit(POWER), predicted_power, POWER).max(power * settings.LEAST_EXPLAINED)
    divisor = power.where(_is_named(state, probe), explained).fit(POWER)
    fitted = match.each(lambda part: divide(part, divisor, GAIN))
    change = complex_ratio(fitted - before, before, SHARE).clip(settings.MOST_PROBE_CHANGE)
    settled = state.credible[()].equals(1) & (state.suspicion[probe] < settings.PROBATION // 2)
    trend = state.gain_trend[probe].each(long32.short) + change.each(long32.short) * settings.PROBE_TREND_STEP
    trend = trend.where(settled, 0j)
    state.gain_trend[probe] = trend = trend.clip(settings.MOST_PROBE_TREND).fit(SHARE)
    state.mean_product[probe], state.reading_power[probe], state.inverse_gain[probe] = match, power, fitted
    for carried in (state.mean_product, state.inverse_gain):
        long32.add_product(carried, probe, carried[probe], trend)


def observe(update: Update, probe: Int, predicted: Complex, inlier: Flag) -> None:
    """Take in what a probe should have read, and whether it nearly did."""
    state = update.state
    state.last_predicted[probe] = predicted
    # Until the feedback is credible, or a broken probe is back, its gain may be anything.
    with when(inlier | ~update.credible | _is_named(state, probe)):
        _follow_gain(state, probe, predicted, update.measurements[probe])
    with when(inlier):
        state.loss[()] = state.inverse_gain[probe].power()
