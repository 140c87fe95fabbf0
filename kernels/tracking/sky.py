"""Sky feedback: far-field sensors that measure the beam itself, wherever the controller asks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from edgebf.kernels.compiler.flow import Block, blocks, when
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import complex_ratio, constant, divide, from_int, sqrt
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.tracking import network, rule, settings
from edgebf.kernels.tracking.innovations import KalmanSteps
from edgebf.kernels.tracking.noise import exceeds_noise, measure_noise
from edgebf.kernels.tracking.probes import probe_direction, probe_group
from edgebf.kernels.tracking.residual import GridResidual, Row, SkyResidual, as_field, field
from edgebf.kernels.tracking.screening import is_frozen, is_present, is_set_aside, squared_move, suspect
from edgebf.kernels.tracking.sizes import CURRENT, ERROR, GAIN, MEASUREMENT, POWER, SHARE, Sizes
from edgebf.kernels.tracking.steering import Direction, relative_steering, unit
from edgebf.kernels.tracking.update import MeasurementModel, Reading, Update


def learn(update: Update) -> None:
    """The Kalman rule's measurement update."""
    state, sizes, share = update.state, update.sizes, constant(1, SHARE)
    if sizes.replays:
        boresight = probe_direction(state, update.frame, 0)
        share = (1 - rule.fade_since(state, boresight)).fit(SHARE)
        network.output(state, sizes, boresight, state.correction, share)
    expect(state, sizes, lambda at: state.sent[update.frame, at] - state.nominal[at] - state.correction[at])
    rule.project(state, sizes, share)
    peak = boresight_field(update, lambda block: state.expected[block])
    with with_gain(update, find_gain(state, peak, update.measurements[0])):
        # Where coupling dims the beam itself, dividing by its gain raises the loop's gain everywhere else.
        state.least_loss[()] = state.loss[()].min(state.least_loss[()] * (1 + settings.LEAST_LOSS_RISE))
        dimming = divide(state.least_loss[()], state.loss[()], SHARE).clip(settings.LEAST_DIMMING, 1.0)
        model = measurement_model(update, state.emphasis)
        steps = KalmanSteps(state, sizes, (dimming * settings.MOST_STEP).fit(SHARE), model.residual)
        update.find_step(model, steps.step)
        information = steps.finish()
        count_first_sensor(update)
        with learning(update):
            constrain(update)
            rule.correct(state, sizes, information)
            with when(update.credible):
                rule.detect_change(state, sizes, rule.correction_power(state, sizes))


def _turn(state: Record, block: Block) -> tuple[Complex, Flag]:
    """How far each weight has turned from the nominal, and whether that is over 45 degrees.

    Such a weight is cancelling a phase error, by which the hardware also turns every step; past 90 degrees
    a plain step would climb. Smaller turns are mostly for coupling, and are left alone.
    """
    nominal = state.nominal[block]
    turn = long32.complex_product((nominal + state.correction[block]).fit(CURRENT), nominal.conj())
    turn = Complex(turn.re + settings.WEAK_ELEMENT, turn.im)
    return turn, turn.re < abs(turn.im)


def expect(state: Record, sizes: Sizes, shortfall: Row) -> None:
    """Store what the measured excitation radiated, if the network is right: nominal + shortfall.

    The shortfall is what was sent less what the network asks for. It comes of the drive limit, a chip's
    rounding, a withheld correction, or learning since then. So none of these winds the network up, and the
    other elements are never asked to make up for a dead one, which would raise lobes at the horizon.
    """
    state.turned[()] = 0
    for block in blocks(sizes.elements):
        nominal, short = state.nominal[block], shortfall(block).fit(CURRENT)
        state.expected[block] = nominal + short
        turn, turned = _turn(state, block)
        with when(turned.any()):
            state.expected[block] = nominal + short * unit(turn.fit(CURRENT)).where(turned, 1.0).conj()
            state.turned[()] = 1


def boresight_field(update: Update, weights: Row) -> Complex:
    """What the first sensor should read of these weights. Its power is stored."""
    state, boresight = update.state, probe_direction(update.state, update.frame, 0)
    peak = field(state, update.sizes, relative_steering(state, update.sizes, boresight, boresight), weights)
    state.peak_power[()] = peak.power()
    return peak


def find_gain(state: Record, expected: Complex, measured: Complex) -> Flag:
    """Take the gain common to all measurements from the one along the boresight, unless that is wild.

    Its size may not jump, but a lasting change pulls the usual size along and is accepted in the end.
    """
    measured, (least, most) = measured.fit(ERROR), settings.LOSS_RANGE
    power = measured.power() + settings.LEAST_NOISE
    loss, usual = divide(expected.power(), power, GAIN), state.loss[()]
    steady: Flag = (loss < usual * settings.LOSS_JUMP) & (loss * settings.LOSS_JUMP > usual) & (loss < most)
    following = loss.min(usual * settings.LOSS_FOLLOWING).max(usual * (1 / settings.LOSS_FOLLOWING))
    state.loss[()] = following.clip(least, most)
    with when(steady):
        state.inverse_gain[0] = (expected * measured.conj()).each(lambda part: divide(part, power, GAIN))
    return steady


@contextmanager
def with_gain(update: Update, found: Flag) -> Iterator[None]:
    """Check any repeat, and run the block if the common gain was found and its sensor is sound."""
    update.wild.set((~found).to_int())
    with when(found):
        with when(update.repeated & is_present(update.measurements[1])):
            _check_repeat(update)
        with when(~is_set_aside(update.state, 0)):
            yield


def _check_repeat(update: Update) -> None:
    """Measure the noise from the second sensor, which looked along the boresight again.

    The first sensor never looks elsewhere, so only this can show that it is broken.
    """
    state, first, again = update.state, update.measurements[0], update.measurements[1]
    difference = (again.fit(MEASUREMENT) - first.fit(MEASUREMENT)).fit(ERROR).power()
    peak_power = divide(state.peak_power[()], state.inverse_gain[0].power(), POWER)
    update.matched.set((difference < (peak_power * settings.REPEAT_MISMATCH).fit(POWER)).to_int())
    move = squared_move(state, 0, first)
    apart = exceeds_noise(state, difference) | is_frozen(state, move) & (difference > 0)
    suspect(state, update.sizes, 0, (2 * apart.to_int() - 1) * settings.SET_ASIDE)
    # Two that are stuck alike would show no noise at all. A real rise in the noise shows in the move too.
    with when(~(is_set_aside(state, 1) | apart & ~exceeds_noise(state, move))):
        measure_noise(state, difference, peak_power)


def _suspicion(state: Record, reading: Reading) -> Int:
    """What a reading adds to its sensor's suspicion. The sky is mostly dark, so small moves show nothing."""
    strayed = reading.error > reading.move * settings.SKY_STRAY + reading.noise * settings.STRAY_NOISE
    followed = reading.move > reading.noise * settings.MOVE_NOISE
    return Int.of(1).where(strayed | is_frozen(state, reading.move), -followed.to_int())


def measurement_model(update: Update, emphasis: View | None = None) -> MeasurementModel:
    """The sensors after those on the boresight: by the beam, on the horizon, over the sky, in nulls."""
    state, sizes, frame = update.state, update.sizes, update.frame
    boresight = probe_direction(state, frame, 0)
    inverse_peak = divide(constant(1, SHARE), state.peak_power[()] + settings.LEAST_PEAK, GAIN)

    def row(sensor: Int) -> Row:
        return relative_steering(state, sizes, probe_direction(state, frame, sensor), boresight)

    def offset(sensor: Int) -> Direction:
        return [
            there - here for there, here in zip(probe_direction(state, frame, sensor), boresight, strict=True)
        ]

    on_grid = GridResidual.run_length(sizes)
    return MeasurementModel(
        first=1 + update.repeated.to_int(),
        group=partial(probe_group, sizes, update.count),
        residual=GridResidual(state, sizes, offset, emphasis)
        if on_grid
        else SkyResidual(state, sizes, row, emphasis),
        inverse_gain=lambda _: state.inverse_gain[0],
        # The gain's own noise is in the error too, as far as the probe is in the beam.
        noise_factor=lambda predicted: (1 + predicted.power().fit(POWER) * inverse_peak).fit(POWER),
        suspicion=partial(_suspicion, state),
    )


def count_first_sensor(update: Update) -> None:
    """It counts as used only if another sensor had a use for its gain."""
    paired = update.repeated & is_present(update.measurements[1]) & ~is_set_aside(update.state, 1)
    update.used.set(update.used.get() + (paired | (update.used.get() + update.wild.get() > 0)).to_int())


@contextmanager
def learning(update: Update) -> Iterator[None]:
    """Run the block for a valid update: from the start until a repeat fails, and while they are credible."""
    repeats = update.state.repeats[()]
    failures = update.state.failure_rate[()] * from_int(repeats, 64)  # the count starts at 1
    with when(update.valid & (update.credible | (failures < 1.5) & (repeats < settings.TRIAL))):
        yield
        update.learnt.set(Int.of(1))


def _level_error(state: Record, sizes: Sizes) -> Real:
    """By what share the field towards the satellite lies outside a band about open loop's.

    An element that needs the weight w to radiate its nominal t would give t^2 / w in open loop. One that
    the drive limit cuts, such as a dead one, counts for that much less.
    """
    total, cut, limit = Sum(sizes.elements), Sum(sizes.elements), state.drive_limit[()]
    for block in blocks(sizes.elements):
        nominal = sqrt(state.nominal[block].power(), CURRENT)
        wanted = sqrt((state.nominal[block] + state.correction[block]).fit(CURRENT).power(), CURRENT)
        sent = wanted.min(limit).fit(CURRENT)
        radiated = (nominal - (wanted - sent)).max(0.0).fit(CURRENT)
        total.add(radiated * divide(sent - nominal, sent.max(nominal * settings.LEAST_DRIVE + 1e-3), CURRENT))
        cut.add(radiated * (wanted - sent).fit(CURRENT))
    error, relief = ((x.total().fit(sizes.field) * state.field_scale[()]).fit(SHARE) for x in (total, cut))
    highest = settings.LEVEL_BAND[1] - (relief * settings.LEVEL_RELIEF).min(settings.MOST_RELIEF)
    outside: Real = error - error.max(settings.LEVEL_BAND[0]).min(highest)
    return outside


def turn_gradient(state: Record, sizes: Sizes) -> None:
    """Turn the gradient with each weight that has turned, so that the hardware turns it back."""
    with when(state.turned[()] > 0):
        for block in blocks(sizes.elements):
            turn, turned = _turn(state, block)
            state.gradient[block] *= unit(turn.fit(CURRENT)).where(turned, 1.0)


def constrain(update: Update) -> None:
    """Turn the gradient into a step of the correction, and hold the beam's level.

    Measurements say nothing of the level, since the common gain is divided out. So the step is kept from
    changing it, and at each repeat it is moved towards open loop's.
    """
    state, sizes = update.state, update.sizes
    drift, level = ComplexSum(sizes.elements), ComplexSum(sizes.elements)
    for block in blocks(sizes.elements):
        drift.add(state.gradient[block])
        level.add(state.nominal[block])
    share = complex_ratio(as_field(state, sizes, drift), as_field(state, sizes, level), ERROR)
    for block in blocks(sizes.elements):
        long32.add_product(state.gradient, block, state.nominal[block], -share)
    turn_gradient(state, sizes)
    with when(update.repeated):
        step = (_level_error(state, sizes) * -settings.LEVEL_STEP).fit(SHARE)
        for block in blocks(sizes.elements):
            long32.add_product(state.gradient, block, state.nominal[block] + state.correction[block], step)
