"""Where the beam must point: element files, design studies, pointing tables, handovers and the mount."""

from edgebf.orbit.flight import Contact, Look, Pass
from edgebf.orbit.passes import find_pass, find_passes, next_passes, require_in_front

__all__ = ["Contact", "Look", "Pass", "find_pass", "find_passes", "next_passes", "require_in_front"]
