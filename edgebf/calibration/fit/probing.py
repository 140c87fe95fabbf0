"""From radiated currents to readings and back, where a large calibration's time goes."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from edgebf.base.arrays import Phasors
from edgebf.calibration.measure.measurements import Indices, Measurements
from edgebf.kernels.compiler.jit import jit

Singles = NDArray[np.complex64]
Parts = NDArray[np.float32]


class _Steering:
    """Real products with the probes' steering (K, P), in single precision: good to -130 dB.

    Far from like elements that lie symmetrically about their centre, element P - 1 - p has the conjugate of
    element p's entry, but for a phase of each probe's. Half the arithmetic then serves.
    """

    def __init__(self, steering: Phasors) -> None:
        phases = np.exp(0.5j * np.angle(steering[:, 0] * steering[:, -1]))
        centred = steering / phases[:, None]
        self._mirrored = np.abs(centred - centred[:, ::-1].conj()).max() <= 1e-9 * np.abs(steering).max()
        self.phases = phases.astype(np.complex64)
        """What `forward` leaves out of each probe's field."""
        rows = (
            (centred.real + centred.imag).T if self._mirrored else np.vstack([centred.real.T, centred.imag.T])
        )
        self._matrix = np.ascontiguousarray(rows, np.float32)

    def forward(self, currents: Phasors) -> Parts:
        """The real and imaginary parts (2, B, K) of the fields of currents (B, P)."""
        x, y = currents.real, currents.imag
        if self._mirrored:
            plus, minus = (x + y) / 2, (x - y) / 2
            parts = [[minus + plus[:, ::-1]], [plus - minus[:, ::-1]]]
        else:
            parts = [[x, -y], [y, x]]
        return np.asarray(np.block(parts).astype(np.float32, copy=False) @ self._matrix).reshape(
            2, len(x), -1
        )

    def backward(self, fields: Parts) -> Singles:
        """The transpose of `forward`."""
        x, y = np.split(fields.reshape(-1, fields.shape[2]) @ self._matrix.T, 2)
        if self._mirrored:
            plus, minus = (x + y) / 2, (x - y) / 2
            real, imag = plus + minus[:, ::-1], plus[:, ::-1] - minus
        else:
            ports = x.shape[1] // 2
            real, imag = x[:, :ports] + y[:, ports:], y[:, :ports] - x[:, ports:]
        return np.stack([real, imag], axis=-1).view(np.complex64)[..., 0]


class Probing:
    """The linear map from each beam's radiated currents (B, P) to the measured fields (M,)."""

    def __init__(self, measurements: Measurements, steering: Phasors) -> None:
        self._places = measurements.beam, measurements.probe
        self._shape = len(measurements.currents), len(steering)
        # One matrix product beats a gather per measurement until few of its entries are wanted.
        self._whole = _Steering(steering) if np.prod(self._shape) <= 16 * len(measurements) else None
        self._steering = steering.astype(np.complex64)

    def fields(self, radiated: Phasors) -> Phasors:
        if self._whole:
            return np.asarray(_pick(self._whole.forward(radiated), self._whole.phases, *self._places))
        beam, probe = self._places
        return np.asarray(
            np.einsum("mp,mp->m", radiated.astype(np.complex64)[beam], self._steering[probe]), complex
        )

    def adjoint(self, fields: Phasors) -> Singles:
        """The conjugate transpose of `fields`."""
        if self._whole:
            return self._whole.backward(_place(fields, self._whole.phases, *self._places, self._shape[0]))
        table = coo_array((fields.astype(np.complex64), self._places), self._shape)
        return np.asarray(table @ self._steering.conj())


@jit(fastmath=True)
def _pick(table: Parts, phases: Singles, beam: Indices, probe: Indices) -> Phasors:
    fields = np.empty(len(beam), np.complex128)
    for m in range(len(beam)):
        b, k = np.uintp(beam[m]), np.uintp(probe[m])
        fields[m] = complex(table[0, b, k], table[1, b, k]) * phases[k]
    return fields


@jit(fastmath=True)
def _place(fields: Phasors, phases: Singles, beam: Indices, probe: Indices, beams: int) -> Parts:
    table = np.zeros((2, beams, len(phases)), np.float32)
    for m in range(len(beam)):
        b, k = np.uintp(beam[m]), np.uintp(probe[m])
        field = fields[m] * phases[k].conjugate()
        table[0, b, k] += field.real
        table[1, b, k] += field.imag
    return table
