"""The tracking update as it flies: a stretch of a pass, recorded once and then replayed without the plant."""

from dataclasses import dataclass
from functools import cache
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.benchmark.problem import Size
from edgebf.benchmark.stopwatch import Contender
from edgebf.exporting.stretch import Recorder
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.export.controller_part import controller_part
from edgebf.firmware_model.export.part import Array, Part
from edgebf.kernels.compiler.layout import Buffer, allocate
from edgebf.scenario import Scenario
from edgebf.tracking.flight import Flight
from edgebf.tracking.run import Run
from edgebf.tracking.timing import compiled
from edgebf.tracking.tracker import Tracker

UPDATES = 32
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

    @property
    def currents(self) -> Phasors:
        """The last that were given."""
        return self.controller.layout["currents"].read(self.controller.state)

    def check(self, name: str, currents: NDArray[Any], tolerance: float = 2e-4) -> None:
        """Refuse a contender whose last currents are not these. The strongest nominal current is 1."""
        if not (error := float(np.abs(currents - self.currents).max())) <= tolerance:
            raise InputError(f"{name} at {tuple(self.size)} ends with currents that are {error:.2g} off")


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


@cache
def usual_flight(size: Size, format: str) -> Replay:
    """The suite's recording. Any other format must end near where float32 does."""
    replay = record(tracking_scenario(size, format), UPDATES)
    if format != "float32":
        tolerance = max(2.0 ** (10 - replay.part.format.bits), 0.02)
        usual_flight(size, "float32").check(f"tracking-update in {format}", replay.currents, tolerance)
    return replay


def tracking(replay: Replay) -> Contender:
    """`tracking-update`: every call that the control loop makes in an update, a lap each."""
    state, addresses = replay.state, replay.controller.addresses
    state[:] = replay.part.image
    laps = [[(addresses[name], state, *values) for name, values in update] for update in replay.updates]
    facts = {"state_bytes": state.nbytes}
    return Contender(
        "tracking-update", replay.size, replay.part.format.name, compiled(state, laps), 1, 1, facts
    )
