"""A scenario's line of dipoles, with its element patterns and coupling from the full-wave solver."""

from functools import lru_cache

import numpy as np

from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.sampled import SampledElement
from edgebf.base.errors import InputError
from edgebf.scenario import Scenario
from edgebf.surrogate.coupled import CoupledArray, coupled_array
from edgebf.surrogate.geometry import LIGHT_MM_GHZ, DipoleArray

_STEP_DEG = 2


def solve(scenario: Scenario) -> CoupledArray:
    """The solution for `array.full_wave`. Its patterns leave out the coupling, which the plant adds."""
    spec, frequency_ghz = scenario.array, scenario.frequency_hz / 1e9
    assert spec.full_wave is not None
    sizes = spec.full_wave.model_dump(exclude_none=True)
    if sizes.get("reflector_mm") == "infinite":
        sizes["reflector_mm"] = None
    spacing_mm = spec.spacing_wavelengths * LIGHT_MM_GHZ / frequency_ghz
    try:
        return coupled_array(
            DipoleArray.scaled(frequency_ghz, elements=spec.elements, spacing_mm=spacing_mm, **sizes)
        )
    except InputError as error:
        raise InputError(f"{scenario.source}: array.full_wave: {error}") from None


@lru_cache(maxsize=1)
def sample_patterns(solved: CoupledArray) -> SampledElement:
    """The solver's patterns as a table, which is far quicker to read than they are to compute."""
    theta, phi = (np.radians(np.arange(0, end + 1, _STEP_DEG)) for end in (180, 360))
    field = np.array([solved.element_field(ring) for ring in unit_vectors(theta[:, None], phi)])
    return SampledElement(theta, phi, field / np.abs(field).max())
