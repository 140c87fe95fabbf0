"""Steering vectors from a direction, with the element pattern read from a table or a series."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, TypeVar, cast

from numpy.typing import NDArray

from edgebf.kernels.compiler.flow import Block, blocks, loop
from edgebf.kernels.compiler.gather import gather
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, scratch
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import constant, divide, phasor, sqrt
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.tracking.sizes import (
    DIRECTION,
    PATTERN_NODES,
    PERIOD,
    PHASE_TERMS,
    PHASOR,
    SHARE,
    STEERING,
    Sizes,
)

Direction = Sequence[Real]
Number = TypeVar("Number", Real, NDArray[Any])


@dataclass(frozen=True, kw_only=True)
class _InRun(Block):
    run: Int
    within: Block


def steering_blocks(sizes: Sizes) -> Iterator[Block]:
    """The elements' registers, as `phasors` takes them: on a periodic array, run by run."""
    if not sizes.periodic:
        yield from blocks(sizes.elements)
        return
    for run in loop(sizes.elements // PERIOD):
        for within in blocks(PERIOD):
            yield _InRun(run * PERIOD + within.start, within.lanes, sizes.elements, run=run, within=within)


def _towards(sizes: Sizes, direction: Direction, position: Callable[[int], Real]) -> Complex:
    axes = range(2 if sizes.flat else 3)
    return phasor(reduce(add, (long32.product(position(k), direction[k], len(axes)) for k in axes)), STEERING)


class Grid:
    """An array of like runs of elements. A phasor is that in the first `run`, times one of the `shifts`."""

    def __init__(self, state: Record, sizes: Sizes, length: int) -> None:
        self._state, self._sizes, self.length, self.runs = state, sizes, length, sizes.elements // length
        layout = Layout(current().format)
        layout.add("run", PHASOR, length, complex=True)
        layout.add("shifts", PHASOR, self.runs, complex=True)
        known = scratch(layout)
        self.run, self.shifts = known.run, known.shifts

    def steer(self, direction: Direction) -> None:
        """Store both for a direction."""
        state, sizes = self._state, self._sizes
        stored = self.length == PERIOD and sizes.periodic

        def own(block: Block, axis: int) -> Real:
            return cast(Real, state.positions[axis, block])

        def shift(block: Block, axis: int) -> Real:
            if stored:
                return cast(Real, state.shifts[axis, block])
            starts = gather(state.positions, block.indices() * self.length, axis)
            return cast(Real, starts - state.positions[axis, 0])

        for view, count, position in ((self.run, self.length, own), (self.shifts, self.runs, shift)):
            for block in blocks(count):
                view[block] = _towards(sizes, direction, partial(position, block))


def phasors(state: Record, sizes: Sizes, direction: Direction) -> Callable[[Block], Complex]:
    """exp(2 pi j position . direction). On a periodic array it is a run's own times that of its shift."""
    if not sizes.periodic:
        return lambda block: _towards(sizes, direction, lambda axis: state.positions[axis, block])
    known = Grid(state, sizes, PERIOD)
    known.steer(direction)

    def at(block: Block) -> Complex:
        assert isinstance(block, _InRun)
        turned = long32.complex_product(known.run[block.within], known.shifts[block.run])
        return turned.within(1.01).fit(STEERING)

    return at


def null_direction(state: Record, null: Int) -> tuple[Direction, Flag]:
    """One of the nulls, and whether it is set: a unit vector, and not zeros."""
    x, y, z = direction = [state.null_directions[axis, null] for axis in range(3)]
    return direction, x * x + y * y + z * z > 0.5


def _cell(coordinate: Real) -> tuple[Int, Real]:
    """The table's cell along one side, and the position within it."""
    cells = PATTERN_NODES - 1
    index, rest = ((coordinate.clip(-0.9999, 0.9999) + 1) * (cells / 2) - 0.5).split()
    return index.max(0).min(cells - 1), rest + 0.5


def element_field(state: Record, sizes: Sizes, direction: Direction) -> Callable[[Block], Complex]:
    """The elements' field, by bilinear interpolation. A stereographic map keeps the horizon smooth."""
    (row, down), (column, across) = (_cell(divide(x, direction[2] + 1, DIRECTION)) for x in direction[:2])

    def interpolate(elements: Block | int) -> Complex:
        def along(node: Int) -> Complex:
            left, right = state.pattern[node, elements], state.pattern[node + 1, elements]
            between: Complex = left + (right - left) * across
            return between.fit(STEERING)

        upper, lower = along(row * PATTERN_NODES + column), along((row + 1) * PATTERN_NODES + column)
        return (upper + (lower - upper) * down).fit(STEERING)

    if sizes.pattern == "individual":
        return interpolate
    common = interpolate(0)
    return lambda _: common


def unit(value: Complex) -> Complex:
    """The value's phase as a phasor; 1 where it is next to nothing."""
    magnitude = sqrt(value.power(), SHARE)
    scaled = value.each(lambda part: divide(part, magnitude, STEERING))
    return scaled.where(magnitude > 1e-3, 1.0).fit(STEERING)


def phase_terms(u: Number, v: Number, w: Number) -> list[Number]:
    """The terms, after the constant, of the series for an element's phase towards a unit vector."""
    return [u, v, w, u * u, u * v, v * v]


def _steer_smoothly(state: Record, sizes: Sizes, boresight: Direction) -> None:
    """`steer`, where each element's own phase is a series, which adds to that of its path."""
    terms, axes = [term.fit(STEERING) for term in phase_terms(*boresight)], range(2 if sizes.flat else 3)
    for block in blocks(sizes.elements):
        own = long32.product(state.pattern[1, block], terms[0], PHASE_TERMS)
        for k, term in enumerate(terms[1:], 2):
            own = long32.plus_product(own, state.pattern[k, block], term, PHASE_TERMS)
        path = [long32.product(state.positions[axis, block], boresight[axis], len(axes)) for axis in axes]
        turns = own + (reduce(add, path) + long32.short(state.pattern[0, block]))
        state.steer[block] = block.trim(phasor(turns, STEERING).conj())


def steer(state: Record, sizes: Sizes, boresight: Direction) -> None:
    """Store b, the phases that bring every element into step towards the boresight."""
    if sizes.pattern == "smooth":
        _steer_smoothly(state, sizes, boresight)
        return
    field = element_field(state, sizes, boresight) if sizes.pattern == "individual" else None
    towards = phasors(state, sizes, boresight)
    for block in steering_blocks(sizes):
        phases = towards(block).conj()
        state.steer[block] = block.trim(phases * unit(field(block)).conj() if field else phases)


def relative_steering(
    state: Record, sizes: Sizes, probe: Direction, boresight: Direction
) -> Callable[[Block], Complex]:
    """psi * b: how each element's weight, before steering, reaches the probe."""
    offset = [there - here for there, here in zip(probe, boresight, strict=True)]
    field = element_field(state, sizes, probe) if sizes.pattern in ("common", "individual") else None
    own = element_field(state, sizes, boresight) if sizes.pattern == "individual" else None

    towards = None if probe is boresight else phasors(state, sizes, offset)

    def at(block: Block) -> Complex:
        if towards is None:
            steering = Complex(constant(1, STEERING), constant(0, STEERING))
        else:
            steering = towards(block)
        if field:
            steering = long32.complex_product(steering, field(block)).fit(STEERING)
        if own:
            steering = (steering * unit(own(block)).conj()).fit(STEERING)
        trimmed: Complex = block.trim(steering)
        return trimmed

    return at
