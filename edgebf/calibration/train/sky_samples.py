"""The samples of the sky on which sidelobes and masks are trained: a thinned copy of the scorer's own."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.measure.measurements import Indices
from edgebf.calibration.problem import BeamSet
from edgebf.calibration.train.ceilings import Edges, Levels
from edgebf.calibration.train.sampling import Sampler, SeparableGrid, SharedDirections
from edgebf.metrics.lobes import SIDE, Labels, Lobes
from edgebf.metrics.sky import AxisModes, Sky

SAMPLES_PER_LOBE = 4.5  # at least, where the scorer's chart has more
WEAKEST_MODE = 0.02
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
    """A grid over the sky, and the horizon, where lobes are often cut off: in each polarisation in turn."""
    sky = skies[0]
    chart, along = sky.chart, sky.positions[: len(model.gains), :2] @ sky.chart.axes.T
    per_lobe = 1 / (chart.step * (np.ptp(along, axis=0) + 0.5))
    strides = np.clip(per_lobe // SAMPLES_PER_LOBE, 1, 3 if chart.flat else 1).astype(int)
    cells = np.arange(chart.cells).reshape(chart.shape)[:: strides[0], :: strides[1]]
    near = np.abs(chart.points[cells]) <= 1
    cells = cells[near[:, 0, 0]][:, near[0, :, 1]]
    visible = np.linalg.norm(chart.points[cells], axis=2) <= 1
    sampler: Sampler | None = _separable(skies, cells, model.coupling)
    kept = visible | bool(sampler)  # a separable grid must stay a whole rectangle
    grid, rim = cells[kept], np.arange(chart.cells, len(chart.points), strides[0])
    ideal, lobes = _factors(sky, model.on_radiators(beams.ideal), np.append(grid, rim), beams.boresights)
    edges = _edges(np.where(visible, kept.cumsum().reshape(kept.shape) - 1, -1), lobes == SIDE, ideal)
    step, hands = float((strides * chart.step).min()), np.arange(len(skies))
    grid_lobes, rim_lobes = (np.tile(x, (len(skies), 1)) for x in np.split(lobes, [len(grid)]))
    grid_sizes, rim_sizes = (np.tile(x, (len(skies), 1)) for x in np.split(np.abs(ideal), [len(grid)]))
    on_grid, on_rim = (
        np.sqrt(np.hstack([x.envelope[some] for x in skies]), dtype=float) for some in (grid, rim)
    )
    edges = Edges(
        (edges.samples[:, None] + len(grid) * hands[:, None]).reshape(-1, 2).astype(np.int32),
        edges.shares.repeat(len(skies)),
        edges.beams.repeat(len(skies)),
    )
    sampler = sampler or SharedDirections(np.vstack([_factors(x, model.coupling.T, grid)[0] for x in skies]))
    horizon = SharedDirections(
        np.vstack([x.array.steering(sky.directions[rim]) for x in skies]) @ model.coupling
    )
    gains = on_grid * np.tile(visible[kept], len(skies))
    grid, rim = (np.tile(some, len(skies)) for some in (grid, rim))
    return [
        SkySamples(sampler, gains, sky.directions[grid], on_grid, grid_lobes, grid_sizes, step, edges),
        SkySamples(horizon, np.ones(len(rim)), sky.directions[rim], on_rim, rim_lobes, rim_sizes, step),
    ]


def _separable(skies: Sequence[Sky], cells: Indices, coupling: Phasors) -> SeparableGrid | None:
    """The factors on a rectangle of the chart's cells as separable sums, if they are. Those are quicker."""
    sky, width = skies[0], skies[0].chart.shape[1]
    down, across = cells[:, 0] // width, cells[0] % width
    if not sky.separable:
        if len(fitted := [x.modes for x in skies if x.modes]) < len(skies):
            return None
        mixes = np.array([x.mix @ coupling for x in fitted])
        return SeparableGrid(fitted[0].rows[down], fitted[0].columns[across], mixes)
    (rows, row_mix), (columns, column_mix) = _fewer(sky.rows, down), _fewer(sky.columns, across)
    mix = (row_mix[:, None] * column_mix).reshape(-1, sky.array.elements)
    to_modes = np.array([mix[:, ports] @ coupling[ports] for ports in sky.kinds])
    if sky.relative is None:
        return SeparableGrid(rows, columns, to_modes)
    relative = np.array([x.relative[:, :, cells.ravel()] for x in skies if x.relative is not None])
    return SeparableGrid(rows, columns, to_modes, relative[:, :, 0] + 1j * relative[:, :, 1])


def _fewer(modes: AxisModes, samples: Indices) -> AxisModes:
    """Those that matter on these samples. Radiators between the elements add few."""
    left, strength, right = np.linalg.svd(modes.basis[samples], full_matrices=False)
    kept = strength > WEAKEST_MODE * strength[0]
    return AxisModes(np.ascontiguousarray(left[:, kept] * strength[kept]), right[kept] @ modes.mix)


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
