"""The tables with which `kernels.tracking.codes` passes rounding errors from element to element.

Error `e` raises a sidelobe of field `F` by about `Re(conj(F) a . e)`, where `a` is its steering vector. So
the cost to keep low is `sum(|F|^2 |a . e|^2)` over the highest sidelobes, plus a floor times `|e|^2` for
the rest of the sky.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.firmware_model.conversion import to_16_bits
from edgebf.firmware_model.design import Design
from edgebf.firmware_model.sidelobes import find_sidelobes
from edgebf.kernels.tracking.codes import Batches

_MOST_SIDELOBES = 40  # pairs across the beam, or more for a large array: an n x n grid has n - 2 on its axes
_FLOOR = 0.07  # the weight of error anywhere, where the highest sidelobe has 1
# An optimised beam's sidelobes are level, but at wide scans those on the taper's cuts stand a little higher.
_OPTIMISED_FLOOR = 0.4
# They are then worth a few tenths of a dB on 64 elements, and less on more, at a cost that grows as P**1.5.
_MOST_OPTIMISED = 14
_COARSE = 0.036  # the share of error in the beam's power at which that weight has risen by 1
_LOWEST = 0.25  # the field of the lowest sidelobe that is protected, where the highest has 1
_LEAST_GAIN = 0.2  # how far a sidelobe's power must stand above the unprotected ones', in the same units
_SAME_LOBE = 0.7  # steering vectors that correlate more belong to one lobe, or to its grating copy
_FLAT_WAVELENGTHS = 0.1
_GOLDEN = (5**0.5 - 1) / 2


class Modes(NamedTuple):
    """The cost of an error `e` is `|e|^2 + sum(weights * |vectors @ e|^2)`."""

    vectors: Reals  # (R, P): a cosine and a sine for each pair of sidelobes
    weights: Reals  # (R,)


def sidelobe_modes(design: Design, error_share: float) -> Modes:
    """The sidelobes that stand above the rest. Where all are level, error has no better place to go.

    `error_share` is the power of the nearest codes' errors over the beam's.
    """
    positions, taper = design.positions_wavelengths, np.abs(design.nominal)
    elements, none = len(taper), Modes(np.empty((0, len(taper))), np.empty(0))
    if np.ptp(positions[:, 2]) > _FLAT_WAVELENGTHS:  # the sidelobes then change as the beam moves
        return none
    most = _MOST_OPTIMISED if design.optimised else max(_MOST_SIDELOBES, math.isqrt(elements))
    most = min(most, elements // 2)
    # An offset of 1.3 in u or v passes where the pattern of a half-wavelength grid repeats.
    lobes = min(most + 2, math.ceil(1.3 * np.ptp(positions, axis=0).max()) + 3)
    offsets, levels = find_sidelobes(positions[:, :2], taper, lobes)
    levels = levels / levels.max(initial=1e-9)
    # Rounded, so that lobes which tie are taken in the same order on every machine.
    order = np.lexsort((np.hypot(*offsets.T).round(6), -levels.round(6)))
    chosen, powers, unprotected = np.empty((0, elements), complex), np.empty(0), 0.0
    for index in order:
        steering = np.exp(2j * np.pi * positions[:, :2] @ offsets[index])
        likeness = np.abs(chosen @ np.column_stack([steering, steering.conj()])) / elements
        if (likeness > _SAME_LOBE).any():
            continue
        if len(powers) == most or levels[index] < _LOWEST:
            unprotected = levels[index] ** 2
            break
        chosen, powers = np.vstack([chosen, steering]), np.append(powers, levels[index] ** 2)
    if 1 - unprotected < _LEAST_GAIN:
        return none
    # Where the modes fill most of the space, as on a short line, too much error would land in the main lobe.
    floor = (
        (_OPTIMISED_FLOOR if design.optimised else _FLOOR)
        + unprotected
        + (2 * powers.sum() / elements) ** 2 / 2
    )
    # A coarse chip's errors make lobes of their own all over the sky, so less is gained by moving them.
    floor += (error_share / _COARSE) ** 2
    weights = 2 * (powers - unprotected) / floor / elements
    return Modes(np.vstack([chosen.real, chosen.imag]), np.tile(weights, 2))


def rounding_order(amplitudes: Reals) -> NDArray[np.int64]:
    """The slots of each batch, strongest first, after any padding. Equals are spread over the array."""
    shape = Batches.of(len(amplitudes))
    padded = np.pad(amplitudes, (0, shape.slots - len(amplitudes)), constant_values=np.inf)
    powers = np.sum(padded.reshape(-1, shape.run) ** 2, axis=1)
    runs = np.lexsort((np.arange(len(powers)) * _GOLDEN % 1, -powers.round(6)))
    order = (shape.run * runs[:, None] + np.arange(shape.run)).ravel()
    return np.pad(order, (shape.unused, 0)).reshape(shape.number, shape.size)


def diffusion_values(design: Design, error_share: float) -> dict[str, object]:
    """The order, the modes and the gains, as the state holds them.

    With `M` the modes of the elements not yet rounded, the shift that costs least is
    `-M' inverse(1 / weights + M M') sums`. Each batch takes its own rows of that.
    """
    order, (vectors, weights) = rounding_order(np.abs(design.nominal)), sidelobe_modes(design, error_share)
    modes = np.pad(vectors, ((0, 0), (0, order.size - len(design.nominal)))).T[order]  # (batches, size, R)
    across = modes.transpose(0, 2, 1)
    remaining = np.cumsum((across @ modes)[::-1], axis=0)[::-1]
    gains = -np.linalg.solve(np.eye(len(weights)) + weights[:, None] * remaining, weights[:, None] * across)
    return {
        "rounding_order": order,
        "sidelobe_modes": to_16_bits(modes),
        "diffusion_gains": to_16_bits(gains),
    }
