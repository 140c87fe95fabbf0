"""The same epoch in plain and tuned C, NumPy and JAX. Each gives a case, or raises `Absent`."""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from edgebf.benchmark.builds import Absent, Program, address, quickest_build
from edgebf.benchmark.problem import EPOCHS, GPU_CALLS, Size, constraints, learnt_network
from edgebf.benchmark.stopwatch import Case, interpreted
from edgebf.kernels.compiler.layout import allocate
from edgebf.tracking.timing import compiled

TABLED = "tuned_epoch.c"  # whose epochs stand between a `begin` and a `finish`


def programs(name: str, size: Size) -> list[Program]:
    """The forms of `yardstick` or `tuned`. The tables of the second take neurons four at a time."""
    sizes = dict(zip("PNQ", size, strict=True))
    if name == "yardstick":
        return [Program("plain_epoch.c", sizes)]
    inline = Program("plain_epoch.c", sizes, ["-include", "inline_maths.h"])
    return [inline, *[Program(TABLED, sizes)] * (size.neurons % 4 == 0)]


def in_c(name: str, size: Size) -> Case:
    """`yardstick` or `tuned`, in whichever form and build is quickest at this size."""
    return quickest_build(name, programs(name, size), partial(_in_c, name, size))


def planar(*arrays: Any) -> Any:
    """A C structure of float arrays: each one's real parts, then its imaginary parts."""
    numbers = np.concatenate([part.ravel() for array in arrays for part in (array.real, array.imag)])
    structure = allocate(4 * len(numbers)).view(np.float32)
    structure[:] = numbers
    return structure


def start_network(size: Size) -> tuple[Any, ...]:
    """The yardstick's weights, centres and variances at a reset."""
    network = learnt_network(size)
    return tuple(
        np.ascontiguousarray(x, np.complex64) for x in (network.weights.T, network.centres, network.variances)
    )


def _in_c(name: str, size: Size, library: ctypes.CDLL, build: str) -> Case:
    network, sensors = planar(*start_network(size)), planar(*constraints(size))
    calls = ["begin", *["epoch"] * EPOCHS, "finish"] if build.endswith(TABLED) else ["epoch"] * EPOCHS
    library.epoch.restype = ctypes.c_float

    def error() -> float:
        fresh = planar(*start_network(size))
        pointers = [ctypes.c_void_p(each.ctypes.data) for each in (fresh, sensors)]
        return float({call: getattr(library, call)(*pointers) for call in calls}["epoch"])

    run = compiled(network, [[(address(library, call), network, sensors) for call in calls]])
    return Case(name, size, "float32", run, EPOCHS, 1, {"build": build, "peer_of": "epoch"}, error)


def array_step(xp: Any, network: tuple[Any, ...], psi: Any, desired: Any) -> tuple[tuple[Any, ...], Any]:
    """One sensor's step as NumPy or JAX users would write it. Returns the network and the squared error."""
    weights, centres, variances = network
    offset = psi - centres
    far_re, far_im = (offset.real**2).sum(1) / variances.real, (offset.imag**2).sum(1) / variances.imag
    phi = xp.exp(-far_re) + 1j * xp.exp(-far_im)
    currents = phi @ weights
    error = desired - psi @ (currents * (0.8 + currents * (0.3 + 0.2 * currents)))
    xi = error.conj() * (weights @ psi)
    a, b = xi.real * phi.real / variances.real, -xi.imag * phi.imag / variances.imag
    step = 0.9 * error / (xp.vdot(psi, psi).real * xp.vdot(phi, phi).real + 1e-12)
    return (
        weights + xp.outer(step * phi.conj(), psi.conj()),
        centres + a[:, None] * offset.real + 1j * (b[:, None] * offset.imag),
        xp.maximum(variances.real + 0.5 * a * far_re, 0.1)
        + 1j * xp.maximum(variances.imag + 0.5 * b * far_im, 0.1),
    ), error.real**2 + error.imag**2


def _from_python(
    name: str, size: Size, start: Any, epoch: Callable[[Any], tuple[Any, Any]], build: str
) -> Case:
    now = {"network": start, "mse": 0.0}

    def lap() -> None:
        now["network"], mse = epoch(now["network"])
        now["mse"] = float(mse)

    run = interpreted(lambda: now.update(network=start), lap, EPOCHS)
    return Case(name, size, "float32", run, 1, facts={"build": build}, error=lambda: now["mse"])


def numpy_peer(size: Size) -> Case:
    """One epoch a call from Python, in complex64."""
    sensors = list(zip(*(x.astype(np.complex64) for x in constraints(size)), strict=True))

    def epoch(network: Any) -> tuple[Any, Any]:
        total = 0.0
        for psi, desired in sensors:
            network, square = array_step(np, network, psi, desired)
            total += square
        return network, total / size.sensors

    return _from_python("numpy", size, start_network(size), epoch, f"NumPy {np.__version__}")


def jax_peer(size: Size) -> Case:
    """One jitted `scan` a call from Python, on the processor."""
    try:
        import jax
    except ImportError:
        raise Absent("jax", "JAX is not installed") from None
    start, sensors = jax.device_put(
        (start_network(size), tuple(x.astype(np.complex64) for x in constraints(size))), jax.devices("cpu")[0]
    )

    @jax.jit
    def epoch(network: Any, sensors: Any) -> tuple[Any, Any]:
        network, squares = jax.lax.scan(
            lambda now, sensor: array_step(jax.numpy, now, *sensor), network, sensors
        )
        return network, squares.mean()

    return _from_python("jax", size, start, lambda network: epoch(network, sensors), f"JAX {jax.__version__}")


def jax_batch(size: Size, beams: int) -> Case:
    """Eight epochs of many beams in one jitted call on the GPU, with the errors fetched as `CudaBatch` does.

    Beams first and the sensors' loop unrolled was the quickest of eight ways of writing it, on an H100.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU's memory
    try:
        import jax

        gpu = jax.devices("gpu")[0]
    except (ImportError, RuntimeError):
        raise Absent("jax-batch", "JAX is not installed with GPU support") from None
    start = [np.repeat(x[None], beams, 0) for x in start_network(size)]
    given = [np.repeat(x.astype(np.complex64)[:, None], beams, 1) for x in constraints(size)]
    network, sensors = jax.device_put((tuple(start), tuple(given)), gpu)
    step = jax.vmap(lambda now, sensor: array_step(jax.numpy, now, *sensor))

    @jax.jit
    def train(network: Any, sensors: Any) -> tuple[Any, Any]:
        def epoch(now: Any, _: None) -> tuple[Any, Any]:
            now, squares = jax.lax.scan(step, now, sensors, unroll=True)
            return now, squares.mean(axis=0)

        with jax.default_matmul_precision("highest"):  # not TensorFloat-32
            network, errors = jax.lax.scan(epoch, network, length=EPOCHS)
        return network, errors.T

    last: dict[str, Any] = {}
    run = interpreted(
        lambda: None, lambda: last.update(mse=np.asarray(train(network, sensors)[1])), GPU_CALLS
    )
    facts = {"build": f"JAX {jax.__version__} on {gpu.device_kind}"}
    return Case("jax-batch", size, "float32", run, EPOCHS, beams, facts, lambda: float(last["mse"][-1, -1]))
