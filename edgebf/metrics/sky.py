"""An array's field on every sample of its chart, as matrix products in single precision."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.antenna.lattice import Integers
from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.compiler.jit import jit
from edgebf.metrics.chart import Chart

Singles = NDArray[np.float32]
MANY_DIRECTIONS = 64  # of a step's own, as along the arc from a moving platform: they get a compiled loop
TILE_ENTRIES = 1 << 19  # directions x elements made at once
KEPT_ENTRIES = 1 << 26  # a larger steering table is made again for each batch
# Larger arrays are sampled more coarsely, which moves a sidelobe by up to about 0.1 dB.
AFFORDABLE_ENTRIES = 1 << 23
AFFORDABLE_CELLS = 1 << 18
BORDER = 0.25  # wavelengths round the elements, within which their patterns are taken to arise
MOST_MISFIT = 0.005  # of those patterns; it moves a -30 dB lobe by about 0.2 dB on 64 elements


class AxisModes(NamedTuple):
    """`exp(j 2 pi cosines positions)` along one axis of a flat array's chart, as `basis @ mix`.

    R is the count of distinct positions on a lattice, and about twice the aperture on any other layout. So a
    pattern on K cells costs K sqrt(P) products in place of K P, in scoring and in training.
    """

    basis: Singles  # (M, R)
    mix: NDArray[np.complex64]  # (R, P)


class FittedModes(NamedTuple):
    """The factor of unlike elements on the visible cells, as `kron(rows, columns) @ mix`."""

    rows: Singles  # (M, R)
    columns: Singles  # (N, S)
    mix: NDArray[np.complex64]  # (R S, P)


class Sky:
    """Fields of one array, split as `sqrt(envelope) * factor`.

    The envelope is the elements' mean power pattern and the factor is the rest: the array factor, when the
    elements are alike. Lobes are lobes of the factor. Factors on the chart are planar, (K, 2, samples).
    Ports of several kinds have the envelope that they give together, as they are fed.
    """

    def __init__(self, array: Array) -> None:
        self.array = array
        positions = array.positions_wavelengths
        # About its centre, the field's phase turns slowly enough to interpolate between cells.
        self.positions = positions - (positions.min(axis=0) + positions.max(axis=0)) / 2
        self.alike = array.element_field(np.array([[0.6, 0.0, 0.8]])).shape[1] == 1
        self.chart = Chart.fitted(positions, AFFORDABLE_CELLS)
        kinds = array.patterns.kinds if array.patterns else np.arange(len(positions)) * (not self.alike)
        self.separable = self.chart.flat and (array.patterns.few if array.patterns else self.alike)
        if not self.separable:
            self.chart = Chart.fitted(positions, AFFORDABLE_ENTRIES / len(positions))
        self.directions = self.chart.direction(self.chart.points)
        envelopes = [self._elements(self.directions[tile])[0] for tile in self._tiles(0, self.alike)]
        self.envelope = np.concatenate(envelopes).astype(np.float32)

        self._first_tabled = self.chart.cells if self.separable else 0
        self._tables: dict[int, Singles] = {}
        self._keeps_tables = (len(self.directions) - self._first_tabled) * len(positions) <= KEPT_ENTRIES
        if self.separable:
            along = self.positions[:, :2] @ self.chart.axes.T
            cells = self.chart.points[: self.chart.cells].reshape(*self.chart.shape, 2)
            self.rows = _axis_modes(along[:, 0], cells[:, 0, 0])
            self.columns = _axis_modes(along[:, 1], cells[0, :, 1])
            self.kinds = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
            """The ports of each kind."""
        self.relative: Singles | None = None
        """On a separable chart, each kind's field against the envelope, if that is not 1: (N, 2, cells)."""
        if self.separable and not self.alike:
            firsts = [ports[0] for ports in self.kinds]
            parts = (self._elements(self.directions[tile])[1] for tile in self._tiles(0))
            relative = np.concatenate([x[:, firsts] for x in parts if x is not None])[: self.chart.cells].T
            self.relative = np.stack([relative.real, relative.imag], axis=1).astype(np.float32, order="C")

    @cached_property
    def modes(self) -> FittedModes | None:
        """For a flat array that is not separable, a separable sum that is far quicker, if one fits.

        Elements differ by what the array scatters, so their patterns are those of a slightly larger aperture.
        """
        if self.separable or not (chart := self.chart).flat:
            return None
        points = chart.points[: chart.cells].reshape(*chart.shape, 2)
        reaches = np.abs(self.positions[:, :2] @ chart.axes.T).max(axis=0) + BORDER
        rows, columns = map(_band_limited, (points[:, 0, 0], points[0, :, 1]), reaches, chart.step)
        visible = np.linalg.norm(points, axis=2) <= 1
        row, column = np.nonzero(visible & (np.indices(chart.shape).sum(axis=0) % 2 == 0))
        if 4 * rows.shape[1] * columns.shape[1] > len(row):
            return None
        cells = row * chart.shape[1] + column
        gains, directions = np.sqrt(self.envelope[cells, None], dtype=float), self.directions[cells]
        relative = None if self.alike else self._elements(directions)[1]
        exact = gains * self._steering(directions, relative).view(np.float32)
        basis = gains * (rows[row, :, None] * columns[column, None]).reshape(len(row), -1)
        gram = basis.T @ basis
        mix = np.linalg.solve(gram + 1e-7 * gram.max() * np.eye(len(gram)), basis.T @ exact)
        if np.linalg.norm(basis @ mix - exact) > MOST_MISFIT * np.linalg.norm(exact):
            return None
        return FittedModes(rows, columns, np.ascontiguousarray(mix, np.float32).view(np.complex64))

    def factors(self, currents: Phasors, rough: bool = False, by_kind: Singles | None = None) -> Singles:
        """The factor on every sample of the chart, (..., 2, samples), for currents (..., P).

        A `rough` one may be off by `MOST_MISFIT`, and mean nothing beyond the horizon. Polarisations share
        what `by_kind` gives.
        """
        single = currents.reshape(-1, currents.shape[-1]).astype(np.complex64)
        factors = np.empty((len(single), 2, len(self.directions)), np.float32)
        planes = factors.reshape(2 * len(single), -1)
        first_tabled = self._first_tabled
        if rough and (fitted := self.modes):
            first_tabled, modes = self.chart.cells, single @ fitted.mix.T
            modes = modes.reshape(len(single), fitted.rows.shape[1], -1)
            self._on_cells(fitted.rows, fitted.columns, modes, factors[:, :, :first_tabled])
        elif self.relative is not None:
            _combine(self.by_kind(currents) if by_kind is None else by_kind, self.relative, factors)
        elif self.separable:
            self._array_factor(single, slice(None), factors[:, :, : self.chart.cells])
        mixer = np.concatenate([single.real, -single.imag, single.imag, single.real], axis=1)
        for tile in self._tiles(first_tabled):
            np.matmul(mixer.reshape(len(planes), -1), self._table(tile).T, out=planes[:, tile])
        return factors.reshape(*currents.shape[:-1], 2, -1)

    def by_kind(self, currents: Phasors) -> Singles:
        """The array factor of each kind of port on the cells, (N, K, 2, cells); empty with only one kind."""
        single = currents.reshape(-1, currents.shape[-1]).astype(np.complex64)
        kinds = [] if self.relative is None or not len(single) else self.kinds
        found = np.empty((len(kinds), len(single), 2, self.chart.cells), np.float32)
        for ports, cells in zip(kinds, found, strict=True):
            self._array_factor(single, ports, cells)
        return found

    def _array_factor(self, currents: NDArray[np.complex64], ports: Integers | slice, out: Singles) -> None:
        """Write that of some ports on the chart's cells, (K, 2, cells)."""
        (row_basis, row_mix), (column_basis, column_mix) = self.rows, self.columns
        by_row = currents[:, None, ports] * row_mix[:, ports]
        modes = (by_row.reshape(-1, by_row.shape[2]) @ column_mix[:, ports].T).reshape(*by_row.shape[:2], -1)
        self._on_cells(row_basis, column_basis, modes, out)

    def _on_cells(self, rows: Singles, columns: Singles, modes: NDArray[np.complex64], out: Singles) -> None:
        by_row = rows @ np.stack([modes.real, modes.imag], axis=1)
        np.matmul(by_row, np.ascontiguousarray(columns.T), out=out.reshape(len(out), 2, *self.chart.shape))

    def factor_power(self, terms: Phasors, rough: bool = False, by_kind: Singles | None = None) -> Singles:
        """The summed squares (K, samples) of the factors of terms (M, K, P); (K, 0) if there are none."""
        if not len(terms):
            return np.empty((terms.shape[1], 0), np.float32)
        factors = self.factors(terms, rough, by_kind)
        return np.asarray(np.einsum("mkps,mkps->ks", factors, factors))

    def power(self, currents: Phasors, directions: Reals) -> Reals:
        """The squared field (K, S) of currents (K, P), towards their own (K, S, 3) or shared (1, S, 3).

        Currents (M, K, P) are M terms that add in power.
        """
        (steps, elements), (owners, count) = currents.shape[-2:], directions.shape[:2]
        power, terms = np.empty((steps, count)), currents.astype(np.complex64).reshape(-1, steps, elements)
        if self.alike and owners == steps and count >= MANY_DIRECTIONS:
            _factor_power(self.positions.astype(np.float32), terms, directions, power)
            return power * self._elements(directions.reshape(-1, 3))[0].reshape(steps, count)
        batch = max(1, (TILE_ENTRIES >> 3) // (max(count, 1) * elements))
        for start in range(0, owners if count else 0, batch):
            some = slice(start, start + batch) if owners == steps else slice(None)
            towards = directions[some].reshape(-1, 3)
            envelope, relative = self._elements(towards)
            steering = self._steering(towards, relative).reshape(-1, count, elements)
            field = (steering @ terms[:, some, :, None])[..., 0] if owners == steps else terms @ steering[0].T
            power[some] = envelope.reshape(-1, count) * (np.abs(field.astype(np.complex128)) ** 2).sum(axis=0)
        return power

    def _elements(self, directions: Reals) -> tuple[Reals, Phasors | None]:
        """The envelope, and each element's field relative to it if they differ.

        Invisible space takes the values just above the horizon, where even a cosine still has a phase.
        """
        towards = directions.copy()
        towards[np.abs(towards[:, 2]) < 1e-6, 2] = 1e-6
        field = self.array.element_field(towards / np.linalg.norm(towards, axis=1, keepdims=True))
        envelope = np.mean(field.real**2 + field.imag**2, axis=1)
        if self.alike:
            return envelope, None
        fed = field @ self.array.feed
        if self.array.patterns:  # some is left where the ports cancel, since other currents would not
            envelope = np.abs(fed / np.abs(self.array.feed).sum().clip(1)) ** 2 + 0.01 * envelope
        common = np.sqrt(envelope) * np.exp(1j * np.angle(fed))
        return envelope, np.divide(
            field, common[:, None], out=np.ones(field.shape, complex), where=envelope[:, None] > 0
        )

    def _steering(self, directions: Reals, relative: Phasors | None) -> NDArray[np.complex64]:
        # Whole turns go in double precision; single-precision sines are then ten times faster than exp.
        turns = directions @ self.positions.T
        turns -= np.rint(turns)
        phase = turns.astype(np.float32) * np.float32(2 * np.pi)
        steering = np.empty(phase.shape, np.complex64)
        steering.real, steering.imag = np.cos(phase), np.sin(phase)
        return steering if relative is None else steering * relative.astype(np.complex64)

    def _tiles(self, first: int, whole: bool = False) -> Iterator[slice]:
        size = TILE_ENTRIES if whole else max(256, TILE_ENTRIES // len(self.positions))
        return (slice(start, start + size) for start in range(first, len(self.directions), size))

    def _table(self, tile: slice) -> Singles:
        """Steering vectors of some samples as rows of real parts, then imaginary parts."""
        if tile.start in self._tables:
            return self._tables[tile.start]
        directions = self.directions[tile]
        steering = self._steering(directions, None if self.alike else self._elements(directions)[1])
        table = np.concatenate([steering.real, steering.imag], axis=1)
        if self._keeps_tables:
            self._tables[tile.start] = table
        return table


@jit(fastmath=True)
def _combine(by_kind: Singles, relative: Singles, factors: Singles) -> None:
    """Write the sum over the kinds of their array factors (N, K, 2, cells) times their fields.

    If there is room for fewer than K, they are the last.
    """
    first = by_kind.shape[1] - len(factors)
    for step in range(len(factors)):
        real, imag = factors[step, 0], factors[step, 1]
        real[:], imag[:] = 0, 0
        for kind in range(len(relative)):
            a, b, c, d = (
                by_kind[kind, first + step, 0],
                by_kind[kind, first + step, 1],
                relative[kind, 0],
                relative[kind, 1],
            )
            for cell in range(len(a)):
                real[cell] += a[cell] * c[cell] - b[cell] * d[cell]
                imag[cell] += a[cell] * d[cell] + b[cell] * c[cell]


def _band_limited(cosines: Reals, reach_wavelengths: float, step: float) -> Singles:
    """Orthonormal columns that span the patterns of radiators so far from the centre, out to the horizon."""
    near = np.abs(cosines) <= 1 + 1.5 * step
    powers, shapes = np.linalg.eigh(np.sinc(2 * reach_wavelengths * (cosines[near, None] - cosines[near])))
    basis = np.zeros((len(cosines), np.count_nonzero(kept := powers > 1e-4 * powers[-1])), np.float32)
    basis[near] = shapes[:, kept]
    return basis


def _axis_modes(positions: Reals, cosines: Reals) -> AxisModes:
    distances, which = np.unique(np.abs(positions).round(9), return_inverse=True)
    phase = 2 * np.pi * np.outer(cosines, distances)
    basis = np.concatenate([np.cos(phase), np.sin(phase)], axis=1)
    own = np.arange(len(distances))[:, None] == which
    mix = np.concatenate([own, 1j * np.sign(positions) * own])
    if basis.shape[1] > 4 * distances[-1] * cosines[-1] + 16:
        left, strength, right = np.linalg.svd(basis, full_matrices=False)
        kept = strength > 1e-7 * strength[0]
        basis, mix = left[:, kept] * strength[kept], right[kept] @ mix
    return AxisModes(basis.astype(np.float32), mix.astype(np.complex64))


@jit(fastmath=True)
def _factor_power(positions: Singles, terms: NDArray[np.complex64], directions: Reals, out: Reals) -> None:
    """Write the array factor's power (K, S) of terms (M, K, P) towards directions (K, S, 3)."""
    count, single = directions.shape[1], np.float32
    rows = np.empty((5, count), single)
    x, y, z, cos, sin = rows[0], rows[1], rows[2], rows[3], rows[4]
    for step in range(len(out)):
        fields = np.zeros((len(terms), 2, count), single)
        for s in range(count):
            x[s], y[s], z[s] = directions[step, s]
        for p in range(len(positions)):
            px, py, pz = positions[p]
            for s in range(count):
                # Series in half the angle: unlike `sin`, they fit vector registers.
                turns = x[s] * px + y[s] * py + z[s] * pz
                a = (turns - np.floor(turns + single(0.5))) * single(np.pi)
                b = a * a
                odd = a * (
                    single(0.9999966)
                    + b * (single(-0.16664824) + b * (single(8.30629e-3) - b * single(1.8363e-4)))
                )
                even = single(0.9999933) + b * (
                    single(-0.4999125) + b * (single(0.0414877) - b * single(1.2712e-3))
                )
                cos[s], sin[s] = single(1) - single(2) * odd * odd, single(2) * odd * even
            for term in range(len(terms)):
                weight, real, imag = terms[term, step, p], fields[term, 0], fields[term, 1]
                for s in range(count):
                    real[s] += weight.real * cos[s] - weight.imag * sin[s]
                    imag[s] += weight.real * sin[s] + weight.imag * cos[s]
        for s in range(count):
            out[step, s] = 0.0
            for term in range(len(terms)):
                out[step, s] += fields[term, 0, s] ** 2 + fields[term, 1, s] ** 2
