"""What a flown pass leaves behind."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.times import iso_time
from edgebf.firmware_model.controller import Controller
from edgebf.metrics import METRICS, Columns, Verdict, judge
from edgebf.orbit import Pass
from edgebf.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Beams:
    """Each scored step's excitations (K, P), in the amplifier's units, and directions (K, 3)."""

    boresight: Reals  # the satellite, where the ideal beam points
    commanded_boresight: Reals  # where the controller believes it is
    commanded: Phasors
    radiated: Phasors
    ideal: Phasors
    open_loop: Phasors  # radiated with no correction
    codes: NDArray[np.uint16]  # (K, 2P) for the weight chip, planar; (K, 0) without one


@dataclass(frozen=True, eq=False)
class TrackResult:
    """One controller's pass on one plant."""

    scenario: Scenario
    array: Array
    flown: Pass
    controller: Controller  # as the pass left it
    updates: int
    steps: Columns  # seconds after the rise, the look angles and range, then the metrics
    open_loop: Columns  # the same with no correction; empty if it was not scored
    beams: Beams | None

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """The scenario's requirements, judged."""
        return [judge(wanted, self.steps[wanted.metric]) for wanted in self.scenario.requirements]

    @property
    def passed(self) -> bool:
        """Whether every requirement is met."""
        return all(verdict.met for verdict in self.verdicts)

    def kept_beams(self) -> Beams:
        """The beams, for uses that cannot do without them."""
        if self.beams is None:
            raise InputError("this needs the beams of the pass: call track with keep_beams=True")
        return self.beams

    def time_utc(self, step: int) -> str:
        """The time of a scored step."""
        return iso_time(self.flown.aos + timedelta(seconds=float(self.steps["seconds"][step])))

    def describe(self) -> str:
        """Two lines that say what was flown."""
        flown, beamformer = self.flown, self.scenario.beamformer
        name = "".join(letter if letter.isprintable() else " " for letter in flown.name)
        return (
            f"{name}: rises {iso_time(flown.aos)}, {flown.duration_s:.0f} s, "
            f"up to {flown.max_elevation_deg:.1f} deg\n"
            f"{self.array.elements} elements, {beamformer.algorithm} in {beamformer.format}, "
            f"{self.updates:,} updates at {self.scenario.update_hz:g} Hz"
        )

    def summary(self) -> dict[str, Any]:
        """The pass as JSON values: each metric's median and worst, open loop's, and the verdicts."""
        return {
            "pass": self.flown.summary(),
            "algorithm": self.scenario.beamformer.algorithm,
            "format": self.scenario.beamformer.format,
            "updates": self.updates,
            "steps": len(self.steps["seconds"]),
            **statistics(self.steps),
            "open_loop": statistics(self.open_loop),
            "controller": self.controller.status(),
            "requirements": [
                {
                    **verdict.requirement.model_dump(exclude_none=True),
                    "value": verdict.value,
                    "margin": verdict.margin,
                    "met": verdict.met,
                    "muted_steps": verdict.muted_steps,
                    "steps_without_value": verdict.steps_without_value,
                    "worst_at": None if verdict.worst_step is None else self.time_utc(verdict.worst_step),
                }
                for verdict in self.verdicts
            ],
            "passed": self.passed,
        }


def statistics(columns: Columns) -> dict[str, dict[str, float | None]]:
    """The median and the worst of each metric among some columns."""
    return {name: metric.statistics(columns[name]) for name, metric in METRICS.items() if name in columns}
