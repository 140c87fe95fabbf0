"""What the sensors of one update should read: the expected weights, less the steps for the sensors so far."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol

from edgebf.kernels.compiler.flow import Block, block_lanes, blocks, loop, when
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, View, scratch
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.compiler.tiles import rows_a_tile, tiles
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.tracking.settings import LEAST_ROW_POWER
from edgebf.kernels.tracking.sizes import DRIFT, ERROR, GAIN, GRADIENT, PERIOD, SHARE, STEP, Sizes
from edgebf.kernels.tracking.steering import Direction, Grid, steering_blocks

Row = Callable[[Block], Complex]
_added = partial(long32.added, signal=GRADIENT)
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


def _mean(total: Sum, sizes: Sizes, signal: Signal = SHARE) -> Real:
    """Of a sum over the array."""
    whole = Signal.covering("", signal.limit * sizes.elements / 2, long=True)
    return (total.total().fit(whole) * (1 / sizes.elements)).fit(signal)


def row_mean_square(state: Record, sizes: Sizes) -> Real:
    """Of the entries of the row in `state.row`."""
    total = Sum(sizes.elements)
    for block in blocks(sizes.elements):
        total.add(state.row[block].power())
    return _mean(total, sizes).max(LEAST_ROW_POWER).fit(SHARE)


class Residual(Protocol):
    """Takes each sensor's step before it predicts the next one's reading."""

    def predict(self, sensor: Int) -> Complex:
        """What a sensor should read."""

    def row_power(self) -> Real:
        """The mean square of the entries in that sensor's row."""

    def descend(self, step: Complex) -> None:
        """Subtract `step` times that row's conjugate."""

    def finish(self) -> None:
        """Store the sum of the steps as the gradient."""


class SkyResidual:
    """For rows that differ at each update. It is kept in `state.gradient`, until the gradient replaces it.

    Each element's share of a step is its `emphasis`.
    """

    def __init__(self, state: Record, sizes: Sizes, row: Callable[[Int], Row], emphasis: View | None) -> None:
        self._row = row
        self._begin(state, sizes, emphasis)

    def _begin(self, state: Record, sizes: Sizes, emphasis: View | None) -> None:
        self._state, self._sizes, self._emphasis = state, sizes, emphasis
        for block in blocks(sizes.elements):
            state.gradient[block] = self._start(block)

    def _start(self, block: Block) -> Complex:
        start: Complex = self._state.expected[block].fit(_STEP)
        half = long32.half_cut(GRADIENT)
        return start.each(lambda part: (part + half).within(GRADIENT.limit - half / 2)) if half else start

    def predict(self, sensor: Int) -> Complex:
        row, residual = self._row(sensor), self._state.gradient.starting()
        return field(self._state, self._sizes, row, lambda block: residual[block].each(long32.upper))

    def row_power(self) -> Real:
        unit_row = self._sizes.pattern == "isotropic"
        return constant(1, SHARE) if unit_row else row_mean_square(self._state, self._sizes)

    def descend(self, step: Complex) -> None:
        state, step = self._state, (-step).fit(_STEP)
        row, residual = state.row.starting(), state.gradient.starting()
        emphasis = self._emphasis and self._emphasis.starting()
        for block in blocks(self._sizes.elements):
            towards = row[block].conj()
            if emphasis:
                towards = towards.each(partial(long32.product, factor=emphasis[block]))
            long32.add_product(residual, block, towards, step)

    def finish(self) -> None:
        gradient = self._state.gradient
        for block in blocks(self._sizes.elements):
            gradient[block] = self._start(block).each(long32.less, gradient[block])


class GridResidual(SkyResidual):
    """For isotropic elements on a grid, in floating point. No row is formed: a run's sum is shifted once."""

    def __init__(
        self, state: Record, sizes: Sizes, offset: Callable[[Int], Direction], emphasis: View | None
    ) -> None:
        self._offset, self._grid = offset, Grid(state, sizes, self.run_length(sizes))
        self._begin(state, sizes, emphasis)

    @staticmethod
    def run_length(sizes: Sizes) -> int:
        """The shortest run of whole registers that the array repeats, or 0 if this class cannot serve."""
        lanes = block_lanes(sizes.elements)
        if lanes == 1 and sizes.elements <= PERIOD:  # the smallest boards need the flash more
            return 0
        length = sizes.columns if sizes.columns >= lanes else PERIOD * sizes.periodic
        return length * (sizes.pattern == "isotropic" and not current().format.fixed)

    def _along(self, run: Int) -> Iterator[tuple[Block, Block]]:
        """A run's registers in the array, and in the first run."""
        length, elements = self._grid.length, self._sizes.elements
        for own in blocks(length, unroll=length):
            yield Block(run * length + own.start, own.lanes, elements), own

    def predict(self, sensor: Int) -> Complex:
        grid, residual, total = self._grid, self._state.gradient.starting(), ComplexSum(self._sizes.elements)
        grid.steer(self._offset(sensor))
        for run in loop(grid.runs):
            along = ComplexSum(grid.length)
            for place, own in self._along(run):
                along.add_product(grid.run[own], residual[place])
            if current().latency_bound:
                total.add(along.partial() * grid.shifts[run])
            else:
                total.add_product(along.partial(), grid.shifts[run])
        return as_field(self._state, self._sizes, total)

    def descend(self, step: Complex) -> None:
        grid, residual = self._grid, self._state.gradient.starting()
        emphasis = self._emphasis and self._emphasis.starting()
        for run in loop(grid.runs):
            turned = -step * grid.shifts[run].conj()
            for place, own in self._along(run):
                towards = grid.run[own].conj()
                towards = towards * emphasis[place] if emphasis else towards
                long32.add_product(residual, place, towards, turned)


def _add_product(total: ComplexSum, left: Complex, right: Complex) -> None:
    """Add `left * right` to a sum of `InnerProduct`s."""
    total.re.add_products(left, right.conj())
    total.im.add_products(left, Complex(right.im, right.re))


class ProbeResidual:
    """For built-in probes, whose row is a fixed baseline times the slot's currents.

    Those currents are all as strong, so the rows' products with each other are the baselines', which are
    worked out once. A step then changes the later predictions with no pass over the elements.
    """

    def __init__(self, state: Record, sizes: Sizes, frame: Int) -> None:
        self._state, self._sizes, self._sent = state, sizes, state.sent.row(frame)
        self._baseline = state.tuned_baseline if sizes.envelope else state.baseline
        layout = Layout(current().format)
        layout.add("fields", ERROR, sizes.sensors, complex=True)
        layout.add("steps", _STEP, sizes.sensors, complex=True)
        self._work, self._sensor = scratch(layout), Int.of(0)
        with when(state.overlaps_known[()].equals(0)):
            self._compare_baselines()
        power = long32.InnerProduct(2 * sizes.elements)
        for block in blocks(sizes.elements):
            sent, drift = self._sent[block], state.local[block].fit(DRIFT)
            state.expected[block] = sent * Complex(1 - drift.re, -drift.im)
            power.add_products(sent, sent)
        self._slot_power = _mean(power, sizes, STEP)
        self._reach = (self._slot_power * (state.field_scale[()] * sizes.elements).fit(GAIN)).fit(GAIN)
        self._hear()

    def _compare_baselines(self) -> None:
        state, sizes, baseline = self._state, self._sizes, self._baseline
        for first in loop(sizes.sensors):
            for later in loop(sizes.sensors, start=first):
                total = ComplexSum(2 * sizes.elements, kind=long32.InnerProduct)
                for block in blocks(sizes.elements):
                    _add_product(total, baseline[later, block], baseline[first, block].conj())
                state.overlaps[first, later] = Complex(*(_mean(part, sizes) for part in total))
        state.overlaps_known[()] = 1

    def _hear(self) -> None:
        """Store what each probe should read before any step."""
        state, sizes = self._state, self._sizes
        for tile, _ in tiles(sizes.sensors, 1 if current().few_registers else rows_a_tile(2), alike=True):
            rows, expected = [self._baseline.row(probe) for probe in tile], state.expected.starting()
            totals = [ComplexSum(2 * sizes.elements, kind=long32.InnerProduct) for _ in tile]
            for block in blocks(sizes.elements, a_turn=1 + current().short_offsets):
                radiated = expected[block]
                for row, total in zip(rows, totals, strict=True):
                    _add_product(total, row[block], radiated)
            for probe, total in zip(tile, totals, strict=True):
                self._work.fields[probe], self._work.steps[probe] = as_field(state, sizes, total), 0j

    def predict(self, sensor: Int) -> Complex:
        self._sensor = sensor
        predicted: Complex = self._work.fields[sensor]
        return predicted

    def row_power(self) -> Real:
        own: Real = self._state.overlaps[self._sensor, self._sensor].re
        return (own * self._slot_power).fit(SHARE).max(LEAST_ROW_POWER).fit(SHARE)

    def descend(self, step: Complex) -> None:
        self._work.steps[self._sensor] = step = step.fit(_STEP)
        heard, overlaps = (step * -self._reach).fit(ERROR), self._state.overlaps.row(self._sensor)
        for later in loop(self._sizes.sensors, start=self._sensor + 1):
            long32.add_product(self._work.fields, later, overlaps[later], heard)

    def finish(self) -> None:
        for tile, first in tiles(self._sizes.sensors):
            rows, gradient = [self._baseline.row(probe) for probe in tile], self._state.gradient.starting()
            steps = [self._work.steps[probe] for probe in tile]
            for block in blocks(self._sizes.elements):
                along = long32.conjugate_products([row[block] for row in rows], steps)
                term = long32.conjugate_products([self._sent[block]], [along])
                gradient[block] = term if first else gradient[block].each(_added, term)
