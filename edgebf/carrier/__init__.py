"""The signal that the amplifiers carry: a modulation or a recording, as one period of a waveform."""

from edgebf.carrier.load import load_carrier
from edgebf.carrier.waveform import Carrier

__all__ = ["Carrier", "load_carrier"]
