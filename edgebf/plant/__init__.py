"""The simulated hardware: amplifiers, errors, coupling and the feedback receiver."""

from edgebf.plant.emission import Emission
from edgebf.plant.plant import Plant

__all__ = ["Emission", "Plant"]
