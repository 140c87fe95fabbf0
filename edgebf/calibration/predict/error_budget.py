"""The errors of each channel that no network can remove, as variances relative to its output."""

from dataclasses import dataclass

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.ambiguity import DRAWS, gaussian
from edgebf.calibration.problem import BeamSet, Problem, over_disc
from edgebf.firmware_model.weight_chips import chip_error_power
from edgebf.kernels.tracking.settings import SLOT_CURRENT

# Built-in feedback is relied on only with no garbage, less noise than this against a reading, and probes
# whose gains change by less than this in an update.
MOST_NOISE, MOST_WANDER = 10 ** (-22 / 10), 0.02
# While a probe's gain is followed late, the channels take the blame for so many updates of its change.
LAG_UPDATES, SETTLING_UPDATES, MOST_LAG = 4.0, 150, 0.05
LEARNING_SLOTS = 8  # for each channel that a probe must hear, until a drift that it starts with is corrected
UNLEARNT_SHARE = 0.01  # of the power of a drift that was there from the start, which feedback leaves


@dataclass(frozen=True)
class ErrorBudget:
    """Each variance is also the pattern error that it causes."""

    model_error: float  # the model's own error, from noise and gaps in the measurements
    unexplained: float  # what the model cannot describe, such as the errors of a chip's states
    rounding: float  # to the chip's nearest states
    drift: float  # with temperature, at its most
    left: float  # the most of that which built-in feedback leaves, while it works
    lag: float = 0.0  # what that feedback adds, until it has found its probes' wander and a first drift
    echo: float = 0.0  # the amplitude of a room's echo that the network may have taken for the array's error
    settling: float = SETTLING_UPDATES  # for so many updates the lag lasts

    @classmethod
    def of(
        cls, problem: Problem, model_error: float, unexplained: float, unlearnt: float = 0.0
    ) -> "ErrorBudget":
        """Add what the scenario says of the chip and of warming to what the measurements show.

        `unlearnt` is drift that is there from the start, and that only built-in feedback can find.
        """
        amplitudes = np.abs(problem.design.nominal)
        rounding = chip_error_power(problem.chip, amplitudes, problem.full_scale)
        rounding /= float(np.sum(amplitudes**2))
        drift = 0.0
        if heat := problem.impairments.temperature:
            per_c = np.hypot(heat.gain_db_per_c * np.log(10) / 20, np.radians(heat.phase_deg_per_c))
            drift = float((_furthest_c(problem) * heat.spread * per_c) ** 2)
        if not problem.built_in_probes:
            return cls(model_error + unlearnt, unexplained, rounding, drift, drift)
        feedback, left = problem.feedback, drift
        noise = 10 ** (-feedback.snr_db / 10) + 2 * feedback.converter_step**2 / 3
        noise *= 10 ** ((problem.condition.backoff_db - problem.reference.backoff_db) / 10)
        noise *= (SLOT_CURRENT / problem.slot_current) ** 2 / 10 ** (feedback.gain_db / 10)
        per_s = np.hypot(feedback.gain_drift_db_s * np.log(10) / 20, np.radians(feedback.phase_drift_deg_s))
        wander = float(per_s / problem.update_hz)
        lag, settling = min((LAG_UPDATES * wander) ** 2, MOST_LAG), float(SETTLING_UPDATES)
        if heat and noise < MOST_NOISE and wander < MOST_WANDER and not feedback.outlier_fraction:
            # Averaging n readings of variance r, against a ramp of slope s, leaves r / n + (s n)^2.
            reading = len(amplitudes) * noise / problem.built_in_probes
            slope_squared = drift / (heat.time_constant_s * problem.update_hz) ** 2
            left = min(drift, 2 * (reading**2 * slope_squared) ** (1 / 3))
            if not (feedback.dropouts or feedback.faults):
                needed = max(SETTLING_UPDATES, LEARNING_SLOTS * len(amplitudes) / problem.built_in_probes)
                if unlearnt and feedback.warmup_epochs < needed:
                    lag, settling = lag + unlearnt, max(settling, needed - feedback.warmup_epochs)
                unlearnt = min(unlearnt, reading / SETTLING_UPDATES + UNLEARNT_SHARE * unlearnt)
        return cls(model_error + unlearnt, unexplained, rounding, drift, left, lag, settling=settling)

    @property
    def total(self) -> float:
        return self.model_error + self.unexplained + self.rounding + self.left

    def draw(self, problem: Problem, beams: BeamSet) -> Phasors:
        """Gains (B, P) about 1, without the rounding. Each call gives the same.

        Lasting errors are those of `DRAWS` units, which take the beams in turn. So the worst case is that of
        an unlucky unit. With a chip, what is unexplained is taken as its states' errors, new at every step.
        """
        rng, (count, elements) = np.random.default_rng(0), beams.steer.shape
        lasting, drift = gaussian(rng, 2, DRAWS, elements)[:, np.arange(count) % DRAWS]
        by_state = self.unexplained if self.rounding else 0.0
        gains = 1 + np.sqrt(self.model_error + self.unexplained - by_state) * lasting
        gains += np.sqrt(by_state) * gaussian(rng, count, elements)
        gains += np.sqrt(self._drift_at(problem, beams.seconds))[:, None] * drift
        settling = beams.seconds < self.settling / problem.update_hz
        gains += np.sqrt(self.lag) * settling[:, None] * gaussian(rng, count, elements)
        if self.echo:  # the network then makes a weak copy of the beam, somewhere in the sky
            ghosts = rng.permutation(over_disc(count))
            turns = (beams.boresights - ghosts) @ problem.array.positions_wavelengths.T
            gains *= 1 + self.echo * np.exp(2j * np.pi * (turns + rng.random((count, 1))))
        return np.asarray(gains)

    def _drift_at(self, problem: Problem, seconds: Reals) -> Reals:
        """What feedback leaves, and all that has come since the feedback last worked."""
        now, heard = (
            problem.heating_c(at) / (_furthest_c(problem) or 1)
            for at in (seconds, problem.last_heard_s(seconds))
        )
        if problem.heating_c(np.zeros(1)).any():  # a start at another temperature takes a while to learn
            heard *= seconds * problem.update_hz + problem.feedback.warmup_epochs >= SETTLING_UPDATES
        return np.minimum(self.drift * now**2, self.left + self.drift * (now - heard) ** 2)


def _furthest_c(problem: Problem) -> float:
    return float(np.abs(problem.heating_c(np.array([0, np.inf]))).max())
