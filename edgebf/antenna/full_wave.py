"""A line or grid of dipoles, with its element patterns and coupling from the full-wave solver."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.sampled import SampledElement
from edgebf.base.errors import InputError
from edgebf.fullwave.coupled import CoupledArray, coupled_array
from edgebf.fullwave.geometry import LIGHT_MM_GHZ, CrossedGrid, DipoleGrid
from edgebf.scenario.array import ArraySpec

_STEP_DEG = 2
_CROSSING_RADII = 5  # between crossed dipoles that are given one height


def solve(spec: ArraySpec, reference_hz: float, frequency_hz: float, source: str) -> CoupledArray:
    """The solution at one frequency. Its patterns leave out the coupling, which the plant adds."""
    assert spec.full_wave is not None
    sizes = spec.full_wave.model_dump(exclude_none=True)
    along_x = sizes.pop("dipole_axis", "y") == "x"
    rows, columns = (spec.rows, spec.columns) if spec.elements is None else (1, spec.elements)
    sizes |= {"elements": rows * columns, "rows": columns if along_x else rows}
    # The default reflector is a strip, which lies under one row only.
    if sizes.get("reflector_mm", "infinite" if sizes["rows"] > 1 else None) == "infinite":
        sizes["reflector_mm"] = None
    spacing_mm = spec.spacing_wavelengths * LIGHT_MM_GHZ / (reference_hz / 1e9)
    if isinstance(sizes.get("height_mm"), tuple):
        sizes["x_height_mm"], sizes["height_mm"] = sizes["height_mm"]
    try:
        if spec.ports == 2 and "x_height_mm" not in sizes:
            usual = DipoleGrid.scaled(reference_hz / 1e9)
            sizes["x_height_mm"] = height_mm = sizes.get("height_mm", usual.height_mm)
            sizes["height_mm"] = height_mm + _CROSSING_RADII * sizes.get("radius_mm", usual.radius_mm)
        kind = CrossedGrid if spec.ports == 2 else DipoleGrid
        grid = kind.scaled(reference_hz / 1e9, spacing_mm=spacing_mm, **sizes)
        return coupled_array(replace(grid, frequency_ghz=frequency_hz / 1e9), along_x)
    except InputError as error:
        raise InputError(f"{source}: array.full_wave: {error}") from None


@lru_cache(maxsize=8)
def sample_patterns(solved: CoupledArray) -> SampledElement:
    """The solver's patterns as a table with a peak of 1, which is far quicker to read than to compute."""
    last_theta = 90 if solved.solution.array.reflector_mm is None else 180
    theta, phi = (np.radians(np.arange(0, end + 1, _STEP_DEG)) for end in (last_theta, 360))
    quadrant = unit_vectors(theta[:, None], phi[: 90 // _STEP_DEG + 1])
    field = solved.element_field(quadrant.reshape(-1, 3)).reshape(*quadrant.shape[:2], -1)
    field /= np.abs(field).max()
    # The array is its own mirror image in x and in y, so the other quadrants are other elements' patterns.
    for mirrored in (solved.cells[:, ::-1], solved.cells[::-1]):
        field = np.concatenate([field, field[:, -2::-1, mirrored.ravel()]], axis=1)
    return SampledElement(theta, phi, np.ascontiguousarray(field))


@lru_cache(maxsize=16)
def sample_both_parts(solved: CoupledArray) -> SampledElement:
    """The same for crossed dipoles, as `PortPatterns` takes it. All have the central elements' patterns.

    With the other ports open, patterns differ by about -33 dB. The coupling, which is exact, holds the rest.
    """
    last_theta = 90 if solved.solution.array.reflector_mm is None else 180
    theta, phi = (
        np.radians(np.arange(0, last_theta + 1, _STEP_DEG)),
        np.radians(np.arange(0, 361, 3 * _STEP_DEG)),
    )
    field = solved.central_fields(unit_vectors(theta.clip(0, 3.14)[:, None], phi).reshape(-1, 3))
    return SampledElement(theta, phi, field.reshape(len(theta), len(phi), -1))
