"""The passes over the elements, where an epoch's time goes.

Each pass can apply the step that the sensor `behind` asked for while it takes the sums for the sensor
`ahead`, so that a weight or a centre is loaded and stored once a sensor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Block, barrier, block_lanes, blocks
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import Record, View
from edgebf.kernels.neurons import amplifier_gain
from edgebf.kernels.paper.layout import CENTRE, STEERING, Shape
from edgebf.kernels.paper.tiles import TILE, coefficients, conjugate, rows_a_tile, store_totals, tiles
from edgebf.kernels.real import Real
from edgebf.kernels.sums import ComplexSum, GaussSum, ProductSum, across_threads
from edgebf.kernels.trace import current
from edgebf.kernels.words import (
    Dot,
    complex_pair,
    minus,
    narrowed,
    plus,
    plus_product,
    spare_bits,
    times,
    word_of_pairs,
)

Sensor = Int | int | None
SHORT_ROW = 4  # registers; where speed counts for more than flash, so many are walked without a loop


def waits() -> bool:
    """Whether time goes on waiting for each step's error, as on x86, more than on instructions.

    Work that does not need the error is then placed where the processor would idle.
    """
    return current().isa == "avx" and current().beams == 1


def _moved(centre: Real, towards: Real, pull: Real) -> Real:
    """A centre after its step; `pull` is 2 eta_gamma times the sensitivity."""
    return plus(centre, times(minus(towards, centre), pull))


def _monic(amplifier: Sequence[float]) -> tuple[Sequence[float], float]:
    """The coefficients over the last, and that. In floating point this saves three products an element."""
    scale = amplifier[-1] if abs(amplifier[-1]) > 1e-6 and not current().format.fixed else 1.0
    return [coefficient / scale for coefficient in amplifier], scale


@dataclass(frozen=True)
class Sweeps:
    """The passes of one beam."""

    shape: Shape
    network: Record
    work: Record
    steering: View
    unroll: int  # rows of up to so many registers are walked without a loop

    @property
    def three_products(self) -> bool:
        """Whether to use `GaussSum`'s method: x86's multipliers limit long rows, and its adders are idle."""
        trace = current()
        return (
            trace.isa == "avx"
            and not trace.format.fixed
            and self.shape.elements > SHORT_ROW * trace.lanes > SHORT_ROW
        )

    def centres(self, behind: Sensor, ahead: Sensor) -> None:
        """Pull the centres towards one input, and measure each part's squared distance to another."""
        shape, centres = self.shape, self.network.centres
        if not shape.neurons:
            return
        # An offset reaches 1.5 times a centre's range, and must fit a word and then a sum of squares.
        dropped = max(-(-spare_bits(shape.elements, CENTRE, CENTRE, scale=2.25) // 2), 1)
        coarse = partial(narrowed, bits=dropped, rounds=False)
        for tile, _ in tiles(shape.neurons, rows_a_tile(2 + self._held(2, behind))):
            sums = [ComplexSum(shape.elements, kind=Dot) for _ in tile]
            pulls, rows = coefficients(self.work.pulls, tile), [centres.row(neuron) for neuron in tile]
            inputs = self._inputs(behind, ahead)
            for block in self.blocks():
                last, x = (row and row[block] for row in inputs)
                for row, pull, distance in zip(rows, pulls, sums, strict=True):
                    centre = row[block]
                    if last:
                        row[block] = centre = centre.each(_moved, last, pull)
                    if x:
                        offset = x.each(coarse).each(minus, centre.each(coarse))
                        distance.re.add_products(offset.re, offset.re)
                        distance.im.add_products(offset.im, offset.im)
            if ahead is not None:
                store_totals(self.work.distances, tile, sums)

    def weights(self, behind: Sensor, ahead: Sensor, excite: bool, adds: bool = False) -> None:
        """Step the weights for one sensor; find another's transmittances (psi W) and currents (W phi).

        The currents replace those in the state, unless this `adds` to them.
        """
        shape, weights = self.shape, self.network.weights
        ahead = ahead if shape.neurons else None
        fixed, jobs = current().format.fixed, (behind is not None) + (ahead is not None) + excite
        helium = fixed and current().isa == "helium"
        if helium and jobs > 1:  # it has eight registers, and one job at a time spills less
            self.weights(behind, None, excite=False)
            self.weights(None, ahead, excite=False)
            self.weights(None, None, excite)
            return
        short = shape.elements <= self.unroll * block_lanes(shape.elements, words=True)
        if excite and jobs > 1 and short and waits():  # the first pass runs while the activations are awaited
            barrier()
            self.weights(behind, ahead, excite=False)
            barrier()
            self.weights(None, None, excite)
            return
        if not jobs:
            return
        coarse = partial(narrowed, bits=spare_bits(2 * shape.elements, STEERING, shape.weight))
        registers = 2 * (ahead is not None) + self._held(2, behind) + self._held(2, excite or None)
        registers += excite and self.three_products
        # Fixed point rounds the currents once a tile, so those tiles are the same everywhere.
        size = TILE if fixed and excite else rows_a_tile(max(registers, 1))
        for tile, first in tiles(shape.rows, size):
            sums = [ComplexSum(2 * shape.elements, kind=Dot) for _ in tile]
            steps = coefficients(self.work.steps, tile)
            activations = coefficients(self.work.activations, tile)
            rows, inputs = [weights.row(neuron) for neuron in tile], self._inputs(behind, ahead)
            currents = self.network.currents.starting()
            # Helium's widening multiplies take no scalar, so for currents it widens words as they load.
            for block in blocks(shape.elements) if helium and excite else self.blocks(sums=ahead is not None):
                last, psi = (row and row[block] for row in inputs)
                stepping, psi = last and _Stepping(last), psi and psi.each(coarse)
                output = _Currents(self, currents, block, first and not adds) if excite else None
                for row, step, activation, total in zip(rows, steps, activations, sums, strict=True):
                    weight = row[block]
                    if stepping:
                        row[block] = weight = stepping.apply(weight, step)
                    if psi:
                        total.re.add_products(weight.re, psi.re, weight.im, -psi.im)
                        total.im.add_products(weight.re, psi.im, weight.im, psi.re)
                    if output and shape.neurons:
                        output.add(weight, activation)
                if output:
                    currents[block] = output.total() if shape.neurons else weight
            if ahead is not None:
                store_totals(self.work.transmittances, tile, sums)

    def mix(self, mixture: View) -> None:
        """Store as the currents a mixture of the sensors' conjugate steering vectors."""
        for tile, first in tiles(self.shape.sensors, rows_a_tile(1)):
            shares, rows = coefficients(mixture, tile), [self.steering.row(sensor) for sensor in tile]
            currents = self.network.currents.starting()
            for block in self.blocks(sums=False):
                total = ProductSum(None if first else currents[block], conjugate_rows=True)
                for row, share in zip(rows, shares, strict=True):
                    total.add(row[block], share)
                currents[block] = total.partial()

    def field(self, sensor: Int | int) -> tuple[Complex, Real]:
        """What the sensor receives through the amplifiers, and the squared length of its steering vector."""
        shape = self.shape
        field, power = ComplexSum(shape.elements), Dot(2 * shape.elements)
        dropped = -(-spare_bits(2 * shape.elements, STEERING, STEERING) // 2)
        currents, steering = self.network.currents.starting(), self.steering.row(sensor)
        amplifier, scale = _monic(shape.amplifier) if shape.amplifier else (None, 1.0)
        for block in self.blocks():
            drive, psi = currents[block], steering[block]
            if amplifier:  # in this order, neither factor waits for the other
                factors = amplifier_gain(drive, amplifier), plus_product(None, drive, psi)
            else:
                factors = drive, psi
            if current().format.fixed:
                field.add(complex_pair(*factors))
            else:
                field.add_product(*factors)
            coarse = psi.each(partial(narrowed, bits=dropped))
            power.add_products(coarse.re, coarse.re, coarse.im, coarse.im)
        return field.total().each(across_threads) * scale, across_threads(power.total())

    def blocks(self, sums: bool = True) -> Iterator[Block]:
        """A row's registers. GPU threads that share a row each see every `threads`th element of it.

        64-bit ARM loads and stores two registers at once, so there a pass that keeps no `sums` takes pairs.
        """
        elements, threads = self.shape.elements, current().threads
        if threads:
            return (Block(start, 1, elements) for start in range(0, elements, threads))
        if current().isa == "neon64" and not sums:
            return blocks(elements, min(self.unroll, 2), words=True, a_block=2)
        a_turn = 1
        if current().short_offsets and self.unroll > 1:  # fewer turns, for less counting and addressing
            a_turn = 8 if current().lanes == 1 else 2
        return blocks(elements, self.unroll, words=True, a_turn=a_turn)

    def _inputs(self, behind: Sensor, ahead: Sensor) -> list[View | None]:
        return [None if sensor is None else self.steering.row(sensor) for sensor in (behind, ahead)]

    @staticmethod
    def _held(count: int, needed: object) -> int:
        """The vector registers that a row's coefficients take. ARM has them in lanes or scalar registers."""
        return (
            0 if needed is None else count // 2 if current().isa in ("neon32", "neon64", "helium") else count
        )


class _Stepping:
    """Adds a register of a conjugate steering vector to the weights, times each neuron's step."""

    def __init__(self, psi: Complex) -> None:
        self._psi, self._turned = psi, conjugate(psi).im

    def apply(self, weight: Complex, step: Complex) -> Complex:
        psi = self._psi
        return Complex(
            plus(weight.re, times(psi.re, step.re), times(psi.im, step.im)),
            plus(weight.im, times(psi.re, step.im), times(self._turned, step.re)),
        )


class _Currents:
    """A register of currents, to which a tile's neurons are added."""

    def __init__(self, sweep: Sweeps, currents: View, block: Block, first: bool) -> None:
        shape = sweep.shape
        self._shape, self._before = shape, None if first else currents[block]
        self._exact: list[Complex] = []
        self._sums: list[ProductSum | GaussSum] = [
            ProductSum(None if current().format.fixed else self._before)
        ]
        self._added = 0
        if sweep.three_products:
            self._sums = [GaussSum(self._before)]
        elif current().isa == "avx" and shape.elements <= current().lanes:
            self._sums.append(ProductSum())  # one register has nothing to overlap a long chain of sums with

    def add(self, weight: Complex, activation: Complex) -> None:
        if current().format.fixed:
            self._exact = [reduce(add, [*self._exact, complex_pair(weight, activation)])]
        else:
            self._sums[self._added % len(self._sums)].add(weight, activation)
            self._added += 1

    def total(self) -> Complex:
        if not current().format.fixed:
            return reduce(add, (each.partial() for each in self._sums[: self._added]))
        total = self._exact[0].each(partial(word_of_pairs, signal=self._shape.current))
        return self._before.each(plus, total) if self._before else total
