"""Each processor's own instructions against portable code, on numbers that saturate at every stage."""

import numpy as np
import pytest

from edgebf.benchmark.counted import c_array
from edgebf.benchmark.emulator import Emulator
from edgebf.firmware_model.export.compiler import compile_object
from edgebf.firmware_model.export.targets import find_target
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.paper.epoch import epoch
from edgebf.kernels.paper.layout import Shape

EPOCHS = 2


def wild(layout, random, tame):
    """Stored numbers of every size. Unless they are `tame`, a third are at an end of their range."""
    buffer = allocate(-(-layout.nbytes // 4) * 4)
    for name, field in layout.fields.items():
        low, high = -field.format.bound(field.signal), field.format.largest(field.signal)
        low = high >> 9 if name.startswith(("variance", "eta")) else low
        raw = field.raw(buffer)
        spread = random.integers(low, high, raw.shape, endpoint=True) >> random.integers(0, 5, raw.shape)
        raw[...] = np.where(
            random.random(raw.shape) < (not tame) / 3, random.choice([low, high], raw.shape), spread
        )
    return buffer


def compare(folder, target, shape, form, seed):
    random = np.random.default_rng(seed)
    state, sensors = (
        wild(layout, random, seed % 2) for layout in (shape.state(form), shape.constraints(form))
    )
    code = compile_object({"epoch": Kernel(epoch, shape, form, target.vector_bytes)}, target)
    (folder / "epoch.o").write_bytes(code.content)
    declarations = c_array("state", state.view(np.int16), const=False) + c_array(
        "sensors", sensors.view(np.int16)
    )
    declarations += f"ALIGNED int16_t mse[{2 * EPOCHS}]; int epoch(void *, const void *, void *);"
    statements = f"""for (int k = 0; k < {EPOCHS}; k++) epoch(state, sensors, mse + 2 * k);
        for (int k = 0; k < {2 * EPOCHS}; k++) show(mse[k]);
        for (int k = 0; k < {state.size // 2}; k++) show(state[k]);"""
    shown = np.array(
        Emulator(folder, target).run(declarations, statements, ["epoch.o"], count=False).shown, np.int16
    )

    errors, before = np.zeros(EPOCHS, np.int32), state.copy()
    for k in range(EPOCHS):
        Kernel(epoch, shape, form, 0).function()(state, sensors, errors[k:])
    assert (state != before).any()
    np.testing.assert_array_equal(shown[: 2 * EPOCHS].view(np.int32), errors)
    for name, field in shape.state(form).fields.items():
        np.testing.assert_array_equal(field.raw(shown[2 * EPOCHS :].view(np.uint8)), field.raw(state), name)


@pytest.mark.parametrize("target", ["x86-64-v3", "aarch64", "armv7", "cortex-m55", "cortex-m4f", "cortex-m0"])
@pytest.mark.parametrize(
    ("name", "size", "seed"), [("q15", (19, 5, 3), 0), ("q15", (8, 4, 6), 1), ("q31", (9, 3, 4), 2)]
)
def test_a_fixed_point_epoch_gives_the_same_bits(tools, tmp_path, target, name, size, seed):
    compare(tmp_path, tools(find_target(target)), Shape(*size), FORMATS[name], seed)
