"""The least change to a taper that darkens given directions and leaves the beam where it is.

The desk solves this least squares directly. `kernels/pointing/nulls.py` iterates, to need no matrix.
"""

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.array import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.firmware_model.sidelobes import find_sidelobes
from edgebf.kernels.pointing.null_rule import CLIPS, FADE_DB, FADE_SPREAD_RAD, MOST_CHANGE, SLOPE_STRENGTH
from edgebf.orbit.earth import unit

_LOADING = 1e-4  # diagonal loading, so that nulls which nearly coincide do not call for huge weights


class Nuller:
    """Places nulls in one array's taper."""

    def __init__(self, array: Array, taper: Reals) -> None:
        if array.patterns:  # an element's ports take one weight, which darkens both polarisations
            array = Array(array.positions_wavelengths)
        self._array, self._taper = array, taper
        share = np.abs(taper) / np.abs(taper).sum()
        centred = array.positions_wavelengths - share @ array.positions_wavelengths
        self._covariance = (2 * np.pi) ** 2 * (centred.T * share) @ centred
        # The pattern's slope at the boresight is the weights' first moment, so holding that holds the peak.
        self._slopes = unit(centred.T[np.ptp(centred, axis=0) > 1e-6]).astype(np.complex128)
        self.flat = bool(np.ptp(centred[:, 2]) < 0.1)
        self.sidelobe_offsets, self.sidelobe_levels = find_sidelobes(centred[:, :2], taper)
        # Sidelobes are looked for in the x-y plane, which understates those of an array with depth.
        self.ceiling_db = 20 * np.log10(self.sidelobe_levels.max(initial=0.01 if self.flat else 0.3))
        self._peak = taper.sum() / np.sqrt(array.elements)  # along a row of unit norm

    def held(self, boresight: Reals, directions: Reals) -> NDArray[np.bool_]:
        """Which nulls (K, M, 3) are far enough from the main and grating lobes to be held in full."""
        rows = self._rows(self._array.steer(boresight), directions)
        return self._strength(rows @ self._taper, directions - boresight[:, None]) >= 1

    def weights(
        self, boresight: Reals, directions: Reals, visible: NDArray[np.bool_], start: Phasors | None = None
    ) -> Phasors:
        """The weights (K, P) before steering for boresights (K, 3) and nulls (K, M, 3).

        They `start` from the taper, or from these weights, such as those that lower a keep-out band.
        """
        steer, taper = self._array.steer(boresight), self._taper
        suppressed = taper + np.zeros_like(steer) if start is None else start
        nulls = self._rows(steer, directions)
        strength = visible * self._strength(nulls @ taper, directions - boresight[:, None])

        # Weighted least squares, scaled so that a lone null of strength s removes that share of the field.
        slopes = np.broadcast_to(self._slopes, (len(steer), *self._slopes.shape))
        strength = np.concatenate([strength, np.full(slopes.shape[:2], SLOPE_STRENGTH)], axis=1)
        rows = np.concatenate([nulls, slopes], axis=1) * np.sqrt(strength)[..., None]
        adjoint = rows.conj().transpose(0, 2, 1)
        inverse = np.linalg.inv(rows @ adjoint + (1 + _LOADING - strength)[..., None] * np.eye(rows.shape[1]))

        def constrained(weights: Phasors) -> Phasors:
            """The projection of some weights on the constraints."""
            part: Phasors = (adjoint @ (inverse @ (rows @ weights[..., None])))[..., 0]
            return part

        change = suppressed - constrained(suppressed) - taper
        most = MOST_CHANGE * np.linalg.norm(taper)
        weights = taper + change * most / np.maximum(np.linalg.norm(change, axis=1, keepdims=True), most)
        # Scaling alone would cost EIRP, so first move what stands above 1 on to the other elements.
        for _ in range(CLIPS):
            excess = weights * (1 - 1 / np.maximum(np.abs(weights), 1))
            weights -= excess - constrained(excess)
        scaled: Phasors = weights / np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1)
        return scaled

    def _rows(self, steer: Phasors, directions: Reals) -> Phasors:
        """What each weight gives in each direction (K, M, P), without the element's gain there."""
        shape = (*directions.shape[:2], self._array.elements)
        if not directions.size:
            return np.empty(shape, np.complex128)
        return unit(self._array.steering(directions)).reshape(shape) * steer[:, None]

    def _strength(self, field: Phasors, offsets: Reals) -> Reals:
        """1 among the sidelobes, and 0 inside a main or grating lobe, where a null would wreck the beam."""
        level_db = 20 * np.log10(np.maximum(np.abs(field) / self._peak, 1e-10))
        spread = np.sqrt(np.maximum(((offsets @ self._covariance) * offsets).sum(axis=-1), 0))
        fade: Reals = np.interp(level_db - self.ceiling_db, FADE_DB, (1, 0))
        fade *= np.interp(spread, FADE_SPREAD_RAD, (0, 1))
        return fade * fade * (3 - 2 * fade)
