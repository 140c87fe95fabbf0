"""The paper's form for many beams at once, in groups whose numbers are interleaved one beam a lane."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.kernels.epoch import currents, epoch
from edgebf.kernels.epoch_layout import MSE, Shape
from edgebf.kernels.flow import blocks, loop
from edgebf.kernels.lanes import Int
from edgebf.kernels.layout import CACHE_LINE, Layout, allocate
from edgebf.kernels.memory import Pointer, Record
from edgebf.kernels.trace import current, tracing


@dataclass(frozen=True)
class Plan:
    """A shape, and how many beams share a group. At a width of 1 the lanes go across the elements."""

    shape: Shape
    width: int


def _stride(layout: Layout) -> int:
    return -(-layout.nbytes // CACHE_LINE) * CACHE_LINE


class Interleaved:
    """One layout for each beam. The last group is filled up with copies of the last beam."""

    def __init__(self, layout: Layout, beams: int, width: int) -> None:
        self.layout, self.beams, self.width = layout, beams, width
        groups = -(-beams // width)
        self.buffer = allocate(groups * width * _stride(layout)).reshape(groups, -1)

    def read(self, name: str, beam: int | None = None) -> NDArray[Any]:
        """A copy of a field, of one beam or with a first axis for all."""
        field, raw = self.layout[name], self._raw(name)
        if beam is not None:
            return field.decode(raw[divmod(beam, self.width)]).reshape(field.shape)
        return field.decode(raw).reshape(len(raw) * self.width, *field.shape)[: self.beams]

    def write(self, name: str, values: ArrayLike) -> None:
        """Store a field: one value for all beams, or with a first axis, one for each."""
        field, raw = self.layout[name], self._raw(name)
        array = np.asarray(values)
        if array.ndim <= len(field.shape):
            raw[...] = field.encode(np.broadcast_to(array, field.shape or (1,)))
            return
        rows = np.minimum(np.arange(len(raw) * self.width), len(array) - 1).reshape(raw.shape[:2])
        for start in range(0, len(raw), 64):  # in pieces, so that the float64 copies stay in the cache
            raw[start : start + 64] = field.encode(array[rows[start : start + 64]])

    def _raw(self, name: str) -> NDArray[Any]:
        """A view of shape (groups, width, rows..., parts, length)."""
        field, width = self.layout[name], self.width
        stored = self.buffer[:, field.offset * width : (field.offset + field.nbytes) * width]
        numbers = stored.view(field.dtype).reshape(len(stored), *field.stored_shape, width)
        return np.moveaxis(numbers, -1, 1)[..., : (field.shape or (1,))[-1]]


def _groups(plan: Plan, count: Int) -> Iterator[Int]:
    with tracing(replace(current(), beams=plan.width)):
        yield from loop(count)


def _member(start: Pointer, layout: Layout, plan: Plan, group: Int, beam: Int | None = None) -> Pointer:
    return start.group(group, _stride(layout), plan.width, beam)


def train_group(
    plan: Plan, states: Pointer, constraints: Pointer, mse: Pointer, epochs: Int, group: Int, beam: Int | None
) -> None:
    """Run a group's epochs, or one of its beams'. `mse` has the shape (groups, epochs, width)."""
    shape, number_format = plan.shape, current().format
    state = _member(states, shape.state(number_format), plan, group, beam)
    own = _member(constraints, shape.constraints(number_format), plan, group, beam)
    for k in loop(epochs):
        epoch(
            shape,
            state,
            own,
            mse.group(group * epochs + k, number_format.dtype(MSE).itemsize, plan.width, beam),
        )


def train(plan: Plan, states: Pointer, constraints: Pointer, mse: Pointer, epochs: Int, groups: Int) -> None:
    """Run every epoch of one group before the next, so that it stays in the cache."""
    for group in _groups(plan, groups):
        train_group(plan, states, constraints, mse, epochs, group, None)


def excite(plan: Plan, states: Pointer, inputs: Pointer, groups: Int) -> None:
    """Leave in each beam's state the currents for its input, which is a constraint of one sensor."""
    shape, number_format = plan.shape, current().format
    for group in _groups(plan, groups):
        state = _member(states, shape.state(number_format), plan, group)
        currents(shape, state, _member(inputs, shape.constraints(number_format, 1), plan, group))


def reorder(plan: Plan, source: Pointer, target: Pointer, order: Pointer, beams: Int) -> None:
    """Copy each beam's constraints with its sensors in another order. `order` is int32, (beams, sensors)."""
    shape, layout = plan.shape, plan.shape.constraints(current().format)
    with tracing(replace(current(), vector_bytes=0) if plan.width > 1 else current()):
        for beam in loop(beams):
            place = plan, *split_beam(plan, beam)
            old, new = (Record(layout, _member(start, layout, *place)) for start in (source, target))
            indices = order.group(beam, 4 * shape.sensors, 1).array(None, shape.sensors)
            for sensor in loop(shape.sensors):
                chosen = indices[sensor]
                new.desired[sensor] = old.desired[chosen]
                for block in blocks(shape.elements):
                    new.steering[sensor, block] = old.steering[chosen, block]


def split_beam(plan: Plan, beam: Int) -> tuple[Int, Int | None]:
    """A beam's group, and its place there if it has company. Widths are powers of two."""
    return beam >> plan.width.bit_length() - 1, beam & plan.width - 1 if plan.width > 1 else None
