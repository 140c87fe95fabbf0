"""Linear maps from amplifiers' outputs to fields on the sky, with their adjoints, in single precision.

Beams are columns here: outputs are (P, B) and fields (K, B).
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors
from edgebf.kernels.compiler.jit import jit

Singles = NDArray[np.complex64]
Parts = NDArray[np.float32]


class Sampler(Protocol):
    """Gives the fields at K samples. `beams` says which of all the beams the columns are."""

    def fields(self, amplified: Singles, beams: slice) -> Singles: ...

    def adjoint(self, slopes: Singles, beams: slice) -> Singles: ...


class SharedDirections:
    """The same directions for every beam. `responses` (K, P) holds each channel's field in each."""

    def __init__(self, responses: Phasors) -> None:
        self._responses = np.ascontiguousarray(responses, np.complex64)
        self._by_real, self._by_imag = ((x * self._responses.conj()).view(np.float32) for x in (1, 1j))

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        return self._responses @ amplified

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        return np.asarray(_sparse_adjoint(self._by_real, self._by_imag, slopes).view(np.complex64).T)


@jit(fastmath=True)
def _sparse_adjoint(by_real: Parts, by_imag: Parts, slopes: Singles) -> Parts:
    """Only the few samples above their ceiling have a slope."""
    total = np.zeros((slopes.shape[1], by_real.shape[1]), np.float32)
    for k in range(len(slopes)):
        for b in range(slopes.shape[1]):
            x, y = slopes[k, b].real, slopes[k, b].imag
            if x != 0:
                for p in range(by_real.shape[1]):
                    total[b, p] += x * by_real[k, p] + y * by_imag[k, p]
    return total


class GroupedDirections:
    """Other directions for each group of beams, with its own responses (K, P). `groups` is (B,)."""

    def __init__(self, responses: Sequence[Phasors], groups: NDArray[np.intp]) -> None:
        self._shared, self._groups = [SharedDirections(each) for each in responses], groups
        self._samples, self._ports = responses[0].shape

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        return self._by_group(SharedDirections.fields, amplified, beams, self._samples)

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        return self._by_group(SharedDirections.adjoint, slopes, beams, self._ports)

    def _by_group(self, apply: Callable[..., Singles], given: Singles, beams: slice, rows: int) -> Singles:
        result, groups = np.empty((rows, given.shape[1]), np.complex64), self._groups[beams]
        for group, shared in enumerate(self._shared):
            if len(own := np.flatnonzero(groups == group)):
                result[:, own] = apply(shared, given.take(own, axis=1), slice(None))
        return result


class OwnDirections:
    """Other directions for each beam, with responses (B, K, P)."""

    def __init__(self, responses: Phasors) -> None:
        self._responses = responses.astype(np.complex64)

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        return np.ascontiguousarray(np.einsum("bkp,pb->kb", self._responses[beams], amplified))

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        return np.asarray(np.einsum("bkp,kb->pb", self._responses[beams].conj(), slopes))


class SeparableGrid:
    """The factor of a flat array on a rectangle of samples, as modes along its `rows` and `columns`.

    `to_modes` (N, modes, P) gives those of N factors. The samples are those of each in turn; or, if they are
    of N kinds of port, those of each of the H polarisations that `relative` (H, N, K) makes of them.
    """

    def __init__(
        self, rows: Parts, columns: Parts, to_modes: Phasors, relative: Singles | None = None
    ) -> None:
        self._rows, self._columns, self._relative = rows, columns, relative
        self._to_modes = np.concatenate(to_modes).astype(np.complex64)
        self._from_modes, self._kinds = self._to_modes.conj().T, len(to_modes)

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        modes = (self._to_modes @ amplified).reshape(self._kinds, -1, amplified.shape[1])
        by_kind = _on_both_axes(self._rows, self._columns, modes)
        fields = by_kind if self._relative is None else _mixed(by_kind, self._relative)
        return np.asarray(fields.reshape(-1, amplified.shape[1]))

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        by_kind = slopes.reshape(-1, len(self._rows) * len(self._columns), slopes.shape[1])
        if self._relative is not None:
            by_kind = _mixed(by_kind, self._relative.conj().swapaxes(0, 1).copy())
        modes = _on_both_axes(self._rows.T, self._columns.T, by_kind)
        return np.asarray(self._from_modes @ modes.reshape(-1, slopes.shape[1]))


def _on_both_axes(rows: Parts, columns: Parts, values: Singles) -> Singles:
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
def _mixed(fields: Singles, weights: Singles) -> Singles:
    """Fields (N, K, B) through a matrix (H, N, K) at each sample."""
    total = np.empty((len(weights), fields.shape[1], fields.shape[2]), np.complex64)
    for k in range(fields.shape[1]):
        for h in range(len(weights)):
            row, first, weight = total[h, k], fields[0, k], weights[h, 0, k]
            for b in range(len(row)):
                row[b] = weight * first[b]
            for n in range(1, len(fields)):
                other, weight = fields[n, k], weights[h, n, k]
                for b in range(len(row)):
                    row[b] += weight * other[b]
    return total
