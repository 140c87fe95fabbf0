"""Each element's own error in each of its chip's states, which the controller is never told."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.kernels.compiler.jit import jit
from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.plant.draws import Stream, generator
from edgebf.scenario.impairments import ImpairmentsSpec

# A draw for each of 4,096 elements and 8,192 states would fill 256 MiB, so the pairs share this many.
DRAWS = 1 << 16
_FINER = 4  # a measured chip's states lie anywhere, so they are told apart on a grid finer than its steps


class StateErrors(NamedTuple):
    """What compiled code reads. The default is a chip with no such errors."""

    factors: NDArray[np.complex64] = np.zeros(0, np.complex64)  # (DRAWS,)
    polar: bool = False
    full_scale: float = 1.0
    first_steps: float = 1.0  # in a turn of phase, or in the full scale of I
    second_steps: float = 1.0  # in a neper of attenuation, or in the full scale of Q


def draw_state_errors(
    faults: ImpairmentsSpec, chip: WeightHardware | None, full_scale: float, seed: int
) -> StateErrors:
    """One plant's errors, for a chip whose strongest state gives a current of `full_scale`."""
    if not (chip and (faults.state_gain_db or faults.state_phase_deg)):
        return StateErrors()
    gains, phases = generator(seed, Stream.CHIP_STATES).standard_normal((2, DRAWS))
    factors = 10 ** (faults.state_gain_db * gains / 20) * np.exp(
        1j * np.radians(faults.state_phase_deg) * phases
    )
    if chip.kind == "iq":
        first = second = float((1 << chip.iq_bits - 1) - 1)
    else:
        finer = 1 if chip.states is None else _FINER
        first, second = finer * chip.phases, finer * 20 / math.log(10) / chip.attenuator_step_db
    return StateErrors(factors.astype(np.complex64), chip.kind != "iq", full_scale, float(first), second)


@jit(_nrt=False, no_cfunc_wrapper=True)
def state_error(errors: StateErrors, element: int, current: complex) -> complex:
    """The factor on a commanded current, which shows the state that the element's chip is in."""
    factors, polar, full_scale, first_steps, second_steps = errors
    x, y = current.real / full_scale, current.imag / full_scale
    if not 0 < x * x + y * y < 1e6:  # nothing to scale, or not a number
        return 1 + 0j
    if polar:
        x, y = math.atan2(y, x) / (2 * math.pi), math.log(x * x + y * y) / 2
    first, second = round(x * first_steps), round(y * second_steps)
    if polar:
        first %= int(first_steps)
    # Multiplying by large odd numbers and folding the high bits down spreads neighbours over the draws.
    key = ((element << 20) + first << 20) + second
    key = (key ^ key >> 29) * 0x2545F4914F6CDD1D
    key = (key ^ key >> 32) * 0x5851F42D4C957F2D
    return complex(factors[key >> 40 & DRAWS - 1])
