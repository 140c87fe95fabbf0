"""The array that a scenario describes."""

from typing import TYPE_CHECKING

from edgebf.antenna.array import Array
from edgebf.antenna.elements import Cosine
from edgebf.antenna.tapers import taper
from edgebf.firmware_model.design import Reals

if TYPE_CHECKING:
    from edgebf.scenario import Scenario


def build_array(scenario: "Scenario") -> Array:
    """The scenario's array, with its positions and element patterns read from files where it names them."""
    spec = scenario.array
    element = Cosine(spec.cosine_exponent) if spec.element == "cosine" else spec.element
    if spec.elements is not None:
        along = Array.line if spec.layout == "line" else Array.circle
        return along(spec.elements, spec.spacing_wavelengths, element)
    in_rows = Array.grid if spec.layout == "grid" else Array.triangular
    return in_rows(spec.rows, spec.columns, spec.spacing_wavelengths, element)


def scenario_taper(scenario: "Scenario", array: Array) -> Reals:
    """The taper that a scenario asks for."""
    return taper(array, scenario.taper, scenario.beam.sidelobe_db, scenario.beam.sigma)
