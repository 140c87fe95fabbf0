"""The scenario's section on the array: where its elements are and how each radiates."""

from typing import Literal, Self

from pydantic import Field, model_validator

from edgebf.scenario.base import FilePath, Section, refuse_unused
from edgebf.scenario.full_wave import FullWaveSpec
from edgebf.scenario.values import MAX_ELEMENTS, SPACINGS_WAVELENGTHS, Count

Polarisation = Literal["rhcp", "lhcp", "x", "y", "slant45", "slant135", "theta", "phi", "total"]


class ArraySpec(Section):
    """Where the elements are and how each radiates."""

    layout: Literal["grid", "triangular", "line", "circle"] = "grid"
    rows: Count = Field(8, description="Rows of a grid or triangular array, along y.")
    columns: Count = Field(8, description="Columns of a grid or triangular array, along x.")
    elements: Count | None = Field(None, description="Elements of a line or circle.")
    spacing_wavelengths: float = Field(
        0.5,
        ge=SPACINGS_WAVELENGTHS[0],
        le=SPACINGS_WAVELENGTHS[1],
        description="Distance between neighbours.",
    )
    spacing_mm: float | None = Field(None, gt=0, le=1e6, description="In place of spacing_wavelengths.")
    positions_file: FilePath | None = Field(
        None, description="A table of x, y and z, or HFSS's element list, in place of a layout."
    )
    positions_unit: Literal["mm", "cm", "m", "in", "mil", "wavelengths"] | None = Field(
        None, description="The unit of positions_file, if its header gives none."
    )
    element: Literal["isotropic", "dipole", "cosine"] = "isotropic"
    cosine_exponent: float = Field(1.0, ge=0, le=20, description="The field is cos(theta) to this power.")
    element_file: FilePath | None = Field(
        None, description="A far field as CSV, or from CST, HFSS, FEKO, GRASP or NEC, in place of element."
    )
    polarisation: Polarisation | None = Field(
        None, description="The part of element_file to take. Default: the strongest at the zenith."
    )
    element_phase_origin: Literal["element", "array"] = Field(
        "element", description="The point to which the phases of per-element patterns refer."
    )
    full_wave: FullWaveSpec | None = Field(
        None, description="Solve a line or grid of dipoles for its element patterns and coupling."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.positions_file is not None:
            geometry = ("layout", "rows", "columns", "elements", "spacing_wavelengths", "spacing_mm")
            refuse_unused(self, geometry, "cannot be given with positions_file")
        elif self.layout in ("line", "circle"):
            refuse_unused(self, ("rows", "columns"), f"does not apply to a {self.layout}; give elements")
            if self.elements is None:
                raise ValueError(f"a {self.layout} needs elements")
        else:
            refuse_unused(
                self, ("elements",), f"does not apply to a {self.layout} layout; give rows and columns"
            )
            if self.rows * self.columns > MAX_ELEMENTS:
                raise ValueError(f"{self.rows} x {self.columns} is past the limit of {MAX_ELEMENTS} elements")
        if self.spacing_mm is not None:
            refuse_unused(self, ("spacing_wavelengths",), "cannot be given with spacing_mm")
        if self.positions_file is None:
            refuse_unused(self, ("positions_unit",), "needs positions_file")
        if self.element_file is None:
            refuse_unused(self, ("element_phase_origin", "polarisation"), "needs element_file")
        else:
            refuse_unused(self, ("element",), "cannot be given with element_file")
        if self.full_wave is not None:
            refuse_unused(self, ("element", "element_file"), "cannot be given with full_wave")
            if self.layout not in ("line", "grid") or self.positions_file is not None:
                raise ValueError('full_wave needs layout "line" or "grid"')
        if self.element != "cosine":
            refuse_unused(self, ("cosine_exponent",), 'needs element "cosine"')
        return self
