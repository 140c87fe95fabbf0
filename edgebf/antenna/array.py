"""An array's nominal geometry, and the fields that follow from it."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from edgebf.antenna.elements import Cosine, Dipole, Element, Isotropic
from edgebf.antenna.lattice import Integers, Lattice, find_lattice, find_rows
from edgebf.antenna.port_patterns import ORTHOGONAL, PortPatterns
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError

if TYPE_CHECKING:
    from edgebf.antenna.aperture import Aperture
    from edgebf.fullwave.coupled import CoupledArray

NO_GAIN_DB = -30.0
_BLOCK = 1 << 20  # steering entries held at once
_NAMED: dict[str, Element] = {"isotropic": Isotropic(), "dipole": Dipole(), "cosine": Cosine()}


class Array:
    """Elements at known positions, at one frequency. A flat array lies in x-y and points into z >= 0.

    `positions_wavelengths` is (P, 3), `element` is "isotropic", "dipole", "cosine" or an `Element`, and
    `layout` names the lattice for tapers. Directions are unit vectors, (K, 3).

    With `PortPatterns` as the element, the array has both polarisations. It then has a position for each
    port, and its fields are those of one `polarisation`.

    >>> Array.line(2).steering([[1, 0, 0]]).imag
    array([[-1.,  1.]])
    """

    def __init__(
        self,
        positions_wavelengths: ArrayLike,
        element: Element | PortPatterns | str = "isotropic",
        layout: str = "custom",
        polarisation: str = "rhcp",
    ) -> None:
        try:
            positions = np.asarray(positions_wavelengths).astype(float, order="C", casting="same_kind")
        except (TypeError, ValueError):  # ragged, complex or text
            positions = np.empty(0)
        if positions.shape[1:] != (3,) or not positions.size or not np.isfinite(positions).all():
            raise InputError("an array needs at least one element, each with a finite x, y and z")
        if isinstance(element, str) and element not in _NAMED:
            raise InputError(f"unknown element {element!r}; choose from {', '.join(_NAMED)}")
        self.positions_wavelengths: Reals = positions
        self.patterns: PortPatterns | None = None
        self.polarisation: str | None = None
        self.ports = 1  # of each element
        if isinstance(element, PortPatterns):
            self.patterns, self.polarisation, self.ports = element, polarisation, element.ports
            element = element.part(polarisation)
        self.element = _NAMED[element] if isinstance(element, str) else element
        self._polarised = {self.polarisation: self}
        self.layout = layout
        self.notes: tuple[str, ...] = ()  # how its files were read
        self.solved: CoupledArray | None = None  # the full-wave solution that its patterns come from
        self.aperture: Aperture | None = None  # that it is at one operating point

    @classmethod
    def grid(
        cls, rows: int, columns: int, spacing_wavelengths: float = 0.5, element: Element | str = "isotropic"
    ) -> Self:
        """A centred square lattice. Element `row * columns + column` has x by column and y by row."""
        return cls(spacing_wavelengths * _rows(rows, columns, 1.0, 0.0), element, "grid")

    @classmethod
    def triangular(
        cls, rows: int, columns: int, spacing_wavelengths: float = 0.5, element: Element | str = "isotropic"
    ) -> Self:
        """A centred equilateral lattice: a grid whose odd rows are shifted by half the spacing."""
        return cls(spacing_wavelengths * _rows(rows, columns, np.sqrt(0.75), 0.5), element, "triangular")

    @classmethod
    def line(
        cls, elements: int, spacing_wavelengths: float = 0.5, element: Element | str = "isotropic"
    ) -> Self:
        """A centred line along x."""
        return cls(spacing_wavelengths * _rows(1, elements, 1.0, 0.0), element, "line")

    @classmethod
    def circle(
        cls, elements: int, spacing_wavelengths: float = 0.5, element: Element | str = "isotropic"
    ) -> Self:
        """A ring that starts on the x axis, with a straight-line spacing between neighbours."""
        radius = spacing_wavelengths / (2 * np.sin(np.pi / elements)) if elements > 1 else 0.0
        angles = np.linspace(0, 2 * np.pi, max(elements, 0), endpoint=False)
        return cls(radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]), element, "circle")

    def __repr__(self) -> str:
        return f"<{self.layout} array of {self.elements} {type(self.element).__name__} elements>"

    @property
    def elements(self) -> int:
        """The number of channels, P: the elements times their ports."""
        return len(self.positions_wavelengths)

    @property
    def in_words(self) -> str:
        """Such as "64 elements of two ports, in rhcp"."""
        ports, polarisation = (
            " of two ports" * (self.ports > 1),
            f", in {self.polarisation}" * bool(self.patterns),
        )
        return f"{self.elements // self.ports} elements{ports}{polarisation}"

    def channel_name(self, channel: int) -> str:
        """Its number, and which port of which element it is if they differ."""
        element, port = divmod(channel, self.ports)
        return f"{channel} (port {port} of element {element})" if self.ports > 1 else f"{channel}"

    def polarised(self, polarisation: str | None) -> "Array":
        """The same ports, with their fields in another polarisation, if the array has both."""
        if not (self.patterns and polarisation):
            return self
        if polarisation not in self._polarised:
            other = Array(self.positions_wavelengths, self.patterns, self.layout, polarisation)
            other.notes, other.solved, other.aperture = self.notes, self.solved, self.aperture
            other._polarised = self._polarised
            self._polarised.setdefault(polarisation, other)
        return self._polarised[polarisation]

    @property
    def hands(self) -> list["Array"]:
        """Itself and then, if it has both polarisations, its cross-polar part."""
        return [self, self.polarised(ORTHOGONAL[self.polarisation])] if self.polarisation else [self]

    @cached_property
    def heard_best(self) -> str | None:
        """The polarisation, linear if one will do, in which the weakest port is strongest at the zenith."""
        names = ["x", "y", "slant45", "slant135", "rhcp", "lhcp"] if self.patterns else []
        weakest = {name: np.abs(self.polarised(name).element_field([0, 0, 1])).min() for name in names}
        return next((name for name in names if weakest[name] >= 0.8 * max(weakest.values())), None)

    @cached_property
    def feed(self) -> Phasors:
        """The port currents (P,) that give the polarisation at the zenith, as a designer would round them.

        Crossed dipoles are fed in quadrature, though their patterns differ by a few degrees.
        """
        if not self.patterns:
            return np.ones(self.elements, complex)
        matched = self.element_field([0, 0, 1]).conj().reshape(-1, self.ports)
        sizes = np.abs(matched) / np.maximum(np.abs(matched).max(axis=1, keepdims=True), 1e-12)
        sizes = np.select([sizes > 0.7, sizes < 0.2], [1, 0], sizes)
        quarters = np.angle(matched * matched[0, sizes[0].argmax()].conj()) / (np.pi / 2)
        quarters = np.where(np.abs(quarters - quarters.round()) < 1 / 6, quarters.round(), quarters)
        return np.asarray((sizes * 1j**quarters).round(12).ravel())

    @cached_property
    def lattice(self) -> Lattice | None:
        """The rectangular lattice that holds the elements, if any, with one port at each site."""
        return find_lattice(self.positions_wavelengths) if self.ports == 1 else None

    @cached_property
    def cells(self) -> Integers | None:
        """The index of the element at each (row, column), or None if the elements are not in rows."""
        return None if self.layout == "circle" else find_rows(self.positions_wavelengths[:: self.ports])

    @cached_property
    def axis(self) -> Reals | None:
        """The unit vector along the array if its elements stand in one line."""
        centred = self.positions_wavelengths - self.positions_wavelengths.mean(axis=0)
        _, extents, axes = np.linalg.svd(centred, full_matrices=False)
        if self.elements < 2 or extents[1] > 1e-4 * extents[0]:
            return None
        return np.asarray(axes[0] * np.sign(axes[0, np.abs(axes[0]).argmax()]))

    def element_field(self, directions: ArrayLike) -> Phasors:
        """The element pattern, peak 1: (K, 1) if it is common to all elements, else (K, P)."""
        field = self.element(_as_rows(directions))
        return field[:, self.patterns.kinds] if self.patterns else field

    def steering(self, directions: ArrayLike) -> Phasors:
        """The field (K, P) that a unit current in each element gives in each direction."""
        return self._path_phases(directions) * self.element_field(directions)

    def steer(self, directions: ArrayLike, fed: bool = True) -> Phasors:
        """The currents (K, P) that add in phase in each direction. They include the `feed`, if `fed`."""
        rows = unit_rows(directions)
        phases = self._path_phases(rows)
        if self.patterns:
            return phases.conj() * self.feed if fed else phases.conj()
        field = self.element_field(rows)
        return np.conj(phases * np.exp(1j * np.angle(field)) if field.shape[1] > 1 else phases)

    def pattern(self, currents: ArrayLike, directions: ArrayLike) -> Phasors:
        """The field of currents (P,) or (M, P) in each direction, as (K,) or (M, K)."""
        rows = _as_rows(directions)
        blocks = np.array_split(rows, 1 + len(rows) * self.elements // _BLOCK)
        return np.concatenate([np.asarray(currents) @ self.steering(block).T for block in blocks], axis=-1)

    def _path_phases(self, directions: ArrayLike) -> Phasors:
        return np.asarray(np.exp(2j * np.pi * (_as_rows(directions) @ self.positions_wavelengths.T)))


def require_gain(array: Array, boresights: ArrayLike, source: object = "array") -> None:
    """Refuse boresights (K, 3) at or between which the elements radiate next to nothing."""
    track = _as_rows(boresights)
    # A pass can step over a narrow null, such as a dipole's, so look between the samples too.
    between = np.linspace(0, len(track) - 1, 4096)
    track = np.column_stack([np.interp(between, np.arange(len(track)), part) for part in track.T])
    track /= np.maximum(np.linalg.norm(track, axis=1, keepdims=True), 1e-12)
    field = np.concatenate([np.abs(array.element_field(part)).mean(axis=1) for part in np.split(track, 32)])
    if field.min() < 10 ** (NO_GAIN_DB / 20):
        theta_deg = np.degrees(np.arccos(np.clip(track[field.argmin(), 2], -1, 1)))
        raise InputError(
            f"{source}: array.element: the element has no gain where the beam must point, "
            f"{theta_deg:.1f} deg from the array's z axis (more than {-NO_GAIN_DB:.0f} dB below its peak); "
            "choose another element, mount or pass"
        )


def nearest_neighbours(positions: Reals) -> tuple[Integers, Reals]:
    """For each of two or more positions, the nearest other one and the distance to it."""
    x, y, z = positions.T.copy()
    nearest = np.empty(len(positions), np.int64)
    for index in range(len(positions)):
        squares = (x - x[index]) ** 2 + (y - y[index]) ** 2 + (z - z[index]) ** 2
        squares[index] = np.inf
        nearest[index] = squares.argmin()
    return nearest, np.linalg.norm(positions - positions[nearest], axis=1)


def unit_rows(directions: ArrayLike) -> Reals:
    """Directions as rows (K, 3). A zero vector, which stands for none, is let through."""
    rows = _as_rows(directions)
    squared = np.einsum("ij,ij->i", rows, rows)
    if (wrong := (np.abs(squared - 1) > 0.01) & (squared != 0)).any():
        raise InputError(f"the direction {rows[wrong.argmax()]} is not a unit vector")
    return rows


def _as_rows(directions: ArrayLike) -> Reals:
    return np.asarray(directions, float).reshape(-1, 3)


def _rows(rows: int, columns: int, row_pitch: float, odd_row_shift: float) -> Reals:
    if rows < 1 or columns < 1:
        raise InputError("an array needs at least one element")
    row, column = np.divmod(np.arange(rows * columns), columns)
    positions = np.column_stack([column + odd_row_shift * (row % 2), row_pitch * row, 0 * row])
    return np.asarray(positions - positions.mean(axis=0))
