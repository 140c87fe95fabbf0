"""The passes over the elements, where an epoch's time goes.

Each pass can apply the step that the sensor `behind` asked for while it takes the sums for the sensor
`ahead`, so that a weight or a centre is loaded and stored once a sensor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Block, blocks, loop, padded
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import Record, View
from edgebf.kernels.neurons import amplifier_gain, moved_centre
from edgebf.kernels.paper.layout import CENTRE, FIELD, Shape
from edgebf.kernels.real import Real
from edgebf.kernels.sums import ComplexSum, Sum, fold
from edgebf.kernels.trace import current

Sensor = Int | int | None
TILE = 4  # rows whose sums and coefficients fit the registers together


def tiles(rows: int, size: int = TILE) -> Iterator[tuple[Sequence[Any], bool]]:
    """Rows in groups, and whether a group is the first. The odd ones out are dealt with first."""
    whole = (rows - 1) // size * size
    yield range(whole, rows), True
    if whole:
        for start in loop(whole, step=size):
            yield [start + k for k in range(size)], False


def totals(tile: Sequence[Any], sums: Sequence[Sum]) -> Iterator[tuple[Any, Real]]:
    """Where each row's total belongs, and the total. Vectors are reduced in one shuffle tree."""
    if current().lanes == 1:
        yield from zip(tile, (each.total() for each in sums), strict=True)
    else:
        lanes = padded(len(sums))
        yield Block(tile[0], lanes, lanes), fold([each.partial() for each in (*sums, *sums)[:lanes]])


def _store_totals(view: View, tile: Sequence[Any], sums: Sequence[ComplexSum]) -> None:
    real, imaginary = totals(tile, [each.re for each in sums]), totals(tile, [each.im for each in sums])
    for (place, re), (_, im) in zip(real, imaginary, strict=True):
        view[place] = Complex(re, im)


def _coefficients(view: View, tile: Sequence[Any]) -> list[Complex]:
    """Each neuron's entry. NEON multiplies by a lane, so there the tile's entries share a register."""
    if current().vector_bytes != 16 or current().lanes < TILE or len(tile) < TILE:
        return [view[neuron] for neuron in tile]
    together = view[Block(tile[0], TILE, TILE)]
    return [Complex(together.re.lane(k), together.im.lane(k)) for k in range(TILE)]


@dataclass(frozen=True)
class Sweeps:
    """The passes of one beam."""

    shape: Shape
    network: Record
    work: Record
    steering: View
    unroll: int  # rows of up to so many registers are walked without a loop

    def centres(self, behind: Sensor, ahead: Sensor) -> None:
        """Pull the centres towards one input, and measure each part's squared distance to another."""
        if not self.shape.neurons:
            return
        centres = self.network.centres
        for tile, _ in tiles(self.shape.neurons):
            sums = [ComplexSum(self.shape.elements) for _ in tile]
            pulls = _coefficients(self.work.pulls, tile)
            for block in self.blocks():
                last, x = self._inputs(behind, ahead, block)
                for neuron, pull, distance in zip(tile, pulls, sums, strict=True):
                    centre = centres[neuron, block]
                    if last:
                        centre = centre.each(moved_centre, last - centre, pull).fit(CENTRE)
                        centres[neuron, block] = centre
                    if x:
                        distance.add((x - centre).each(lambda part: part * part))
            if ahead is not None:
                _store_totals(self.work.distances, tile, sums)

    def weights(self, behind: Sensor, ahead: Sensor, excite: bool) -> None:
        """Step the weights for one sensor; find another's transmittances (psi W) and currents (W phi)."""
        shape, weights, currents = self.shape, self.network.weights, self.network.currents
        # Each chain costs an addition. Wide vectors can spare it, and a row of one register most needs it.
        chains = 1 if current().lanes < 8 else TILE if shape.elements <= current().lanes else 2
        # AVX2 has half the registers. Fixed point rounds once a tile, so its tiles are the same everywhere.
        cramped = current().vector_bytes == 32 and not current().format.fixed
        halved = cramped and shape.elements > 2 * current().lanes
        for tile, first in tiles(shape.rows, TILE // 2 if halved else TILE):
            sums = [ComplexSum(shape.elements) for _ in tile]
            steps = _coefficients(self.work.steps, tile)
            activations = _coefficients(self.work.activations, tile)
            for block in self.blocks():
                last, psi = self._inputs(behind, ahead if shape.neurons else None, block)
                row = [weights[neuron, block] for neuron in tile]
                for k, neuron in enumerate(tile):
                    if last:
                        row[k] = row[k].plus_product(steps[k], last.conj()).fit(shape.weight)
                        weights[neuron, block] = row[k]
                    if psi:
                        sums[k].add_product(psi, row[k])
                if excite:
                    output = _dot(row, activations, chains) if shape.neurons else row[0]
                    currents[block] = output if first else currents[block] + output
            if ahead is not None and shape.neurons:
                _store_totals(self.work.transmittances, tile, sums)

    def field(self, sensor: Int | int) -> tuple[Complex, Real]:
        """What the sensor receives through the amplifiers, and the squared length of its steering vector."""
        shape = self.shape
        field, power = ComplexSum(shape.elements), Sum(shape.elements)
        for block in self.blocks():
            current, psi = self.network.currents[block], self.steering[sensor, block]
            if shape.amplifier:  # in this order, neither factor waits for the other
                gain = amplifier_gain(current, shape.amplifier).fit(FIELD)
                field.add_product(gain, (psi * current).fit(shape.weight))
            else:
                field.add_product(psi, current)
            power.add(psi.power())
        return field.total(), power.total()

    def blocks(self) -> Iterator[Block]:
        return blocks(self.shape.elements, self.unroll)

    def _inputs(self, behind: Sensor, ahead: Sensor, block: Block) -> list[Complex | None]:
        return [None if sensor is None else self.steering[sensor, block] for sensor in (behind, ahead)]


def _dot(left: Sequence[Complex], right: Sequence[Complex], chains: int) -> Complex:
    """A tile's products added up, in up to so many chains that do not wait for each other."""
    if chains > 1 and (half := len(left) // 2):
        low, high = (_dot(left[k], right[k], chains // 2) for k in (slice(half), slice(half, None)))
        return low.each(type(low.re).accumulate, high)
    total = ComplexSum(TILE)
    for factors in zip(left, right, strict=True):
        total.add_product(*factors)
    return total.partial()
