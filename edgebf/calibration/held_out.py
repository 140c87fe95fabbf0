"""Checks of a calibration on beams that it never saw."""

from dataclasses import dataclass

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.calibration.correct import commanded
from edgebf.calibration.identify import Identified, common_gain, typical_power
from edgebf.calibration.measurements import Measurements, Probing
from edgebf.firmware_model.design import Network

WILD = 100.0  # times the typical residual's power; Gaussian noise never gets there


@dataclass(frozen=True)
class HeldOut:
    """Mean squared errors of held-out fields, in dB against the ideal beam's peak. All include the noise."""

    measurements: int
    outliers: int  # left out of the figures below
    fitted_error_db: (
        float  # for comparison: the hardware model against the measurements that it was fitted to
    )
    model_error_db: float  # the hardware model against the held-out measurements
    open_loop_error_db: float  # the ideal pattern against those in the scan range, moved to nominal weights
    error_db: float  # the same, moved to the network's weights


def assess(
    identified: Identified,
    network: Network,
    unseen: Measurements,
    steering: Phasors,
    array: Array,
    nominal: Phasors,
    drive_limit: float,
    scan_deg: float,
) -> HeldOut:
    """Score the model and the network. The model moves a measurement to other weights; its residual stays."""
    probing, model = Probing(unseen, steering), identified.model
    residuals = unseen.fields / identified.gain - probing.fields(model.radiate(unseen.currents))
    tame = np.abs(residuals) ** 2 <= WILD * max(typical_power(residuals), identified.noise_power)
    height = unseen.boresights[unseen.beam, 2]
    in_range = tame & (height >= min(np.cos(np.radians(scan_deg)), height[tame].max()))
    ideal = array.steer(unseen.boresights) * nominal

    def error_db(currents: Phasors) -> float:
        radiated = model.radiate(currents)
        radiated -= ideal * (np.vecdot(ideal, radiated) / np.vdot(nominal, nominal))[:, None]
        return _power_db((probing.fields(radiated) + residuals)[in_range])

    return HeldOut(
        measurements=len(unseen),
        outliers=int(np.sum(~tame)),
        fitted_error_db=float(10 * np.log10(identified.noise_power)),
        model_error_db=_power_db(residuals[tame]),
        open_loop_error_db=error_db(ideal),
        error_db=error_db(commanded(network, array, nominal, drive_limit, unseen.boresights)),
    )


def refuse_misread(identified: Identified, unseen: Measurements, steering: Phasors, snr_db: float) -> None:
    """Refuse measurements that follow other conventions than ours: they would give a harmful network."""
    probing, fields = Probing(unseen, steering), unseen.fields / identified.gain
    predicted = probing.fields(identified.model.radiate(unseen.currents))
    error, signal = typical_power(fields - predicted), float(np.mean(np.abs(predicted) ** 2))
    if error < 4 * 10 ** (-snr_db / 10):
        return
    # A symmetric array's pattern is nearly real, so the wrong sign of phase still fits it fairly well.
    ideal = probing.fields(unseen.currents)
    as_read, mirrored = (typical_power(y / common_gain(y, ideal) - ideal) for y in (fields, fields.conj()))
    if mirrored < 0.7 * as_read:
        raise InputError(
            f"{unseen.source}: the measured phases seem to have the wrong sign: "
            "a shorter path must give a higher phase"
        )
    if error > 0.05 * signal:
        raise InputError(
            f"{unseen.source}: the measurements do not fit this array: on held-out beams the best model is "
            f"off by {10 * np.log10(error):.0f} dB against the beam's peak, where feedback.snr_db allows "
            f"{-snr_db:.0f} dB. Check the order of the elements, the angles, that the weights include the "
            "steering, and that snr_db is the chamber's"
        )


def _power_db(errors: Phasors) -> float:
    return float(10 * np.log10(np.mean(np.abs(errors) ** 2) + 1e-30))
