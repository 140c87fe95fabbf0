"""Measurements of an array: which weights were commanded, where the probe stood and what it read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Plan:
    """Every beam is to be measured at every probe. Directions are unit vectors in the array's frame."""

    boresights: Reals  # (B, 3)
    currents: Phasors  # (B, P): steering included, in units of the strongest nominal current
    probes: Reals  # (K, 3)

    def __len__(self) -> int:
        return len(self.boresights) * len(self.probes)

    def measured(self, fields: Phasors) -> "Measurements":
        """The measurements, given each beam's field at each probe (B, K). Those not finite are left out."""
        beam, probe = np.nonzero(np.isfinite(fields))
        return Measurements(self.boresights, self.currents, self.probes, beam, probe, fields[beam, probe])


@dataclass(frozen=True, eq=False)
class Measurements:
    """Fields of some beams at some probes. All may share one unknown complex gain."""

    boresights: Reals  # (B, 3)
    currents: Phasors  # (B, P)
    probes: Reals  # (K, 3)
    beam: Indices  # (M,): each measurement's row of `boresights` and `currents`
    probe: Indices  # (M,): and its row of `probes`
    fields: Phasors  # (M,)
    source: str = "measurements"  # begins messages

    def __len__(self) -> int:
        return len(self.fields)

    def check(self, nominal: Phasors, fewest: int) -> None:
        """Refuse measurements from which an array with these nominal weights cannot be learnt."""
        beams, elements = self.currents.shape
        if elements != len(nominal):
            raise InputError(
                f"{self.source}: weights for {elements} elements, not this array's {len(nominal)}"
            )
        if len(self) < fewest or len(np.unique(self.beam)) < max(beams, 5):
            raise InputError(
                f"{self.source}: {len(self)} measurements of {len(np.unique(self.beam))} beams are too few; "
                f"at least {fewest} of {max(beams, 5)} beams are needed, since whole beams are held out"
            )
        if not np.quantile(np.abs(self.fields), 0.75) > 1e-30:
            raise InputError(f"{self.source}: nearly all measured amplitudes are zero")
        strongest = float(np.abs(self.currents).max() / np.abs(nominal).max())
        if not 0.5 <= strongest <= 12:
            raise InputError(
                f"{self.source}: the strongest commanded weight is {strongest:.3g}; give weights in units of "
                "the strongest nominal one, and measure at about that drive"
            )

    def of_beams(self, chosen: NDArray[np.bool_]) -> Self:
        """Those of the chosen beams (B,)."""
        rows = chosen[self.beam]
        return replace(
            self,
            boresights=self.boresights[chosen],
            currents=self.currents[chosen],
            beam=(np.cumsum(chosen) - 1)[self.beam[rows]],
            probe=self.probe[rows],
            fields=self.fields[rows],
        )


class Probing:
    """The linear map from each beam's radiated currents (B, P) to the measured fields (M,)."""

    def __init__(self, measurements: Measurements, steering: Phasors) -> None:
        self._beam, self._probe = measurements.beam, measurements.probe
        self._shape = len(measurements.currents), len(steering)
        self._steering = steering.astype(np.complex64)  # twice as fast, and good to -130 dB
        self._conjugate = self._steering.conj()
        # One matrix product beats a gather per measurement until few of its entries are wanted.
        self._dense = self._shape[0] * self._shape[1] <= 16 * len(measurements)

    def fields(self, radiated: Phasors) -> Phasors:
        single = radiated.astype(np.complex64)
        if self._dense:
            return np.asarray((single @ self._steering.T)[self._beam, self._probe], complex)
        return np.asarray(np.einsum("mp,mp->m", single[self._beam], self._steering[self._probe]), complex)

    def adjoint(self, fields: Phasors) -> Phasors:
        """The conjugate transpose of `fields`."""
        table = coo_array((fields.astype(np.complex64), (self._beam, self._probe)), self._shape)
        return np.asarray((table.toarray() if self._dense else table) @ self._conjugate, complex)
