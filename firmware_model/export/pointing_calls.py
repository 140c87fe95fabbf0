"""The pointing kernels as calls on the controller's state: `follow` points the beam, and `null` shapes it."""

from dataclasses import replace

import numpy as np

from edgebf.firmware_model import calls, pointing
from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg, LibraryPart
from edgebf.firmware_model.export.usage import usage
from edgebf.firmware_model.packing.words import in_flash
from edgebf.firmware_model.state import state_layout
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Pointer, Record, View, scratch, stack_buffer
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.pointing import follow as following
from edgebf.kernels.pointing.handover import find_handover
from edgebf.kernels.pointing.keep_out import BandSizes, lower_band
from edgebf.kernels.pointing.null_rule import MOST_NULLS
from edgebf.kernels.pointing.nulls import NullSizes, place_nulls
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.pointing.table_format import ARC_WORDS, OPERATING_VERSION, PageHead, Setting
from edgebf.kernels.tracking.envelope.ranges import CONDITION_WORDS
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, Sizes

_REASONS = {
    Outcome.NO_PASS: "from follow: mute, as no satellite is served at this time",
    Outcome.KEEP_OUT: "from follow: mute, as the satellite is too near the geostationary arc",
    Outcome.SCAN_LIMIT: "from follow: mute, as at this attitude it is past the scan limit",
    Outcome.TABLE_ENDED: "from follow: mute, and get a new table",
    Outcome.NULL_NOT_HELD: "from null: the weights were set, but a main or grating lobe covers a null",
}


def follow(
    given: Sizes | BandSizes,
    state: Pointer,
    table: Pointer,
    count: Int,
    time: Pointer,
    attitude: Pointer,
    direction: Pointer,
) -> Int:
    """Point from a pass table, at its channel and power, and lower any keep-out. Unless it gives OK, mute."""
    band, sizes = (given, given.nulls.controller) if isinstance(given, BandSizes) else (None, given)
    view = _own_view(band) if band else None
    outcome, arc = following.locate(table, count, time, attitude, direction, bool(sizes.envelope), view)
    status, words = Variable(outcome), Words(table)
    if sizes.envelope:
        with when(outcome.equals(Outcome.OK)), when(words[PageHead.VERSION].equals(OPERATING_VERSION)):
            setting = (arc - ARC_WORDS).max(0)
            record, layout = Record(state_layout(sizes, current().format), state), Layout(current().format)
            layout.add("condition", None, CONDITION_WORDS)
            condition = scratch(layout).condition
            condition[0], condition[1] = (
                words[setting + Setting.FREQUENCY_KHZ],
                words[setting + Setting.BACKOFF_MDB],
            )
            condition[2], condition[3] = record.condition[2], 0
            status.set(calls.operate_at(record, sizes, condition))
    with when(status.get().equals(Outcome.OK)):
        status.set(calls.point(sizes, state, direction))
    if band and view:
        with when(status.get().equals(Outcome.OK)):
            status.set(_keep_out(band, state, view))
    return status.get()


def _own_view(band: BandSizes) -> Record:
    layout = Layout(current().format)
    layout.add("site", following.WORKING, 4)
    layout.add("axes", following.WORKING, 3, 3)
    view = scratch(layout)
    for k, value in enumerate(band.site):
        view.site[k] = value
    return view


def _taper(sizes: NullSizes) -> View:
    stored = np.array(sizes.taper, current().format.dtype(CURRENT))
    return in_flash("taper", stored, 8).array(CURRENT, len(stored))


def _keep_out(band: BandSizes, state: Pointer, view: Record) -> Int:
    """Shape the beam for the state's boresight, and leave the change for `null`."""
    sizes, layout = band.nulls.controller, Layout(current().format)
    layout.add("nominal", CURRENT, sizes.elements, complex=True)
    record, nominal, taper = (
        Record(state_layout(sizes, layout.format), state),
        stack_buffer(layout),
        _taper(band.nulls),
    )
    weights = nominal.array(CURRENT, sizes.elements, complex=True)
    lower_band(
        record, band, taper, [record.boresight[axis] for axis in range(3)], view.site, view.axes, weights
    )
    for k in loop(sizes.elements):
        record.band_change[k] = Complex(weights[k].re - taper[k], weights[k].im)
    return calls.shape(sizes, state, nominal)


def lower_bands(
    band: BandSizes,
    state: Pointer,
    site: Pointer,
    count: Int,
    boresights: Pointer,
    axes: Pointer,
    nominal: Pointer,
) -> None:
    """The weights that `follow` would set, for the desk: each of `count` beams has its own `axes`."""
    sizes, form = band.nulls.controller, current().format
    record, elements = Record(state_layout(sizes, form), state), sizes.elements
    for beam in loop(count):
        boresight = [boresights.array(DIRECTION, 1, 3)[beam, axis] for axis in range(3)]
        own_axes = axes.group(beam, 9 * form.word_bytes, 1).array(following.WORKING, 3, 3)
        weights = nominal.group(beam, 2 * elements * form.word_bytes, 1).array(
            CURRENT, elements, complex=True
        )
        lower_band(
            record, band, _taper(band.nulls), boresight, site.array(following.WORKING, 4), own_axes, weights
        )


def next_handover(
    sizes: Sizes, state: Pointer, table: Pointer, count: Int, time: Pointer, due: Pointer
) -> Int:
    """Say when follow will next jump: to another satellite, channel or power, or into or out of a gap.

    TABLE_ENDED if it never will. To have that beam ready, make an update's calls on a copy of the state.
    """
    return find_handover(table, count, time, due, bool(sizes.envelope))


def null(sizes: NullSizes, state: Pointer, nulls: Pointer, count: Int, nominal: Pointer) -> Int:
    """Shape the taper to hold nulls, for the present boresight. Call it after each point or follow."""
    form, elements = current().format, sizes.controller.elements
    record = Record(state_layout(sizes.controller, form), state)
    given, weights = nulls.array(DIRECTION, 3 * MOST_NULLS), nominal.array(CURRENT, elements, complex=True)
    status = Variable(place_nulls(record, sizes, _taper(sizes), given, count, weights))
    with when(~status.get().equals(Outcome.BAD_VALUE)):
        shaped = calls.shape(sizes.controller, state, nominal)
        for place in loop(sizes.controller.nulls) if sizes.controller.nulls else ():  # as `protect` does
            for axis in loop(3):
                record.null_directions[axis, place] = 0.0
                with when(place < count):
                    record.null_directions[axis, place] = given[place * 3 + axis]
        status.set(status.get().where(shaped.equals(Outcome.OK), shaped))
    return status.get()


def pointing_calls(shaper: pointing.BoardShaper) -> tuple[Call, Call, Call]:
    """`follow`, `null` and `next_handover`, for the shaper's controller."""
    where = "what `edgebf passes --table` wrote, at any alignment"
    turn = "the quaternion w, x, y, z that turns the platform's axes into the table's"
    table_and_time = (
        ArrayArg("table", where, None, 1, per="table_bytes", integer="uint8"),
        CountArg("table_bytes", "how many bytes `table` has", most=(1 << 31) - 1),
        ArrayArg("time", "Unix seconds, then milliseconds from 0 to 999", None, 2, integer="uint32"),
    )
    following_call = Call.of(
        follow,
        *table_and_time,
        ArrayArg("attitude", turn, following.ATTITUDE, 4),
        ArrayArg("direction", "the new boresight, if the result is OK", DIRECTION, 3, output=True),
    )
    due = ArrayArg("due", "the first millisecond after the jump, as `time`", None, 2, True, integer="uint32")
    each, numbers = "x, y and z of each in the array's frame, or zeros for none", 2 * len(shaper.sizes.taper)
    nulling_call = Call.of(
        null,
        ArrayArg("nulls", each, DIRECTION, 3, per="count"),
        CountArg("count", "how many nulls", most=MOST_NULLS),
        ArrayArg("nominal", "the weights that were set, as shape takes them", CURRENT, numbers, output=True),
    )
    return (
        replace(following_call, small=not shaper.band, sizes=shaper.band),
        replace(nulling_call, small=True, sizes=shaper.sizes),
        replace(Call.of(next_handover, *table_and_time, due, const=True), small=True),
    )


def with_pointing(part: LibraryPart, shaper: pointing.BoardShaper) -> LibraryPart:
    """A controller's part with the pointing calls added."""
    added = pointing_calls(shaper)
    reasons = {f"STATUS_{outcome.name}": (outcome.value, meaning) for outcome, meaning in _REASONS.items()}
    return replace(
        part,
        calls=(*part.calls, *added),
        constants={**part.constants, **reasons},
        constant=part.constant.difference(*(usage(call, part.sizes, part.layout).written for call in added)),
    )
