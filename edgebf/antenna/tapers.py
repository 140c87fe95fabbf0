"""Amplitude tapers. The windows are computed here because importing scipy.signal would slow every run."""

import numpy as np

from edgebf.antenna.array import Array, nearest_neighbours
from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError


def taper(
    array: Array, kind: str | None = None, sidelobe_db: float = -30.0, sigma: float | None = None
) -> Reals:
    """Each port's amplitude (P,), with a peak of 1: one window along x times one along y.

    `kind` is "uniform", "chebyshev", "taylor" or "gaussian". None is Chebyshev for a grid, triangular lattice
    or line, and uniform otherwise. `sigma` is the Gaussian's width in elements, by default a quarter of a
    side. Elements that are not in rows take the windows' values at their place in the aperture.
    """
    kind = kind or ("chebyshev" if array.layout in ("grid", "triangular", "line") else "uniform")
    positions = array.positions_wavelengths[:: array.ports]
    amplitudes = np.ones(len(positions))
    if array.cells is not None:
        amplitudes[array.cells] = np.outer(*(window(n, kind, sidelobe_db, sigma) for n in array.cells.shape))
    elif kind != "uniform":
        spacing = np.median(nearest_neighbours(positions)[1])
        for along in positions.T[:2] if array.axis is None else [positions @ array.axis]:
            points = min(round(np.ptp(along) / max(spacing, 1e-3)) + 1, len(positions))
            places = np.linspace(along.min(), along.max(), points)
            amplitudes *= np.interp(along, places, window(points, kind, sidelobe_db, sigma))
    return np.repeat(amplitudes / float(np.abs(amplitudes).max()), array.ports)


def window(points: int, kind: str, sidelobe_db: float = -30.0, sigma: float | None = None) -> Reals:
    """The taper of a line of equally spaced elements, with a peak of 1."""
    if not (abs(sidelobe_db) <= 300 and (sigma is None or 0 < sigma < np.inf)):
        raise InputError(
            f"a taper needs a finite sidelobe_db and a positive sigma, not {sidelobe_db} and {sigma}"
        )
    offsets = np.arange(points) - (points - 1) / 2
    ratio = 10 ** (abs(sidelobe_db) / 20)
    match kind:
        case "uniform":
            values = np.ones(points)
        case "chebyshev":
            values = _chebyshev(points, ratio)
        case "taylor":
            values = _taylor(offsets / points, ratio)
        case "gaussian":
            # Relative to the centre elements, so that a narrow window cannot underflow to all zeros.
            values = np.exp(((offsets**2).min() - offsets**2) / (2 * (sigma or points / 4) ** 2))
        case _:
            raise InputError(f"unknown taper {kind!r}; choose from uniform, chebyshev, taylor, gaussian")
    return np.asarray(values / values.max())


def _chebyshev(points: int, ratio: float) -> Reals:
    """Dolph's weights: the inverse transform of a Chebyshev polynomial sampled round the unit circle."""
    if points == 1:
        return np.ones(1)
    order, half_angles = points - 1, np.pi * np.arange(points) / points
    x = np.cosh(np.arccosh(ratio) / order) * np.cos(half_angles)
    pattern = np.cos(order * np.arccos(x.astype(complex))).real
    return np.fft.fft(pattern * np.exp(1j * order * half_angles)).real


def _taylor(places: Reals, ratio: float) -> Reals:
    """Taylor's line source at places from -1/2 to 1/2, with the least n-bar that reaches the level."""
    a_squared = (np.arccosh(ratio) / np.pi) ** 2
    n_bar = max(int(np.ceil(2 * a_squared + 0.5)), 2)
    orders = np.arange(1, n_bar)
    zeros_squared = n_bar**2 * (a_squared + (orders - 0.5) ** 2) / (a_squared + (n_bar - 0.5) ** 2)
    moved = np.prod(1 - orders[:, None] ** 2 / zeros_squared, axis=1)
    uniform = np.prod(1 - orders[:, None] ** 2 / orders**2 + np.eye(n_bar - 1), axis=1)
    return np.asarray(1 - np.cos(2 * np.pi * np.outer(places, orders)) @ ((-1.0) ** orders * moved / uniform))
