"""Several epochs on the same sensors, in half the arithmetic. Floating point only.

A step adds a multiple of the sensor's steering vector to each weight column, and moves each centre along
the line to it. So every sensor's transmittances and distances follow from the last ones and from the
products of the steering vectors, with no pass over the elements; and the centres can move once, at the end.
"""

from operator import mul

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Block, Variable, blocks, loop, padded
from edgebf.kernels.functions import constant
from edgebf.kernels.lanes import Int
from edgebf.kernels.layout import Layout
from edgebf.kernels.memory import Pointer, scratch
from edgebf.kernels.neurons import moved_centre
from edgebf.kernels.paper.epoch import Beam
from edgebf.kernels.paper.layout import FIELD, MSE, Shape
from edgebf.kernels.paper.sweeps import TILE, tiles, totals
from edgebf.kernels.real import Real
from edgebf.kernels.sums import ComplexSum, Sum
from edgebf.kernels.trace import current

EPOCHS_A_FILL = 32  # the tables are filled afresh this often, so that their rounding cannot build up
_MOST_CELLS = 2048  # in a table, since they are on the stack


def repay(shape: Shape, lanes: int, count: int) -> bool:
    """Whether so many epochs are quicker with tables. Costs are vector operations a step, roughly."""
    neurons, sensors, registers = shape.neurons, shape.sensors, -(-shape.elements // lanes)
    saved = 8 * neurons * registers + 8 * neurons + 40
    upkeep = 15 * -(-sensors * padded(neurons) // lanes)
    setting_up = (2 * registers + 8) * sensors + (10 * registers + 24) * neurons
    cells = padded(sensors) * max(padded(neurons), sensors)
    return neurons > 0 and cells <= _MOST_CELLS and setting_up < (saved - upkeep) * (count - 1)


def _moved_distance(there: Real, here: Real, separation: Real, pull: Real) -> Real:
    """From a centre to one input, once it is pulled towards another that was `here` (Stewart's theorem)."""
    return there + pull * (separation - there - (here - pull * here))


class _Tables:
    """A row for each sensor. Where neurons are few, several rows share a register."""

    def __init__(self, beam: Beam) -> None:
        shape, layout = beam.shape, Layout(current().format)
        self.beam, self.shape, self.pitch = beam, shape, padded(shape.neurons)
        self.rows = min(max(current().lanes // self.pitch, 1), padded(shape.sensors))
        self.length = padded(shape.sensors) * self.pitch
        # `shares` says how far each centre has come towards each input.
        for name in ("distances", "transmittances", "shares"):
            layout.add(name, FIELD, self.length, complex=True)
        for name in ("overlaps", "separations"):  # psi' . conj(psi), and each part's squared distance
            layout.add(name, FIELD, shape.sensors, shape.sensors, complex=True)
        layout.add("norms", FIELD, shape.sensors, complex=True)
        self.tables = scratch(layout, opaque=True)
        self.energy = Variable(constant(0.0, FIELD))

    def cell(self, sensor: Int | int, neurons: Block, rows: int = 1) -> Block:
        """Where those neurons are in a sensor's row, or in so many rows from there."""
        return Block(sensor * self.pitch + neurons.start, rows * neurons.lanes, self.length)

    def compare_sensors(self) -> None:
        """The overlaps and separations of the steering vectors, from three sums a pair."""
        sensors, tables, steering = self.shape.sensors, self.tables, self.beam.constraints.steering
        for sensor in loop(sensors):
            for block in blocks(sensors):
                tables.overlaps[sensor, block] = tables.separations[sensor, block] = tables.norms[block] = 0j
        for tile, _ in tiles(sensors):
            for sensor in loop(sensors, start=tile[0]):  # the other triangle mirrors this one
                sums = [[Sum(1) for _ in tile] for _ in range(3)]
                for block in self.beam.sweep.blocks():
                    psi = steering[sensor, block]
                    for other, real, imaginary, cross in zip(tile, *sums, strict=True):
                        row = steering[other, block]
                        real.add(row.re * psi.re)
                        imaginary.add(row.im * psi.im)
                        cross.add(row.im * psi.re)
                        cross.add(-row.re * psi.im)
                for (place, re), (_, im), (_, turned) in zip(
                    *(totals(tile, each) for each in sums), strict=True
                ):
                    tables.overlaps[sensor, place] = Complex(re + im, turned)
                    tables.separations[sensor, place] = Complex(re, im)
        for sensor in loop(sensors):
            for other in loop(sensor & -TILE):
                tables.overlaps[other, sensor] = tables.overlaps[sensor, other].conj()
                tables.separations[other, sensor] = tables.separations[sensor, other]
            tables.norms[sensor] = tables.separations[sensor, sensor]
        for sensor in loop(sensors):
            for block in blocks(sensors):
                products = tables.separations[sensor, block]
                tables.separations[sensor, block] = (
                    tables.norms[block] + tables.norms[sensor] - products * 2.0
                )

    def fill(self) -> None:
        """Start from the network as it stands."""
        beam, tables, work = self.beam, self.tables, self.beam.work
        for block in blocks(self.length):
            tables.distances[block] = tables.transmittances[block] = tables.shares[block] = 0j
        for sensor in loop(self.shape.sensors):
            beam.sweep.centres(None, sensor)
            beam.sweep.weights(None, sensor, excite=False)
            for neurons in blocks(self.shape.neurons):
                tables.distances[self.cell(sensor, neurons)] = neurons.trim(work.distances[neurons])
                tables.transmittances[self.cell(sensor, neurons)] = neurons.trim(work.transmittances[neurons])
        for neurons in blocks(self.shape.neurons):
            work.distances[neurons], work.steps[neurons] = tables.distances[self.cell(0, neurons)], 0j
        self.energy.set(beam.activate())

    def step(self, sensor: Int) -> Real:
        """One sensor's step, up to the next one's activations. Returns the squared error."""
        beam, tables, work, last = self.beam, self.tables, self.beam.work, self.shape.sensors - 1
        behind, ahead = (sensor - 1).where(sensor > 0, last), (sensor + 1).where(sensor < last, 0)
        beam.sweep.weights(behind, None, excite=True)
        error = beam.error(sensor, beam.sweep.field(sensor)[0])
        for neurons in blocks(self.shape.neurons):
            work.transmittances[neurons] = tables.transmittances[self.cell(sensor, neurons)]
        beam.learn(error, tables.overlaps[sensor, sensor].re, self.energy.get())
        # The next step waits on its distances, so they go first, and not by way of the table.
        for neurons in blocks(self.shape.neurons):
            there, separation = tables.distances[self.cell(ahead, neurons)], tables.separations[sensor, ahead]
            work.distances[neurons] = there.each(
                _moved_distance, work.distances[neurons], separation, work.pulls[neurons]
            )
        self.energy.set(beam.activate())
        for neurons in blocks(self.shape.neurons):
            self._advance(sensor, neurons)
        return error.power()

    def _advance(self, sensor: Int, neurons: Block) -> None:
        """Apply the sensor's step to every row. Each lane holds one neuron of one row."""
        tables, work, rows, sensors = self.tables, self.beam.work, self.rows, self.shape.sensors
        each_neuron = tables.distances[self.cell(sensor, neurons)], work.pulls[neurons], work.steps[neurons]
        which_neuron = [*range(neurons.lanes)] * rows
        which_row = [k // neurons.lanes for k in range(len(which_neuron))]
        here, pull, step = (z.each(lambda part: part.shuffle(which_neuron)) for z in each_neuron)
        for start in range(0, sensors, rows) if sensors <= 4 * rows else loop(sensors, step=rows):
            cell, others = self.cell(start, neurons, rows), Block(start, rows, sensors)
            overlap, separation = (
                table[sensor, others].each(lambda part: part.shuffle(which_row))
                for table in (tables.overlaps, tables.separations)
            )
            tables.transmittances[cell] = tables.transmittances[cell].plus_product(step, overlap)
            tables.distances[cell] = tables.distances[cell].each(_moved_distance, here, separation, pull)
            own = constant(1.0, FIELD).where(Int.sequence(which_row).equals(sensor - start), 0.0)
            share = tables.shares[cell]
            tables.shares[cell] = share.each(moved_centre, Complex(own, own) - share, pull)

    def settle(self) -> None:
        """Bring the weights and the centres up to date."""
        beam, shape, centres = self.beam, self.shape, self.beam.network.centres
        beam.sweep.weights(shape.sensors - 1, None, excite=False)
        for tile, _ in tiles(shape.neurons):
            for block in blocks(shape.elements):
                starts, moves = [centres[neuron, block] for neuron in tile], [ComplexSum(1) for _ in tile]
                for sensor in loop(shape.sensors):
                    x = beam.constraints.steering[sensor, block]
                    for neuron, start, move in zip(tile, starts, moves, strict=True):
                        move.add((x - start).each(mul, self.tables.shares[sensor * self.pitch + neuron]))
                for neuron, start, move in zip(tile, starts, moves, strict=True):
                    centres[neuron, block] = start + move.partial()


def epochs(shape: Shape, state: Pointer, constraints: Pointer, mse: Pointer, count: Int) -> None:
    """As `count` calls of `epoch`, to rounding. `mse` has room for each."""
    tables = _Tables(Beam(shape, state, constraints, shape.sensors, unroll=4))
    tables.compare_sensors()
    for first in loop(count, step=EPOCHS_A_FILL):
        tables.fill()
        for epoch in loop(count.min(first + EPOCHS_A_FILL), start=first):
            squares = Sum(shape.sensors)
            for sensor in loop(shape.sensors):
                squares.add(tables.step(sensor))
            mse.array(MSE, 1)[epoch] = squares.total() * (1 / shape.sensors)
        tables.settle()
