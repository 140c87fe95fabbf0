"""The array that a surrogate stands for."""

from dataclasses import dataclass
from typing import ClassVar

from edgebf.base.ranges import check_count
from edgebf.fullwave.geometry import DipoleGrid

MAX_ELEMENTS = 256


@dataclass(frozen=True)
class DipoleArray(DipoleGrid):
    """One row of dipoles over a reflector, as a surrogate learns it. The defaults are the paper's array.

    `elements` is how many dipoles, `spacing_mm` apart, each of `length_mm`, `radius_mm` and `segments`, and
    `height_mm` above a reflector that is `reflector_mm` wide (None: infinite) with `cells_per_wavelength` in
    its mesh. They are solved at `frequency_ghz`, behind sources of `source_ohm`. `DipoleGrid` says more.

    There may be 1 to 256 elements, and 5,000 unknowns, which is about 168 elements over the default
    reflector. In wavelengths, the reflector may be 0.1 to 10 wide, the spacing 0.05 to 2, the length 0.1 to
    1.5, the height 0.02 to 2 and the radius up to 0.02. `segments` is odd, from 7 to 101, and
    `cells_per_wavelength` from 6 to 32.

    >>> from edgebf import solve_excitation
    >>> round(solve_excitation(DipoleArray(4, reflector_mm=None), phase_deg=0, sigma=2).point.beam_deg)
    90
    """

    rows: ClassVar[int] = 1  # type: ignore[misc]  # fixed, so not a field

    def __post_init__(self) -> None:
        check_count("elements", self.elements, 1, MAX_ELEMENTS)
        super().__post_init__()
