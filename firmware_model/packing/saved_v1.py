"""The network in a controller's state as release 0.1.0 saved it.

Those bytes describe nothing: they are `EBFS`, 1, a build number, the state as it lay in memory, and a CRC-32.
So that release's layout is written out here, and must never follow today's.
"""

import itertools
import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.errors import InputError
from edgebf.firmware_model.design import Design, Network
from edgebf.firmware_model.paper_rule import unpaired
from edgebf.kernels.compiler.numbers.formats import Format

_HEAD_BYTES, _MOST_NEURONS, _PATTERN_NODES = 12, 256, 33
_SHORT, _LONG, _INTEGER = range(3)  # in fixed point, a long number has two words, up to 32 bits


class _Item(NamedTuple):
    name: str  # empty if it is not read
    kind: int
    shape: tuple[int, ...] = (1,)
    parts: int = 1


def _items(design: Design, direct: bool, neurons: int, moving: bool, chip: bool) -> Iterator[_Item]:
    elements, sensors, frames = len(design.nominal), design.sensors, 1 << design.delay_updates.bit_length()

    def unread(kind: int, count: int = 1, *shape: int, parts: int = 1) -> list[_Item]:
        return [_Item("", kind, shape or (1,), parts)] * count

    yield from unread(_INTEGER, 11) + unread(_LONG, 8) + unread(_LONG, 2, 3) + unread(_LONG)
    yield from unread(_SHORT, 1, 2, 2)
    yield _Item("positions", _LONG, (3 if design.positions_wavelengths[:, 2].any() else 2, elements))
    yield from unread(_SHORT, 1, elements)
    if design.element_field:
        patterns = design.element_field(np.array([[0.0, 0.0, 1.0]])).shape[1]
        yield from unread(_SHORT, 1, _PATTERN_NODES**2, patterns, parts=2)
    yield _Item("bias", _LONG, (elements,), 2)
    yield _Item("weights", _LONG, (neurons, elements), 2)
    yield _Item("centres", _LONG, (neurons, elements) if direct else (2, neurons), 2)
    yield _Item("variances", _LONG, (neurons,), 2)
    yield from (
        unread(_LONG, 1, neurons, parts=2) + unread(_LONG, 2, 3) + unread(_LONG, parts=2) + unread(_LONG, 4)
    )
    yield from (
        unread(_SHORT, 1, 3) + unread(_SHORT, 4, elements, parts=2) + unread(_INTEGER, chip, 2, elements)
    )
    yield from unread(_SHORT, 1, frames, 3, sensors) + unread(_SHORT, 1, sensors, parts=2)
    yield from unread(_LONG, direct, frames, parts=2) + unread(_SHORT, 1, elements, parts=2)
    yield from unread(_LONG, 1, elements, parts=2) + unread(_SHORT, 1, neurons, parts=2)
    yield from unread(_LONG, 1 + direct, neurons, parts=2)
    yield from unread(_SHORT, moving, neurons, parts=2) + unread(_LONG, 3 * moving)


def _bits(form: Format, kind: int) -> int:
    return 32 if kind == _INTEGER else min(2 * form.bits, 32) if form.fixed and kind == _LONG else form.bits


def _placed(items: Iterator[_Item], form: Format) -> tuple[dict[str, tuple[_Item, int, Any]], int]:
    """Each item with its offset and its type as stored, and the length of the whole."""
    placed, end = {}, 0
    for item in items:
        *rows, count = item.shape
        bits = _bits(form, item.kind)
        number = np.dtype(
            f"<i{2 if bits <= 16 else 4}" if form.fixed or item.kind == _INTEGER else f"<f{bits // 8}"
        )
        lanes = min(16, 1 << max(count - 1, 0).bit_length())
        length = -(-count // lanes) * lanes
        length += 64 // number.itemsize if rows and length and length % 256 == 0 else 0
        alignment = math.gcd(length * number.itemsize, 64) if length else 1
        offset = -(-end // alignment) * alignment
        placed[item.name] = item, offset, (number, (*rows, item.parts, length))
        end = offset + number.itemsize * math.prod(rows) * item.parts * length
    return placed, -(-end // 4) * 4


def _read(state: bytes, form: Format, place: tuple[_Item, int, Any], largest: float) -> NDArray[Any]:
    """An item's values. In fixed point its range was the least power of two above `largest`."""
    item, offset, (number, shape) = place
    stored = np.frombuffer(state, number, math.prod(shape), offset).reshape(shape)[..., : item.shape[-1]]
    with np.errstate(invalid="ignore"):  # another format's bits may be any float
        values = stored * (
            2.0 ** (math.frexp(largest)[1] + 1 - _bits(form, _LONG)) if form.fixed else np.float64(1)
        )
        return values[..., 0, :] + 1j * values[..., 1, :] if item.parts == 2 else values[..., 0, :]


def network_saved_by_0_1(saved: bytes, design: Design, form: Format, direct: bool, chip: bool) -> Network:
    """Recover the network. How many neurons it has follows from the length."""
    if len(saved) < _HEAD_BYTES + 4 or zlib.crc32(saved[:-4]).to_bytes(4, "little") != saved[-4:]:
        raise InputError("a state saved by 0.1.0, but cut short or damaged: it does not match its CRC")
    state, positions = saved[_HEAD_BYTES:-4], design.positions_wavelengths
    reach = max(np.abs(positions).max(), 15)
    tolerance = max(1e-4, reach * 2.0 ** (2 - _bits(form, _LONG)))
    # A scenario that names no sensors had ten in that release.
    designs = [design] if design.sensors else [design, replace(design, sensors=10)]
    for exported, neurons, moving in itertools.product(designs, range(_MOST_NEURONS + 1), (False, True)):
        placed, length = _placed(_items(exported, direct, neurons, moving, chip), form)
        if length != len(state):
            continue
        stored = _read(state, form, placed["positions"], reach)
        ranges = {"weights": 2, "bias": 2, "centres": 1, "variances": max(4 * len(positions) * direct, 8)}
        weights, bias, centres, variances = (
            _read(state, form, placed[name], top) for name, top in ranges.items()
        )
        positive = (variances.real > 0) & (variances.imag > 0)
        if positive.all() and np.allclose(stored, positions.T[: len(stored)], rtol=0, atol=tolerance):
            network = Network(weights.T, bias, centres if direct else centres.T, variances)
            return network if direct else unpaired(network)
    raise InputError(
        f"a state saved by 0.1.0, but not in {form.name} for this scenario: give the format, array,"
        " algorithm, weight chip, sensors and delay that it was exported with"
    )
