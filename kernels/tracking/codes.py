"""Choosing all elements' codes together, so that rounding falls away from high sidelobes and nulls.

This is error diffusion. The elements are rounded in batches, strongest first. Each sidelobe that is
protected has two *modes*, the cosine and sine parts of its steering vector. Before a batch is rounded,
it is shifted to cancel its share of the error that earlier batches left in the modes:

    shift = gains[batch] @ sums;   error = nearest(wanted + shift) - wanted;   sums += modes[batch]' @ error

The last and weakest batch also cancels the error towards each null. Errors and shifts are taken before
steering, so that `modes` and `gains` are the same for every boresight.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from edgebf.kernels.compiler.flow import MOST_LANES, Block, blocks, loop, padded, when
from edgebf.kernels.compiler.gather import gather, scatter
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, View, scratch
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Format, Signal
from edgebf.kernels.compiler.numbers.functions import divide, sqrt
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.kernels.tracking.chip_frames import add_wiring_tables
from edgebf.kernels.tracking.chip_states import add_state_tables, nearest_state
from edgebf.kernels.tracking.sizes import CURRENT, SHARE, STEERING, Sizes
from edgebf.kernels.tracking.steering import null_direction, relative_steering, steering_blocks

_SMALL = Signal("rounding error", CURRENT.limit, peak=2.0, full=True)
_ERROR_SUM = Signal("rounding sum", 8.0, full=True)
_ENERGY = Signal("null energy", 128.0, long=True)
_LEAST_ENERGY = 0.05  # keeps the shift small where the elements radiate next to nothing towards a null
_MOST_GAIN = 3.0  # over the root of the elements; no gain exceeds half the root of a mode's weight
_NULL_SWEEPS = 4  # over several nulls, since cancelling one disturbs the others


class Batches(NamedTuple):
    """How an array's elements are divided for rounding."""

    number: int
    size: int  # a power of two that leaves about eight batches, since each must wait for the last
    run: int  # neighbours that are always in one batch, since they move to and from memory as one
    slots: int  # the elements, and as much of their rows' padding as completes a register

    @classmethod
    def of(cls, elements: int) -> "Batches":
        least = 1 if elements < 8 else 4 if elements <= 16 else 8
        size = min(max(1 << ((elements - 1) // 8).bit_length(), least), 4 * MOST_LANES)
        register = min(size, MOST_LANES)
        run = 1 << max(
            (math.isqrt(elements) * 5 // 4).bit_length() - 4, 0
        )  # about an eighth of a square's side
        return cls(-(-elements // size), size, min(run, register), -(-elements // register) * register)

    @property
    def unused(self) -> int:
        """How many places at the start of the first batch hold no slot."""
        return self.number * self.size - self.slots


def _coefficient(number_format: Format, largest: float, terms: int) -> Signal:
    """A table's signal, with so few bits that its products with `terms` words add up with no rounding."""
    limit, bits = Signal.covering("", largest).limit, number_format.bits
    spare = 2 * (bits - 1) + (terms - 1).bit_length() - (8 * number_format.lane_bytes - 1)
    return Signal("coefficient", limit * 2 ** max(spare, 0), peak=largest)


def add_chip_fields(layout: Layout, sizes: Sizes) -> None:
    """Append what the chip's kernels keep in the state."""
    if not sizes.chip:
        return
    layout.add("codes", None, 2, sizes.elements)
    layout.add("least_nominal", CURRENT)
    if sizes.rounds_from_nulls:
        layout.add("rounding_errors", CURRENT, sizes.elements, complex=True)
        layout.add("null_row", STEERING, sizes.elements, complex=True)
    batches, size, *_ = Batches.of(sizes.elements)
    if sizes.sidelobe_modes or sizes.rounds_from_nulls:
        layout.add("rounding_order", None, batches, size)
    if sizes.sidelobe_modes:
        modes, most_gain = sizes.sidelobe_modes, _MOST_GAIN / math.sqrt(sizes.elements)
        layout.add("sidelobe_modes", _coefficient(layout.format, 1.0, size), batches, size, modes)
        layout.add("diffusion_gains", _coefficient(layout.format, most_gain, modes), batches, modes, size)
    add_state_tables(layout, sizes.chip)
    if sizes.chips_wired:
        add_wiring_tables(layout, sizes.chip, sizes.chips_wired)


def raise_to_reach(state: Record, sizes: Sizes, block: Block) -> None:
    """Raise stored nominal weights that are weaker than the chip can give, as it would raise them itself.

    Otherwise a correction for the current that flows would be added to a far smaller one, and overturn it.
    """
    if sizes.chip:
        nominal, least = state.nominal[block], state.least_nominal[()]
        with when(least > 0):
            size = sqrt(nominal.power(), SHARE)
            raised = nominal.each(lambda part: divide(part, size.max(1e-4), STEERING)) * least
            state.nominal[block] = raised.where(size < least, nominal)


def choose_codes(state: Record, sizes: Sizes, chip: WeightHardware) -> None:
    """Steer the stored currents, store their codes, and replace them with what the chip really gives."""
    if sizes.sidelobe_modes or sizes.rounds_from_nulls:
        _diffuse(state, sizes, chip)
        return
    for block in blocks(sizes.elements):
        steered = long32.complex_product(state.currents[block], state.steer[block]).fit(CURRENT)
        given, state.codes[0, block], state.codes[1, block] = nearest_state(state, chip, steered)
        state.currents[block] = block.trim(given)


def _work_layout(sizes: Sizes) -> Layout:
    layout, size = Layout(current().format), Batches.of(sizes.elements).size
    layout.add("shift", _SMALL, size, complex=True)
    layout.add("errors", _SMALL, size, complex=True)
    if sizes.sidelobe_modes:
        layout.add("sums", _ERROR_SUM, sizes.sidelobe_modes, complex=True)
    if sizes.rounds_from_nulls:
        layout.add("towards_null", STEERING, sizes.nulls, size, complex=True)
        layout.add("in_null", _ERROR_SUM, sizes.nulls, complex=True)
    return layout


def _product(vector: View, matrices: View, index: Int) -> Iterator[tuple[Block, Complex]]:
    """A complex vector times one of some real matrices, block by block.

    Several blocks, or several shares of one block's terms, are summed at once to hide the adder's delay.
    """
    _, terms, width = matrices.field.shape
    lanes = min(current().lanes, MOST_LANES, padded(width))
    count = -(-width // lanes)
    tile = next(tile for tile in (4, 3, 2, 1) if count % tile == 0)
    shares = math.gcd(terms, 4 // tile) if current().latency_bound else 1
    a_turn = math.gcd(terms, 4) if current().short_offsets else shares
    for start in loop(count * lanes, step=tile * lanes):
        tiled = {
            Block(start + k * lanes, lanes, width): [ComplexSum(terms) for _ in range(shares)]
            for k in range(tile)
        }
        for first in loop(terms, step=a_turn):
            for term in range(a_turn):
                factor = vector[first + term]
                for block, sums in tiled.items():
                    sums[term % shares].add(factor * matrices[index, first + term, block])
        for block, sums in tiled.items():
            yield (
                block,
                reduce(lambda a, b: a.each(lambda x, y: x.accumulate(y), b), (s.partial() for s in sums)),
            )


def _diffuse(state: Record, sizes: Sizes, chip: WeightHardware) -> None:
    shape, modes = Batches.of(sizes.elements), sizes.sidelobe_modes
    batches, size, run, slots = shape
    work = scratch(_work_layout(sizes), opaque=True)
    for block in blocks(modes):
        work.sums[block] = 0j
    for block in blocks(size):
        work.shift[block] = work.errors[block] = 0j
    for batch in loop(batches):
        if modes:
            with when(batch > 0):
                for block, shift in _product(work.sums, state.diffusion_gains, batch):
                    work.shift[block] = shift
        if sizes.rounds_from_nulls:
            with when(batch.equals(batches - 1)):
                _cancel_in_nulls(state, sizes, work)

        for block in blocks(size):
            with when(batch * size + block.start >= shape.unused):
                _round(state, sizes, chip, work, state.rounding_order[batch, block], block, run)
        if modes:
            with when(batch < batches - 1):
                for block, added in _product(work.errors, state.sidelobe_modes, batch):
                    work.sums[block] += added
    for slot in loop(slots, start=sizes.elements):  # a row's padding must stay zero
        state.currents[slot] = 0j
        state.codes[0, slot] = state.codes[1, slot] = 0


def _round(
    state: Record, sizes: Sizes, chip: WeightHardware, work: Record, elements: Int, block: Block, run: int
) -> None:
    """Give some elements the nearest states to their shifted currents, and keep their errors."""
    wanted, steering = (gather(row, elements, run=run) for row in (state.currents, state.steer))
    shifted = wanted + work.shift[block]
    given, *codes = nearest_state(state, chip, long32.complex_product(shifted, steering).fit(CURRENT))
    work.errors[block] = error = (long32.complex_product(given, steering.conj()) - wanted).fit(_SMALL)
    scatter(state.currents, elements, given, run=run)
    for row, code in enumerate(codes):
        scatter(state.codes, elements, code, row, run=run)
    if sizes.rounds_from_nulls:
        scatter(state.rounding_errors, elements, error, run=run)


def _cancel_in_nulls(state: Record, sizes: Sizes, work: Record) -> None:
    """Change the last batch's shift by the least that cancels the error towards each null in turn."""
    batches, size, run, _ = Batches.of(sizes.elements)
    boresight = [state.boresight[axis] for axis in range(3)]
    for block in blocks(size):
        zero = work.shift[block] * 0.0
        scatter(state.rounding_errors, state.rounding_order[batches - 1, block], zero, run=run)
    for null in loop(sizes.nulls):
        direction, used = null_direction(state, null)
        steering, field = relative_steering(state, sizes, direction, boresight), ComplexSum(sizes.elements)
        for block in steering_blocks(sizes):
            state.null_row[block] = row = steering(block).where(used, 0j).fit(STEERING)
            field.add(row * state.rounding_errors[block])
        work.in_null[null] = field.total()
        for block in blocks(size):
            last = state.rounding_order[batches - 1, block]
            work.towards_null[null, block] = gather(state.null_row, last, run=run)

    # Where the nulls are many for the batch, cancelling all their error would take a large shift. This is
    # Kaczmarz's method for ridge regression: each null is let off a share of what is left in it.
    let_off = 1 - 1 / (1 + (sizes.nulls / size) ** 2 / 2)
    for _sweep in loop(_NULL_SWEEPS if sizes.nulls > 1 else 1):
        for null in loop(sizes.nulls):
            field, energy = ComplexSum(size), Sum(size)
            for block in blocks(size):
                field.add(work.towards_null[null, block] * work.shift[block])
                energy.add(work.towards_null[null, block].power())
            left = (field.total() + work.in_null[null]).fit(_ERROR_SUM)
            work.in_null[null] -= left * let_off
            left = (left * (1 - let_off)).fit(_ERROR_SUM)
            strength = (energy.total() + _LEAST_ENERGY).fit(_ENERGY)
            step = Complex(divide(left.re, strength, CURRENT), divide(left.im, strength, CURRENT))
            for block in blocks(size):
                work.shift[block] -= work.towards_null[null, block].conj() * step
