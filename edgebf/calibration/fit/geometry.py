"""From radiated currents to readings, on a range whose length and mounting offset may be unknown."""

from collections.abc import Callable

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.probing import Probing, Singles
from edgebf.calibration.measure.chamber import probe_steering
from edgebf.calibration.measure.measurements import Measurements

FARTHEST_OFFSET = 4.0  # wavelengths along each axis, as far as the search goes
_NUDGE = 1e-4  # of 1 / range, in wavelengths


class Range:
    """Reads radiated currents as the probes do, for small changes about a geometry.

    A geometry is the offset along x, y and z and 1 / range, in wavelengths; `free` (4,) marks what may
    change. Readings are 1 at the peak of a beam whose currents add up to `peak`.
    """

    def __init__(
        self, measurements: Measurements, radiators: Array, peak: float, geometry: Reals, free: Reals
    ) -> None:
        self._free = free
        self.steering = probe_steering(radiators, measurements, geometry) / peak
        self._probing = Probing(measurements, self.steering)
        self._turns = 2 * np.pi * measurements.probes[measurements.probe]
        if free.any():
            nearer = probe_steering(radiators, measurements, geometry + np.array([0, 0, 0, _NUDGE])) / peak
            self._by_nearness = Probing(measurements, (nearer - self.steering) / _NUDGE)

    def read(
        self, radiated: Phasors, change: Reals
    ) -> tuple[Phasors, Callable[[Phasors], tuple[Singles, Reals]]]:
        """The readings (M,), and the map of a slope by them to those by the currents and the change."""
        fields = self._probing.fields(radiated)
        if not self._free.any():
            return fields, lambda slope: (self._probing.adjoint(slope), np.zeros(4))
        curving, shift = self._by_nearness.fields(radiated), np.exp(1j * (self._turns @ change[:3]))
        fields += change[3] * curving

        def adjoint(slope: Phasors) -> tuple[Singles, Reals]:
            slope = slope * shift.conj()
            by_currents = self._probing.adjoint(slope)
            by_currents += np.float32(change[3]) * self._by_nearness.adjoint(slope)
            by_change = np.append((slope * fields.conj()).imag @ self._turns, np.vdot(curving, slope).real)
            return by_currents, by_change * self._free

        return fields * shift, adjoint


def search_offset(measurements: Measurements, ideal: Phasors) -> Reals:
    """The offset (3,), to an eighth of a wavelength, that best lines up the readings with ideal ones (M,)."""
    agreement = np.zeros(len(measurements.probes), complex)
    np.add.at(agreement, measurements.probe, np.exp(1j * np.angle(measurements.fields)) * ideal.conj())
    strongest = np.argsort(-np.abs(agreement))[:400]
    trials = np.arange(-FARTHEST_OFFSET, FARTHEST_OFFSET + 0.1, 0.25)
    x, y, z = (np.exp(-2j * np.pi * np.outer(trials, along)) for along in measurements.probes[strongest].T)
    match = np.abs((x[:, None] * y * agreement[strongest]) @ z.T)
    # Probes in one plane leave an axis unseen, so of equal matches take the nearest.
    match *= 1 - 1e-3 * np.sum(np.square(np.meshgrid(trials, trials, trials)), axis=0)
    return np.asarray(trials[list(np.unravel_index(match.argmax(), match.shape))])
