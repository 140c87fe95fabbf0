"""The pass over the centres."""

from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.integer import words
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.tiles import (
    coefficient_registers,
    coefficients,
    rows_a_tile,
    store_totals,
    tiles,
)
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.paper.layout import CENTRE
from edgebf.kernels.paper.sweeps import Sensor, Sweeps


def _moved(centre: Real, towards: Real, pull: Real) -> Real:
    """A centre after its step; `pull` is 2 eta_gamma times the sensitivity."""
    return words.plus(centre, words.times(words.minus(towards, centre), pull))


def sweep_centres(sweep: Sweeps, behind: Sensor, ahead: Sensor) -> None:
    """Pull the centres towards one input, and measure each part's squared distance to another."""
    shape, work, trace = sweep.shape, sweep.work, current()
    if not shape.neurons:
        return
    # An offset reaches 1.5 times a centre's range, and must fit a word and then a sum of squares.
    dropped = max(words.spare_bits_squared(shape.elements, CENTRE, scale=2.25), 1)
    # The real parts are then walked first, and the imaginary ones after them.
    apart = (trace.few_registers and trace.lanes == 1) or sweep.long_rows
    held = 2 + coefficient_registers(behind is not None)
    size = 1 if trace.few_registers else rows_a_tile(held // 2 if apart else held)
    for tile, _ in tiles(shape.neurons, size, alike=True):
        for part in loop(2) if apart else [None]:
            sums = [[words.Dot(shape.elements) for _ in range(2 - apart)] for _ in tile]
            rows = [sweep.network.centres.part(part).row(neuron) for neuron in tile]
            pulls, inputs = coefficients(work.pulls.part(part), tile), sweep.inputs(behind, ahead, part=part)
            for block in sweep.blocks():
                last, x = (None if row is None else row[block] for row in inputs)
                for row, pull, distances in zip(rows, pulls, sums, strict=True):
                    centre = row[block]
                    if last is not None:
                        row[block] = centre = centre.each(_moved, last, pull)
                    if x is not None:
                        for distance, *parts in zip(distances, x.registers, centre.registers, strict=True):
                            distance.add_squared_difference(parts[0], parts[1], dropped)
            if ahead is not None:
                store_totals(work.distances.part(part), tile, sums)
