"""Measurements to be made, and the same made on a scenario's simulated plant."""

from dataclasses import replace

import numpy as np

from edgebf.calibration.measure.chamber import Chamber, probe_steering
from edgebf.calibration.measure.measurements import Measurements, Plan
from edgebf.calibration.measure.plan import make_plan, usual_measurements
from edgebf.calibration.measure.recorded import most_rows
from edgebf.calibration.mission import Mission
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
    mission, chamber = Mission(scenario), chamber or Chamber()
    if measurements is None:
        measurements = min(usual_measurements(mission, chamber), most_rows(mission.array.elements))
    return make_plan(mission, chamber, measurements)


def simulate_measurements(
    scenario: Scenario, measurements: int | None = None, chamber: Chamber | None = None
) -> Measurements:
    """Carry out a plan on the scenario's simulated plant, cold, through its chip and under its carrier."""
    mission = Mission(scenario)
    return measure_plant(mission, Plant(scenario, mission.array), measurements, chamber or Chamber())


def measure_plant(mission: Mission, plant: Plant, count: int | None, chamber: Chamber) -> Measurements:
    """`simulate_measurements` on a plant that is already built."""
    scenario, array = mission.scenario, mission.array
    plan = make_plan(mission, chamber, usual_measurements(mission, chamber) if count is None else count)
    steering = probe_steering(
        array, plan.probes, np.nan_to_num(chamber.geometry(array, scenario.frequency_hz))
    )
    fields = plant.radiate(plan.currents) @ steering.T * plant.sensors.scale
    deviation = 10 ** (-chamber.snr_db_for(scenario) / 20) / np.sqrt(2)
    noise = generator(plant.seed, Stream.NOISE, Stage.CHAMBER).normal(0, deviation, (*fields.shape, 2)) @ [
        1,
        1j,
    ]
    return replace(plan.measured(fields + noise), origin="simulated")
