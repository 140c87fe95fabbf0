"""Train on whatever device `numba.cuda` offers, and compare with the processor. Run by test_cuda.py."""

import copy

import numba
import numpy as np

from edgebf.beamformer import Batch, Learning
from edgebf.beamformer.cuda import CudaBatch


def story(kind, elements, learning):
    random = np.random.default_rng(4)
    steering, desired = np.exp(2j * np.pi * random.random((37, 3, elements))), random.random((37, 3)) / 2
    beams = kind(steering, desired, learning)
    errors = [beams.train(2)[:, ::-1], beams.train(2), beams.train(1, shuffle=5)]  # a view outlives its array
    beams.constrain(steering[::-1], 3 * desired)
    errors.append(beams.train(1))
    currents = copy.deepcopy(beams).currents(steering[:, 0])
    beams.restore(beams.network(36))
    return np.hstack([*errors, currents, beams.train(1)])


CASES = [(6, Learning(neurons=2), 1e-5), (6, Learning(neurons=2, format="q15"), 0)]
if not numba.config.ENABLE_CUDASIM:  # one for each way of sharing a beam among threads
    CASES += [
        (19, Learning(neurons=5, format="q15"), 0),
        (13, Learning(neurons=3, format="float64"), 1e-12),
        (20, Learning("nlms", format="q31"), 0),
        (300, Learning(neurons=5), 1e-5),
    ]
for elements, learning, error in CASES:
    ours, expected = (story(kind, elements, learning) for kind in (CudaBatch, Batch))
    np.testing.assert_allclose(ours, expected, atol=error, rtol=0)
