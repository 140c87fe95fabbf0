"""The posterior of the hardware model: a robust likelihood, with a Gaussian prior on each effect."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import csr_array, eye_array

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.descent import descend
from edgebf.calibration.fit.channels import Channels
from edgebf.calibration.fit.effects import Effect
from edgebf.calibration.fit.geometry import Range
from edgebf.calibration.fit.model import KNOTS, HardwareModel, on_knots
from edgebf.calibration.measure.measurements import Measurements, typical_power

CURVE_DEGREE = 8
TAIL = 8.0  # the Student-t likelihood halves the weight of a residual with this many times the noise's power
QUIETEST = 1e-8  # noise power that is assumed even of exact data, relative to the beam's peak
WIDEST = 0.5  # prior; an effect that the data barely excite could otherwise grow without bound
REAL_MEDIAN = 1.52  # an amplitude's errors are real, so their median is this much further below their mean
DRAWS = 12  # of random phases, to estimate a sum of squared derivatives
# A solve stops at a step that gains less than this. Fitting the noise alone gains 1 for each unknown.
LEAST_GAIN, LEAST_GAIN_AN_UNKNOWN = 0.05, 5e-4
Parts = dict[str, Phasors]


class Posterior:
    """The measurements, the effects admitted so far, and the cost that ties them.

    It starts with each channel's gain alone. `free` (4,) marks what may move of `geometry`.
    """

    def __init__(
        self,
        measurements: Measurements,
        array: Array,
        nominal: Phasors,
        limit: float,
        geometry: Reals,
        free: Reals,
    ) -> None:
        self._rng, self._measurements = np.random.default_rng(0), measurements
        self._peak, self._free = float(np.abs(nominal).sum()), free
        self.radiate_from(array, geometry)
        currents = measurements.currents
        amplitudes = np.abs(currents)
        self._full_scale = max(limit, float(amplitudes.max()))
        self.drives_vary = bool(
            np.nanmedian(
                np.nanstd(np.where(amplitudes > 1e-4, amplitudes, np.nan)[:, measurements.driven], axis=0)
            )
            > 0.005
        )
        """Whether the elements were measured at more than one amplitude each."""
        self._nominal_power = np.abs(nominal) ** 2
        self._compressing = currents * (amplitudes**2 - self._nominal_power)
        self._powers = np.stack([currents**2, currents**3], axis=-1).reshape(-1, 2)
        below, share = on_knots(currents.astype(complex).ravel(), self._full_scale)
        between = currents.reshape(-1, 1) * np.column_stack([1 - share, share])
        layout = np.column_stack([below, below + 1]).ravel(), np.arange(0, between.size + 1, 2)
        self._through_knots = csr_array((between.ravel(), *layout), (currents.size, KNOTS))
        self._onto_knots = self._through_knots.conj().T
        self.gain, gains = Channels(measurements, self.range.steering).normalised()
        own = Effect("gains", eye_array(len(gains), format="csr"), float(np.clip(np.std(gains), 0.02, 0.99)))
        own.values = gains - 1
        self._moved = Effect("geometry", np.diag([1.0, 1.0, 1.0, 0.05]), 1.0)
        self.effects = [
            Effect("gains", np.ones((len(gains), 1)), 1.0),
            own,
            *[self._moved] * bool(free.any()),
        ]
        self.freedom = 0.0
        """How many unknowns the measurements fix."""
        self.neg_log_evidence = np.inf
        """Minus the logarithm of the measurements' probability under this model, by Laplace's method."""

    def radiate_from(self, radiators: Array, geometry: Reals) -> None:
        """Use these radiators, of which the elements are the first, on this range."""
        self._radiators = radiators
        self.range = Range(self._measurements, radiators, self._peak, geometry, self._free)

    def curve_shapes(self) -> Reals:
        """Smooth curves, turned so that the commanded amplitudes tell each apart from the others."""
        shapes = chebvander(np.linspace(-1, 1, KNOTS), CURVE_DEGREE) * 0.4 ** np.arange(CURVE_DEGREE + 1)
        driven = (self._onto_knots @ self._through_knots).real
        shares = driven @ np.ones(KNOTS)
        shapes = shapes[:, 1:] - shares @ shapes[:, 1:] / shares.sum()  # a constant is the channels' own gain
        return np.asarray(shapes @ np.linalg.eigh(shapes.T @ (driven @ shapes))[1])

    def _parts(self, regular: bool = False) -> Parts:
        count = len(self._nominal_power)
        parts: Parts = {
            "curve": np.ones(KNOTS, complex),
            "harmonics": np.zeros(2, complex),
            "gains": np.ones(count, complex),
            "compression": np.zeros(count, complex),
            "coupling": np.eye(count, dtype=complex).ravel(),
            "virtual": np.zeros((self._radiators.elements - count) * count, complex),
            "geometry": np.zeros(4, complex),
        }
        for effect in self.effects:
            if not (regular and effect.particular):
                parts[effect.part] += effect.shapes @ effect.values
        parts["coupling"] = np.append(parts["coupling"], parts.pop("virtual")).reshape(-1, count)
        return parts

    def model(self, regular: bool = False) -> HardwareModel:
        """As fitted; or, if `regular`, with only the coupling that is shared across the array."""
        parts = self._parts(regular)
        del parts["geometry"]
        return HardwareModel(self._full_scale, self._nominal_power, **parts, radiators=self._radiators)

    def _residuals(self) -> tuple[Phasors, Callable[[Phasors, Sequence[Effect]], Phasors]]:
        """The model's errors, and the adjoint of their derivative by some effects' unknowns."""
        parts = self._parts()
        # The products with the coupling are single precision, as those with the probes' steering are.
        gains, coupling = parts["gains"], parts["coupling"].astype(np.complex64)
        common = self._through_knots @ parts["curve"] + self._powers @ parts["harmonics"]
        common = common.reshape(self._compressing.shape)
        amplified = (gains * common + parts["compression"] * self._compressing).astype(np.complex64)
        fields, through_range = self.range.read(amplified @ coupling.T, parts["geometry"].real)

        def adjoint(errors: Phasors, effects: Sequence[Effect]) -> Phasors:
            at_radiated, at_geometry = through_range(errors)
            at_radiated = at_radiated.astype(np.complex64)
            at_coupling = cache(lambda: at_radiated.T @ amplified.conj())
            at_amplified = cache(lambda: (at_radiated.conj() @ coupling).conj().astype(complex))
            at_common = cache(lambda: (at_amplified() * gains.conj()).ravel())
            slopes: dict[str, Callable[[], Any]] = {  # only those that are wanted are worked out
                "curve": lambda: self._onto_knots @ at_common(),
                "harmonics": lambda: (at_common().conj() @ self._powers).conj(),
                "gains": cache(lambda: np.einsum("bp,bp->p", common.conj(), at_amplified())),
                "compression": lambda: np.einsum("bp,bp->p", self._compressing.conj(), at_amplified()),
                "coupling": cache(lambda: at_coupling()[: len(gains)].ravel().astype(complex)),
                "virtual": lambda: at_coupling()[len(gains) :].ravel(),
                "geometry": lambda: at_geometry + 0j,
            }
            return np.concatenate([effect.adjoint @ slopes[effect.part]() for effect in effects])

        return self._measurements.errors(fields, self.gain), adjoint

    def noise_power(self) -> float:
        """That of the residuals."""
        scale = REAL_MEDIAN if self._measurements.power_only else 1.0
        return max(scale * typical_power(self._residuals()[0]), QUIETEST)

    def _turns(self, count: int) -> Phasors:
        return np.asarray(np.array([1, 1j, -1, -1j])[self._rng.integers(4, size=count)])

    def _mean_squares(self, effects: list[Effect], draw: Callable[[], Phasors]) -> Reals:
        """The mean squared slope of each unknown, for errors drawn at random."""
        adjoint = self._residuals()[1]
        return np.asarray(sum(np.abs(adjoint(draw(), effects)) ** 2 for _ in range(DRAWS)) / DRAWS)

    def _curvatures(self, effects: list[Effect]) -> Reals:
        """Each unknown's sum of squared derivatives."""
        return self._mean_squares(effects, lambda: self._turns(len(self._measurements)))

    def evidence(self, effect: Effect) -> float:
        """The spread of an effect that is left out, from how far its slopes exceed those of chance.

        Chance is the same residuals with each beam's turned at random. A chip's state errors are the same at
        every probe, and would pass for an effect if they were taken as independent noise.
        """
        (residuals, adjoint), beam = self._residuals(), self._measurements.beam
        damped = residuals / (1 + np.abs(residuals) ** 2 / (4 * TAIL * self.noise_power()))
        slopes = adjoint(damped, [effect])
        by_chance = self._mean_squares([effect], lambda: damped * self._turns(beam.max() + 1)[beam])
        excess = np.sum(np.abs(slopes) ** 2 - by_chance)
        if excess <= 3 * np.linalg.norm(by_chance):  # three standard deviations
            return 0.0
        return min(float(np.sqrt(excess) / np.linalg.norm(self._curvatures([effect]))), WIDEST)

    def solve(self, report: Callable[[float], None]) -> None:
        """Move every admitted effect to the posterior's peak."""
        noise, count = self.noise_power(), len(self._measurements)
        sizes = [len(effect.values) for effect in self.effects]
        precision = np.repeat([effect.spread**-2 for effect in self.effects], sizes)
        curvature = self._curvatures(self.effects) / noise
        scale = (curvature + precision) ** -0.5

        def assign(values: Phasors) -> None:
            for effect, own in zip(self.effects, np.split(values, np.cumsum(sizes)[:-1]), strict=True):
                effect.values = own

        def cost(scaled: Phasors) -> tuple[float, Phasors]:
            assign(values := scaled * scale)
            residuals, adjoint = self._residuals()
            relative_power = np.abs(residuals) ** 2 / (TAIL * noise)
            slope = adjoint(residuals / (noise * (1 + relative_power)), self.effects)
            value = TAIL * np.log1p(relative_power).sum() + precision @ np.abs(values) ** 2
            return float(value), (slope + precision * values) * scale

        start = np.concatenate([effect.values for effect in self.effects]) / scale
        least_gain = max(LEAST_GAIN, len(start) * LEAST_GAIN_AN_UNKNOWN)
        assign(found := descend(cost, start, 200, min(least_gain / count, 1e-5), report) * scale)
        if self._free.any():
            geometry = self.range.geometry + self._parts()["geometry"].real
            self._moved.values = np.zeros(4, complex)
            self.radiate_from(self._radiators, np.append(geometry[:3], max(geometry[3], 0.0)))
        self.freedom = float(curvature @ scale**2)
        for effect, fixed in zip(
            self.effects, np.split(curvature * scale**2, np.cumsum(sizes)[:-1]), strict=True
        ):
            # MacKay's update. The first spread is too small where effects overlap.
            shown = np.linalg.norm(effect.values) / np.sqrt(fixed.sum() + 1)
            if effect.spread < 1:  # the common gain and the geometry stay free
                effect.spread = float(np.clip(shown, effect.spread / 2, max(effect.spread, WIDEST)))
        powers = np.abs(self._residuals()[0]) ** 2
        misfit = np.mean(np.minimum(powers, 4 * TAIL * self.noise_power())) + QUIETEST
        prior = precision @ np.abs(found) ** 2 + np.log1p(curvature / precision).sum()
        self.neg_log_evidence = float(count * np.log(misfit) + prior)
