"""Learn the whole sky before flight, from a simulated plant or from a chamber's measurements."""

from edgebf.calibration.measure.baseline import read_baseline, write_baseline_plan
from edgebf.calibration.measure.chamber import Chamber
from edgebf.calibration.measure.measurements import Measurements, Plan
from edgebf.calibration.measure.readings import plan_measurements, simulate_measurements
from edgebf.calibration.measure.recorded import read_measurements, write_plan
from edgebf.calibration.result import Calibration
from edgebf.calibration.run import calibrate
from edgebf.calibration.trim.horn import plan_trim
from edgebf.calibration.trim.result import Trim

__all__ = [
    "Calibration",
    "Chamber",
    "Measurements",
    "Plan",
    "Trim",
    "calibrate",
    "plan_measurements",
    "plan_trim",
    "read_baseline",
    "read_measurements",
    "simulate_measurements",
    "write_baseline_plan",
    "write_plan",
]
