"""Products of rows with every steering vector, from which the tables are filled."""

from collections.abc import Iterator
from typing import Any

from edgebf.kernels.compiler.flow import loop, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.compiler.tiles import rows_a_tile, tiles, totals
from edgebf.kernels.paper.sweeps import Sweeps


def _products(
    sweep: Sweeps, rows: View, count: int, cross: int = 0, triangle: bool = False
) -> Iterator[tuple[Int, Any, list[Real]]]:
    """For each sensor and place among the rows: the sums of re re, of im im, and of re im + `cross` im re.

    A tile of rows meets all the sensors in turn, so that it stays in the cache.
    """
    for tile, _ in tiles(count, rows_a_tile(3 if cross else 2)):
        others = [rows.row(other) for other in tile]
        for sensor in loop(sweep.shape.sensors, start=tile[0] if triangle else 0):
            sums, own = [[Sum(1) for _ in tile] for _ in range(3 if cross else 2)], sweep.steering.row(sensor)
            for block in sweep.blocks():
                psi = own[block]
                for other, real, imaginary, *crossed in zip(others, *sums, strict=True):
                    row = other[block]
                    real.add(row.re * psi.re)
                    imaginary.add(row.im * psi.im)
                    if cross and sweep.three_products:  # the first two are taken out below
                        crossed[0].add((row.re + row.im * cross) * (psi.re + psi.im))
                    elif cross:
                        crossed[0].add(row.re * psi.im)
                        crossed[0].add(row.im * cross * psi.re)
            for parts in zip(*(totals(tile, each) for each in sums), strict=True):
                (place, *_), (re, im, *rest) = zip(*parts, strict=True)
                if sweep.three_products:
                    rest = [mixed - re - im * cross for mixed in rest]
                yield sensor, place, [re, im, *rest]


def compare_network(sweep: Sweeps, tables: Record) -> None:
    """Fill `first_products` and `first_transmittances`, whose rows must be zero."""
    neurons, network = sweep.shape.neurons, sweep.network
    for sensor, place, (re, im) in _products(sweep, network.centres, neurons):
        tables.first_products[sensor, place] = Complex(re, im) * -2.0
    with when(tables.weighted[()] > 0):
        for sensor, place, (re, im, crossed) in _products(sweep, network.weights, neurons, cross=1):
            tables.first_transmittances[sensor, place] = Complex(re - im, crossed)


def compare_sensors(sweep: Sweeps, tables: Record) -> None:
    """Fill `overlaps`, `products`, `norms` and `separations`."""
    sensors, size = sweep.shape.sensors, rows_a_tile(3)
    for sensor, place, (re, im, crossed) in _products(
        sweep, sweep.steering, sensors, cross=-1, triangle=True
    ):
        tables.overlaps[sensor, place] = Complex(re + im, crossed)
        tables.products[sensor, place] = Complex(re, im) * -2.0
    for sensor in loop(sensors):  # the other triangle mirrors that one
        for other in loop(sensor & -size):
            tables.overlaps[other, sensor] = tables.overlaps[sensor, other].conj()
            tables.products[other, sensor] = tables.products[sensor, other]
        tables.norms[sensor] = tables.products[sensor, sensor] * -0.5
    for sensor in loop(sensors):
        ahead = (sensor + 1).where(sensor < sensors - 1, 0)
        tables.separations[sensor] = (
            tables.norms[sensor] + tables.norms[ahead] + tables.products[sensor, ahead]
        )
