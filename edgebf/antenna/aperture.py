"""The antenna as it is built, in metres. The readers load only when it names a file."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from edgebf.antenna.array import Array
from edgebf.antenna.elements import Cosine, Element, Isotropic
from edgebf.antenna.lattice import find_rows
from edgebf.antenna.port_patterns import PortPatterns
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import gathering_notes
from edgebf.firmware_model.condition import Condition
from edgebf.scenario.values import SPACINGS_WAVELENGTHS

if TYPE_CHECKING:
    from edgebf.scenario.array import ArraySpec

# Integrating a pattern over the sky takes samples in proportion to the square of the array's width.
MAX_WIDTH_WAVELENGTHS = 256
MAX_LINE_WAVELENGTHS = 2048


class Aperture:
    """Radiating ports at fixed places, with their fields by direction, frequency and polarisation.

    `spec` is a scenario's `array` section, whose lengths in wavelengths count at `reference_hz`. `source`
    begins its messages. At one operating point it is an `Array`, which is what the layers below work on.

    >>> from edgebf.scenario.array import ArraySpec
    >>> aperture = Aperture(ArraySpec(rows=2, columns=2), reference_hz=3e9)
    >>> aperture.at(Condition(frequency_hz=6e9)).positions_wavelengths[0]
    array([-0.5, -0.5,  0. ])
    """

    def __init__(self, spec: "ArraySpec", reference_hz: float, source: str = "array") -> None:
        self._spec, self._reference, self._source = spec, Condition(reference_hz), source
        if spec.spacing_mm is not None:
            spacing, (least, most) = (
                spec.spacing_mm / 1000 / self._reference.wavelength_m,
                SPACINGS_WAVELENGTHS,
            )
            if not least <= spacing <= most:
                raise InputError(
                    f"{source}: array.spacing_mm: is {spacing:.3g} wavelengths, outside {least:g} to {most:g}"
                )
            self._spec = spec.model_copy(update={"spacing_wavelengths": spacing, "spacing_mm": None})
        self._arrays: dict[tuple[float, str | None], Array] = {}

    @property
    def positions_m(self) -> Reals:
        """Of each port (P, 3), about their mean."""
        centred = self._layout[0] - self._layout[0].mean(axis=0)
        return np.repeat(centred * self._reference.wavelength_m, self._spec.ports, axis=0)

    def field(self, directions: ArrayLike, condition: Condition) -> Phasors:
        """What a unit current in each port gives (K, P) in each direction, in the wanted polarisation."""
        return self.at(condition).steering(directions)

    def at(self, condition: Condition) -> Array:
        """The array at a condition's frequency and polarisation, centred on the mean of its positions."""
        spec, polarisation = self._spec, condition.polarisation or self._spec.polarisation
        key = condition.frequency_hz, None if spec.polarised else polarisation
        if key not in self._arrays:
            self._arrays.setdefault(key, self._build(*key))
        return self._arrays[key].polarised(polarisation)

    def _build(self, frequency_hz: float, polarisation: str | None) -> Array:
        spec, solved = self._spec, None
        positions = self._layout[0] * (frequency_hz / self._reference.frequency_hz)
        element: Element | PortPatterns | str
        element = Cosine(spec.cosine_exponent) if spec.element == "cosine" else spec.element
        with gathering_notes() as notes:
            if spec.element_file is not None:
                from edgebf.antenna.pattern_file import read_patterns, read_port_patterns

                given = positions, frequency_hz, spec.element_phase_origin
                if spec.polarised:
                    element = read_port_patterns(spec.element_files, *given, spec.ports)
                else:
                    element = read_patterns(spec.element_files[0], *given, polarisation)
            elif spec.full_wave is not None:
                from edgebf.antenna.full_wave import sample_both_parts, sample_patterns, solve

                solved = solve(spec, self._reference.frequency_hz, frequency_hz, self._source)
                if spec.polarised:
                    element = PortPatterns.of(sample_both_parts(solved), len(positions), spec.ports)
                else:
                    element = sample_patterns(solved)
            elif spec.polarised:
                scalar = Cosine(spec.cosine_exponent) if spec.element == "cosine" else Isotropic()
                element = PortPatterns.pure(scalar, len(positions), spec.ports)
        if isinstance(element, PortPatterns) and spec.rotation_deg is not None:
            element = element.turned(self._rotations_deg())
        positions = np.repeat(positions - positions.mean(axis=0), spec.ports, axis=0)
        array = Array(positions, element, "custom" if spec.positions_file else spec.layout)
        array.notes, array.solved, array.aperture = (*self._layout[1], *notes), solved, self
        long_line = (
            array.element.symmetric
            and not array.patterns
            and array.axis is not None
            and not np.ptp(positions[:, 2])
        )
        limit = MAX_LINE_WAVELENGTHS if long_line else MAX_WIDTH_WAVELENGTHS
        if (width := np.ptp(positions, axis=0).max()) > limit:
            raise InputError(
                f"{spec.positions_file or self._source}: the array is {width:.4g} wavelengths wide, "
                f"past the limit of {limit}"
            )
        return array

    def _rotations_deg(self) -> Reals:
        """Each element's."""
        given, positions, where = (
            self._spec.rotation_deg,
            self._layout[0],
            f"{self._source}: array.rotation_deg",
        )
        if isinstance(given, tuple):
            if len(given) not in (1, len(positions)):
                raise InputError(
                    f"{where}: has {len(given)} angles, but the array has {len(positions)} elements"
                )
            return np.resize(given, len(positions))
        if (cells := find_rows(positions)) is None:
            raise InputError(f"{where}: sequential needs elements in rows; give an angle for each")
        (rows, columns), angles = np.indices(cells.shape), np.empty(len(positions))
        angles[cells] = 90 * (
            np.array([[0, 1], [3, 2]])[rows % 2, columns % 2] if len(cells) > 1 else columns
        )
        return angles

    @cached_property
    def _layout(self) -> tuple[Reals, list[str]]:
        """The positions as given, in wavelengths at the reference frequency, and how their file was read."""
        spec = self._spec
        if spec.positions_file is not None:
            from edgebf.antenna.position_file import read_positions

            with gathering_notes() as notes:
                hertz, unit = self._reference.frequency_hz, spec.positions_unit
                return read_positions(spec.positions_file, hertz, unit, spec.ports), notes
        if spec.elements is not None:
            along = Array.line if spec.layout == "line" else Array.circle
            return along(spec.elements, spec.spacing_wavelengths).positions_wavelengths, []
        in_rows = Array.grid if spec.layout == "grid" else Array.triangular
        return in_rows(spec.rows, spec.columns, spec.spacing_wavelengths).positions_wavelengths, []
