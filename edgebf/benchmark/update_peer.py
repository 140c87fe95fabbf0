"""`plain-update`: plain_update.c, started from a recorded flight's controller and given the same inputs."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from edgebf.benchmark.flight import Replay
from edgebf.benchmark.peers import Absent, quickest_build
from edgebf.benchmark.stopwatch import Contender
from edgebf.exporting.plain_update import covers, macros, structure
from edgebf.kernels.compiler.layout import allocate
from edgebf.tracking.timing import compiled

SOURCE = Path(__file__).with_name("plain_update.c")


def flags(replay: Replay) -> list[str]:
    """The sizes and the rule's constants, as compiler flags."""
    sizes = replay.controller.sizes
    if not covers(sizes):
        raise Absent(
            "plain-update", "it has only the Kalman rule with sky feedback, on a flat, isotropic array"
        )
    return [f"-D{name}={value}" for name, value in macros(sizes).items()]


def inputs(replay: Replay) -> list[tuple[Any, Any]]:
    """Each update's boresight and measurements, from a recording in float32."""
    return [(dict(update)["point"][0], dict(update)["update"][0]) for update in replay.updates]


def plain_update(replay: Replay, tick: Callable[[], None] = lambda: None) -> Contender:
    """The quickest build, on this processor."""
    size, start = replay.size, structure(replay.part)

    def contender(library: ctypes.CDLL, build: str) -> Contender:
        state = allocate(start.nbytes).view(np.uint32)
        state[:] = start
        currents, probes = (
            allocate(4 * count).view(np.float32) for count in (2 * size.elements, 3 * size.sensors)
        )
        address = ctypes.cast(library.update, ctypes.c_void_p).value
        laps = [
            [(address, state, boresight, currents, probes, measured)]
            for boresight, measured in inputs(replay)
        ]
        run = compiled(state, laps)
        run(1)
        replay.check("plain-update", [1, 1j] @ currents.reshape(2, -1))
        return Contender("plain-update", size, "float32", run, 1, 1, {"build": build})

    return quickest_build("plain-update", SOURCE, flags(replay), contender, tick)
