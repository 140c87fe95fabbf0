"""Steering vectors from a direction, with the element pattern read from a table."""

from collections.abc import Callable, Sequence

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Block, blocks
from edgebf.kernels.functions import constant, divide, phasor, sqrt
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import Record
from edgebf.kernels.real import Real
from edgebf.kernels.tracking.sizes import DIRECTION, PATTERN_NODES, SHARE, STEERING, Sizes

Direction = Sequence[Real]


def path_turns(state: Record, sizes: Sizes, direction: Direction, block: Block) -> Real:
    """How far each element lies towards the direction, in wavelengths."""
    turns: Real = state.positions[0, block] * direction[0]
    for axis in range(1, 2 if sizes.flat else 3):
        turns = turns + state.positions[axis, block] * direction[axis]
    return turns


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


def steer(state: Record, sizes: Sizes, boresight: Direction) -> None:
    """Store b, the phases that bring every element into step towards the boresight."""
    field = element_field(state, sizes, boresight) if sizes.pattern == "individual" else None
    for block in blocks(sizes.elements):
        phases = phasor(-path_turns(state, sizes, boresight, block), STEERING)
        state.steer[block] = block.trim(phases * unit(field(block)).conj() if field else phases)


def relative_steering(
    state: Record, sizes: Sizes, probe: Direction, boresight: Direction
) -> Callable[[Block], Complex]:
    """psi * b: how each element's weight, before steering, reaches the probe."""
    offset = [towards - away for towards, away in zip(probe, boresight, strict=True)]
    field = element_field(state, sizes, probe) if sizes.pattern != "isotropic" else None
    own = element_field(state, sizes, boresight) if sizes.pattern == "individual" else None

    def at(block: Block) -> Complex:
        if probe is boresight:
            steering = Complex(constant(1, STEERING), constant(0, STEERING))
        else:
            steering = phasor(path_turns(state, sizes, offset, block), STEERING)
        if field:
            steering = (steering * field(block)).fit(STEERING)
        if own:
            steering = (steering * unit(own(block)).conj()).fit(STEERING)
        trimmed: Complex = block.trim(steering)
        return trimmed

    return at
