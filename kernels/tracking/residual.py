"""What the probes of one update should read: the expected weights, less the steps for the probes so far.

It is kept in `state.gradient` until the update's own gradient takes its place.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from edgebf.kernels.compiler.flow import Block, blocks
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.tracking.settings import LEAST_ROW_POWER
from edgebf.kernels.tracking.sizes import ERROR, GRADIENT, SHARE, Sizes
from edgebf.kernels.tracking.steering import steering_blocks

Row = Callable[[Block], Complex]
_STEP = replace(GRADIENT, full=False)  # so that it can be negated


def field(state: Record, sizes: Sizes, row: Row, weights: Row) -> Complex:
    """r' weights, on the measurements' scale. The row is left in `state.row`."""
    total, kept = ComplexSum(sizes.elements), state.row.starting()
    for block in steering_blocks(sizes):
        entries = row(block)
        if current().format.fixed or current().latency_bound:
            total.add(long32.complex_product(entries, weights(block)))
        else:  # fewer operations, in a longer chain
            total.add_product(entries, weights(block))
        kept[block] = entries
    return as_field(state, sizes, total)


def as_field(state: Record, sizes: Sizes, total: ComplexSum) -> Complex:
    """A sum over the array, on the measurements' scale."""
    scale: Real = state.field_scale[()]
    return (total.total().fit(sizes.field) * scale).fit(ERROR)


def row_mean_square(state: Record, sizes: Sizes) -> Real:
    """Of the entries of the row in `state.row`."""
    total = Sum(sizes.elements)
    for block in blocks(sizes.elements):
        total.add(state.row[block].power())
    return (total.total().fit(sizes.field) * (1 / sizes.elements)).max(LEAST_ROW_POWER).fit(SHARE)


class Residual:
    """Takes each probe's step before it predicts the next one's reading."""

    def __init__(self, state: Record, sizes: Sizes) -> None:
        self._state, self._sizes = state, sizes
        for block in blocks(sizes.elements):
            state.gradient[block] = self._start(block)

    def _start(self, block: Block) -> Complex:
        start: Complex = self._state.expected[block].fit(_STEP)
        half = long32.half_cut(GRADIENT)
        return start.each(lambda part: (part + half).within(GRADIENT.limit - half / 2)) if half else start

    def predict(self, row: Row) -> Complex:
        """What a probe with this row should read."""
        residual = self._state.gradient.starting()
        return field(self._state, self._sizes, row, lambda block: residual[block].each(long32.upper))

    def descend(self, step: Complex, emphasis: View | None) -> None:
        """Subtract `step` times the last row's conjugate, and times each element's emphasis."""
        state, step = self._state, (-step).fit(_STEP)
        row, residual = state.row.starting(), state.gradient.starting()
        emphasis = emphasis and emphasis.starting()
        for block in blocks(self._sizes.elements):
            towards = row[block].conj()
            if emphasis:
                towards = towards.each(partial(long32.product, factor=emphasis[block]))
            long32.add_product(residual, block, towards, step)

    def finish(self) -> None:
        """Store the sum of the steps as the gradient."""
        gradient = self._state.gradient
        for block in blocks(self._sizes.elements):
            gradient[block] = self._start(block).each(long32.less, gradient[block])
