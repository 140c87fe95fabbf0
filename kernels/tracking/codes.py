"""Weight chips: the nearest codes to a current, and the current that they really give."""

import cmath
import math

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import blocks
from edgebf.kernels.formats import Signal
from edgebf.kernels.functions import divide, exp2_negative, from_int, log2, phasor
from edgebf.kernels.lanes import Int
from edgebf.kernels.layout import Layout
from edgebf.kernels.memory import Record
from edgebf.kernels.real import Real
from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.kernels.tracking.sizes import CURRENT, GRADIENT, SHARE, STEERING, Sizes

_OCTAVES = Signal("", 256.0, long=True)
_DB_AN_OCTAVE = 10 * math.log10(2)  # of power


def _turned(current: Complex, turns: float) -> Complex:
    by = cmath.exp(2j * math.pi * turns)
    re, im = current.re * by.real - current.im * by.imag, current.re * by.imag + current.im * by.real
    return Complex(re, im).fit(GRADIENT)


def _phase_code(current: Complex, bits: int) -> Int:
    """The nearest of 2**bits phases, a bit at a time: turn back by each step unless that passes zero."""
    rest = _turned(current.fit(GRADIENT), 0.5 ** (bits + 1))
    taken = rest.im < 0
    rest, code = (-rest).where(taken, rest), taken.to_int()
    for bit in range(2, bits + 1):
        trial = _turned(rest, -(0.5**bit))
        taken = trial.im >= 0
        rest, code = trial.where(taken, rest), 2 * code + taken.to_int()
    return code


def _polar(chip: WeightHardware, current: Complex, full_scale: Real) -> tuple[Complex, Int, Int]:
    deepest, octaves_a_step = (1 << chip.attenuator_bits) - 1, chip.attenuator_step_db / _DB_AN_OCTAVE
    octaves = 2 * log2(full_scale, _OCTAVES) - log2(current.fit(GRADIENT).power(), _OCTAVES)
    attenuation = (octaves * (1 / octaves_a_step)).split()[0].max(0).min(deepest)
    phase = _phase_code(current, chip.phase_bits)
    amplitude = full_scale * exp2_negative(from_int(attenuation, deepest) * (octaves_a_step / 2), SHARE)
    turns = from_int(phase, 1 << chip.phase_bits) * 0.5**chip.phase_bits
    return phasor(turns, STEERING) * amplitude, phase, attenuation


def _cartesian(chip: WeightHardware, current: Complex, full_scale: Real) -> tuple[Complex, Int, Int]:
    middle = 1 << chip.iq_bits - 1
    top = middle - 1
    i, q = (
        (divide(part.fit(GRADIENT), full_scale, SHARE) * top).split()[0].max(-top).min(top)
        for part in (current.re, current.im)
    )
    step = full_scale * (1 / top)
    return Complex(from_int(i, top) * step, from_int(q, top) * step), i + middle, q + middle


def add_chip_fields(layout: Layout, sizes: Sizes) -> None:
    """Append what the chip's kernels keep in the state."""
    if sizes.chip:
        layout.add("codes", None, 2, sizes.elements)


def choose_codes(state: Record, sizes: Sizes, chip: WeightHardware) -> None:
    """Store the codes for the stored currents, and replace those with what the chip really gives.

    The codes are phase and attenuation, or I and Q in offset binary.
    """
    nearest = _cartesian if chip.kind == "iq" else _polar
    for block in blocks(sizes.elements):
        given, state.codes[0, block], state.codes[1, block] = nearest(
            chip, state.currents[block], state.drive_limit[()]
        )
        state.currents[block] = block.trim(given.fit(CURRENT))
