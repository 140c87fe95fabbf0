"""The RBF Bayesian equalizer, for the receiving end of the link."""

from edgebf.base.recording import Recording, open_recording
from edgebf.equalizer.bayesian import Decisions, Equalizer, Structure, choose_structure
from edgebf.equalizer.ber import ErrorRates, error_rates
from edgebf.equalizer.channel import Channel, States
from edgebf.equalizer.learning import learn_states
from edgebf.equalizer.linear import LinearEqualizer
from edgebf.equalizer.receive import Reception, equalize_recording, learn_recording
from edgebf.equalizer.stored import load_equalizer, save_equalizer
from edgebf.equalizer.training_file import read_training

__all__ = [
    "Channel",
    "Decisions",
    "Equalizer",
    "ErrorRates",
    "LinearEqualizer",
    "Reception",
    "Recording",
    "States",
    "Structure",
    "choose_structure",
    "equalize_recording",
    "error_rates",
    "learn_recording",
    "learn_states",
    "load_equalizer",
    "open_recording",
    "read_training",
    "save_equalizer",
]
