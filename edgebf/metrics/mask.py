"""How far a pattern stays under a mask that is given by the angle off the beam's axis."""

from collections.abc import Callable

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.jit import jit
from edgebf.metrics.lobes import Indices
from edgebf.metrics.search import PATCH, angle_deg, highest_of, onto_disc
from edgebf.metrics.sky import Singles, Sky

Limit = Callable[[Reals], Reals]
"""The highest level allowed, in dB, at angles off the axis in degrees; infinite where any is."""

CHORDS = 8192


class Mask:
    """Finds where patterns come closest to a limit: first among the sky's samples, then exactly."""

    def __init__(self, sky: Sky, limit_db: Limit) -> None:
        self._sky, self._limit_db = sky, limit_db
        self._visible = np.flatnonzero(np.hypot(*sky.chart.points.T) <= 1 + 1e-9)
        self._directions = np.ascontiguousarray(sky.directions[self._visible].T, np.float32)
        half_chords = np.minimum((np.arange(CHORDS + 2) + 0.5) / CHORDS, 1)
        strictness = self._strictness(np.degrees(2 * np.arcsin(half_chords)))
        self._by_chord = (strictness / max(strictness.max(), 1e-300)).astype(np.float32)

    def closest_samples(self, factors: Singles, distortions: Singles, axis: Reals) -> Indices:
        """For each of the factors (K, 2, samples), the sample that is highest against the limit.

        `distortions` (K, samples or 0) add to their squares.
        """
        closest = np.zeros(len(factors), np.int64)
        axis32, envelope = axis.astype(np.float32), self._sky.envelope
        _closest(
            factors, distortions, envelope, self._visible, self._directions, axis32, self._by_chord, closest
        )
        return closest

    def excess(self, currents: Phasors, axis: Reals, samples: Indices) -> Reals:
        """The highest ratio (K,) of squared field to limit, searched for around `closest_samples`."""
        chart = self._sky.chart

        def ratio(points: Reals) -> Reals:
            directions = chart.direction(points)
            strictness = self._strictness(angle_deg(directions, axis[:, None]))
            return self._sky.power(currents, directions) * strictness

        points = chart.points[samples]
        for spacing in 0.5 ** np.arange(1, 7)[:, None] * chart.step:
            points, highest = highest_of(ratio, onto_disc(points[:, None] + PATCH * spacing))
        return highest

    def _strictness(self, off_axis_deg: Reals) -> Reals:
        return 10 ** (-self._limit_db(off_axis_deg) / 10)


@jit(fastmath=True)
def _closest(
    factors: Singles,
    distortions: Singles,
    envelope: Singles,
    visible: Indices,
    directions: Singles,
    axes: Singles,
    by_chord: Singles,
    closest: Indices,
) -> None:
    for step in range(len(factors)):
        highest = -1.0
        for index, sample in enumerate(visible):
            x = directions[0, index] - axes[step, 0]
            y = directions[1, index] - axes[step, 1]
            z = directions[2, index] - axes[step, 2]
            strictness = by_chord[int(np.sqrt(x * x + y * y + z * z) * (CHORDS / 2))]
            real, imag = factors[step, 0, sample], factors[step, 1, sample]
            distortion = distortions[step, sample] if distortions.shape[1] else np.float32(0)
            ratio = (real * real + imag * imag + distortion) * envelope[sample] * strictness
            if ratio > highest:
                highest, closest[step] = ratio, sample
