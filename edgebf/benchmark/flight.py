"""The tracking update and its peer: a pass's first updates, recorded once and replayed without the plant."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.benchmark.builds import Absent, Program, address, quickest_build
from edgebf.benchmark.problem import Size
from edgebf.benchmark.stopwatch import Case
from edgebf.exporting.plain_update import covers, macros, structure
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.controller_part import controller_part
from edgebf.firmware_model.export.part import LibraryPart
from edgebf.firmware_model.export.replay import Invocation, Recorder, invocation
from edgebf.kernels.compiler.layout import Buffer, allocate
from edgebf.plant import Plant
from edgebf.tracking.flight import Flight
from edgebf.tracking.itinerary import Leg
from edgebf.tracking.timing import compiled

NAME = "tracking-update"


@dataclass(frozen=True, eq=False)
class Replay:
    """Updates on a moving beam. The part's image is the controller before them, once it has warmed up."""

    part: LibraryPart
    controller: Controller  # as the updates leave it
    updates: list[list[Invocation]]
    state: Buffer  # what they are replayed on
    beam: Phasors  # the last update's currents, which a test slot's may have followed

    @property
    def size(self) -> Size:
        return Size(*self.part.dimensions)

    @property
    def currents(self) -> Phasors:
        """The last that were given."""
        return self.controller.layout["currents"].read(self.controller.state)

    def check(self, name: str, currents: NDArray[Any], tolerance: float = 2e-4) -> None:
        """Refuse a case whose last currents are not these. The strongest nominal current is 1."""
        if not (error := float(np.abs(currents - self.currents).max())) <= tolerance:
            raise InputError(f"{name} at {tuple(self.size)} ends with currents that are {error:.2g} off")


def record_updates(controller: Controller, plant: Plant, leg: Leg, count: int) -> Replay:
    """Fly the first `count` updates of a leg, or all that it has, and note every call."""
    # Nominal weights that never change are set once, before the recording.
    Flight(controller, plant).fly(leg.seconds[:1], leg.boresight[:1], leg.nominal[:1])
    part, nominal = controller_part(controller), leg.nominal[:count] if len(leg.nominal) > 1 else None
    recorder, updates, outputs = Recorder(part, controller, {}), list[list[Invocation]](), dict[Any, Any]()
    flight = Flight(recorder.controller, plant)
    flown = flight.fly(leg.seconds[:count], leg.boresight[:count], nominal, nulls=leg.nulls[:count])
    for each in (invocation(part, step) for step in recorder.steps):
        for k, given in enumerate(each.call.arguments):
            if given.output:  # firmware has one buffer for it, which stays in the cache
                each.values[k] = outputs.setdefault((each.call.name, k), each.values[k])
        if each.call.name == recorder.steps[0].call:
            updates.append([])
        updates[-1].append(each)
    return Replay(part, controller, updates, allocate(part.image.nbytes), flown.currents[-1])


def tracking(replay: Replay) -> Case:
    """`tracking-update`: every call that the control loop makes in an update, a lap each."""
    state, addresses = replay.state, replay.controller.addresses
    state[:] = replay.part.image
    laps = [[(addresses[each.call.name], state, *each.values) for each in calls] for calls in replay.updates]
    run, facts = compiled(state, laps), {"state_bytes": state.nbytes}
    return Case(NAME, replay.size, replay.part.format.name, run, 1, 1, facts)


def grid_columns(positions: Reals) -> list[int]:
    """Lengths of a row, if the array is rows that are alike: the one with the fewest phasors, then 16."""
    count = len(positions)

    def repeats(columns: int) -> bool:
        rows = positions.reshape(-1, columns, 3)
        return bool(np.ptp(rows - rows[0], axis=1).max() < 1e-9)

    lengths = [k for k in range(2, count + 1) if count % k == 0 and repeats(k)] or [count]
    return list(dict.fromkeys([min(lengths, key=lambda k: (k + count // k, -k)), *{16} & {*lengths}]))


def programs(name: str, replay: Replay) -> list[Program]:
    """The forms of `plain-update`, or of `tuned`, which has inline maths and a grid's steering."""
    sizes = replay.controller.sizes
    if not covers(sizes):
        raise Absent(name, "it has only the Kalman rule with sky feedback, on a flat, isotropic array")
    lengths = grid_columns(replay.controller.design.positions_wavelengths)
    choices = (
        [["-include", "grid_steering.h", f"-DCOLUMNS={k}"] for k in lengths] if name == "tuned" else [[]]
    )
    return [Program("plain_update.c", macros(sizes), each) for each in choices]


def peer_inputs(replay: Replay) -> list[tuple[Any, Any]]:
    """Each update's boresight and measurements, from a recording in float32."""
    by_name = ({each.call.name: each.values for each in update} for update in replay.updates)
    return [(values["point"][0], values["update"][0]) for values in by_name]


def in_c(name: str, replay: Replay) -> Case:
    """`plain-update` or `tuned` in its quickest build, from the same state and on the same inputs."""
    size, start = replay.size, structure(replay.part)

    def case(library: ctypes.CDLL, build: str) -> Case:
        state = allocate(start.nbytes).view(np.uint32)
        state[:] = start
        currents, probes = (
            allocate(4 * count).view(np.float32) for count in (2 * size.elements, 3 * size.sensors)
        )
        laps = [
            [(address(library, "update"), state, boresight, currents, probes, measured)]
            for boresight, measured in peer_inputs(replay)
        ]
        run = compiled(state, laps)
        run(1)
        replay.check(name, [1, 1j] @ currents.reshape(2, -1))
        return Case(name, size, "float32", run, 1, 1, {"build": build, "peer_of": NAME})

    return quickest_build(name, programs(name, replay), case)
