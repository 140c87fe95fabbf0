"""Loads and stores at a different place in each lane.

Each index is first held within the row, so no content of a table can lead outside its buffer.
"""

from collections.abc import Sequence
from typing import Any

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import padded
from edgebf.kernels.lanes import Int
from edgebf.kernels.memory import View


def _places(view: View, indices: Int) -> list[Int]:
    length = view.field.shape[-1]
    held = indices.max(0).min((length if view.field.packed else padded(length)) - 1)
    return [held.lane(lane) for lane in range(held.lanes)]


def _joined(values: Sequence[Any]) -> Any:
    """Scalars that are scaled alike, as the lanes of one register."""
    if isinstance(values[0], Complex):
        return Complex(_joined([z.re for z in values]), _joined([z.im for z in values]))
    while len(values) > 1:
        values = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(values[::2], values[1::2], strict=True)]
    return values[0]


def gather(view: View, indices: Int, *row: Int | int) -> Any:
    """`view[*row, index]` for each lane's index."""
    return _joined([view[(*row, place)] for place in _places(view, indices)])


def scatter(view: View, indices: Int, value: Complex | Int, *row: Int | int) -> None:
    """Store each lane's value at `view[*row, index]`."""
    if isinstance(value, Complex) and view.field.signal:
        value = value.fit(view.field.signal)  # once for all lanes
    for lane, place in enumerate(_places(view, indices)):
        if isinstance(value, Complex):
            view[(*row, place)] = Complex(value.re.lane(lane), value.im.lane(lane))
        else:
            view[(*row, place)] = value.lane(lane)
