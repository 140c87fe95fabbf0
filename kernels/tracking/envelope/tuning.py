"""Tuning the controller to a point of its envelope: positions, gates, gains and the probes' baseline."""

from edgebf.kernels.compiler.flow import Block, blocks, loop, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import constant, exp2_negative, phasor
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.neurons import ACTIVATION
from edgebf.kernels.tracking import probe_receivers
from edgebf.kernels.tracking.chip_states import tune_chip
from edgebf.kernels.tracking.envelope.gates import PLACE, hand_of, place, write_gates
from edgebf.kernels.tracking.sizes import BASELINE, CURRENT, SHARE, STEERING, WEIGHT, Sizes

HEAT_TERMS = 2  # t and t^2
# What `pending_tuning` holds: which tables the next excitation must work out again.
STALE, NEW_CHANNEL, NEW_PROBE_GAINS = 1, 2, 4
# A step this large, in the board's integers, changes the probes' gains too much for them to be followed.
_PROBE_JUMPS = 0, 250, 5000
_MOST_OCTAVES = 1.9


def add_tuning_fields(layout: Layout, sizes: Sizes) -> None:
    """Append what a controller with an envelope keeps in the state."""
    add, elements = layout.add, sizes.elements
    add("condition", None, 3)
    add("pending_tuning", None)
    if sizes.hands > 1:
        add("hand", None)
    add("weight_limit", SHARE)  # the drive limit before temperature; `drive_limit` is then the full scale
    for name in ("positions", "shifts")[: 1 + sizes.periodic]:
        add(f"mid_band_{name}", layout[name].signal, *layout[name].shape)
    add("channel_terms", WEIGHT, sizes.band_terms - 1 + HEAT_TERMS, elements, complex=True)
    add("compression", WEIGHT)
    add("band_gains", CURRENT, elements, complex=True)
    add("thermal_gains", CURRENT, elements, complex=True)
    if sizes.neurons:
        add("gates", ACTIVATION, sizes.neurons)
    if sizes.built_in and sizes.learns:
        add("thermal_drift", CURRENT, elements, complex=True)  # that the probes should hear
        add("tuned_baseline", BASELINE, sizes.sensors, elements, complex=True)


def move_to(state: Record, sizes: Sizes, condition: View) -> None:
    """Take a point of the envelope, and move the positions to its wavelength. The rest waits for `tune`."""
    assert sizes.envelope
    pending = state.pending_tuning[()]
    for axis, jump in enumerate(_PROBE_JUMPS):
        step = condition[axis] - state.condition[axis]
        pending |= Int.of(0).where(step.equals(0), STALE | NEW_CHANNEL * (axis == 0))
        pending |= Int.of(0).where(step.max(-step) <= jump, NEW_PROBE_GAINS)
        state.condition[axis] = condition[axis]
    state.pending_tuning[()] = pending
    if sizes.hands > 1:
        state.hand[()] = hand_of(sizes.envelope, condition[3], state.hand[()])
    with when((pending & NEW_CHANNEL) > 0):
        share = sizes.envelope.half_band_hz / sizes.envelope.reference[0]
        stretch = (place(sizes.envelope, state.condition).band * share).fit(PLACE)
        for name in ("positions", "shifts")[: 1 + sizes.periodic]:
            scaled, given = getattr(state, name), getattr(state, f"mid_band_{name}")
            for row in loop(scaled.field.shape[0]):
                for block in blocks(scaled.field.shape[1]):
                    scaled[row, block] = given[row, block] + given[row, block] * stretch


def tune(state: Record, sizes: Sizes) -> None:
    """Work out the tables that depend on both the network and the operating point, if either has changed."""
    assert sizes.envelope
    pending = state.pending_tuning[()]
    with when(~pending.equals(0)):
        state.pending_tuning[()] = 0
        at = place(sizes.envelope, state.condition)
        with when((pending & NEW_CHANNEL) > 0):
            _tune_to_channel(state, sizes, at.band)
            if sizes.chip and sizes.chip.band:
                tune_chip(state, sizes.chip, at.band)
        raised = _undo_drift(state, sizes, at.heat, at.drive(), at.backoff)
        if sizes.neurons:
            write_gates(sizes.envelope, at.band, at.drive(raised), state.gates)
        if sizes.built_in and sizes.learns:
            with when((pending & NEW_PROBE_GAINS) > 0):
                probe_receivers.restart(state, sizes)


def _gain(octaves: Real, turns: Real) -> Complex:
    size = exp2_negative((2 - octaves.clip(-2 * _MOST_OCTAVES, _MOST_OCTAVES)).fit(PLACE), SHARE)
    return (phasor(turns.fit(PLACE), STEERING) * (size * 4).fit(SHARE)).fit(CURRENT)


def _tune_to_channel(state: Record, sizes: Sizes, band: Real) -> None:
    """Each channel's gain is the exponential of a Chebyshev series in f, and the baseline is a series."""
    terms = [constant(1, PLACE), band][: sizes.band_terms]
    while len(terms) < sizes.band_terms:
        terms.append(((band * terms[-1]).fit(PLACE) * 2 - terms[-2]).fit(PLACE))

    def series(rows: View, first: Int | int, stride: int, block: Block, factors: list[Real]) -> Complex:
        parts: list[Complex] = [
            (rows[first + k * stride, block] * x).fit(PLACE) for k, x in enumerate(factors)
        ]
        return sum(parts[1:], parts[0])

    for block in blocks(sizes.elements):
        if sizes.band_terms == 1:
            state.band_gains[block] = 1 + 0j
        else:
            logarithm = series(state.channel_terms, 0, 1, block, terms[1:])
            state.band_gains[block] = _gain(logarithm.re, logarithm.im)
    if sizes.built_in and sizes.learns:
        state.overlaps_known[()] = 0
        for probe in loop(sizes.sensors):
            for block in blocks(sizes.elements):
                tuned = series(state.baseline, probe, sizes.sensors, block, terms)
                state.tuned_baseline[probe, block] = tuned


def _undo_drift(state: Record, sizes: Sizes, heat: Real, drive: Real, room: Real) -> Real:
    """Store each channel's gain against its drift, and return by how many octaves that raises the level.

    A change of drive is compressed, so it is made 1 + compression x drive times as large. The level never
    rises past the envelope's highest drive.
    """
    first, total = sizes.band_terms - 1, Sum(sizes.elements)

    def wanted(block: Block) -> Complex:
        slope: Complex = (
            state.channel_terms[first, block] + state.channel_terms[first + 1, block] * heat
        ).fit(PLACE)
        return (slope * heat).fit(PLACE)

    for block in blocks(sizes.elements):
        total.add(wanted(block).re)
    common = (total.total().fit(sizes.field) * (1 / sizes.elements)).fit(PLACE)
    stretch = (1 + state.compression[()] * drive).fit(PLACE)
    raised: Real = (common * stretch).fit(PLACE).min(room).fit(PLACE)
    for block in blocks(sizes.elements):
        own = wanted(block)
        octaves = (own.re - common).fit(PLACE)
        state.thermal_gains[block] = _gain((octaves * stretch + raised).fit(PLACE), own.im)
        if sizes.built_in and sizes.learns:
            state.thermal_drift[block] = _gain(-octaves, -own.im)
    return raised
