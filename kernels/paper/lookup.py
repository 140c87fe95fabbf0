"""A sensor's transmittances and its products with the centres, summed from the tables' rows."""

from collections.abc import Iterator
from operator import mul

from edgebf.kernels.compiler.flow import Block, padded
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex, SideBySide
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, ProductSum, Sum
from edgebf.kernels.compiler.tiles import block_tiles, coefficients, pinned, rows_a_tile, tiles
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.paper.layout import Shape

Found = Iterator[tuple[Block, Complex, Complex]]


def look_up(shape: Shape, tables: Record, sensor: Int) -> Found:
    """For each register of neurons: the transmittances, and -2 x . g for each part, before its scale."""
    packs = current().isa == "avx" and 4 * padded(shape.neurons) <= current().lanes
    return (_by_whole_rows if packs else _by_parts)(shape, tables, sensor)


def _by_parts(shape: Shape, tables: Record, sensor: Int) -> Found:
    overlaps, products = tables.overlaps.row(sensor), tables.products.row(sensor)
    transmittances = tables.first_transmittances.row(sensor)
    first_products = tables.first_products.row(sensor)
    for tile in block_tiles(shape.neurons, rows_a_tile(5)):
        through = [ProductSum(transmittances[neurons]) for neurons in tile]
        along = [ComplexSum(1, first_products[neurons]) for neurons in tile]
        for others, _ in tiles(shape.sensors, unroll=3 if current().lanes > 1 else 1):
            steps, shares = tables.sensor_steps.starting(others[0]), tables.shares.starting(others[0])
            factors = zip(coefficients(overlaps, others), coefficients(products, others), strict=True)
            for row, (overlap, product) in enumerate(factors):
                for k, neurons in enumerate(tile):
                    through[k].add(steps[row, neurons], overlap)
                    along[k].add(shares[row, neurons].each(mul, product))
        for k, neurons in enumerate(tile):
            yield neurons, through[k].partial().each(pinned), along[k].partial().each(pinned)


def _by_whole_rows(shape: Shape, tables: Record, sensor: Int) -> Found:
    """With few neurons, one register holds both parts of one or more rows."""
    pitch, lanes = padded(shape.neurons), current().lanes
    rows = min(lanes // (2 * pitch), padded(shape.sensors))
    lanes, steps, shares = 2 * pitch * rows, tables.sensor_steps.flat(), tables.shares.flat()
    own_row = [lane // (2 * pitch) for lane in range(lanes)]
    own_part = [row + lane // pitch % 2 * rows for lane, row in enumerate(own_row)]
    direct, crossed, along = Sum(1), Sum(1), Sum(1)
    for first in range(0, shape.sensors, rows):
        others = Block(first, rows, shape.sensors)
        cells = Block(2 * pitch * first, lanes, 2 * pitch * shape.sensors)
        overlap, product = tables.overlaps[sensor, others], tables.products[sensor, others]
        step, share = steps[cells], shares[cells]
        if first + rows > shape.sensors:
            overlap, product, step, share = (
                *map(others.trim, (overlap, product)),
                *map(cells.trim, (step, share)),
            )
        direct.add(step * overlap.re.shuffle(own_row))
        crossed.add(step * overlap.im.shuffle(own_row))
        along.add(share * product.re.shuffle(own_part, product.im))

    def parts(total: Real) -> Complex:
        while total.lanes > 2 * pitch:
            half = total.lanes // 2
            total = total.shuffle(range(half)) + total.shuffle(range(half, 2 * half))
        return SideBySide(total)

    neurons, turned = Block(0, pitch, shape.neurons, side_by_side=pitch > 1), crossed.partial()
    turned = turned.shuffle([lane ^ pitch for lane in range(lanes)])
    through = parts(direct.partial() + turned.signed([1 if lane & pitch else -1 for lane in range(lanes)]))
    yield (
        neurons,
        through + tables.first_transmittances[sensor, neurons],
        parts(along.partial()) + tables.first_products[sensor, neurons],
    )
