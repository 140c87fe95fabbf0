"""The scenario's section on the array: where its elements are and how each radiates."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from edgebf.kernels.tracking.envelope.ranges import POLARISATIONS
from edgebf.scenario.base import FilePath, Section, refuse_unused
from edgebf.scenario.full_wave import FullWaveSpec
from edgebf.scenario.values import MAX_ELEMENTS, SPACINGS_WAVELENGTHS, Count, Files, Rotations

Polarisation = Literal["rhcp", "lhcp", "x", "y", "slant45", "slant135", "theta", "phi", "total"]


class ArraySpec(Section):
    """Where the elements are and how each radiates."""

    layout: Literal["grid", "triangular", "line", "circle"] = Field(
        "grid",
        description="A grid or triangular array takes rows and columns. A line, which lies along x, or a "
        "circle takes elements.",
    )
    rows: Count = Field(8, description="Rows of a grid or triangular array, along y.")
    columns: Count = Field(8, description="Columns of a grid or triangular array, along x.")
    elements: Count | None = Field(None, description="Elements of a line or circle.")
    spacing_wavelengths: float = Field(
        0.5,
        ge=SPACINGS_WAVELENGTHS[0],
        le=SPACINGS_WAVELENGTHS[1],
        description="Distance between neighbours, at the middle of any band.",
    )
    spacing_mm: float | None = Field(None, gt=0, le=1e6, description="In place of spacing_wavelengths.")
    positions_file: FilePath | None = Field(
        None, description="A table of x, y and z, or HFSS's element list, in place of a layout."
    )
    positions_unit: Literal["mm", "cm", "m", "in", "mil", "wavelengths"] | None = Field(
        None, description="The unit of positions_file, if its header gives none."
    )
    element: Literal["isotropic", "dipole", "cosine"] = Field(
        "isotropic",
        description="The built-in pattern. A dipole is half-wave and along z, and cosine radiates nothing "
        "behind the array.",
    )
    cosine_exponent: float = Field(1.0, ge=0, le=20, description="The field is cos(theta) to this power.")
    element_file: Files | None = Field(
        None,
        description="A far field as CSV, or from CST, HFSS, FEKO, GRASP or NEC; or one for each port.",
    )
    ports: Literal[1, 2] = Field(
        1,
        description="Ports of each element. They are numbered element by element, in Touchstone files, "
        "currents and codes. On a built-in element the first radiates x and the second y; full_wave solves "
        "crossed dipoles.",
    )
    rotation_deg: Rotations | None = Field(
        None,
        description="How far each element is turned from x towards y: a list of one angle, or of one for "
        'each element. "sequential" goes round each 2x2 block, or along a line, in steps of 90.',
    )
    polarisation: Polarisation | None = Field(
        None,
        description="The one that is wanted. Default: element_file's strongest at the zenith; or, with "
        "two ports or turned elements, the envelope's first or rhcp.",
    )
    element_phase_origin: Literal["element", "array"] = Field(
        "element", description="The point to which the phases of per-element patterns refer."
    )
    full_wave: FullWaveSpec | None = Field(
        None, description="Solve a line or grid of dipoles for its element patterns and coupling."
    )

    @property
    def polarised(self) -> bool:
        """Whether both parts of the field are kept."""
        return self.ports > 1 or self.rotation_deg is not None

    @property
    def element_files(self) -> tuple[Path, ...]:
        """`element_file`, in any of its forms."""
        return (self.element_file,) if isinstance(self.element_file, Path) else self.element_file or ()

    @model_validator(mode="after")
    def _ports_agree(self) -> Self:
        if self.polarised and self.polarisation not in (None, *POLARISATIONS):
            raise ValueError(f"polarisation: the board can be asked only for {', '.join(POLARISATIONS)}")
        if self.polarised and self.element == "dipole":
            raise ValueError("element: a dipole along z has one port, and turning it changes nothing")
        if not (self.polarised or self.element_file):
            refuse_unused(self, ("polarisation",), "needs element_file, or ports 2")
        if len(self.element_files) > self.ports:
            raise ValueError("element_file: two files are for two ports; set ports to 2")
        if (self.elements or self.rows * self.columns) * self.ports > MAX_ELEMENTS and self.ports > 1:
            raise ValueError(f"ports: the array is past the limit of {MAX_ELEMENTS} ports")
        if solved := self.full_wave:
            refuse_unused(self, ("rotation_deg",), "cannot be given with full_wave")
            if self.ports == 2:
                refuse_unused(solved, ("dipole_axis",), "does not apply to crossed dipoles")
            elif isinstance(solved.height_mm, tuple):
                raise ValueError("full_wave.height_mm: two heights are for crossed dipoles; set ports to 2")
        return self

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
            refuse_unused(self, ("element_phase_origin",), "needs element_file")
        else:
            refuse_unused(self, ("element",), "cannot be given with element_file")
        if self.full_wave is not None:
            refuse_unused(self, ("element", "element_file"), "cannot be given with full_wave")
            if self.layout not in ("line", "grid") or self.positions_file is not None:
                raise ValueError('full_wave needs layout "line" or "grid"')
        if self.element != "cosine":
            refuse_unused(self, ("cosine_exponent",), 'needs element "cosine"')
        return self
