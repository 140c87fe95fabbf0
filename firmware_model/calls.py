"""The controller as it flies: its calls, modes and counters. The arithmetic is in `kernels`.

No integer in the state is used as an index without a mask, so no content can lead outside the buffer.
"""

from collections.abc import Callable
from functools import partial

from edgebf.firmware_model.state import Mode, Status, state_layout, watched
from edgebf.kernels.fixed import Fixed
from edgebf.kernels.flow import Variable, blocks, loop, when
from edgebf.kernels.formats import Signal
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.memory import Pointer, Record, View
from edgebf.kernels.neurons import amplify
from edgebf.kernels.trace import current
from edgebf.kernels.tracking import feedback, network
from edgebf.kernels.tracking.chip_frames import WRITE_BYTES, WRITES, write_frames
from edgebf.kernels.tracking.excitation import excite, how_often
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, MEASUREMENT, SHARE, SWEEP, Sizes
from edgebf.kernels.tracking.steering import relative_steering

_PATIENCE = 4  # excitations without learning before the controller holds
_COVERAGE = 4  # measurements an element before it counts as tracking
_DOUBT_RATE = 1 / 64


def _open(sizes: Sizes, pointer: Pointer) -> Record:
    state = Record(state_layout(sizes, current().format), pointer)
    if sizes.watch:
        current().watcher = partial(_watch, state, watched(sizes))
    return state


def _watch(state: Record, signals: tuple[Signal, ...], signal: Signal, value: Fixed, saturated: Flag) -> None:
    if signal in signals:
        index, size, count = signals.index(signal), Int(abs(value).value), saturated.to_int()
        for lane in range(value.lanes):
            state.peaks[index] = state.peaks[index].max(size.lane(lane))
            state.saturations[index] += count.lane(lane)


def _enter(state: Record, mode: Mode, flag: Flag) -> None:
    state.mode[()] = Int.of(mode).where(flag, state.mode[()])


def point(sizes: Sizes, state: Pointer, direction: Pointer) -> Int:
    """Set the boresight: a unit vector in the array's frame, with z >= 0."""
    record, given = _open(sizes, state), direction.array(DIRECTION, 3)
    x, y, z = (given[axis] for axis in range(3))
    sound = (abs(x * x + y * y + z * z - 1) < 0.05) & (z > -0.01)
    with when(sound):
        for axis in range(3):
            record.boresight[axis] = given[axis]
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
    return status.get()


def protect(sizes: Sizes, state: Pointer, directions: Pointer) -> Int:
    """Set the nulls that the weight chip's rounding is kept out of: unit vectors, or zero for none."""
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


def _excite(state: Record, sizes: Sizes) -> Int:
    """Make the next excitation and return its frame."""
    count: Int = state.excitations[()]
    state.limited[()] += excite(state, sizes, count).to_int()
    state.excitations[()], state.pending[()] = count + 1, 1
    state.idle[()] = (state.idle[()] + 1).min(_PATIENCE + 1)
    with when(state.idle[()] > _PATIENCE):
        # The error grows unseen meanwhile, so what was usual is forgotten.
        _enter(state, Mode.HOLD, ~state.mode[()].equals(Mode.FAULT))
        state.covered[()] = 0
        for group in range(SWEEP + 1):
            state.memory[group] = 0.0
    with when((state.idle[()] > _PATIENCE) | feedback.is_trusting(state)):
        for block in blocks(sizes.neurons):
            state.trail[block] = state.activation[block]
    return count & sizes.frames - 1


def currents(sizes: Sizes, state: Pointer, currents: Pointer, probes: Pointer) -> Int:
    """Give the currents for the boresight, and the directions in which to measure what they radiate."""
    record = _open(sizes, state)
    frame = _excite(record, sizes)
    for block in blocks(sizes.elements):
        currents.array(CURRENT, sizes.elements, complex=True)[block] = record.currents[block]
    for block in blocks(sizes.sensors):
        for axis in range(3):
            probes.array(DIRECTION, 3, sizes.sensors)[axis, block] = record.probes[frame, axis, block]
    return Int.of(Status.OK)


def codes(sizes: Sizes, state: Pointer, codes: Pointer) -> Int:
    """Give the weight chip's codes for the last currents: every phase or I, then every attenuation or Q."""
    if not sizes.chip:
        return Int.of(Status.NO_CHIP)
    record, out = _open(sizes, state), codes.array(None, 2, sizes.elements, integer="uint16")
    for block in blocks(sizes.elements):
        for row in range(2):
            out[row, block] = record.codes[row, block]
    return Int.of(Status.OK)


def frames(sizes: Sizes, state: Pointer, frames: Pointer) -> Int:
    """Give the SPI writes that set each ADAR1000 to the last codes: 13 a chip, of 3 bytes each."""
    if not (sizes.chip and sizes.chips_wired):
        return Int.of(Status.NO_CHIP)
    out = frames.array(None, sizes.chips_wired, WRITES, WRITE_BYTES, integer="uint8")
    write_frames(_open(sizes, state), sizes.chip, sizes.chips_wired, out)
    return Int.of(Status.OK)


def _learn(state: Record, sizes: Sizes, frame: Int, measurements: View) -> Int:
    used, wild, present = (Variable(Int.of(0)) for _ in range(3))
    for sensor in loop(sizes.sensors):
        present.set(present.get() + feedback.is_present(measurements[sensor]).to_int())
    state.missing[()] += sizes.sensors - present.get()
    with when(feedback.is_present(measurements[0])):
        wild.set(Int.of(1))
        with when(feedback.find_gain(state, sizes, frame, measurements[0])):
            gathered = feedback.gather(state, sizes, frame, measurements)
            used.set(gathered[0] + int(not sizes.direct))
            wild.set(gathered[1])
        state.doubt[()] = how_often(state.doubt[()], wild.get() > used.get(), _DOUBT_RATE)
        _enter(state, Mode.FAULT, state.doubt[()] > 0.5)
        _enter(state, Mode.HOLD, state.mode[()].equals(Mode.FAULT) & (state.doubt[()] < 0.25))
    state.wild[()] += wild.get()
    sound = (used.get() > wild.get()) & ~state.mode[()].equals(Mode.FAULT)
    with when(used.get() > 0):
        state.idle[()] = state.idle[()].where(state.mode[()].equals(Mode.FAULT), 0)
    with when(sound & ~feedback.is_trusting(state)):
        feedback.constrain(state, sizes)
        network.learn(state, sizes)
        state.updates[()] += 1
    with when(sound):
        state.used[()] += used.get()
        state.covered[()] = (state.covered[()] + used.get()).min(_COVERAGE * sizes.elements)
        state.mode[()] = Int.of(Mode.ACQUIRE).where(
            state.covered[()] < _COVERAGE * sizes.elements, Mode.TRACK
        )
    return Int.of(Status.OK).where(sound, Status.REJECTED)


def update(sizes: Sizes, state: Pointer, measurements: Pointer) -> Int:
    """Learn from the field at each probe, with the ideal beam's peak as 1.

    With a feedback delay, they are the measurements of the excitation that many calls of `currents` ago.
    """
    record, status = _open(sizes, state), Variable(Int.of(Status.OUT_OF_ORDER))
    with when(record.pending[()].equals(1)):
        record.pending[()] = 0
        status.set(Int.of(Status.OK))
        if sizes.learns:
            frame = (record.excitations[()] - 1 - sizes.delay) & sizes.frames - 1
            given = measurements.array(MEASUREMENT, sizes.sensors, complex=True)
            status.set(_learn(record, sizes, frame, given))
    return status.get()


def epoch(sizes: Sizes, state: Pointer) -> Int:
    """Run `currents` and `update` as one, on the paper's amplifier in place of hardware."""
    record = _open(sizes, state)
    frame = _excite(record, sizes)
    record.pending[()] = 0
    if not sizes.learns:
        return Int.of(Status.OK)
    boresight = feedback.probe_direction(record, frame, 0)
    for block in blocks(sizes.elements):
        amplified = amplify((record.currents[block] * record.drive[()]).fit(SHARE)).fit(SHARE)
        record.gradient[block] = amplified * record.inverse_drive[()] * record.steer[block].conj()
    for sensor in loop(sizes.sensors):
        steering = relative_steering(
            record, sizes, feedback.probe_direction(record, frame, sensor), boresight
        )
        record.simulated[sensor] = feedback.field(record, sizes, steering, lambda at: record.gradient[at])
    return _learn(record, sizes, frame, record.simulated)


CALLS: dict[str, Callable[..., Int]] = {
    call.__name__: call for call in (point, shape, protect, currents, codes, frames, update, epoch)
}
