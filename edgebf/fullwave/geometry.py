"""The array that is solved: a grid of parallel dipoles over a reflector."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.constants import LIGHT_KM_S
from edgebf.base.errors import InputError
from edgebf.base.ranges import check_count, check_range

LIGHT_MM_GHZ = LIGHT_KM_S / 1000
FREQUENCIES_GHZ = (1e-3, 1e3)
MAX_ELEMENTS = 576
MAX_UNKNOWNS = 5000


@dataclass(frozen=True)
class DipoleGrid:
    """Dipoles along y, in equal rows along x, above a reflector at z = 0. Ports are numbered row by row.

    `elements`, `rows`: how many dipoles there are in all, and in how many rows.
    `reflector_mm`: the reflector's width along y, or None for an infinite ground. A finite one is a mesh of
    wires, with `cells_per_wavelength` cells, that reaches one spacing beyond each end of the rows.
    `frequency_ghz`: where it is solved. The sizes do not follow it, but see `scaled`.
    `spacing_mm`: between neighbours in a row, and between rows.
    `length_mm`, `height_mm`, `radius_mm`: of each dipole. A strip's radius is a quarter of its width.
    `source_ohm`: the resistance in series with each port's voltage.
    `segments`: how many each dipole is divided into, which must be odd.

    >>> DipoleGrid(elements=16, rows=4, reflector_mm=None).positions_wavelengths.shape
    (16, 3)
    """

    elements: int = 16
    reflector_mm: float | None = 75.0
    frequency_ghz: float = 3.5
    spacing_mm: float = 42.9
    length_mm: float = 39.5
    height_mm: float = 12.9
    radius_mm: float = 0.5
    source_ohm: float = 0.0
    segments: int = 21
    cells_per_wavelength: int = 8
    rows: int = 1

    def __post_init__(self) -> None:
        check_count("elements", self.elements, 1, MAX_ELEMENTS)
        check_count("rows", self.rows, 1, self.elements)
        if self.elements % self.rows:
            raise InputError(f"rows: {self.elements} elements do not make {self.rows} equal rows")
        check_range("frequency_ghz", self.frequency_ghz, *FREQUENCIES_GHZ)
        check_range("source_ohm", self.source_ohm, 0, 1e6)
        check_count("segments", self.segments, 7, 101)
        check_count("cells_per_wavelength", self.cells_per_wavelength, 6, 32)
        if self.segments % 2 == 0:
            raise InputError(f"segments: {self.segments} is even; the feed needs a middle segment")
        self._check_wavelengths("length_mm", 0.1, 1.5)
        self._check_wavelengths("spacing_mm", 0.05, 2)
        self._check_wavelengths("height_mm", 0.02, 2)
        self._check_wavelengths("radius_mm", 1e-6, 0.02)
        thickest = min(self.length_mm / 20, self.spacing_mm / 6, self.height_mm / 3)
        check_range("radius_mm", self.radius_mm, 0, thickest, "thin beside the length, spacing and height")
        if self.rows > 1:
            longest = self.spacing_mm - 3 * self.radius_mm
            check_range("length_mm", self.length_mm, 0, longest, "dipoles in line need a gap of three radii")
        if self.reflector_mm is not None:
            span = (self.rows - 1) * self.spacing_mm / self.wavelength_mm
            self._check_wavelengths("reflector_mm", span + 0.1, span + 10)
        # Symmetry leaves a quarter of the model in each block. A node of the reflector has three unknowns.
        unknowns = (self.ports * self.segments + 3 * self.planes * len(self.wires_y_mm)) // 4
        if unknowns > MAX_UNKNOWNS:
            raise InputError(
                f"elements: the model needs about {unknowns} unknowns, over the limit of {MAX_UNKNOWNS}; "
                "use fewer elements or segments, or a narrower or an infinite reflector"
            )

    @classmethod
    def scaled(cls, frequency_ghz: float, **settings: Any) -> Self:
        """The default array, the same in wavelengths at another frequency. `settings` override it."""
        check_range("frequency_ghz", frequency_ghz, *FREQUENCIES_GHZ)
        usual = asdict(DipoleGrid())
        ratio = usual["frequency_ghz"] / frequency_ghz
        sizes = {name: size * ratio for name, size in usual.items() if name.endswith("_mm")}
        return cls(frequency_ghz=frequency_ghz, **(sizes | settings))

    def _check_wavelengths(self, name: str, low: float, high: float) -> None:
        why = f"{low:g} to {high:g} wavelengths at {self.frequency_ghz:g} GHz"
        check_range(name, getattr(self, name), low * self.wavelength_mm, high * self.wavelength_mm, why)

    @property
    def wavelength_mm(self) -> float:
        return LIGHT_MM_GHZ / self.frequency_ghz

    @property
    def heights_mm(self) -> dict[str, float]:
        """Of an element's dipoles, by their axes, in the order of their ports."""
        return {"y": self.height_mm}

    @property
    def ports(self) -> int:
        """One for each dipole."""
        return self.elements * len(self.heights_mm)

    @property
    def columns(self) -> int:
        """The dipoles in each row."""
        return self.elements // self.rows

    @property
    def rows_mm(self) -> Reals:
        """The y of each row's centres."""
        return (np.arange(self.rows, dtype=np.float64) - (self.rows - 1) / 2) * self.spacing_mm

    @property
    def _cell_mm(self) -> float:
        """A mesh looks solid to a dipole only if its cells are no wider than the dipole is high."""
        return min(self.wavelength_mm / self.cells_per_wavelength, *self.heights_mm.values())

    @property
    def cells_per_spacing(self) -> int:
        """A whole number, so that the model repeats along x."""
        return 1 if self.reflector_mm is None else math.ceil(self.spacing_mm / self._cell_mm - 0.1)

    @property
    def pitch_mm(self) -> float:
        """The distance between the planes of constant x that hold every node."""
        return self.spacing_mm / self.cells_per_spacing

    @property
    def planes(self) -> int:
        return (self.columns + 1) * self.cells_per_spacing + 1

    @property
    def planes_mm(self) -> Reals:
        return (np.arange(self.planes, dtype=np.float64) - (self.planes - 1) / 2) * self.pitch_mm

    @property
    def dipole_planes(self) -> range:
        return range(self.cells_per_spacing, self.planes - 1, self.cells_per_spacing)

    @property
    def wires_y_mm(self) -> Reals:
        """The y of the reflector's wires that run along x. Empty over an infinite ground."""
        if self.reflector_mm is None:
            return np.empty(0)
        cells = max(2, round(self.reflector_mm / min(self._cell_mm, self.spacing_mm)))
        return (np.arange(cells + 1, dtype=np.float64) / cells - 0.5) * self.reflector_mm

    @property
    def reflector_radius_mm(self) -> float:
        """The equal-area rule: a wire's circumference is the width of the strip that it replaces."""
        return self.pitch_mm / (2 * math.pi)

    @property
    def wire_radii_mm(self) -> Reals:
        """The radius of each wire along x. Those at the edges replace half a strip."""
        radii = np.full(len(self.wires_y_mm), self.reflector_radius_mm)
        radii[[0, -1]] /= 2
        return radii

    @property
    def positions_wavelengths(self) -> Reals:
        """The dipoles' centres, (P, 3), with the origin at their middle."""
        x, y = np.meshgrid(self.planes_mm[self.dipole_planes], self.rows_mm)
        return np.column_stack([x.ravel(), y.ravel(), np.zeros(self.elements)]) / self.wavelength_mm


@dataclass(frozen=True)
class CrossedGrid(DipoleGrid):
    """Each element has a dipole along x too, at `x_height_mm`. Its port comes before that along y."""

    x_height_mm: float = 10.4

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_wavelengths("x_height_mm", max(0.02, 3 * self.radius_mm / self.wavelength_mm), 2)
        longest = self.spacing_mm - 3 * self.radius_mm
        check_range("length_mm", self.length_mm, 0, longest, "dipoles in line need a gap of three radii")
        if abs(self.x_height_mm - self.height_mm) < 3 * self.radius_mm:
            raise InputError("height_mm: crossed dipoles must lie three radii or more apart in height")

    @property
    def heights_mm(self) -> dict[str, float]:
        return {"x": self.x_height_mm, "y": self.height_mm}
