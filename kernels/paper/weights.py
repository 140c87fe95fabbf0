"""The passes over the weights, which end in the currents."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial, reduce
from operator import add
from typing import NamedTuple

from edgebf.kernels.compiler.flow import Block, barrier, blocks, when
from edgebf.kernels.compiler.integer import words
from edgebf.kernels.compiler.lanes import Flag, opaque
from edgebf.kernels.compiler.memory import View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, GaussSum, ProductSum
from edgebf.kernels.compiler.tiles import (
    TILE,
    block_tiles,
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
from edgebf.kernels.paper.sweeps import SHORT_ROW, Sensor, Sweeps


def sweep_weights(sweep: Sweeps, behind: Sensor, ahead: Sensor, excite: bool) -> None:
    """Step the weights for one sensor; find another's transmittances (psi W) and currents (W phi)."""
    ahead = ahead if sweep.shape.neurons else None
    if current().few_registers:
        _pass(sweep, behind, None, excite=False)
        _pass(sweep, None, ahead, excite=False)
    elif current().latency_bound and sweep.unrolled and not (behind is ahead is None):
        barrier()  # this pass runs while the activations are awaited
        _pass(sweep, behind, ahead, excite=False)
        barrier()
    elif excite and ahead is not None and sweep.long_rows and current().registers < 32:
        _pass(sweep, behind, ahead, excite=False)  # all three jobs would leave room for only one row
        mix(sweep, Mixture(sweep.network.weights, sweep.work.activations, sweep.shape.neurons))
        return
    else:
        _pass(sweep, behind, ahead, excite)
        return
    _pass(sweep, None, None, excite)


def _tile_size(sweep: Sweeps, stepping: bool, summing: bool, excite: bool) -> int:
    trace = current()
    if trace.format.fixed and excite:  # the currents are rounded once a tile, so it is the same everywhere
        return TILE
    if trace.few_registers and trace.isa != "helium":
        return 1 + summing
    held = coefficient_registers(stepping) + coefficient_registers(excite) + (excite and sweep.three_products)
    return rows_a_tile(max(2 * summing + held, 1))


def _pass(sweep: Sweeps, behind: Sensor, ahead: Sensor, excite: bool) -> None:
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
            output = _Currents(sweep, currents, block, first) if excite else None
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


class Mixture(NamedTuple):
    """Rows of the elements' length, and a complex share of each."""

    rows: View
    shares: View
    terms: int
    conjugate: bool = False  # of the rows
    used: Flag | None = None  # false if they are all zero


def mix(sweep: Sweeps, *mixtures: Mixture) -> None:
    """Store their sum as the currents, in floating point. Part of it stays in registers while rows pass."""
    trace, elements = current(), sweep.shape.elements
    gauss = trace.latency_bound and elements >= SHORT_ROW * trace.lanes
    size = min((trace.registers - 4) // 3, 4) if gauss else min((trace.registers - 2) // 2, 8)
    for tile in block_tiles(elements, size):
        sums = [GaussSum() if gauss else ComplexSum(1) for _ in tile]
        for mixture in mixtures:
            for row, share, turned in _terms(mixture):
                for block, total in zip(tile, sums, strict=True):
                    entry = row[block]
                    if isinstance(total, GaussSum):
                        total.add(entry.conj() if mixture.conjugate else entry, share)
                    else:
                        total.add(share * entry.re)
                        total.add(turned * entry.im)
        for block, total in zip(tile, sums, strict=True):
            sweep.network.currents[block] = total.partial()


def _terms(mixture: Mixture) -> Iterator[tuple[View, Complex, Complex]]:
    """Each row, and what its real and its imaginary parts multiply."""
    together = {"neon64": TILE, "helium": 2}.get(current().isa, 1)
    with nullcontext() if mixture.used is None else when(mixture.used):
        for tile, _ in tiles(mixture.terms, together, alike=True):
            rows = mixture.rows.starting(tile[0])
            for k, index in enumerate(tile):
                share = mixture.shares[index]
                sign = (share.im, _minus(share.re)) if mixture.conjugate else (_minus(share.im), share.re)
                yield rows.at_row(k), share, Complex(*sign)


def _minus(scalar: Real) -> Real:
    """Helium can add a product with a scalar but not subtract one, so there the sign is hidden."""
    return scalar.holding(opaque((-scalar).value)) if current().isa == "helium" else -scalar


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
