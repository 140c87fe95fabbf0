"""The network's sum taken centre by centre, with one centre in each lane, and the tracking of its levels.

It serves where a decision waits for the one before, and where the trellis would be too large for the stack.
"""

from edgebf.kernels.compiler.flow import Block, Variable, blocks, loop
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.folds import across_lanes
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant, from_int
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.equalizer.evidence import Evidence, Gaussian, farther
from edgebf.kernels.equalizer.state import SAMPLE, EqualizerSizes, Run, spread

_FAR = 1e30  # beyond any distance; in fixed point it saturates
_LARGEST_ERROR = 0.125  # of full scale, so that an outlier cannot throw the levels far
_NUDGE = Signal("step * error", 2.0**-5)


def weigh_centres(basis: Gaussian, state: Record, inputs: list[list[Real]]) -> list[Evidence]:
    """The evidence for each value of the decided symbol, from the samples by age and part."""
    sizes = basis.sizes
    known = state.decided[()] << sizes.bits * sizes.unknown if sizes.feedback else Int.of(0)
    return [
        _weigh(basis, state, inputs, known | digit * sizes.runs(sizes.delay))
        for digit in range(sizes.runs(1))
    ]


def _weigh(basis: Gaussian, state: Record, inputs: list[list[Real]], known: Int) -> Evidence:
    """The sum over the centres that agree with the known digits."""
    sizes = basis.sizes
    count = sizes.runs(sizes.unknown - 1)
    lanes = next(iter(blocks(count, unroll=count))).lanes
    nearest = Variable(constant(_FAR, sizes.distance).broadcast(lanes))
    for interferer in loop(sizes.cochannel_states):
        for block in blocks(count):
            distance = None
            for age, sample in enumerate(inputs):
                for part, value in enumerate(sample):
                    centre = _coordinate(sizes, state, part, age, known, block)
                    if sizes.cochannel_taps:
                        run = interferer >> sizes.bits * age & sizes.runs(sizes.cochannel_taps) - 1
                        centre = (centre + state.interference[part, run]).fit(SAMPLE)
                    distance = farther(distance, centre, value).fit(sizes.distance)
            assert distance is not None
            state.distances[Block(interferer * count + block.start, lanes, lanes)] = distance
            nearest.set(nearest.get().min(distance))
    least = across_lanes(nearest.get(), Real.min)
    weight = Sum(terms=sizes.states >> sizes.bits)
    for start in loop(sizes.states >> sizes.bits, step=lanes):
        weight.add(basis.activation(state.distances[Block(start, lanes, lanes)] - least))
    return Evidence(least, weight.total().fit(sizes.weight))


def _coordinate(sizes: EqualizerSizes, state: Record, part: int, age: int, known: Int, block: Block) -> Real:
    """One coordinate of a block of centres: neighbouring levels, repeated in a pattern that is fixed."""

    def level(run: Run) -> Run:
        return run >> sizes.bits * age & sizes.levels - 1

    pattern = [level(spread(sizes, lane, sizes.delay)) for lane in range(block.lanes)]
    reach = max(pattern) + 1
    levels: Real = state.levels[
        part, Block(level(known | spread(sizes, Int.of(block.start), sizes.delay)), reach, reach)
    ]
    return levels.shuffle(pattern)


def track_levels(sizes: EqualizerSizes, state: Record, sample: list[Real]) -> None:
    """Move the levels towards the sample that the latest decisions explain.

    All levels move as an LMS step on the taps would move them, which follows a fading channel quickly.
    The level that was seen takes one step more, which follows the part that is not linear.
    """
    seen = state.decided[()] & sizes.levels - 1
    nudge = [
        ((value - state.levels[part, seen]).clip(-_LARGEST_ERROR, _LARGEST_ERROR) * state.step[()]).fit(
            _NUDGE
        )
        for part, value in enumerate(sample)
    ]
    for block in blocks(sizes.levels):
        runs = block.indices()
        # The sum over taps of conj(seen symbol) * symbol, counted in bits that differ.
        alike = sizes.bits * (sizes.taps + runs.equals(seen).to_int()) - 2 * _ones(runs ^ seen)
        along = from_int(alike, sizes.bits * (sizes.taps + 1)) * (1 / sizes.bits)
        moves = [part * along for part in nudge]
        if sizes.bits == 2:
            turned = _ones((runs ^ seen >> 1) & 0x5555) - _ones((runs >> 1 ^ seen) & 0x5555)
            move = Complex(*nudge) * Complex(along, from_int(turned, sizes.taps))
            moves = [move.re, move.im]
        for part, change in enumerate(moves):
            state.levels[part, block] = state.levels[part, block] + change


def _ones(bits: Int) -> Int:
    """How many of the low 16 bits are set."""
    bits -= bits >> 1 & 0x5555
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333)
    bits = bits + (bits >> 4) & 0x0F0F
    return bits + (bits >> 8) & 0x1F
