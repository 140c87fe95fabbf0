"""A calibrated network, and what is predicted of it."""

from dataclasses import asdict, dataclass
from typing import Any

from edgebf.calibration.fit.held_out import HeldOut
from edgebf.calibration.train.goals import PredictedLimit
from edgebf.firmware_model.design import Network

Spread = dict[str, float | None]
"""A metric's "median" and "worst"."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """A calibrated network. Predictions are `track`'s metrics on the fitted hardware, by name."""

    network: Network
    trained_on: str  # "most EIRP", "pattern error", "requirements", "per element" or "nothing"
    measurements: int
    scan_deg: float
    held_out: HeldOut | None  # None if the measurements were too few to spare any
    range_m: float | None  # as stated or fitted; None is the far field
    offset_mm: tuple[float, ...]
    doubt_db: (
        float  # the part of the predicted pattern error that is owed to noise or gaps in the measurements
    )
    unexplained_db: float  # and the part that the hardware model cannot describe
    echo_db: float | None  # the room's echo that the predictions allow for, if any
    predicted: dict[str, Spread]  # along the scenario's pass
    open_loop: dict[str, Spread]  # the same with no network
    over_scan_range: dict[str, Spread]
    limits: list[PredictedLimit]  # the scenario's requirements, and the limits of an optimised beam

    @property
    def pattern_error_db(self) -> Spread:
        """As predicted for the pass."""
        return self.predicted["pattern_error_db"]

    @property
    def open_loop_pattern_error_db(self) -> Spread:
        """As predicted for the pass."""
        return self.open_loop["pattern_error_db"]

    @property
    def eirp_loss_db(self) -> Spread:
        """As predicted for the pass, against open loop. A gain is negative."""
        return self.predicted["eirp_loss_db"]

    def summary(self) -> dict[str, Any]:
        """What `edgebf calibrate --json` prints."""
        return {
            "measurements": self.measurements,
            "origin": self.network.origin,
            "trained_on": self.trained_on,
            "neurons": len(self.network.variances),
            "scan_deg": self.scan_deg,
            "uncertainty": self.network.uncertainty,
            "range_m": self.range_m,
            "offset_mm": list(self.offset_mm),
            "held_out": self.held_out and asdict(self.held_out),
            "predicted": {
                **self.predicted,
                "open_loop_pattern_error_db": self.open_loop_pattern_error_db,
                "doubt_db": self.doubt_db,
                "unexplained_db": self.unexplained_db,
                "echo_db": self.echo_db,
                "open_loop": self.open_loop,
                "scan_range": self.over_scan_range,
            },
            "limits": [asdict(limit) for limit in self.limits],
            "limits_met": all(limit.met for limit in self.limits),
        }
