"""From a boresight to the currents that the array is driven with."""

from functools import partial

from edgebf.kernels.compiler.flow import Block, Variable, blocks, loop, when
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import divide, sqrt
from edgebf.kernels.compiler.numbers.sums import ComplexSum
from edgebf.kernels.tracking import network, rule, settings
from edgebf.kernels.tracking.codes import choose_codes
from edgebf.kernels.tracking.null_fields import note_wanted, set_null_fields
from edgebf.kernels.tracking.probes import choose_probes
from edgebf.kernels.tracking.sizes import CURRENT, ERROR, SHARE, Sizes
from edgebf.kernels.tracking.steering import steer

_SQUARE = Signal("", 32.0, long=True)


def complex_ratio(top: Complex, bottom: Complex) -> Complex:
    """top / bottom, for a result of at most 8."""
    power = bottom.power() + 1e-9
    return (top * bottom.conj()).each(lambda part: divide(part, power, ERROR))


def _wanted(state: Record, sizes: Sizes, block: Block) -> Complex:
    """The weights before steering and before the drive limit, from the network's output in `currents`."""
    output, nominal = state.currents[block], state.nominal[block]
    if sizes.direct:
        output = output * state.steer[block].conj() - nominal
    if sizes.built_in and sizes.learns:
        compensated: Complex = (nominal + output).fit(CURRENT) * state.compensation[block]
        return compensated.fit(CURRENT)
    correction = output.fit(CURRENT)
    if sizes.learns:
        state.correction[block] = correction
    if sizes.kalman:
        correction = correction.each(partial(long32.product, factor=state.confidence[()].fit(CURRENT))).fit(
            CURRENT
        )
    wanted: Complex = (nominal + correction).fit(CURRENT)
    return wanted


def _store_limited(state: Record, block: Block, wanted: Complex, limited: Variable[Int]) -> None:
    """Store weights as the currents, cut to the drive limit. If any is cut, set `limited`."""
    limit, state.currents[block] = state.drive_limit[()], wanted
    over = long32.product_pair(wanted.re, wanted.im, wanted.re, wanted.im) > (limit * limit).fit(_SQUARE)
    with when(over.any()):
        state.currents[block] = wanted * divide(limit, sqrt(wanted.power(), ERROR), SHARE).where(over, 1.0)
        limited.set(Int.of(1))


def _note_sent(state: Record, sizes: Sizes, frame: Int) -> None:
    """Keep what was sent for when its measurements come: whole, or less what the network asked for."""
    commanded, total = ComplexSum(sizes.elements), ComplexSum(sizes.elements)
    for block in blocks(sizes.elements):
        sent, nominal = (
            long32.complex_product(state.currents[block], state.steer[block].conj()).fit(CURRENT),
            state.nominal[block],
        )
        state.sent[frame, block] = sent if sizes.replays else sent - nominal - state.correction[block]
        if sizes.direct:
            commanded.add(sent)
            total.add(nominal)
    if sizes.direct:
        totals = (x.total().fit(sizes.field) * state.field_scale[()] for x in (commanded, total))
        state.aimed[frame] = complex_ratio(*(x.fit(ERROR) for x in totals))


def excite(state: Record, sizes: Sizes, count: Int) -> Flag:
    """Store the currents, codes and probes of excitation number `count`; say if the drive limit bit."""
    boresight = [state.boresight[axis] for axis in range(3)]
    if sizes.learns_sky:
        fade = rule.fade_between(boresight, [state.last_boresight[0], state.last_boresight[1]])
        rule.predict(state, sizes, fade, count)
        state.last_boresight[0], state.last_boresight[1] = boresight[:2]
    steer(state, sizes, boresight)
    network.activate(state, sizes, boresight)
    network.output(state, sizes, state.currents)
    limited = Variable(Int.of(0))
    if sizes.null_sensors:
        for block in blocks(sizes.elements):
            _store_limited(state, block, wanted := _wanted(state, sizes, block), limited)
            note_wanted(state, block, wanted)
        for _ in loop(Int.of(settings.NULL_ROUNDS).where(limited.get() > 0, 1)):
            set_null_fields(state, sizes, boresight)
            for block in blocks(sizes.elements):
                _store_limited(state, block, state.currents[block], limited)
    for block in blocks(sizes.elements):
        if not sizes.null_sensors:
            _store_limited(state, block, _wanted(state, sizes, block), limited)
        state.currents[block] = block.trim(long32.complex_product(state.currents[block], state.steer[block]))
    if sizes.chip:
        choose_codes(state, sizes, sizes.chip)
    if sizes.sensors and not sizes.built_in:
        choose_probes(state, sizes, boresight, count)
    if sizes.learns and not sizes.built_in:
        _note_sent(state, sizes, count & sizes.frames - 1)
    return limited.get() > 0
