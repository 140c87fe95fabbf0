"""Both polarisations of each port's field, for elements that have two ports or are turned.

The parts are Ludwig 3's x and y. Time goes as exp(+j w t), and hands are the IEEE's, as in the solvers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edgebf.antenna.elements import Element, Isotropic, unit_vectors
from edgebf.antenna.lattice import Integers
from edgebf.antenna.sampled import SampledElement
from edgebf.base.arrays import Phasors, Reals

_FEW_KINDS = 8
_HALF = np.sqrt(0.5)
JONES = {
    "x": (1, 0),
    "y": (0, 1),
    "rhcp": (_HALF, 1j * _HALF),
    "lhcp": (_HALF, -1j * _HALF),
    "slant45": (_HALF, _HALF),
    "slant135": (-_HALF, _HALF),
}
"""Each polarisation's part of a field, as weights of x and y."""
ORTHOGONAL = {name: list(JONES)[index ^ 1] for index, name in enumerate(JONES)}


@dataclass(frozen=True, eq=False)
class PortPatterns:
    """The patterns of N kinds of port. The strongest field, with both its parts, is 1."""

    samples: SampledElement  # with 2 N columns: each kind's x, and then its y
    kinds: Integers  # (P,): each port's, element by element; kinds are numbered as they first come
    ports: int  # of each element

    @classmethod
    def of(cls, samples: SampledElement, elements: int, ports: int) -> Self:
        """From the patterns of one element's ports, or of every element's."""
        field = samples.field.reshape(*samples.field.shape[:2], -1, 2)
        peak, gain_dbi = float(np.linalg.norm(field, axis=3).max()), samples.peak_gain_dbi
        scaled = samples._replace(
            field=np.ascontiguousarray(samples.field / peak),
            peak_gain_dbi=None if gain_dbi is None else gain_dbi + 20 * float(np.log10(peak)),
        )
        return cls(scaled, np.arange(elements * ports) % field.shape[2], ports)

    @classmethod
    def pure(cls, element: Element, elements: int, ports: int) -> Self:
        """A first port that radiates x alone, and any second y alone, each with this symmetric pattern."""
        theta = np.linspace(0, np.pi, 1 if isinstance(element, Isotropic) else 1441)
        field = element(unit_vectors(theta, np.zeros(1)))[:, None] * np.eye(ports, 2).ravel()
        return cls.of(SampledElement(theta, np.zeros(1), field), elements, ports)

    @property
    def few(self) -> bool:
        """Whether the kinds are few enough for each to be worked on as an array of its own."""
        return bool(self.kinds.max() < _FEW_KINDS)

    def part(self, polarisation: str) -> SampledElement:
        """With a column for each kind."""
        field = self.samples.field
        return self.samples._replace(field=field.reshape(*field.shape[:2], -1, 2) @ JONES[polarisation])

    def linear_part(self, directions: Reals, angles_deg: Reals) -> Phasors:
        """Each port's field (K, P) in each direction, along a line at its own angle (K,) from x towards y."""
        field, angles = self.samples(directions), np.radians(angles_deg)[:, None]
        return np.asarray(field[:, ::2] * np.cos(angles) + field[:, 1::2] * np.sin(angles))[:, self.kinds]

    def turned(self, angles_deg: Reals) -> Self:
        """With each element turned about z by its own angle, from x towards y."""
        pairs = np.column_stack([self.kinds, np.repeat(np.radians(angles_deg % 360), self.ports)])
        numbers: dict[tuple[float, ...], int] = {}
        kinds = np.array([numbers.setdefault(tuple(pair), len(numbers)) for pair in pairs.tolist()])
        distinct = np.array([*numbers])
        (theta, phi, field, *_), columns = self.samples, []
        if len(phi) > 1 and (np.abs(np.sin(np.pi * distinct[:, 1:] / np.diff(phi))) > 1e-6).any():
            phi = np.radians(np.arange(0.0, 361, 3))  # the turned samples fall between the file's
        for kind, angle in distinct:
            own = self.samples._replace(field=field[..., 2 * int(kind) : 2 * int(kind) + 2].copy())
            # Just off the poles, so that a direction still has a phi.
            before = own(unit_vectors(theta.clip(1e-9, np.pi - 1e-9)[:, None], phi - angle).reshape(-1, 3))
            columns.append(before @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        samples = self.samples._replace(
            phi_rad=phi, field=np.hstack(columns).reshape(len(theta), len(phi), -1)
        )
        return replace(self, samples=samples, kinds=kinds)
