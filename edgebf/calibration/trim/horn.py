"""What each unit sends to the factory's horn, and a simulated room to send it in."""

from dataclasses import replace

import numpy as np
from scipy.linalg import hadamard

from edgebf.antenna.elements import unit_vectors
from edgebf.base.errors import InputError
from edgebf.calibration.measure.chamber import Chamber, probe_steering
from edgebf.calibration.measure.measurements import Measurements, Plan
from edgebf.calibration.measure.plan import as_sent, with_codes
from edgebf.calibration.measure.sweeps import planned_frequencies
from edgebf.calibration.problem import Problem
from edgebf.plant import Plant
from edgebf.plant.draws import Stage, Stream, generator
from edgebf.scenario import Scenario

SWEEPS = 3  # a port
WEAKEST = (
    0.8  # of the drive limit; the levels vary, so that the errors of the attenuator's states average out
)
SNR_DB = 40.0  # of a typical reading, in the simulated room
HORN_ANGLES_DEG = np.array([45.0, 0.0, 90.0, 135.0])
ECHO_DB, ECHO_DELAY_S, WALL_DEG = -12.0, 7e-9, (48.0, 35.0)  # of the simulated room


def plan_trim(scenario: Scenario, chamber: Chamber | None = None) -> Plan:
    """The beams that every unit of a design sends to one horn: three a port, each swept over the band.

    The horn is at the chamber's `antenna_deg`, or else on the array's axis. Before a dual-fed array it is
    turned so that it hears every port. The plan does not depend on the scenario's seed.

    >>> len(plan_trim(Scenario.example()))
    192
    """
    problem = Problem(scenario)
    return with_codes(problem, horn_plan(problem, chamber or Chamber()))


def horn_plan(problem: Problem, chamber: Chamber) -> Plan:
    """Cycles of a Hadamard matrix's rows. In each, a channel has another pair of its chip's states."""
    if chamber.power_only or chamber.one_element:
        raise InputError("a trim reads phases, with all channels on; for other readings, use calibrate")
    problem = problem.at(problem.reference)
    ports, random = problem.array.elements, np.random.default_rng(0)
    order = 1 << (ports - 1).bit_length()
    cycle, row = np.divmod(np.arange(SWEEPS * ports), order)
    signs = hadamard(order)[row][:, random.permutation(order)[:ports]] * random.choice([-1, 1], (len(row), 1))
    turns = random.random(ports) + np.arange(SWEEPS)[:, None] / (2 * SWEEPS)
    states = problem.drive_limit * random.uniform(WEAKEST, 1, turns.shape) * np.exp(2j * np.pi * turns)
    currents = signs * states[cycle]
    horn, angle = unit_vectors(*np.radians(chamber.antenna_deg or (0.0, 0.0))[:, None]), None
    if patterns := problem.array.patterns:
        heard = patterns.linear_part(np.repeat(horn, len(HORN_ANGLES_DEG), axis=0), HORN_ANGLES_DEG)
        angle = HORN_ANGLES_DEG[[np.abs(heard).min(axis=1).argmax()]]
    plan = Plan(
        np.tile([0.0, 0.0, 1.0], (len(currents), 1)),
        as_sent(problem, currents),
        horn,
        polarisations_deg=angle,
    )
    if not problem.design.envelope:
        return plan
    first, *others = (
        replace(
            plan,
            currents=as_sent(problem.at(problem.point(hertz)), currents),
            frequency_hz=hertz,
            temperature_c=problem.reference.temperature_c,
        )
        for hertz in planned_frequencies(problem.design)
    )
    return replace(first, others=tuple(others))


def before_horn(problem: Problem, plant: Plant, plan: Plan, chamber: Chamber) -> Measurements:
    """Carry out a horn's plan on a simulated unit, in a room where a wall echoes."""
    noise, fields = generator(plant.seed, Stream.NOISE, Stage.HORN), []
    snr_db = SNR_DB if chamber.snr_db is None else chamber.snr_db
    for part in plan.parts:
        here = problem.at(problem.point(part.frequency_hz))
        geometry, unit = np.nan_to_num(chamber.geometry(here.array, here.condition)), plant.at(here.condition)
        wall = replace(part, probes=unit_vectors(*np.radians(WALL_DEG)[:, None]))
        direct, echo = (probe_steering(here.array, each, geometry) for each in (part, wall))
        echo *= 10 ** (ECHO_DB / 20) * np.linalg.norm(direct) / max(np.linalg.norm(echo), 1e-9)
        paths = direct + echo * np.exp(-2j * np.pi * here.condition.frequency_hz * ECHO_DELAY_S)
        read = unit.radiate(part.currents) @ paths.T * unit.sensors.scale
        deviation = np.sqrt(np.mean(np.abs(read) ** 2) * 10 ** (-snr_db / 10) / 2)
        fields.append(read + noise.normal(0, deviation, (*read.shape, 2)) @ [1, 1j])
    return replace(plan.measured(*fields), origin="simulated")
