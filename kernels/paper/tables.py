"""Epochs on the same sensors, in half the arithmetic or less. Floating point only.

A step adds a multiple of the sensor's steering vector to each weight column, and moves each centre along
the line to it. So since the tables were filled, from weights W0 and centres g0,

    W[:, n] = W0[:, n] + sum_j steps[j, n] conj(psi_j)
    g_n     = scales[n] (origins[n] g0_n + sum_j shares[j, n] psi_j),  each part on its own.

Transmittances and distances then follow from the products of the steering vectors with each other, with no
pass over the elements. With no more sensors than neurons, the currents are formed in this way too. The
network in the state lags behind until `settle`.
"""

from collections.abc import Iterator, Sequence
from operator import mul

from edgebf.kernels.compiler.flow import Block, Variable, barrier, blocks, loop, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer, Record, View, stack_buffer
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import constant, divide
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, ProductSum, Sum
from edgebf.kernels.compiler.tiles import block_tiles, rows_a_tile, store_totals, tiles
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.paper import epoch as plain
from edgebf.kernels.paper.field import received
from edgebf.kernels.paper.layout import FIELD, MSE, Shape
from edgebf.kernels.paper.lookup import look_up
from edgebf.kernels.paper.products import compare_network, compare_sensors
from edgebf.kernels.paper.sweeps import SHORT_ROW
from edgebf.kernels.paper.table_layout import CARRIED, layout, possible, worthwhile
from edgebf.kernels.paper.weights import Mixture, mix, sweep_weights

EPOCHS_A_FILL = 256  # the tables are filled afresh this often, so that their rounding cannot build up
_LEAST_SCALE = 1e-6  # below this, the scales are multiplied into the tables
_TINY_SCALE = 1e-20  # stands for zero, when a centre is pulled all the way to an input


def _currents_from_sensors(shape: Shape) -> bool:
    return shape.sensors <= shape.neurons


def _moved_distance(there: Real, here: Real, separation: Real, pull: Real) -> Real:
    """From a centre to one input, once it is pulled towards another that was `here` (Stewart's theorem)."""
    if current().latency_bound:  # one operation more, in a shorter chain
        return (there + pull * (separation - there - here)) + (pull * pull) * here
    return there + pull * ((separation - there - here) + pull * here)


class _TabledBeam:
    def __init__(self, shape: Shape, state: Pointer, constraints: Pointer, tables: Pointer) -> None:
        self.shape, self.kept = shape, Record(layout(shape, current().format), tables)
        self.beam = plain.Beam(shape, state, constraints, shape.sensors, SHORT_ROW)

    def fill(self) -> None:
        """Start from the network as it stands, up to the first sensor's activations."""
        shape, beam, kept, work = self.shape, self.beam, self.kept, self.beam.work
        with when(kept.compared[()].equals(0)):
            compare_sensors(beam.sweep, kept)
            kept.compared[()] = 1
        self._measure_network()
        for neurons in beam.neurons():
            kept.steps[neurons] = 0j
            kept.scales[neurons] = kept.origins[neurons] = 1 + 1j
            for sensor in loop(shape.sensors):
                for table in (kept.first_products, kept.first_transmittances, kept.sensor_steps, kept.shares):
                    table[sensor, neurons] = 0j
        compare_network(beam.sweep, kept)
        for neurons in beam.neurons():
            work.transmittances[neurons] = kept.first_transmittances[0, neurons]
            work.distances[neurons] = (
                kept.centre_norms[neurons] + kept.norms[0] + kept.first_products[0, neurons]
            )
        kept.energy[()], kept.shrunk[()] = beam.activate(), 0
        self._carry(work, kept, CARRIED[:-1])

    def _measure_network(self) -> None:
        """Store each centre's squared length, and whether any weight is other than zero."""
        shape, network, sweep = self.shape, self.beam.network, self.beam.sweep
        weighted = Variable(Int.of(0))
        for tile, _ in tiles(shape.neurons):
            norms, power = [ComplexSum(1) for _ in tile], Sum(1)
            for block in sweep.blocks():
                for neuron, norm in zip(tile, norms, strict=True):
                    norm.add(network.centres[neuron, block].each(lambda part: part * part))
                    power.add(network.weights[neuron, block].power())
            store_totals(self.kept.centre_norms, tile, norms)
            weighted.set(weighted.get() | (~(power.partial() <= 0)).any().to_int())
        self.kept.weighted[()] = weighted.get()

    def _carry(self, source: Record, target: Record, names: Sequence[str] = CARRIED) -> None:
        """Between calls `work` is kept in the tables; within one it stays in registers."""
        for neurons in self.beam.neurons():
            for name in names:
                getattr(target, name)[neurons] = getattr(source, name)[neurons]

    def epoch(self, mse: Pointer) -> None:
        kept, squares = self.kept, Sum(self.shape.sensors)
        self._carry(kept, self.beam.work)
        energy = Variable(kept.energy[()])
        for sensor in loop(self.shape.sensors):
            squares.add(self._step(sensor, energy))
        kept.energy[()], kept.age[()] = energy.get(), kept.age[()] + 1
        self._carry(self.beam.work, kept)
        mse.array(MSE)[()] = squares.partial() * (1 / self.shape.sensors)

    def _step(self, sensor: Int, energy: Variable[Real]) -> Real:
        """One sensor's step, up to the next one's activations. Returns the squared error."""
        shape, beam, kept, work = self.shape, self.beam, self.kept, self.beam.work
        with when(kept.shrunk[()] > 0):
            self._rescale()
        last = shape.sensors - 1
        behind, ahead = (sensor - 1).where(sensor > 0, last), (sensor + 1).where(sensor < last, 0)
        # Where each step waits for the last, the next sensor's sums are taken while the field is added up,
        # and then corrected. The step enters the tables after the activations are under way.
        early = current().latency_bound
        if _currents_from_sensors(shape):
            self._excite()
        else:
            sweep_weights(beam.sweep, behind, None, excite=True)
        error, shrinkage = beam.error(sensor, received(beam.sweep, sensor)[0]), Sum(1)
        if early:
            barrier()
            self._look_up(ahead, work.next_distances, work.next_transmittances)
            barrier()
        for neurons, pull, step in beam.steps(error, kept.overlaps[sensor, sensor].re, energy.get()):
            here, work.steps[neurons] = work.distances[neurons], step
            if early:
                there, transmittance = work.next_distances[neurons], work.next_transmittances[neurons]
                work.distances[neurons] = there.each(_moved_distance, here, kept.separations[sensor], pull)
                work.transmittances[neurons] = transmittance.plus_product(step, kept.overlaps[ahead, sensor])
                work.next_distances[neurons], work.pulls[neurons] = here, pull
            else:
                shrinkage.add(self._record(sensor, neurons, here, pull, step))
        if not early:
            self._look_up(ahead, work.distances, work.transmittances)
        energy.set(beam.activate())
        if early:
            barrier()
        for neurons in beam.neurons() if early else ():
            taken = (view[neurons] for view in (work.next_distances, work.pulls, work.steps))
            shrinkage.add(self._record(sensor, neurons, *taken))
        kept.shrunk[()] = (shrinkage.partial() > _LEAST_SCALE**-2).any().to_int()
        return error.power()

    def _look_up(self, sensor: Int, distances: View, transmittances: View) -> None:
        """A sensor's distances and transmittances, for the network as it stands."""
        kept = self.kept
        scales, norms, own = kept.scales.starting(), kept.centre_norms.starting(), kept.norms[sensor]
        for neurons, through, along in look_up(self.shape, kept, sensor):
            transmittances[neurons] = through
            distances[neurons] = norms[neurons] + own + along.each(mul, scales[neurons])

    def _record(self, sensor: Int, neurons: Block, distance: Complex, pull: Complex, step: Complex) -> Real:
        """Enter a step in the tables, for centres that were at that distance. Returns 1 / scale^2."""
        kept, pull = self.kept, neurons.trim(pull)
        kept.sensor_steps[sensor, neurons] += neurons.trim(step)
        kept.centre_norms[neurons] = kept.centre_norms[neurons].each(
            _moved_distance, distance, kept.norms[sensor], pull
        )
        scale = kept.scales[neurons].each(lambda part, by: part - part * by + _TINY_SCALE, pull)
        inverse: Complex = scale.each(lambda part: divide(constant(1.0, FIELD), part, FIELD))
        kept.scales[neurons] = scale
        kept.shares[sensor, neurons] += pull.each(mul, inverse)
        return inverse.power()

    def _rescale(self) -> None:
        """Multiply the scales into the tables, before the shares can overflow."""
        kept = self.kept
        for neurons in self.beam.neurons():
            scale = kept.scales[neurons]
            for sensor in loop(self.shape.sensors):
                for table in (kept.shares, kept.first_products):
                    table[sensor, neurons] = table[sensor, neurons].each(mul, scale)
            kept.origins[neurons], kept.scales[neurons] = kept.origins[neurons].each(mul, scale), 1 + 1j

    def _excite(self) -> None:
        """The currents, as W0 phi plus a mixture of the sensors' steering vectors."""
        shape, kept, sweep, work = self.shape, self.kept, self.beam.sweep, self.beam.work
        for tile, _ in tiles(shape.sensors, rows_a_tile(2)):
            sums, rows = [ComplexSum(1) for _ in tile], [kept.sensor_steps.row(sensor) for sensor in tile]
            for neurons in blocks(shape.neurons, unroll=4, a_turn=4):
                activation = neurons.trim(work.activations[neurons])
                for row, total in zip(rows, sums, strict=True):
                    total.add_product(activation, row[neurons])
            store_totals(work.mixture, tile, sums)
        first = Mixture(
            self.beam.network.weights, work.activations, shape.neurons, used=kept.weighted[()] > 0
        )
        mix(sweep, first, Mixture(sweep.steering, work.mixture, shape.sensors, conjugate=True))

    def settle(self) -> None:
        """Bring the weights and the centres up to date."""
        shape, beam, kept, network = self.shape, self.beam, self.kept, self.beam.network
        if not _currents_from_sensors(shape):
            self._carry(kept, beam.work, ["steps"])
            sweep_weights(beam.sweep, shape.sensors - 1, None, excite=False)
        # The neurons are the inner loop, so that this much of each steering vector stays in the cache.
        for tile in block_tiles(shape.elements, rows_a_tile(2 + _currents_from_sensors(shape))):
            for neuron in loop(shape.neurons):
                origin, scale = kept.origins[neuron], kept.scales[neuron]
                centre, weights = network.centres.row(neuron), network.weights.row(neuron)
                sums = [ComplexSum(1, centre[block].each(mul, origin)) for block in tile]
                for x, share in self._sensors(kept.shares, neuron):
                    for block, total in zip(tile, sums, strict=True):
                        total.add(x[block].each(mul, share))
                for block, total in zip(tile, sums, strict=True):
                    centre[block] = total.partial().each(mul, scale)
                if _currents_from_sensors(shape):
                    mixed = [ProductSum(weights[block], conjugate_rows=True) for block in tile]
                    for psi, step in self._sensors(kept.sensor_steps, neuron):
                        for block, mixture in zip(tile, mixed, strict=True):
                            mixture.add(psi[block], step)
                    for block, mixture in zip(tile, mixed, strict=True):
                        weights[block] = mixture.partial()
        kept.age[()] = 0

    def _sensors(self, table: View, neuron: Int) -> Iterator[tuple[View, Complex]]:
        """Each sensor's steering vector, and its entry for a neuron."""
        for sensor in loop(self.shape.sensors):
            yield self.beam.constraints.steering.row(sensor), table[sensor, neuron]

    def next_epoch(self, mse: Pointer) -> None:
        """An epoch, with the tables filled first if they are empty or old."""
        with when(self.kept.age[()] >= EPOCHS_A_FILL):
            self.settle()
        with when(self.kept.age[()] <= 0):
            self.fill()
        self.epoch(mse)


def _used(shape: Shape) -> bool:
    return worthwhile(shape, current().format, current().lanes)


def epoch(shape: Shape, state: Pointer, constraints: Pointer, tables: Pointer, mse: Pointer) -> None:
    """As the plain epoch, to rounding, which it is wherever tables would be slower.

    Call `settle` before anything else uses the network, and `forget` before the sensors change.
    """
    if _used(shape):
        _TabledBeam(shape, state, constraints, tables).next_epoch(mse)
    else:
        settle(shape, state, constraints, tables)  # the state may have been saved on another processor
        plain.epoch(shape, state, constraints, mse)


def settle(shape: Shape, state: Pointer, constraints: Pointer, tables: Pointer) -> None:
    """Bring the network in the state up to date. This works on tables that another processor filled."""
    if possible(shape, current().format):
        with when(Record(layout(shape, current().format), tables).age[()] > 0):
            _TabledBeam(shape, state, constraints, tables).settle()


def forget(shape: Shape, state: Pointer, constraints: Pointer, tables: Pointer) -> None:
    """`settle`, and drop what is known of the sensors."""
    settle(shape, state, constraints, tables)
    Record(layout(shape, current().format), tables).compared[()] = 0


def epochs(shape: Shape, state: Pointer, constraints: Pointer, mse: Pointer, count: Int) -> None:
    """So many epochs, at least one, with tables on the stack. `mse` has room for each."""
    buffer = stack_buffer(layout(shape, current().format), hidden=True)
    tables = _TabledBeam(shape, state, constraints, buffer)
    tables.kept.age[()] = tables.kept.compared[()] = 0
    for turn in loop(count):
        tables.next_epoch(mse.group(turn, current().format.dtype(MSE).itemsize, 1))
    tables.settle()
