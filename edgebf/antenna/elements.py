"""How one element radiates: a scalar, co-polar field whose peak is 1."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError


def unit_vectors(theta_rad: Reals, phi_rad: Reals) -> Reals:
    """Directions (..., 3) at angles theta from z and phi from x towards y."""
    sine = np.sin(theta_rad)
    return np.stack(
        np.broadcast_arrays(sine * np.cos(phi_rad), sine * np.sin(phi_rad), np.cos(theta_rad)), -1
    )


class Element(Protocol):
    """An element pattern, common to the array or one for each element."""

    @property
    def symmetric(self) -> bool:
        """Whether the pattern is common to all elements and depends on theta alone."""

    def __call__(self, directions: Reals) -> Phasors:
        """The field towards unit vectors (K, 3), as (K, 1) or (K, P)."""


@dataclass(frozen=True)
class Isotropic:
    """The same field everywhere.

    >>> Isotropic()(np.eye(3)).real.ravel()
    array([1., 1., 1.])
    """

    symmetric = True

    def __call__(self, directions: Reals) -> Phasors:
        return np.ones((len(directions), 1), complex)


@dataclass(frozen=True)
class Dipole:
    """The paper's half-wave dipole along z, which radiates nothing at the zenith.

    >>> Dipole()(np.eye(3)).real.ravel()
    array([1., 1., 0.])
    """

    symmetric = True

    def __call__(self, directions: Reals) -> Phasors:
        # cos(pi/2 cos(theta)) / sin(theta), rewritten so that the zenith is not 0/0.
        cosine, sine = np.abs(directions[:, 2:]), np.hypot(directions[:, :1], directions[:, 1:2])
        return np.asarray(np.pi / 2 * sine / (1 + cosine) * np.sinc((1 - cosine) / 2), complex)


@dataclass(frozen=True)
class Cosine:
    """A field of cos(theta) to the power `exponent` in front of the array, and none behind.

    >>> Cosine(2)(np.array([[0.6, 0, 0.8]])).real
    array([[0.64]])
    """

    exponent: float = 1.0
    symmetric = True

    def __post_init__(self) -> None:
        if not 0 <= self.exponent < np.inf:
            raise InputError(f"a cosine element's exponent must be 0 or more, not {self.exponent}")

    def __call__(self, directions: Reals) -> Phasors:
        cosine = directions[:, 2:]
        return np.where(cosine >= 0, np.abs(cosine) ** self.exponent, 0).astype(complex)
