"""Built-in feedback: fixed probes, or a calibration line, that hear a short test excitation.

They cannot see the far field, and need not. Coupling is constant and lives in the network; what drifts is one
complex gain h for each channel. A probe reads its baseline times the test currents times h, so h is found
with no knowledge of the probes' paths. The rule's local correction holds 1 - h.
"""

from functools import partial

from edgebf.kernels.compiler.flow import Block, blocks, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import constant, divide, from_int
from edgebf.kernels.compiler.numbers.sums import ComplexSum
from edgebf.kernels.tracking import probe_receivers, rule, settings
from edgebf.kernels.tracking.chip_states import nearest_state
from edgebf.kernels.tracking.innovations import KalmanSteps
from edgebf.kernels.tracking.noise import repeats, scrambled
from edgebf.kernels.tracking.sizes import CURRENT, GRADIENT, POWER, SHARE, STEERING, STEP, SWEEP, Sizes
from edgebf.kernels.tracking.update import MeasurementModel, Update


def cycle_bits(elements: int) -> int:
    """A cycle of 2**bits test excitations measures every channel once."""
    return max(elements - 1, 1).bit_length()


def slot_pattern(index: Int, elements: Int, bits: int) -> Complex:
    """Some elements' unit phasors in test excitation `index`: a Hadamard row under fixed quarter turns.

    The rows are orthogonal, and lie on every chip's grid. The turns scatter what they radiate over the sky.
    Their order is shuffled, so that half a cycle does not confuse two channels.
    """
    mask = (1 << bits) - 1
    for factor in (0x2D5, 0x9A3):  # an odd product and a shifted xor each reorder the rows and lose none
        index = (index * factor) & mask
        index = index ^ (index >> (bits + 1) // 2)
    parity = index & elements
    for shift in (8, 4, 2, 1):
        parity = parity ^ (parity >> shift)
    quarters = scrambled(elements + 1) >> 7
    size = from_int(1 - 2 * ((parity ^ (quarters >> 1)) & 1), 1)
    on_real_axis = (quarters & 1).equals(0)
    return Complex(size.where(on_real_axis, 0.0), size.where(~on_real_axis, 0.0)).fit(CURRENT)


def excite_slot(state: Record, sizes: Sizes, count: Int) -> None:
    """Store the currents and codes of test slot number `count`. A repeat sends the last ones again."""
    state.test_index[()] += (~repeats(count)).to_int()
    level = state.slot_current[()]
    inverse = divide(constant(1, SHARE), level, STEP)
    for block in blocks(sizes.elements):
        pattern = slot_pattern(state.test_index[()], block.indices(), cycle_bits(sizes.elements))
        current = (pattern * level).fit(CURRENT)
        if sizes.chip:
            current, state.codes[0, block], state.codes[1, block] = nearest_state(state, sizes.chip, current)
        state.currents[block] = current = block.trim(current)
        if sizes.learns:
            heard = (current * inverse).fit(CURRENT) * state.thermal_drift[block] if sizes.envelope else None
            state.sent[count & sizes.frames - 1, block] = current * inverse if heard is None else heard


def probe_row(state: Record, sizes: Sizes, frame: Int, probe: Int, block: Block) -> Complex:
    """How each channel's gain reaches one probe in one slot. `sent` is relative to the slot's current."""
    baseline = state.tuned_baseline if sizes.envelope else state.baseline
    row: Complex = baseline[probe, block].fit(STEERING) * state.sent[frame, block]
    return row.fit(STEERING)


def learn(update: Update) -> None:
    """The Kalman rule's measurement update, from the probes' readings of one slot."""
    state, sizes = update.state, update.sizes
    for block in blocks(sizes.elements):
        drift = state.local[block]
        state.expected[block] = Complex(1 - drift.re, -drift.im)
    with when(update.repeated):
        probe_receivers.check_repeat(update)
    model = MeasurementModel(
        first=0,
        group=lambda _: Int.of(SWEEP),
        row=lambda probe: partial(probe_row, state, sizes, update.frame, probe),
        inverse_gain=lambda probe: state.inverse_gain[probe],
        # The gain's own noise is in the error too.
        noise_factor=lambda _: constant(1 + 0.5 / settings.PROBE_WINDOW, SHARE),
        suspicion=partial(probe_receivers.suspicion, update),
        observe=partial(probe_receivers.observe, update),
    )
    steps = KalmanSteps(state, sizes, constant(settings.MOST_STEP, SHARE))
    update.find_step(model, steps.step)
    information, decided = steps.finish(), probe_receivers.name_broken(state, sizes, update.count)
    with when(update.valid & update.credible):
        _remove_common_drift(state, sizes)
        rule.correct(state, sizes, information)
        # A probe that is breaking teaches a little before it is set aside. That must not be flown.
        with when(decided):
            rule.detect_change(state, sizes)
            rule.set_confidence(state, sizes, state.correction_power[()])
            _compensate(state, sizes, update.count)
        update.learnt.set(Int.of(1))


def _remove_common_drift(state: Record, sizes: Sizes) -> None:
    """Take out the drift that all channels share: the probes' own gains hide it, and it shapes no beam."""
    common = ComplexSum(sizes.elements)
    for block in blocks(sizes.elements):
        common.add(state.local[block].clip(settings.TYPICAL_DRIFT))
    step = (common.total().fit(sizes.field) * (settings.COMMON_STEP / sizes.elements)).fit(GRADIENT)
    for block in blocks(sizes.elements):
        state.local[block] -= block.trim(state.expected[block] * step)


def _compensate(state: Record, sizes: Sizes, count: Int) -> None:
    """Store what undoes each channel's drift, and note when one fails. A failed one is driven as it was."""
    # Neither a coarse converter nor readings that no gains can explain may make a channel seem failed.
    uncertainty = (state.converter_variance[()] * settings.GATE + state.measured_variance[()]).fit(POWER)
    for block in blocks(sizes.elements):
        drift = state.local[block]
        failed = (Complex(1 - drift.re, drift.im).power() + uncertainty).fit(POWER) < settings.FAILED_POWER
        applied = (drift * state.confidence[()]).where(~failed, 0j).fit(GRADIENT)
        gain = Complex(1 - applied.re, -applied.im).fit(GRADIENT)
        inverse = divide(constant(1, SHARE), gain.power().max(settings.FAILED_POWER), STEP)
        state.compensation[block] = block.trim(gain.conj() * inverse)
        since = state.failed_since[block]
        state.failed_since[block] = since.where(since > 0, count.max(0) + 1).where(failed, 0)
