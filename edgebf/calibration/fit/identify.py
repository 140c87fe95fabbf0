"""Fit the hardware model to measurements, admitting only the effects that they show."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import eye_array

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress
from edgebf.calibration.fit.effects import Effect, coupling_effects, with_virtual_radiators
from edgebf.calibration.fit.geometry import search_offset
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.fit.posterior import Posterior
from edgebf.calibration.fit.probing import Probing
from edgebf.calibration.measure.chamber import probe_steering
from edgebf.calibration.measure.measurements import Measurements

FEWEST_PROBES = 12  # directions from which a range and an offset are fitted
DECISIVE = 20.0  # the logarithm of the odds that a fitted range and offset need


@dataclass(frozen=True, eq=False)
class Identified:
    """A fitted model. Powers are relative to the ideal beam's peak."""

    model: HardwareModel
    gain: complex  # the measurements are this times the model's fields
    geometry: Reals  # (4,): the offset and 1 / range, in wavelengths
    steering: Phasors  # (K, V): what each probe reads of each radiator
    noise_power: float  # of the residuals
    freedom: float  # how many of the model's unknowns the measurements fix
    regular: Phasors  # (V, P): the model's coupling, without what is particular to single pairs

    def fields(self, measurements: Measurements, radiated: Phasors | None = None) -> Phasors:
        """What the model expects of measurements at the same probes, or of other radiated currents there."""
        radiated = self.model.radiate(measurements.currents) if radiated is None else radiated
        return Probing(measurements, self.steering).fields(radiated)

    def errors(self, measurements: Measurements) -> Phasors:
        """The model's fields less the measured ones."""
        return measurements.errors(self.fields(measurements), self.gain)


def identify(
    measurements: Measurements,
    array: Array,
    nominal: Phasors,
    drive_limit: float,
    geometry: Reals,
    progress: Progress,
) -> Identified:
    """The model that explains the measurements. What is NaN in `geometry` is fitted, or else taken as 0.

    Unlike elements can mimic a near or offset probe, so the model is fitted both ways. The range is blamed
    only if that explains the measurements decisively better.
    """
    stated, free = np.nan_to_num(geometry), np.isnan(geometry) * (len(measurements.probes) >= FEWEST_PROBES)
    if measurements.power_only:
        free[:3] = False  # an offset turns only the phases
    fit = Posterior(measurements, array, nominal, drive_limit, stated, np.zeros(4))
    _admit_effects(fit, array, partial(progress, "Fitting the hardware"))
    if free.any():
        start = stated.copy()
        if free[0]:
            steering = probe_steering(array, measurements, stated)
            start[:3] = search_offset(
                measurements, Probing(measurements, steering).fields(measurements.currents)
            )
        moved = Posterior(measurements, array, nominal, drive_limit, start, free.astype(float))
        _admit_effects(moved, array, partial(progress, "Fitting the range"))
        if moved.neg_log_evidence < fit.neg_log_evidence - DECISIVE:
            fit = moved
    # Move into the common gain what the model absorbed of it, so that errors count from the true peak.
    model, currents, probing = fit.model(), measurements.currents, Probing(measurements, fit.steering)
    modelled, ideal = probing.fields(model.radiate(currents)), probing.fields(model.on_radiators(currents))
    level = float(np.linalg.norm(modelled) / np.linalg.norm(ideal))
    model, noise = replace(model, coupling=model.coupling / level), fit.noise_power() / level**2
    regular = fit.model(regular=True).coupling / level
    return Identified(model, fit.gain * level, fit.geometry, fit.steering, noise, fit.freedom, regular)


def _admit_effects(fit: Posterior, array: Array, report: Callable[[float], None]) -> None:
    """Effects join from the most shared to the most particular, each only as far as the residuals show it.

    A regular array thus costs few unknowns, and an irregular one is still described pair by pair.
    """
    by_distance, by_offset, by_pair = coupling_effects(array)
    radiators, virtual = with_virtual_radiators(array)
    amplifiers = [Effect("harmonics", np.eye(2))]
    if fit.drives_vary:  # else a curve would only pass for the channels' gains, and mislead at other drives
        own_curves = Effect("compression", eye_array(array.elements, format="csr"))
        amplifiers = [Effect("curve", fit.curve_shapes()), *amplifiers, own_curves]
    # None is another round with the spreads brought up to date. Strong coupling can hide the amplifiers'
    # effects until it is fitted, so those have a second chance.
    order = [None, by_distance, None, *amplifiers, by_offset, by_pair, None, *amplifiers, virtual, None]
    for stage, effect in enumerate(order):
        if effect in fit.effects:
            continue
        if effect is virtual:
            fit.radiate_from(radiators, fit.geometry)
        if effect is not None:
            effect.spread = fit.evidence(effect)
            if not effect.spread:
                if effect is virtual:
                    fit.radiate_from(array, fit.geometry)
                continue
            fit.effects.append(effect)
        fit.solve(partial(lambda at, share: report((at + share) / len(order)), stage))
