"""Fit the hardware model to measurements: a robust likelihood, with priors that the data scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import csr_array, eye_array

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress
from edgebf.calibration.descent import descend
from edgebf.calibration.hardware import KNOTS, HardwareModel, on_knots
from edgebf.calibration.measurements import Indices, Measurements, Probing

CURVE_DEGREE = 8
NEIGHBOURS = 48  # of each element, whose coupling to it may be unlike that of any other pair
TAIL = 8.0  # the Student-t likelihood halves the weight of a residual with this many times the noise's power
WIDEST = 0.5  # prior; an effect that the data barely excite could otherwise grow without bound
QUIETEST = 1e-8  # noise power that is assumed even of exact data, relative to the beam's peak
Parts = dict[str, Phasors]


@dataclass(frozen=True, eq=False)
class Identified:
    """A fitted model. Powers are relative to the ideal beam's peak."""

    model: HardwareModel
    gain: complex  # the measurements are this times the model's fields
    noise_power: float  # of the residuals
    error_power: float  # expected of the model's own fields, from that noise


@dataclass(eq=False)
class _Effect:
    """A group of unknowns that adds `shapes @ values` to one part of the model."""

    part: str
    shapes: Any  # dense or sparse (size of the part, unknowns); the columns' sizes are the relative priors
    spread: float = 0.0  # the prior's standard deviation; 0 leaves the group out

    def __post_init__(self) -> None:
        self.adjoint = self.shapes.conj().T
        self.values: Phasors = np.zeros(self.shapes.shape[1], complex)


def identify(
    measurements: Measurements,
    steering: Phasors,
    positions_wavelengths: Reals,
    nominal: Phasors,
    drive_limit: float,
    progress: Progress,
) -> Identified:
    """The model that explains the measurements. `steering` (K, P) gives 1 at the ideal beam's peak.

    Effects join from the most shared to the most particular, each only as far as the residuals show it.
    A regular array thus costs few unknowns, and an irregular one is still described pair by pair.
    """
    fit = _Fit(measurements, steering, nominal, drive_limit)
    elements = eye_array(len(nominal), format="csr")
    by_distance, by_offset, by_pair = _coupling_shapes(positions_wavelengths)
    candidates = [
        _Effect("gains", elements),
        _Effect("coupling", by_distance),
        _Effect("harmonics", np.eye(2)),
        _Effect("compression", elements),
        _Effect("coupling", by_offset),
        _Effect("coupling", by_pair),
    ]
    stages = len(candidates) + 2
    for stage, effect in enumerate([None, *candidates, None]):
        if effect is not None:
            effect.spread = min(fit.evidence(effect), WIDEST)
            if not effect.spread:
                continue
            fit.effects.append(effect)
        report = partial(lambda at, share: progress("Fitting the hardware", (at + share) / stages), stage)
        freedom = fit.solve(report)
    # Move into the common gain what the model absorbed of it, so that errors count from the true peak.
    model, currents = fit.model(), measurements.currents
    modelled, ideal = fit.probing.fields(model.radiate(currents)), fit.probing.fields(currents)
    level = float(np.linalg.norm(modelled) / np.linalg.norm(ideal))
    noise = fit.noise_power() / level**2
    model = replace(model, coupling=model.coupling / level)
    return Identified(model, fit.gain * level, noise, noise * freedom / len(measurements))


def _coupling_shapes(positions: Reals) -> list[Any]:
    """Coupling that is shared by pairs at one distance, by pairs at one offset, and by none."""
    count = len(positions)
    target, source = np.nonzero(~np.eye(count, dtype=bool))
    offsets = np.round(positions[target] - positions[source], 6)
    distances = np.linalg.norm(offsets, axis=1)
    wave = np.exp(-2j * np.pi * distances) / np.maximum(2 * distances, 0.5) ** 1.5
    # The odd sizes of the classes keep a lattice's round offsets off their edges.
    cells = np.round(offsets / 0.0701).astype(np.int64)
    rank = np.argsort(np.argsort(distances.reshape(count, count - 1), axis=1, kind="stable"), axis=1).ravel()

    def shared_by(keys: Indices, pairs: Any = slice(None)) -> Any:
        classes, member = np.unique(keys[pairs], return_inverse=True)
        return csr_array((wave[pairs], ((target * count + source)[pairs], member)), (count**2, len(classes)))

    return [
        shared_by(np.round(distances / 0.0301).astype(np.intp)),
        shared_by(np.asarray(cells @ [1 << 40, 1 << 20, 1], np.intp)),
        shared_by(np.arange(len(wave)), rank < NEIGHBOURS),
    ]


class _Fit:
    """The measurements, the effects admitted so far, and the cost that ties them."""

    def __init__(self, measurements: Measurements, steering: Phasors, nominal: Phasors, limit: float) -> None:
        self._rng = np.random.default_rng(0)
        self.probing = Probing(measurements, steering)
        currents = measurements.currents
        self.gain = common_gain(measurements.fields, self.probing.fields(currents))
        self._fields = measurements.fields / self.gain
        amplitudes = np.abs(currents)
        self._full_scale = max(limit, float(amplitudes.max()))
        self._nominal_power = np.abs(nominal) ** 2
        self._compressing = currents * (amplitudes**2 - self._nominal_power)
        self._powers = np.stack([currents**2, currents**3], axis=-1).reshape(-1, 2)
        below, share = on_knots(amplitudes.ravel(), self._full_scale)
        between = currents.reshape(-1, 1) * np.column_stack([1 - share, share])
        layout = np.column_stack([below, below + 1]).ravel(), np.arange(0, between.size + 1, 2)
        self._through_knots = csr_array((between.ravel(), *layout), (currents.size, KNOTS))
        self._onto_knots = self._through_knots.conj().T
        self.effects = [_Effect("curve", self._curve_shapes(), 1.0)]

    def _curve_shapes(self) -> Reals:
        """Smooth curves, turned so that the commanded amplitudes tell each apart from the others."""
        shapes = chebvander(np.linspace(-1, 1, KNOTS), CURVE_DEGREE) * 0.4 ** np.arange(CURVE_DEGREE + 1)
        overlap = shapes.T @ ((self._onto_knots @ self._through_knots).real @ shapes)
        return np.asarray(shapes @ np.linalg.eigh(overlap)[1])

    def model(self) -> HardwareModel:
        count = len(self._nominal_power)
        parts: Parts = {
            "curve": np.ones(KNOTS, complex),
            "harmonics": np.zeros(2, complex),
            "gains": np.ones(count, complex),
            "compression": np.zeros(count, complex),
            "coupling": np.eye(count, dtype=complex).ravel(),
        }
        for effect in self.effects:
            parts[effect.part] += effect.shapes @ effect.values
        parts["coupling"] = parts["coupling"].reshape(count, count)
        return HardwareModel(self._full_scale, self._nominal_power, **parts)

    def _residuals(self) -> tuple[Phasors, Callable[[Phasors], Parts]]:
        """The model's errors, and the adjoint of their derivative by each part."""
        model = self.model()
        common = self._through_knots @ model.curve + self._powers @ model.harmonics
        common = common.reshape(self._compressing.shape)
        amplified = model.gains * common + model.compression * self._compressing

        def adjoint(errors: Phasors) -> Parts:
            at_radiated = self.probing.adjoint(errors)
            at_amplified = at_radiated @ model.coupling.conj()
            at_common = (at_amplified * model.gains.conj()).ravel()
            return {
                "curve": self._onto_knots @ at_common,
                "harmonics": (at_common.conj() @ self._powers).conj(),
                "gains": np.sum(common.conj() * at_amplified, axis=0),
                "compression": np.sum(self._compressing.conj() * at_amplified, axis=0),
                "coupling": (at_radiated.T @ amplified.conj()).ravel(),
            }

        return self.probing.fields(amplified @ model.coupling.T) - self._fields, adjoint

    def noise_power(self) -> float:
        return max(typical_power(self._residuals()[0]), QUIETEST)

    def _curvatures(self, effects: list[_Effect]) -> list[Reals]:
        """Each unknown's sum of squared derivatives, estimated by sending back random phases."""
        adjoint, draws = self._residuals()[1], 12
        totals = [np.zeros(len(effect.values)) for effect in effects]
        for _ in range(draws):
            slopes = adjoint(np.array([1, 1j, -1, -1j])[self._rng.integers(4, size=len(self._fields))])
            for total, effect in zip(totals, effects, strict=True):
                total += np.abs(effect.adjoint @ slopes[effect.part]) ** 2 / draws
        return totals

    def evidence(self, effect: _Effect) -> float:
        """The spread of an effect that is left out, from how far its slopes exceed those of noise."""
        (residuals, adjoint), noise = self._residuals(), self.noise_power()
        tamed = residuals / (1 + np.abs(residuals) ** 2 / (4 * TAIL * noise))
        slopes = effect.adjoint @ adjoint(tamed)[effect.part]
        (curvatures,) = self._curvatures([effect])
        power, leverage = np.mean(np.abs(tamed) ** 2), np.linalg.norm(curvatures)
        excess = np.sum(np.abs(slopes) ** 2 - curvatures * power)
        by_chance = 3 * power * leverage  # three standard deviations of the excess
        return float(np.sqrt(excess) / leverage) if excess > by_chance else 0.0

    def solve(self, report: Callable[[float], None]) -> float:
        """Move every admitted effect to the posterior's peak; return how many unknowns the data fix."""
        noise = self.noise_power()
        sizes = [len(effect.values) for effect in self.effects]
        precision = np.repeat([effect.spread**-2 for effect in self.effects], sizes)
        curvature = np.concatenate(self._curvatures(self.effects)) / noise
        scale = (curvature + precision) ** -0.5

        def assign(values: Phasors) -> None:
            for effect, own in zip(self.effects, np.split(values, np.cumsum(sizes)[:-1]), strict=True):
                effect.values = own

        def cost(scaled: Phasors) -> tuple[float, Phasors]:
            assign(values := scaled * scale)
            residuals, adjoint = self._residuals()
            surprise = np.abs(residuals) ** 2 / (TAIL * noise)
            slopes = adjoint(residuals / (noise * (1 + surprise)))
            slope = np.concatenate([effect.adjoint @ slopes[effect.part] for effect in self.effects])
            value = TAIL * np.log1p(surprise).sum() + precision @ np.abs(values) ** 2
            return float(value), (slope + precision * values) * scale

        start = np.concatenate([effect.values for effect in self.effects]) / scale
        assign(descend(cost, start, 100, 0.2 / len(self._fields), report) * scale)
        return float(curvature @ scale**2)


def typical_power(errors: Phasors) -> float:
    """The mean power of Gaussian errors, from their median, so that a few wild ones do not count."""
    return float(np.median(np.abs(errors) ** 2) / np.log(2))


def common_gain(fields: Phasors, expected: Phasors) -> complex:
    """A first estimate of the factor between fields and those expected, which wild readings barely move."""
    strong = [max(float(np.quantile(np.abs(values), 0.9)), 1e-150) for values in (fields, expected)]
    turn = np.angle(np.vdot(expected, np.exp(1j * np.angle(fields))))
    return complex(strong[0] / strong[1] * np.exp(1j * turn))
