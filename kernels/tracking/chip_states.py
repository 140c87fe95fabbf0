"""The state of a weight chip that is nearest to one current, and the current that it really gives."""

import math
from functools import cache
from typing import cast

import numpy as np

from edgebf.kernels.compiler.gather import gather
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import divide, estrin, exp2_negative, from_int, log2, phasor
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.kernels.tracking.sizes import CURRENT, GRADIENT, SHARE, STEERING

DB_AN_OCTAVE = 10 * math.log10(2)  # of power
CELL_BITS = 3  # a measured chip's look-up tables have 2**3 cells for each of its codes
_ANGLE_ERROR = 2e-5  # of a turn
_OCTAVES = Signal("", 256.0, long=True)
_CELLS = Signal("cells an octave", 4096.0, long=True)


@cache
def _arctangent(error_turns: float) -> tuple[float, ...]:
    """The shortest polynomial in x^2 that, times x, is within the error of atan(x) in turns, from 0 to 1."""
    x = np.cos(np.linspace(0, np.pi / 2, 200))
    turns = np.arctan(x) / (2 * np.pi)
    for terms in range(2, 12):
        powers = x[:, None] ** np.arange(1, 2 * terms, 2)
        coefficients = np.linalg.lstsq(powers, turns)[0].round(12)
        if np.abs(powers @ coefficients - turns).max() < error_turns:
            break
    return tuple(coefficients.tolist())


def _phase_code(current: Complex, bits: int) -> Int:
    """The nearest of 2**bits phases. The angle is found in the first octant, and the code mirrored back."""
    current, phases = current.fit(GRADIENT), 1 << bits
    re, im = abs(current.re), abs(current.im)
    steep = im > re
    ratio = divide(re.where(steep, im), im.where(steep, re).max(1e-9), SHARE).within(1.01)
    turns = (estrin(ratio * ratio, _arctangent(min(_ANGLE_ERROR, 0.01 / phases))) * ratio).within(0.13)
    turns = (0.25 - turns).where(steep, turns)
    code = (turns * phases).split()[0]
    code = (phases // 2 - code).where(current.re < 0, code)
    return (-code).where(current.im < 0, code) & phases - 1


def _octaves_below(current: Complex, full_scale: Real) -> Real:
    return 2 * log2(full_scale, _OCTAVES) - log2(current.fit(GRADIENT).power(), _OCTAVES)


def _polar(chip: WeightHardware, current: Complex, full_scale: Real) -> tuple[Complex, Int, Int]:
    deepest, octaves_a_step = chip.attenuations - 1, chip.attenuator_step_db / DB_AN_OCTAVE
    attenuation = (_octaves_below(current, full_scale) * (1 / octaves_a_step)).split()[0].max(0).min(deepest)
    phase = _phase_code(current, chip.phase_bits)
    amplitude = full_scale * exp2_negative(from_int(attenuation, deepest) * (octaves_a_step / 2), SHARE)
    turns = from_int(phase, chip.phases) * 0.5**chip.phase_bits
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


def _measured(state: Record, chip: WeightHardware, current: Complex) -> tuple[Complex, Int, Int]:
    """The attenuator turns the phase and the phase shifter has a loss, so each code is looked up twice.

    Over a band, codes are looked up at the nearest frequency, and gains between those on either side.
    """
    nearest = [state.chip_rows[0].max(0).min(chip.frequencies - 1)] if chip.band else []
    octaves = _octaves_below(current, state.drive_limit[()]).clip(0, 64).fit(_OCTAVES)
    loss = (octaves * state.cells_an_octave[tuple(nearest)]).split()[0]
    angle = _phase_code(current, chip.phase_bits + CELL_BITS)

    def phase_beside(attenuation: Int) -> Int:
        left = angle - gather(state.attenuator_turn, attenuation, *nearest)
        code: Int = gather(state.phase_for_angle, left & (chip.phases << CELL_BITS) - 1, *nearest)
        return code

    def gain(table: View, index: Int) -> Complex:
        if not chip.band:
            return cast(Complex, gather(table, index))
        below = state.chip_rows[1].max(0).min(chip.frequencies - 2)
        low, high = (gather(table, index, row) for row in (below, below + 1))
        return cast(Complex, (low + (high - low).fit(CURRENT) * state.chip_share[()]).fit(CURRENT))

    phase = phase_beside(gather(state.attenuator_for_loss, loss, *nearest))
    attenuation = gather(
        state.attenuator_for_loss, loss - gather(state.shifter_loss, phase, *nearest), *nearest
    )
    phase = phase_beside(attenuation)
    if chip.table == "full":
        return gain(state.state_gains, attenuation * chip.phases + phase), phase, attenuation
    return gain(state.attenuator_gains, attenuation) * gain(state.shifter_gains, phase), phase, attenuation


def tune_chip(state: Record, chip: WeightHardware, band: Real) -> None:
    """Store which rows of the tables serve a place in the band, from -1 to 1."""
    along = ((band + 1) * ((chip.frequencies - 1) / 2)).fit(_OCTAVES)
    below = (along - 0.5).split()[0].max(0).min(chip.frequencies - 2)
    state.chip_rows[0], state.chip_rows[1] = along.split()[0], below
    state.chip_share[()] = along - from_int(below, chip.frequencies)


def add_state_tables(layout: Layout, chip: WeightHardware) -> None:
    """Append the tables of a chip whose states were measured. Losses and angles are counted in cells."""
    if chip.table == "none":
        return
    rows = [chip.frequencies] * bool(chip.band)
    layout.add("cells_an_octave", _CELLS, *rows)
    layout.add("attenuator_for_loss", None, *rows, chip.attenuations << CELL_BITS)
    layout.add("phase_for_angle", None, *rows, chip.phases << CELL_BITS)
    layout.add("attenuator_turn", None, *rows, chip.attenuations)
    layout.add("shifter_loss", None, *rows, chip.phases)
    if chip.table == "full":
        layout.add("state_gains", CURRENT, *rows, chip.attenuations * chip.phases, complex=True)
    else:
        layout.add("attenuator_gains", CURRENT, *rows, chip.attenuations, complex=True)
        layout.add("shifter_gains", STEERING, *rows, chip.phases, complex=True)
    if chip.band:
        layout.add("chip_rows", None, 2)  # the nearest, and the one below
        layout.add("chip_share", CURRENT)


def nearest_state(state: Record, chip: WeightHardware, current: Complex) -> tuple[Complex, Int, Int]:
    """What the chip gives, then its codes: phase and attenuation, or I and Q in offset binary."""
    if chip.table != "none":
        given, first, second = _measured(state, chip, current)
    else:
        nearest = _cartesian if chip.kind == "iq" else _polar
        given, first, second = nearest(chip, current, state.drive_limit[()])
    return given.fit(CURRENT), first, second
