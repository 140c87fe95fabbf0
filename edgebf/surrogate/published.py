"""The figures that the paper prints for its 16-element array, beside ours."""

from dataclasses import replace

import numpy as np

from edgebf.surrogate.dataset import PAPER_MAX_SIGMA, Dataset
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.training import Training

EXAMPLE = (45.0, 5.0)  # the phase step and sigma of its figure 17


def beside_paper(training: Training) -> list[tuple[str, float, float]]:
    """Rows of (figure, the paper's, ours). Empty unless the array is the paper's, whatever its reflector."""
    surrogate, grid = training.surrogate, training.grid
    as_printed = replace(surrogate.array, reflector_mm=None) == DipoleArray(reflector_mm=None)
    if not as_printed or surrogate.max_sigma != PAPER_MAX_SIGMA:
        return []
    solved, predicted = Dataset.solved(training.cut, *EXAMPLE), surrogate.predict(*EXAMPLE)
    rows = [
        ("Solver's beam at phase 45, sigma 5 (deg)", 103.71, solved.beam_deg),
        ("Network's beam there (deg)", 103.94, predicted.beam_deg),
        ("Solver's sidelobe there (dBi)", -2.406, solved.sidelobe_dbi),
        ("Network's sidelobe there (dBi)", -2.453, predicted.sidelobe_dbi),
        ("Least beam angle, about (deg)", 30.0, grid.beam_deg.min()),
        ("Greatest beam angle, about (deg)", 150.0, grid.beam_deg.max()),
        ("Least sidelobe (dBi)", -8.0, np.nanmin(grid.sidelobe_dbi)),
        ("Greatest sidelobe (dBi)", 6.0, np.nanmax(grid.sidelobe_dbi)),
    ]
    return [(name, theirs, float(ours)) for name, theirs, ours in rows if np.isfinite(ours)]
