"""Measurements to be made, and the same made on hardware or on a scenario's simulated plant."""

from dataclasses import replace

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.calibration.measure.chamber import Chamber, probe_steering
from edgebf.calibration.measure.measurements import Measurements, Plan
from edgebf.calibration.measure.plan import make_plan, usual_measurements, with_codes
from edgebf.calibration.measure.recorded import most_rows
from edgebf.calibration.measure.sweeps import planned_temperatures
from edgebf.calibration.problem import Problem
from edgebf.hardware import Hardware, read_fields
from edgebf.plant import Plant
from edgebf.plant.draws import Stage, Stream, generator
from edgebf.scenario import Scenario


def plan_measurements(
    scenario: Scenario, measurements: int | None = None, chamber: Chamber | None = None
) -> Plan:
    """The beams to command and the directions to probe, at most `measurements` at each frequency.

    With a positioner the default is 30,000, and more in proportion above 64 elements, as far as one CSV file
    holds them. With one fixed antenna it is 12 for each element and at least 200, or 4 for each on its own.
    """
    problem, chamber = Problem(scenario), chamber or Chamber()
    if measurements is None:
        share = problem.design.band_terms + len(planned_temperatures(problem.design))
        measurements = min(usual_measurements(problem, chamber), most_rows(problem.array.elements) // share)
    return with_codes(problem, make_plan(problem, chamber, measurements))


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
    if getattr(hardware, "power_only", False) and not chamber.power_only:
        raise InputError("hardware: reads no phase; give a Chamber with power_only")
    if not getattr(hardware, "has_oven", True) and planned_temperatures(problem.design):
        raise InputError("hardware: cannot set the envelope's temperatures; give a plan to `measure`")
    plan = make_plan(problem, chamber, usual_measurements(problem, chamber) if count is None else count)
    simulated, fields = isinstance(hardware, Plant), []
    noise = generator(hardware.seed if isinstance(hardware, Plant) else 0, Stream.NOISE, Stage.CHAMBER)
    for done, part in enumerate(plan.parts):
        here = problem.at(problem.point(part.frequency_hz, part.temperature_c))
        if isinstance(hardware, Plant):
            fields.append(_in_chamber(here, hardware.at(here.condition), part, chamber, noise))
            continue
        fields.append(np.empty((len(part.currents), len(part.probes)), complex))
        for index, direction in enumerate(part.probes):  # a positioner is slow, and weights switch at once
            progress("Measuring", (done + index / len(part.probes)) / len(plan.parts))
            heard = None if part.polarisations_deg is None else "xy"[int(part.polarisations_deg[index] > 45)]
            fields[-1][:, index] = read_beams(here, hardware, part.currents, direction, heard)[:, 0]
    readings = plan.measured(*fields)
    return replace(readings, origin="simulated") if simulated else replace(readings, source="hardware")


def read_beams(
    problem: Problem,
    hardware: Hardware,
    currents: Phasors,
    direction: Reals | None,
    polarisation: str | None = None,
) -> Phasors:
    """Each of some beams (B, P) in one direction, (B, 1); or, with None, at the built-in probes, (B, R)."""
    towards, codes = None if direction is None else direction[None], problem.nearest_states(currents)[1]
    fields = np.empty((len(currents), problem.built_in_probes if direction is None else 1), complex)
    condition = replace(problem.condition, polarisation=polarisation or problem.condition.polarisation)
    for beam, weights in enumerate(currents):
        hardware.apply(weights.copy(), None if codes is None else codes[beam], condition)
        fields[beam] = read_fields(hardware, towards, fields.shape[1])
    return fields


def _in_chamber(
    problem: Problem, plant: Plant, plan: Plan, chamber: Chamber, random: np.random.Generator
) -> Phasors:
    geometry = np.nan_to_num(chamber.geometry(problem.array, problem.condition))
    fields = plant.radiate(plan.currents) @ probe_steering(problem.array, plan, geometry).T
    deviation = 10 ** (-chamber.snr_db_for(problem.feedback) / 20) / np.sqrt(2)
    return np.asarray(
        fields * plant.sensors.scale + random.normal(0, deviation, (*fields.shape, 2)) @ [1, 1j]
    )
