"""The correction network: Gaussian neurons of the boresight, with a complex weight for each element."""

from collections.abc import Sequence
from functools import partial
from math import gcd

from llvmlite import ir

from edgebf.kernels.compiler.flow import Block, Variable, barrier, blocks, loop, when
from edgebf.kernels.compiler.integer import halves, long32, native
from edgebf.kernels.compiler.lanes import I32, Flag, Int, llvm_call, resized, type_suffix, vector_of
from edgebf.kernels.compiler.layout import Field, Layout
from edgebf.kernels.compiler.memory import Record, View, scratch, stack_buffer
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.fixed import Fixed
from edgebf.kernels.compiler.numbers.functions import from_int
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum
from edgebf.kernels.compiler.tiles import block_tiles
from edgebf.kernels.compiler.trace import builder, current
from edgebf.kernels.neurons import gaussian
from edgebf.kernels.tracking.sizes import CURRENT, NARROW_POINT, NARROW_RUN, Sizes, narrow_shape

_UNROLLED = 32  # words of a row that one turn of the loop takes


class EitherWidth(View):
    """Weights whose width is known only at run time: a board uses them as they were packed."""

    def __init__(self, narrow: View, wide: View, is_narrow: Flag) -> None:
        self.narrow, self.wide, self.is_narrow = narrow, wide, is_narrow


def activate(inputs: Sequence[Real], centres: View, variances: View, layer: View) -> None:
    """Store the hidden layer, phi = exp(-|(u, v) - centre|^2 / variance), for the network's inputs.

    Training runs this same code, through `firmware_model.network.hidden_layer`.
    """
    for block in blocks(layer.field.shape[-1]):
        du, dv = (long32.short(inputs[axis]) - long32.short(centres[axis, block]) for axis in range(2))
        distance = long32.product_pair(du, dv, du, dv)
        layer[block] = block.trim(gaussian(distance, variances[block])[0])


def present_hand(state: Record, sizes: Sizes) -> Int | int:
    """Which of the polarisations is being sent."""
    return state.hand[()].max(0).min(sizes.hands - 1) if sizes.hands > 1 else 0


def output(
    state: Record, sizes: Sizes, inputs: Sequence[Real], result: View, local_share: Real | None = None
) -> None:
    """Store phi, and bias + W phi as the result. Sky feedback adds its local correction, or that share."""
    if sizes.neurons:
        activate(inputs, state.centres, state.variances, state.activation)
        for block in blocks(sizes.neurons) if sizes.envelope else ():
            state.activation[block] *= state.gates[block]
    hand = present_hand(state, sizes)
    bias = state.bias.row(hand) if sizes.hands > 1 else state.bias
    for block in blocks(sizes.elements):
        value = bias[block].fit(CURRENT)
        if sizes.learns_sky:
            local = state.local[block].fit(CURRENT)
            value += local if local_share is None else local * local_share.fit(CURRENT)
        result[block] = value
    if not sizes.neurons:
        return
    if isinstance(weights := state.weights, EitherWidth):
        with when(weights.is_narrow):
            _add_narrow(weights.narrow, sizes, hand, state.activation, result)
        with when(~weights.is_narrow):
            _add_wide(weights.wide, sizes, hand, state.activation, result)
    else:
        (_add_narrow if sizes.narrow else _add_wide)(weights, sizes, hand, state.activation, result)


def _add_wide(weights: View, sizes: Sizes, hand: Int | int, layer: View, result: View) -> None:
    """Add W phi, for weights in the format's own numbers, with a row for each neuron."""
    for tile in block_tiles(sizes.elements):
        totals = [ComplexSum(sizes.neurons) for _ in tile]
        for neuron in loop(sizes.neurons):
            row, activation = weights.row(neuron + hand * sizes.neurons), layer[neuron]
            for block, total in zip(tile, totals, strict=True):
                total.add(row[block].each(partial(long32.product, factor=activation, terms=sizes.neurons)))
        for block, total in zip(tile, totals, strict=True):
            result[block] += total.partial()


def _narrow_layer(layer: View, words: int) -> tuple[View, int]:
    """The activations as pairs of 16-bit integers, like a row of narrow weights, and their binary point."""
    form = current().format
    layout, point = Layout(form), 14 if form.fixed else 15
    layout.add("pairs", None, words + NARROW_RUN)  # the last register of the layer may reach past the pairs
    start = stack_buffer(layout, hidden=True)
    pairs, singles = (
        View(start, layout["pairs"]),
        View(start, Field(form, None, (2 * words,), integer="int16")),
    )
    for k in range(words - NARROW_RUN // 2, words) if layer.field.shape[-1] % NARROW_RUN else ():
        pairs[k] = 0
    for block in blocks(layer.field.shape[-1]):
        phi = layer[block]
        if isinstance(phi, Fixed):
            singles[block] = Int(resized(phi.at(point).value, 32))
        else:
            singles[block] = (phi * 2.0**point).split()[0].min(32767).max(-32767)
    return pairs, point


def _plus_products(total: Int, left: Int, right: Int) -> Int:
    """A total plus the products of both halves of each word: SMLAD, VMLADAV, PMADDWD."""
    if current().isa == "dsp":
        return Int(halves.add_products(total.value, left.value, right.value))
    if left.lanes == 1:
        return total + (left << 16 >> 16) * (right << 16 >> 16) + (left >> 16) * (right >> 16)
    kind = vector_of(ir.IntType(16), 2 * left.lanes)
    words = [builder().bitcast(each.value, kind) for each in (left, right)]
    if current().isa == "helium":  # signed, adding, and not exchanged
        return Int(llvm_call("llvm.arm.mve.vmldava.v8i16", I32, *[I32(0)] * 3, total.value, *words))
    return sum(map(Int, native.multiply_across(*words)), total)


def _add_narrow(weights: View, sizes: Sizes, hand: Int | int, layer: View, result: View) -> None:
    """Add W phi, for 16-bit weights, by an integer dot product along the neurons in every format.

    A sum may wrap on its way. Its end is exact while the correction is within +-8, twice a current's range.
    """
    words = narrow_shape(sizes.hands * sizes.elements, sizes.neurons)[1]
    (pairs, point), trace = _narrow_layer(layer, words), current()
    lanes = gcd(max(trace.vector_bytes // 4, 1), words)
    layout = Layout(trace.format)
    layout.add("sums", None, 2, sizes.elements)
    sums, together = scratch(layout).sums, 2 - sizes.elements % 2
    a_turn = max(k for k in range(max(lanes, 4), max(_UNROLLED, lanes) + 1, max(lanes, 4)) if words % k == 0)
    for first in loop(sizes.elements, step=together):
        places = [(part, first + k) for k in range(together) for part in range(2)]
        rows = [weights.row((element + hand * sizes.elements) * 2 + part) for part, element in places]
        totals = [Variable(Int.of(0).broadcast(1 if trace.isa == "helium" else lanes)) for _ in rows]
        for start in loop(words, step=a_turn):
            for k in range(0, a_turn, 2 if trace.isa == "dsp" else lanes):
                if trace.short_offsets:
                    barrier()  # or the loads all come first, and are spilled
                phi = _words(pairs, start + k, lanes, words)
                for row, total in zip(rows, totals, strict=True):
                    for weight, activation in zip(_words(row, start + k, lanes, words), phi, strict=True):
                        total.set(_plus_products(total.get(), weight, activation))
        for place, total in zip(places, totals, strict=True):
            sums[place] = _across(total.get())
    for block in blocks(sizes.elements):
        parts = (
            from_int(sums[part, block], (1 << 31) - 1) * 2.0 ** -(point + NARROW_POINT) for part in range(2)
        )
        result[block] += block.trim(Complex(*parts))


def _words(row: View, start: Int, lanes: int, count: int) -> list[Int]:
    """A register of a row's words. The Cortex-M4 family loads two registers at once."""
    if current().isa == "dsp":
        return row.two_words(start)
    return [row[Block(start, lanes, count)]]


def _across(sums: Int) -> Int:
    if sums.lanes == 1:
        return sums
    return Int(llvm_call(f"llvm.vector.reduce.add.{type_suffix(sums.value.type)}", I32, sums.value))
