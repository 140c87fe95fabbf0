"""The network's sum, factorised along the channel's trellis, with one symbol in each lane.

A centre's Gaussian is a product of one factor a sample, and each factor depends on `taps` symbols alone.
Summing out one symbol at a time from both ends of the input therefore gives the same total from about
`order * levels` terms in place of one a state.
"""

from collections.abc import Callable, Iterable
from typing import Any

from edgebf.kernels.compiler.flow import Block, loop
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, scratch
from edgebf.kernels.compiler.numbers.functions import constant
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.equalizer.evidence import Evidence, Gaussian, farther
from edgebf.kernels.equalizer.state import EqualizerSizes, spread

Index = Any  # an `int` in unrolled code, an `Int` in a loop
_MOST_UNROLLED = 16  # branches


class _Row:
    """Evidence for each node of the trellis, on the stack; in registers if the trellis is unrolled."""

    def __init__(self, sizes: EqualizerSizes, nodes: int, lanes: int) -> None:
        layout = Layout(current().format)
        layout.add("distance", sizes.distance, nodes * lanes)
        layout.add("weight", sizes.weight, nodes * lanes)
        self._room, self._lanes = scratch(layout), lanes

    def __getitem__(self, node: Index) -> Evidence:
        block = Block(node * self._lanes, self._lanes, self._lanes)
        return Evidence(self._room.distance[block], self._room.weight[block])

    def __setitem__(self, node: Index, evidence: Evidence) -> None:
        block = Block(node * self._lanes, self._lanes, self._lanes)
        self._room.distance[block], self._room.weight[block] = evidence.distance, evidence.weight


def weigh_trellis(
    basis: Gaussian, state: Record, sample: Callable[[Index], list[Real]], lanes: int
) -> list[Evidence]:
    """The evidence for each value of the decided symbol. `sample(age)` gives a sample's parts."""
    sizes = basis.sizes
    alphabet, nodes = sizes.runs(1), sizes.runs(sizes.taps - 1)
    unrolled = sizes.levels <= _MOST_UNROLLED
    unit = constant(1.0, sizes.weight).broadcast(lanes)

    def each(count: int, start: int = 0) -> Iterable[Index]:
        return range(start, count) if unrolled or count <= start + 1 else loop(count, start)

    def branch(run: Index, parts: list[Real], newer: _Row | None, older: _Row | None) -> Evidence:
        """For a run of symbols: its sample's factor, times what has been summed on either side."""
        sides = [row[node] for row, node in ((newer, run & nodes - 1), (older, run >> sizes.bits)) if row]
        distance, weight = (sides[0].distance, sides[0].weight) if sides else (None, unit)
        if len(sides) == 2:
            distance, weight = sides[0].distance + sides[1].distance, weight * sides[1].weight
        for part, value in enumerate(parts):
            distance = farther(distance, state.levels[part, run], value)
        assert distance is not None
        return Evidence(distance.fit(sizes.distance), weight.fit(sizes.weight))

    def from_newest(node: Index, step: Index, summed: _Row | None) -> Evidence:
        return basis.total([branch(node * alphabet + k, sample(step), summed, None) for k in range(alphabet)])

    def from_oldest(node: Index, step: Index, summed: _Row | None) -> Evidence:
        parts = sample(sizes.order - 1 - step)
        return basis.total([branch(node + k * nodes, parts, None, summed) for k in range(alphabet)])

    def sweep(stage: Callable[[Index, Index, _Row | None], Evidence], steps: int) -> _Row | None:
        if not steps:
            return None
        summed, following = _Row(sizes, nodes, lanes), _Row(sizes, nodes, lanes)
        for node in each(nodes):
            summed[node] = stage(node, 0, None)
        for step in loop(steps, start=1) if steps > 1 else ():
            for node in each(nodes):
                following[node] = stage(node, step, summed)
            for node in each(nodes):
                summed[node] = following[node]
        return summed

    middle = min(sizes.delay, sizes.order - 1)  # a sample that depends on the decided symbol
    newer, older = sweep(from_newest, middle), sweep(from_oldest, sizes.order - 1 - middle)
    group, totals = nodes if unrolled else 2, _Row(sizes, alphabet, lanes)

    def grouped(index: Index, digit: int) -> Evidence:
        runs = (spread(sizes, index * group + k, sizes.delay - middle, digit) for k in range(group))
        return basis.total([branch(run, sample(middle), newer, older) for run in runs])

    for digit in range(alphabet):
        totals[digit] = grouped(0, digit)
    for index in each(nodes // group, start=1):
        for digit in range(alphabet):
            totals[digit] = basis.total([totals[digit], grouped(index, digit)])
    return [totals[digit] for digit in range(alphabet)]
