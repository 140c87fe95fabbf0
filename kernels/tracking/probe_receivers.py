"""What is known of each built-in probe's receiver: its gain, its noise, and whether it is broken."""

from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import divide, from_int
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.innovation import Reading, measure_noise
from edgebf.kernels.tracking.screening import exceeds_noise, is_present, is_set_aside, squared_move, suspect
from edgebf.kernels.tracking.sizes import ERROR, GAIN, MEASUREMENT, POWER, SHARE, Sizes


def _is_named(state: Record, probe: Int) -> Flag:
    flag: Flag = state.probe_failed_since[probe] > 0
    return flag


def repeat_matches(state: Record, sizes: Sizes, measurements: View) -> Flag:
    """Measure the noise from a slot that sent what the last did, and suspect a probe whose reading moved."""
    difference, power = Sum(sizes.sensors), Sum(sizes.sensors)
    pairs, steady = Variable(Int.of(0)), Variable(Int.of(1))
    for probe in loop(sizes.sensors):
        with when(is_present(measurements[probe]) & is_present(state.last_readings[probe])):
            move, usual = squared_move(state, probe, measurements[probe]), state.heard_power[probe]
            with when(~is_set_aside(state, sizes, probe)):
                difference.add(move)
                power.add(usual)
                pairs.set(pairs.get() + 1)
            with when(move > usual * settings.REPEAT_MISMATCH):
                suspect(state, sizes, probe, exceeds_noise(state, move).to_int() * settings.UNSTEADY)
                steady.set(Int.of(0))
    # Under a wrong delay every probe is set aside. It must still count against feedback that is unproved.
    matched = Variable(steady.get().max(state.believed[()]))
    with when(pairs.get() > 0):
        count = from_int(pairs.get(), sizes.sensors).fit(GAIN)
        means = (divide(total.total(), count, POWER) for total in (difference, power))
        matched.set(measure_noise(state, *means).to_int())
    return matched.get() > 0


def _gain_jumped(state: Record, measurements: View, reading: Reading) -> Flag:
    """Whether the gain that the last reading had explains this one, and the probe's usual gain does not."""
    probe = reading.sensor
    now, before = (
        (raw[probe].fit(MEASUREMENT) * state.inverse_gain[probe]).fit(ERROR)
        for raw in (measurements, state.last_readings)
    )
    # The error at the last reading's gain is p - y p_last / y_last. Both sides are multiplied by y_last.
    left = (reading.predicted * before - now * state.last_predicted[probe]).fit(ERROR).power().fit(POWER)
    excess = (reading.error - reading.floor).fit(POWER) * before.power().fit(POWER)
    jumped: Flag = excess > left * settings.GAIN_STRAY
    return jumped & ~_is_named(state, probe)


def strays(state: Record, measurements: View, reading: Reading) -> Int:
    """What a reading adds to its probe's suspicion. A slot that should read as the last did adds nothing."""
    strayed = (reading.error > reading.move + reading.floor) | _gain_jumped(state, measurements, reading)
    expected_move = (reading.predicted - state.last_predicted[reading.sensor]).fit(ERROR).power()
    stuck = (reading.move < reading.floor * 2) & (expected_move * 4 > reading.error)
    rise = Int.of(settings.SET_ASIDE).where(stuck, 1)
    return rise.where(strayed, -settings.FOLLOWING).where(expected_move > reading.floor, 0)


def name_broken(state: Record, sizes: Sizes, count: Int) -> Flag:
    """Name a probe that is found to be broken, until it is taken back. Say if each is named or cleared."""
    undecided = Variable(Int.of(0))
    for probe in loop(sizes.sensors):
        since = state.probe_failed_since[probe]
        state.probe_failed_since[probe] = since.where(is_set_aside(state, sizes, probe), 0)
        with when(since.equals(0) & (state.suspicion[probe] >= settings.BROKEN)):
            state.probe_failed_since[probe], state.suspicion[probe] = count.max(0) + 1, settings.PROBATION
        undecided.set(undecided.get() | state.suspicion[probe].where(since.equals(0), 0))
    return undecided.get().equals(0)


def _follow_gain(state: Record, probe: Int, predicted: Complex, reading: Complex) -> None:
    """Fit a probe's own gain to its last few readings, and carry it on at the rate at which it changes."""
    rate, before = 1 / settings.PROBE_MEMORY, state.inverse_gain[probe]
    match = (
        state.heard_match[probe] + (predicted * reading.conj() - state.heard_match[probe]).fit(ERROR) * rate
    )
    power = state.heard_power[probe] + (reading.power() - state.heard_power[probe]).fit(POWER) * rate
    power, match = power.max(settings.LEAST_NOISE).fit(POWER), match.fit(ERROR)
    state.predicted_power[probe] += (predicted.power() - state.predicted_power[probe]).fit(POWER) * rate
    # Only the power that the predictions explain counts. All of it would make this gain too small, then the
    # channels' gains, and so on until both were zero. A named probe's may vanish, which silences its noise.
    predicted_power = state.predicted_power[probe].max(settings.LEAST_NOISE)
    explained = divide(match.power().fit(POWER), predicted_power, POWER).max(power * settings.LEAST_EXPLAINED)
    divisor = power.where(_is_named(state, probe), explained).fit(POWER)
    fitted = match.each(lambda part: divide(part, divisor, GAIN))
    size = before.power() + 1e-6
    change = ((fitted - before) * before.conj()).each(
        lambda part: divide(part, size, SHARE).clip(-0.02, 0.02)
    )
    settled = state.believed[()].equals(1) & (state.suspicion[probe] < settings.PROBATION // 2)
    trend = (state.gain_trend[probe] + change * settings.PROBE_TREND_STEP).where(settled, 0j)
    state.gain_trend[probe] = trend = trend.each(lambda part: part.clip(-0.1, 0.1)).fit(SHARE)
    state.heard_match[probe], state.heard_power[probe] = match + match * trend, power
    state.inverse_gain[probe] = fitted + fitted * trend


def heard(state: Record, measurements: View, probe: Int, predicted: Complex, met: Flag) -> None:
    """Take in what a probe should have read, and whether it nearly did."""
    state.last_predicted[probe] = predicted
    # Until the feedback is believed, or a broken probe is back, its gain may be anything.
    with when(met | state.believed[()].equals(0) | _is_named(state, probe)):
        _follow_gain(state, probe, predicted, measurements[probe].fit(MEASUREMENT).fit(ERROR))
    with when(met):
        state.loss[()] = state.inverse_gain[probe].power()
