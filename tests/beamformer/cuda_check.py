"""Train on whatever device `numba.cuda` offers, and compare with the processor. Run by test_cuda.py."""

import numpy as np

from edgebf.beamformer import Batch, Learning
from edgebf.beamformer.cuda import CudaBatch

random = np.random.default_rng(4)
steering, desired = np.exp(2j * np.pi * random.random((37, 3, 6))), random.random((37, 3)) / 2


def story(kind, number_format):
    beams = kind(steering, desired, Learning(neurons=2, format=number_format))
    errors = [beams.train(2), beams.train(1, shuffle=5)]
    beams.constrain(steering[::-1], desired)
    errors.append(beams.train(1))
    currents = beams.currents(steering[:, 0])
    beams.restore(beams.network(36))
    return np.hstack([*errors, currents, beams.train(1)])


for name, error in (("float32", 1e-5), ("q15", 0)):
    np.testing.assert_allclose(story(CudaBatch, name), story(Batch, name), atol=error, rtol=0)
