"""The x-z cut of the paper's excitations, reduced to its beam and its sidelobe."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress, silent
from edgebf.fullwave.solver import Solution
from edgebf.kernels.compiler.jit import jit

SIDELOBE_FLOOR_DB = 50.0  # a maximum further below the beam is no sidelobe
SAMPLES_AT_ONCE = 1 << 16


class BeamAndSidelobe(NamedTuple):
    """The two highest maxima of each cut. Angles are from +x; the sidelobe is NaN where there is none."""

    beam_deg: Reals
    gain_dbi: Reals
    sidelobe_deg: Reals
    sidelobe_dbi: Reals


def gaussian_excitation(elements: int, phase_deg: ArrayLike, sigma: ArrayLike) -> Phasors:
    """A phase step between neighbours under a Gaussian taper of `sigma` spacings: (..., elements)."""
    index = np.arange(elements)
    squared = (index - (elements - 1) / 2) ** 2
    level = (squared.min() - squared) / (2 * np.asarray(sigma, np.float64)[..., None] ** 2)
    # Stopping at exp(-100) keeps subnormal numbers, which are slow, out of the products.
    return np.asarray(np.exp(np.maximum(level, -100) + 1j * np.radians(phase_deg)[..., None] * index))


@jit
def _two_highest(fields: Phasors, peaks: Reals) -> None:
    """Write the place (in samples) and power of each row's two highest maxima. Rows are circular."""
    samples = fields.shape[1]
    power = np.empty(samples + 2)
    for row in range(len(fields)):
        for i in range(samples):
            power[i + 1] = fields[row, i].real ** 2 + fields[row, i].imag ** 2
        power[0], power[samples + 1] = power[samples], power[1]
        first = second = (0.0, 0.0)
        for i in range(samples):
            before, here, after = power[i], power[i + 1], power[i + 2]
            if here > before and here >= after:
                shift = (after - before) / (2 * (2 * here - before - after))  # the parabola's vertex
                peak = (i + shift, here + (after - before) * shift / 4)
                if peak[1] > first[1]:
                    first, second = peak, first
                elif peak[1] > second[1]:
                    second = peak
        peaks[row, 0], peaks[row, 1] = first
        peaks[row, 2], peaks[row, 3] = second


class Cut:
    """A solved array's fields around the x-z plane, from which any excitation's lobes follow."""

    def __init__(self, solution: Solution, progress: Progress = silent) -> None:
        self.solution, self.array = solution, solution.array
        aperture = self.array.elements * self.array.spacing_mm / self.array.wavelength_mm
        samples = 1440 * int(np.ceil(aperture / 17))  # at least 13 to the narrowest lobe
        self.angles_deg = np.arange(samples) * (360 / samples)
        angles = np.radians(self.angles_deg)
        directions = np.column_stack([np.cos(angles), np.zeros(samples), np.sin(angles)])
        self.fields = np.ascontiguousarray(solution.embedded_patterns(directions, progress)[:, 0].T)

    def gain(self, excitation: Phasors) -> Reals:
        """One excitation's gain, as a ratio, at `angles_deg`."""
        return np.asarray(np.abs(excitation @ self.fields) ** 2 / self.solution.power_w(excitation))

    def lobes(self, phase_deg: ArrayLike, sigma: ArrayLike) -> BeamAndSidelobe:
        """The lobes of each Gaussian excitation. The arguments are broadcast together."""
        phases, sigmas = np.broadcast_arrays(phase_deg, sigma)
        shape, phases, sigmas = phases.shape, phases.ravel(), sigmas.ravel()
        peaks = np.empty((len(phases), 4))
        rows = max(16, SAMPLES_AT_ONCE // len(self.angles_deg))
        for start in range(0, len(phases), rows):
            chunk = slice(start, start + rows)
            excitation = gaussian_excitation(self.array.elements, phases[chunk], sigmas[chunk])
            _two_highest(excitation @ self.fields, peaks[chunk])
            peaks[chunk, 1::2] /= self.solution.power_w(excitation)[:, None]
        peaks[peaks[:, 3] < peaks[:, 1] * 10 ** (-SIDELOBE_FLOOR_DB / 10), 2:] = np.nan
        peaks[:, 0::2] *= self.angles_deg[1]
        peaks[:, 1::2] = 10 * np.log10(peaks[:, 1::2])
        return BeamAndSidelobe(*peaks.T.reshape(4, *shape))
