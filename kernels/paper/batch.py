"""The paper's form for many beams at once, in groups whose numbers are interleaved one beam a lane."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.kernels.compiler.flow import blocks, loop
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import CACHE_LINE, Layout, allocate
from edgebf.kernels.compiler.memory import Pointer, Record
from edgebf.kernels.compiler.trace import current, tracing
from edgebf.kernels.paper import tables
from edgebf.kernels.paper.epoch import currents, epoch
from edgebf.kernels.paper.layout import MSE, Shape


@dataclass(frozen=True)
class Groups:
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

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """A copy starts on a cache line too."""
        vars(self).update(fields, buffer=allocate(fields["buffer"].size).reshape(fields["buffer"].shape))
        self.buffer[:] = fields["buffer"]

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
        array = array.reshape(len(array), *field.shape or (1,))
        rows = np.minimum(np.arange(len(raw) * self.width), len(array) - 1).reshape(raw.shape[:2])
        for start in range(0, len(raw), 64):  # in pieces, so that the float64 copies stay in the cache
            raw[start : start + 64] = field.encode(array[rows[start : start + 64]])

    def _raw(self, name: str) -> NDArray[Any]:
        """A view of shape (groups, width, rows..., parts, length)."""
        field, width = self.layout[name], self.width
        stored = self.buffer[:, field.offset * width : (field.offset + field.nbytes) * width]
        numbers = stored.view(field.dtype).reshape(len(stored), *field.stored_shape, width)
        return np.moveaxis(numbers, -1, 1)[..., : (field.shape or (1,))[-1]]


def _groups(plan: Groups, count: Int) -> Iterator[Int]:
    with tracing(replace(current(), beams=plan.width)):
        yield from loop(count)


@dataclass(frozen=True)
class Place:
    """A whole group, one beam a lane, or one beam of it."""

    plan: Groups
    group: Int
    beam: Int | None = None

    @classmethod
    def of_beam(cls, plan: Groups, beam: Int) -> "Place":
        """Widths are powers of two."""
        lane = beam & plan.width - 1 if plan.width > 1 else None
        return cls(plan, beam >> plan.width.bit_length() - 1, lane)

    def state(self, start: Pointer) -> Pointer:
        return start.group(
            self.group, _stride(self.plan.shape.state(current().format)), self.plan.width, self.beam
        )

    def constraints(self, start: Pointer, sensors: int | None = None) -> Pointer:
        layout = self.plan.shape.constraints(current().format, sensors)
        return start.group(self.group, _stride(layout), self.plan.width, self.beam)

    def mse(self, start: Pointer, epochs: Int, epoch: Int | int) -> Pointer:
        """Errors have the shape (groups, epochs, width)."""
        return start.group(
            self.group * epochs + epoch, current().format.dtype(MSE).itemsize, self.plan.width, self.beam
        )


def train(
    plan: Groups, states: Pointer, constraints: Pointer, mse: Pointer, epochs: Int, groups: Int
) -> None:
    """Run every epoch of one group before the next, so that it stays in the cache."""
    for group in _groups(plan, groups):
        place = Place(plan, group)
        for k in loop(epochs):
            epoch(plan.shape, place.state(states), place.constraints(constraints), place.mse(mse, epochs, k))


def train_by_tables(
    plan: Groups, states: Pointer, constraints: Pointer, mse: Pointer, epochs: Int, groups: Int
) -> None:
    """As `train`, for groups of one beam in floating point."""
    for group in loop(groups):
        place = Place(plan, group)
        tables.epochs(
            plan.shape, place.state(states), place.constraints(constraints), place.mse(mse, epochs, 0), epochs
        )


def excite(plan: Groups, states: Pointer, inputs: Pointer, groups: Int) -> None:
    """Leave in each beam's state the currents for its input, which is a constraint of one sensor."""
    for group in _groups(plan, groups):
        place = Place(plan, group)
        currents(plan.shape, place.state(states), place.constraints(inputs, 1))


def _copy_sensor(shape: Shape, source: Pointer, target: Pointer, order: Pointer, row: Int, turn: Int) -> None:
    """Copy the constraint whose turn it is in a row of int32 indices."""
    old, new = (Record(shape.constraints(current().format), start) for start in (source, target))
    sensor = order.group(row, 4 * shape.sensors, 1).array(None, shape.sensors)[turn]
    new.desired[turn] = old.desired[sensor]
    for block in blocks(shape.elements):
        new.steering[turn, block] = old.steering[sensor, block]


def train_in_order(
    plan: Groups,
    states: Pointer,
    constraints: Pointer,
    mse: Pointer,
    epochs: Int,
    groups: Int,
    order: Pointer,
    spare: Pointer,
) -> None:
    """As `train`. `order` is (groups, width, epochs, sensors), and `spare` holds one group's constraints."""
    for group in _groups(plan, groups):
        place = Place(plan, group)
        for k in loop(epochs):
            for turn in loop(plan.shape.sensors):
                for lane in loop(plan.width):
                    beam = group * plan.width + lane
                    source = Place.of_beam(plan, beam).constraints(constraints)
                    target = Place.of_beam(plan, lane).constraints(spare)
                    _copy_sensor(plan.shape, source, target, order, beam * epochs + k, turn)
            epoch(
                plan.shape, place.state(states), Pointer(spare.value, plan.width), place.mse(mse, epochs, k)
            )
