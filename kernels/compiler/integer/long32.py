"""Products and sums of long signals that stay in 32 bits, for loops in which 64 would cost too much.

In floating point they are the plain operations.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from edgebf.kernels.compiler.integer import native
from edgebf.kernels.compiler.lanes import I32, llvm_call, paired, resized, splat
from edgebf.kernels.compiler.memory import View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.fixed import Fixed
from edgebf.kernels.compiler.numbers.folds import reduced
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import flushed_difference
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.compiler.trace import builder, current


def short(number: Real) -> Real:
    """The same number, marked so that sums with it are rounded to fit 32 bits."""
    return Fixed(number.value, number.point, number.bound, 32) if isinstance(number, Fixed) else number


def _factors(row: Fixed, factor: Fixed, terms: int) -> tuple[Fixed, Fixed]:
    """One bit of the second's register stays free, so that twice it fits too."""
    bits = 31 - max((terms - 1).bit_length(), 1)
    right = factor.at(factor.point + bits - factor.bound.bit_length())
    carried = right.bound.bit_length() > bits
    return row.filling(), factor.at(right.point - 1) if carried else right


def product(row: Real, factor: Real, terms: int = 1) -> Real:
    """`row * factor`, rounded so that `terms` of them add up in 32 bits: SMMULR, SQRDMULH, PMULDQ.

    `factor` gives up the bits that this takes, so it should be the one that a loop does not change.
    """
    if not (isinstance(row, Fixed) and isinstance(factor, Fixed)):
        return row * factor
    if row.bound * factor.bound * terms >> 31 == 0:
        return row * factor
    left, right = _factors(row, factor, terms)
    first, second = paired(left, right)
    raw = native.rounding_multiply(first, second, 31, doubles=True)
    return Fixed(raw, left.point + right.point - 31, (left.bound * right.bound >> 31) + 1, 32)


def plus_product(total: Real | None, row: Real, factor: Real, terms: int) -> Real:
    """A `product`, added to any total of others. Helium does both at once for a scalar factor: VQRDMLAH."""
    term = product(row, factor, terms)
    result = term if total is None else total + term
    if not (isinstance(total, Fixed) and current().isa == "helium" and (row.lanes, factor.lanes) == (4, 1)):
        return result
    left, right = _factors(cast(Fixed, row), cast(Fixed, factor), terms)
    point, kind = left.point + right.point - 31, result.value.type
    if {total.point, cast(Fixed, term).point, cast(Fixed, result).point} != {point} or result.element != I32:
        return result
    return result.holding(
        llvm_call("llvm.arm.mve.vqrdmlah.v4i32", kind, total.value, left.value, right.value)
    )


def product_pair(one: Real, other: Real, first: Real, second: Real) -> Real:
    """`one * first + other * second`, in 32 bits."""
    return plus_product(product(one, first, 2), other, second, 2)


def complex_product(row: Complex, factor: Complex) -> Complex:
    """In 32 bits, and so exact for 16-bit words."""
    return Complex(
        product(row.re, factor.re, 2) - product(row.im, factor.im, 2),
        product_pair(row.re, row.im, factor.im, factor.re),
    )


def conjugate_products(rows: Sequence[Complex], factors: Sequence[Complex]) -> Complex:
    """The sum of each row's conjugate times its factor, in 32 bits."""
    re, im, terms = None, None, 2 * len(rows)
    for row, factor in zip(rows, factors, strict=True):
        re = plus_product(plus_product(re, row.re, factor.re, terms), row.im, factor.im, terms)
        im = plus_product(plus_product(im, row.re, factor.im, terms), row.im, -factor.re, terms)
    assert re is not None and im is not None
    return Complex(re, im)


def added(total: Real, term: Real, signal: Signal) -> Real:
    """A stored value of the signal plus a term, each saturated to the signal: QADD, SQADD."""
    if not (isinstance(total, Fixed) and isinstance(term, Fixed)) or current().format.word_bits(signal) < 32:
        return (total + term).fit(signal)
    if current().watcher:
        (total + term).fit(signal)  # only to tell it of peaks and saturation
    fitted = term.fit(Signal("", signal.limit, long=True, full=True))
    first, second = (resized(value, 32) for value in paired(total, fitted))
    raw = native.saturating("add", first, second, 32)
    return Fixed.stored(raw if signal.full else native.above_least(raw), signal)


def add_product(view: View, index: Any, row: Any, factor: Any) -> None:
    """`view[index] += row * factor`, for a real or complex row. A factor is complex only if the row is."""
    signal, total = view.field.signal, view[index]
    assert signal
    if not current().format.fixed:
        view[index] = total.plus_product(row, factor) if isinstance(factor, Complex) else total + row * factor
    elif isinstance(row, Complex):
        term: Any = (
            complex_product(row, factor)
            if isinstance(factor, Complex)
            else row.each(lambda x: product(x, factor))
        )
        view[index] = total.each(partial(added, signal=signal), term)
    else:
        view[index] = added(total, product(row, factor), signal)


def less(total: Real, term: Real) -> Real:
    """A stored value less a term, saturated to 32 bits if the value has so many: QSUB, SQSUB."""
    if not (isinstance(total, Fixed) and isinstance(term, Fixed)) or total.bound >> 30 == 0:
        return total - term
    term = term.at(total.point)
    assert term.element.width <= 32
    first, second = (resized(value, 32) for value in paired(total, term))
    raw = native.saturating("sub", first, second, 32)
    return Fixed(raw, total.point, 1 << 31, total.accumulator, lopsided=True)


def faded(value: Real, share: Real) -> Real:
    """A long signal less a share of itself, between 0 and 1."""
    if isinstance(value, Fixed):
        return value.upper_product((1 - share).fit(Signal("", 1.0, long=True)))
    return flushed_difference(value, value * share)


def upper(value: Real) -> Real:
    """A long signal cut to 16 bits beside 16-bit words. To round, it should hold `half_cut` too much."""
    if not isinstance(value, Fixed) or current().format.bits > 16:
        return value
    cut = (value.bound - value.lopsided).bit_length() + 1 - current().format.bits
    raw = builder().ashr(value.value, splat(value.value.type, cut))
    return Fixed(raw, value.point - cut, -(-value.bound >> cut), 32, lopsided=value.lopsided)


def half_cut(signal: Signal) -> float:
    """Half of the last place that `upper` keeps."""
    form = current().format
    return signal.limit * 2.0**-form.bits if form.fixed and form.bits <= 16 else 0.0


class InnerProduct(Sum):
    """A total of products, exact in 64 bits. The factors give up what that takes, so no term is rounded."""

    def add_products(self, left: Real | Complex, right: Real | Complex) -> None:
        """Add `left * right`, or for complex numbers the products of like parts."""
        for a, b in zip(left.registers, right.registers, strict=True):
            if not (isinstance(a, Fixed) and isinstance(b, Fixed)):
                self.add(a * b)
                continue
            spare = -(-max((self.terms * (a.bound + 1) * (b.bound + 1)).bit_length() - 62, 0) // 2)
            a, b = a.at(a.point - spare), b.at(b.point - spare)
            first, second = paired(a, b)
            bound = max(self.terms * a.bound * b.bound, 1 << 31)
            term = Fixed(native.wide_product(first, second, 64), a.point + b.point, bound, 64)
            # Helium has no 64-bit lanes, but has VMLALDAV.
            self.add_summand(reduced(term) if current().isa == "helium" and term.lanes > 1 else term)
