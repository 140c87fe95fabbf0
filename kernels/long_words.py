"""Products and sums of long signals that stay in 32 bits, for loops in which 64 would cost too much.

In floating point they are the plain operations.
"""

from functools import partial
from typing import Any

from edgebf.kernels import native
from edgebf.kernels.complex import Complex
from edgebf.kernels.fixed import Fixed
from edgebf.kernels.formats import Signal
from edgebf.kernels.lanes import paired, resized
from edgebf.kernels.memory import View
from edgebf.kernels.real import Real
from edgebf.kernels.trace import current


def product(row: Real, factor: Real, terms: int = 1) -> Real:
    """`row * factor`, rounded so that `terms` of them add up in 32 bits: SMMULR, SQRDMULH, PMULDQ.

    `factor` gives up the bits that this takes, so it should be the one that a loop does not change.
    """
    if not (isinstance(row, Fixed) and isinstance(factor, Fixed)):
        return row * factor
    if row.bound * factor.bound * terms >> 31 == 0:
        return row * factor
    left = row.at(row.point + 31 - row.bound.bit_length())
    # One bit of the register stays free, so that twice the factor fits too.
    right = factor.at(factor.point + 31 - max((terms - 1).bit_length(), 1) - factor.bound.bit_length())
    if right.bound.bit_length() > 31 - max((terms - 1).bit_length(), 1):  # rounding has carried
        right = factor.at(right.point - 1)
    first, second = paired(left, right)
    raw = native.rounding_multiply(first, second, 31, doubles=True)
    return Fixed(raw, left.point + right.point - 31, (left.bound * right.bound >> 31) + 1, 32)


def _complex_product(row: Complex, factor: Complex) -> Complex:
    return Complex(
        product(row.re, factor.re, 2) - product(row.im, factor.im, 2),
        product(row.re, factor.im, 2) + product(row.im, factor.re, 2),
    )


def added(total: Real, term: Real, signal: Signal) -> Real:
    """A stored value of the signal plus a term, each saturated to the signal: QADD, SQADD."""
    if not (isinstance(total, Fixed) and isinstance(term, Fixed)) or current().format.word_bits(signal) < 32:
        return (total + term).fit(signal)
    if current().watcher:
        (total + term).fit(signal)  # only to tell it of peaks and saturation
    fitted = term.fit(Signal("", signal.limit, long=True, full=True))
    first, second = (resized(value, 32) for value in paired(total, fitted))
    return Fixed.stored(native.above_least(native.saturating("add", first, second, 32)), signal)


def add_product(view: View, index: Any, row: Any, factor: Any) -> None:
    """`view[index] += row * factor`, for a real or complex row. A factor is complex only if the row is."""
    signal, total = view.field.signal, view[index]
    assert signal
    if not current().format.fixed:
        view[index] = total.plus_product(row, factor) if isinstance(factor, Complex) else total + row * factor
    elif isinstance(row, Complex):
        term: Any = (
            _complex_product(row, factor)
            if isinstance(factor, Complex)
            else row.each(lambda x: product(x, factor))
        )
        view[index] = total.each(partial(added, signal=signal), term)
    else:
        view[index] = added(total, product(row, factor), signal)


def short(value: Complex) -> Complex:
    """A long signal rounded to 16 bits beside 16-bit words, so that sums with those stay in 32."""
    if current().format.bits > 16 or not current().format.fixed:
        return value

    def rounded(part: Fixed) -> Fixed:
        upper = part.at(part.point - max(part.bound.bit_length() - 15, 0))
        return Fixed(upper.value, upper.point, upper.bound, 32)

    return value.each(rounded)
