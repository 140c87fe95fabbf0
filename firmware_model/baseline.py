"""The test slot's excitations on the desk, and the probes' baseline from their readings."""

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.tracking.built_in import cycle_bits, quarter_turn, slot_quarters
from edgebf.kernels.tracking.sizes import CURRENT


def _fill(bits: int, first: Int, rows: Int, elements: Int, out: Pointer) -> None:
    for row in loop(rows):
        for element in loop(elements):
            current = quarter_turn(slot_quarters(first + row, element, bits))
            place = 2 * (row * elements + element)
            out.array(CURRENT, 1)[place], out.array(CURRENT, 1)[place + 1] = current.re, current.im


def slot_excitations(elements: int, current: float, rows: range | None = None) -> Phasors:
    """Some rows (K, P), by default all, of a cycle of test slots at this current, before any chip."""
    bits = cycle_bits(elements)
    rows = range(1 << bits) if rows is None else rows
    out = np.empty((len(rows), elements), complex)
    Kernel(_fill, bits, FORMATS["float64"]).function()(
        rows.start, len(rows), elements, out.ravel().view(float)
    )
    return np.asarray(current * out, complex)


def solve_baseline(currents: Phasors, readings: Phasors) -> Phasors:
    """The responses (R, P) that best explain the probes' readings (K, R) of test currents (K, P)."""
    currents, readings = np.asarray(currents, complex), np.asarray(readings, complex)
    if currents.ndim != 2 or readings.ndim != 2 or len(currents) != len(readings):
        raise InputError(
            f"currents of shape {currents.shape} and readings of shape {readings.shape} do not pair up"
        )
    if not (np.isfinite(currents).all() and np.isfinite(readings).all()):
        raise InputError("the currents and the readings must be finite")
    responses, _, rank, _ = np.linalg.lstsq(currents, readings, rcond=1e-3)
    if rank < currents.shape[1]:
        raise InputError(
            f"these currents tell only {rank} of {currents.shape[1]} channels apart: record more slots"
        )
    return np.asarray(responses.T, complex)
