"""From a boresight to the currents that the array is driven with."""

from functools import partial

from edgebf.kernels.compiler.flow import Block, Variable, blocks, loop, when
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import sqrt, word_ratio
from edgebf.kernels.tracking import network, rule, settings
from edgebf.kernels.tracking.codes import choose_codes
from edgebf.kernels.tracking.null_fields import note_wanted, set_null_fields
from edgebf.kernels.tracking.probes import choose_probes
from edgebf.kernels.tracking.residual import Row
from edgebf.kernels.tracking.sizes import CURRENT, STEERING, Sizes
from edgebf.kernels.tracking.steering import steer

_SQUARE, _MAGNITUDE = Signal("", 32.0, long=True), Signal("", 8.0)


def _store_limited(
    state: Record, block: Block, wanted: Complex, limited: Variable[Int], limit: View | None = None
) -> None:
    """Store weights as the currents, cut to the drive limit. If any is cut, set `limited`."""
    most, state.currents[block] = (limit or state.drive_limit)[()], wanted
    over = long32.product_pair(wanted.re, wanted.im, wanted.re, wanted.im) > (most * most).fit(_SQUARE)
    with when(over.any()):
        share = word_ratio(most, sqrt(wanted.power(), _MAGNITUDE), STEERING).where(over, 1.0)
        state.currents[block] = wanted * share.fit(STEERING)
        limited.set(Int.of(1))


def send(state: Record, sizes: Sizes, count: Int, wanted: Row) -> Flag:
    """Limit, steer and round the wanted weights, and choose the probes. Say if the drive limit cut any."""
    boresight, limited = [state.boresight[axis] for axis in range(3)], Variable(Int.of(0))
    if sizes.null_sensors:
        for block in blocks(sizes.elements):
            _store_limited(state, block, weights := wanted(block), limited)
            note_wanted(state, block, weights)
        for _ in loop(Int.of(settings.NULL_ROUNDS).where(limited.get() > 0, 1)):
            set_null_fields(state, sizes, boresight)
            for block in blocks(sizes.elements):
                _store_limited(state, block, state.currents[block], limited)
    for block in blocks(sizes.elements):
        if sizes.envelope:  # the limit is on the beam's shape, and temperature changes the drive behind it
            tuned = (wanted(block) * state.band_gains[block]).fit(CURRENT)
            _store_limited(state, block, tuned, limited, state.weight_limit)
            _store_limited(
                state, block, (state.currents[block] * state.thermal_gains[block]).fit(CURRENT), limited
            )
        elif not sizes.null_sensors:
            _store_limited(state, block, wanted(block), limited)
        if not sizes.chip:
            steered = long32.complex_product(state.currents[block], state.steer[block])
            state.currents[block] = block.trim(steered)
    if sizes.chip:
        choose_codes(state, sizes, sizes.chip)
    if sizes.sensors and not sizes.built_in:
        choose_probes(state, sizes, boresight, count)
    return limited.get() > 0


def sent_weights(state: Record, block: Block) -> Complex:
    """The stored currents with their steering taken off."""
    return long32.complex_product(state.currents[block], state.steer[block].conj()).fit(CURRENT)


def _wanted(state: Record, sizes: Sizes, block: Block) -> Complex:
    """The weights before steering and before the drive limit, from the network's output in `currents`."""
    correction = state.currents[block]
    if sizes.learns_sky:
        state.correction[block], confidence = correction, state.confidence[()].fit(CURRENT)
        correction = correction.each(partial(long32.product, factor=confidence)).fit(CURRENT)
    nominal = state.nominal[block]
    if sizes.fed:
        nominal = long32.complex_product(nominal, state.feeds[network.present_hand(state, sizes), block]).fit(
            CURRENT
        )
    wanted: Complex = (nominal + correction).fit(CURRENT)
    return (wanted * state.compensation[block]).fit(CURRENT) if sizes.built_in and sizes.learns else wanted


def excite(state: Record, sizes: Sizes, count: Int) -> Flag:
    """Store the currents, codes and probes of excitation number `count`. Say if the drive limit cut any."""
    boresight = [state.boresight[axis] for axis in range(3)]
    if sizes.learns_sky:
        rule.predict(state, sizes, boresight, count)
    steer(state, sizes, boresight)
    network.output(state, sizes, boresight, state.currents)
    limited = send(state, sizes, count, partial(_wanted, state, sizes))
    for block in blocks(sizes.elements) if sizes.learns_sky else ():
        state.sent[count & sizes.frames - 1, block] = sent_weights(state, block)
    return limited
