"""The tracking update as it flies: a stretch of a pass, recorded once and then replayed without the plant."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.benchmark.problem import Size
from edgebf.benchmark.stopwatch import Contender
from edgebf.exporting.stretch import Recorder
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.export.controller_part import controller_part
from edgebf.firmware_model.export.part import Array, Part
from edgebf.kernels.layout import Buffer, allocate
from edgebf.scenario import Scenario
from edgebf.tracking.flight import Flight
from edgebf.tracking.run import Run
from edgebf.tracking.timing import compiled
from edgebf.tracking.tracker import Tracker

Call = tuple[str, list[NDArray[Any] | int]]
"""A controller's function, and its arguments after the state."""


@dataclass(frozen=True, eq=False)
class Replay:
    """Updates on a moving beam. The part's image is the controller before them, once it has warmed up."""

    part: Part
    controller: Controller  # as the updates leave it
    updates: list[list[Call]]
    state: Buffer  # what they are replayed on

    @property
    def size(self) -> Size:
        sizes = self.controller.sizes
        return Size(sizes.elements, sizes.neurons, sizes.sensors)


def tracking_scenario(size: Size, format: str) -> Scenario:
    """A grid as near square as can be, with the usual impairments and the default tracking rule."""
    rows = max(k for k in range(1, isqrt(size.elements) + 1) if size.elements % k == 0)
    return Scenario.from_dict(
        {
            "orbit": {"altitude_km": 550, "max_elevation_deg": 60},
            "station": {"latitude_deg": 45, "longitude_deg": 0},
            "array": {"layout": "grid", "rows": rows, "columns": size.elements // rows},
            "amplifier": {"model": "saleh"},
            "impairments": {"gain_db": 0.5, "phase_deg": 5, "coupling_db": -20},
            "feedback": {"sensors": size.sensors},
            "beamformer": {"neurons": size.neurons, "format": format},
        }
    )


def record(scenario: Scenario, count: int, network: Network | None = None) -> Replay:
    """Warm up as `track` does, and fly up to so many of the pass's first updates, noting every call."""
    tracker = Tracker(scenario)
    run, leg = Run(scenario, tracker.open_loop(scenario), network), next(tracker.itinerary.legs())
    run.warm_up(leg, scenario.feedback.warmup_epochs)
    # Nominal weights that never change are set once, before the recording.
    Flight(run.controller, run.plant).fly(leg.seconds[:1], leg.boresight[:1], leg.nominal[:1])
    part, first = controller_part(run.controller), slice(count)
    recorder, nominal = (
        Recorder(part, run.controller, spoils=False),
        leg.nominal[first] if len(leg.nominal) > 1 else None,
    )
    Flight(recorder.controller, run.plant).fly(
        leg.seconds[first], leg.boresight[first], nominal, nulls=leg.nulls[first]
    )
    calls, updates = {call.name: call for call in part.calls}, list[list[Call]]()
    outputs = {
        (call.name, given.name): np.zeros(given.length, given.dtype(part.format))
        for call in part.calls
        for given in call.arguments
        if isinstance(given, Array) and given.output
    }
    for step in recorder.steps:
        if step.call == "point":
            updates.append([])
        names = [given.name for given in calls[step.call].arguments]
        values = [step.inputs[name] if name in step.inputs else outputs[step.call, name] for name in names]
        updates[-1].append((step.call, values))
    return Replay(part, run.controller, updates, allocate(part.image.nbytes))


def tracking(replay: Replay) -> Contender:
    """`tracking-update`: every call that the control loop makes in an update, a lap each."""
    state, addresses = replay.state, replay.controller.addresses
    state[:] = replay.part.image
    laps = [[(addresses[name], state, *values) for name, values in update] for update in replay.updates]
    facts = {"state_bytes": state.nbytes}
    return Contender(
        "tracking-update", replay.size, replay.part.format.name, compiled(state, laps), 1, 1, facts
    )
