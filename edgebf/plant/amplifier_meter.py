"""Readings that show the meter and not the amplifier: stuck, stray, under its floor or over its range.

The fit follows clean readings closely, so it would take these for the amplifier's own shape. An amplifier's
output rises from the first reading on, and its slope, in dB for a dB, changes gradually.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import median_filter

from edgebf.antenna.lattice import Integers
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import note

_LEVEL_DB = 0.25  # inputs this close are one level
_FEWEST_LEVELS = 8  # fewer cannot show which of them is wrong
# A jump in the output exceeds all three: in dB, in dB for each dB of the step, and times the local scatter.
_JUMP_DB, _JUMP_SLOPE, _JUMP_SCATTERS = 0.3, 0.4, 12
# No amplifier's slope, in dB for a dB, falls from this to 0 within so small a step of input.
_CORNER_SLOPE, _CORNER_STEP_DB = 0.5, 2.5
_SPAN_DB, _LINEAR_DB = 3.0, 0.03  # above the floor, the gain falls by less than this over such a span
_CLIPPED_SHARE = 1e-3  # of a capture's samples


def valid_rows(source: str, lines: Integers, input_db: Reals, output_db: Reals) -> Integers:
    """The rows of a sweep that can be believed. A note names the others."""
    _, level, counts = np.unique(np.rint(input_db / _LEVEL_DB), return_inverse=True, return_counts=True)
    if len(counts) < _FEWEST_LEVELS:
        return np.arange(len(lines))
    into, out = (np.bincount(level, values) / counts for values in (input_db, output_db))
    scatter_db = _scatter_db(into, out)
    # A meter with few digits moves in steps, which are no jumps.
    digit_db = next(
        (db for db in (1.0, 0.5, 0.1) if np.allclose(output_db, db * np.rint(output_db / db))), 0.0
    )
    least_db = np.maximum(_JUMP_SCATTERS * scatter_db, max(_JUMP_DB, 2.1 * digit_db))
    if (first := _first_clipped(into, out, scatter_db, digit_db)) is not None:
        raise InputError(
            f"{source}: {_named(lines[level >= first])}: the output stops dead at one value while the input "
            "rises, so the meter was stuck or at the top of its range; measure again, or remove these rows"
        )

    def roughness_db(kept: Integers) -> float:
        return float(np.maximum(_excess_db(into[kept], out[kept]) - least_db[kept[1:]] / 4, 0).sum())

    kept = np.arange(_first_above_floor(into, out, least_db[0]), len(into))
    while True:
        excess = _excess_db(into[kept], out[kept])
        jumps = excess * (excess > np.maximum(least_db[kept[1:]], _JUMP_SLOPE * np.diff(into[kept])))
        if not jumps.any():
            break
        step = int(jumps.argmax())
        trials = [np.delete(kept, some) for some in _suspects(out[kept], step, least_db[kept[step]] / 3)]
        best = min((trial for trial in trials if len(trial) > len(into) / 3), key=roughness_db, default=kept)
        if roughness_db(kept) - roughness_db(best) < jumps[step] / 2:
            line = lines[level == kept[step + 1]][0]
            raise InputError(
                f"{source}: line {line}: the output jumps by {jumps[step]:.1f} dB, "
                "as when a meter changes range; measure again, or keep the rows on one side"
            )
        kept = best
    valid = np.isin(level, kept)
    if not valid.all():
        note(
            f"{source}: {_named(lines[~valid])}: left out, as the meter stuck, strayed or read its own noise"
        )
    return np.flatnonzero(valid)


def refuse_clipping(source: str, out: Phasors) -> None:
    """A receiver that clips I or Q would pass for an amplifier that saturates."""
    parts = np.maximum(np.abs(out.real), np.abs(out.imag))
    railed = np.abs(out[parts == parts.max()])
    # Saturation limits the magnitude, and a converter each part.
    if len(railed) > max(_CLIPPED_SHARE * len(out), 10) and railed.max() > 1.05 * railed.min():
        raise InputError(f"{source}: the output's I or Q is clipped; capture it at a lower gain")


def _scatter_db(into: Reals, out: Reals) -> Reals:
    """How far the levels around each one usually lie from the line through their neighbours."""
    share = (into[1:-1] - into[:-2]) / (into[2:] - into[:-2])
    off = np.abs(out[1:-1] - out[:-2] - share * (out[2:] - out[:-2]))
    return np.pad(np.maximum(median_filter(off, 11, mode="mirror"), np.median(off)), 1, mode="edge")


def _first_clipped(into: Reals, out: Reals, scatter_db: Reals, digit_db: float) -> int | None:
    """The level at which the output abruptly turns constant. A table with no scatter is a model's: None."""
    first = int(np.flatnonzero(np.abs(out - out[-1]) > 1e-6).max(initial=-1)) + 1
    if not 2 <= first <= len(out) - 3 or np.median(scatter_db[:first]) < 1e-3:
        return None
    steps, rises = np.diff(into[first - 2 : first + 1]), np.diff(out[first - 2 : first + 1]) - digit_db
    steep = (rises > _CORNER_SLOPE * steps) & (rises > 3 * scatter_db[first]) & (steps <= _CORNER_STEP_DB)
    return first if steep.any() else None


def _first_above_floor(into: Reals, out: Reals, least_db: float) -> int:
    """The first level above the meter's noise floor. Under the floor, the gain seems to fall with input."""
    gain_db = median_filter(out - into, 3)  # without a stray reading
    fall_db = gain_db - np.interp(into + _SPAN_DB, into, gain_db)
    linear = (fall_db < _LINEAR_DB) & (into + _SPAN_DB <= into[-1])
    return int(linear.argmax()) if fall_db[0] > least_db else 0


def _excess_db(into: Reals, out: Reals) -> Reals:
    """How far each step's rise lies outside what the slopes on its two sides allow."""
    slopes = np.diff(out) / np.diff(into)
    # An amplifier is linear before the first step. In the last it may saturate, or go on drooping.
    around = np.concatenate([[1], slopes, [min(slopes[-2:][0], 0)]])
    return np.asarray(np.abs(slopes - median_filter(around, 3)[1:-1]) * np.diff(into))


def _suspects(out: Reals, step: int, same_db: float) -> Iterator[Integers]:
    """The level on either side of a step: alone, and with those beside it that have the same output."""
    for side in (np.arange(step, -1, -1), np.arange(step + 1, len(out))):
        yield side[:1]
        yield side[np.logical_and.accumulate(np.abs(out[side] - out[side[0]]) < same_db)]


def _named(lines: Integers) -> str:
    runs = np.split(ordered := np.sort(lines), np.flatnonzero(np.diff(ordered) > 1) + 1)
    named = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:8])
    return f"line{'s' * (len(lines) > 1)} {named}{' and more' * (len(runs) > 8)}"
