"""From radiated currents to readings and back, where a large calibration's time goes."""

import numpy as np
from scipy.sparse import coo_array

from edgebf.base.arrays import Phasors
from edgebf.calibration.measure.measurements import Measurements


class _Steering:
    """Products with the probes' steering (K, P), in single precision: twice as fast, and good to -130 dB.

    Far from like elements that lie symmetrically about their centre, element P - 1 - p has the conjugate of
    element p's entry, but for a phase of each probe's. A real matrix then serves, in half the arithmetic.
    """

    def __init__(self, steering: Phasors) -> None:
        phases = np.exp(0.5j * np.angle(steering[:, 0] * steering[:, -1]))
        centred = steering / phases[:, None]
        self._real = np.abs(centred - centred[:, ::-1].conj()).max() <= 1e-9 * np.abs(steering).max()
        self._phases = phases.astype(np.complex64)
        self._matrix = (
            (centred.real + centred.imag).astype(np.float32) if self._real else steering.astype(np.complex64)
        )

    def forward(self, currents: Phasors) -> Phasors:
        """The fields (K, B) of currents (B, P)."""
        if not self._real:
            return np.asarray(self._matrix @ currents.astype(np.complex64).T)
        mixed = np.array(
            ((1 + 1j) / 2 * currents + (1 - 1j) / 2 * currents[:, ::-1]).T, np.complex64, order="C"
        )
        return np.asarray((self._matrix @ mixed.view(np.float32)).view(np.complex64) * self._phases[:, None])

    def backward(self, fields: Phasors) -> Phasors:
        """The conjugate transpose of `forward`, for fields in single precision."""
        if not self._real:
            return np.asarray((fields.conj().T @ self._matrix).conj(), complex)
        mixed = (
            (self._matrix.T @ (fields * self._phases.conj()[:, None]).view(np.float32)).view(np.complex64).T
        )
        return np.asarray((1 - 1j) / 2 * mixed + (1 + 1j) / 2 * mixed[:, ::-1], complex, order="C")


class Probing:
    """The linear map from each beam's radiated currents (B, P) to the measured fields (M,)."""

    def __init__(self, measurements: Measurements, steering: Phasors) -> None:
        self._places = measurements.probe, measurements.beam
        self._shape = len(steering), len(measurements.currents)
        # One matrix product beats a gather per measurement until few of its entries are wanted.
        self._whole = _Steering(steering) if np.prod(self._shape) <= 16 * len(measurements) else None
        self._steering = steering.astype(np.complex64)

    def fields(self, radiated: Phasors) -> Phasors:
        if self._whole:
            return np.asarray(self._whole.forward(radiated)[self._places], complex)
        probe, beam = self._places
        return np.asarray(
            np.einsum("mp,mp->m", radiated.astype(np.complex64)[beam], self._steering[probe]), complex
        )

    def adjoint(self, fields: Phasors) -> Phasors:
        """The conjugate transpose of `fields`."""
        table = coo_array((fields.astype(np.complex64), self._places), self._shape)
        if self._whole:
            return self._whole.backward(table.toarray())
        return np.asarray((table.T.conj() @ self._steering).conj(), complex)
