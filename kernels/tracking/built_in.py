"""Built-in feedback: fixed probes, or a calibration line, that hear a short test excitation.

They cannot see the far field, and need not. Coupling is constant and lives in the network; what drifts is one
complex gain h for each channel. A probe reads its baseline times the test currents times h, so h is found
with no knowledge of the probes' paths. The rule's local correction holds 1 - h.
"""

from functools import partial

from edgebf.kernels.compiler.flow import Block, blocks, when
from edgebf.kernels.compiler.gather import gather
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, scratch
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant, divide, from_int, word_ratio
from edgebf.kernels.compiler.numbers.sums import ComplexSum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.tracking import probe_receivers, rule, settings
from edgebf.kernels.tracking.chip_states import nearest_state
from edgebf.kernels.tracking.innovations import KalmanSteps
from edgebf.kernels.tracking.noise import repeats, scrambled
from edgebf.kernels.tracking.residual import ProbeResidual
from edgebf.kernels.tracking.sizes import CURRENT, DRIFT, POWER, SHARE, STEERING, STEP, SWEEP, Sizes
from edgebf.kernels.tracking.update import MeasurementModel, Update

_SMALL_DRIFT = Signal.covering("", settings.TYPICAL_DRIFT)
_SHORT_CYCLE_BITS = 6  # a cycle of so few slots is too quick for a probe's gain to follow
_MOST_COMPENSATION = 1.25 * settings.FAILED_POWER**-0.5  # with room for the coarsest word's rounding
_COMMON_STEP = Signal.covering("", settings.TYPICAL_DRIFT * settings.COMMON_STEP, long=True)


def cycle_bits(elements: int) -> int:
    """A cycle of 2**bits test excitations measures every channel once."""
    return max(elements - 1, 1).bit_length()


def slot_quarters(index: Int, elements: Int, bits: int) -> Int:
    """Some elements' quarter turns in test excitation `index`: a Hadamard row under fixed turns.

    The rows are orthogonal, and lie on every chip's grid. The turns scatter what they radiate over the sky.
    Their order is shuffled, so that half a cycle does not confuse two channels.

    A probe's gain that is periodic in the cycle reads like a pattern of drift. Over a long cycle the gain is
    followed, with overshoot, and that pattern would grow. So each long cycle has another order.
    """
    mask, cycle = (1 << bits) - 1, index >> bits
    for factor in (0x2D5, 0x9A3):  # an odd product and a shifted xor each reorder the rows and lose none
        index = (index * factor) & mask
        index = index ^ (index >> (bits + 1) // 2)
        if bits > _SHORT_CYCLE_BITS and factor == 0x2D5:
            index = index + (cycle & mask) * 0x4D
    parity = index & elements
    for shift in (shift for shift in (8, 4, 2, 1) if shift < bits):
        parity = parity ^ (parity >> shift)
    return ((scrambled(elements + 1) >> 7) ^ (parity << 1)) & 3


def quarter_turn(quarters: Int) -> Complex:
    """j to the power of 0 to 3."""
    size, on_real_axis = from_int(1 - (quarters & 2), 1), (quarters & 1).equals(0)
    return Complex(size.where(on_real_axis, 0.0), size.where(~on_real_axis, 0.0)).fit(CURRENT)


def _slot_states(state: Record, sizes: Sizes) -> Record:
    """The four currents that a slot is made of, their codes, and each over the slot's current."""
    layout, level = Layout(current().format), state.slot_current[()]
    for name in ("given", "sent"):
        layout.add(name, CURRENT, 4, complex=True)
    layout.add("codes", None, 2, 4)
    states, inverse = scratch(layout), divide(constant(1, SHARE), level, STEP)
    for block in blocks(4):
        given = (quarter_turn(block.indices()) * level.fit(CURRENT)).fit(CURRENT)
        if sizes.chip:
            given, states.codes[0, block], states.codes[1, block] = nearest_state(state, sizes.chip, given)
        states.given[block], states.sent[block] = given, given.each(partial(long32.product, factor=inverse))
    return states


def excite_slot(state: Record, sizes: Sizes, count: Int) -> None:
    """Store the currents and codes of test slot number `count`. A repeat sends the last ones again."""
    state.test_index[()] = index = state.test_index[()] + (~repeats(count)).to_int()
    states = _slot_states(state, sizes)
    for block in blocks(sizes.elements):
        quarters = slot_quarters(index, block.indices(), cycle_bits(sizes.elements))
        state.currents[block] = block.trim(gather(states.given, quarters))
        for row in range(2) if sizes.chip else ():
            state.codes[row, block] = gather(states.codes, quarters, row)
        if sizes.learns:
            sent = block.trim(gather(states.sent, quarters))
            heard = sent * state.thermal_drift[block] if sizes.envelope else sent
            state.sent[count & sizes.frames - 1, block] = heard


def probe_row(state: Record, sizes: Sizes, frame: Int, probe: Int, block: Block) -> Complex:
    """How each channel's gain reaches one probe in one slot. `sent` is relative to the slot's current."""
    baseline = state.tuned_baseline if sizes.envelope else state.baseline
    row: Complex = baseline[probe, block].fit(STEERING) * state.sent[frame, block]
    return row.fit(STEERING)


def learn(update: Update) -> None:
    """The Kalman rule's measurement update, from the probes' readings of one slot."""
    state, sizes = update.state, update.sizes
    with when(update.repeated):
        probe_receivers.check_repeat(update)
    model = MeasurementModel(
        first=0,
        group=lambda _: Int.of(SWEEP),
        residual=ProbeResidual(state, sizes, update.frame),
        inverse_gain=lambda probe: state.inverse_gain[probe],
        # The gain's own noise is in the error too.
        noise_factor=lambda _: constant(1 + 0.5 / settings.PROBE_WINDOW, SHARE),
        suspicion=partial(probe_receivers.suspicion, update),
        observe=partial(probe_receivers.observe, update),
    )
    steps = KalmanSteps(state, sizes, constant(settings.MOST_STEP, SHARE), model.residual)
    update.find_step(model, steps.step)
    information, decided = steps.finish(), probe_receivers.name_broken(state, sizes, update.count)
    with when(update.valid & update.credible):
        power = rule.correct_drift(state, sizes, information, _common_step(state, sizes))
        # A probe that is breaking teaches a little before it is set aside. That must not be flown.
        with when(decided):
            rule.detect_change(state, sizes, power)
            rule.set_confidence(state, sizes, state.correction_power[()])
            _compensate(state, sizes, update.count)
        update.learnt.set(Int.of(1))


def _common_step(state: Record, sizes: Sizes) -> Complex:
    """What takes out the drift that all channels share: the probes' gains hide it, and it shapes no beam."""
    common = ComplexSum(sizes.elements)
    for block in blocks(sizes.elements):
        common.add(state.local[block].clip(settings.TYPICAL_DRIFT).fit(_SMALL_DRIFT))
    return (common.total().fit(sizes.field) * (settings.COMMON_STEP / sizes.elements)).fit(_COMMON_STEP)


def _compensate(state: Record, sizes: Sizes, count: Int) -> None:
    """Store what undoes each channel's drift, and note when one fails. A failed one is driven as it was."""
    # Neither a coarse converter nor readings that no gains can explain may make a channel seem failed.
    uncertainty = (state.converter_variance[()] * settings.GATE + state.measured_variance[()]).fit(POWER)
    least, confidence = (
        (settings.FAILED_POWER - uncertainty).fit(CURRENT),
        state.confidence[()].clip(0.0, 1.0).fit(STEERING),
    )
    for block in blocks(sizes.elements):
        drift = state.local[block].fit(DRIFT)
        failed = Complex(1 - drift.re, drift.im).power() < least
        applied = drift * confidence.where(~failed, 0.0)
        turned = Complex(1 - applied.re, applied.im).fit(CURRENT)  # the conjugate of the gain to undo
        inverse = word_ratio(constant(1, CURRENT), turned.power().max(settings.FAILED_POWER), CURRENT)
        state.compensation[block] = block.trim((turned * inverse).within(_MOST_COMPENSATION))
        since = state.failed_since[block]
        state.failed_since[block] = since.where(since > 0, count.max(0) + 1).where(failed, 0)
