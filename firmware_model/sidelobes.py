"""Where a taper's sidelobes lie. Nulls are placed on them, and a chip's rounding is kept off them."""

import numpy as np

from edgebf.base.arrays import Reals


def find_sidelobes(positions_wavelengths: Reals, taper: Reals, lobes: int = 20) -> tuple[Reals, Reals]:
    """A flat array's sidelobes: their offsets (L, 2) from the beam in u and v, and their relative fields.

    It looks as far as so many lobes each way.
    """
    axes = []
    for along in positions_wavelengths.T:
        step = 1 / (10 * max(float(np.ptp(along)), 0.2))
        reach = min(int(2 / step), 10 * lobes) if np.ptp(along) > 1e-6 else 0
        axes.append(step * np.arange(-reach, reach + 1))
    by_u, by_v = (np.exp(2j * np.pi * np.outer(axes[i], positions_wavelengths[:, i])) for i in (0, 1))
    level = np.abs((by_u * taper) @ by_v.T) / taper.sum()
    padded = np.pad(level, 1, mode="edge")
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).max(axis=(2, 3))
    peaks = (level >= around) & (level > 1e-6) & (level < 0.7)  # anything higher is a main or grating lobe
    for axis, steps in enumerate(axes):  # a slope that runs off the grid is no peak
        if len(steps) > 1:
            np.moveaxis(peaks, axis, 0)[[0, -1]] = False
    u, v = np.nonzero(peaks)
    return np.column_stack([axes[0][u], axes[1][v]]), level[u, v]
