"""From the S-parameters of the elements' ports to the currents that radiate, and the power that leaves.

Incident waves `a` set up the currents `C a`, with `C = I - exp(j t) S`. The angle `t` depends on where the
ports' reference plane lies: 0 at a dipole's terminals, 180 deg at a slot's, and anything behind a feed line.
A lossless array radiates what it accepts, so `C^H R C` is proportional to `I - S^H S`, where `R` holds the
overlaps of the elements' far fields. The `t` that comes closest to this balance is taken.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edgebf.antenna import Array
from edgebf.antenna.directivity import gram_matrix
from edgebf.base.arrays import Phasors, Reals

_PLANES = 7200  # angles tried: 0.05 deg apart, which moves a current by under -67 dB


@dataclass(frozen=True, eq=False)
class Ports:
    """The elements' ports, as the amplifiers see them."""

    scattering: Phasors  # (P, P)
    coupling: Phasors  # (P, P): from the incident waves to the radiating currents
    plane_deg: float | None = None  # t, where it had to be found
    imbalance_db: float | None = None  # what is left of the power balance at that t

    def summary(self) -> dict[str, float | None]:
        """What the power balance found, as JSON values."""
        return {"plane_deg": self.plane_deg, "imbalance_db": self.imbalance_db}

    def accepted(self, incident: Phasors) -> Reals:
        """The power (...) of incident waves (..., P) that is not reflected into any port."""
        reflected = incident @ self.scattering.T
        return np.maximum(total_power(incident) - total_power(reflected), 0)


def total_power(waves: Phasors) -> Reals:
    """The sum of squared magnitudes along the last axis."""
    power: Reals = (waves.real**2 + waves.imag**2).sum(axis=-1)
    return power


def balance_ports(array: Array, scattering: Phasors) -> Ports:
    """The coupling that an S matrix (P, P) implies for an array's element patterns."""
    return _balance(array, np.asarray(scattering, complex).tobytes())


@lru_cache(maxsize=1)  # a study builds many plants on one array, and the products below cost P^3
def _balance(array: Array, scattering_bytes: bytes) -> Ports:
    identity = np.eye(array.elements, dtype=complex)
    scattering = np.frombuffer(scattering_bytes, complex).reshape(identity.shape)
    overlaps, adjoint = gram_matrix(array), scattering.conj().T
    accepted, cross = identity - adjoint @ scattering, overlaps @ scattering
    # C^H R C is the first of these, plus cos(t) times the second and sin(t) times the third.
    terms = [overlaps + adjoint @ cross, -(cross + cross.conj().T), -1j * (cross - cross.conj().T)]
    angles = np.linspace(-np.pi, np.pi, _PLANES, endpoint=False)
    imbalance = _imbalance(terms, np.stack([np.ones(_PLANES), np.cos(angles), np.sin(angles)]), accepted)
    best = int(imbalance.argmin())
    if array.element_field([0, 0, 1]).size > 1:
        # Embedded patterns, taken with the other ports matched, already hold the coupling. They balance as
        # they are, and S then gives only the mismatch.
        embedded = float(_imbalance([overlaps], np.ones((1, 1)), accepted)[0])
        if embedded < imbalance[best]:
            return Ports(scattering, identity, None, float(10 * np.log10(embedded)))
    coupling = identity - np.exp(1j * angles[best]) * scattering
    return Ports(scattering, coupling, float(np.degrees(angles[best])), float(10 * np.log10(imbalance[best])))


def _imbalance(terms: list[Phasors], weights: Reals, accepted: Phasors) -> Reals:
    """For each column of weights, the share of the terms' weighted sum that is no multiple of `accepted`."""
    products = np.array([[np.vdot(one, other).real for other in (*terms, accepted)] for one in terms])
    own = np.einsum("it,ij,jt->t", weights, products[:, :-1], weights)
    shared = products[:, -1] @ weights
    left: Reals = 1 - shared**2 / np.maximum(own * np.vdot(accepted, accepted).real, 1e-300)
    return np.maximum(left, 1e-12)
