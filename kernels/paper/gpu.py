"""A batch's training as GPU threads run it.

A warp holds one group of beams. The threads of a beam each take every `threads`th element, keep their share
of its network in registers through all the epochs, and add their sums by exchanging registers.
"""

from dataclasses import dataclass, replace

import numpy as np

from edgebf.kernels.compiler.flow import MOST_LANES, loop, padded
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Pointer, Record, View, stack_buffer
from edgebf.kernels.compiler.trace import current, tracing
from edgebf.kernels.paper.batch import Groups, Place
from edgebf.kernels.paper.epoch import Beam
from edgebf.kernels.paper.layout import MSE, Shape

_BY_ELEMENT = "weights", "centres", "currents", "steering"
_WEIGHTS_A_THREAD = 32, 64  # wanted, and at most: with its centre a weight takes 4 of 255 registers


@dataclass(frozen=True)
class Launch:
    """All that a thread's code depends on."""

    plan: Groups
    threads: int  # of one beam; 0 is one thread whose network stays in memory
    ordered: bool


def threads_a_beam(shape: Shape) -> int:
    """The fewest threads whose registers hold a beam's network; 0 if it is too large for any."""
    wanted, most = _WEIGHTS_A_THREAD
    threads, greatest = 1, min(padded(shape.elements), MOST_LANES)
    while threads < greatest and -(-shape.elements // threads) * shape.rows > wanted:
        threads *= 2
    return threads if -(-shape.elements // threads) * shape.rows <= most and shape.rows <= MOST_LANES else 0


def _share(pointer: Pointer, layout: Layout, thread: Int) -> Pointer:
    """A beam's buffer, in which element 0 is this thread's first."""
    assert pointer.beam is not None
    shifted = Pointer(pointer.value, pointer.width, pointer.beam + thread * pointer.width)
    pointer.views = {name: View(shifted, layout[name]) for name in _BY_ELEMENT if name in layout.fields}
    return pointer


def _copy(layout: Layout, source: Pointer, target: Pointer) -> None:
    """Copy a thread's share of a network without a loop, so that the stack's copy can become registers."""
    for name, field in layout.fields.items():
        old, new = (getattr(Record(layout, start), name) for start in (source, target))
        for index in np.ndindex(field.shape):
            if name not in _BY_ELEMENT or index[-1] % current().threads == 0:
                new[index] = old[index]


def train(
    launch: Launch,
    states: Pointer,
    constraints: Pointer,
    mse: Pointer,
    order: Pointer,
    epochs: Int,
    index: Int,
) -> None:
    """The work of one thread. `mse` is (beams, epochs), and `order` (beams, epochs, sensors)."""
    plan, shape, form = launch.plan, launch.plan.shape, current().format
    width_bits, thread_bits = (max(count, 1).bit_length() - 1 for count in (plan.width, launch.threads))
    place = Place(plan, index >> width_bits + thread_bits, index & plan.width - 1)
    beam = place.group * plan.width + (index & plan.width - 1)
    thread = (index >> width_bits) & (1 << thread_bits) - 1
    layout = shape.state(form)
    stored = _share(place.state(states), layout, thread)
    sensors = _share(place.constraints(constraints), shape.constraints(form), thread)
    with tracing(replace(current(), threads=launch.threads)):
        state = stack_buffer(layout) if launch.threads else stored
        if launch.threads:
            _copy(layout, stored, state)
        for epoch in loop(epochs):
            row = beam * epochs + epoch
            turns = (
                order.group(row, 4 * shape.sensors, 1).array(None, shape.sensors) if launch.ordered else None
            )
            Beam(shape, state, sensors, shape.sensors).epoch(
                mse.group(row, form.dtype(MSE).itemsize, 1), turns
            )
        if launch.threads:
            _copy(layout, state, stored)
