"""A first, linear look at measurements: each channel's gain, and whether it drives the element it should."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.calibration.descent import descend
from edgebf.calibration.fit.probing import Probing, Singles
from edgebf.calibration.measure.measurements import Measurements, common_gain, robust_cost

RANDOM_STARTS = 6  # without phases the fit has false minima
SUSPECT = 0.75  # a channel that gives less than this share of its element's field may be driving another
FAINT = 0.45  # and it is not if it gives that other less than this
DECISIVE = 50.0  # the logarithm of the odds that another order needs
MOST_NAMED = 8


class Channels:
    """Fits gains with no amplifier curve and no coupling. `steering` (K, P) gives 1 at the ideal peak."""

    def __init__(self, measurements: Measurements, steering: Phasors) -> None:
        self._measurements, self._steering = measurements, steering
        self._probing = Probing(measurements, steering)
        ideal = self._probing.fields(measurements.currents)
        self._gain = common_gain(measurements.fields, ideal)
        self._outlier_power = max(float(np.mean(np.abs(ideal) ** 2)), 1e-30)
        seen = np.mean(np.abs(steering) ** 2) * np.bincount(
            measurements.beam, minlength=len(measurements.currents)
        )
        self._scales = (seen @ np.abs(measurements.currents) ** 2 / self._outlier_power + 1e-3) ** -0.5
        ones = np.ones(len(self._scales), complex)
        self.cost, self.gains = self._from_powers(ones) if measurements.power_only else self._fit_gains(ones)
        self._size = float(np.sqrt(np.mean(np.abs(self.gains) ** 2)))

    def normalised(self) -> tuple[complex, Phasors]:
        """The measurements' common gain, and the channels' gains (P,) about 1."""
        weights = self._scales**-2
        size = np.sqrt(np.average(np.abs(self.gains) ** 2, weights=weights)) + 1e-9
        mean = size * np.exp(1j * np.angle(weights @ self.gains))
        return complex(self._gain * mean), self.gains / mean

    def refuse_swapped(self) -> None:
        """Name channels that radiate from one another's places. One fixed antenna cannot tell."""
        measurements = self._measurements
        faint = np.flatnonzero(np.abs(self.gains) < SUSPECT * max(self._size, 1.0))
        if measurements.power_only or len(faint) < 2 or len(measurements.probes) < len(faint):
            return
        currents, fixed = measurements.currents[:, faint], measurements.currents * self.gains

        def radiate(mixing: Phasors) -> Phasors:
            radiated = fixed.copy()
            radiated[:, faint] = currents @ mixing.T
            return radiated

        start = np.diag(self.gains[faint])
        _, mixing = self._fit(
            radiate, lambda slope: slope[:, faint].T @ currents.conj(), start, self._scales[faint]
        )
        channel, element = linear_sum_assignment(np.abs(mixing.T), maximize=True)
        moved = channel != element
        if not moved.any() or np.abs(mixing[element, channel])[moved].min() < FAINT:
            return
        channel = faint[channel[moved]]
        element = faint[element[moved]]
        reordered = measurements.currents.copy()
        reordered[:, element] = measurements.currents[:, channel]
        rewired = Channels(replace(measurements, currents=reordered), self._steering)
        odds = len(measurements) * np.log((self.cost + 1e-12) / (rewired.cost + 1e-12))
        if odds > DECISIVE and np.all(np.abs(np.log(np.abs(rewired.gains[element]))) < -np.log(FAINT)):
            pairs = [f"w{c} drives element {e}" for c, e in zip(channel, element, strict=True)]
            more = f", and {len(pairs) - MOST_NAMED} more" if len(pairs) > MOST_NAMED else ""
            raise InputError(
                f"{measurements.source}: the measurements do not fit this array's order of elements: "
                f"{', '.join(pairs[:MOST_NAMED])}{more}. Check the wiring, the order of the columns and the "
                "sense of the angles; elements count from 0, row by row"
            )

    def _from_powers(self, ones: Phasors) -> tuple[float, Phasors]:
        """The best of several starts, unless other gains explain the readings as well."""
        rng = np.random.default_rng(0)
        turns = rng.random((RANDOM_STARTS if len(self._measurements) < 10_000 else 2, len(ones)))
        fits = [self._fit_gains(start) for start in (ones, *np.exp(2j * np.pi * turns))]
        least, best = min(fits, key=lambda fit: fit[0])
        fits.append(self._fit_gains(best.conj()))
        least, best = min(fits, key=lambda fit: fit[0])
        for cost, other in fits:
            one, two = best / self._scales, other / self._scales
            likeness = abs(np.vdot(one, two)) ** 2 / (np.vdot(one, one) * np.vdot(two, two)).real
            if cost < 1.02 * least + 1e-4 and likeness < 0.95:
                raise InputError(
                    f"{self._measurements.source}: these readings of power do not fix the elements' phases; "
                    "have several elements on at once, at three or more phases each, as --plan lays out"
                )
        return least, best

    def _fit_gains(self, start: Phasors) -> tuple[float, Phasors]:
        currents = self._measurements.currents
        return self._fit(
            lambda gains: currents * gains,
            lambda slope: np.vecdot(currents.T, slope.T),
            start,
            self._scales,
        )

    def _fit(
        self,
        radiate: Callable[[Phasors], Phasors],
        adjoint: Callable[[Singles], Phasors],
        start: Phasors,
        scales: Reals,
    ) -> tuple[float, Phasors]:
        """The least Cauchy cost, which wild readings barely move, and the unknowns that give it."""

        def cost(scaled: Phasors) -> tuple[float, Phasors]:
            errors = self._measurements.errors(self._probing.fields(radiate(scaled * scales)), self._gain)
            value = robust_cost(errors, self._outlier_power)
            return value, adjoint(self._probing.adjoint(errors)) * scales

        found = descend(cost, start / scales, 150, 1e-5)
        return cost(found)[0], found * scales
