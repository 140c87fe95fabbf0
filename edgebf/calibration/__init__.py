"""Learn the whole sky before flight, from a simulated plant or from a chamber's measurements."""

from edgebf.calibration.measurements import Measurements, Plan
from edgebf.calibration.recorded import read_measurements, write_plan
from edgebf.calibration.run import Calibration, calibrate, plan_measurements, simulate_measurements

__all__ = [
    "Calibration",
    "Measurements",
    "Plan",
    "calibrate",
    "plan_measurements",
    "read_measurements",
    "simulate_measurements",
    "write_plan",
]
