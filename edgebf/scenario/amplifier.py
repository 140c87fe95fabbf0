"""The scenario's section on the power amplifiers."""

from typing import Literal, Self

from pydantic import Field, model_validator

from edgebf.scenario.base import FilePath, Section, refuse_unused
from edgebf.scenario.values import Dbm


class AmplifierSpec(Section):
    """The power amplifier behind each element."""

    model: Literal["linear", "polynomial", "rapp", "saleh"] | None = Field(
        None, description="Default: rapp if p1db_dbm or smoothness is given, else saleh."
    )
    backoff_db: float = Field(
        10.0,
        ge=0,
        le=60,
        description="How far the strongest element's nominal input is below full input. With a carrier, its "
        "mean power counts.",
    )
    smoothness: float | None = Field(
        None, ge=0.3, le=50, description="Rapp's p, which selects rapp. Default: 2."
    )
    p1db_dbm: Dbm | None = Field(
        None,
        description="Output power at 1 dB of compression. With psat_dbm, it selects rapp and sets "
        "smoothness.",
    )
    psat_dbm: Dbm | None = Field(
        None,
        description="Saturated output power of one amplifier. EIRP and the link budget need it, or a file.",
    )
    file: FilePath | None = Field(
        None, description="A power sweep as CSV or .s2p, or an I/Q capture of the input, in place of model."
    )
    output_file: FilePath | None = Field(
        None, description="The I/Q capture of the output, aligned with file."
    )
    select: dict[str, float | str] | None = Field(
        None, description="Which of file's sweeps to take: a column's heading, and its value."
    )
    saturation_input_dbm: Dbm | None = Field(
        None, description="The input from which back-off counts in file. Default: found from the curve."
    )
    spread_db: float = Field(
        0.0, ge=0, le=6, description="Standard deviation of the saturation level between amplifiers."
    )

    def __hash__(self) -> int:
        return hash(self.model_dump_json())  # `select` is a dict, which has no hash

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.file is not None:
            refuse_unused(self, ("model", "smoothness", "p1db_dbm"), "cannot be given with file")
        else:
            refuse_unused(self, ("saturation_input_dbm", "output_file", "select"), "needs file")
        if self.output_file is not None:
            refuse_unused(self, ("select",), "cannot be given with output_file")
        if self.model not in (None, "rapp"):
            refuse_unused(self, ("smoothness", "p1db_dbm"), 'needs model "rapp"')
        if self.p1db_dbm is not None:
            refuse_unused(self, ("smoothness",), "cannot be given with p1db_dbm, which sets it")
            if self.psat_dbm is None:
                raise ValueError("p1db_dbm needs psat_dbm")
            if not 0.01 <= self.psat_dbm - self.p1db_dbm <= 20:
                raise ValueError("p1db_dbm is an output power, and must be 0.01 to 20 dB below psat_dbm")
        return self
