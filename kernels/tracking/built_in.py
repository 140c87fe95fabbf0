"""Built-in feedback: fixed probes, or a calibration line, that hear a short test excitation.

They cannot see the far field, and need not. Coupling is constant and lives in the network; what drifts is one
complex gain h for each channel. A probe reads its baseline times the test currents times h, so h is found
with no knowledge of the probes' paths. The rule's local correction holds 1 - h.
"""

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Block, Variable, blocks, loop, when
from edgebf.kernels.functions import constant, divide, from_int
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.memory import Record, View
from edgebf.kernels.sums import ComplexSum, Sum
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.chip_states import nearest_state
from edgebf.kernels.tracking.innovation import Rows, is_present, measure_noise, repeats, scrambled
from edgebf.kernels.tracking.sizes import (
    CURRENT,
    ERROR,
    GAIN,
    GRADIENT,
    MEASUREMENT,
    POWER,
    SHARE,
    SPREAD,
    STEERING,
    SWEEP,
    Sizes,
)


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
    inverse = divide(constant(1, SHARE), level, SPREAD)
    for block in blocks(sizes.elements):
        pattern = slot_pattern(state.test_index[()], block.indices(), cycle_bits(sizes.elements))
        current = (pattern * level).fit(CURRENT)
        if sizes.chip:
            current, state.codes[0, block], state.codes[1, block] = nearest_state(state, sizes.chip, current)
        state.currents[block] = current = block.trim(current)
        if sizes.learns:
            state.sent[count & sizes.frames - 1, block] = current * inverse


def probe_row(state: Record, frame: Int, probe: Int, block: Block) -> Complex:
    """How each channel's gain reaches one probe in one slot. `sent` is relative to the slot's current."""
    row: Complex = state.baseline[probe, block].fit(STEERING) * state.sent[frame, block]
    return row.fit(STEERING)


def expect(state: Record, sizes: Sizes) -> None:
    """Store each channel's gain as it is believed to be."""
    for block in blocks(sizes.elements):
        drift = state.local[block]
        state.expected[block] = Complex(1 - drift.re, -drift.im)


def repeat_matches(state: Record, sizes: Sizes, measurements: View, repeated: Flag) -> Flag:
    """Measure the noise if this slot sent what the last did, and keep its readings for the next."""
    difference, power, pairs = Sum(sizes.sensors), Sum(sizes.sensors), Variable(Int.of(0))
    for probe in loop(sizes.sensors):
        now, before = measurements[probe], state.last_readings[probe]
        with when(repeated & is_present(now) & is_present(before)):
            difference.add((now.fit(MEASUREMENT) - before).fit(ERROR).power().fit(POWER))
            power.add(state.heard_power[probe])
            pairs.set(pairs.get() + 1)
        state.last_readings[probe] = now.fit(MEASUREMENT).where(is_present(now), MEASUREMENT.limit)
    matched = Variable(Int.of(1))
    with when(pairs.get() > 0):
        count = from_int(pairs.get(), sizes.sensors).fit(GAIN)
        means = (divide(total.total(), count, POWER) for total in (difference, power))
        matched.set(measure_noise(state, *means).to_int())
    return matched.get() > 0


def _follow_gain(state: Record, probe: Int, predicted: Complex, reading: Complex) -> None:
    """Fit a probe's own gain to its last few readings, and carry it on at the rate at which it changes."""
    rate, before = 1 / settings.PROBE_MEMORY, state.inverse_gain[probe]
    match = (
        state.heard_match[probe] + (predicted * reading.conj() - state.heard_match[probe]).fit(ERROR) * rate
    )
    power = state.heard_power[probe] + (reading.power() - state.heard_power[probe]).fit(POWER) * rate
    power, match = power.max(settings.LEAST_NOISE).fit(POWER), match.fit(ERROR)
    fitted = match.each(lambda part: divide(part, power, GAIN))
    size = before.power() + 1e-6
    change = ((fitted - before) * before.conj()).each(
        lambda part: divide(part, size, SHARE).clip(-0.02, 0.02)
    )
    trend = (state.gain_trend[probe] + change * settings.PROBE_TREND_STEP).where(
        state.believed[()].equals(1), 0j
    )
    state.gain_trend[probe] = trend = trend.each(lambda part: part.clip(-0.1, 0.1)).fit(SHARE)
    state.heard_match[probe], state.heard_power[probe] = match + match * trend, power
    state.inverse_gain[probe] = fitted + fitted * trend


def rows(state: Record, sizes: Sizes, frame: Int, measurements: View) -> Rows:
    """The probes in one slot."""

    def heard(probe: Int, predicted: Complex, met: Flag) -> None:
        # Until the feedback is believed, the gain may be anything, and no reading is an outlier.
        with when(met | state.believed[()].equals(0)):
            _follow_gain(state, probe, predicted, measurements[probe].fit(MEASUREMENT).fit(ERROR))

    return Rows(
        first=0,
        group=lambda _: Int.of(SWEEP),
        row=lambda probe: lambda block: probe_row(state, frame, probe, block),
        inverse_gain=lambda probe: state.inverse_gain[probe],
        # The gain's own noise is in the error too.
        noise_factor=lambda _: constant(1 + 0.5 / settings.PROBE_MEMORY, SHARE),
        most_step=state.most_step[()],
        uniform=False,
        heard=heard,
    )


def constrain(state: Record, sizes: Sizes) -> None:
    """Take out the drift that all channels share: the probes' own gains hide it, and it shapes no beam."""
    common, bound = ComplexSum(sizes.elements), settings.TYPICAL_DRIFT
    for block in blocks(sizes.elements):
        common.add(state.local[block].each(lambda part: part.clip(-bound, bound)))
    step = (common.total().fit(sizes.field) * (settings.COMMON_STEP / sizes.elements)).fit(GRADIENT)
    for block in blocks(sizes.elements):
        state.local[block] -= block.trim(state.expected[block] * step)


def compensate(state: Record, sizes: Sizes, count: Int) -> None:
    """Store what undoes each channel's drift, and note when one fails. A failed one is driven as it was."""
    unsure = (state.error_floor[()] * settings.GATE).fit(POWER)  # a coarse converter must not accuse one
    for block in blocks(sizes.elements):
        drift = state.local[block]
        failed = (Complex(1 - drift.re, drift.im).power() + unsure).fit(POWER) < settings.FAILED_POWER
        trusted = (drift * state.confidence[()]).where(~failed, 0j).fit(GRADIENT)
        gain = Complex(1 - trusted.re, -trusted.im).fit(GRADIENT)
        inverse = divide(constant(1, SHARE), gain.power().max(settings.FAILED_POWER), SPREAD)
        state.compensation[block] = block.trim(gain.conj() * inverse)
        since = state.failed_since[block]
        state.failed_since[block] = since.where(since > 0, count.max(0) + 1).where(failed, 0)
