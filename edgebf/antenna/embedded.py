"""How much of its amplifiers' power an array radiates, where no S-parameters say.

The element pattern is then taken as embedded: with a peak gain G, waves `a` give an EIRP of `G |field|^2`.
So they radiate `G a^H R a`, where `R` holds the overlaps of the elements' far fields, and the rest of their
power is reflected. No more than all of it can leave.
"""

import numpy as np

from edgebf.antenna.array import Array
from edgebf.antenna.directivity import radiated_power
from edgebf.antenna.elements import Isotropic, unit_vectors
from edgebf.antenna.sampled import SampledElement
from edgebf.base.arrays import Phasors, Reals


class Embedding:
    """An array that is matched where its elements are strongest, unless their file states a lower gain."""

    def __init__(self, array: Array, taper: Reals) -> None:
        self._array, element = array, array.element
        self.peak_gain = np.inf  # an isotropic element has no pattern to follow, and reflects nothing
        if not (
            isinstance(element, Isotropic) or (array.patterns and len(array.patterns.samples.theta_rad) == 1)
        ):
            matched = array.steer(_strongest_direction(array)) * taper
            self.peak_gain = float(np.sum(np.abs(matched) ** 2) / radiated_power(array, matched)[0])
        if isinstance(element, SampledElement) and element.peak_gain_dbi is not None:
            self.peak_gain = min(self.peak_gain, 10 ** (element.peak_gain_dbi / 10) / element.share)

    def accepted(self, incident: Phasors) -> Reals:
        """The power (...) of incident waves (..., P) that is radiated."""
        whole: Reals = np.vecdot(incident, incident).real
        if self.peak_gain == np.inf:
            return whole
        mean_field = radiated_power(self._array, incident.reshape(-1, incident.shape[-1]))
        return np.minimum(whole, self.peak_gain * mean_field.reshape(whole.shape))


def _strongest_direction(array: Array) -> Reals:
    """The direction nearest to the normal in which the elements are within 1 dB of their best."""
    theta, phi = np.radians(np.mgrid[0:91:5, 0:360:45].reshape(2, -1))
    directions = unit_vectors(theta, phi)
    power = np.mean(np.abs(array.element_field(directions)) ** 2, axis=1)
    strongest: Reals = directions[np.argmax(power >= 0.8 * power.max())]
    return strongest
