"""The steering vectors' products with each other, which the tables keep while the sensors stay."""

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import loop
from edgebf.kernels.memory import Record
from edgebf.kernels.paper.sweeps import Sweeps
from edgebf.kernels.paper.tiles import rows_a_tile, tiles, totals
from edgebf.kernels.sums import Sum


def compare_sensors(sweep: Sweeps, tables: Record) -> None:
    """Fill `overlaps`, `products`, `norms` and `separations`, from three sums for each pair of sensors."""
    sensors, steering, size = sweep.shape.sensors, sweep.steering, rows_a_tile(3)
    for tile, _ in tiles(sensors, size):
        others = [steering.row(other) for other in tile]
        for sensor in loop(sensors, start=tile[0]):  # the other triangle mirrors this one
            sums = [[Sum(1) for _ in tile] for _ in range(3)]
            own = steering.row(sensor)
            for block in sweep.blocks():
                psi = own[block]
                for other, real, imaginary, cross in zip(others, *sums, strict=True):
                    row = other[block]
                    real.add(row.re * psi.re)
                    imaginary.add(row.im * psi.im)
                    cross.add(row.re * psi.im)
                    cross.add(-row.im * psi.re)
            for (place, re), (_, im), (_, turned) in zip(*(totals(tile, each) for each in sums), strict=True):
                tables.overlaps[sensor, place] = Complex(re + im, turned)
                tables.products[sensor, place] = Complex(re, im) * -2.0
    for sensor in loop(sensors):
        for other in loop(sensor & -size):
            tables.overlaps[other, sensor] = tables.overlaps[sensor, other].conj()
            tables.products[other, sensor] = tables.products[sensor, other]
        tables.norms[sensor] = tables.products[sensor, sensor] * -0.5
    for sensor in loop(sensors):
        ahead = (sensor + 1).where(sensor < sensors - 1, 0)
        tables.separations[sensor] = (
            tables.norms[sensor] + tables.norms[ahead] + tables.products[sensor, ahead]
        )
