"""The passes over the elements, where an epoch's time goes.

Each pass can apply the step that the sensor `behind` asked for while it takes the sums for the sensor
`ahead`, so that a weight or a centre is loaded and stored once a sensor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from edgebf.kernels.complex import Complex
from edgebf.kernels.epoch_layout import FIELD, Shape
from edgebf.kernels.flow import Block, blocks, loop, padded
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import Record, View
from edgebf.kernels.neurons import amplify, moved_centre
from edgebf.kernels.real import Real
from edgebf.kernels.sums import ComplexSum, Sum, fold
from edgebf.kernels.trace import current

Sensor = Int | int | None
TILE = 4  # neurons whose sums and coefficients fit the registers together


def _tiles(neurons: int) -> Iterator[tuple[Sequence[Any], bool]]:
    """Neurons in groups, and whether a group is the first. The odd ones out are dealt with first."""
    whole = (neurons - 1) // TILE * TILE
    yield range(whole, neurons), True
    if whole:
        for start in loop(whole, step=TILE):
            yield [start + k for k in range(TILE)], False


def _store_totals(view: View, tile: Sequence[Any], sums: Sequence[ComplexSum]) -> None:
    """Each neuron's total. Vectors are reduced in one shuffle tree a part."""
    if current().lanes == 1:
        for neuron, total in zip(tile, sums, strict=True):
            view[neuron] = total.total()
        return
    lanes = padded(len(sums))
    partials = [total.partial() for total in (*sums, *sums)[:lanes]]
    totals = Complex(fold([each.re for each in partials]), fold([each.im for each in partials]))
    view[Block(tile[0], lanes, lanes)] = totals


def _squares(z: Complex) -> Complex:
    return z.each(lambda part: part * part)


@dataclass(frozen=True)
class Sweeps:
    """The passes of one beam."""

    shape: Shape
    network: Record
    work: Record
    steering: View

    def centres(self, behind: Sensor, ahead: Sensor, distances: View) -> None:
        """Pull the centres towards one input, and measure each part's squared distance to another."""
        centres = self.network.centres
        for tile, _ in _tiles(self.shape.neurons):
            sums = [ComplexSum(self.shape.elements) for _ in tile]
            for block in blocks(self.shape.elements):
                last, x = self._inputs(behind, ahead, block)
                for neuron, distance in zip(tile, sums, strict=True):
                    centre = centres[neuron, block]
                    if last:
                        offset, pull = last - centre, self.work.pulls[neuron]
                        centre = Complex(
                            moved_centre(centre.re, offset.re, pull.re),
                            moved_centre(centre.im, offset.im, pull.im),
                        ).fit(centres.signal)
                        centres[neuron, block] = centre
                    if x:
                        distance.add(_squares(x - centre))
            if ahead is not None:
                _store_totals(distances, tile, sums)

    def weights(self, behind: Sensor, ahead: Sensor) -> None:
        """Step the weights for one sensor, and find another's currents (W phi) and transmittances (psi W)."""
        shape, weights, currents = self.shape, self.network.weights, self.network.currents
        for tile, first in _tiles(shape.rows):
            sums = [ComplexSum(shape.elements) for _ in tile]
            for block in blocks(shape.elements):
                last, psi = self._inputs(behind, ahead, block)
                output = ComplexSum(TILE)
                for neuron, transmittance in zip(tile, sums, strict=True):
                    weight = weights[neuron, block]
                    if last:
                        weight = weight.plus_product(self.work.steps[neuron], last.conj()).fit(shape.weight)
                        weights[neuron, block] = weight
                    if psi and shape.neurons:
                        output.add_product(weight, self.work.activations[neuron])
                        transmittance.add_product(psi, weight)
                    elif psi:
                        output.add(weight)
                if psi:
                    currents[block] = output.partial() if first else currents[block] + output.partial()
            if ahead is not None and shape.neurons:
                _store_totals(self.work.transmittances, tile, sums)

    def field(self, sensor: Int | int) -> Complex:
        """What the sensor receives from the currents, through the amplifiers."""
        total, amplifier = ComplexSum(self.shape.elements), self.shape.amplifier
        for block in blocks(self.shape.elements):
            output = self.network.currents[block]
            if amplifier:
                output = amplify(output, amplifier).fit(self.shape.current)
            total.add_product(output, self.steering[sensor, block])
        return total.total().fit(FIELD)

    def power(self, sensor: Int | int) -> Real:
        """The squared length of a steering vector."""
        total = Sum(2 * self.shape.elements)
        for block in blocks(self.shape.elements):
            psi = self.steering[sensor, block]
            total.add(psi.re * psi.re)
            total.add(psi.im * psi.im)
        return total.total()

    def separation(self, one: Int | int, other: Int | int) -> Complex:
        """Each part's squared distance between two inputs."""
        total = ComplexSum(self.shape.elements)
        for block in blocks(self.shape.elements):
            total.add(_squares(self.steering[one, block] - self.steering[other, block]))
        return total.total()

    def _inputs(self, behind: Sensor, ahead: Sensor, block: Block) -> list[Complex | None]:
        return [None if sensor is None else self.steering[sensor, block] for sensor in (behind, ahead)]
