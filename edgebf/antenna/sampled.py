"""Element patterns given as samples over theta and phi."""

import math
from typing import NamedTuple

import numpy as np

from edgebf.antenna.elements import Element, Isotropic, unit_vectors
from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.compiler.jit import jit


class SampledElement(NamedTuple):
    """A pattern interpolated between samples, and zero past the last theta."""

    theta_rad: Reals  # (T,), rising from 0; a single sample is isotropic
    phi_rad: Reals  # (F,), rising through exactly one turn; a single sample is symmetric about z
    field: Phasors  # (T, F, 1 or P), each phase referred to its element's own position
    # The gain where the field is 1, if a file states it. It is of the polarisation that was taken.
    peak_gain_dbi: float | None = None
    share: float = 1.0  # of the radiated power that is in that polarisation, where the file has the rest too

    @property
    def symmetric(self) -> bool:
        """Whether the pattern is common to all elements and depends on theta alone."""
        return self.field.shape[1:] == (1, 1)

    def __call__(self, directions: Reals) -> Phasors:
        field = np.empty((len(directions), self.field.shape[2]), complex)
        interpolate(sample_element(self), np.array(directions, float, order="C"), field)
        return field


def sample_element(element: Element) -> SampledElement:
    """Any element in the one form that compiled code reads: the samples, without their gain."""
    if isinstance(element, SampledElement):
        return SampledElement(element.theta_rad, element.phi_rad, element.field)
    theta = np.linspace(0, np.pi, 1 if isinstance(element, Isotropic) else 2**14 + 1)
    field = element(unit_vectors(theta, np.zeros(1)))
    return SampledElement(theta, np.zeros(1), field.reshape(-1, 1, 1))


@jit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _bracket(samples: Reals, value: float) -> tuple[int, int, float]:
    """The samples on either side of a value, and the upper one's weight."""
    low, high = 0, len(samples) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if samples[middle] <= value:
            low = middle
        else:
            high = middle
    return low, high, (value - samples[low]) / (samples[high] - samples[low])


@jit(_nrt=False, no_cfunc_wrapper=True)
def interpolate(element: SampledElement, directions: Reals, out: Phasors) -> None:
    """Write the field towards each of the directions (K, 3) to the first columns of out."""
    thetas, phis, field = element.theta_rad, element.phi_rad, element.field
    for k in range(len(directions)):
        x, y, z = directions[k, 0], directions[k, 1], directions[k, 2]
        t0, t1, t, p0, p1, p, lit = 0, 0, 0.0, 0, 0, 0.0, 1.0
        if len(thetas) > 1:
            t0, t1, t = _bracket(thetas, math.atan2(math.sqrt(x * x + y * y), z))
            lit = 1.0 if t < 1 + 1e-6 else 0.0
        if len(phis) > 1:
            phi = math.atan2(y, x) - phis[0]
            p0, p1, p = _bracket(phis, phis[0] + phi - 2 * math.pi * np.floor(phi / (2 * math.pi)))
        for n in range(field.shape[2]):
            near = field[t0, p0, n] + p * (field[t0, p1, n] - field[t0, p0, n])
            far = field[t1, p0, n] + p * (field[t1, p1, n] - field[t1, p0, n])
            out[k, n] = lit * (near + t * (far - near))
