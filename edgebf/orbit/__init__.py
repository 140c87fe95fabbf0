"""Where the beam must point: element files, design studies, pointing tables and the array's mount."""

from edgebf.orbit.mount import Look
from edgebf.orbit.passes import Pass, find_pass, find_passes, next_passes, require_in_front

__all__ = ["Look", "Pass", "find_pass", "find_passes", "next_passes", "require_in_front"]
