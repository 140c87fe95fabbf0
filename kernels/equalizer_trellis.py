"""The network's sum, factorised along the channel's trellis, with one symbol in each lane.

A centre's Gaussian is a product of one factor a sample, and each factor depends on `taps` symbols alone.
Summing out one symbol at a time from both ends of the input therefore gives the same total from about
`order * levels` terms in place of one a state.
"""

from collections.abc import Callable, Sequence

from edgebf.kernels.equalizer_evidence import Basis, Evidence, farther
from edgebf.kernels.flow import Block, Variable, loop
from edgebf.kernels.formats import Signal
from edgebf.kernels.functions import constant
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import Record
from edgebf.kernels.real import Real


def variable(value: Real, signal: Signal) -> Variable[Real]:
    """A variable that starts at `value` and can hold the signal's whole range."""
    holder = Variable(constant(signal.limit, signal).broadcast(value.lanes))
    holder.set(value.fit(signal))
    return holder


def weigh_trellis(basis: Basis, state: Record, newest: Block) -> list[Evidence]:
    """The evidence for each value of the decided symbol. `newest` is the latest samples' place."""
    sizes = basis.sizes
    alphabet, nodes = sizes.runs(1), sizes.runs(sizes.taps - 1)
    unit = constant(1.0, sizes.weight).broadcast(newest.lanes)

    def branches(
        age: Int | int, newer: Sequence[Evidence], older: Sequence[Evidence]
    ) -> Callable[[int], Evidence]:
        """For a run of symbols: the factor of the sample of that age, times what is summed on either side."""
        place = Block(Int.of(newest.start) - age, newest.lanes, newest.lanes)
        sample = [state.window[part, place] for part in range(sizes.parts)]

        def branch(run: int) -> Evidence:
            sides = [*newer[run % nodes :][:1], *older[run // alphabet :][:1]]
            distance, weight = (sides[0].distance, sides[0].weight) if sides else (None, unit)
            if len(sides) == 2:
                distance, weight = sides[1].distance + sides[0].distance, weight * sides[1].weight
            for part, value in enumerate(sample):
                distance = farther(distance, state.levels[part, run], value)
            assert distance is not None
            return Evidence(distance.fit(sizes.distance), weight.fit(sizes.weight))

        return branch

    def from_newest(step: Int | int, summed: Sequence[Evidence]) -> list[Evidence]:
        branch = branches(step, summed, ())
        return [basis.total([branch(node * alphabet + k) for k in range(alphabet)]) for node in range(nodes)]

    def from_oldest(step: Int | int, summed: Sequence[Evidence]) -> list[Evidence]:
        branch = branches(sizes.order - 1 - step, (), summed)
        return [basis.total([branch(k * nodes + node) for k in range(alphabet)]) for node in range(nodes)]

    def sweep(stage: Callable[[Int | int, Sequence[Evidence]], list[Evidence]], steps: int) -> list[Evidence]:
        if steps <= 1:
            return stage(0, ()) if steps else []
        start = constant(0.0, sizes.distance).broadcast(newest.lanes)
        held = [(variable(start, sizes.distance), variable(unit, sizes.weight)) for _ in range(nodes)]

        def summed() -> list[Evidence]:
            return [Evidence(distance.get(), weight.get()) for distance, weight in held]

        for step in loop(steps):
            for (distance, weight), node in zip(held, stage(step, summed()), strict=True):
                distance.set(node.distance)
                weight.set(node.weight)
        return summed()

    middle = min(sizes.delay, sizes.order - 1)  # a sample that depends on the decided symbol
    branch = branches(middle, sweep(from_newest, middle), sweep(from_oldest, sizes.order - 1 - middle))
    place = sizes.runs(sizes.delay - middle)
    return [
        basis.total([branch(run) for run in range(sizes.levels) if run // place % alphabet == digit])
        for digit in range(alphabet)
    ]
