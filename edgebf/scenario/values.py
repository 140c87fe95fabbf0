"""Limits, and the kinds of value that several sections of a scenario take."""

import reprlib
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from edgebf.scenario.base import FilePath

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
Heights = Annotated[float | tuple[float, float], _should_be("millimetres, or a pair of them")]
Files = Annotated[FilePath | tuple[FilePath, FilePath], _should_be("a file's name, or a pair of them")]
_Angles = Annotated[
    tuple[Annotated[float, Field(ge=-720, le=720)], ...], Field(min_length=1, max_length=MAX_ELEMENTS)
]
Rotations = Annotated[_Angles | Literal["sequential"], _should_be('a list of degrees, or "sequential"')]
