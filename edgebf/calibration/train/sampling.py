"""Linear maps from amplifiers' outputs to fields on the sky, with their adjoints, in single precision.

Beams are columns here: outputs are (P, B) and fields (K, B).
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors
from edgebf.calibration.measure.measurements import Indices
from edgebf.kernels.compiler.jit import jit
from edgebf.metrics.sky import AxisModes

Singles = NDArray[np.complex64]


class Sampler(Protocol):
    """Gives the fields at K samples. `beams` says which of all the beams the columns are."""

    def fields(self, amplified: Singles, beams: slice) -> Singles: ...

    def adjoint(self, slopes: Singles, beams: slice) -> Singles: ...


class SharedDirections:
    """The same directions for every beam. `responses` (K, P) holds each channel's field in each."""

    def __init__(self, responses: Phasors) -> None:
        self._responses = np.ascontiguousarray(responses, np.complex64)
        self._planes = np.hstack([self._responses.real, self._responses.imag])

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        return self._responses @ amplified

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        real, imag = np.hsplit(_sparse_adjoint(self._planes, slopes), 2)
        return np.asarray((real + 1j * imag).T)


@jit(fastmath=True)
def _sparse_adjoint(planes: NDArray[np.float32], slopes: Singles) -> NDArray[np.float32]:
    """Only the few samples above their ceiling have a slope. Rows are real parts, then imaginary."""
    count, total = planes.shape[1] // 2, np.zeros((slopes.shape[1], planes.shape[1]), np.float32)
    for k in range(len(slopes)):
        real, imag = planes[k, :count], planes[k, count:]
        for b in range(slopes.shape[1]):
            x, y = slopes[k, b].real, slopes[k, b].imag
            if x != 0:
                total_real, total_imag = total[b, :count], total[b, count:]
                for p in range(count):
                    total_real[p] += real[p] * x + imag[p] * y
                for p in range(count):
                    total_imag[p] += real[p] * y - imag[p] * x
    return total


class OwnDirections:
    """Other directions for each beam, with responses (B, K, P)."""

    def __init__(self, responses: Phasors) -> None:
        self._responses = responses.astype(np.complex64)

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        return np.ascontiguousarray(np.einsum("bkp,pb->kb", self._responses[beams], amplified))

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        return np.asarray(np.einsum("bkp,kb->pb", self._responses[beams].conj(), slopes))


class SeparableGrid:
    """The factor of a flat array on some rows and columns of the scorer's chart.

    Each of N kinds of port has its own array factor. With several, `relative` (N, K) weights them.
    """

    def __init__(
        self,
        rows: AxisModes,
        columns: AxisModes,
        coupling: Phasors,
        kinds: Sequence[Indices],
        relative: Singles | None,
    ) -> None:
        self._rows, self._columns, self._relative = rows.basis, columns.basis, relative
        mix = (rows.mix[:, None] * columns.mix).reshape(-1, len(coupling))
        self._to_modes = np.vstack([mix[:, ports] @ coupling[ports] for ports in kinds]).astype(np.complex64)
        self._from_modes, self._kinds = self._to_modes.conj().T, len(kinds)

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        modes = (self._to_modes @ amplified).reshape(self._kinds, -1, amplified.shape[1])
        by_kind = _on_both_axes(self._rows, self._columns, modes)
        return np.asarray(by_kind[0] if self._relative is None else _weighted_sum(by_kind, self._relative))

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        by_kind = slopes[None] if self._relative is None else self._relative.conj()[..., None] * slopes
        modes = _on_both_axes(self._rows.T, self._columns.T, by_kind)
        return np.asarray(self._from_modes @ modes.reshape(-1, slopes.shape[1]))


def _on_both_axes(rows: NDArray[np.float32], columns: NDArray[np.float32], values: Singles) -> Singles:
    """The Kronecker product of two real matrices, times values (N, rows x columns, B)."""
    parts = values.view(np.float32).reshape(len(values), rows.shape[1], columns.shape[1], -1)
    if len(rows) > rows.shape[1]:  # the short products go where there are fewer of them
        whole = rows @ (columns @ parts).reshape(len(values), rows.shape[1], -1)
    else:
        whole = columns @ (rows @ parts.reshape(*parts.shape[:2], -1)).reshape(
            len(values), len(rows), columns.shape[1], -1
        )
    return np.asarray(whole.reshape(len(values), len(rows) * len(columns), -1).view(np.complex64))


@jit(fastmath=True)
def _weighted_sum(by_kind: Singles, relative: Singles) -> Singles:
    """It takes the first kind's place."""
    total = by_kind[0]
    for k in range(len(total)):
        row = total[k]
        for b in range(len(row)):
            row[b] *= relative[0, k]
        for kind in range(1, len(by_kind)):
            other, weight = by_kind[kind, k], relative[kind, k]
            for b in range(len(row)):
                row[b] += weight * other[b]
    return np.asarray(total)
