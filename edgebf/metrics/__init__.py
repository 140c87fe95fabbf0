"""How good a radiated beam is: pointing, gain, sidelobes, nulls, masks and pattern error."""

from edgebf.metrics.scorer import Aim, Columns, Scorer, decibels, ratio_db

__all__ = ["Aim", "Columns", "Scorer", "decibels", "ratio_db"]
