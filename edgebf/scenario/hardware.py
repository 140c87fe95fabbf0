"""The scenario's sections on hardware: the array, its amplifiers, their faults and the feedback receiver."""

import reprlib
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from edgebf.scenario.base import FilePath, Section

MAX_ELEMENTS = 4096
MAX_SENSORS = 256
SPACINGS_WAVELENGTHS = (0.05, 20.0)


def _should_be(forms: str) -> WrapValidator:
    """One message for a value that has several forms, in place of one for each form that it fails."""

    def check(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be {forms}; found {reprlib.repr(value)}") from None

    return WrapValidator(check)


Count = Annotated[int, Field(ge=1, le=MAX_ELEMENTS)]
Index = Annotated[int, Field(ge=0, lt=MAX_ELEMENTS)]
ElementName = Annotated[Index | tuple[Index, Index], _should_be("an index or [row, column], from 0")]
Moment = Annotated[
    Annotated[float, Field(ge=0)] | Literal["culmination"], _should_be('seconds from 0, or "culmination"')
]
Width = Annotated[float | Literal["infinite"], _should_be('millimetres, or "infinite"')]
Dbm = Annotated[float, Field(ge=-100, le=100)]


def _refuse(section: Section, keys: tuple[str, ...], reason: str) -> None:
    """Refuse a key that was changed from its default and would have no effect."""
    for key in keys:
        if getattr(section, key) != type(section).model_fields[key].default:
            raise ValueError(f"{key} {reason}")


class FullWaveSpec(Section):
    """Dipoles along y over a reflector, solved by the method of moments. Default sizes follow the carrier."""

    reflector_mm: Width | None = Field(None, description="The reflector's width.")
    length_mm: float | None = None
    height_mm: float | None = None
    radius_mm: float | None = None
    source_ohm: float = Field(50.0, description="The amplifiers' output impedance.")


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
    positions_file: FilePath | None = Field(None, description="CSV of x, y and z, in place of a layout.")
    positions_unit: Literal["mm", "cm", "m", "wavelengths"] | None = Field(
        None, description="The unit of positions_file, if its header gives none."
    )
    element: Literal["isotropic", "dipole", "cosine"] = "isotropic"
    cosine_exponent: float = Field(1.0, ge=0, le=20, description="The field is cos(theta) to this power.")
    element_file: FilePath | None = Field(
        None, description="CSV of theta, phi, magnitude and phase, in place of element."
    )
    element_phase_origin: Literal["element", "array"] = Field(
        "element", description="The point to which the phases of per-element patterns refer."
    )
    full_wave: FullWaveSpec | None = Field(
        None, description="Solve a line of dipoles for its element patterns and coupling."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.positions_file is not None:
            geometry = ("layout", "rows", "columns", "elements", "spacing_wavelengths")
            _refuse(self, geometry, "cannot be given with positions_file")
        elif self.layout in ("line", "circle"):
            _refuse(self, ("rows", "columns"), f"does not apply to a {self.layout}; give elements")
            if self.elements is None:
                raise ValueError(f"a {self.layout} needs elements")
        else:
            _refuse(self, ("elements",), f"does not apply to a {self.layout} layout; give rows and columns")
            if self.rows * self.columns > MAX_ELEMENTS:
                raise ValueError(f"{self.rows} x {self.columns} is past the limit of {MAX_ELEMENTS} elements")
        if self.positions_file is None:
            _refuse(self, ("positions_unit",), "needs positions_file")
        if self.element_file is None:
            _refuse(self, ("element_phase_origin",), "needs element_file")
        else:
            _refuse(self, ("element",), "cannot be given with element_file")
        if self.full_wave is not None:
            _refuse(self, ("element", "element_file"), "cannot be given with full_wave")
            if self.layout != "line":
                raise ValueError('full_wave needs layout "line"')
        if self.element != "cosine":
            _refuse(self, ("cosine_exponent",), 'needs element "cosine"')
        return self


class AmplifierSpec(Section):
    """The power amplifier behind each element."""

    model: Literal["linear", "polynomial", "rapp", "saleh"] | None = Field(
        None, description="Default: rapp if p1db_dbm or smoothness is given, else saleh."
    )
    backoff_db: float = Field(10.0, ge=0, le=60, description="The strongest nominal input below saturation.")
    smoothness: float | None = Field(None, ge=0.3, le=50, description="Rapp's p. Default: 2.")
    p1db_dbm: Dbm | None = Field(None, description="Output power at 1 dB of compression; sets smoothness.")
    psat_dbm: Dbm | None = Field(None, description="Saturated output power of one amplifier.")
    file: FilePath | None = Field(None, description="CSV of measured AM/AM and AM/PM, in place of model.")
    saturation_input_dbm: Dbm | None = Field(
        None, description="The input from which back-off counts in file. Default: found from the curve."
    )
    spread_db: float = Field(0.0, ge=0, le=6, description="Standard deviation of the saturation level.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.file is not None:
            _refuse(self, ("model", "smoothness", "p1db_dbm", "psat_dbm"), "cannot be given with file")
        else:
            _refuse(self, ("saturation_input_dbm",), "needs file")
        if self.model not in (None, "rapp"):
            _refuse(self, ("smoothness", "p1db_dbm"), 'needs model "rapp"')
        if self.p1db_dbm is not None:
            _refuse(self, ("smoothness",), "cannot be given with p1db_dbm, which sets it")
            if self.psat_dbm is None:
                raise ValueError("p1db_dbm needs psat_dbm")
            if not 0.01 <= self.psat_dbm - self.p1db_dbm <= 20:
                raise ValueError("p1db_dbm is an output power, and must be 0.01 to 20 dB below psat_dbm")
        return self


class TemperatureSpec(Section):
    """The panel warms from the start of the pass, and each element's gain and phase follow."""

    rise_c: float = Field(20.0, ge=-200, le=200, description="The final change in temperature.")
    time_constant_s: float = Field(120.0, ge=1e-3)
    gain_db_per_c: float = Field(-0.02, ge=-0.2, le=0.2)
    phase_deg_per_c: float = Field(-0.5, ge=-10, le=10)
    spread: float = Field(
        0.3, ge=0, le=2, description="Standard deviation of both coefficients, relative to their means."
    )


class FailureSpec(Section):
    """An element that stops radiating during the pass."""

    element: ElementName = Field(description="An index or [row, column], from 0.")
    at_s: Moment = Field("culmination", description='Seconds into the pass, or "culmination".')


class ImpairmentsSpec(Section):
    """What is wrong with the hardware. The beamformer is never told."""

    gain_db: float = Field(0.0, ge=0, le=10, description="Standard deviation of each element's gain.")
    phase_deg: float = Field(0.0, ge=0, le=360, description="Standard deviation of each element's phase.")
    coupling_db: float | None = Field(None, ge=-300, lt=0, description="Coupling at half a wavelength.")
    coupling_file: FilePath | None = Field(None, description="Touchstone file with one port an element.")
    dead_elements: tuple[ElementName, ...] = Field((), description="Each an index or [row, column], from 0.")
    failures: tuple[FailureSpec, ...] = ()
    temperature: TemperatureSpec | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.coupling_file is not None:
            _refuse(self, ("coupling_db",), "cannot be given with coupling_file")
        return self


class DropoutSpec(Section):
    """A stretch of the pass with no feedback."""

    at_s: Moment = Field("culmination", description='Seconds into the pass, or "culmination".')
    duration_s: float = Field(gt=0)


class FeedbackSpec(Section):
    """The receiver that measures what is radiated."""

    sensors: int = Field(10, ge=0, le=MAX_SENSORS, description="Measurements an update; 0 is no feedback.")
    snr_db: float = Field(50.0, ge=-20, le=300, description="The ideal beam's peak over the noise.")
    warmup_epochs: int = Field(300, ge=0, le=1_000_000, description="Updates at the rise direction first.")
    dropouts: tuple[DropoutSpec, ...] = ()
    outlier_fraction: float = Field(0.0, ge=0, le=1, description="Share of measurements that are garbage.")
    gain_db: float = Field(0.0, ge=-20, le=5, description="The receiver's unknown gain at the start.")
    phase_deg: float = Field(0.0, ge=-360, le=360, description="The receiver's unknown phase at the start.")
    gain_drift_db_s: float = Field(0.0, ge=-1, le=1)
    phase_drift_deg_s: float = Field(0.0, ge=-3600, le=3600)
    delay_updates: int = Field(0, ge=0, le=64, description="Updates by which measurements come late.")
    converter_bits: int | None = Field(None, ge=2, le=32, description="Bits of each of I and Q.")
