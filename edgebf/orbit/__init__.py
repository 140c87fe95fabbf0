"""Where the beam must point: element files, design studies, pointing tables, handovers and the mount."""

from edgebf.orbit.flight import Contact, Look, Pass
from edgebf.orbit.passes import (
    find_flights,
    find_pass,
    find_passes,
    next_flights,
    next_passes,
    require_in_front,
)
from edgebf.orbit.table import pass_table, write_pass_table

__all__ = [
    "Contact",
    "Look",
    "Pass",
    "find_flights",
    "find_pass",
    "find_passes",
    "next_flights",
    "next_passes",
    "pass_table",
    "require_in_front",
    "write_pass_table",
]
