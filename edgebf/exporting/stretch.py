"""The start of a pass, flown against the plant and written down call by call for the self-test."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from edgebf.antenna import Array
from edgebf.antenna.shaping import Shaper
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.part import Step
from edgebf.kernels.formats import Signal
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, MEASUREMENT
from edgebf.orbit import find_pass
from edgebf.plant import Plant
from edgebf.scenario import Scenario

_UPDATES = range(8, 33)
_RECORDED_CURRENTS = 2048  # about, so that the self-test of a large array still fits a board's flash
_LOST, _WILD = 5, 6  # the updates whose last measurement is spoilt, so that rejection is tested too
_FUSED_EPOCHS = 3


def record_stretch(scenario: Scenario, array: Array, controller: Controller) -> list[Step]:
    """Fly a controller through the first updates of the scenario's pass, and return the calls it took."""
    flown = find_pass(scenario)
    plant = Plant(scenario, array, culmination_s=(flown.culmination - flown.aos).total_seconds())
    count = int(np.clip(_RECORDED_CURRENTS // array.elements, _UPDATES[0], _UPDATES[-1]))
    seconds = np.linspace(0, min(count / scenario.update_hz, flown.duration_s), count, endpoint=False)
    nominal = Shaper(scenario, array, flown).weights(seconds)
    sensors, steps = controller.design.sensors, []
    on_the_way = deque([np.full(sensors, complex(np.nan, np.nan))] * controller.design.delay_updates)

    def note(call: str, argument: str, signal: Signal, values: ArrayLike) -> None:
        parts = (np.real(values), np.imag(values)) if np.iscomplexobj(values) else values
        steps.append(Step(call, {argument: controller.format.encode(signal, parts)}))

    for update, boresight in enumerate(flown.sample(seconds).boresight):
        controller.point(boresight)
        note("point", "direction", DIRECTION, boresight)
        if update < len(nominal):
            controller.shape(nominal[update])
            note("shape", "nominal", CURRENT, nominal[update].astype(complex))
        currents, probes = controller.currents()
        steps += [Step("currents"), *[Step("codes")] * (controller.has_codes or update == 0)]
        radiated = plant.radiate(currents[None], seconds[update : update + 1])
        on_the_way.append(plant.measure(radiated, probes)[0])
        measurements = on_the_way.popleft().copy()
        if update in (_LOST, _WILD):
            measurements[-1:] = complex(np.nan, np.nan) if update == _LOST else -2.5 + 2.5j
        controller.update(measurements)
        note("update", "measurements", MEASUREMENT, measurements)
    return [*steps, *[Step("epoch")] * _FUSED_EPOCHS, Step("currents"), Step("status")]
