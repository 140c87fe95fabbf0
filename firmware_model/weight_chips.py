"""Weight hardware as the kernels see it, and how much error its steps leave."""

import math

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.firmware_model.design import Design
from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.kernels.tracking.sizes import Sizes


def chip_values(design: Design, sizes: Sizes, full_scale: float) -> dict[str, object]:
    """The starting values of the chip's own fields in the state."""
    return {}


def chip_error_power(chip: WeightHardware | None, amplitudes: Reals, full_scale: float) -> float:
    """The squared rounding error, summed over the elements. Feedback cannot remove it, so it is noise."""
    if chip is None:
        return 0.0
    if chip.kind == "iq":
        return len(amplitudes) * (full_scale / ((1 << chip.iq_bits - 1) - 1)) ** 2 / 6
    radians, nepers = 2 * math.pi / 2**chip.phase_bits, chip.attenuator_step_db * math.log(10) / 20
    return float(np.sum(amplitudes**2) * (radians**2 + nepers**2) / 12)
