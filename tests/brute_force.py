"""The pattern metrics by brute force, sharing no code or method with edgebf.metrics.

Fields are summed element by element on a fine polar grid about the boresight. Lobes end at the first minimum
of the ideal array factor along each ray from their peak, peaks come from scipy's simplex search, and powers
from a plain sum over the sphere.
"""

import numpy as np
from scipy.optimize import minimize


def unit(uv):
    uv = np.asarray(uv, float)
    uv = uv / np.maximum(np.linalg.norm(uv, axis=-1, keepdims=True), 1)
    return np.concatenate([uv, np.sqrt(np.maximum(1 - (uv**2).sum(-1, keepdims=True), 0))], axis=-1)


def field(array, currents, directions):
    phases = np.exp(2j * np.pi * directions @ array.positions_wavelengths.T)
    return (phases * array.element_field(directions)) @ currents


def factor(array, currents, uv):
    """The magnitude of the field over the elements' mean pattern, also past the horizon."""
    towards = unit(uv)
    elements = array.element_field(towards + np.array([0, 0, 1e-6]))
    elements = elements / np.sqrt((abs(elements) ** 2).mean(axis=1, keepdims=True))
    phases = np.exp(2j * np.pi * np.column_stack([uv, towards[:, 2]]) @ array.positions_wavelengths.T)
    return abs((phases * elements) @ currents)


def summit(height, start):
    simplex = start + np.array([[0, 0], [2e-3, 0], [0, 2e-3]])
    options = {"xatol": 1e-7, "fatol": 1e-12, "initial_simplex": simplex}
    return minimize(lambda uv: -height(uv[None])[0], start, method="Nelder-Mead", options=options).x


def within_lobe(array, ideal, top, uv):
    """Whether each point comes before the first minimum on its ray from a lobe's top."""
    offset = uv - top
    if array.axis is not None:  # a line's lobes are strips
        offset = np.outer(offset @ array.axis[:2], array.axis[:2])
    width = 1 / (np.ptp(array.positions_wavelengths[:, :2], axis=0).max() + 0.5)
    angles = (
        np.linspace(-np.pi, np.pi, 181)
        if array.axis is None
        else np.arctan2(*array.axis[1::-1]) + np.array([-np.pi, 0, np.pi])
    )
    reach = []
    for angle in angles:
        ray = np.array([np.cos(angle), np.sin(angle)])
        radii = np.linspace(0, 4 * width, 60)
        for _ in range(2):
            levels = factor(array, ideal, top + np.outer(radii, ray))
            first = np.append(
                np.flatnonzero((np.diff(levels) > 0) & (radii[:-1] > width / 4)), len(radii) - 1
            )[0]
            end, radii = radii[first], np.linspace(radii[max(first - 1, 0)], radii[min(first + 1, 59)], 60)
        reach.append(end)
    return np.hypot(*offset.T) < np.interp(np.arctan2(*offset.T[::-1]), angles, reach, period=2 * np.pi)


def sky(samples):
    """An even grid over the u-v disc, and rings near the horizon where that grid is coarse in angle."""
    axis = np.linspace(-1, 1, samples)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    azimuth = np.linspace(0, 2 * np.pi, 6 * samples)
    rings = np.cos(np.radians(np.arange(0, 12, 1.5)))[:, None, None] * np.column_stack(
        [np.cos(azimuth), np.sin(azimuth)]
    )
    return grid[np.hypot(*grid.T) <= 1], rings.reshape(-1, 2)


def directivity_dbi(array, currents, target):
    theta, phi = np.meshgrid((np.arange(120) + 0.5) * np.pi / 120, np.arange(120) * np.pi / 60)
    theta, phi = theta.ravel(), phi.ravel()
    sphere = np.column_stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])
    mean = np.average(abs(field(array, currents, sphere)) ** 2, weights=np.sin(theta), axis=0)
    return 10 * np.log10(abs(field(array, currents, target[None])[0]) ** 2 / mean)


def metrics(array, radiated, ideal, target, grating_offsets=(), samples=301):
    """One step's metrics. `grating_offsets` are where the lattice repeats the main lobe, in u and v."""
    disc, rings = sky(samples)
    uv = np.concatenate([disc, rings])
    actual, wanted = field(array, np.column_stack([radiated, ideal]), unit(uv)).T
    level, actual, wanted = abs(actual), actual[: len(disc)], wanted[: len(disc)]
    overlap = abs(np.vdot(wanted, actual)) ** 2 / (np.vdot(wanted, wanted) * np.vdot(actual, actual)).real

    top = target[:2] if array.axis is not None else summit(lambda uv: factor(array, ideal, uv), target[:2])
    main, grating = within_lobe(array, ideal, top, uv), np.zeros(len(uv), bool)
    for offset in grating_offsets:
        if np.hypot(*(top + offset)) < 1.8 or array.axis is not None:
            grating |= within_lobe(array, ideal, top + offset, uv)
    start = uv[np.where(grating, 0, level).argmax()]
    peak = unit(summit(lambda uv: abs(field(array, radiated, unit(uv))), start))
    peak_level = abs(field(array, radiated, peak[None])[0])
    if array.axis is None:
        error = np.arccos(min(peak @ target, 1))
    else:
        error = abs(np.arccos(peak @ array.axis) - np.arccos(target @ array.axis))

    def highest_db(where):
        return 20 * np.log10(level[where].max() / peak_level) if where.any() else np.nan

    own_dbi, ideal_dbi = directivity_dbi(array, np.column_stack([radiated, ideal]), target)
    return {
        "pointing_error_deg": np.degrees(error),
        "gain_loss_db": ideal_dbi - own_dbi,
        "directivity_dbi": own_dbi,
        "sidelobe_db": highest_db(~main & ~grating),
        "grating_lobe_db": highest_db(grating),
        "pattern_error_db": 10 * np.log10(1 - overlap),
    }
