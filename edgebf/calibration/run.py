"""Calibration from end to end: measure, fit the hardware, train the network, and predict its flight."""

from dataclasses import replace

import numpy as np

from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.calibration.fit.held_out import assess
from edgebf.calibration.fit.survey import survey
from edgebf.calibration.measure.chamber import Chamber, wavelength_m
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.measure.simulate import measure_plant
from edgebf.calibration.mission import Mission
from edgebf.calibration.predict.predictor import Predictor
from edgebf.calibration.result import Calibration, Spread
from edgebf.calibration.train.choice import Choice
from edgebf.calibration.train.objective import Chain, PatternError
from edgebf.firmware_model.design import Baseline, Network
from edgebf.firmware_model.network import output
from edgebf.kernels.tracking import settings
from edgebf.metrics import METRICS, Columns, decibels
from edgebf.network_file import other_probes
from edgebf.plant import Plant
from edgebf.plant.probes import record_baseline
from edgebf.scenario import Scenario

MOST_NEURONS = 64
NEURONS = settings.NEURONS  # as many as the tracker has, so that an exported library has room for them
SCAN_BEAMS = 250  # at which the scan range is predicted
_OF_THE_LINK = ("cn0_dbhz", "link_margin_db")  # these need a range, which only a pass has


@one_blas_thread()
def calibrate(
    scenario: Scenario,
    measurements: Measurements | int | None = None,
    *,
    chamber: Chamber | None = None,
    baseline: Baseline | None = None,
    scan_deg: float | None = None,
    progress: Progress = silent,
) -> Calibration:
    """Learn the correction for the whole sky, from recorded measurements or from so many simulated ones.

    The scenario's algorithm is `cmm-rbf`, or `nlms` for one constant correction per element. Boresights
    within `scan_deg` of the array's normal count most; by default, those that any pass can reach.
    With built-in feedback, recorded measurements need the probes' `baseline` from the same hardware.
    """
    mission, neurons, chamber = Mission(scenario, scan_deg), neurons_for(scenario), chamber or Chamber()
    if not isinstance(measurements, Measurements):
        progress("Measuring", 0.0)
        measurements = measure_plant(mission, Plant(scenario, mission.array), measurements, chamber)
    baseline = baseline_for(mission, measurements, baseline)
    found = survey(mission, measurements, chamber, progress)
    predictor, choice = found.cautious, Choice(found.predictor, neurons, progress)
    trained_on, network, predicted = choice.best()
    open_loop = choice.open_loop
    if predictor is not found.predictor:
        predicted, open_loop = predictor.along_pass([network, None])

    anywhere = predictor.anywhere(mission.over_scan_range(SCAN_BEAMS), network).columns
    network = finished(network, predictor, measurements, baseline)
    metres, geometry = wavelength_m(scenario.frequency_hz), found.identified.geometry
    return Calibration(
        network=replace(network, purpose=mission.design.purpose),
        trained_on=trained_on,
        measurements=len(measurements),
        scan_deg=mission.scan_deg,
        held_out=assess(found.identified, network, found.unseen, mission) if found.unseen else None,
        range_m=float(metres / geometry[3]) if geometry[3] else None,
        offset_mm=tuple((1000 * metres * geometry[:3]).tolist()),
        doubt_db=float(decibels(np.array(predictor.scatter.doubt))),
        unexplained_db=float(decibels(np.array(predictor.scatter.unexplained))),
        echo_db=float(20 * np.log10(predictor.scatter.echo)) if predictor.scatter.echo else None,
        predicted=_spreads(predicted.columns),
        open_loop=_spreads(open_loop.columns),
        over_scan_range=_spreads({name: anywhere[name] for name in anywhere if name not in _OF_THE_LINK}),
        limits=choice.goals.outlooks(mission.predicted_beams, predicted),
    )


def neurons_for(scenario: Scenario) -> int:
    """How many neurons the scenario's algorithm is calibrated with."""
    algorithm = scenario.beamformer.algorithm
    neurons = scenario.beamformer.neurons or (MOST_NEURONS if scenario.beam.optimise else NEURONS)
    where = f"{scenario.source}: beamformer"
    if algorithm == "nlms":
        return 0
    if algorithm != "cmm-rbf":
        raise InputError(f"{where}.algorithm: {algorithm} cannot be calibrated; use cmm-rbf or nlms")
    if neurons > MOST_NEURONS:
        raise InputError(f"{where}.neurons: calibration takes at most {MOST_NEURONS}, not {neurons}")
    return neurons


def baseline_for(mission: Mission, measurements: Measurements, given: Baseline | None) -> Baseline | None:
    """The baseline that goes with the measurements. A simulated one never goes with recorded ones."""
    scenario = mission.scenario
    if given is not None:
        if fault := other_probes(given, scenario, mission.built_in_probes):
            raise InputError(f"{scenario.source}: feedback: {fault}")
        return given
    if not mission.built_in_probes:
        return None
    if measurements.origin == "measured":
        raise InputError(
            f"{scenario.source}: feedback.kind: built-in feedback needs its probes' baseline from the same "
            "hardware; write what to measure with --baseline-plan, and give the readings to --baseline"
        )
    return record_baseline(Plant(scenario, mission.array), mission.slot_current)


def finished(
    network: Network, predictor: Predictor, measurements: Measurements, baseline: Baseline | None
) -> Network:
    """A trained network with its baseline, its origin, and the mean squared error left in one current.

    An optimised beam is meant to differ from the ideal one, so there only the model's doubt is an error.
    """
    mission, error = predictor.mission, predictor.scatter.doubt
    if not mission.scenario.beam.optimise:
        beams = mission.over_scan_range(SCAN_BEAMS)
        chain = Chain(predictor.model, beams, mission.drive_limit)
        error += chain.cost(output(network, beams.boresights), [PatternError(chain)])[0].mean()
    uncertainty = float(np.mean(np.abs(mission.design.nominal) ** 2) * max(error, 0.0))
    return replace(network, uncertainty=uncertainty, baseline=baseline, origin=measurements.origin)


def _spreads(columns: Columns) -> dict[str, Spread]:
    return {name: METRICS[name].statistics(values) for name, values in columns.items()}
