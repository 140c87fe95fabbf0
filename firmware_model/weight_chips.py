"""Weight hardware as the kernels see it, and how much error its steps leave."""

import math

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.firmware_model.design import WeightHardware
from edgebf.kernels.tracking.sizes import Chip

# The data sheet gives 31 dB in steps of at most 0.5 dB. The maker's Linux driver lists 128 phase
# states, 2.8125 degrees apart, so the phase code is the row of that table.
ADAR1000 = Chip(phase_bits=7, attenuator_bits=6, attenuator_step_db=0.5)


def chip_for(hardware: WeightHardware | None) -> Chip | None:
    """The quantiser that the hardware stands for; None for ideal weights."""
    if hardware is None:
        return None
    return {
        "adar1000": ADAR1000,
        "iq": Chip(iq_bits=hardware.iq_bits),
        "polar": Chip(hardware.phase_bits, hardware.attenuator_bits, hardware.attenuator_step_db),
    }[hardware.kind]


def chip_error_power(chip: Chip | None, amplitudes: Reals, full_scale: float) -> float:
    """The squared rounding error, summed over the elements. Feedback cannot remove it, so it is noise."""
    if chip is None:
        return 0.0
    if chip.iq_bits:
        return len(amplitudes) * (full_scale / ((1 << chip.iq_bits - 1) - 1)) ** 2 / 6
    radians, nepers = 2 * math.pi / 2**chip.phase_bits, chip.attenuator_step_db * math.log(10) / 20
    return float(np.sum(amplitudes**2) * (radians**2 + nepers**2) / 12)
