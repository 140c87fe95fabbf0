"""The array that a surrogate stands for."""

from dataclasses import dataclass
from typing import ClassVar

from edgebf.base.ranges import check_count
from edgebf.fullwave.geometry import DipoleGrid

MAX_ELEMENTS = 256


@dataclass(frozen=True)
class DipoleArray(DipoleGrid):
    """One row of dipoles over a reflector, as a model file stores it. The defaults are the paper's."""

    rows: ClassVar[int] = 1  # type: ignore[misc]  # fixed, so not a field

    def __post_init__(self) -> None:
        check_count("elements", self.elements, 1, MAX_ELEMENTS)
        super().__post_init__()
