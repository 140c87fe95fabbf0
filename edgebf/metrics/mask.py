"""How far a pattern stays under a mask that is given by the angle off the beam's axis."""

from collections.abc import Callable

import numpy as np

from edgebf.antenna.elements import unit_vectors
from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.compiler.jit import jit
from edgebf.metrics.lobes import Indices
from edgebf.metrics.search import PATCH, angle_deg, highest_of, onto_disc
from edgebf.metrics.sky import Singles, Sky

Limit = Callable[[Reals], Reals]
"""The highest level allowed, in dB, at angles off the axis in degrees; infinite where any is."""

CHORDS = 8192
MOST_STEPS = 6  # of the mask, round which the sky is searched apart


class Mask:
    """Finds where patterns come closest to a limit: first among the sky's samples, then exactly."""

    def __init__(self, sky: Sky, limit_db: Limit) -> None:
        self._sky, self._limit_db = sky, limit_db
        self._visible = np.flatnonzero(np.hypot(*sky.chart.points.T) <= 1 + 1e-9)
        self._directions = np.ascontiguousarray(sky.directions[self._visible].T, np.float32)
        half_chords = np.minimum((np.arange(CHORDS + 2) + 0.5) / CHORDS, 1)
        strictness = self._strictness(np.degrees(2 * np.arcsin(half_chords)))
        self._by_chord = (strictness / max(strictness.max(), 1e-300)).astype(np.float32)
        self._steps_rad = np.radians(self._steps_deg(np.degrees(2 * np.arcsin(half_chords))))
        self._width = float(np.linalg.norm(np.ptp(sky.positions, axis=0))) + 0.5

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
        for step_rad in self._steps_rad:
            highest = np.maximum(highest, self._round_a_step(currents, axis, step_rad))
        return highest

    def _round_a_step(self, currents: Phasors, axis: Reals, off_axis_rad: float) -> Reals:
        """The highest ratio (K,) on the cone where the limit steps. On a lobe's flank no sample shows it."""
        across = np.cross(axis, np.eye(3)[np.abs(axis).argmin(axis=1)])
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        frames = np.stack([across, np.cross(axis, across), axis], axis=1)

        def power(turns: Reals) -> Reals:
            directions = unit_vectors(np.array(off_axis_rad), 2 * np.pi * turns[..., 0]) @ frames
            return self._sky.power(currents, directions) * (directions[..., 2] >= 0)

        count = int(24 * np.sin(off_axis_rad) * self._width) + 12  # about four to a lobe
        turns, highest = highest_of(power, np.tile(np.arange(count)[:, None] / count, (len(axis), 1, 1)))
        for spacing in 1 / count / 3.0 ** np.arange(1, 4):
            turns, highest = highest_of(power, turns[:, None] + spacing * np.array([[-1], [0], [1]]))
        return highest * self._strictness(np.degrees(np.array(off_axis_rad)))

    def _steps_deg(self, angles_deg: Reals) -> Reals:
        """Among rising angles: the strict side of the limit's start and steps, and its sharpest notches."""
        limits_db = np.minimum(self._limit_db(angles_deg), 1e3)
        jumps = np.diff(limits_db)
        found = [k for k in np.argsort(-np.abs(jumps))[:MOST_STEPS] if abs(jumps[k]) > 0.3]
        strict, lax = (np.array([k + ((jumps[k] < 0) == side) for k in found], int) for side in (True, False))
        middle_db = (limits_db[strict] + limits_db[lax]) / 2
        inside = angles_deg[strict]
        outside = angles_deg[lax]
        for _ in range(24):
            half = (inside + outside) / 2
            holds = self._limit_db(half) < middle_db
            inside, outside = np.where(holds, half, inside), np.where(holds, outside, half)
        bends = np.diff(jumps) / np.diff(angles_deg)[1:].clip(1e-3)  # the change of slope, in dB a degree
        bends[np.convolve(np.abs(jumps) > 0.3, [1, 1], "valid") > 0] = 0
        notches = [k + 1 for k in np.argsort(-bends)[: MOST_STEPS - len(found)] if bends[k] > 1.5]
        return np.append(inside, angles_deg[notches])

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
