"""A trimmed unit, and the record that it leaves."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.stored_file import StoredFile
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.result import Calibration
from edgebf.firmware_model.design import Network


@dataclass(frozen=True, eq=False)
class Trim:
    """What `trim` gives. The unit has `passed` unless there are `faults`, which are sentences.

    `calibration` has its `network` and the predictions. It is None if the unit is too far from the design:
    then `bad_channels` has each bad channel's gain against the golden unit's, in dB. `failed` are the
    channels that the network does without. If the unit was measured, `readings` are its own, `ratios` (F, P)
    its channels' gains against the golden unit's at `frequencies_hz`, and `level_db` what they share.

    >>> from edgebf import Scenario, calibrate, trim
    >>> small = Scenario.example().replace({"array.rows": 2})
    >>> trim(small.replace({"seed": 2}), calibrate(small).network).passed
    True
    """

    calibration: Calibration | None
    faults: list[str]
    bad_channels: dict[int, float]
    failed: list[int]
    frequencies_hz: Reals
    readings: Measurements | None = None
    ratios: Phasors | None = None
    level_db: float | None = None

    @property
    def passed(self) -> bool:
        """Whether the unit is near enough to the design, and is predicted to meet the requirements."""
        return not self.faults

    @property
    def network(self) -> Network | None:
        """The unit's own, if it has one."""
        return self.calibration.network if self.calibration else None

    def summary(self) -> dict[str, Any]:
        """What `edgebf trim --json` prints: the verdict, and then all that `calibrate` prints."""
        return {
            "passed": self.passed,
            "faults": self.faults,
            "bad_channels": [{"channel": k, "gain_db": x} for k, x in self.bad_channels.items()],
            "failed": self.failed,
            "level_db": self.level_db,
            "sweeps": len(self.readings.currents) if self.readings else 0,
        } | (self.calibration.summary() if self.calibration else {})

    def write_record(self, path: str | Path, serial: str, design_sha256: str | None = None) -> None:
        """Save the serial number, the verdict, predicted margins, the channels' gains and the readings."""
        summary, parts = self.summary(), self.readings.parts if self.readings else []
        _Record.write(
            path,
            serial=serial,
            trimmed=datetime.now(UTC).isoformat(timespec="seconds"),
            design_sha256=design_sha256,
            origin=self.readings.origin if self.readings else None,
            **{name: summary[name] for name in ("passed", "faults", "bad_channels", "failed", "level_db")},
            limits=[asdict(limit) for limit in self.calibration.limits] if self.calibration else [],
            predicted=self.calibration.predicted if self.calibration else {},
            channels=[
                {"frequency_hz": float(hertz), **_polar(ratios)}
                for hertz, ratios in zip(
                    self.frequencies_hz, () if self.ratios is None else self.ratios, strict=False
                )
            ],
            readings=[{"frequency_hz": x.frequency_hz, **_polar(x.fields)} for x in parts],
        )


def _polar(values: Phasors) -> dict[str, list[float]]:
    return {
        "amplitude_db": (20 * np.log10(np.maximum(np.abs(values), 1e-15))).round(3).tolist(),
        "phase_deg": np.angle(values, deg=True).round(2).tolist(),
    }


class _Record(StoredFile):
    KIND = "unit-record"
    LIMIT_MIB = 128

    serial: str
    trimmed: str
    design_sha256: str | None
    origin: str | None
    passed: bool
    faults: list[str]
    bad_channels: list[dict[str, Any]]
    failed: list[int]
    level_db: float | None
    limits: list[dict[str, Any]]
    predicted: dict[str, Any]
    channels: list[dict[str, Any]]
    readings: list[dict[str, Any]]
