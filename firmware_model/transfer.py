"""Whole fields between a caller's arrays and a state: copying them, and checking them first."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir

from edgebf.kernels.compiler.flow import Variable, blocks, loop
from edgebf.kernels.compiler.integer import native
from edgebf.kernels.compiler.lanes import Flag, Int, Lanes, resized, splat, vector_of
from edgebf.kernels.compiler.memory import Pointer, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Signs
from edgebf.kernels.compiler.trace import builder, current

LARGEST_FLOAT = 1e9  # keeps every square and sum finite in float32


def advanced(pointer: Pointer, nbytes: Int | int) -> Pointer:
    """The address so many bytes further on."""
    return Pointer(builder().gep(pointer.value, [Int.of(nbytes).value], True))


def indices(shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    """Run-time loops over an array, one register at a time."""
    if len(shape) > 1 and all(shape):
        yield from ((row, *rest) for row in loop(shape[0]) for rest in indices(shape[1:]))
    elif all(shape):
        a_turn = 4 if current().short_offsets else 1
        yield from ((block,) for block in blocks(shape[0] if shape else 1, a_turn, words=True, a_turn=a_turn))


def like(view: View, pointer: Pointer) -> View:
    """The caller's array with a field's signal and shape."""
    return pointer.array(view.field.signal, *view.field.shape, complex=view.field.complex)


def copy(target: View, source: View) -> None:
    """Copy a field to another of its shape."""
    for index in indices(target.field.shape):
        target[index] = source[index]


def _margins(number: Real, signal: Signal) -> list[Any]:
    """Integers, of which one is negative if the number is outside the signal's range or NaN."""
    emit, form = builder(), current().format
    if not form.fixed:  # but for their signs, floats are in the order of their bits
        kind, integer = vector_of(ir.IntType(form.bits), number.lanes), f"int{form.bits}"
        size = emit.and_(emit.bitcast(number.value, kind), splat(kind, np.iinfo(integer).max))
        return [emit.sub(splat(kind, int(np.array(LARGEST_FLOAT, form.name).view(integer))), size)]
    bits = 8 * form.dtype(signal).itemsize
    raw = resized(number.value, bits if number.lanes > 1 else 32)
    high, low = splat(raw.type, form.largest(signal)), splat(raw.type, -form.bound(signal))
    if Lanes(raw).element.width > bits:
        return [emit.sub(high, raw), emit.sub(raw, low)]
    return [native.saturating("sub", high, raw, bits), native.saturating("sub", raw, low, bits)]


def in_range(view: View) -> Flag:
    """Whether an array has only numbers that its signal can hold."""
    signal, signs = view.field.signal, Signs()
    assert signal
    for index in indices(view.field.shape):
        value = view[index]
        for part in (value.re, value.im) if isinstance(value, Complex) else (value,):
            for margin in _margins(part, signal):
                signs.add(margin)
    return ~signs.any_negative()


def positive(view: View) -> Flag:
    """Whether both parts of every number in a complex row are above zero."""
    sound = Variable(Int.of(1))
    for index in loop(view.field.shape[0]):
        sound.set(sound.get() & ((view[index].re > 0) & (view[index].im > 0)).to_int())
    return sound.get().equals(1)
