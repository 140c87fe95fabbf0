"""A batch on an NVIDIA GPU, from the same kernel source as the processor's."""

import ctypes
import weakref
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import cuda
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.beamformer.batch import Batch
from edgebf.firmware_model.design import Network
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.numbers.folds import WARP
from edgebf.kernels.paper import gpu
from edgebf.kernels.paper.batch import Interleaved
from edgebf.kernels.paper.layout import MSE, Shape

_THREADS_A_BLOCK = 128
_MOST_PINNED_BYTES = 1 << 26  # of one call's errors


def thread_function(kernel: Kernel) -> Any:
    """What each thread runs of `gpu.train`, for `cuda.jit` or `cuda.compile_ptx`."""
    if numba.config.ENABLE_CUDASIM:  # the simulator runs Python, so its threads call the processor's build
        function = kernel.function()

        def body(arguments: tuple[Any, ...]) -> None:
            function(*(each if np.isscalar(each) else np.asarray(each) for each in arguments))
    else:
        from numba.cuda.extending import intrinsic

        body = kernel.inline(intrinsic)

    def thread(states: Any, constraints: Any, mse: Any, order: Any, epochs: int, threads: int) -> None:
        index = cuda.grid(1)
        if index < threads:
            body((states, constraints, mse, order, epochs, index))

    return thread


def _decode(stored: Any, lsb: float, errors: Any) -> None:
    index = cuda.grid(1)
    if index < errors.size:
        errors[index] = stored[index] * lsb


@cache
def _compiled(kernel: Kernel | None) -> Any:
    """A training kernel, or `_decode`."""
    return cuda.jit(thread_function(kernel) if kernel else _decode)


def device_name() -> str:
    """The GPU that batches train on."""
    name = getattr(cuda.get_current_device(), "name", "simulator")
    return name.decode() if isinstance(name, bytes) else str(name)


def _grid(threads: int) -> tuple[int, int]:
    return -(-threads // _THREADS_A_BLOCK), _THREADS_A_BLOCK


class CudaBatch(Batch):
    """A `Batch`, with the same parameters, that trains on an NVIDIA GPU. Its data stay there between calls.

    `currents` and `network` copy the state back. Up to 16 threads share a beam and keep its network in their
    registers. That holds up to 1,024 weights and 16 neurons a beam; a larger beam has one thread and stays in
    memory, which is several times slower. Each size compiles for 2 to 15 s in each process.

    >>> errors = CudaBatch([[1, 1j]], desired=[0.5], beams=1000).train(3)  # doctest: +SKIP
    """

    _work_a_call = 1 << 34

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        if not cuda.is_available():
            raise InputError(
                "no NVIDIA GPU can be used: that takes one, its driver and edgebf's `cuda` extra"
            )
        self._device: dict[str, Any] = {}  # copies of the host's buffers, and the last errors
        self._spare: dict[int, Any] = {}  # page-locked memory for a call of so many epochs
        super().__init__(*arguments, **keywords)

    def __getstate__(self) -> dict[str, Any]:
        self._fetched()
        return vars(self) | {"_device": {}, "_spare": {}, "_last_errors": self._final_errors()}

    def constrain(self, steering: ArrayLike, desired: ArrayLike) -> None:
        super().constrain(steering, desired)
        self._device.pop("constraints", None)

    def scale_steps(self, strongest: ArrayLike) -> None:
        if "state" in self._device and np.any(np.maximum(strongest, 1.0) != self.strongest):
            self._fetched()
            del self._device["state"]
        super().scale_steps(strongest)

    def restore(self, network: Network) -> None:
        super().restore(network)
        self._device.pop("state", None)
        self._device.pop("final", None)

    def upload(self) -> None:
        """Copy to the GPU whatever has changed here. `train` does so itself."""
        for name, store in (("state", self.state), ("constraints", self.constraints)):
            if name not in self._device:
                self._device[name] = cuda.to_device(store.buffer)

    def _width(self, shape: Shape) -> int:
        return WARP // max(gpu.threads_a_beam(shape), 1)

    def _fetched(self) -> Interleaved:
        if "state" in self._device:
            self._device["state"].copy_to_host(self.state.buffer)
        return self.state

    def _new_errors(self, epochs: int) -> Reals:
        """In page-locked memory, which the GPU fills four times as fast, and which is slow to get.

        So it is used again once the caller has dropped the array and every view of it.
        """
        nbytes = 8 * self.beams * epochs
        if not 0 < nbytes <= _MOST_PINNED_BYTES:
            return super()._new_errors(epochs)
        memory = self._spare.pop(epochs) if epochs in self._spare else cuda.pinned_array(nbytes, np.uint8)
        self._spare.clear()
        owner = (ctypes.c_uint8 * nbytes).from_buffer(memory)
        weakref.finalize(owner, self._spare.__setitem__, epochs, memory)
        return np.frombuffer(memoryview(owner)).reshape(self.beams, epochs)

    def _final_errors(self) -> Reals | None:
        if "final" not in self._device:
            return self._last_errors
        return np.asarray(self._device["final"].copy_to_host().reshape(self.beams, -1)[:, -1])

    def _run(self, errors: Reals, order: NDArray[np.int32] | None) -> None:
        self.upload()
        device, form, epochs = self._device, self.learning.number_format, errors.shape[1]
        beams = len(self.state.buffer) * self.plan.width  # with the copies that fill the last warp
        if "errors" not in device or device["errors"].size != errors.size:
            device["stored"] = cuda.device_array(beams * epochs, form.dtype(MSE))
            device["errors"] = cuda.device_array(errors.size)
        # The simulator's threads cannot exchange registers.
        sharing = 0 if numba.config.ENABLE_CUDASIM else gpu.threads_a_beam(self.shape)
        kernel = Kernel(gpu.train, gpu.Launch(self.plan, sharing, order is not None), form, vector_bytes=0)
        turns = device["constraints"] if order is None else cuda.to_device(order)  # unread without an order
        threads = beams * max(sharing, 1)
        _compiled(kernel)[_grid(threads)](
            device["state"], device["constraints"], device["stored"], turns, epochs, threads
        )
        _compiled(None)[_grid(errors.size)](device["stored"], form.lsb(MSE), device["errors"])
        device["final"] = device["errors"]
        if errors.flags.c_contiguous:
            device["errors"].copy_to_host(errors.reshape(-1))
        else:
            errors[:] = device["errors"].copy_to_host().reshape(errors.shape)
