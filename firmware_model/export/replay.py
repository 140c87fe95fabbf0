"""What the self-test expects: a part's steps, run through the Numba kernels."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.export.entries import SAVED_MAGIC, SAVED_VERSION
from edgebf.firmware_model.export.part import Array, Call, Count, Part, Step
from edgebf.kernels.kernel import Kernel
from edgebf.kernels.layout import Buffer, allocate


@dataclass(frozen=True, eq=False)
class Played:
    """A call, with each argument as it was afterwards."""

    call: Call
    values: list[NDArray[Any] | int]
    result: int


@dataclass(frozen=True, eq=False)
class Recording:
    """A part's steps, and the checksum that saving the state gives after the last."""

    steps: list[Played]
    checksum: int


def _value(part: Part, argument: Array | Count, step: Step) -> NDArray[Any] | int:
    if isinstance(argument, Count):
        return int(step.inputs[argument.name])
    length = argument.length * (int(step.inputs[argument.per]) if argument.per else 1)
    if argument.output:
        return np.zeros(length, argument.dtype(part.format))
    return np.array(step.inputs[argument.name], argument.dtype(part.format)).reshape(length)


def _checksum(part: Part, state: Buffer) -> int:
    head = np.array([SAVED_MAGIC, SAVED_VERSION, part.build], "<u4")
    return zlib.crc32(head.tobytes() + state.tobytes() + bytes(-state.nbytes % 4))


def record(part: Part) -> Recording:
    """Run the part's steps from its initial state."""
    calls = {call.name: call for call in part.calls}
    state = allocate(part.layout.nbytes)
    state[:] = part.image[: part.layout.nbytes]
    played = []
    for step in part.steps:
        call = calls[step.call]
        values = [_value(part, argument, step) for argument in call.arguments]
        result = Kernel(call.body, part.sizes, part.format).function()(state, *values)
        played.append(Played(call, values, int(result)))
    return Recording(played, _checksum(part, state))
