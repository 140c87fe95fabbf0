"""A batch on an NVIDIA GPU: one beam a thread, from the same kernel source as the processor's."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import cuda
from numpy.typing import ArrayLike, NDArray

from edgebf.base.errors import InputError
from edgebf.beamformer.batch import Batch
from edgebf.firmware_model.design import Network
from edgebf.kernels.kernel import Kernel
from edgebf.kernels.paper import batch
from edgebf.kernels.paper.batch import Interleaved
from edgebf.kernels.paper.layout import MSE, Shape

WARP = 32  # so many beams are interleaved, which makes a warp's loads contiguous
_THREADS_A_BLOCK = 128


def thread_function(kernel: Kernel) -> Any:
    """What each thread runs of `train_beam`, for `cuda.jit` or `cuda.compile_ptx`."""
    if numba.config.ENABLE_CUDASIM:  # the simulator runs Python, so its threads call the processor's build
        function = kernel.function()

        def body(arguments: tuple[Any, ...]) -> None:
            function(*(each if np.isscalar(each) else np.asarray(each) for each in arguments))
    else:
        from numba.cuda.extending import intrinsic

        body = kernel.inline(intrinsic)

    def thread(
        states: Any, constraints: Any, mse: Any, epochs: int, beams: int, order: Any, spare: Any
    ) -> None:
        beam = cuda.grid(1)
        if beam < beams:
            body((states, constraints, mse, epochs, beam, order, spare))

    return thread


@cache
def _compiled(kernel: Kernel) -> Any:
    return cuda.jit(thread_function(kernel))


class CudaBatch(Batch):
    """A `Batch` that trains on the GPU. Networks and constraints stay there between calls."""

    _work_a_call = 1 << 34

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        if not cuda.is_available():
            raise InputError(
                "no NVIDIA GPU can be used: that takes one, its driver and edgebf's `cuda` extra"
            )
        self._device: dict[str, Any] = {}  # copies of the host's buffers, and room for errors
        super().__init__(*arguments, **keywords)

    def __getstate__(self) -> dict[str, Any]:
        self._fetched()
        return vars(self) | {"_device": {}}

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

    def upload(self) -> None:
        """Copy to the GPU whatever has changed here. `train` does so itself."""
        for name, store in (("state", self.state), ("constraints", self.constraints)):
            if name not in self._device:
                self._device[name] = cuda.to_device(store.buffer)

    def _width(self, shape: Shape) -> int:
        return WARP

    def _fetched(self) -> Interleaved:
        if "state" in self._device:
            self._device["state"].copy_to_host(self.state.buffer)
        return self.state

    def _run(self, epochs: int, order: NDArray[np.int32] | None) -> NDArray[Any]:
        self.upload()
        device, number_format = self._device, self.learning.number_format
        if "mse" not in device or device["mse"].shape[1] != epochs:  # allocating takes as long as training
            shape, dtype = (self.beams, epochs), number_format.dtype(MSE)
            device.update(mse=cuda.device_array(shape, dtype), pinned=cuda.pinned_array(shape, dtype))
        constraints = device["constraints"]
        turns = constraints, constraints  # not read unless there is an order
        if order is not None:
            turns = cuda.to_device(order), cuda.device_array_like(constraints)
        launch = _compiled(
            Kernel(batch.train_beam, (self.plan, order is not None), number_format, vector_bytes=0)
        )
        launch[-(-self.beams // _THREADS_A_BLOCK), _THREADS_A_BLOCK](
            device["state"], constraints, device["mse"], epochs, self.beams, *turns
        )
        return np.asarray(device["mse"].copy_to_host(device["pinned"]))
