"""One pass over a sampled pattern: the highest level in each kind of lobe, and its match to the ideal."""

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.kernels.compiler.jit import jit
from edgebf.metrics.lobes import GRATING, SIDE, Labels
from edgebf.metrics.sky import Singles

# The columns of a survey. The first three are squared fields, indexed by label, and -1 where no sky has it.
PEAK_ROW, PEAK_COLUMN, RIM_PEAK, MISMATCH = range(3, 7)
COLUMNS = 7


@jit
def summit(patch: Reals) -> tuple[float, float, float]:
    """The row offset, column offset and height of the top of a quadratic through 3 x 3 heights.

    The offsets stay within the patch, and lead to its highest sample where the quadratic has no top.
    """
    down, right = (patch[2, 1] - patch[0, 1]) / 2, (patch[1, 2] - patch[1, 0]) / 2
    rows = 2 * patch[1, 1] - patch[0, 1] - patch[2, 1]
    columns = 2 * patch[1, 1] - patch[1, 0] - patch[1, 2]
    twist = (patch[0, 2] + patch[2, 0] - patch[0, 0] - patch[2, 2]) / 4
    damping = 1e-3 * (rows + columns)  # a line array's lobes are ridges, with no curvature along them
    rows, columns = rows + damping, columns + damping
    determinant = rows * columns - twist * twist
    if damping > 0 and determinant > 0:
        row = (columns * down - twist * right) / determinant
        column = (rows * right - twist * down) / determinant
        share = 1 / max(1.0, abs(row), abs(column))
        rise = (down * row + right * column) * share * (1 - share / 2)
        return row * share, column * share, patch[1, 1] + rise
    best_row = best_column = 1
    for i in range(3):
        for j in range(3):
            if patch[i, j] > patch[best_row, best_column]:
                best_row, best_column = i, j
    return best_row - 1.0, best_column - 1.0, patch[best_row, best_column]


@jit(fastmath=True)
def _at_null(
    factor: Singles, distortion: Singles, ideal: Singles, envelope: Singles, near: int, far: int
) -> tuple[float, float]:
    """How far from one sample to the next the ideal pattern is lowest, and the radiated level there."""
    real, imag = ideal[0, far] - ideal[0, near], ideal[1, far] - ideal[1, near]
    share = -(real * ideal[0, near] + imag * ideal[1, near]) / (real * real + imag * imag + 1e-30)
    share = min(max(share, 0.0), 1.0)
    real = factor[0, near] + share * (factor[0, far] - factor[0, near])
    imag = factor[1, near] + share * (factor[1, far] - factor[1, near])
    power = real * real + imag * imag
    if len(distortion):
        power += distortion[near] + share * (distortion[far] - distortion[near])
    return share, power * (envelope[near] + share * (envelope[far] - envelope[near]))


@jit(fastmath=True)
def survey(
    factors: Singles,
    distortions: Singles,
    ideals: Singles,
    all_labels: Labels,
    maps: Singles,
    columns: int,
    cells: int,
    level: Singles,
    patch: Reals,
    surveys: Reals,
) -> None:
    """Fill `surveys` (K, COLUMNS). `level` (samples,) and `patch` (3, 3) are scratch.

    The rows of `maps` are each sample's envelope, chart radius and weight on the u-v disc. `distortions`
    (K, samples or 0) are squared factors that add to the levels, but not to the mismatch.
    """
    envelope, radius, disc = maps[0], maps[1], maps[2]
    samples = len(level)
    for step in range(len(factors)):
        factor, ideal, labels, found = factors[step], ideals[step], all_labels[step], surveys[step]

        # Sums are in double precision: the mismatch is a small difference of large ones.
        own = other = overlap_real = overlap_imag = 0.0
        real, imag, ideal_real, ideal_imag = factor[0], factor[1], ideal[0], ideal[1]
        for cell in range(samples):
            a, b = np.float64(real[cell]), np.float64(imag[cell])
            c, d = np.float64(ideal_real[cell]), np.float64(ideal_imag[cell])
            power = a * a + b * b
            level[cell] = envelope[cell] * power
            own += disc[cell] * power
            other += disc[cell] * (c * c + d * d)
            overlap_real += disc[cell] * (a * c + b * d)
            overlap_imag += disc[cell] * (b * c - a * d)
        found[MISMATCH] = 1 - (overlap_real**2 + overlap_imag**2) / (own * other + 1e-300)
        distortion = distortions[step]
        for cell in range(len(distortion)):
            level[cell] += envelope[cell] * distortion[cell]

        found[0] = found[1] = found[2] = peak = rim_peak = -1.0
        found[PEAK_ROW], found[PEAK_COLUMN], found[RIM_PEAK] = cells // columns / 2, columns / 2, 0.0
        for cell in range(cells):
            # Between samples a lobe rises far less than fourfold, so lower cells cannot hold the highest.
            if radius[cell] > 1 or 4 * level[cell] <= found[labels[cell]]:
                continue
            label, height = labels[cell], np.float64(level[cell])
            row = column = highest_around = 0.0
            for beside in (cell - 1, cell + 1, cell - columns, cell + columns):
                highest_around = max(highest_around, level[beside])
                if label == SIDE and labels[beside] != SIDE:
                    share, edge = _at_null(factor, distortion, ideal, envelope, cell, beside)
                    if radius[cell] + share * (radius[beside] - radius[cell]) <= 1:
                        found[SIDE] = max(found[SIDE], edge)
            if height >= highest_around and 1.5 * height > found[label]:
                for i in range(3):
                    for j in range(3):
                        patch[i, j] = np.sqrt(level[cell + (i - 1) * columns + j - 1])
                row, column, top = summit(patch)
                outwards = row * (radius[cell + columns] - radius[cell - columns])
                outwards += column * (radius[cell + 1] - radius[cell - 1])
                if radius[cell] + outwards / 2 <= 1:
                    height = top * top
            found[label] = max(found[label], height)
            if label != GRATING and height > peak:
                peak = height
                found[PEAK_ROW], found[PEAK_COLUMN] = cell // columns + row, cell % columns + column

        for sample in range(cells, samples):
            label, height, offset = labels[sample], np.float64(level[sample]), 0.0
            before = sample - 1 if sample > cells else samples - 1
            after = sample + 1 if sample + 1 < samples else cells
            for beside in (before, after):
                if label == SIDE and labels[beside] != SIDE:
                    edge = _at_null(factor, distortion, ideal, envelope, sample, beside)[1]
                    found[SIDE] = max(found[SIDE], edge)
            if level[before] < height >= level[after]:
                left, middle, right = np.sqrt(level[before]), np.sqrt(height), np.sqrt(level[after])
                offset = (right - left) / (2 * (2 * middle - left - right) + 1e-30)
                offset = min(max(offset, -0.5), 0.5)
                height = (middle + (right - left) * offset / 4) ** 2
            found[label] = max(found[label], height)
            if label != GRATING and height > rim_peak:
                rim_peak, found[RIM_PEAK] = height, sample - cells + offset
