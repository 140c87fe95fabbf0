"""Flying a pass: a controller, a plant and the metrics, from a scenario."""

from edgebf.metrics import Verdict
from edgebf.tracking.beams import Beams
from edgebf.tracking.result import TrackResult
from edgebf.tracking.tracker import track

__all__ = ["Beams", "TrackResult", "Verdict", "track"]
