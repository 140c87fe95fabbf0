"""The built-in probes' baseline on real hardware: measured, or written as a plan and read back filled in."""

from pathlib import Path

import numpy as np

from edgebf.antenna.columns import FREQUENCY
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file
from edgebf.base.tables import Column, read_table
from edgebf.calibration.measure.readings import read_beams
from edgebf.calibration.measure.recorded import (
    at_carrier,
    commanded_weights,
    numbering,
    polar,
    reading_columns,
    weight_cells,
    weight_columns,
    weight_headings,
)
from edgebf.calibration.problem import Problem
from edgebf.firmware_model.baseline import solve_baseline
from edgebf.firmware_model.design import Baseline
from edgebf.hardware import Hardware
from edgebf.network_file import other_probes
from edgebf.plant import Plant
from edgebf.plant.probes import BASELINE_CYCLES, record_baseline
from edgebf.scenario import Scenario

_AXES = ("probe_x", "probe_y", "probe_z")


def write_baseline_plan(path: str | Path, scenario: Scenario) -> int:
    """Write a row for each test excitation at each built-in probe, with no reading yet; return how many."""
    problem = _with_probes(scenario)
    currents, positions = problem.slots(problem.slot_current), scenario.feedback.positions_wavelengths
    axes = [f"{axis}_wavelengths" for axis in _AXES] if positions else []
    with (
        atomic_file(Path(path), kind="a baseline plan") as scratch,
        open(scratch, "w", encoding="utf-8") as file,
    ):
        print(
            "probe",
            *axes,
            "amplitude_db",
            "phase_deg",
            *weight_headings(currents.shape[1]),
            sep=",",
            file=file,
        )
        for weights in map(weight_cells, currents):
            for probe in range(problem.built_in_probes):
                print(probe, *(positions[probe] if positions else ()), "", "", weights, sep=",", file=file)
    return len(currents) * problem.built_in_probes


def read_baseline(path: str | Path, scenario: Scenario) -> Baseline:
    """Read what each built-in probe read of some test excitations, or of each element alone."""
    problem = _with_probes(scenario)
    elements, probes = problem.array.elements, problem.built_in_probes
    places = [Column(axis, units={"wavelengths": "wavelengths"}, required=False) for axis in _AXES]
    columns = [
        Column("probe", required=probes > 1),
        *places,
        FREQUENCY,
        *reading_columns(True),
        *weight_columns(elements),
    ]
    table = at_carrier(read_table(Path(path), columns), scenario.frequency_hz)
    probe = numbering(table, "probe", probes) if "probe" in table else np.zeros(len(table), np.intp)
    currents, readings, responses = commanded_weights(table, elements), polar(table), []
    for each in range(probes):
        if not (own := probe == each).any():
            raise InputError(
                f"{path}: has no readings of probe {each}; the scenario's count from 0 to {probes - 1}"
            )
        try:
            responses.append(solve_baseline(currents[own], readings[own, None])[0])
        except InputError as error:
            raise InputError(f"{path}: probe {each}: {error}") from None
    stated, positions = scenario.feedback.positions_wavelengths, None
    if all(axis in table for axis in _AXES):
        positions = np.column_stack([table[axis] for axis in _AXES])[np.unique(probe, return_index=True)[1]]
    elif stated:
        positions = np.array(stated, float)
    baseline = Baseline(positions, np.array(responses), problem.slot_current)
    if fault := other_probes(baseline, scenario.feedback, probes):
        raise InputError(f"{path}: {fault}")
    return baseline


def measure_baseline(problem: Problem, hardware: Hardware) -> Baseline:
    """Send cycles of test slots, and solve for each channel's path to each built-in probe."""
    if isinstance(hardware, Plant):
        return record_baseline(hardware, problem.slot_current)
    currents, positions = problem.slots(problem.slot_current), problem.feedback.positions_wavelengths
    cycles = np.array([read_beams(problem, hardware, currents, None) for _ in range(BASELINE_CYCLES)])
    read = np.isfinite(cycles)
    if not read.any(axis=0).all():
        raise InputError("hardware: a built-in probe gave no reading of a test slot, in any cycle")
    responses = solve_baseline(currents, np.mean(cycles, axis=0, where=read))
    return Baseline(np.array(positions, float) if positions else None, responses, problem.slot_current)


def _with_probes(scenario: Scenario) -> Problem:
    if not scenario.feedback.built_in:
        raise InputError(f"{scenario.source}: feedback.kind: a baseline needs probes or line")
    return Problem(scenario)
