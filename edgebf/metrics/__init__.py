"""How good a radiated beam is: pointing, gain, sidelobes, nulls, masks and pattern error."""

from edgebf.metrics.catalogue import GEOMETRIC, METRICS, Metric
from edgebf.metrics.scorer import Aim, Columns, Scorer, decibels, ratio_db
from edgebf.metrics.verdict import Judge, Verdict
