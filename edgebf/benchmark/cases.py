"""edgebf's own contenders."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from edgebf.antenna import Array, build_array
from edgebf.antenna.design import build_design
from edgebf.base.arrays import Phasors, Reals
from edgebf.beamformer import Batch, Beamformer
from edgebf.benchmark.problem import EPOCHS, Size, constraints, yardstick_batch
from edgebf.benchmark.stopwatch import Contender, interpreted
from edgebf.firmware_model.controller import Controller
from edgebf.kernels.kernel import Kernel
from edgebf.kernels.paper import batch, epoch
from edgebf.kernels.paper.layout import MSE
from edgebf.plant import Plant
from edgebf.scenario import Scenario
from edgebf.tracking.flight import Flight
from edgebf.tracking.timing import compiled, update_timer

_BORESIGHT = np.array([0.36, 0.48, 0.8])


def fused(size: Size, format: str, beams: int = 1) -> Contender:
    """`epoch`: the yardstick's eight epochs as `train` runs them, in one call on one core."""
    beam_set = yardstick_batch(*size, format, beams)
    kernel, states = beam_set.trainer(EPOCHS), beam_set.state.buffer
    mse = np.zeros((len(states), EPOCHS, beam_set.plan.width), kernel.format.dtype(MSE))
    call = kernel.callback().address, states, beam_set.constraints.buffer, mse, EPOCHS, len(states)
    facts = {
        "state_bytes": beam_set.state.layout.nbytes,
        "tables": kernel.body is batch.train_by_tables,
        "beams_a_vector": beam_set.plan.width,
    }
    return Contender(
        "epoch",
        size,
        format,
        compiled(states, [[call]]),
        EPOCHS,
        beams,
        facts,
        error=lambda: float(kernel.format.decode(MSE, mse[-1, -1, -1])),
    )


def single(size: Size, format: str) -> Contender:
    """`single-epoch`: one epoch a call, as when the sensors change from each epoch to the next."""
    beam = yardstick_batch(*size, format)
    kernel = Kernel(epoch.epoch, beam.shape, beam.learning.number_format)
    mse = np.zeros(1, kernel.format.dtype(MSE))
    laps = [[(kernel.callback().address, beam.state.buffer, beam.constraints.buffer, mse)]] * EPOCHS
    return Contender(
        "single-epoch",
        size,
        format,
        compiled(beam.state.buffer, laps),
        1,
        facts={"state_bytes": beam.state.layout.nbytes},
        error=lambda: float(kernel.format.decode(MSE, mse[0])),
    )


@dataclass(frozen=True, eq=False)
class _Measured:
    """Elements that all stand at the origin, so that their patterns are the steering vectors."""

    steering: Phasors
    symmetric: bool = False

    def __call__(self, directions: Reals) -> Phasors:
        return self.steering


def from_python(size: Size) -> Contender:
    """`python-epoch`: `Beamformer.epoch()`, call included."""
    steering, desired = constraints(size)
    array = Array(np.zeros((size.elements, 3)), _Measured(steering))
    beam = Beamformer(array, np.tile(_BORESIGHT, (size.sensors, 1)), desired, neurons=size.neurons)
    start = yardstick_batch(*size).network()

    def error() -> float:
        beam.restore(start)
        return [beam.epoch() for _ in range(EPOCHS)][-1]

    run = interpreted(lambda: beam.restore(start), beam.epoch, EPOCHS)
    return Contender("python-epoch", size, "float32", run, 1, error=error)


def trained(name: str, size: Size, beams: Batch) -> Contender:
    """`Batch.train(8)` from Python, on whatever cores or device the batch uses."""
    start, last = beams.network(), dict[str, Reals]()
    run = interpreted(lambda: beams.restore(start), lambda: last.update(mse=beams.train(EPOCHS)), 1)
    facts = {"threads": beams.threads}
    return Contender(
        name, size, beams.learning.format, run, EPOCHS, beams.beams, facts, lambda: float(last["mse"][-1, -1])
    )


def tracking_scenario(size: Size, format: str) -> Scenario:
    """A square grid with the usual impairments, and the default tracking rule."""
    side = isqrt(size.elements)
    return Scenario.from_dict(
        {
            "orbit": {"altitude_km": 550, "max_elevation_deg": 60},
            "station": {"latitude_deg": 45, "longitude_deg": 0},
            "array": {"layout": "grid", "rows": side, "columns": side},
            "amplifier": {"model": "saleh"},
            "impairments": {"gain_db": 0.5, "phase_deg": 5, "coupling_db": -20},
            "feedback": {"sensors": size.sensors},
            "beamformer": {"neurons": size.neurons, "format": format},
        }
    )


def tracking(scenario: Scenario) -> Contender:
    """`tracking-update`: the scenario's controller, once it has acquired the beam."""
    array = build_array(scenario)
    controller = Controller(build_design(scenario, array), scenario.beamformer.settings())
    plant = Plant(scenario, array)
    Flight(controller, plant).warm_up(_BORESIGHT, scenario.feedback.warmup_epochs)
    sizes, timer = controller.sizes, update_timer(controller, plant, _BORESIGHT, EPOCHS)
    size, facts = Size(sizes.elements, sizes.neurons, sizes.sensors), {"state_bytes": controller.state.nbytes}
    return Contender("tracking-update", size, controller.format.name, timer, 1, facts=facts)
