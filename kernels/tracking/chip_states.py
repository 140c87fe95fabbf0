"""The state of a weight chip that is nearest to one current, and the current that it really gives."""

import math
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np

from edgebf.kernels.compiler import trace as tracing
from edgebf.kernels.compiler.gather import gather
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import (
    constant,
    divide,
    exp2_negative,
    from_int,
    log2,
    phasor,
    polynomial,
    word_ratio,
)
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.tracking.chip import MOST_TABLE_BITS, WeightHardware
from edgebf.kernels.tracking.sizes import CURRENT, GRADIENT, SHARE, STEERING

DB_AN_OCTAVE = 10 * math.log10(2)  # of power
CELL_BITS = 3  # a measured chip's look-up tables have 2**3 cells for each of its codes
_CODE_ERROR = 0.01  # of a step: a current so near the middle of two states may get either
_TANGENT = Signal("", 2.0)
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
    current, phases = current.fit(CURRENT), 1 << bits
    re, im = abs(current.re), abs(current.im)
    steep = im > re
    ratio = word_ratio(re.where(steep, im), im.where(steep, re) + 1e-18, _TANGENT).within(1.01)
    series = [phases * c for c in _arctangent(_CODE_ERROR / phases)]
    steps = (polynomial(ratio * ratio, series) * ratio).within(0.13 * phases)
    code = (phases / 4 - steps).where(steep, steps).split()[0]
    code = (phases // 2 - code).where(current.re < 0, code)
    return (-code).where(current.im < 0, code) & phases - 1


def _octaves_below(current: Complex, full_scale: Real, error: float = 0.0) -> Real:
    """Of power."""
    top, own = (
        (2 * log2(full_scale, _OCTAVES)).fit(_OCTAVES),
        log2(current.fit(CURRENT).power(), _OCTAVES, error),
    )
    return long32.short(top).within(64) - long32.short(own).within(130)


def has_tables(chip: WeightHardware) -> bool:
    """Whether an ideal chip has so few states that a board keeps their gains."""
    few = max(chip.phase_bits, chip.attenuator_bits) <= MOST_TABLE_BITS
    return few and chip.kind != "iq" and chip.table == "none"


def _polar(state: Record, chip: WeightHardware, current: Complex) -> tuple[Complex, Int, Int]:
    deepest, octaves_a_step = chip.attenuations - 1, chip.attenuator_step_db / DB_AN_OCTAVE
    full_scale, trace = state.drive_limit[()], tracing.current()
    octaves = _octaves_below(current, full_scale, _CODE_ERROR * octaves_a_step)
    steps = long32.product(
        octaves, constant(1 / octaves_a_step, Signal.covering("", 1 / octaves_a_step, True))
    )
    attenuation, phase = steps.split()[0].max(0).min(deepest), _phase_code(current, chip.phase_bits)
    # Vectors of floats work the gains out sooner than they load them lane by lane.
    if has_tables(chip) and (trace.format.fixed or phase.lanes == 1 or trace.isa == "helium"):
        turn, amplitude = gather(state.shifter_gains, phase), gather(state.attenuator_gains, attenuation)
    else:
        octaves = from_int(attenuation, deepest) * (octaves_a_step / 2)
        amplitude = full_scale * exp2_negative(octaves, SHARE)
        turn = phasor(from_int(phase, chip.phases) * 0.5**chip.phase_bits, STEERING)
    return turn * amplitude, phase, attenuation


def _cartesian(state: Record, chip: WeightHardware, current: Complex) -> tuple[Complex, Int, Int]:
    middle, full_scale = 1 << chip.iq_bits - 1, state.drive_limit[()]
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
    """Append the tables of a chip's states. Where they were measured, losses and angles count in cells."""
    if has_tables(chip):
        layout.add("attenuator_gains", CURRENT, chip.attenuations)
        layout.add("shifter_gains", replace(STEERING, peak=1.0), chip.phases, complex=True)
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
    nearest = _measured if chip.table != "none" else _cartesian if chip.kind == "iq" else _polar
    given, first, second = nearest(state, chip, current)
    return given.fit(CURRENT), first, second
