"""The feedback receiver's faults. None depends on the signal, so they are drawn ahead of the loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.plant.draws import Stage, Stream, generator
from edgebf.scenario.feedback import FULL_SCALE, SLOT_READING, FeedbackSpec
from edgebf.scenario.values import Moment

_NOT_FINITE = np.array([np.nan, np.inf, -np.inf])
_STUCK_READINGS = {"dead": 0j, "constant": 0.8 + 0.6j}  # over a built-in probe's usual reading, or the peak


class Disturbance(NamedTuple):
    """What the receiver does to K updates of Q measurements."""

    gain: Phasors  # (K, Q)
    noise: Phasors  # (K, Q)
    lost: NDArray[np.bool_]  # (K, Q): whether `garbage` comes in place of the measurement
    garbage: Phasors  # (K, Q)
    frozen: NDArray[np.bool_]  # (K, Q): whether the last reading comes again, in place of either
    converter_step: float  # 0 for an ideal converter


class Receiver:
    """One stage's stream of disturbances. How it is cut into calls does not change it."""

    def __init__(self, spec: FeedbackSpec, seed: int, stage: Stage, when: Callable[[Moment], float]) -> None:
        self._spec, self._when = spec, when
        self._level = SLOT_READING if spec.built_in and stage != Stage.CHAMBER else 1.0
        self._noise = generator(seed, Stream.NOISE, stage)
        self._outliers = generator(seed, Stream.OUTLIERS, stage)

    def noise(self, updates: int, sensors: int) -> Phasors:
        """The next thermal noise (K, Q)."""
        deviation = self._level * 10 ** (-self._spec.snr_db / 20) / np.sqrt(2)
        return self._noise.normal(0, deviation, (updates, 2 * sensors)).view(complex)

    def disturbance(self, seconds: Reals, sensors: int) -> Disturbance:
        """Everything that befalls the next updates. Before the pass nothing drifts or fails."""
        spec, shape, elapsed = self._spec, (len(seconds), sensors), np.maximum(seconds, 0)[:, None]
        # Each built-in probe drifts in its own way: the first at the stated rates, the last at the opposite.
        elapsed = elapsed * (np.linspace(1, -1, sensors) if spec.built_in else np.ones(sensors))
        gain_db = np.clip(spec.gain_db + spec.gain_drift_db_s * elapsed, -200, 200)
        gain = 10 ** (gain_db / 20) * np.exp(
            1j * np.radians(spec.phase_deg + spec.phase_drift_deg_s * elapsed)
        )
        lost, garbage = np.zeros(shape, bool), np.zeros(shape, complex)
        if spec.outlier_fraction:
            draws = self._outliers.random((*shape, 4))
            lost = draws[..., 0] < spec.outlier_fraction
            garbage[lost] = _garbage(draws[lost, 1:])
        for dropout in spec.dropouts:
            away = self._during(seconds, dropout.at_s, dropout.duration_s)
            lost[away], garbage[away] = True, complex(np.nan, np.nan)
        frozen, offset = np.zeros(shape, bool), np.zeros(shape, complex)
        for fault in spec.faults:
            broken = self._during(seconds, fault.at_s, fault.duration_s)[:, None] & (
                np.full(sensors, True) if fault.probe is None else np.arange(sensors) == fault.probe
            )
            if fault.kind == "frozen":
                frozen |= broken
            else:
                gain[broken], offset[broken] = 0, self._level * _STUCK_READINGS[fault.kind]
        noise = self.noise(*shape) + offset
        return Disturbance(np.asarray(gain), noise, lost, garbage, frozen, spec.converter_step)

    def _during(self, seconds: Reals, at_s: Moment, duration_s: float | None) -> NDArray[np.bool_]:
        start_s = self._when(at_s)
        return (seconds >= start_s) & (seconds < start_s + (duration_s or np.inf))


def _garbage(uniform: Reals) -> Phasors:
    """From three uniform numbers each: half are any reading, a quarter huge, a quarter not finite."""
    kind = uniform[:, 0]
    parts = FULL_SCALE * (2 * uniform[:, 1:] - 1) * 10 ** (120 * np.maximum(kind[:, None] - 0.75, 0))
    broken = kind < 0.25
    parts[broken, (uniform[broken, 1] < 0.5).astype(int)] = _NOT_FINITE[(12 * kind[broken]).astype(int)]
    return np.ascontiguousarray(parts).view(complex)[:, 0]
