"""Calibration from end to end: measure, fit the hardware, fit the network, and check on held-out beams."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from edgebf.antenna import Array, build_array
from edgebf.antenna.design import build_design
from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.calibration.correct import commanded, fit_network
from edgebf.calibration.coverage import rehearsal_error
from edgebf.calibration.held_out import HeldOut, assess, refuse_misread
from edgebf.calibration.identify import identify
from edgebf.calibration.measurements import Measurements, Plan
from edgebf.calibration.plan import make_plan, over_disc
from edgebf.calibration.recorded import most_rows
from edgebf.firmware_model.design import Network, drive_limit
from edgebf.plant import Plant
from edgebf.scenario import Scenario

MOST_ELEMENTS = 1024
MOST_NEURONS = 64
MOST_MEASUREMENTS = 2_000_000
MOST_DOUBT = 0.03
NEURONS = 48


@dataclass(frozen=True, eq=False)
class Calibration:
    """A calibrated network. Predictions come from the fitted hardware, over the scan range."""

    network: Network
    measurements: int
    scan_deg: float
    held_out: HeldOut
    doubt_db: (
        float  # the part of the predicted pattern error that is owed to noise or gaps in the measurements
    )
    pattern_error_db: dict[str, float]  # predicted median and worst
    open_loop_pattern_error_db: dict[str, float]
    eirp_loss_db: dict[str, float]

    def summary(self) -> dict[str, Any]:
        """What `edgebf calibrate --json` prints."""
        return {
            "measurements": self.measurements,
            "neurons": len(self.network.variances),
            "scan_deg": self.scan_deg,
            "uncertainty": self.network.uncertainty,
            "held_out": asdict(self.held_out),
            "predicted": {
                "pattern_error_db": self.pattern_error_db,
                "open_loop_pattern_error_db": self.open_loop_pattern_error_db,
                "doubt_db": self.doubt_db,
                "eirp_loss_db": self.eirp_loss_db,
            },
        }


def plan_measurements(scenario: Scenario, measurements: int | None = None) -> Plan:
    """The beams to command and the directions to probe, at most `measurements` in all.

    The default is 30,000, and more in proportion above 64 elements, as far as one CSV file holds them.
    """
    array = _array(scenario)
    if measurements is None:
        measurements = min(_usual_measurements(array), most_rows(array.elements))
    if not _fewest_measurements(array) <= measurements <= MOST_MEASUREMENTS:
        raise InputError(
            f"measurements: {array.elements} elements take from {_fewest_measurements(array)} "
            f"to {MOST_MEASUREMENTS}, not {measurements}"
        )
    design = build_design(scenario, array)
    limit = drive_limit(design, scenario.beamformer.settings())
    return make_plan(array, design.nominal, limit, measurements, scenario.seed)


def simulate_measurements(scenario: Scenario, measurements: int | None = None) -> Measurements:
    """Carry out a plan on the scenario's simulated plant, as it is before the pass."""
    array = _array(scenario)
    plan = plan_measurements(scenario, _usual_measurements(array) if measurements is None else measurements)
    plant = Plant(scenario, array)
    return plan.measured(plant.measure(plant.radiate(plan.currents), plan.probes))


@one_blas_thread()
def calibrate(
    scenario: Scenario,
    measurements: Measurements | int | None = None,
    *,
    scan_deg: float | None = None,
    progress: Progress = silent,
) -> Calibration:
    """Learn the correction for the whole sky, from recorded measurements or from so many simulated ones.

    The scenario's algorithm is `cmm-rbf`, or `nlms` for one constant correction per element. Boresights
    within `scan_deg` of the array's normal count most; by default, those that any pass can reach.
    """
    array, neurons = _array(scenario), _neurons(scenario)
    if scan_deg is None:
        scan_deg = min(90 - scenario.min_elevation_deg + scenario.mount.tilt_deg, 90.0)
    if not 0 < scan_deg <= 90:
        raise InputError(f"scan_deg: {scan_deg:g} is not above 0 and at most 90")
    recorded = isinstance(measurements, Measurements)
    if not isinstance(measurements, Measurements):
        progress("Measuring", 0.0)
        measurements = simulate_measurements(scenario, measurements)
    design = build_design(scenario, array)
    nominal, limit = design.nominal, drive_limit(design, scenario.beamformer.settings())
    measurements.check(nominal, _fewest_measurements(array) // 2)
    steering = array.steering(measurements.probes) / np.abs(nominal).sum()
    # Sorted by scan angle, every tenth beam is a fair sample of the sky.
    held = np.zeros(len(measurements.boresights), bool)
    held[np.argsort(-measurements.boresights[:, 2], kind="stable")[2::10]] = True
    fitted, unseen = measurements.of_beams(~held), measurements.of_beams(held)

    identified = identify(fitted, steering, array.positions_wavelengths, nominal, limit, progress)
    if recorded:
        refuse_misread(identified, unseen, steering, design.snr_db)
    # The model's own error, as a share of the pattern's power, adds to what the network cannot follow.
    power = np.mean(np.abs(nominal) ** 2)
    doubt = identified.error_power / (power * np.mean(np.sum(np.abs(steering) ** 2, axis=1)))
    if not doubt <= MOST_DOUBT:
        raise InputError(
            f"{measurements.source}: too few or too noisy: noise alone would leave a pattern error of "
            f"{10 * np.log10(doubt):.0f} dB, and the network could do harm; measure more, or at a higher SNR"
        )
    corrected = fit_network(identified.model, array, design, limit, neurons, scan_deg, progress)
    held_out = assess(identified, corrected.network, unseen, steering, array, nominal, limit, scan_deg)
    if recorded:  # a plan of ours leaves no gaps
        flown = commanded(corrected.network, array, nominal, limit, over_disc(50))
        doubt = max(doubt, rehearsal_error(identified, fitted, steering, array, nominal, flown, progress))
    return Calibration(
        network=replace(
            corrected.network,
            uncertainty=float(power * (corrected.pattern_error.mean() + doubt)),
            origin="measured" if recorded else "simulated",
        ),
        measurements=len(measurements),
        scan_deg=scan_deg,
        held_out=held_out,
        doubt_db=float(10 * np.log10(doubt)),
        pattern_error_db=_spread(10 * np.log10(corrected.pattern_error + doubt)),
        open_loop_pattern_error_db=_spread(10 * np.log10(corrected.open_loop_pattern_error)),
        eirp_loss_db=_spread(corrected.eirp_loss_db),
    )


def _array(scenario: Scenario) -> Array:
    array = build_array(scenario)
    if not 2 <= array.elements <= MOST_ELEMENTS:
        raise InputError(
            f"{scenario.source}: array: calibration takes 2 to {MOST_ELEMENTS} elements, not {array.elements}"
        )
    return array


def _neurons(scenario: Scenario) -> int:
    algorithm, neurons = scenario.beamformer.algorithm, scenario.beamformer.neurons or NEURONS
    where = f"{scenario.source}: beamformer"
    if algorithm == "nlms":
        return 0
    if algorithm != "cmm-rbf":
        raise InputError(f"{where}.algorithm: {algorithm} cannot be calibrated; use cmm-rbf or nlms")
    if neurons > MOST_NEURONS:
        raise InputError(f"{where}.neurons: calibration takes at most {MOST_NEURONS}, not {neurons}")
    return neurons


def _usual_measurements(array: Array) -> int:
    return 30_000 * max(array.elements, 64) // 64


def _fewest_measurements(array: Array) -> int:
    return max(4 * array.elements, 200)


def _spread(values: Any) -> dict[str, float]:
    return {"median": float(np.median(values)), "worst": float(np.max(values))}
