"""The CMM-RBF paper's tables and figures, beside a better learner."""

from edgebf.paper.plots import write_reproduction
from edgebf.paper.results import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce", "write_reproduction"]
