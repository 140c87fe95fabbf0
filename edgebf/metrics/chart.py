"""A flat map of the sky, sampled finely enough for one array's lobes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError

SAMPLES_PER_LOBE = 10.0  # a lobe is 1 / aperture wide
FEWEST_SAMPLES_PER_LOBE = 4.0
COARSEST_STEP = 1 / 48
MOST_CELLS = 1 << 24


@dataclass(frozen=True, eq=False)
class Chart:
    """A grid whose unit disc is the visible sky.

    A flat array is charted in direction cosines. Any other is charted in zenith angle, because its pattern
    changes without bound in direction cosines at the horizon. The grid goes on past the horizon, into
    invisible space, far enough to hold the top of any lobe whose skirt is visible.
    """

    flat: bool
    axes: Reals  # (2, 2): the chart's axes as rows, in the array's x-y plane
    step: Reals  # (2,)
    shape: tuple[int, int]

    @classmethod
    def fitted(cls, positions_wavelengths: Reals, affordable_cells: float) -> "Chart":
        """The finest useful chart for a layout, coarsened towards `affordable_cells` if it is larger."""
        centred = positions_wavelengths - positions_wavelengths.mean(axis=0)
        flat = bool(np.ptp(centred[:, 2]) < 1e-6)
        axes = _principal_axes(centred[:, :2])
        along = centred[:, :2] @ axes.T
        aperture, spread = np.ptp(along, axis=0), along.std(axis=0)
        # From the half-power contour to the null is under 0.4 / spread, for tapers down to -60 dB.
        beyond = np.where(spread > 1e-3, 0.4 / np.maximum(spread, 0.4), 0.0)
        if not flat:
            aperture = np.full(2, np.hypot(aperture.max(), np.ptp(centred[:, 2])) * np.pi / 2)
            beyond = np.full(2, beyond.max() * 2 / np.pi)
        for samples in np.arange(SAMPLES_PER_LOBE, FEWEST_SAMPLES_PER_LOBE - 1, -1):
            step = np.minimum(1 / (samples * (aperture + 0.5)), COARSEST_STEP)
            # Even counts keep every cell off the zenith, where a dipole's pattern has no phase.
            rows, columns = (2 * int(count) for count in np.ceil((1 + beyond) / step) + 3)
            if rows * columns <= affordable_cells:
                break
        if rows * columns > MOST_CELLS:
            raise InputError(
                f"array: {np.ptp(centred, axis=0).max():.0f} wavelengths across is too wide to score: its "
                f"lobes need {rows * columns:,} sky samples and the limit is {MOST_CELLS:,}; check the unit "
                "of the positions and the frequency"
            )
        return cls(flat, axes, step, (rows, columns))

    @property
    def _middle(self) -> Reals:
        return (np.array(self.shape, np.float64) - 1) / 2

    def point(self, cell: Reals) -> Reals:
        """Chart coordinates (..., 2) of cell indices, whole or not."""
        return (cell - self._middle) * self.step

    def cell(self, point: Reals) -> Reals:
        """Fractional cell indices (..., 2) of chart coordinates."""
        return point / self.step + self._middle

    def direction(self, point: Reals) -> Reals:
        """Vectors (..., 3) in the array's frame: unit on the visible sky, level and longer past it."""
        radius = np.hypot(point[..., :1], point[..., 1:])
        if not self.flat:
            sine = np.sin(np.minimum(radius, 1) * np.pi / 2) + np.maximum(radius - 1, 0) * np.pi / 2
            point, radius = point * sine / np.maximum(radius, 1e-12), sine
        return np.concatenate([point @ self.axes, np.sqrt(np.maximum(1 - radius**2, 0))], axis=-1)

    def locate(self, direction: Reals) -> Reals:
        """Chart coordinates (..., 2) of unit vectors. One behind the array falls on its mirror image."""
        point = direction[..., :2] @ self.axes.T
        if self.flat:
            return point
        sine = np.hypot(point[..., :1], point[..., 1:])
        scale: Reals = np.arcsin(np.minimum(sine, 1)) * 2 / np.pi / np.maximum(sine, 1e-12)
        return point * scale

    def rim_point(self, sample: Reals) -> Reals:
        """Chart coordinates (..., 2) of horizon samples, whole or not."""
        angle = 2 * np.pi * sample / self.rim_samples
        return np.stack([np.cos(angle), np.sin(angle)], axis=-1)

    @property
    def rim_samples(self) -> int:
        """How many samples the horizon gets. It is sampled apart, since lobes are often cut off there."""
        return int(np.ceil(2 * np.pi / self.step.min()))

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def points(self) -> Reals:
        """Chart coordinates of every sample: the cells row by row, then the horizon."""
        cells = np.indices(self.shape, dtype=np.float64).reshape(2, -1).T
        return np.concatenate([self.point(cells), self.rim_point(np.arange(float(self.rim_samples)))])

    def disc_weights(self) -> Reals:
        """Each cell's area on the visible u-v disc, up to a common factor."""
        points = self.points[: self.cells]
        radius = np.hypot(*points.T)
        across_rim = np.hypot(*(points * self.step).T) / radius
        covered: Reals = np.clip(0.5 + (1 - radius) / across_rim, 0, 1)
        return covered if self.flat else covered * np.sin(np.pi * np.minimum(radius, 1)) / radius


def _principal_axes(centred: Reals) -> Reals:
    """The layout's own axes if it lies askew, so that long lobes run along the grid; otherwise x and y."""
    (xx, xy), (_, yy) = centred.T @ centred
    askew = xy**2 > 0.1 * xx * yy
    angle = np.arctan2(2 * xy, xx - yy) / 2 if askew else 0.0
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
