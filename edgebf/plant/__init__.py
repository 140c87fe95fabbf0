"""The simulated hardware: amplifiers, errors, coupling and the feedback receiver."""

from edgebf.plant.emission import Distortion, Emission
from edgebf.plant.plant import Plant

__all__ = ["Distortion", "Emission", "Plant"]
