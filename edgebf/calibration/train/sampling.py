"""Linear maps from amplifiers' outputs to fields on the sky, with their adjoints, in single precision.

Beams are columns here: outputs are (P, B) and fields (K, B).
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors
from edgebf.metrics.sky import AxisModes

Singles = NDArray[np.complex64]


class Sampler(Protocol):
    """Gives the fields at K samples. `beams` says which of all the beams the columns are."""

    def fields(self, amplified: Singles, beams: slice) -> Singles: ...

    def adjoint(self, slopes: Singles, beams: slice) -> Singles: ...


class SharedDirections:
    """The same directions for every beam. `responses` (K, P) holds each channel's field in each."""

    def __init__(self, responses: Phasors) -> None:
        self._responses = responses.astype(np.complex64)
        self._adjoint = self._responses.conj().T

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        return self._responses @ amplified

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        return self._adjoint @ slopes


class OwnDirections:
    """Other directions for each beam, with responses (B, K, P)."""

    def __init__(self, responses: Phasors) -> None:
        self._responses = responses.astype(np.complex64)

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        return np.ascontiguousarray(np.einsum("bkp,pb->kb", self._responses[beams], amplified))

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        return np.asarray(np.einsum("bkp,kb->pb", self._responses[beams].conj(), slopes))


class SeparableGrid:
    """The array factor of a flat array on some rows and columns of the scorer's chart."""

    def __init__(self, rows: AxisModes, columns: AxisModes, coupling: Phasors) -> None:
        self._rows, self._columns = rows.basis, columns.basis
        mix = (rows.mix[:, None] * columns.mix).reshape(-1, len(coupling))
        self._to_modes = SharedDirections(mix @ coupling)

    def fields(self, amplified: Singles, beams: slice) -> Singles:
        return _on_both_axes(self._rows, self._columns, self._to_modes.fields(amplified, beams))

    def adjoint(self, slopes: Singles, beams: slice) -> Singles:
        return self._to_modes.adjoint(_on_both_axes(self._rows.T, self._columns.T, slopes), beams)


def _on_both_axes(rows: NDArray[np.float32], columns: NDArray[np.float32], values: Singles) -> Singles:
    """The Kronecker product of two real matrices, times values (rows x columns, B)."""
    by_row = rows @ values.view(np.float32).reshape(rows.shape[1], -1)
    whole = columns @ by_row.reshape(len(rows), columns.shape[1], -1)
    return np.asarray(whole.reshape(len(rows) * len(columns), -1).view(np.complex64))
