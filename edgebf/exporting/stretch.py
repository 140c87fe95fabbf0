"""The start of a pass, flown against the plant and written down call by call for the self-test."""

import copy
import ctypes
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.antenna.build import build_shaper
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.part import Call, Count, Part, Step
from edgebf.firmware_model.pointing import board_time
from edgebf.kernels.pointing.follow import ATTITUDE
from edgebf.kernels.tracking.sizes import DIRECTION, MEASUREMENT
from edgebf.orbit import Pass, find_pass
from edgebf.orbit.table import flight_table
from edgebf.plant import Plant
from edgebf.scenario import Scenario
from edgebf.tracking.flight import Flight

_UPDATES = 24  # besides the delay: enough for the feedback to be proved, and the correction applied
_SPOILT = {14: np.nan, 15: -2.5}  # by update: a lost measurement and a wild one, so that rejection is tested
_FUSED_EPOCHS = 3


class Recorder:
    """Stands between the control loop and a controller's C functions, and notes each call's inputs."""

    def __init__(self, part: Part, controller: Controller, spoils: bool = True) -> None:
        self._spoilt = _SPOILT if spoils else {}
        self.steps: list[Step] = []
        self._format, self._updates = part.format, 0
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
        kinds = (ctypes.c_int32 if isinstance(given, Count) else ctypes.c_void_p for given in call.arguments)
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, *kinds)

        def noting(state: int, *values: int) -> Any:
            self._note(call, dict(zip((given.name for given in call.arguments), values, strict=True)))
            return prototype(address)(state, *values)

        return prototype(noting)

    def _note(self, call: Call, values: dict[str, int]) -> None:
        inputs: dict[str, NDArray[Any] | int] = {}
        for given in call.arguments:
            if isinstance(given, Count):
                inputs[given.name] = values[given.name]
            elif not given.output:
                dtype, length = given.dtype(self._format), given.length * values.get(given.per or "", 1)
                memory = (ctypes.c_char * (length * dtype.itemsize)).from_address(values[given.name])
                array = np.frombuffer(memoryview(memory), dtype)
                if given.signal == MEASUREMENT and self._updates in self._spoilt:
                    array.reshape(2, -1)[:, -1] = self._format.encode(MEASUREMENT, _SPOILT[self._updates])
                inputs[given.name] = array.copy()
        self._updates += call.name == "update"
        self.steps.append(Step(call.name, inputs))


def record_stretch(scenario: Scenario, array: Array, controller: Controller, part: Part) -> list[Step]:
    """Fly a controller through the first updates of the scenario's pass, and return the calls it took."""
    flown = find_pass(scenario)
    plant = Plant(scenario, array, culmination_s=(flown.culmination - flown.aos).total_seconds())
    count = _UPDATES + controller.design.delay_updates
    seconds = np.linspace(0, min(count / scenario.update_hz, flown.duration_s), count, endpoint=False)
    shaper, recorder = build_shaper(scenario, array, flown), Recorder(part, controller)
    nulls = shaper.believed(seconds) if controller.sizes.nulls else None
    orders = seconds, flown.sample(seconds).boresight, shaper.weights(seconds)
    Flight(recorder.controller, plant).fly(*orders, nulls=nulls)
    fused = [
        *[Step("epoch")] * _FUSED_EPOCHS,
        Step("currents"),
        Step("codes"),
        Step("frames"),
        Step("failures"),
        Step("failed_probes"),
    ]
    return [*recorder.steps, *fused, *_pointing(flown, part), Step("currents"), Step("status")]


def _pointing(flown: Pass, part: Part) -> list[Step]:
    """Follow the first contact on a platform that has turned a little, ask outside it, and place a null."""
    contact = flown.contacts[0]
    table = np.frombuffer(flight_table(replace(flown, contacts=flown.contacts[:1])), np.uint8)
    attitude = part.format.encode(ATTITUDE, [0.9997, 0.01, -0.01, 0.02])
    middle_s = float(flown.times_s([(contact.start_s + contact.end_s) / 2])[0])
    inputs: dict[str, Any] = {"table": table, "table_bytes": len(table), "attitude": attitude}
    return [
        *(Step("follow", inputs | {"time": board_time(t).view(np.uint32)}) for t in (middle_s, 0.0)),
        Step("null", {"nulls": part.format.encode(DIRECTION, [0.48, -0.64, 0.6]), "count": 1}),
    ]
