"""Sending one beam to some hardware, and reading it."""

import math
from dataclasses import replace

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.problem import Problem
from edgebf.firmware_model.condition import Condition
from edgebf.hardware import Hardware, read_fields
from edgebf.plant.probes import BASELINE_CYCLES

BASELINE_SNR_DB = 50.0  # the built-in probes are averaged until their stated noise is this far down
_TRIES = 3  # of a reading that fails


class Sender:
    """With `mirrored`, the hardware's phases run against the scenario's, and are reversed to make up."""

    def __init__(self, problem: Problem, hardware: Hardware, power_only: bool) -> None:
        self.problem, self.hardware, self.power_only, self.mirrored = problem, hardware, power_only, False
        self._repeats = min(
            math.ceil(10 ** ((BASELINE_SNR_DB - problem.feedback.snr_db) / 10)), BASELINE_CYCLES
        )
        self.count = 0
        """Of the beams read so far. It is the clock by which drift is interpolated."""
        self._codes: dict[tuple[float, bytes], np.ndarray | None] = {}

    def read(self, weights: Phasors, point: Condition, place: tuple[Reals | None, str | None]) -> Phasors:
        """The horn's reading (1,), or those of the built-in probes (R,). One that keeps failing is NaN."""
        (direction, polarisation), self.count = place, self.count + 1
        condition = replace(point, polarisation=polarisation or point.polarisation)
        sent = weights.conj() if self.mirrored else weights.copy()
        self.hardware.apply(sent, self._codes_for(weights, point), condition)
        if direction is None:
            probes = self.problem.built_in_probes
            return np.asarray(np.mean([self._fields(None, probes) for _ in range(self._repeats)], axis=0))
        return self._fields(direction[None], 1)

    def _fields(self, directions: Reals | None, count: int) -> Phasors:
        for _ in range(_TRIES):
            if np.isfinite(fields := read_fields(self.hardware, directions, count)).all():
                return np.abs(fields) + 0j if self.power_only else fields
        return np.full(count, np.nan, complex)

    def _codes_for(self, weights: Phasors, point: Condition) -> np.ndarray | None:
        here = self.problem.at(point)
        if here.chip is None:
            return None
        if self.mirrored and here.chip.kind == "iq":
            weights = weights.conj()
        if (key := (point.frequency_hz, weights.tobytes())) not in self._codes:
            self._codes[key] = here.nearest_states(weights)[1]
        codes = np.array(self._codes[key])
        if self.mirrored and here.chip.kind != "iq":
            codes[0] = (here.chip.phases - codes[0]) % here.chip.phases
        return codes
