"""From measurements to the change in the currents that would remove their error."""

from collections.abc import Callable
from dataclasses import dataclass

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Block, Variable, blocks, loop, when
from edgebf.kernels.formats import Signal
from edgebf.kernels.functions import constant, divide, from_int, sqrt
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.memory import Record, View
from edgebf.kernels.real import Real
from edgebf.kernels.sums import ComplexSum, Sum
from edgebf.kernels.tracking.excitation import complex_ratio
from edgebf.kernels.tracking.probes import group_size, is_strained
from edgebf.kernels.tracking.sizes import (
    CURRENT,
    ERROR,
    GAIN,
    GRADIENT,
    MEASUREMENT,
    NEAR,
    POWER,
    RIM,
    SHARE,
    SPREAD,
    SWEEP,
    Sizes,
)
from edgebf.kernels.tracking.steering import Direction, relative_steering, unit

MEMORY = Signal("memory", 2048.0, long=True)
_WEAKEST_GAIN = 1 / 16
_UNUSUAL = 25.0  # times the usual squared error; Gaussian noise passes it once in 7e10
_SIGNIFICANT = 10.0  # squared standard errors by which the error must exceed the noise to raise the step
_FEW = 8.0  # measurements, below which the usual error is not known
_LONGEST_MEMORY = 256.0
_TRUSTING_MEMORY = 1024.0
_STALE = 25.0  # as _SIGNIFICANT, to give up trust in a calibration
_STRAINED_STEP = 0.5
_LARGE_CORRECTION = 0.25
_LEVEL_SLACK = 0.04
_WEAK = 0.02  # a squared nominal current


def is_present(measurement: Complex) -> Flag:
    """False for NaN, infinity, full scale and the integer that marks a missing value."""
    ceiling = 0.98 * MEASUREMENT.limit
    return (abs(measurement.re) < ceiling) & (abs(measurement.im) < ceiling)


def is_trusting(state: Record) -> Flag:
    """Whether the network was calibrated better than feedback could keep it, and still seems to be."""
    trusting: Flag = state.trusting[()].equals(1)
    return trusting


def probe_direction(state: Record, frame: Int, sensor: Int | int) -> Direction:
    return [state.probes[frame, axis, sensor] for axis in range(3)]


def field(
    state: Record, sizes: Sizes, steering: Callable[[Block], Complex], weights: Callable[[Block], Complex]
) -> Complex:
    """psi^T weights, with the ideal beam's peak as 1. The steering vector is left in `state.row`."""
    total = ComplexSum(sizes.elements)
    for block in blocks(sizes.elements):
        state.row[block] = row = steering(block)
        total.add(row * weights(block).fit(CURRENT))
    scale: Real = state.field_scale[()]
    return (total.total().fit(sizes.field) * scale).fit(ERROR)


def find_gain(state: Record, sizes: Sizes, frame: Int, measured: Complex) -> Flag:
    """Take the gain common to all measurements from the one along the boresight, if that is credible.

    Its size may not jump, but a lasting change pulls the expected size along and is accepted in the end.
    """
    boresight = probe_direction(state, frame, 0)
    steering = relative_steering(state, sizes, boresight, boresight)
    expected = field(state, sizes, steering, lambda block: state.nominal[block])
    if sizes.direct:
        expected = (expected * state.aimed[frame]).fit(ERROR)
    measured = measured.fit(ERROR)
    power = measured.power() + 1e-8
    size, usual = divide(expected.power(), power, GAIN), state.loss[()]
    credible: Flag = (size < 2 * usual) & (2 * size > usual) & (size < _WEAKEST_GAIN**-2)
    # A direct form that points elsewhere shows nothing of the gain, and must learn all the same.
    aimed: Flag = state.aimed[frame].power() > 0.1 if sizes.direct else Int.of(1) > 0
    with when(aimed):
        state.loss[()] = size.min(usual * 1.25).max(usual * 0.8).clip(1 / 64, _WEAKEST_GAIN**-2)
    with when(aimed & credible):
        state.least_loss[()] = state.loss[()].min(state.least_loss[()] * (1 + 2**-13))
        state.inverse_gain[()] = (expected * measured.conj()).each(lambda part: divide(part, power, GAIN))
    return credible | ~aimed


@dataclass(frozen=True)
class _Group:
    """What one group of probes has lately seen, which sets its step and what it takes for unusual."""

    state: Record
    index: Int
    noise: Real  # squared, in one measurement
    most_step: Real

    def error_share(self, significance: float) -> tuple[Real, Flag]:
        """The share of the squared error that is not noise, and whether it is surely more than none."""
        excess = self.state.excess[self.index].max(0.0)
        share = divide(excess, excess + self.noise, SHARE).within(1.01)
        return share, share * share * self.state.memory[self.index] > (1 - share) * (1 - share) * significance

    def step(self) -> Real:
        """The step that leaves the least error behind is about the share of it that is not noise."""
        state, (share, certain) = self.state, self.error_share(_SIGNIFICANT)
        step: Real = (share * state.eagerness[self.index]).where(certain, 0.0).min(self.most_step)
        step = step.min(_STRAINED_STEP).where(is_strained(state), step)
        return step.max(state.least_step[self.index]).where(~is_trusting(state), 0.0).fit(SHARE)

    def tolerance(self) -> Real:
        """The squared error, beyond the noise's share, above which a measurement is unusual."""
        usual = self.state.excess[self.index].max(0.0) * _UNUSUAL
        tolerance: Real = usual.where(self.state.memory[self.index] > _FEW, self.state.wildest[()])
        return tolerance.fit(POWER)

    def remember(self, excess: Real, count: Real, step: Real) -> None:
        """Average in `count` measurements' total excess, over a shorter time while errors fall quickly."""
        state = self.state
        longest = divide(constant(_LONGEST_MEMORY, MEMORY), 1 + step * 3, MEMORY)
        longest = longest.where(~is_trusting(state), _TRUSTING_MEMORY)
        memory = (state.memory[self.index] + count).min(longest).max(count).max(1.0).fit(MEMORY)
        state.excess[self.index] += divide(excess - state.excess[self.index] * count, memory, POWER)
        state.memory[self.index] = memory


def gather(state: Record, sizes: Sizes, frame: Int, measurements: View) -> tuple[Int, Int]:
    """Store the gradient, and return how many measurements were used and how many were wild.

    Each error is taken less what the earlier probes' steps will remove, since probes may overlap.
    """
    boresight, inverse_gain = probe_direction(state, frame, 0), state.inverse_gain[()]
    noise = (state.noise[()] * inverse_gain.power() + state.chip_noise[()]).fit(POWER)
    # Where coupling dims the beam itself, dividing by its gain raises the loop's gain everywhere else.
    dimming = sqrt(divide(state.least_loss[()], state.loss[()], SHARE), SHARE).min(1.0)
    most_step = (state.most_step[()] * dimming).fit(SHARE)
    used, wild, size = Variable(Int.of(0)), Variable(Int.of(0)), group_size(state, sizes)
    for block in blocks(sizes.elements):
        state.gradient[block] = 0j
    for index in loop(SWEEP + 1, start=NEAR if sizes.group_size else SWEEP):
        group, excess, seen = _Group(state, index, noise, most_step), Sum(sizes.sensors), Variable(Int.of(0))
        step, tolerance = group.step(), group.tolerance()
        first = 0 if sizes.direct else 1 + index * size
        for sensor in loop((first + size).where(index <= RIM, sizes.sensors), start=first):
            measured = measurements[sensor]
            with when(is_present(measured)):
                steering = relative_steering(state, sizes, probe_direction(state, frame, sensor), boresight)
                desired = field(state, sizes, steering, lambda at: state.nominal[at] - state.gradient[at])
                radiated = (measured.fit(MEASUREMENT) * inverse_gain).fit(ERROR)
                error = (desired - radiated).fit(ERROR)
                # The gain's own noise is in the error too, as far as the probe is in the beam.
                own_noise = (noise + noise * desired.power().fit(POWER)).fit(POWER)
                power, gate = error.power().fit(POWER), (tolerance + own_noise * _UNUSUAL).fit(POWER)
                sound = power < state.wildest[()] + own_noise * _UNUSUAL
                seen.set(seen.get() + sound.to_int())
                wild.set(wild.get() + (~sound).to_int())
                with when(sound):
                    # An unusual error is cut down, not dropped: if it is real, it lasts and widens the gate.
                    excess.add((power.min(gate) - own_noise).fit(POWER))
                    share = Variable(state.step_scale[()])
                    with when(power > gate):
                        share.set((share.get() * sqrt(divide(gate, power, SHARE), SHARE)).fit(SPREAD))
                    _descend(state, sizes, (error * (share.get() * step).fit(GRADIENT)).fit(GRADIENT))
        used.set(used.get() + seen.get())
        group.remember(excess.total(), from_int(seen.get(), sizes.sensors), step)
    with when(is_trusting(state)):
        _, stale = _Group(state, Int.of(SWEEP), noise, most_step).error_share(_STALE)
        state.trusting[()] = Int.of(0).where(stale & (state.memory[SWEEP] > 4 * _FEW), 1)
    return used.get(), wild.get()


def _descend(state: Record, sizes: Sizes, correction: Complex) -> None:
    for block in blocks(sizes.elements):
        towards = state.row[block].conj() * state.emphasis[block]
        state.gradient[block] = state.gradient[block].plus_product(towards, correction)


def _follow_turned_elements(state: Record, block: Block, turn: Complex) -> None:
    """Turn the gradient with any weight that has had to turn by more than 45 degrees.

    Such a weight is cancelling a phase error, and past 90 degrees the plain gradient would climb. Small
    turns are left alone, as they are mostly for coupling, and so are those of the weakest elements.
    """
    turn = Complex(turn.re + _WEAK, turn.im).fit(CURRENT)
    turned = turn.re < abs(turn.im)
    with when(turned.any()):
        state.gradient[block] *= unit(turn).where(turned, 1.0)


def constrain(state: Record, sizes: Sizes) -> None:
    """Give back what the drive limit cut off, so that weights cannot wind up, and hold the beam's level.

    The level is free once the common gain is divided out, so the correction form takes from the gradient
    whatever would change the sum of the weights. A dead element's weight grows at the others' expense,
    so the level is also restored if the corrections, with the largest cut down, no longer cancel.
    The direct form works on steered currents, so its gradient is steered.
    """
    drift, level, typical = ComplexSum(sizes.elements), ComplexSum(sizes.elements), Sum(sizes.elements)
    for block in blocks(sizes.elements):
        nominal, phases = state.nominal[block], state.steer[block]
        weight = (state.currents[block] * phases.conj()).fit(CURRENT)
        _follow_turned_elements(state, block, weight * nominal.conj())
        gradient = (state.gradient[block] + state.overshoot[block]).fit(GRADIENT)
        state.gradient[block] = gradient * phases if sizes.direct else gradient
        drift.add(gradient)
        level.add(nominal.fit(GRADIENT))
        typical.add((weight.re - nominal.re).clip(-_LARGE_CORRECTION, _LARGE_CORRECTION))
    if not sizes.direct:
        share = complex_ratio(*((x.total() * state.field_scale[()]).fit(ERROR) for x in (drift, level)))
        off_level = (typical.total() * state.field_scale[()]).fit(ERROR)
        restoring = (off_level - off_level.clip(-_LEVEL_SLACK, _LEVEL_SLACK)) * 2**-5
        for block in blocks(sizes.elements):
            state.gradient[block] -= state.nominal[block] * Complex(share.re + restoring, share.im).fit(ERROR)
