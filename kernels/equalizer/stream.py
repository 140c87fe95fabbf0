"""The streaming RBF equalizer. Its output does not depend on how a stream is cut into calls."""

from collections.abc import Iterator, Sequence

from edgebf.kernels.compiler.flow import MOST_LANES, Block, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int, Lanes
from edgebf.kernels.compiler.memory import Pointer, Record, View
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.trace import builder, current
from edgebf.kernels.equalizer.evidence import Gaussian
from edgebf.kernels.equalizer.network import track_levels, weigh_centres
from edgebf.kernels.equalizer.state import CHUNK, SAMPLE, EqualizerSizes
from edgebf.kernels.equalizer.trellis import weigh_trellis


def equalize(
    sizes: EqualizerSizes, state: Pointer, samples: Pointer, count: Int, bits: Pointer, soft: Pointer
) -> None:
    """Take `count` samples and decide, for each, the symbol that was sent `delay` samples before it.

    Complex samples are interleaved. Each symbol gives `sizes.bits` bytes in `bits` and numbers in `soft`.
    """
    record = Record(sizes.layout(current().format), state)
    basis = Gaussian(sizes, record.sharpness[()])
    outputs = bits.array(None, 1, integer="uint8"), soft.array(sizes.output, 1)
    lanes = min(current().lanes, MOST_LANES)
    width = lanes if sizes.factorised else 1
    if width > 1 and sizes.levels * sizes.order <= 16:
        width *= 4  # so small a trellis is one chain of dependent steps, and several chains hide its latency
    for first in loop(count, step=CHUNK):
        length = (count - first).min(CHUNK)
        _take_in(sizes, record, samples.array(SAMPLE, 1), first, length, lanes)
        for k in loop(length, step=width):
            decisions = _decide(basis, record, Block(k + sizes.history, width, width))
            flags, values = zip(*decisions, strict=True)
            for view, registers in zip(outputs, ([flag.to_int() for flag in flags], values), strict=True):
                _give_out(view, registers, first + k, length - k)
        for part in range(sizes.parts):
            for age in range(sizes.history):
                record.window[part, age] = record.window[part, length + age]


def _decide(basis: Gaussian, state: Record, newest: Block) -> list[tuple[Flag, Real]]:
    sizes = basis.sizes

    def sample(age: Int | int) -> list[Real]:
        place = Block(Int.of(newest.start) - age, newest.lanes, newest.lanes)
        return [state.window[part, place] for part in range(sizes.parts)]

    inputs = [sample(age) for age in range(sizes.order)]
    evidence = (
        weigh_trellis(basis, state, sample, newest.lanes)
        if sizes.factorised
        else weigh_centres(basis, state, inputs)
    )
    decisions = basis.decide(evidence, [part for parts in inputs for part in parts])
    if sizes.feedback or sizes.tracking:
        decided = state.decided[()]
        for flag, _ in reversed(decisions):
            decided = decided << 1 | flag.to_int()
        state.decided[()] = decided
    if sizes.tracking:
        track_levels(sizes, state, sample(sizes.delay))
    return decisions


def _take_in(
    sizes: EqualizerSizes, state: Record, samples: View, first: Int, length: Int, lanes: int
) -> None:
    """Copy samples behind the history, with their parts apart."""
    for block in _stretches(length, lanes):
        width = sizes.parts * block.lanes
        values = samples[Block((first + block.start) * sizes.parts, width, width)]
        if not current().format.fixed:
            # Past this size an outlier would round its neighbours away. NaN becomes an outlier too.
            largest = values.precision**-0.5
            values = (values * state.gain[()]).clip(-largest, largest)
        place = Block(Int.of(block.start) + sizes.history, block.lanes, block.lanes)
        for part in range(sizes.parts):
            state.window[part, place] = values.shuffle(range(part, width, sizes.parts))


def _stretches(length: Int, lanes: int) -> Iterator[Block]:
    """Whole registers, then what is left one by one."""
    whole = length & -lanes
    for start in loop(whole, step=lanes):
        yield Block(start, lanes, lanes)
    if lanes > 1:
        for start in loop(length, start=whole):
            yield Block(start, 1, 1)


def _give_out(view: View, registers: Sequence[Lanes], first: Int, room: Int) -> None:
    """Store one register for each bit of a symbol, interleaved, for at most `room` symbols."""
    bits, lanes = len(registers), registers[0].lanes
    order = [bit * lanes + lane for lane in range(lanes) for bit in range(bits)]
    values = registers[0].shuffle(order, registers[-1])
    with when(room >= lanes):
        view[Block(first * bits, len(order), len(order))] = values
    if lanes > 1:
        with when(room < lanes):
            for k in loop(room * bits):
                view[first * bits + k] = values.holding(builder().extract_element(values.value, k.value))
