"""Print the CPU time and peak memory of a scenario's solved grid: all ports, coupling and pattern tables.

Arguments are sides, each with an optional reflector width in wavelengths: `8 16 8:4.5`.
"""

import resource
import sys
import time

from edgebf.antenna.full_wave import sample_patterns
from edgebf.fullwave.coupled import coupled_array
from edgebf.fullwave.geometry import DipoleGrid

WAVELENGTH_MM = DipoleGrid().wavelength_mm

sample_patterns(coupled_array(DipoleGrid(4, None, rows=2)))  # compile, or load the compiled code
for case in sys.argv[1:] or ["8", "8:4.5", "16", "24", "16:8.5"]:
    side, _, width = case.partition(":")
    grid = DipoleGrid(
        int(side) ** 2, float(width) * WAVELENGTH_MM if width else None, rows=int(side), source_ohm=50
    )
    start = time.process_time()
    solved = coupled_array(grid)
    middle = time.process_time()
    sample_patterns(solved)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{side}x{side}, reflector {width or 'infinite'}: solve {middle - start:.2f} s, "
        f"patterns {time.process_time() - middle:.2f} s, process's peak so far {peak_mib:.0f} MiB",
        flush=True,
    )
