"""A batch on an NVIDIA GPU: one beam a thread, from the same kernel source as the processor's."""

from functools import cache, cached_property
from typing import Any

import numba
import numpy as np
from numba import cuda
from numpy.typing import ArrayLike, NDArray

from edgebf.beamformer.batch import Batch
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.errors import InputError
from edgebf.kernels import batch
from edgebf.kernels.batch import Interleaved
from edgebf.kernels.epoch_layout import MSE, Shape
from edgebf.kernels.kernel import Kernel

WARP = 32  # so many beams are interleaved, which makes a warp's loads contiguous
_THREADS_A_BLOCK = 128


def thread_function(kernel: Kernel) -> Any:
    """What each thread runs, for `cuda.jit` or `cuda.compile_ptx`. The body's last argument is its beam."""
    if numba.config.ENABLE_CUDASIM:  # the simulator runs Python, so its threads call the processor's build
        function = kernel.function()

        def body(arguments: tuple[Any, ...]) -> None:
            function(*(getattr(argument, "_ary", argument) for argument in arguments))
    else:
        from numba.cuda.extending import intrinsic

        body = kernel.inline(intrinsic)

    def thread(first: Any, second: Any, third: Any, count: int, beams: int) -> None:
        beam = cuda.grid(1)
        if beam < beams:
            body((first, second, third, count, beam))

    return thread


@cache
def _compiled(kernel: Kernel) -> Any:
    return cuda.jit(thread_function(kernel))


class CudaBatch(Batch):
    """A `Batch` that trains on the GPU. Networks and constraints stay there between calls."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        if not cuda.is_available():
            raise InputError(
                "no NVIDIA GPU can be used: that takes one, its driver and edgebf's `cuda` extra"
            )
        super().__init__(*arguments, **keywords)

    def constrain(self, steering: ArrayLike, desired: ArrayLike) -> None:
        super().constrain(steering, desired)
        vars(self).pop("_device_constraints", None)

    def restore(self, network: Network) -> None:
        super().restore(network)
        vars(self).pop("_device_state", None)

    @cached_property
    def _device_state(self) -> Any:
        return cuda.to_device(self.state.buffer)

    @cached_property
    def _device_constraints(self) -> Any:
        return cuda.to_device(self.constraints.buffer)

    def _width(self, shape: Shape) -> int:
        return WARP

    def _fetched(self) -> Interleaved:
        self._device_state.copy_to_host(self.state.buffer)
        return self.state

    def _run(self, epochs: int, order: NDArray[np.int32] | None) -> NDArray[Any]:
        constraints = self._device_constraints
        if order is not None:
            listed, constraints = constraints, cuda.device_array_like(constraints)
            self._launch(batch.reorder_beam, listed, constraints, cuda.to_device(order), self.shape.sensors)
        mse = cuda.device_array(
            (len(self.state.buffer), epochs, WARP), self.learning.number_format.dtype(MSE)
        )
        self._launch(batch.train_beam, self._device_state, constraints, mse, epochs)
        return np.asarray(mse.copy_to_host())

    def _launch(self, body: Any, *arguments: Any) -> None:
        kernel = Kernel(body, self.plan, self.learning.number_format, vector_bytes=0)
        _compiled(kernel)[-(-self.beams // _THREADS_A_BLOCK), _THREADS_A_BLOCK](*arguments, self.beams)
