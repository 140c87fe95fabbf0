"""The self-test's calls: recording them from a flight, and running them through the Numba kernels."""

import copy
import ctypes
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.memory_map import MemoryMap
from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg, LibraryPart, Step
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.tracking.sizes import MEASUREMENT


@dataclass(eq=False)
class Invocation:
    """A call with its arguments. Running it fills in the outputs and the result."""

    call: Call
    values: list[NDArray[Any] | int]
    result: int = 0


@dataclass(frozen=True, eq=False)
class ExpectedRun:
    """A part's steps, and the Adler-32 checksum of the state that they leave, without its padding."""

    steps: list[Invocation]
    checksum: int


def invocation(part: LibraryPart, step: Step) -> Invocation:
    """A step's call with a copy of each input, and zeros for each output."""

    def value(argument: ArrayArg | CountArg) -> NDArray[Any] | int:
        if isinstance(argument, CountArg):
            return int(step.inputs[argument.name])
        length = argument.length * (int(step.inputs[argument.per]) if argument.per else 1)
        given = np.zeros(length) if argument.output else step.inputs[argument.name]
        return np.array(given, argument.dtype(part.format)).reshape(length)

    return Invocation(part.call(step.call), [value(argument) for argument in part.call(step.call).arguments])


def record(memory: MemoryMap) -> ExpectedRun:
    """Run the part's steps from its initial state."""
    part = memory.part
    state = allocate(part.layout.nbytes)
    state[:] = part.image[: part.layout.nbytes]
    played = [invocation(part, step) for step in part.steps]
    for each in played:
        each.result = int(part.kernel(each.call).function()(state, *each.values))
    values_left = b"".join(
        part.layout[name].raw(state).tobytes() for name in memory.layout.fields if name in part.layout.fields
    )
    return ExpectedRun(played, zlib.adler32(values_left))


class Recorder:
    """Notes the inputs of every call that is made through its copy of a controller, `controller`.

    `faults` gives, by the number of an update, a value that replaces its last sensor's measurement.
    """

    def __init__(self, part: LibraryPart, controller: Controller, faults: Mapping[int, float]) -> None:
        self.steps: list[Step] = []
        self._format, self._faults, self._updates = part.format, faults, 0
        self._callbacks = {
            call.name: self._wrapped(call, controller.addresses[call.name])
            for call in part.calls
            if call.name in controller.addresses
        }
        self.controller = copy.copy(controller)
        self.controller.addresses = {
            name: ctypes.cast(callback, ctypes.c_void_p).value or 0
            for name, callback in self._callbacks.items()
        }

    def _wrapped(self, call: Call, address: int) -> Any:
        kinds = (
            ctypes.c_int32 if isinstance(given, CountArg) else ctypes.c_void_p for given in call.arguments
        )
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, *kinds)

        def noting(state: int, *values: int) -> Any:
            self._note(call, dict(zip((given.name for given in call.arguments), values, strict=True)))
            return prototype(address)(state, *values)

        return prototype(noting)

    def _note(self, call: Call, values: dict[str, int]) -> None:
        inputs: dict[str, NDArray[Any] | int] = {}
        for given in call.arguments:
            if isinstance(given, CountArg):
                inputs[given.name] = values[given.name]
            elif not given.output:
                dtype, length = given.dtype(self._format), given.length * values.get(given.per or "", 1)
                memory = (ctypes.c_char * (length * dtype.itemsize)).from_address(values[given.name])
                array = np.frombuffer(memoryview(memory), dtype)
                if given.signal == MEASUREMENT and self._updates in self._faults:
                    array.reshape(2, -1)[:, -1] = self._format.encode(
                        MEASUREMENT, self._faults[self._updates]
                    )
                inputs[given.name] = array.copy()
        self._updates += call.name == "update"
        self.steps.append(Step(call.name, inputs))
