"""Loads and stores at a different place in each lane.

Each index is first held within the row, so no content of a table can lead outside its buffer. `run`
promises that the indices come in runs of so many neighbours, each of which then takes one access.
"""

from collections.abc import Sequence
from typing import Any

from edgebf.kernels.compiler.flow import Block, padded
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.trace import current

_FEW = 4  # entries, among which selecting is quicker than loading lane by lane


def _held(view: View, indices: Int, run: int) -> Int:
    length = view.field.shape[-1]
    places = length if view.field.packed else padded(length)
    if run == 1 and places & places - 1 == 0:
        return indices & places - 1
    return indices.max(0).min(places - run)


def _places(view: View, indices: Int, run: int) -> list[Block]:
    run = min(run, indices.lanes)
    held = _held(view, indices, run)
    return [Block(held.lane(lane), run, run) for lane in range(0, held.lanes, run)]


def _in_one_instruction(indices: Int, run: int) -> bool:
    return current().isa == "helium" and run < indices.lanes == 4 and current().format.word_bytes <= 4


def _joined(values: Sequence[Any]) -> Any:
    """Registers that are scaled alike, end to end as one."""
    if isinstance(values[0], Complex):
        return Complex(_joined([z.re for z in values]), _joined([z.im for z in values]))
    while len(values) > 1:
        values = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(values[::2], values[1::2], strict=True)]
    return values[0]


def gather(view: View, indices: Int, *row: Int | int, run: int = 1) -> Any:
    """`view[*row, index]` for each lane's index."""
    if _in_one_instruction(indices, run):
        return view.gathered(_held(view, indices, 1), *row)
    if indices.lanes > 1 and view.field.shape[-1] <= _FEW:
        chosen = view[(*row, 0)]
        for index in range(1, view.field.shape[-1]):
            chosen = view[(*row, index)].where(indices >= index, chosen)
        return chosen
    return _joined([view[(*row, place)] for place in _places(view, indices, run)])


def scatter(view: View, indices: Int, value: Complex | Int, *row: Int | int, run: int = 1) -> None:
    """Store each lane's value at `view[*row, index]`."""
    if isinstance(value, Complex) and view.field.signal:
        value = value.fit(view.field.signal)  # once for all lanes
    if _in_one_instruction(indices, run):
        view.scatter(_held(view, indices, 1), value, *row)
        return
    for number, place in enumerate(_places(view, indices, run)):
        lanes = range(number * place.lanes, (number + 1) * place.lanes)
        if isinstance(value, Complex):
            view[(*row, place)] = Complex(value.re.shuffle(lanes), value.im.shuffle(lanes))
        else:
            view[(*row, place)] = value.shuffle(lanes)
