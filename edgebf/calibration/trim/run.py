"""A trim: compare a unit with the golden one, move the design's network to it, and judge it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.calibration.fit.ambiguity import DEAD
from edgebf.calibration.fit.unit import FittedUnit
from edgebf.calibration.measure.baseline import over_band
from edgebf.calibration.measure.chamber import Chamber
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.problem import Problem
from edgebf.calibration.run import checked_baseline, saved_model, train_and_predict
from edgebf.calibration.train.adjustment import Adjustment
from edgebf.calibration.trim.horn import before_horn, horn_plan
from edgebf.calibration.trim.ratio import Ratios, channel_ratios
from edgebf.calibration.trim.result import Trim
from edgebf.firmware_model.design import Baseline, Network
from edgebf.plant import Plant
from edgebf.scenario import Scenario

LEAST_TOLERANCE_DB = 3.0
TOLERANCE_DEVIATIONS = 4.5  # of the stated spread; under one sound unit in a thousand then fails
PREDICTED_STEPS = 400  # at each corner of an envelope. A second hand doubles the corners, and their cost


@one_blas_thread()
def trim(
    scenario: Scenario,
    design: Network,
    readings: Measurements | None = None,
    golden: Measurements | None = None,
    *,
    failed: Sequence[int] = (),
    baseline: Baseline | None = None,
    chamber: Chamber | None = None,
    tolerance_db: float | None = None,
    scan_deg: float | None = None,
    progress: Progress = silent,
) -> Trim:
    """One unit's network, from the `design`: the network that `calibrate` made for the golden unit.

    `readings` and `golden` are `plan_trim`'s plan, as measured on this unit and on the golden one before the
    same horn. Without them, the unit that the scenario's seed draws is simulated in a room with an echo.
    The network is trained around the `failed` channels. With those and no readings, nothing is measured, and
    `design` is the unit's own network.

    A unit fails if a channel, or the level of all, is over `tolerance_db` from the golden unit's: by default
    3 dB, or more if the scenario states a wide spread. A calibration line needs the unit's own `baseline`.
    That of probes follows from the golden unit's, unless it is given.

    >>> from edgebf import Scenario, calibrate
    >>> small = Scenario.example().replace({"array.rows": 2})
    >>> trim(small, calibrate(small).network, failed=[3]).failed
    [3]
    """
    problem = Problem(scenario, scan_deg)
    before = unit = saved_model(problem, design)
    failed, origin, result = _checked(problem, failed), design.origin, None
    if (readings is None) != (golden is None):
        raise InputError("a trim needs the readings of both the unit and the golden unit, or of neither")
    if tolerance_db is not None and not 0 < tolerance_db <= 20:
        raise InputError(f"tolerance_db: {tolerance_db:g} is not above 0 and at most 20")
    if readings is None and failed:
        baseline = checked_baseline(problem, baseline or design.baseline, None)
        result = Trim(None, [], {}, [], before.frequencies_hz)
    else:
        _require_golden(problem, before, simulated=readings is None)
        plant = None
        if readings is None or golden is None:
            progress("Measuring", 0.0)
            plant, plan = Plant(scenario, problem.array), horn_plan(problem, chamber := chamber or Chamber())
            readings = before_horn(problem, plant, plan, chamber)
            sound = scenario.replace({"impairments.dead_elements": [], "seed": before.seed})
            golden = before_horn(problem, Plant(sound, problem.array), plan, chamber)
        ratios = channel_ratios(problem, before, readings, golden)
        result = _inspected(before, readings, ratios, failed, tolerance_db or _usual_tolerance_db(scenario))
        if result.faults:
            return result
        unit = before.sibling(ratios.gains, ratios.errors, ratios.level)
        origin = origin if readings.origin == "measured" else readings.origin
        if not (baseline or plant):
            baseline = _derived_baseline(problem, design, before, ratios)
        baseline = checked_baseline(problem, baseline, plant)
    if failed:
        unit = unit.without(failed)
    if problem.design.envelope and not failed:
        problem.predicted_steps = PREDICTED_STEPS // problem.design.hands**2
    calibration = train_and_predict(Adjustment(problem, unit, progress, design, before), baseline, origin)
    missed = [limit.describe() for limit in calibration.limits if limit.required and not limit.met]
    return replace(result, calibration=calibration, faults=missed, failed=unit.failed)


def _checked(problem: Problem, failed: Sequence[int]) -> list[int]:
    ports = problem.array.elements
    for channel in failed:
        if channel not in range(ports):
            raise InputError(f"failed: there is no channel {channel}; they count from 0 to {ports - 1}")
    if 2 * len({*failed}) > ports:
        raise InputError(f"failed: {len({*failed})} of {ports} channels are more than half")
    return sorted({*failed})


def _require_golden(problem: Problem, design: FittedUnit, simulated: bool) -> None:
    where, gains = f"{problem.source}: the design", np.abs(design.models[0].model.gains)
    for channel in np.flatnonzero(gains <= DEAD * np.median(gains))[:1]:
        raise InputError(f"{where} is of a unit whose channel {channel} is dead; calibrate a sound one")
    if design.level != 1:
        raise InputError(f"{where} is a trimmed unit's network; give the golden unit's, from calibrate")
    if simulated and design.seed is None:
        raise InputError(
            f"{where} is of a measured unit, which cannot be simulated; give the readings of both units"
        )


def _usual_tolerance_db(scenario: Scenario) -> float:
    faults = scenario.impairments
    each_db = np.linalg.norm([faults.gain_db, scenario.amplifier.spread_db, faults.ripple_db / np.sqrt(2)])
    return max(LEAST_TOLERANCE_DB, float(TOLERANCE_DEVIATIONS * np.sqrt(2) * each_db))


def _inspected(
    design: FittedUnit, readings: Measurements, ratios: Ratios, failed: Sequence[int], tolerance_db: float
) -> Trim:
    """The verdict on a unit's channels, before any training."""
    level_db, faults = float(20 * np.log10(ratios.level)), []
    levels_db = enumerate(ratios.deviations_db.round(2).tolist())
    bad = {channel: db for channel, db in levels_db if abs(db) > tolerance_db and channel not in failed}
    if bad:
        named = ", ".join(f"{channel} ({db:+.1f} dB)" for channel, db in bad.items())
        faults.append(f"These channels are over {tolerance_db:.1f} dB from the golden unit's: {named}.")
    if abs(level_db) > tolerance_db:
        faults.append(
            f"All channels together are {level_db:+.1f} dB from the golden unit's. "
            "If the bench has changed, measure the golden unit again."
        )
    return Trim(None, faults, bad, [], design.frequencies_hz, readings, ratios.gains, level_db)


def _derived_baseline(problem: Problem, design: Network, unit: FittedUnit, ratios: Ratios) -> Baseline | None:
    """Probes hear a channel as the golden unit's do, times its ratio. A line's taps are each unit's own."""
    if not (golden := design.baseline) or problem.feedback.kind == "line":
        return None
    series, envelope = (
        golden.responses.reshape(golden.terms, -1, problem.array.elements),
        problem.design.envelope,
    )
    places = envelope.band_place(unit.frequencies_hz) if envelope and golden.terms > 1 else np.zeros(1)
    each = [
        replace(golden, responses=chebyshev.chebval(place, series) * gains, terms=1)
        for place, gains in zip(places, ratios.gains, strict=True)
    ]
    return over_band(each, unit.frequencies_hz.tolist(), problem.design)
