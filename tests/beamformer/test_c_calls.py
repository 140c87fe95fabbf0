"""The exported epoch against `Batch`, where the two scale their steps to strong fields."""

import numpy as np
import pytest

from edgebf.beamformer import Batch, Learning
from edgebf.exporting import epoch_part
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.paper.layout import FIELD, MSE, STEERING


@pytest.mark.parametrize(("number_format", "peak", "tolerance"), [("float32", 8, 1e-3), ("q15", 3, 0.05)])
def test_strong_fields_are_learnt_as_in_python(number_format, peak, tolerance):
    part = epoch_part(16, 4, 10, format=number_format)
    form, state = part.format, allocate(part.layout.nbytes)
    state[:] = part.image
    calls = {call.name: Kernel(call.body, part.sizes, form).function() for call in part.calls}
    steering, desired = np.exp(2j * np.pi * np.random.default_rng(1).random((10, 16))), peak * np.eye(10)[3]
    planar = np.stack([steering.real, steering.imag], 1), [desired, 0 * desired]
    assert calls["aim"](state, form.encode(STEERING, planar[0]), form.encode(FIELD, planar[1])) == 0
    assert part.layout["eta_gamma"].read(state) == pytest.approx(0.5 / peak**2, rel=0.01)
    mse = np.zeros(4, form.dtype(MSE))
    calls["train"](state, mse, 4)
    expected = Batch(steering, desired, Learning(format=number_format)).train(4)[0]
    np.testing.assert_allclose(form.decode(MSE, mse), expected, rtol=tolerance)
