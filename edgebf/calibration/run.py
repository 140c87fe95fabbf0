"""Calibration from end to end: measure, fit the hardware, train the network, and predict its flight."""

from dataclasses import replace
from functools import partial

import numpy as np

from edgebf.base.blas import in_parallel, one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.calibration.fit.fitted import fit_hardware
from edgebf.calibration.fit.held_out import assess, hold_out
from edgebf.calibration.fit.identify import Identified
from edgebf.calibration.fit.unit import FittedUnit, fit_drift
from edgebf.calibration.measure.baseline import measure_baseline
from edgebf.calibration.measure.chamber import Chamber
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.measure.readings import take_readings
from edgebf.calibration.measure.sweeps import sort_readings
from edgebf.calibration.predict.predictor import Predictions, along_pass
from edgebf.calibration.problem import Problem
from edgebf.calibration.result import Calibration, Spread
from edgebf.calibration.train.selection import SCAN_BEAMS, Selection
from edgebf.firmware_model.design import Baseline, Network, Origin
from edgebf.firmware_model.purpose import Scope
from edgebf.hardware import Hardware, muting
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
    problem.neurons()  # refuses what cannot be calibrated, before anything is measured
    if isinstance(measurements, Network | Measurements):
        if hardware is not None:
            raise InputError("hardware: is for taking measurements, and these are already given")
    else:
        progress("Measuring", 0.0)
        hardware = Plant(scenario, problem.array) if hardware is None else hardware
        with muting(hardware):
            measurements = take_readings(problem, hardware, measurements, chamber, progress)
    if isinstance(measurements, Network):
        unit = saved_model(problem, measurements)
        baseline = checked_baseline(problem, baseline or measurements.baseline, None)
    else:
        if hardware is None and measurements.origin == "simulated" and problem.built_in_probes:
            hardware = Plant(scenario, problem.array)
        baseline = checked_baseline(problem, baseline, hardware)
        unit, identified, unseen = _fit_unit(problem, measurements, chamber, progress)
        if measurements.origin == "simulated":
            unit = replace(unit, seed=hardware.seed if isinstance(hardware, Plant) else scenario.seed)
    result = train_and_predict(Selection(problem, unit, progress), baseline, measurements.origin)
    if not unseen:
        return result
    middle = problem.at(problem.point(unit.frequencies_hz[0]))
    return replace(result, held_out=assess(identified, result.network, unseen, middle))


def train_and_predict(selection: Selection, baseline: Baseline | None, origin: Origin | None) -> Calibration:
    """The best network for a fitted unit, and how it will fly."""
    problem, unit, fitted = selection.problem, selection.unit, selection.unit.models[0]
    trained_on, network, predicted = selection.best()
    predictors = [
        each.cautious(unit.at(each.problem.condition, problem.design.envelope))
        for each in selection.predictors
    ]
    predictor, open_loop = predictors[0], selection.open_loop
    if predictors != selection.predictors:
        predicted, open_loop = along_pass(predictors, [network, None])
    count = min(SCAN_BEAMS, problem.predicted_steps)
    each = in_parallel(lambda x: x.anywhere(x.problem.over_scan_range(count), network), predictors)
    scans = {x.problem.condition: own for x, own in zip(predictors, each, strict=True)}
    anywhere, middle = Predictions(scans).columns, problem.at(problem.point(unit.frequencies_hz[0]))
    metres, geometry, budget = middle.condition.wavelength_m, fitted.geometry, predictor.budget
    return Calibration(
        network=replace(
            network,
            uncertainty=selection.uncertainty(network, budget),
            baseline=baseline,
            origin=origin,
            purpose=problem.design.purpose,
            fitted=unit.arrays(),
        ),
        trained_on=trained_on,
        measurements=sum(each.measurements for each in unit.models),
        scan_deg=problem.scan_deg,
        held_out=None,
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


def _fit_unit(
    problem: Problem, measurements: Measurements, chamber: Chamber, progress: Progress
) -> tuple[FittedUnit, Identified, Measurements | None]:
    """A model at each frequency, and the drift; with mid-band's fit, and the readings that it held out."""
    by_frequency, by_temperature = sort_readings(measurements.parts, problem.design)
    for readings in by_frequency.values():
        readings.check(problem.design.nominal)
    kept, unseen = zip(*map(hold_out, by_frequency.values()), strict=True)
    problems = [problem.at(problem.point(frequency_hz)) for frequency_hz in by_frequency]
    fit = partial(fit_hardware, chamber=chamber, progress=progress)
    models, identified = zip(*in_parallel(fit, problems, kept, unseen), strict=True)
    drift = fit_drift(identified[0], by_temperature, problem.design)
    return (
        FittedUnit(models, np.array([*by_frequency]), problem.design.backoff_db, drift),
        identified[0],
        unseen[0],
    )


def saved_model(problem: Problem, network: Network) -> FittedUnit:
    """A network's model, if it is of this hardware. The taper, the beam and its limits may all differ."""
    had = network.purpose
    wanted = problem.design.purpose
    where = f"{problem.source}: the network to start from"
    if network.fitted is None or had is None or wanted is None:
        raise InputError(f"{where} holds no hardware model; calibrate from measurements")
    replace(wanted, taper=None, optimised=had.optimised).within(Scope.HARDWARE).served_by(
        had, where, lower_drive=True
    )
    unit = FittedUnit.from_arrays(network.fitted, problem, where)
    fitted = unit.at(problem.reference)
    if problem.drive_limit > 1.001 * fitted.model.full_scale:
        raise InputError(
            f"{where} was measured at a lower drive than this scenario's limit; "
            f"set beamformer.drive_limit_db to {20 * np.log10(fitted.model.full_scale):.2f} or less"
        )
    return unit


def checked_baseline(problem: Problem, given: Baseline | None, hardware: Hardware | None) -> Baseline | None:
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
    if given.terms != problem.design.band_terms:
        raise InputError(
            f"{problem.source}: envelope.frequency_hz: the baseline was not recorded over this band"
        )
    problem.slot_current = given.slot_current
    return given


def _spreads(columns: Columns) -> dict[str, Spread]:
    return {name: METRICS[name].statistics(values) for name, values in columns.items()}
