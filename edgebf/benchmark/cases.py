"""The cases that time edgebf's own epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.beamformer import Batch, Beamformer
from edgebf.benchmark.builds import Absent
from edgebf.benchmark.problem import EPOCHS, GPU_CALLS, Size, constraints, learnt_batch, learnt_network
from edgebf.benchmark.stopwatch import Case, interpreted
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.compiler.numbers.formats import Format
from edgebf.kernels.paper import batch, epoch, table_layout, tables
from edgebf.kernels.paper.layout import MSE
from edgebf.tracking.timing import compiled

_BORESIGHT = np.array([0.36, 0.48, 0.8])


def fused(size: Size, format: str, beams: int = 1) -> Case:
    """`epoch`: the yardstick's eight epochs as `train` runs them, in one call on one core."""
    beam_set = learnt_batch(size, format, beams)
    kernel, states = beam_set.trainer(EPOCHS), beam_set.state.buffer
    mse = np.zeros((len(states), EPOCHS, beam_set.plan.width), kernel.format.dtype(MSE))
    call = kernel.callback().address, states, beam_set.constraints.buffer, mse, EPOCHS, len(states)
    facts = {
        "state_bytes": beam_set.state.layout.nbytes,
        "tables": kernel.body is batch.train_by_tables,
        "beams_a_vector": beam_set.plan.width,
    }
    run = compiled(states, [[call]])
    return Case("epoch", size, format, run, EPOCHS, beams, facts, _decoder(kernel.format, mse))


def single(size: Size, format: str) -> Case:
    """`single-epoch`: eight calls on the same sensors. Filling and settling the tables are timed too."""
    beam = learnt_batch(size, format)
    form, nbytes = beam.learning.number_format, beam.state.buffer.size
    memory = allocate(nbytes + table_layout.layout(beam.shape, form).nbytes)
    mse = np.zeros(1, form.dtype(MSE))
    memory[:nbytes] = beam.state.buffer
    buffers = memory, beam.constraints.buffer, memory[nbytes:]
    run, settle = (
        Kernel(body, beam.shape, form).callback().address for body in (tables.epoch, tables.settle)
    )
    lap = [*[(run, *buffers, mse)] * EPOCHS, (settle, *buffers)]
    facts = {"state_bytes": memory.nbytes, "tables": table_layout.worthwhile(beam.shape, form, beam.lanes)}
    return Case("single-epoch", size, format, compiled(memory, [lap]), EPOCHS, 1, facts, _decoder(form, mse))


def fresh(size: Size, format: str) -> Case:
    """`fresh-epoch`: one epoch a call, each given its sensors in another buffer than the last."""
    beam, other = (learnt_batch(size, format) for _ in range(2))
    form, state = beam.learning.number_format, beam.state.buffer
    run, mse = Kernel(epoch.epoch, beam.shape, form).callback().address, np.zeros(1, form.dtype(MSE))
    lap = [(run, state, each.constraints.buffer, mse) for each in (beam, other) * (EPOCHS // 2)]
    facts = {"state_bytes": beam.state.layout.nbytes}
    return Case("fresh-epoch", size, format, compiled(state, [lap]), EPOCHS, 1, facts, _decoder(form, mse))


def _decoder(form: Format, mse: NDArray[Any]) -> Callable[[], float]:
    """What reads the last error that was stored."""
    return lambda: float(form.decode(MSE, mse.flat[-1]))


@dataclass(frozen=True, eq=False)
class _Measured:
    """Elements that all stand at the origin, so that their patterns are the steering vectors."""

    steering: Phasors
    symmetric: bool = False

    def __call__(self, directions: Reals) -> Phasors:
        return self.steering


def from_python(size: Size) -> Case:
    """`python-epoch`: `Beamformer.epoch()`, call included."""
    steering, desired = constraints(size)
    array = Array(np.zeros((size.elements, 3)), _Measured(steering))
    beam = Beamformer(array, np.tile(_BORESIGHT, (size.sensors, 1)), desired, neurons=size.neurons)
    start = learnt_network(size)

    def error() -> float:
        beam.restore(start)
        return [beam.epoch() for _ in range(EPOCHS)][-1]

    run = interpreted(lambda: beam.restore(start), beam.epoch, EPOCHS)
    return Case("python-epoch", size, "float32", run, 1, error=error)


def on_cores(size: Size, format: str, beams: int, threads: int) -> Case:
    """`batch`: `Batch.train(8)` on so many threads."""
    return trained("batch", size, learnt_batch(size, format, beams, threads))


def trained(name: str, size: Size, beams: Batch, calls: int = 1) -> Case:
    """So many calls of `Batch.train(8)` from Python, on whatever cores or device the batch uses."""
    start, errors = beams.network(), list[float]()

    def reset() -> None:
        errors.clear()
        beams.restore(start)
        getattr(beams, "upload", lambda: None)()  # a GPU's peer starts with its data there too

    run = interpreted(reset, lambda: errors.append(beams.train(EPOCHS)[-1, -1]), calls)
    facts = {"threads": beams.threads}
    return Case(name, size, beams.learning.format, run, EPOCHS, beams.beams, facts, lambda: errors[0])


def on_gpu(size: Size, format: str, beams: int) -> Case:
    """`cuda-batch`: `CudaBatch.train(8)`, with the errors fetched. A GPU that fails is reported as absent."""
    try:
        from edgebf.beamformer.cuda import CudaBatch, device_name

        case = trained("cuda-batch", size, learnt_batch(size, format, beams, kind=CudaBatch), GPU_CALLS)
        case.facts = {"build": device_name()}
        case.run(1)
    except Exception as error:  # drivers, toolkits and numba-cuda fail in many ways
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise Absent("cuda-batch", kind + str(error).strip().partition("\n")[0][:200]) from None
    return case
