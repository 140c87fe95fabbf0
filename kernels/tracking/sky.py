"""Sky feedback: far-field sensors that measure the beam itself, wherever the controller asks."""

from functools import partial

from edgebf.kernels.compiler.flow import Block, Variable, blocks, when
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import constant, divide, sqrt
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.tracking import network, rule, settings
from edgebf.kernels.tracking.excitation import complex_ratio
from edgebf.kernels.tracking.innovation import Reading, Rows, measure_noise
from edgebf.kernels.tracking.probes import looks_into_null
from edgebf.kernels.tracking.residual import field
from edgebf.kernels.tracking.screening import (
    exceeds_noise,
    is_frozen,
    is_present,
    is_set_aside,
    squared_move,
    suspect,
)
from edgebf.kernels.tracking.sizes import (
    CURRENT,
    ERROR,
    GAIN,
    MEASUREMENT,
    NULL,
    POWER,
    SHARE,
    SWEEP,
    Sizes,
)
from edgebf.kernels.tracking.steering import Direction, relative_steering, unit


def probe_direction(state: Record, frame: Int, sensor: Int | int) -> Direction:
    return [state.probes[frame, axis, sensor] for axis in range(3)]


def _turn(state: Record, block: Block) -> tuple[Complex, Flag]:
    """How far each weight has turned from the nominal, and whether that is over 45 degrees.

    Such a weight is cancelling a phase error, by which the hardware also turns every step; past 90 degrees
    a plain step would climb. Smaller turns are mostly for coupling, and are left alone.
    """
    nominal = state.nominal[block]
    turn = long32.complex_product((nominal + state.correction[block]).fit(CURRENT), nominal.conj())
    turn = Complex(turn.re + settings.WEAK_ELEMENT, turn.im)
    return turn, turn.re < abs(turn.im)


def expect(state: Record, sizes: Sizes, frame: Int) -> None:
    """Store what the measured excitation radiated, if the network is right.

    That is the nominal weights, plus whatever was sent other than as the network asked: because of the drive
    limit, a chip's rounding, a withheld correction, or learning since then. So none of these winds it up, and
    the other elements are never asked to make up for a dead one, which would raise lobes at the horizon.
    """
    share, state.turned[()] = constant(1, SHARE), 0
    if sizes.replays:
        boresight = probe_direction(state, frame, 0)
        share = (1 - rule.fade_between(boresight, [state.last_boresight[0], state.last_boresight[1]])).fit(
            SHARE
        )
        network.activate(state, sizes, boresight)
        network.output(state, sizes, state.correction, share)
    for block in blocks(sizes.elements):
        sent, nominal = state.sent[frame, block], state.nominal[block]
        shortfall = (sent - nominal - state.correction[block] if sizes.replays else sent).fit(CURRENT)
        state.expected[block] = nominal + shortfall
        turn, turned = _turn(state, block)
        with when(turned.any()):
            state.expected[block] = nominal + shortfall * unit(turn.fit(CURRENT)).where(turned, 1.0).conj()
            state.turned[()] = 1
    if sizes.kalman:
        rule.project(state, sizes, share)


def find_gain(state: Record, sizes: Sizes, frame: Int, measured: Complex) -> Flag:
    """Take the gain common to all measurements from the one along the boresight, if that is credible.

    Its size may not jump, but a lasting change pulls the usual size along and is accepted in the end.
    """
    boresight = probe_direction(state, frame, 0)
    steering = relative_steering(state, sizes, boresight, boresight)
    expected = field(
        state, sizes, steering, lambda at: (state.nominal if sizes.direct else state.expected)[at]
    )
    state.peak_power[()] = expected.power()
    if sizes.direct:
        expected = (expected * state.aimed[frame]).fit(ERROR)
    measured = measured.fit(ERROR)
    power, most = measured.power() + settings.LEAST_NOISE, settings.WEAKEST_GAIN**-2
    loss, usual = divide(expected.power(), power, GAIN), state.loss[()]
    credible: Flag = (loss < usual * settings.GAIN_JUMP) & (loss * settings.GAIN_JUMP > usual) & (loss < most)
    # A direct form that points elsewhere shows nothing of the gain, and must learn all the same.
    aimed: Flag = state.aimed[frame].power() > 0.1 if sizes.direct else Int.of(1) > 0
    with when(aimed):
        following = loss.min(usual * settings.GAIN_FOLLOWING).max(usual * (1 / settings.GAIN_FOLLOWING))
        state.loss[()] = following.clip(1 / 64, most)
    with when(aimed & credible):
        state.least_loss[()] = state.loss[()].min(state.least_loss[()] * (1 + 2**-13))
        state.inverse_gain[0] = (expected * measured.conj()).each(lambda part: divide(part, power, GAIN))
    return credible | ~aimed


def repeat_matches(state: Record, sizes: Sizes, measurements: View) -> Flag:
    """Measure the noise from the second probe, which looked along the boresight again, if it came.

    The first sensor never looks elsewhere, so only this can show that it is broken.
    """
    matched, again = Variable(Int.of(1)), measurements[1]
    with when(is_present(again)):
        difference = (again.fit(MEASUREMENT) - measurements[0].fit(MEASUREMENT)).fit(ERROR).power()
        peak_power = divide(state.peak_power[()], state.inverse_gain[0].power(), POWER)
        matched.set((difference < (peak_power * settings.REPEAT_MISMATCH).fit(POWER)).to_int())
        stuck = is_set_aside(state, sizes, 1)  # two that are stuck alike would show no noise at all
        if sizes.screens:
            move = squared_move(state, 0, measurements[0])
            apart = exceeds_noise(state, difference) | is_frozen(state, move) & (difference > 0)
            suspect(state, sizes, 0, (2 * apart.to_int() - 1) * settings.SET_ASIDE)
            stuck |= apart & ~exceeds_noise(state, move)  # a real rise in the noise would show in this too
        with when(~stuck):
            measure_noise(state, difference, peak_power)
    return matched.get() > 0


def _strays(state: Record, reading: Reading) -> Int:
    """What a reading adds to its sensor's suspicion. The sky is mostly dark, so small moves show nothing."""
    strayed = reading.error > reading.move * settings.SKY_STRAY + reading.floor
    followed = reading.move > reading.floor * 2
    return Int.of(1).where(strayed | is_frozen(state, reading.move), -followed.to_int())


def rows(state: Record, sizes: Sizes, count: Int, repeated: Flag) -> Rows:
    """The probes of one excitation, after the first: by the beam, on the horizon, over the sky, in nulls."""
    frame, size = count & sizes.frames - 1, sizes.group_size
    boresight = probe_direction(state, frame, 0)
    inverse_peak = divide(constant(1, SHARE), state.peak_power[()] + 1 / 256, GAIN)
    # Where coupling dims the beam itself, dividing by its gain raises the loop's gain everywhere else.
    dimming = divide(state.least_loss[()], state.loss[()], SHARE).clip(settings.LEAST_DIMMING, 1.0)

    def group(sensor: Int) -> Int:
        usual = (sensor > size).to_int() + (sensor > 2 * size).to_int() if size else Int.of(SWEEP)
        return usual.where(~looks_into_null(sizes, sensor, count), NULL) if sizes.null_sensors else usual

    return Rows(
        first=0 if sizes.direct else 1 + repeated.to_int(),
        group=group,
        row=lambda sensor: relative_steering(state, sizes, probe_direction(state, frame, sensor), boresight),
        inverse_gain=lambda _: state.inverse_gain[0],
        # The gain's own noise is in the error too, as far as the probe is in the beam.
        noise_factor=lambda predicted: (1 + predicted.power().fit(POWER) * inverse_peak).fit(POWER),
        most_step=(state.most_step[()] * dimming).fit(SHARE) if sizes.kalman else state.most_step[()],
        uniform=sizes.pattern == "isotropic",
        strays=partial(_strays, state),
    )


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
        total.add(radiated * divide(sent - nominal, sent.max(nominal * 0.4 + 1e-3), CURRENT))
        cut.add(radiated * (wanted - sent).fit(CURRENT))
    error, relief = ((x.total().fit(sizes.field) * state.field_scale[()]).fit(SHARE) for x in (total, cut))
    highest = settings.LEVEL_BAND[1] - (relief * settings.LEVEL_RELIEF).min(settings.MOST_RELIEF)
    outside: Real = error - error.max(settings.LEVEL_BAND[0]).min(highest)
    return outside


def constrain(state: Record, sizes: Sizes, repeated: Flag) -> None:
    """Turn the gradient into a step of the network's output, and hold the beam's level.

    Measurements say nothing of the level, since the common gain is divided out. So the step is kept from
    changing it, and now and then it is moved towards open loop's. The direct form's output is steered.
    """
    if not sizes.direct:
        drift, level = ComplexSum(sizes.elements), ComplexSum(sizes.elements)
        for block in blocks(sizes.elements):
            drift.add(state.gradient[block])
            level.add(state.nominal[block])
        share = complex_ratio(
            *((x.total().fit(sizes.field) * state.field_scale[()]).fit(ERROR) for x in (drift, level))
        )
        for block in blocks(sizes.elements):
            long32.add_product(state.gradient, block, state.nominal[block], -share)
    with when(state.turned[()] > 0):
        for block in blocks(sizes.elements):
            turn, turned = _turn(state, block)
            state.gradient[block] *= unit(turn.fit(CURRENT)).where(turned, 1.0)
    if sizes.direct:
        for block in blocks(sizes.elements):
            state.gradient[block] *= state.steer[block]
        return
    with when(repeated):
        step = (_level_error(state, sizes) * -settings.LEVEL_STEP).fit(SHARE)
        for block in blocks(sizes.elements):
            long32.add_product(state.gradient, block, state.nominal[block] + state.correction[block], step)
