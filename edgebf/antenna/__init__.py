"""The array as drawn: geometry, element patterns, tapers and directivity."""

from edgebf.antenna.aperture import Aperture
from edgebf.antenna.array import Array, require_gain
from edgebf.antenna.build import build_aperture, build_array, scenario_taper
from edgebf.antenna.directivity import directivity_dbi, radiated_power
from edgebf.antenna.elements import Cosine, Dipole, Element, Isotropic
from edgebf.antenna.tapers import taper

__all__ = [
    "Aperture",
    "Array",
    "Cosine",
    "Dipole",
    "Element",
    "Isotropic",
    "build_aperture",
    "build_array",
    "directivity_dbi",
    "radiated_power",
    "require_gain",
    "scenario_taper",
    "taper",
]
