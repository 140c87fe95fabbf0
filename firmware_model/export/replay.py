"""What the self-test expects: a part's steps, run through the Numba kernels."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.export.frame import Frame
from edgebf.firmware_model.export.part import Array, Call, Count, Part, Step
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import allocate


@dataclass(frozen=True, eq=False)
class Played:
    """A call, with each argument as it was afterwards."""

    call: Call
    values: list[NDArray[Any] | int]
    result: int


@dataclass(frozen=True, eq=False)
class Recording:
    """A part's steps, and the Adler-32 checksum of the state that they leave, without its padding."""

    steps: list[Played]
    checksum: int


def _value(part: Part, argument: Array | Count, step: Step) -> NDArray[Any] | int:
    if isinstance(argument, Count):
        return int(step.inputs[argument.name])
    length = argument.length * (int(step.inputs[argument.per]) if argument.per else 1)
    if argument.output:
        return np.zeros(length, argument.dtype(part.format))
    return np.array(step.inputs[argument.name], argument.dtype(part.format)).reshape(length)


def record(frame: Frame) -> Recording:
    """Run the part's steps from its initial state."""
    part = frame.part
    calls = {call.name: call for call in part.calls}
    state = allocate(part.layout.nbytes)
    state[:] = part.image[: part.layout.nbytes]
    played = []
    for step in part.steps:
        call = calls[step.call]
        values = [_value(part, argument, step) for argument in call.arguments]
        result = Kernel(call.body, call.sizes or part.sizes, part.format).function()(state, *values)
        played.append(Played(call, values, int(result)))
    values_left = b"".join(
        part.layout[name].raw(state).tobytes() for name in frame.layout.fields if name in part.layout.fields
    )
    return Recording(played, zlib.adler32(values_left))
