"""Multiplying by a power of two that is known only at run time."""

import math

from edgebf.kernels.compiler.integer import native
from edgebf.kernels.compiler.lanes import I1, Int, Lanes, llvm_call, paired, resized, splat, type_suffix
from edgebf.kernels.compiler.numbers.fixed import Fixed
from edgebf.kernels.compiler.numbers.floating import Float
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.subroutine import subroutine
from edgebf.kernels.compiler.trace import builder, current


def scaled_product(number: Fixed, factor: Real, exponent: Int, signal: Signal) -> Fixed:
    """`scaled` of a product, in 32 bits, and as precise however small the number is."""
    assert isinstance(factor, Fixed)
    first, second = number.filling(), factor.filling()
    right = (first.point + second.point - 31 - current().format.fraction_bits(signal)) - exponent
    word = _shifted_product(Lanes(first.value), Lanes(second.value), right, _alike(signal))
    return Fixed.stored(word.value, signal, word.bound)


def scaled(number: Real, exponent: Int, signal: Signal, shrinks: bool = False) -> Real:
    """Times 2**exponent, fitted to the signal. `shrinks`: no exponent is positive, nor result over 1."""
    if isinstance(number, Float):
        return number.scaled(exponent, shrinks)
    assert isinstance(number, Fixed)
    form, point = current().format, current().format.fraction_bits(signal)
    if shrinks:
        number = number.at(max(number.point, point + 1))
        right = (number.point - point - exponent).min(number.element.width)
        raw = native.shifted_right(*paired(number, Lanes(resized(right.value, number.element.width))))
        return Fixed(raw, point, math.ceil(math.ldexp(1.001, point)), number.accumulator).fit(signal)
    filled = number.filling()
    right = (filled.point - point) - exponent
    quick = signal.full and form.word_bits(signal) <= 16 and current().isa == "dsp"  # shorter than a call
    shift = _shifted.__wrapped__ if quick else _shifted  # type: ignore[attr-defined]
    word = shift(Lanes(filled.value), right, _alike(signal))
    return Fixed.stored(word.value, signal, word.bound)


def _alike(signal: Signal) -> Signal:
    """Signals of one word size share a subroutine. A watcher must be told which signal it is."""
    peak = signal.peak and signal.peak / signal.limit
    return signal if current().watcher else Signal("", 1.0, signal.long, peak, signal.full)


@subroutine
def _shifted_product(number: Lanes, factor: Lanes, right: Int, signal: Signal) -> Fixed:
    """`_shifted` of a product's upper word. The number is first doubled as often as it can be."""
    emit, one = builder(), splat(number.value.type, 1)
    changes = emit.or_(emit.xor(number.value, emit.shl(number.value, one)), one)
    places = llvm_call(f"llvm.ctlz.{type_suffix(one.type)}", one.type, changes, I1(1))
    raised, by = paired(Lanes(emit.shl(number.value, places)), factor)
    return _shifted(
        Lanes(native.rounding_multiply(raised, by, 31, doubles=False)), right + Int(places), signal
    )


@subroutine
def _shifted(register: Lanes, right: Int, signal: Signal) -> Fixed:
    """32 bits, shifted right by so many, or left, and then fitted to the signal.

    A 16-bit word needs no left shift. It falls short only where a product of two words is under 2**-16 of
    their range, and is scaled to over a quarter of the signal's.
    """
    form = current().format
    if form.word_bits(signal) <= 16:
        raw = native.shifted_right(*paired(register, right.max(1).min(32)))
        return Fixed(raw, form.fraction_bits(signal), 1 << 30, 32).fit(signal)
    raw = native.shifted(*paired(register, right.max(-31).min(32)))
    return Fixed(raw, form.fraction_bits(signal), 1 << 31, 64, lopsided=True).fit(signal)
