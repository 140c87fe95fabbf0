"""The posterior of the hardware model: a robust likelihood, with a Gaussian prior on each effect."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import eye_array

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import SHARES, in_parallel
from edgebf.calibration.descent import descend
from edgebf.calibration.fit.channels import Channels
from edgebf.calibration.fit.drives import TERMS, Drives
from edgebf.calibration.fit.effects import Effect
from edgebf.calibration.fit.geometry import Range
from edgebf.calibration.fit.model import KNOTS, HardwareModel
from edgebf.calibration.measure.measurements import Measurements, robust_cost, typical_power

CURVE_DEGREE = 8
TAIL = 8.0  # the Student-t likelihood halves the weight of a residual with this many times the noise's power
QUIETEST = 1e-8  # noise power that is assumed even of exact data, relative to the beam's peak
WIDEST = 0.5  # prior; an effect that the data barely excite could otherwise grow without bound
REAL_MEDIAN = 1.52  # an amplitude's errors are real, so their median is this much further below their mean
DRAWS = 12  # of random phases, to estimate a sum of squared derivatives
# A solve stops at a step that gains less than this. Fitting the noise alone gains 1 for each unknown.
LEAST_GAIN, LEAST_GAIN_AN_UNKNOWN = 0.05, 5e-4
WORTH_SHARING = 1 << 16  # currents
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
        count = SHARES if currents.size >= WORTH_SHARING else 1
        self._shares = [measurements.of_beams(np.arange(len(currents)) % count == k) for k in range(count)]
        self._drives = [Drives(x.currents, self._full_scale, self._nominal_power) for x in self._shares]
        self._beam = np.concatenate([count * x.beam + k for k, x in enumerate(self._shares)])
        """That of each residual."""
        self.radiate_from(array, geometry)
        self.gain, gains = Channels(measurements, self.steering).normalised()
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
        self._ranges = [Range(x, radiators, self._peak, geometry, self._free) for x in self._shares]
        self.geometry, self.steering = geometry, self._ranges[0].steering

    def curve_shapes(self) -> Reals:
        """Smooth curves, turned so that the commanded amplitudes tell each apart from the others."""
        shapes = chebvander(np.linspace(-1, 1, KNOTS), CURVE_DEGREE) * 0.4 ** np.arange(CURVE_DEGREE + 1)
        driven = sum(each.knot_powers() for each in self._drives)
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
        read = partial(self._read, self._parts())
        each, adjoints = zip(*in_parallel(read, self._shares, self._drives, self._ranges), strict=True)
        ends = np.cumsum([len(errors) for errors in each[:-1]], dtype=int)

        def adjoint(errors: Phasors, effects: Sequence[Effect]) -> Phasors:
            wanted = {effect.part for effect in effects}
            slopes = in_parallel(lambda back, own: back(own, wanted), adjoints, np.split(errors, ends))
            return np.concatenate([x.adjoint @ sum(own[x.part] for own in slopes) for x in effects])

        return np.concatenate(each), adjoint

    def _read(
        self, parts: Parts, share: Measurements, drives: Drives, probes: Range
    ) -> tuple[Phasors, Callable[[Phasors, set[str]], Parts]]:
        """The same for one share, with the slopes by the wanted parts."""
        # The products with the coupling are single precision, as those with the probes' steering are.
        count, coupling = len(self._nominal_power), parts["coupling"].astype(np.complex64)
        amplified = drives.amplified(parts)
        fields, through_range = probes.read(np.asarray(amplified @ coupling.T), parts["geometry"].real)

        def adjoint(errors: Phasors, wanted: set[str]) -> Parts:
            at_radiated, at_geometry = through_range(errors)
            slopes: Parts = {"geometry": at_geometry.astype(complex)}
            if wanted & {*TERMS}:
                slopes |= drives.slopes(parts, at_radiated @ coupling.conj())
            if wanted & {"coupling", "virtual"}:
                at_coupling = (at_radiated.T @ amplified.conj()).astype(complex)
                slopes |= {"coupling": at_coupling[:count].ravel(), "virtual": at_coupling[count:].ravel()}
            return slopes

        return share.errors(fields, self.gain), adjoint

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
        (residuals, adjoint), beam = self._residuals(), self._beam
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
            value = TAIL * robust_cost(residuals, TAIL * noise) + precision @ np.abs(values) ** 2
            return float(value), (TAIL * adjoint(residuals, self.effects) + precision * values) * scale

        start = np.concatenate([effect.values for effect in self.effects]) / scale
        least_gain = max(LEAST_GAIN, len(start) * LEAST_GAIN_AN_UNKNOWN)
        assign(found := descend(cost, start, 200, min(least_gain / count, 1e-5), report) * scale)
        if self._free.any():
            geometry = self.geometry + self._parts()["geometry"].real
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
