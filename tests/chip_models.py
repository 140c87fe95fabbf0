"""Weight chips in plain NumPy, and arrays to drive with them."""

import warnings

import numpy as np
from scipy.signal.windows import chebwin

from edgebf.firmware_model.design import Design

LIMIT = 10 ** (3 / 20)  # the default drive limit


def _switched(bits_db, bits_deg):
    """Each code's gain, where each bit switches a section in."""
    on = np.arange(64)[:, None] >> np.arange(6) & 1
    return 10 ** (on @ bits_db / 20) * np.exp(1j * np.radians(on @ bits_deg))


# A part with 7 dB of loss, whose attenuator turns the phase and whose phase shifter loses unevenly.
_ATTENUATOR = _switched([-0.45, -1.05, -2.0, -3.9, -8.2, -15.7], [0.4, 0.9, 1.5, 3.5, 8, 17])
_SHIFTER = _switched([-0.1, 0.15, -0.2, -0.3, 0.35, -0.6], [5.3, 11.6, 22.0, 45.9, 89.0, 181.5])
UNEVEN = 0.45 * np.exp(2j) * np.outer(_ATTENUATOR, _SHIFTER)
# The same, with a standing wave between the two that fades as the attenuation rises.
RIPPLED = UNEVEN * (1 + 0.03 * np.outer(np.abs(_ATTENUATOR) ** 2, _SHIFTER**2))


def given_by(chip, codes):
    """The currents for codes (..., 2, P), at the default drive limit."""
    first, second = np.moveaxis(codes.astype(int), -2, 0)
    if chip.states is not None:
        return LIMIT * np.array(chip.states)[second, first] / np.abs(chip.states).max()
    if chip.kind == "iq":
        middle = 2 ** (chip.iq_bits - 1)
        return LIMIT * (first - middle + 1j * (second - middle)) / (middle - 1)
    return (
        LIMIT
        * 10 ** (-chip.attenuator_step_db * second / 20)
        * np.exp(2j * np.pi * first / 2**chip.phase_bits)
    )


def grid_design(rows, columns):
    """A half-wavelength grid under a -30 dB Chebyshev taper, with no feedback."""
    y, x = np.indices((rows, columns)).reshape(2, -1) / 2
    with warnings.catch_warnings(action="ignore"):
        taper = np.outer(chebwin(rows, 30), chebwin(columns, 30)).ravel()
    return Design(np.column_stack([x - x.mean(), y - y.mean(), 0 * x]), taper.astype(complex), sensors=0)


def sweep_beams(count):
    """Boresights along a slanted track, and then along the x axis, where whole columns round alike."""
    u = np.tile(np.linspace(-0.75, 0.77, count), 2)
    v = np.append(0.35 * u[:count] + 0.1, np.zeros(count))
    return np.column_stack([u, v, np.sqrt(1 - u**2 - v**2)])
