"""A smooth curve through an amplifier's noisy readings.

The amplitude is a model with four parameters times a spline, and the phase is a spline. Each spline is as
stiff as the readings' own scatter calls for: it follows a clean sweep closely, and flattens to the model on a
noisy capture. The model carries the curve on to saturation where the readings end before it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import least_squares
from scipy.special import softmax

from edgebf.base.arrays import Phasors, Reals

_DB = 20 / np.log(10)  # decibels in a neper
_BIN_DB = 0.02  # readings this close in input are averaged, which bounds the work
_STEP_DB = 0.01  # of the fitted curve
_BELOW_DB, _BEYOND_DB = 40.0, 30.0  # how far the curve goes past the readings
_SPLINE_PIECES = 32
_ROUNDS = 3
# A few rows cannot show their own scatter. They are taken to be exact to their last digit, 0.01 dB.
_USUAL_NOISE, _PRIOR_READINGS = 5e-4, 4
# The model's parameters: gain and knee in dB, the logarithm of Rapp's p, and the droop q.
_LOWEST, _HIGHEST = (-400, -400, np.log(0.5), 1), (400, _BEYOND_DB, np.log(50), 3)
# Where the readings cannot tell, p and q stay near those of a solid-state amplifier.
_USUAL_SHAPE, _SHAPE_SPREAD = np.array([np.log(2), 1.0]), np.array([0.15, 0.05])


@dataclass(frozen=True, eq=False)
class Curve:
    """Gain and phase on a fine grid of inputs, in the decibels of the readings."""

    input_db: Reals
    gain_db: Reals
    phase_rad: Reals
    read_db: tuple[float, float]  # the lowest and highest input that was read

    def gain(self, input_db: Reals) -> Phasors:
        """The complex gain. Past the grid's end the output stays as it is."""
        gain_db = np.interp(input_db, self.input_db, self.gain_db) - np.maximum(
            input_db - self.input_db[-1], 0
        )
        return np.asarray(np.exp(gain_db / _DB + 1j * np.interp(input_db, self.input_db, self.phase_rad)))

    def output_db(self, input_db: float) -> float:
        """The output for one input."""
        return input_db + float(np.interp(input_db, self.input_db, self.gain_db))

    @property
    def small_signal_db(self) -> float:
        """The gain for a vanishing input."""
        return float(self.gain_db[0])

    @property
    def saturation_db(self) -> float:
        """The highest output."""
        return float((self.input_db + self.gain_db).max())

    @property
    def p1db_db(self) -> float:
        """The output where the gain has fallen by 1 dB."""
        fallen_db = np.maximum.accumulate(self.small_signal_db - self.gain_db)
        return self.output_db(float(np.interp(1.0, fallen_db, self.input_db)))


def fit_curve(inputs: Reals, outputs: Phasors) -> Curve:
    """The curve through positive input amplitudes and the outputs, whose phases count from the input's."""
    top_db = _DB * np.log(inputs.max())
    level_db, counts, output = _binned(inputs / inputs.max(), outputs)
    scale = np.abs(output).max() * np.exp(1j * np.angle(counts @ output))
    output = output / scale
    amplitude = np.abs(output)
    gain_db = _DB * np.log(amplitude.sum() / np.exp(level_db / _DB).sum())
    model = np.clip([gain_db, -gain_db, *_USUAL_SHAPE], _LOWEST, _HIGHEST)
    expected, floor = amplitude, 0.1
    for _ in range(_ROUNDS):  # the weights depend on the curve, and the curve on the weights
        weights = np.sqrt(counts * (1 + floor**2) / (expected**2 + floor**2))  # 1 for the strongest reading
        model = _fit_model(level_db, amplitude, weights, model)
        modelled = np.exp((level_db + _model_db(level_db, model)) / _DB)
        places = _places(level_db, level_db, model)
        phase = _smooth(places, np.angle(output), weights * modelled)
        # The part in phase with the curve: noise would add to the magnitude of a weak reading.
        amplitude = (output * np.exp(-1j * phase(places))).real
        ripple = _smooth(places, amplitude / modelled - 1, weights * modelled)
        expected = modelled * (1 + ripple(places))
        floor = _noise_floor(counts * (amplitude - expected) ** 2, expected)

    first, last = level_db[0], level_db[-1]
    grid_db = last + _STEP_DB * np.arange(round((first - last - _BELOW_DB) / _STEP_DB), _BEYOND_DB / _STEP_DB)
    places = _places(grid_db, level_db, model)
    model_db = grid_db + _model_db(grid_db, model)
    output_db = model_db + _DB * np.log(np.maximum(1 + ripple(places), 1e-3))
    # Past the last reading the output follows the model, but no more steeply than the fit, and never falls.
    end = int(np.abs(grid_db - last).argmin())
    fit_rise, model_rise = (max(db[end] - db[end - 1], 1e-12) for db in (output_db, model_db))
    rise_db = np.maximum.accumulate(model_db[end:] - model_db[end])
    output_db[end:] = output_db[end] + min(fit_rise / model_rise, 1) * rise_db
    return Curve(
        grid_db + top_db,
        output_db - grid_db + _DB * np.log(abs(scale)) - top_db,
        phase(places) + np.angle(scale),
        (first + top_db, last + top_db),
    )


def _binned(inputs: Reals, outputs: Phasors) -> tuple[Reals, Reals, Phasors]:
    """By rising input: each bin's level in dB, its count of readings and its mean output."""
    _, bins, counts = np.unique(
        np.rint(_DB * np.log(inputs) / _BIN_DB), return_inverse=True, return_counts=True
    )
    mean_input, real, imaginary = (
        np.bincount(bins, part) / counts for part in (inputs, outputs.real, outputs.imag)
    )
    return _DB * np.log(mean_input), counts.astype(float), real + 1j * imaginary


def _model_db(level_db: Reals, model: Reals) -> Reals:
    """The gain G / (1 + (r / knee)^2p)^(q / 2p). It is Rapp's if q is 1, and Saleh's if p is 1 and q is 2."""
    gain_db, knee_db, log_p, q = model
    twice_p = 2 * np.exp(log_p)
    return np.asarray(gain_db - _DB * q / twice_p * np.logaddexp(0, twice_p * (level_db - knee_db) / _DB))


def _fit_model(level_db: Reals, amplitude: Reals, weights: Reals, start: Reals) -> Reals:
    def residuals(model: Reals) -> Reals:
        errors = weights * (np.exp((level_db + _model_db(level_db, model)) / _DB) - amplitude)
        # Scaled by the scatter, so that the usual shape counts for nothing against exact readings.
        return np.append(errors, np.sqrt(np.mean(errors**2)) * (model[2:] - _USUAL_SHAPE) / _SHAPE_SPREAD)

    return np.asarray(least_squares(residuals, start, bounds=(_LOWEST, _HIGHEST), x_scale=(8, 8, 1, 1)).x)


def _places(level_db: Reals, read_db: Reals, model: Reals) -> Reals:
    """Inputs on the splines' axis, r / (r + knee), scaled so that the readings run from 0 to 1."""
    first, last, places = (
        1 / (1 + np.exp((model[1] - db) / _DB)) for db in (read_db[0], read_db[-1], level_db)
    )
    return np.asarray(np.clip((places - first) / max(last - first, 1e-12), 0, 1))


def _smooth(places: Reals, values: Reals, weights: Reals) -> BSpline:
    """A cubic spline over 0 to 1: the posterior mean under a Matern prior of unknown size and unknown noise.

    Every ratio of the two is weighted by its evidence. Choosing the best one could jump as the data change.
    """
    knots = np.arange(-3, _SPLINE_PIECES + 4) / _SPLINE_PIECES
    distance = np.sqrt(3) * np.abs(knots[2:-2, None] - knots[2:-2])
    prior = np.linalg.cholesky((1 + distance) * np.exp(-distance))
    features = weights[:, None] * (BSpline.design_matrix(places, knots, 3) @ prior)
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    target = weights * values
    projected = left.T @ target
    ratios = np.logspace(-2, 14, 65)[:, None] / singular[0] ** 2
    shrink = 1 / (1 + ratios * singular**2)
    unexplained = np.sum((target - left @ projected) ** 2) + shrink @ projected**2
    unexplained += _PRIOR_READINGS * _USUAL_NOISE**2
    evidence = softmax(
        np.log(shrink).sum(axis=1) / 2 - (len(places) + _PRIOR_READINGS) / 2 * np.log(unexplained)
    )
    return BSpline(knots, prior @ right.T @ (evidence @ (ratios * shrink) * singular * projected), 3)


def _noise_floor(squared_errors: Reals, expected: Reals) -> float:
    """The output below which the noise is additive, as in a capture, and above which it is in proportion."""
    floors = np.logspace(-3, 1, 17)
    variances = expected**2 + floors[:, None] ** 2
    scale = np.mean(squared_errors / variances, axis=1) + 1e-30
    log_likelihood = -(np.log(variances).sum(axis=1) + len(expected) * np.log(scale)) / 2
    # A few rows are a sweep, whose floor is low. Many rows speak for themselves.
    posterior = softmax(log_likelihood - np.log(floors) * 2 * _PRIOR_READINGS / len(expected))
    return float(np.exp(posterior @ np.log(floors)))
