"""Whole fields between a caller's arrays and a state: copying them, and checking them first."""

from collections.abc import Iterator
from typing import Any

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Variable, blocks, loop
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.memory import Pointer, View
from edgebf.kernels.trace import builder, current

LARGEST_FLOAT = 1e9  # keeps every square and sum finite in float32


def advanced(pointer: Pointer, nbytes: Int | int) -> Pointer:
    """The address so many bytes further on."""
    return Pointer(builder().gep(pointer.value, [Int.of(nbytes).value], True))


def indices(shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    """Run-time loops over an array, one register at a time."""
    if len(shape) > 1 and all(shape):
        yield from ((row, *rest) for row in loop(shape[0]) for rest in indices(shape[1:]))
    elif all(shape):
        yield from ((block,) for block in blocks(shape[0] if shape else 1, words=True))


def like(view: View, pointer: Pointer) -> View:
    """The caller's array with a field's signal and shape."""
    return pointer.array(view.field.signal, *view.field.shape, complex=view.field.complex)


def copy(target: View, source: View) -> None:
    """Copy a field to another of its shape."""
    for index in indices(target.field.shape):
        target[index] = source[index]


def in_range(view: View, positive: bool = False) -> Flag:
    """Whether an array has only numbers that its signal can hold, and if asked, only positive ones."""
    signal, form, sound = view.field.signal, current().format, Variable(Int.of(1))
    assert signal
    largest = form.largest(signal) * form.lsb(signal) if form.fixed else LARGEST_FLOAT
    least = -form.bound(signal) * form.lsb(signal) if form.fixed else -LARGEST_FLOAT
    for index in indices(view.field.shape):
        value, block = view[index], index[-1]
        first, *others = (
            (part <= largest) & (part > 0 if positive else part >= least)
            for part in ((value.re, value.im) if isinstance(value, Complex) else (value,))
        )
        outside = ~(first & others[0] if others else first)
        outside = outside & (block.indices() < block.count) if block.ragged else outside
        sound.set(Int.of(0).where(outside.any(), sound.get()))
    return sound.get().equals(1)
