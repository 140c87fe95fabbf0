"""The paper's form of CMM-RBF, from Python: one beam, or many at once."""

from edgebf.beamformer.batch import Batch
from edgebf.beamformer.learning import Learning
from edgebf.beamformer.single import Beamformer

__all__ = ["Batch", "Beamformer", "Learning"]
