"""Measurements to be made, and the same made on hardware or on a scenario's simulated plant."""

from dataclasses import replace

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress, silent
from edgebf.calibration.measure.chamber import Chamber, probe_steering
from edgebf.calibration.measure.measurements import Measurements, Plan
from edgebf.calibration.measure.plan import make_plan, usual_measurements
from edgebf.calibration.measure.recorded import most_rows
from edgebf.calibration.problem import Problem
from edgebf.firmware_model.weight_chips import nearest_currents
from edgebf.hardware import Hardware, read_fields
from edgebf.plant import Plant
from edgebf.plant.draws import Stage, Stream, generator
from edgebf.scenario import Scenario


def plan_measurements(
    scenario: Scenario, measurements: int | None = None, chamber: Chamber | None = None
) -> Plan:
    """The beams to command and the directions to probe, at most `measurements` in all.

    With a positioner the default is 30,000, and more in proportion above 64 elements, as far as one CSV file
    holds them. With one fixed antenna it is 12 for each element and at least 200, or 4 for each on its own.
    """
    problem, chamber = Problem(scenario), chamber or Chamber()
    if measurements is None:
        measurements = min(usual_measurements(problem, chamber), most_rows(problem.array.elements))
    return make_plan(problem, chamber, measurements)


def simulate_measurements(
    scenario: Scenario, measurements: int | None = None, chamber: Chamber | None = None
) -> Measurements:
    """Carry out a plan on the scenario's simulated plant, cold, through its chip and under its carrier."""
    problem = Problem(scenario)
    return take_readings(problem, Plant(scenario, problem.array), measurements, chamber or Chamber())


def take_readings(
    problem: Problem, hardware: Hardware, count: int | None, chamber: Chamber, progress: Progress = silent
) -> Measurements:
    """Plan so many measurements and carry them out. A plant is measured at once, in a simulated chamber."""
    plan = make_plan(problem, chamber, usual_measurements(problem, chamber) if count is None else count)
    if isinstance(hardware, Plant):
        return replace(plan.measured(_in_chamber(problem, hardware, plan, chamber)), origin="simulated")
    fields = np.empty((len(plan.currents), len(plan.probes)), complex)
    for index, direction in enumerate(plan.probes):  # a positioner is slow, and weights switch at once
        progress("Measuring", index / len(plan.probes))
        fields[:, index] = read_beams(problem, hardware, plan.currents, direction)[:, 0]
    return replace(plan.measured(fields), source="hardware")


def read_beams(problem: Problem, hardware: Hardware, currents: Phasors, direction: Reals | None) -> Phasors:
    """Each of some beams (B, P) in one direction, (B, 1); or, with None, at the built-in probes, (B, R)."""
    chip, towards = problem.settings.weights, None if direction is None else direction[None]
    codes = nearest_currents(chip, currents, problem.drive_limit)[1] if chip else [None] * len(currents)
    fields = np.empty((len(currents), problem.built_in_probes if direction is None else 1), complex)
    for beam, (weights, own) in enumerate(zip(currents, codes, strict=True)):
        hardware.apply(weights.copy(), own, problem.condition)
        fields[beam] = read_fields(hardware, towards, fields.shape[1])
    return fields


def _in_chamber(problem: Problem, plant: Plant, plan: Plan, chamber: Chamber) -> Phasors:
    geometry = np.nan_to_num(chamber.geometry(problem.array, problem.condition))
    fields = plant.radiate(plan.currents) @ probe_steering(problem.array, plan.probes, geometry).T
    deviation = 10 ** (-chamber.snr_db_for(problem.feedback) / 20) / np.sqrt(2)
    noise = generator(plant.seed, Stream.NOISE, Stage.CHAMBER).normal(0, deviation, (*fields.shape, 2))
    return np.asarray(fields * plant.sensors.scale + noise @ [1, 1j])
