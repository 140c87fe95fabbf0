"""From a pass table, a time and an attitude to the beam's direction.

Loops over the three axes run at run time, not unrolled: this code is short of flash, not of time.
"""

from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Pointer, Record, View, scratch
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import from_int
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.pointing.table import find_arc
from edgebf.kernels.pointing.table_format import HEAD_WORDS, SITE_TAG, Arc, PageHead, Site
from edgebf.kernels.tracking.sizes import DIRECTION

ATTITUDE = Signal("attitude", 2.0, long=True)  # Q30 in q15 too, whose 16 bits would cost 0.007 degrees
WORKING = Signal("pointing", 4.0, long=True)
_NORM_TOLERANCE = 0.02  # of the quaternion's squared length


def _in_range(value: Real) -> Real:
    """A value that is in range if the table and the attitude are, so it needs no code to saturate it."""
    return value.within(3.9)


def _scaled(word: Int, fraction_bits: int, bits: int = 32) -> Real:
    return (from_int(word, (1 << bits - 1) - 1) * 2.0**-fraction_bits).fit(WORKING)


def _dot(left: View, right: View, count: int) -> Real:
    total = Sum(count)
    for k in loop(count):
        total.add(left[k] * right[k])
    return total.total()


def _near_one(value: Real, tolerance: float) -> Flag:
    return (value > 1 - tolerance) & (value < 1 + tolerance)


def _evaluate(words: Words, arc: Int, elapsed_ms: Int, sky: View) -> None:
    """The arc's three cubics, by Horner's rule, at a time that runs from -1 to 1 along it."""
    time = _scaled((elapsed_ms * words[arc + Arc.RATE] & 0x7FFFFFFF) - (1 << 30), 30, 31).within(1)
    for axis in loop(3):
        sky[axis] = 0.0
        for power in loop(4):
            coefficient = words.half((arc + Arc.CUBICS) * 2 + axis * 4 + power)
            sky[axis] = _in_range(sky[axis] * time + _scaled(coefficient, 15, 17))


def _rotate(quaternion: View, norm: Real, sky: View, platform: View) -> None:
    """Turn v into the platform's frame: norm v + 2 (u x (u x v) - w (u x v)), for the quaternion (w, u).

    `norm` is the quaternion's squared length, which then scales the result and does not turn it.
    """
    for step in loop(2):  # u x v, and then u x (u x v), each written after the last
        for axis in loop(3):
            after = (axis + 1).where(axis < 2, 0)
            before, source = 3 - axis - after, step * 3
            left = quaternion[after + 1] * sky[source + before]
            sky[source + 3 + axis] = _in_range(left - quaternion[before + 1] * sky[source + after])
    for axis in loop(3):
        turned = _in_range(sky[axis + 6] - quaternion[0] * sky[axis + 3]).fit(WORKING)
        platform[axis] = _in_range(sky[axis] * norm + turned * 2)


def _normalise(vector: View) -> Int:
    """Scale a vector of nearly unit length by two Newton steps. Returns 1 if it was too far off."""
    faults = Variable(Int.of(0))
    for _ in loop(2):
        norm = _dot(vector, vector, 3).fit(WORKING)
        faults.set(faults.get() | (~_near_one(norm, 3 * _NORM_TOLERANCE)).to_int())
        for k in loop(3):
            vector[k] = _in_range(vector[k] * _in_range(1.5 - norm * 0.5).fit(WORKING))
    return faults.get()


def _to_array(words: Words, page: Int, work: Record, norm: Real) -> Int:
    """Turn `work.sky` by the attitude and the mount into `work.beam`. Returns 1 if it is no unit vector."""
    _rotate(work.quaternion, norm, work.sky, work.platform)
    for axis in loop(3):
        for k in loop(3):
            work.mount[k] = _scaled(words[page + PageHead.MOUNT + axis * 3 + k], 30)
        work.beam[axis] = _in_range(_dot(work.mount, work.platform, 3))
    return _normalise(work.beam)


def _read_view(words: Words, page: Int, work: Record, norm: Real, view: Record) -> None:
    for axis in loop(3):
        for k in loop(3):
            work.sky[k] = from_int(k.equals(axis).to_int(), 1)
        _to_array(words, page, work, norm)
        for k in loop(3):
            view.axes[axis, k] = work.beam[k]
    first = page + HEAD_WORDS
    with when((words[first + Arc.RATE] < 0) & words[first + Site.TAG].equals(SITE_TAG)):
        for k in loop(4):
            view.site[k] = _scaled(words[first + Site.SINE + k], 30)


def follow(_: None, table: Pointer, count: Int, time: Pointer, attitude: Pointer, direction: Pointer) -> Int:
    """Give the direction of the satellite in the array's frame, or say why to mute and leave it unchanged.

    `time` is Unix seconds and milliseconds. `attitude` is the quaternion w, x, y, z that turns the platform's
    axes into the table's: east, north and up, or on a satellite forward, right and down.
    """
    return locate(table, count, time, attitude, direction, True)[0]


def locate(
    table: Pointer,
    count: Int,
    time: Pointer,
    attitude: Pointer,
    direction: Pointer,
    operates: bool,
    view: Record | None = None,
) -> tuple[Int, Int]:
    """`follow`'s outcome, and its arc's first word. Unless the board `operates`, no table may retune it.

    A `view` gets the table's three `axes` in the array's frame, and its `site` if it has one.
    """
    words, clock, given = Words(table), time.array(None, 2), attitude.array(ATTITUDE, 4)
    layout = Layout(current().format)
    for name, length in (("quaternion", 4), ("sky", 9), ("platform", 3), ("mount", 3), ("beam", 3)):
        layout.add(name, WORKING, length)
    work = scratch(layout)
    found, page, arc, elapsed_ms = find_arc(words, count, clock[0], clock[1].max(0).min(999), operates)
    for k in loop(4):
        work.quaternion[k] = given[k]
    norm = _dot(work.quaternion, work.quaternion, 4).fit(WORKING)
    in_range = _near_one(norm, _NORM_TOLERANCE) & (clock[1] >= 0) & (clock[1] < 1000)
    outcome = Variable(found.where(in_range | (found < 0), Outcome.BAD_VALUE))
    with when(outcome.get().equals(Outcome.OK)):
        _evaluate(words, arc, elapsed_ms, work.sky)
        valid = _to_array(words, page, work, norm).equals(0)
        within = (work.beam[2] >= _scaled(words[page + PageHead.SCAN_COSINE], 30)) & (work.beam[2] > -0.001)
        outcome.set(Int.of(Outcome.OK).where(within, Outcome.SCAN_LIMIT).where(valid, Outcome.CORRUPT))
        with when(valid & within):
            for axis in loop(3):
                direction.array(DIRECTION, 3)[axis] = work.beam[axis]
            if view:
                _read_view(words, page, work, norm, view)
    return outcome.get(), arc
