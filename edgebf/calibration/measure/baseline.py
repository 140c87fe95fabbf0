"""The built-in probes' baseline on real hardware: measured, or written as a plan and read back filled in."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from numpy.polynomial import chebyshev

from edgebf.antenna.columns import FREQUENCY, frequencies_hz
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file
from edgebf.base.tables import Column, Table, read_table
from edgebf.calibration.measure.plan import named_codes
from edgebf.calibration.measure.readings import read_beams
from edgebf.calibration.measure.recorded import (
    at_carrier,
    code_cells,
    code_headings,
    commanded_weights,
    numbering,
    polar,
    reading_columns,
    weight_cells,
    weight_columns,
    weight_headings,
)
from edgebf.calibration.measure.sweeps import nearest_frequencies, planned_frequencies
from edgebf.calibration.problem import Problem
from edgebf.firmware_model.baseline import solve_baseline
from edgebf.firmware_model.design import Baseline, Design
from edgebf.hardware import Hardware, muting
from edgebf.network_file import other_probes
from edgebf.plant import Plant
from edgebf.plant.probes import BASELINE_CYCLES, record_baseline
from edgebf.scenario import Scenario

_AXES = ("probe_x", "probe_y", "probe_z")
PLACES = [Column(axis, units={"wavelengths": "wavelengths"}, required=False) for axis in _AXES]


def write_baseline_plan(path: str | Path, scenario: Scenario) -> int:
    """Write a row for each test excitation at each built-in probe, with no reading yet; return how many."""
    problem = _with_probes(scenario)
    currents, positions = problem.slots(problem.slot_current), scenario.feedback.positions_wavelengths
    axes = [f"{axis}_wavelengths" for axis in _AXES] if positions else []
    band = (
        [[f"{hertz:.0f}"] for hertz in planned_frequencies(problem.design)]
        if problem.design.envelope
        else [[]]
    )
    codes = [named_codes(problem.at(problem.point(float(x[0]) if x else None)), currents) for x in band]
    headings = ["probe", *axes, *["frequency_hz"] * len(band[0]), "amplitude_db", "phase_deg"]
    with (
        atomic_file(Path(path), kind="a baseline plan") as scratch,
        open(scratch, "w", encoding="utf-8") as file,
    ):
        elements = currents.shape[1]
        print(
            *headings,
            *weight_headings(elements),
            *code_headings(codes[0] or (), elements),
            sep=",",
            file=file,
        )
        for slot, probe, (hertz, own) in product(
            range(len(currents)), range(problem.built_in_probes), zip(band, codes, strict=True)
        ):
            place, weights = positions[probe] if positions else (), weight_cells(currents[slot])
            print(probe, *place, *hertz, "", "", weights + code_cells(own, slot), sep=",", file=file)
    return len(currents) * problem.built_in_probes * len(band)


def read_baseline(path: str | Path, scenario: Scenario) -> Baseline:
    """Read what each built-in probe read of some test excitations, or of each element alone."""
    problem = _with_probes(scenario)
    elements, probes = problem.array.elements, problem.built_in_probes
    columns = [
        Column("probe", required=probes > 1),
        *PLACES,
        FREQUENCY,
        *reading_columns(True),
        *weight_columns(elements),
    ]
    table, design = read_table(Path(path), columns), problem.design
    hertz = [design.frequency_hz]
    if design.band_terms > 1:
        read_hz = np.unique(frequencies_hz(table)) if FREQUENCY.name in table else np.array(hertz)
        hertz = read_hz[nearest_frequencies(read_hz, design, str(path))].tolist()
    return over_band([_solve(at_carrier(table, each), problem) for each in hertz], hertz, design)


def _solve(table: Table, problem: Problem) -> Baseline:
    elements, probes, path = problem.array.elements, problem.built_in_probes, table.source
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
    stated, positions = problem.feedback.positions_wavelengths, None
    if all(axis in table for axis in _AXES):
        positions = np.column_stack([table[axis] for axis in _AXES])[np.unique(probe, return_index=True)[1]]
    elif stated:
        positions = np.array(stated, float)
    baseline = Baseline(positions, np.array(responses), problem.slot_current)
    if fault := other_probes(baseline, problem.feedback, probes):
        raise InputError(f"{path}: {fault}")
    return baseline


def measure_baseline(problem: Problem, hardware: Hardware) -> Baseline:
    """Send cycles of test slots, and solve for each channel's path to each built-in probe."""
    hertz = planned_frequencies(problem.design)
    with muting(hardware):
        each = [_measure_at(problem.at(problem.point(frequency_hz)), hardware) for frequency_hz in hertz]
    return over_band(each, hertz, problem.design)


def over_band(baselines: Sequence[Baseline], frequencies_hz: Sequence[float], design: Design) -> Baseline:
    """The series through a baseline at each frequency. Each probe's own gain may differ between them."""
    if not design.envelope or len(baselines) == 1:
        return baselines[0]
    order = np.argsort(frequencies_hz)
    responses = np.array([baselines[k].responses for k in order])
    responses /= np.linalg.norm(responses, axis=2, keepdims=True) + 1e-300
    for before, own in pairwise(responses):
        own *= np.exp(-1j * np.angle(np.vecdot(before, own)))[:, None]
    places = design.envelope.band_place(np.array(frequencies_hz)[order])
    series = chebyshev.chebfit(places, responses.reshape(len(order), -1), len(order) - 1)
    return replace(baselines[0], responses=series.reshape(-1, responses.shape[2]), terms=len(order))


def _measure_at(problem: Problem, hardware: Hardware) -> Baseline:
    if isinstance(hardware, Plant):
        return record_baseline(hardware.at(problem.condition), problem.slot_current)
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
