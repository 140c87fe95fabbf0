"""Sums across loop iterations and lanes. In fixed point no result depends on the lane count."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from edgebf.kernels.compiler.flow import stack_slot
from edgebf.kernels.compiler.integer import halves
from edgebf.kernels.compiler.lanes import I32, Flag, Int, Lanes, opaque, splat
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.folds import fold, reduced
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.trace import builder, current


def _zeroed_slot(kind: Any, start: Any) -> Any:
    """Room for an accumulator, which is cleared at the end of the code so far in block `start`."""
    emit, slot = builder(), stack_slot(kind)
    with emit.goto_block(start) if emit.block is not start else nullcontext():
        emit.store(splat(kind, 0), slot)
    return slot


class Signs:
    """The sign bits of many integers, gathered at one instruction a register."""

    def __init__(self) -> None:
        self._start = builder().block
        self._slot: Any = None
        self._signs = 0

    def add(self, value: Any) -> None:
        emit, self._signs = builder(), -1 << Lanes(value).element.width - 1
        if halves.apply(value):
            value, self._signs = emit.bitcast(value, I32), -0x7FFF8000
        self._slot = self._slot or _zeroed_slot(value.type, self._start)
        emit.store(emit.or_(emit.load(self._slot), value), self._slot)

    def any_negative(self) -> Flag:
        if self._slot is None:
            return Int.of(0) > 0
        emit = builder()
        bits = emit.load(self._slot)
        signs = emit.and_(bits, splat(bits.type, self._signs))
        return Flag(emit.icmp_signed("!=", signs, splat(bits.type, 0))).any()


class Sum:
    """An accumulator for at most `terms` numbers in all, counting those in every lane."""

    def __init__(self, terms: int) -> None:
        self.terms, self._start = terms, builder().block
        self._like: Real | None = None
        self._slot: Any = None

    def add(self, term: Real) -> None:
        self.add_summand(term.summand(self.terms))

    def add_summand(self, term: Real) -> None:
        """Add a term whose bound already covers the whole sum."""
        if self._like is None:  # only now is the accumulator's type known
            self._like, self._slot = term, _zeroed_slot(term.value.type, self._start)
            if builder().block is self._start:
                builder().store(term.value, self._slot)
                return
        self.replace(self.partial().accumulate(term))

    def replace(self, partial: Real) -> None:
        """Store what an instruction has made of `partial()`."""
        value = partial.value
        if value.type == I32 and current().thumb1:
            value = opaque(value, pinned=True)  # or every term is worked out first, and spilled
        builder().store(value, self._slot)

    def partial(self) -> Real:
        """Each lane's own sum."""
        assert self._like is not None
        return self._like.holding(builder().load(self._slot))

    def total(self) -> Real:
        """The sum over all lanes."""
        total = self.partial()
        if current().isa != "avx" or current().beams > 1:
            return fold([total])
        if total.lanes > 1 and current().format.fixed:
            return reduced(total)
        # On x86 a shuffle takes longer than an addition, so up to three are made at once.
        while total.lanes > 1:
            lanes = total.lanes // 4 or 1 if total.lanes != 8 else 4
            parts = [total.shuffle(range(k, k + lanes)) for k in range(0, total.lanes, lanes)]
            while len(parts) > 1:
                parts = [a.accumulate(b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
            (total,) = parts
        return total


class ComplexSum:
    """A `Sum` of some kind for each part, with any first term."""

    def __init__(self, terms: int, first: Complex | None = None, kind: type[Sum] = Sum) -> None:
        self.re: Any = kind(terms)
        self.im: Any = kind(terms)
        if first is not None:
            self.add(first)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.re, self.im))

    def add(self, term: Complex) -> None:
        self.re.add(term.re)
        self.im.add(term.im)

    def add_product(self, left: Complex, right: Complex) -> None:
        """Add `left * right`: as four fused operations, or in fixed point with one rounding a part."""
        if current().format.fixed:
            self.add(left * right)
        else:
            self.add(right * left.re)
            self.add(Complex(-left.im * right.im, left.im * right.re))

    def partial(self) -> Complex:
        return Complex(self.re.partial(), self.im.partial())

    def total(self) -> Complex:
        return Complex(self.re.total(), self.im.total())


class ProductSum:
    """A sum of complex rows times scalar coefficients, in floating point, shaped to suit the processor.

    x86 is quicker with each real product in its own chain of additions. Helium can add a product with a
    scalar but not subtract one, so there the subtracted products are summed apart.
    """

    def __init__(self, first: Complex | None = None, conjugate_rows: bool = False) -> None:
        isa, self._direct, self._conjugate = current().isa, ComplexSum(1, first), conjugate_rows
        self._subtracted = Sum(1) if isa in ("avx", "helium") else None
        self._added = Sum(1) if isa == "avx" else None

    def add(self, row: Complex, coefficient: Complex) -> None:
        self._direct.add(coefficient * row.re)
        turned = coefficient * row.im  # j or -j times this is left to add
        signed, unsigned = (
            (self._direct.im, self._direct.re) if self._conjugate else (self._direct.re, self._direct.im)
        )
        minus, plus = (turned.re, turned.im) if self._conjugate else (turned.im, turned.re)
        (self._subtracted or signed).add(minus if self._subtracted else -minus)
        (self._added or unsigned).add(plus)

    def partial(self) -> Complex:
        total = self._direct.partial()
        signed, unsigned = (total.im, total.re) if self._conjugate else (total.re, total.im)
        signed = signed - self._subtracted.partial() if self._subtracted else signed
        unsigned = unsigned + self._added.partial() if self._added else unsigned
        return Complex(unsigned, signed) if self._conjugate else Complex(signed, unsigned)


class GaussSum:
    """A sum of complex products, each from three real ones and an addition, in floating point."""

    def __init__(self, first: Complex | None = None) -> None:
        self._real, self._imaginary, self._mixed = Sum(1), Sum(1), Sum(1)
        if first is not None:
            self._real.add(first.re)
            self._mixed.add(first.re + first.im)

    def add(self, row: Complex, coefficient: Complex) -> None:
        self._real.add(row.re * coefficient.re)
        self._imaginary.add(row.im * coefficient.im)
        self._mixed.add((row.re + row.im) * (coefficient.re + coefficient.im))

    def partial(self) -> Complex:
        real, imaginary = self._real.partial(), self._imaginary.partial()
        return Complex(real - imaginary, self._mixed.partial() - real - imaginary)
