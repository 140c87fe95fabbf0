"""Calibration from end to end: measure, fit the hardware, train the network, and predict its flight."""

from dataclasses import replace

import numpy as np

from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.calibration.fit.fitted import FittedHardware, fit_hardware
from edgebf.calibration.fit.held_out import assess, hold_out
from edgebf.calibration.measure.baseline import measure_baseline
from edgebf.calibration.measure.chamber import Chamber
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.measure.readings import take_readings
from edgebf.calibration.predict.predictor import Predictor
from edgebf.calibration.problem import Problem
from edgebf.calibration.result import Calibration, Spread
from edgebf.calibration.train.selection import SCAN_BEAMS, Selection
from edgebf.firmware_model.design import Baseline, Network
from edgebf.firmware_model.purpose import Scope
from edgebf.hardware import Hardware
from edgebf.metrics import METRICS, Columns, decibels
from edgebf.network_file import other_probes
from edgebf.plant import Plant
from edgebf.scenario import Scenario

_OF_THE_LINK = ("cn0_dbhz", "link_margin_db")  # these need a range, which only a pass has


@one_blas_thread()
def calibrate(
    scenario: Scenario,
    measurements: Measurements | Network | int | None = None,
    *,
    hardware: Hardware | None = None,
    chamber: Chamber | None = None,
    baseline: Baseline | None = None,
    scan_deg: float | None = None,
    progress: Progress = silent,
) -> Calibration:
    """Learn the correction for the whole sky.

    `measurements` are recorded ones, or how many to take on `hardware`, which is by default the scenario's
    simulated plant. Or they are an earlier calibration's network, and training starts from its saved model.
    The scenario's algorithm is `cmm-rbf`, or `nlms` for one constant correction per element. Boresights
    within `scan_deg` of the array's normal count most; by default, those that any pass can reach.
    With built-in feedback, recorded measurements need the probes' `baseline` from the same hardware.
    """
    problem, chamber, unseen = Problem(scenario, scan_deg), chamber or Chamber(), None
    neurons = problem.neurons()
    if isinstance(measurements, Network | Measurements):
        if hardware is not None:
            raise InputError("hardware: is for taking measurements, and these are already given")
    else:
        progress("Measuring", 0.0)
        hardware = Plant(scenario, problem.array) if hardware is None else hardware
        measurements = take_readings(problem, hardware, measurements, chamber, progress)
    if isinstance(measurements, Network):
        fitted = _saved_model(problem, measurements)
        baseline = _baseline(problem, baseline or measurements.baseline, None)
    else:
        if hardware is None and measurements.origin == "simulated" and problem.built_in_probes:
            hardware = Plant(scenario, problem.array)
        baseline = _baseline(problem, baseline, hardware)
        measurements.check(problem.design.nominal)
        kept, unseen = hold_out(measurements)
        fitted, identified = fit_hardware(problem, kept, unseen, chamber, progress)

    selection = Selection(nominal := Predictor.nominal(problem, fitted), neurons, progress)
    trained_on, network, predicted = selection.best()
    predictor, open_loop = nominal.cautious(fitted), selection.open_loop
    if predictor is not nominal:
        predicted, open_loop = predictor.along_pass([network, None])
    anywhere = predictor.anywhere(problem.over_scan_range(SCAN_BEAMS), network).columns
    metres, geometry, budget = problem.condition.wavelength_m, fitted.geometry, predictor.budget
    return Calibration(
        network=replace(
            network,
            uncertainty=selection.uncertainty(network, budget),
            baseline=baseline,
            origin=measurements.origin,
            purpose=problem.design.purpose,
            fitted=fitted.arrays(),
        ),
        trained_on=trained_on,
        measurements=fitted.measurements,
        scan_deg=problem.scan_deg,
        held_out=assess(identified, network, unseen, problem) if unseen else None,
        range_m=float(metres / geometry[3]) if geometry[3] else None,
        offset_mm=tuple((1000 * metres * geometry[:3]).tolist()),
        doubt_db=float(decibels(np.array(budget.model_error))),
        unexplained_db=float(decibels(np.array(budget.unexplained))),
        echo_db=float(20 * np.log10(budget.echo)) if budget.echo else None,
        predicted=_spreads(predicted.columns),
        open_loop=_spreads(open_loop.columns),
        over_scan_range=_spreads({name: anywhere[name] for name in anywhere if name not in _OF_THE_LINK}),
        limits=selection.goals.predicted_limits(problem.predicted_beams, predicted),
    )


def _saved_model(problem: Problem, network: Network) -> FittedHardware:
    """A network's model, if it is of this hardware. The taper, the beam and its limits may all differ."""
    had = network.purpose
    wanted = problem.design.purpose
    where = f"{problem.source}: the network to start from"
    if network.fitted is None or had is None or wanted is None:
        raise InputError(f"{where} holds no hardware model; calibrate from measurements")
    replace(wanted, taper=None, optimised=had.optimised).within(Scope.HARDWARE).served_by(had, where)
    fitted = FittedHardware.from_arrays(network.fitted, problem.array, where)
    if problem.drive_limit > 1.001 * fitted.model.full_scale:
        raise InputError(
            f"{where} was measured at a lower drive than this scenario's limit; "
            f"set beamformer.drive_limit_db to {20 * np.log10(fitted.model.full_scale):.2f} or less"
        )
    return fitted


def _baseline(problem: Problem, given: Baseline | None, hardware: Hardware | None) -> Baseline | None:
    """The baseline that is given, or else the hardware's. Predictions then use its test slots."""
    if not problem.built_in_probes:
        return None
    if given is None and hardware is not None:
        return measure_baseline(problem, hardware)
    if given is None:
        raise InputError(
            f"{problem.source}: feedback.kind: built-in feedback needs its probes' baseline from the same "
            "hardware; write what to measure with --baseline-plan, and give the readings to --baseline"
        )
    if fault := other_probes(given, problem.feedback, problem.built_in_probes):
        raise InputError(f"{problem.source}: feedback: {fault}")
    problem.slot_current = given.slot_current
    return given


def _spreads(columns: Columns) -> dict[str, Spread]:
    return {name: METRICS[name].statistics(values) for name, values in columns.items()}
