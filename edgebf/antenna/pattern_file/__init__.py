"""Element patterns from the files that field solvers and ranges export.

A format's reader gives a `FarField`: rows of directions and the parts of the field. `polarisation` takes the
co-polar part, `grid` lays it out over theta and phi, and `phase_centre` refers its phase to the element.
"""

from edgebf.antenna.pattern_file.read import read_patterns, read_port_patterns

__all__ = ["read_patterns", "read_port_patterns"]
