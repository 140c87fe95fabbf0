"""A weight chip's tables for the kernels, its nearest states for the desk, and the error of its steps."""

import math
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.ranges import check_count, check_range
from edgebf.firmware_model.chip_diffusion import diffusion_values, sidelobe_modes
from edgebf.firmware_model.chip_wiring import wiring_values
from edgebf.firmware_model.design import Design
from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout, allocate
from edgebf.kernels.compiler.memory import Pointer, Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.tracking.chip import MOST_TABLE_BITS, WeightHardware
from edgebf.kernels.tracking.chip_states import CELL_BITS, DB_AN_OCTAVE, add_state_tables, nearest_state
from edgebf.kernels.tracking.sizes import CURRENT, SHARE, Sizes

# Past these errors of nearest codes, the weak elements cannot cancel the strong ones' error in the sidelobes,
# or in the nulls, and would only add to it.
COARSEST_DB, COARSEST_FOR_NULLS_DB = -11.0, -16.0
CODE_NAMES = {"polar": ("phase", "attenuator"), "iq": ("i", "q"), "adar1000": ("phase", "attenuator")}
_SLIGHT = 1e-3  # a share of the beam's power, about that of a 6-bit chip's steps
_LEAST_RANGE_DB = 3.0  # that the attenuator's look-up table spans


def check_chip(chip: WeightHardware) -> None:
    """Refuse a chip that the kernels cannot drive."""
    if chip.kind not in ("polar", "iq", "adar1000"):
        raise InputError(f"weights.kind: {chip.kind!r} is not polar, iq or adar1000")
    if chip.rounding not in ("together", "nearest"):
        raise InputError(f"weights.rounding: {chip.rounding!r} is not together or nearest")
    measured = chip.states is not None
    check_count("weights.phase_bits", chip.phase_bits, 1, MOST_TABLE_BITS if measured else 15)
    check_count("weights.attenuator_bits", chip.attenuator_bits, 0, MOST_TABLE_BITS if measured else 10)
    check_count("weights.iq_bits", chip.iq_bits, 2, 16)
    check_range("weights.attenuator_step_db", chip.attenuator_step_db, 0.01, 6)
    if measured:
        states, shape = np.array(chip.states), (chip.attenuations, chip.phases)
        fits = states.size > 0 and (np.array(states.shape) <= shape).all()
        if chip.kind == "iq" or not (fits and np.isfinite(states).all() and states.all()):
            raise InputError(
                f"weights.states: needs a polar chip and at most {shape[0]} x {shape[1]} gains, "
                "finite and not zero"
            )


def _state_tables(chip: WeightHardware, full_scale: float) -> dict[str, object]:
    """What `chip_states.add_state_tables` lays out. The strongest state is the full scale.

    Where there are fewer states than codes, the look-up tables lead only to the states that there are.
    """
    if chip.states is None:
        return {
            "attenuator_gains": full_scale
            * 10 ** (-chip.attenuator_step_db * np.arange(chip.attenuations) / 20),
            "shifter_gains": np.exp(2j * np.pi * np.arange(chip.phases) / chip.phases),
        }
    if chip.band:
        rows = [_state_tables(replace(chip, states=states, band=()), full_scale) for _, states in chip.band]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}
    states = np.array(chip.states)
    states /= np.abs(states).max()
    spare = [
        (0, codes - used) for codes, used in zip((chip.attenuations, chip.phases), states.shape, strict=True)
    ]
    # The attenuator times the phase shifter that fits the states best. Codes are looked up in that.
    shifter = np.linalg.svd(states, full_matrices=False)[2][0]
    shifter *= np.exp(1j * np.angle(states[0] @ shifter.conj())) * math.sqrt(len(shifter))
    attenuator = states @ shifter.conj() / len(shifter)
    attenuator_db, shifter_db = (-20 * np.log10(np.abs(part)) for part in (attenuator, shifter))
    losses, angles = (np.arange(codes << CELL_BITS) for codes in (chip.attenuations, chip.phases))
    cell_db = max(attenuator_db.max(), _LEAST_RANGE_DB) / losses[-1]
    turns = np.exp(2j * np.pi * angles / len(angles))
    return {
        "cells_an_octave": DB_AN_OCTAVE / cell_db,
        "attenuator_for_loss": np.abs(losses[:, None] * cell_db - attenuator_db).argmin(axis=1),
        "phase_for_angle": np.abs(np.angle(turns[:, None] * shifter.conj())).argmin(axis=1),
        "attenuator_turn": np.pad(np.rint(np.angle(attenuator) / (2 * np.pi) * len(angles)), spare[0]),
        "shifter_loss": np.pad(np.rint(shifter_db / cell_db), spare[1]),
        "state_gains": np.pad(full_scale * states, spare).ravel(),
        "attenuator_gains": np.pad(full_scale * attenuator, spare[0]),
        "shifter_gains": np.pad(shifter, spare[1]),
    }


def _quietest_codes(chip: WeightHardware) -> list[list[int]]:
    """The two codes of the weakest state, which stand until the first currents."""
    if chip.kind == "iq":
        return [[1 << chip.iq_bits - 1]] * 2
    if chip.states is None:
        return [[0], [chip.attenuations - 1]]
    attenuation, phase = divmod(int(np.abs(chip.states).round(12).argmin()), len(chip.states[0]))
    return [[phase], [attenuation]]


def chip_sizes(design: Design, chip: WeightHardware | None, full_scale: float) -> dict[str, Any]:
    """The fields of `Sizes` that describe the chip."""
    if chip is None:
        return {}
    check_chip(chip)
    chip = chip.over(*(design.envelope.frequency_hz if design.envelope else [design.frequency_hz] * 2))
    share = _error_share(design, chip, full_scale)
    # Ports of unlike polarisations cannot cancel each other's errors.
    sidelobes, nulls = (
        chip.rounding == "together" and design.feeds is None and share <= 10 ** (most_db / 10)
        for most_db in (COARSEST_DB, COARSEST_FOR_NULLS_DB)
    )
    return {
        "chip": chip,
        "sidelobe_modes": len(sidelobe_modes(design, share).weights) if sidelobes else 0,
        "rounds_from_nulls": nulls and design.nulls > 0,
        "chips_wired": chip.chips_wired(len(design.nominal)),
    }


def chip_values(design: Design, sizes: Sizes, full_scale: float) -> dict[str, object]:
    """The starting values of the chip's own fields in the state."""
    if (chip := sizes.chip) is None:
        return {}
    # Weights only slightly out of the chip's reach are left alone, and diffusion cancels their error.
    least = full_scale * _weakest(chip)
    if np.sum(np.maximum(least - np.abs(design.nominal), 0) ** 2) < _SLIGHT * np.sum(
        np.abs(design.nominal) ** 2
    ):
        least = 0.0
    share = _error_share(design, chip, full_scale)
    return {
        "least_nominal": least,
        "nominal": design.nominal * np.maximum(least / np.maximum(np.abs(design.nominal), 1e-4), 1),
        "codes": _quietest_codes(chip),
        **(diffusion_values(design, share) if sizes.sidelobe_modes or sizes.rounds_from_nulls else {}),
        **_state_tables(chip, full_scale),
        **wiring_values(chip, sizes.elements),
    }


@cache
def _desk_layout(chip: WeightHardware) -> Layout:
    layout = Layout(FORMATS["float64"])
    layout.add("drive_limit", SHARE)
    add_state_tables(layout, chip)
    return layout


def _round_each(chip: WeightHardware, tables: Pointer, currents: Pointer, codes: Pointer, count: Int) -> None:
    """Replace each of `count` interleaved currents with the nearest state, and give its two codes."""
    record, parts = Record(_desk_layout(chip), tables), currents.array(CURRENT, 1, 2)
    pairs = codes.array(None, 1, 2, integer="uint16")
    for k in loop(count):
        given, pairs[k, 0], pairs[k, 1] = nearest_state(record, chip, Complex(parts[k, 0], parts[k, 1]))
        parts[k, 0], parts[k, 1] = given.re, given.im


def nearest_currents(
    chip: WeightHardware, currents: ArrayLike, full_scale: float
) -> tuple[Phasors, NDArray[np.uint16]]:
    """What the chip gives for currents (..., P) that are each rounded alone, and the codes (..., 2, P)."""
    check_chip(chip := replace(chip, band=()) if chip.band else chip)
    check_range("full_scale", full_scale, 1e-3, CURRENT.limit)
    given = np.array(currents, complex, order="C", ndmin=1)
    if not np.isfinite(given).all():
        raise InputError("the currents must be finite")
    layout, codes = _desk_layout(chip), np.empty((*given.shape, 2), np.uint16)
    tables, values = allocate(layout.nbytes), {"drive_limit": full_scale, **_state_tables(chip, full_scale)}
    for name, field in layout.fields.items():
        field.write(tables, np.asarray(values[name]))
    run = Kernel(_round_each, chip, layout.format).function()
    run(tables, given.ravel().view(float), codes.ravel(), given.size)
    return given, np.swapaxes(codes, -1, -2)


def _weakest(chip: WeightHardware) -> float:
    """The least that the attenuator lets through, as a share of the most."""
    if chip.kind == "iq":
        return 0.0
    if chip.states is None:
        return float(10 ** (-chip.attenuator_step_db * (chip.attenuations - 1) / 20))
    levels = np.abs(chip.states).mean(axis=1)
    return float(levels.min() / levels.max())


def chip_error_power(chip: WeightHardware | None, amplitudes: Reals, full_scale: float) -> float:
    """The squared error of nearest codes, summed over the elements."""
    if chip is None:
        return 0.0
    if chip.kind == "iq":
        return len(amplitudes) * (full_scale / ((1 << chip.iq_bits - 1) - 1)) ** 2 / 6
    radians, nepers = 2 * math.pi / chip.phases, chip.attenuator_step_db * math.log(10) / 20
    if chip.states is not None:  # the even step that errs as much as its uneven ones
        angles = np.sort(np.angle(chip.states[0]))
        radians = math.sqrt(np.sum(np.diff(angles, append=angles[0] + 2 * math.pi) ** 3) / (2 * math.pi))
    too_strong = np.maximum(full_scale * _weakest(chip) - amplitudes, 0)
    return float(np.sum(amplitudes**2 * (radians**2 + nepers**2) / 12 + too_strong**2))


def _error_share(design: Design, chip: WeightHardware, full_scale: float) -> float:
    amplitudes = np.abs(design.nominal)
    return chip_error_power(chip, amplitudes, full_scale) / float(np.sum(amplitudes**2))
