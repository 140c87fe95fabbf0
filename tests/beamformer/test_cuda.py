"""The CUDA batch: on a GPU where there is one, and in the simulator elsewhere."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from numba import cuda, types

from edgebf.base.errors import InputError
from edgebf.beamformer.cuda import CudaBatch, thread_function
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.paper import gpu
from edgebf.kernels.paper.batch import Groups
from edgebf.kernels.paper.layout import Shape


def test_the_device_agrees_with_the_processor():
    simulated = {} if cuda.is_available() else {"NUMBA_ENABLE_CUDASIM": "1"}
    script = Path(__file__).with_name("cuda_check.py")
    done = subprocess.run(
        [sys.executable, script], env=os.environ | simulated, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("number_format", "arithmetic"), [("float32", "fma.rn.f32"), ("q15", "mad.lo.s32")])
def test_it_compiles_to_ptx_without_double_precision(missing, number_format, arithmetic):
    if not find_spec("numba_cuda") or not cuda.cudadrv.nvvm.is_available():
        missing("numba-cuda[cu13] is not installed")
    kernel = Kernel(gpu.train, gpu.Launch(Groups(Shape(6, 2, 3), 8), 4, True), FORMATS[number_format], 0)
    buffer = types.uint8[:, ::1]
    signature = types.void(buffer, buffer, buffer, buffer, types.int64, types.int64)
    ptx, _ = cuda.compile_ptx(thread_function(kernel), signature, cc=(8, 7))  # Jetson Orin
    assert arithmetic in ptx
    assert "shfl.sync" in ptx
    assert ".local" not in ptx, "the network is not in registers"
    assert "llvm." not in ptx, "NVVM does not know an intrinsic, which would fail only on a GPU"
    assert ".f64" not in ptx


def test_without_a_gpu_it_says_so(monkeypatch):
    monkeypatch.setattr(cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no NVIDIA GPU"):
        CudaBatch([[1]], [1])
