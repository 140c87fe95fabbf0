"""`plain-update`: plain_update.c, started from a recorded flight's controller and given the same inputs."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.benchmark.flight import Replay
from edgebf.benchmark.peers import Absent, defines, quickest_build
from edgebf.benchmark.stopwatch import Contender
from edgebf.firmware_model.export.part import Part
from edgebf.kernels.layout import allocate
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.sizes import Sizes
from edgebf.tracking.timing import compiled

SOURCE = Path(__file__).with_name("plain_update.c")
_FLOATS = (  # of the C structure, after the weights
    "covariance centres variances lobe last_boresight typical memory excess mean_noise reach variance"
    " error_seen error_floor credited_size drive_limit field_scale row_power step_scale most_step wildest"
    " converter_noise local_share confidence size doubt noise pairs loss least_loss"
)
_INTEGERS = "excitations", "trials", "believed"


def flags(replay: Replay) -> list[str]:
    """The sizes and the rule's constants, as compiler flags."""
    sizes = replay.controller.sizes
    if not covers(sizes):
        raise Absent(
            "plain-update", "it has only the Kalman rule with sky feedback, on a flat, isotropic array"
        )
    constants = {"GROUP": sizes.group_size, "NEURON_MASK": (1 << (sizes.neurons - 1).bit_length()) - 1}
    for name, value in vars(settings).items():
        if name.isupper():
            constants |= (
                {f"{name}_{k}": x for k, x in enumerate(value)} if isinstance(value, tuple) else {name: value}
            )
    spelt = {name: f"{value!r}f" if isinstance(value, float) else value for name, value in constants.items()}
    return [*defines(replay.size), *(f"-D{name}={value}" for name, value in spelt.items())]


def covers(sizes: Sizes) -> bool:
    """Whether plain_update.c is the update of such a controller."""
    plain = sizes.flat and sizes.pattern == "isotropic" and not (sizes.delay or sizes.chip or sizes.direct)
    return bool(plain and sizes.learns_sky and sizes.neurons)


def structure(part: Part) -> NDArray[np.uint32]:
    """The controller's state, as the words of the C structure."""

    def read(name: str) -> Any:
        return part.layout[name].read(part.image)

    weights = np.vstack([read("weights"), read("bias"), read("local")])
    arrays = [read("positions"), read("emphasis")]
    arrays += [half for z in (read("nominal"), weights, read("trend")) for half in (z.real, z.imag)]
    floats = np.concatenate([*arrays, *map(read, _FLOATS.split())], axis=None, dtype=np.float32)
    return np.concatenate([floats.view(np.uint32), np.array(list(map(read, _INTEGERS))).astype(np.uint32)])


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
