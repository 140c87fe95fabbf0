"""The array that a scenario describes. The readers load only when a scenario names a file."""

from typing import TYPE_CHECKING

import numpy as np

from edgebf.antenna.array import Array
from edgebf.antenna.elements import Cosine, Element
from edgebf.antenna.tapers import taper
from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import gathering_notes

if TYPE_CHECKING:
    from edgebf.scenario import Scenario

# Integrating a pattern over the sky takes samples in proportion to the square of the array's width.
MAX_WIDTH_WAVELENGTHS = 256
MAX_LINE_WAVELENGTHS = 2048


def build_array(scenario: "Scenario") -> Array:
    """The scenario's array, centred on the mean of its positions."""
    spec = scenario.array
    with gathering_notes() as notes:
        positions = _positions(scenario)
        element = _element(scenario, positions)
    layout = "custom" if spec.positions_file else spec.layout
    array = Array(positions - positions.mean(axis=0), element, layout)
    array.notes = tuple(notes)
    long_line = array.element.symmetric and array.axis is not None and not np.ptp(positions[:, 2])
    limit = MAX_LINE_WAVELENGTHS if long_line else MAX_WIDTH_WAVELENGTHS
    if (width := np.ptp(positions, axis=0).max()) > limit:
        raise InputError(
            f"{spec.positions_file or scenario.source}: the array is {width:.4g} wavelengths wide, "
            f"past the limit of {limit}"
        )
    return array


def scenario_taper(scenario: "Scenario", array: Array) -> Reals:
    """The taper that a scenario asks for."""
    return taper(array, scenario.beam.taper, scenario.beam.sidelobe_db, scenario.beam.sigma)


def _positions(scenario: "Scenario") -> Reals:
    spec = scenario.array
    if spec.positions_file is not None:
        from edgebf.antenna.position_file import read_positions

        return read_positions(spec.positions_file, scenario.frequency_hz, spec.positions_unit)
    if spec.elements is not None:
        along = Array.line if spec.layout == "line" else Array.circle
        return along(spec.elements, spec.spacing_wavelengths).positions_wavelengths
    in_rows = Array.grid if spec.layout == "grid" else Array.triangular
    return in_rows(spec.rows, spec.columns, spec.spacing_wavelengths).positions_wavelengths


def _element(scenario: "Scenario", positions: Reals) -> Element | str:
    spec = scenario.array
    if spec.element_file is not None:
        from edgebf.antenna.pattern_file import read_patterns

        return read_patterns(
            spec.element_file, positions, scenario.frequency_hz, spec.element_phase_origin, spec.polarisation
        )
    if spec.full_wave is not None:
        from edgebf.antenna.full_wave import sample_patterns, solve

        return sample_patterns(solve(scenario))
    return Cosine(spec.cosine_exponent) if spec.element == "cosine" else spec.element
