"""Checks of a calibration on beams that it never saw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.calibration.fit.identify import Identified
from edgebf.calibration.fit.probing import Probing
from edgebf.calibration.measure.measurements import (
    Measurements,
    common_gain,
    fewest_measurements,
    typical_power,
)
from edgebf.calibration.problem import Problem, limited
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.network import output

SLACK = 4.0  # times the stated noise, which counts from an ideal peak that mismatch and compression lower
OUTLIER_POWER = 100.0  # times the typical residual's power; Gaussian noise never gets there


@dataclass(frozen=True)
class HeldOut:
    """Mean squared errors of held-out fields, in dB against the ideal beam's peak. All include the noise."""

    measurements: int
    outliers: int  # left out of the figures below
    fitted_error_db: float  # for comparison: the hardware model against the fitted measurements
    model_error_db: float  # the hardware model against the held-out measurements
    open_loop_error_db: float  # the ideal pattern against those in the scan range, moved to nominal weights
    error_db: float  # the same, moved to the network's weights


def hold_out(measurements: Measurements) -> tuple[Measurements, Measurements | None]:
    """Those to fit, and every tenth beam's; None if they cannot be spared."""
    held = np.zeros(len(measurements.boresights), bool)
    held[np.argsort(-measurements.boresights[:, 2], kind="stable")[2::10]] = True  # a fair sample of the sky
    fitted, unseen = measurements.of_beams(~held), measurements.of_beams(held)
    enough = len(fitted) >= 3 * fewest_measurements(measurements.currents.shape[1], measurements.power_only)
    if len(held) < 5 or not len(unseen) or not enough or (fitted.driven != measurements.driven).any():
        return measurements, None
    return fitted, unseen


def _inliers(identified: Identified, errors: Phasors) -> NDArray[np.bool_]:
    return np.abs(errors) ** 2 <= OUTLIER_POWER * max(typical_power(errors), identified.noise_power)


def unexplained_error(identified: Identified, unseen: Measurements, noise_power: float) -> float:
    """The variance of each channel's output that would account for the model's errors, apart from noise.

    An error of a channel is seen alike by every probe, and noise is not. So the products of one beam's
    errors at different probes give the first without the second. Errors that stand clear of the noise's
    power count too, whatever their cause.
    """
    errors, model, beam = identified.errors(unseen), identified.model, unseen.beam
    errors = np.where(_inliers(identified, errors), errors, 0)
    responses = identified.steering @ model.coupling
    outputs, strengths = np.abs(model.amplify(unseen.currents)[0]) ** 2, np.abs(responses) ** 2
    own = (
        Probing(unseen, strengths + 0j).fields(outputs + 0j).real
    )  # each error's variance, for a variance of 1
    louder = (np.mean(np.abs(errors) ** 2) - (1 + 3 / np.sqrt(len(errors))) * noise_power) / np.mean(own)
    pairs = (
        np.sum(outputs * np.abs(Probing(unseen, responses).adjoint(errors)) ** 2) - own @ np.abs(errors) ** 2
    )
    # What the pairs would give for a variance of 1, with the channels taken as orthogonal over the probes.
    seen = np.zeros(outputs.shape)
    np.add.at(seen, beam, strengths[unseen.probe])
    expected = np.sum((outputs * seen) ** 2) - np.sum(outputs[beam] ** 2 * strengths[unseen.probe] ** 2)
    enough = len(unseen) >= len(outputs) * max(outputs.shape[1] / 2, 2)
    return float(max(louder, pairs / expected if enough and expected > 0 else 0.0, 0.0))


def assess(identified: Identified, network: Network, unseen: Measurements, problem: Problem) -> HeldOut:
    """Score the model and the network. The model moves a measurement to other weights; its residual stays."""
    model, residuals = identified.model, -identified.errors(unseen)
    inliers, height = _inliers(identified, residuals), unseen.boresights[unseen.beam, 2]
    in_range = inliers & (height >= min(np.cos(np.radians(problem.scan_deg)), height[inliers].max()))
    beams = problem.beams(unseen.boresights)
    ideal = model.on_radiators(beams.ideal)

    def error_db(currents: Phasors) -> float:
        radiated = model.radiate(currents)
        radiated -= ideal * (np.vecdot(ideal, radiated) / np.vecdot(ideal, ideal))[:, None]
        return _power_db((identified.fields(unseen, radiated) + residuals)[in_range])

    corrected = beams.steer * (beams.nominal + output(network, beams.boresights))
    return HeldOut(
        measurements=len(unseen),
        outliers=int(np.sum(~inliers)),
        fitted_error_db=float(10 * np.log10(identified.noise_power)),
        model_error_db=_power_db(residuals[inliers]),
        open_loop_error_db=error_db(beams.ideal),
        error_db=error_db(limited(corrected, problem.drive_limit)),
    )


def refuse_misread(identified: Identified, unseen: Measurements, snr_db: float) -> None:
    """Refuse measurements that follow other conventions than ours: they would give a harmful network."""
    error, fields = typical_power(identified.errors(unseen)), unseen.fields
    if error < SLACK * 10 ** (-snr_db / 10):
        return
    # A symmetric array's pattern is nearly real, so the wrong sign of phase still fits it fairly well.
    ideal = identified.fields(unseen, identified.model.on_radiators(unseen.currents))
    as_read, mirrored = (typical_power(y / common_gain(y, ideal) - ideal) for y in (fields, fields.conj()))
    if mirrored < 0.7 * as_read and not unseen.power_only:
        raise InputError(
            f"{unseen.source}: the measured phases seem to have the wrong sign: "
            "a shorter path must give a higher phase"
        )
    if error > 0.05 * np.mean(np.abs(identified.fields(unseen)) ** 2):
        raise InputError(
            f"{unseen.source}: the measurements do not fit this array: the best model is off by "
            f"{10 * np.log10(error):.0f} dB against the beam's peak, where the noise is {-snr_db:.0f} dB. "
            "Check the order of the elements, the angles, that the weights include the steering, and "
            "the chamber's signal-to-noise ratio (--snr-db)"
        )


def _power_db(errors: Phasors) -> float:
    return float(10 * np.log10(np.mean(np.abs(errors) ** 2) + 1e-30))
