"""The controller as it flies: its calls, modes and counters. The arithmetic is in `kernels`.

No integer in the state is used as an index without a mask, so no content can lead outside the buffer.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from edgebf.firmware_model import learning
from edgebf.firmware_model.state import Status, state_layout, watched
from edgebf.kernels.compiler.flow import Variable, blocks, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int, resized
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Pointer, Record, View, scratch
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.fixed import Fixed
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.neurons import amplify
from edgebf.kernels.paper_tracking import rule as paper
from edgebf.kernels.paper_tracking.sizes import PaperSizes
from edgebf.kernels.tracking import built_in, rule
from edgebf.kernels.tracking.chip_frames import WRITE_BYTES, WRITES, write_frames
from edgebf.kernels.tracking.codes import raise_to_reach
from edgebf.kernels.tracking.envelope import tuning
from edgebf.kernels.tracking.envelope.gates import contains
from edgebf.kernels.tracking.envelope.ranges import CONDITION_WORDS
from edgebf.kernels.tracking.excitation import excite
from edgebf.kernels.tracking.probes import probe_direction
from edgebf.kernels.tracking.residual import field
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, MEASUREMENT, SHARE, Sizes
from edgebf.kernels.tracking.steering import relative_steering

_LENGTH_TOLERANCE = 0.01  # of a direction's squared length


def _open(sizes: Sizes, pointer: Pointer) -> Record:
    state = Record(state_layout(sizes, current().format), pointer)
    if sizes.watch:
        current().watcher = partial(_watch, state, watched(sizes))
    return state


def _watch(state: Record, signals: tuple[Signal, ...], signal: Signal, value: Fixed, saturated: Flag) -> None:
    if signal in signals:
        size = Int(resized(abs(value).fit(replace(signal, name="", full=False)).value, 32))
        index, count = signals.index(signal), saturated.to_int()
        for lane in range(value.lanes):
            state.peaks[index] = state.peaks[index].max(size.lane(lane))
            state.saturations[index] += count.lane(lane)


def point(sizes: Sizes, state: Pointer, direction: Pointer) -> Int:
    """Set the boresight: a unit vector in the array's frame, with z >= 0."""
    record, given = _open(sizes, state), direction.array(DIRECTION, 3)
    x, y, z = (given[axis] for axis in range(3))
    excess, lsb = x * x + y * y + z * z - 1, current().format.lsb(DIRECTION) * current().format.fixed
    sound = (abs(excess) < max(_LENGTH_TOLERANCE, 6 * lsb)) & (z > -0.01)
    if lsb:  # the most negative word is what +1 becomes if it is converted without saturating
        sound &= (x > -1.0) & (y > -1.0)
    with when(sound):
        for axis in range(3):
            record.boresight[axis] = given[axis] - given[axis] * (excess * 0.5).fit(DIRECTION)
        record.pointed[()] = 1
    return Int.of(Status.OK).where(sound, Status.BAD_VALUE)


def shape(sizes: Sizes, state: Pointer, nominal: Pointer) -> Int:
    """Set the nominal weights: taper and nulls, before steering, with the taper's strongest as 1."""
    record, given = _open(sizes, state), nominal.array(CURRENT, sizes.elements, complex=True)
    status = Variable(Int.of(Status.OK))
    for block in blocks(sizes.elements):
        with when((~(given[block].power() < (0.98 * CURRENT.limit) ** 2)).any()):
            status.set(Int.of(Status.BAD_VALUE))
    with when(status.get().equals(Status.OK)):
        for block in blocks(sizes.elements):
            record.nominal[block] = given[block]
            raise_to_reach(record, sizes, block)
    return status.get()


def protect(sizes: Sizes, state: Pointer, directions: Pointer) -> Int:
    """Set the nulls, for sky probes to measure and a chip's rounding to avoid: unit vectors, or zeros."""
    if not sizes.nulls:
        return Int.of(Status.OK)
    record, given = _open(sizes, state), directions.array(DIRECTION, 3, sizes.nulls)
    status = Variable(Int.of(Status.OK))
    for null in loop(sizes.nulls):
        x, y, z = (given[axis, null] for axis in range(3))
        squared = x * x + y * y + z * z
        with when(~((squared <= 0) | (abs(squared - 1) < 0.05) & (z > -0.01))):
            status.set(Int.of(Status.BAD_VALUE))
    with when(status.get().equals(Status.OK)):
        for null in loop(sizes.nulls):
            for axis in range(3):
                record.null_directions[axis, null] = given[axis, null]
    return status.get()


def operate(sizes: Sizes, state: Pointer, condition: Pointer) -> Int:
    """Set the operating point, which must lie within the envelope. Give it each thermometer's reading."""
    return operate_at(_open(sizes, state), sizes, condition.array(None, CONDITION_WORDS))


def operate_at(state: Record, sizes: Sizes, condition: View) -> Int:
    """`operate`, for a caller that is a kernel."""
    assert sizes.envelope
    inside = contains(sizes.envelope, condition)
    with when(inside):
        tuning.move_to(state, sizes, condition)
    return Int.of(Status.OK).where(inside, Status.BAD_VALUE)


def _excite(state: Record, sizes: Sizes) -> Int:
    """Make the next excitation and return its number."""
    count: Int = state.excitations[()]
    if sizes.envelope:
        tuning.tune(state, sizes)
    limited = (
        paper.excite(state, sizes, count) if isinstance(sizes, PaperSizes) else excite(state, sizes, count)
    )
    state.limited[()] += limited.to_int()
    status = Int.of(Status.OK).where(state.pointed[()] > 0, Status.NOT_POINTED)
    if sizes.needs_network:
        status = status.where(state.has_network[()] > 0, Status.NO_NETWORK)
    state.excitations[()], state.excitation_status[()] = count + 1, status
    if not sizes.built_in:
        _await_measurements(state, sizes)
    elif sizes.learns:
        learning.count_idle(state, state.beams_since_slot)
    return count


def _await_measurements(state: Record, sizes: Sizes) -> None:
    state.pending[()] = 1
    if sizes.learns:
        state.sent_frames[()] = (state.sent_frames[()] + 1).min(sizes.frames + 1)
        learning.show_confidence(state)  # a move of the beam changes it
        with when(learning.count_idle(state, state.idle)):
            state.covered[()] = 0


def _excite_slot(state: Record, sizes: Sizes) -> Int:
    """Make the next test excitation and return its number."""
    count: Int = state.slots[()]
    if sizes.envelope:
        tuning.tune(state, sizes)
    built_in.excite_slot(state, sizes, count)
    state.slots[()], state.excitation_status[()] = count + 1, Status.OK
    if sizes.learns:
        state.beams_since_slot[()] = 0
        rule.predict_drift(state, sizes)
    _await_measurements(state, sizes)
    return count


def _give_currents(state: Record, sizes: Sizes, currents: Pointer) -> None:
    for block in blocks(sizes.elements):
        currents.array(CURRENT, sizes.elements, complex=True)[block] = state.currents[block]


def currents(sizes: Sizes, state: Pointer, currents: Pointer, probes: Pointer) -> Int:
    """Give the currents for the boresight, and the directions in which to measure what they radiate."""
    record = _open(sizes, state)
    frame = _excite(record, sizes) & sizes.frames - 1
    _give_currents(record, sizes, currents)
    for block in blocks(0 if sizes.built_in else sizes.sensors):
        for axis in range(3):
            probes.array(DIRECTION, 3, sizes.sensors)[axis, block] = record.probes[frame, axis, block]
    status: Int = record.excitation_status[()]
    return status


def slot(sizes: Sizes, state: Pointer, currents: Pointer) -> Int:
    """Give the next test slot's currents, for the built-in probes to measure. `codes` then gives theirs."""
    if not sizes.built_in:
        return Int.of(Status.NO_PROBES)
    record = _open(sizes, state)
    _excite_slot(record, sizes)
    _give_currents(record, sizes, currents)
    return Int.of(Status.OK)


def failures(sizes: Sizes, state: Pointer, since: Pointer) -> Int:
    """Give, for each channel, how many test slots had passed when it was found to have failed, or 0."""
    if not (sizes.built_in and sizes.learns):
        return Int.of(Status.NO_PROBES)
    for block in blocks(sizes.elements):
        since.array(None, sizes.elements)[block] = _open(sizes, state).failed_since[block]
    return Int.of(Status.OK)


def failed_probes(sizes: Sizes, state: Pointer, since: Pointer) -> Int:
    """Give, for each built-in probe, how many test slots had passed when it was found to be broken, or 0."""
    if not (sizes.built_in and sizes.learns):
        return Int.of(Status.NO_PROBES)
    for probe in loop(sizes.sensors):
        since.array(None, sizes.sensors)[probe] = _open(sizes, state).probe_failed_since[probe]
    return Int.of(Status.OK)


def codes(sizes: Sizes, state: Pointer, codes: Pointer) -> Int:
    """Give the weight chip's codes for the last currents: every phase or I, then every attenuation or Q."""
    if not sizes.chip:
        return Int.of(Status.NO_CHIP)
    record, out = _open(sizes, state), codes.array(None, 2, sizes.elements, integer="uint16")
    for block in blocks(sizes.elements):
        for row in range(2):
            out[row, block] = record.codes[row, block]
    status: Int = record.excitation_status[()]
    return status


def frames(sizes: Sizes, state: Pointer, frames: Pointer) -> Int:
    """Give the SPI writes that set each ADAR1000 to the last codes: 13 a chip, of 3 bytes each."""
    if not (sizes.chip and sizes.chips_wired):
        return Int.of(Status.NO_CHIP)
    out = frames.array(None, sizes.chips_wired, WRITES, WRITE_BYTES, integer="uint8")
    record = _open(sizes, state)
    write_frames(record, sizes.chip, sizes.chips_wired, out)
    status: Int = record.excitation_status[()]
    return status


def update(sizes: Sizes, state: Pointer, measurements: Pointer) -> Int:
    """Learn from the field at each probe, with the ideal beam's peak as 1.

    With a feedback delay, they are the measurements of the excitation that many calls of `currents` ago.
    Built-in probes give what they read in a test slot, on any scale up to 2 that changes only slowly.
    """
    record, status = _open(sizes, state), Variable(Int.of(Status.OUT_OF_ORDER))
    with when(record.pending[()].equals(1)):
        record.pending[()] = 0
        status.set(Int.of(Status.OK))
        if sizes.learns:
            sent = record.slots[()] if sizes.built_in else record.excitations[()]
            given = measurements.array(MEASUREMENT, sizes.sensors, complex=True)
            status.set(learning.learn(record, sizes, sent - 1 - sizes.delay, given))
    return status.get()


def _simulate_sky(state: Record, sizes: Sizes, frame: Int, readings: View) -> None:
    boresight = probe_direction(state, frame, 0)
    for block in blocks(sizes.elements):
        amplified = amplify((state.currents[block] * state.drive[()]).fit(SHARE)).fit(SHARE)
        state.gradient[block] = amplified * state.inverse_drive[()] * state.steer[block].conj()
    for sensor in loop(sizes.sensors):
        steering = relative_steering(state, sizes, probe_direction(state, frame, sensor), boresight)
        readings[sensor] = field(state, sizes, steering, lambda at: state.gradient[at].fit(CURRENT))


def _simulate_probes(state: Record, sizes: Sizes, frame: Int, readings: View) -> None:
    undrifted = Complex(constant(1, CURRENT), constant(0, CURRENT))
    for probe in loop(sizes.sensors):
        row = partial(built_in.probe_row, state, sizes, frame, probe)
        readings[probe] = field(state, sizes, row, lambda _: undrifted)


def epoch(sizes: Sizes, state: Pointer) -> Int:
    """Run one whole update with no hardware: on the paper's amplifier, or on probes that hear no drift."""
    record = _open(sizes, state)
    count = _excite(record, sizes)
    if sizes.built_in:
        count = _excite_slot(record, sizes)
    record.pending[()] = 0
    if not sizes.learns:
        return Int.of(Status.OK)
    layout = Layout(current().format)
    layout.add("readings", MEASUREMENT, sizes.sensors, complex=True)
    readings = scratch(layout).readings
    (_simulate_probes if sizes.built_in else _simulate_sky)(record, sizes, count & sizes.frames - 1, readings)
    return learning.learn(record, sizes, count, readings)


def calls_for(sizes: Sizes) -> dict[str, Callable[..., Int]]:
    """The calls that a controller has, by name."""
    usual: tuple[Callable[..., Int], ...]
    usual = point, shape, protect, currents, slot, codes, frames, update, failures, failed_probes, epoch
    return {call.__name__: call for call in ((*usual, operate) if sizes.envelope else usual)}
