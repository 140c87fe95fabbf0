"""The random errors of each channel that no network can remove, as variances relative to its output."""

from dataclasses import dataclass

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.calibration.mission import Beams, Mission
from edgebf.firmware_model.weight_chips import chip_error_power

_CELL = 0.5  # in u and v


@dataclass(frozen=True)
class Scatter:
    """Each variance is also the pattern error that it causes."""

    doubt: float  # the model's own error, from noise and gaps in the measurements
    unexplained: float  # what the model cannot describe, such as the errors of a chip's states
    rounding: float  # to the chip's nearest states
    drift: float  # what warming leaves at its worst, after any built-in feedback
    time_constant_s: float = 1.0
    followed: bool = False  # feedback follows the drift, so that what is left of it is noise

    @classmethod
    def of(cls, mission: Mission, doubt: float, unexplained: float) -> "Scatter":
        """Add what the scenario says of the chip and of warming to what the measurements show."""
        scenario, amplitudes = mission.scenario, np.abs(mission.design.nominal)
        rounding = chip_error_power(mission.settings.weights, amplitudes, mission.drive_limit)
        rounding /= float(np.sum(amplitudes**2))
        if (heat := scenario.impairments.temperature) is None:
            return cls(doubt, unexplained, rounding, 0.0)
        per_c = np.hypot(heat.gain_db_per_c * np.log(10) / 20, np.radians(heat.phase_deg_per_c))
        drift = float((heat.rise_c * heat.spread * per_c) ** 2)
        if readings := mission.built_in_probes:
            # Averaging n readings of variance r, against a ramp of slope s, leaves r / n + (s n)^2.
            reading = len(amplitudes) * 10 ** (-mission.design.snr_db / 10) / readings
            slope_squared = drift / (heat.time_constant_s * scenario.update_hz) ** 2
            drift = min(drift, 2 * (reading**2 * slope_squared) ** (1 / 3))
        return cls(doubt, unexplained, rounding, drift, heat.time_constant_s, bool(readings))

    @property
    def total(self) -> float:
        return self.doubt + self.unexplained + self.rounding + self.drift

    def draw(self, beams: Beams) -> Phasors:
        """Gains (B, P) about 1, without the rounding. Each call gives the same.

        The model's error changes slowly with the boresight, so the beams in one cell of the sky share a draw.
        With a chip, what is unexplained is taken as its states' errors, which are new at every step.
        """
        rng, elements = np.random.default_rng(0), beams.steer.shape[1]
        cells = np.unique(np.floor(beams.boresights[:, :2] / _CELL), axis=0, return_inverse=True)[1].ravel()
        drift, doubt, changing = (
            rng.normal(scale=0.5**0.5, size=(count, 2 * elements)).view(complex)
            for count in (1, cells.max() + 1, len(beams))
        )
        drift /= np.sqrt(np.mean(np.abs(drift) ** 2))
        warmth = -np.expm1(-beams.seconds / self.time_constant_s)[:, None]
        drifted = np.sqrt(self.drift) * (changing[::-1] if self.followed else warmth * drift)
        by_state = self.unexplained if self.rounding else 0.0
        slow = np.sqrt(self.doubt + self.unexplained - by_state) * doubt[cells]
        return np.asarray(1 + slow + np.sqrt(by_state) * changing + drifted)
