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
    """What `calibrate` gives: a `network`, and `track`'s metrics as predicted on the fitted hardware.

    `predicted` is along the scenario's pass, `open_loop` the same with no network, and `over_scan_range` out
    to `scan_deg`. `limits` are the requirements as predicted. `trained_on` is "most EIRP", "pattern error",
    "requirements", "per element" or "nothing"; or "the design", if it keeps the limits better than a repair.

    Of the `measurements`, `held_out` describes those that were not fitted, if any could be spared. `range_m`
    (None is the far field) and `offset_mm` are as stated or fitted. Of the predicted pattern error,
    `doubt_db` is owed to noise or gaps in the readings, and `unexplained_db` to what the model cannot
    describe. `echo_db` is the room's echo that is allowed for. A negative `eirp_loss_db` is a gain.

    >>> from edgebf import Scenario, calibrate
    >>> calibrate(Scenario.example().replace({"array.rows": 2})).predicted["sidelobe_db"]["worst"] < -25
    True
    """

    network: Network
    trained_on: str
    measurements: int
    scan_deg: float
    held_out: HeldOut | None
    range_m: float | None
    offset_mm: tuple[float, ...]
    doubt_db: float
    unexplained_db: float
    echo_db: float | None
    predicted: dict[str, Spread]
    open_loop: dict[str, Spread]
    over_scan_range: dict[str, Spread]
    limits: list[PredictedLimit]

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
                "open_loop_pattern_error_db": self.open_loop["pattern_error_db"],
                "doubt_db": self.doubt_db,
                "unexplained_db": self.unexplained_db,
                "echo_db": self.echo_db,
                "open_loop": self.open_loop,
                "scan_range": self.over_scan_range,
            },
            "limits": [asdict(limit) for limit in self.limits],
            "limits_met": all(limit.met for limit in self.limits),
        }
