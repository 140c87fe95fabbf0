"""The passes over the weights, which end in the currents."""

from functools import partial, reduce
from operator import add

from edgebf.kernels.compiler.flow import Block, barrier, blocks
from edgebf.kernels.compiler.integer import words
from edgebf.kernels.compiler.memory import View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.sums import ComplexSum, GaussSum, ProductSum
from edgebf.kernels.compiler.tiles import (
    TILE,
    coefficient_registers,
    coefficients,
    negated,
    rows_a_tile,
    store_totals,
    tile_rows,
    tiles,
)
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.paper.layout import STEERING
from edgebf.kernels.paper.sweeps import Sensor, Sweeps


def sweep_weights(sweep: Sweeps, behind: Sensor, ahead: Sensor, excite: bool, adds: bool = False) -> None:
    """Step the weights for one sensor; find another's transmittances (psi W) and currents (W phi).

    The currents replace those in the state, unless this `adds` to them.
    """
    ahead = ahead if sweep.shape.neurons else None
    if current().few_registers:
        _pass(sweep, behind, None, excite=False)
        _pass(sweep, None, ahead, excite=False)
    elif current().latency_bound and sweep.unrolled and not (behind is ahead is None):
        barrier()  # this pass runs while the activations are awaited
        _pass(sweep, behind, ahead, excite=False)
        barrier()
    else:
        _pass(sweep, behind, ahead, excite, adds)
        return
    _pass(sweep, None, None, excite, adds)


def _tile_size(sweep: Sweeps, stepping: bool, summing: bool, excite: bool) -> int:
    trace = current()
    if trace.format.fixed and excite:  # the currents are rounded once a tile, so it is the same everywhere
        return TILE
    if trace.few_registers and trace.isa != "helium":
        return 1 + summing
    held = coefficient_registers(stepping) + coefficient_registers(excite) + (excite and sweep.three_products)
    return rows_a_tile(max(2 * summing + held, 1))


def _pass(sweep: Sweeps, behind: Sensor, ahead: Sensor, excite: bool, adds: bool = False) -> None:
    shape, work, summing = sweep.shape, sweep.work, ahead is not None
    if behind is None and not (summing or excite):
        return
    coarse = partial(words.narrowed, bits=words.spare_bits(2 * shape.elements, STEERING, shape.weight))
    # Helium's widening multiplies take no scalar, so for currents it widens words as they load.
    widened = excite and current().few_registers and current().isa == "helium"
    size = _tile_size(sweep, behind is not None, summing, excite)
    for tile, first in tiles(shape.rows, size, alike=not excite):
        sums = [ComplexSum(2 * shape.elements, kind=words.Dot) for _ in tile]
        steps, activations = coefficients(work.steps, tile), coefficients(work.activations, tile)
        rows, inputs = tile_rows(sweep.network.weights, tile), sweep.inputs(behind, ahead)
        currents = sweep.network.currents.starting()
        for block in blocks(shape.elements) if widened else sweep.blocks(summing, light=not excite):
            last, psi = (row and row[block] for row in inputs)
            stepping, psi = last and _Stepping(last), psi and psi.each(coarse)
            output = _Currents(sweep, currents, block, first and not adds) if excite else None
            for row, step, activation, total in zip(rows, steps, activations, sums, strict=True):
                weight = row[block]
                if stepping:
                    row[block] = weight = stepping.apply(weight, step)
                if psi:
                    total.re.add_products(weight.re, psi.re, weight.im, words.negative(psi.im))
                    total.im.add_products(weight.re, psi.im, weight.im, psi.re)
                if output and shape.neurons:
                    output.add(weight, activation)
            if output:
                currents[block] = output.total() if shape.neurons else weight
        if summing:
            store_totals(work.transmittances, tile, sums)


def mix(sweep: Sweeps, mixture: View) -> None:
    """Store as the currents a mixture of the sensors' conjugate steering vectors."""
    for tile, first in tiles(sweep.shape.sensors, rows_a_tile(1)):
        shares, rows = coefficients(mixture, tile), [sweep.steering.row(sensor) for sensor in tile]
        currents = sweep.network.currents.starting()
        for block in sweep.blocks(sums=False):
            total = ProductSum(None if first else currents[block], conjugate_rows=True)
            for row, share in zip(rows, shares, strict=True):
                total.add(row[block], share)
            currents[block] = total.partial()


class _Stepping:
    """Adds a register of a conjugate steering vector to the weights, times each neuron's step."""

    def __init__(self, psi: Complex) -> None:
        self._psi, self._turned = psi, negated(psi.im)

    def apply(self, weight: Complex, step: Complex) -> Complex:
        psi = self._psi
        return Complex(
            words.plus(weight.re, words.times(psi.re, step.re), words.times(psi.im, step.im)),
            words.plus(weight.im, words.times(psi.re, step.im), words.times(self._turned, step.re)),
        )


class _Currents:
    """A register of currents, to which a tile's neurons are added."""

    def __init__(self, sweep: Sweeps, currents: View, block: Block, first: bool) -> None:
        trace, self._shape, self._before = current(), sweep.shape, None if first else currents[block]
        self._exact: Complex | None = None
        self._sums: list[ProductSum | GaussSum] = []
        self._added = 0
        if not trace.format.fixed:
            self._sums.append(GaussSum(self._before) if sweep.three_products else ProductSum(self._before))
            if trace.isa == "avx" and sweep.shape.elements <= trace.lanes:
                self._sums.append(ProductSum())  # one register has nothing to overlap a long chain with

    def add(self, weight: Complex, activation: Complex) -> None:
        if self._sums:
            self._sums[self._added % len(self._sums)].add(weight, activation)
            self._added += 1
        else:
            self._exact = words.complex_pair(weight, activation, self._exact)

    def total(self) -> Complex:
        if self._exact is None:
            return reduce(add, (each.partial() for each in self._sums[: self._added]))
        total = self._exact.each(partial(words.word_of_pairs, signal=self._shape.current))
        return self._before.each(words.plus, total) if self._before else total
