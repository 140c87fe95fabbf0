"""The samples of the sky on which sidelobes and masks are trained: a thinned copy of the scorer's own."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.measure.measurements import Indices
from edgebf.calibration.problem import BeamSet
from edgebf.calibration.train.ceilings import Edges, Levels
from edgebf.calibration.train.sampling import Parts, Sampler, SeparableGrid, SharedDirections, Singles
from edgebf.metrics.lobes import SIDE, Labels, Lobes
from edgebf.metrics.sky import Sky

SAMPLES_PER_LOBE = 4.5  # at least, where the scorer's chart has more
BORDER = 0.25  # wavelengths round the elements, within which their patterns are taken to arise
MOST_MISFIT = 0.005  # of those patterns; it moves a -30 dB lobe by about 0.2 dB on 64 elements
_AT_ONCE = 32  # patterns on the whole chart
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class SkySamples:
    """K samples, for B beams."""

    sampler: Sampler
    gains: Reals  # (K,): from what the sampler gives to the field; 0 past the horizon
    directions: Reals  # (K, 3)
    element_gains: Reals  # (K,)
    lobes: Labels  # (K, B): which kind of the ideal beam's lobes each lies in
    ideal: Levels  # (K, B): the size of the ideal beam's factor
    step: float  # between samples, in direction cosines
    edges: Edges = field(default_factory=Edges)


def sample_sky(skies: Sequence[Sky], model: HardwareModel, beams: BeamSet) -> list[SkySamples]:
    """A grid over the sky, and the horizon, where lobes are often cut off; in each polarisation."""
    sky = skies[0]
    chart, along = sky.chart, sky.positions[:, :2] @ sky.chart.axes.T
    per_lobe = 1 / (chart.step * (np.ptp(along, axis=0) + 0.5))
    strides = np.clip(per_lobe // SAMPLES_PER_LOBE, 1, 2 if chart.flat else 1).astype(int)
    cells = np.arange(chart.cells).reshape(chart.shape)[:: strides[0], :: strides[1]]
    near = np.abs(chart.points[cells]) <= 1
    cells = cells[near[:, 0, 0]][:, near[0, :, 1]]
    visible = np.linalg.norm(chart.points[cells], axis=2) <= 1
    modes = [_modes(hand, *cells.shape, cells.tobytes()) for hand in skies]
    kept = visible | all(modes)  # a separable grid must stay a whole rectangle
    grid, rim = cells[kept], np.arange(chart.cells, len(chart.points), strides[0])
    ideal, lobes = _factors(sky, model.on_radiators(beams.ideal), np.append(grid, rim), beams.boresights)
    edges = _edges(np.where(visible, kept.cumsum().reshape(kept.shape) - 1, -1), lobes == SIDE, ideal)
    step, found = float((strides * chart.step).min()), []
    grid_lobes, rim_lobes = np.split(lobes, [len(grid)])
    grid_sizes, rim_sizes = np.split(np.abs(ideal), [len(grid)])
    for hand, own in zip(skies, modes, strict=True):
        on_grid, on_rim = (np.sqrt(hand.envelope[samples], dtype=float) for samples in (grid, rim))
        sampler: Sampler
        if own and all(modes):
            sampler = SeparableGrid(own.rows, own.columns, own.mix @ model.coupling, own.relative)
        else:
            sampler = SharedDirections(_factors(hand, model.coupling.T, grid)[0])
        horizon = hand.array.steering(sky.directions[rim]) @ model.coupling
        found += [
            SkySamples(
                sampler,
                on_grid * visible[kept],
                sky.directions[grid],
                on_grid,
                grid_lobes,
                grid_sizes,
                step,
                edges,
            ),
            SkySamples(
                SharedDirections(horizon),
                np.ones(len(rim)),
                sky.directions[rim],
                on_rim,
                rim_lobes,
                rim_sizes,
                step,
            ),
        ]
    return found


class _Modes(NamedTuple):
    rows: Parts
    columns: Parts
    mix: Phasors  # (kinds, modes, V): from the radiators' currents
    relative: Singles | None


@lru_cache(maxsize=16)  # the drives and the retries at one frequency share them
def _modes(sky: Sky, height: int, width: int, cell_bytes: bytes) -> _Modes | None:
    """The factor on a rectangle of the chart's cells as a separable sum, which is far quicker, if it is one.

    Elements differ by what the array scatters, so their patterns are those of a slightly larger aperture.
    """
    cells, chart = np.frombuffer(cell_bytes, np.intp).reshape(height, width), sky.chart
    if sky.separable:
        mix = (sky.rows.mix[:, None] * sky.columns.mix).reshape(-1, sky.array.elements)
        own = np.array([np.isin(np.arange(mix.shape[1]), ports) for ports in sky.kinds])
        rows, columns = (
            sky.rows.basis[cells[:, 0] // chart.shape[1]],
            sky.columns.basis[cells[0] % chart.shape[1]],
        )
        relative = None if sky.relative is None else sky.relative[:, :, cells.ravel()]
        return _Modes(
            rows,
            columns,
            mix * own[:, None],
            None if relative is None else relative[:, 0] + 1j * relative[:, 1],
        )
    if not chart.flat:
        return None
    points, reaches = chart.points[cells], np.abs(sky.positions[:, :2] @ chart.axes.T).max(axis=0) + BORDER
    rows, columns = map(_band_limited, (points[:, 0, 0], points[0, :, 1]), reaches)
    visible = np.linalg.norm(points, axis=2).ravel() <= 1
    gains = np.sqrt(sky.envelope[cells.ravel()[visible], None], dtype=float)
    exact = gains * _factors(sky, np.eye(sky.array.elements, dtype=complex), cells.ravel()[visible])[0]
    basis, exact = gains * np.kron(rows, columns)[visible], np.ascontiguousarray(exact).view(float)
    gram = basis.T @ basis
    mix = np.linalg.solve(gram + 1e-7 * gram.max() * np.eye(len(gram)), basis.T @ exact)
    if np.linalg.norm(basis @ mix - exact) > MOST_MISFIT * np.linalg.norm(exact):
        return None
    return _Modes(rows, columns, np.ascontiguousarray(mix).view(complex)[None], None)


def _band_limited(cosines: Reals, reach_wavelengths: float) -> Parts:
    """Orthonormal columns that span the patterns of radiators within this reach of the centre."""
    powers, shapes = np.linalg.eigh(np.sinc(2 * reach_wavelengths * (cosines[:, None] - cosines)))
    return np.ascontiguousarray(shapes[:, powers > 1e-4 * powers[-1]], np.float32)


def _factors(
    sky: Sky, currents: Phasors, samples: Indices, boresights: Reals | None = None
) -> tuple[Phasors, Labels]:
    """The factors (K, B) of currents (B, V) on some samples; and, given boresights, their lobes' kinds."""
    lobes, shape = Lobes(sky.chart), (len(currents), len(samples))
    factors, labels = np.empty(shape, np.complex64), np.zeros(shape, np.uint8)
    for first in range(0, len(currents), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        planar = sky.factors(currents[some])
        factors[some] = planar[:, 0, samples] + 1j * planar[:, 1, samples]
        if boresights is not None:
            labels[some] = lobes.label(planar, lobes.tops(boresights[some]))[:, samples]
    return np.asarray(factors.T), np.ascontiguousarray(labels.T)


def _edges(grid: Indices, side: Flags, ideal: Phasors) -> Edges:
    """Where the ideal main lobe ends, between a sample outside it and one inside. `grid` has -1 for none.

    An optimised main lobe presses against this line, and its skirt is too steep for the samples to catch.
    """
    pairs = np.concatenate([np.stack([g[:-1], g[1:]], -1).reshape(-1, 2) for g in (grid, grid.T)])
    pairs = pairs[pairs.min(axis=1) >= 0]
    beam, pair = np.nonzero((side[pairs[:, 0]] != side[pairs[:, 1]]).T)
    near, far = np.where(side[pairs[pair, 0], beam], pairs[pair].T, pairs[pair].T[::-1])
    rise = ideal[far, beam] - ideal[near, beam]
    shares = np.clip(-(rise.conj() * ideal[near, beam]).real / (np.abs(rise) ** 2 + 1e-30), 0, 1)
    return Edges(
        np.column_stack([near, far]).astype(np.int32), shares.astype(np.float32), beam.astype(np.int32)
    )
