"""Nulls on the board: the least change to the taper that darkens some directions and keeps the peak.

It solves the least squares of `edgebf.antenna.nulling` one row at a time (Kaczmarz's method). Each row is
computed again when its turn comes, so no matrix is stored or inverted.
"""

from dataclasses import dataclass, replace

from edgebf.kernels.compiler.flow import Variable, blocks, loop, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, View, scratch
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant, divide, from_int
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.pointing.null_rule import (
    CLIPS,
    FADE_DB,
    FADE_SPREAD_RAD,
    MOST_CHANGE,
    MOST_NULLS,
    SLOPE_STRENGTH,
)
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.tracking.sizes import CURRENT, STEERING, Sizes
from edgebf.kernels.tracking.steering import Direction, relative_steering, steering_blocks

_MOST_SWEEPS = 24
_SETTLED = 3e-4  # converged once no step of a sweep is larger than this share of the strongest weight

_STEP = Signal("null step", 4.0, full=True)
_INVERSE = Signal("inverse row power", 64.0)
_IN_RANGE = 3.99  # a bound on means and scaled weights, which spares the code that would saturate them
_LENGTH_TOLERANCE = 0.02
_REFUSED = -1  # ends the sweeps as settling does


@dataclass(frozen=True)
class NullSizes:
    """What the null kernel is specialised on."""

    controller: Sizes
    taper: tuple[float, ...]  # as stored in the controller's format
    centre: tuple[float, ...]  # of the taper, in wavelengths, along each axis
    reach: tuple[float, ...]  # from there to the farthest element; 0 along an axis with no extent
    moment_power: tuple[float, ...]  # the mean of ((position - centre) / reach)^2 along each axis
    spread: tuple[tuple[float, ...], ...]  # S, where |S (null - boresight)| is the rms phase spread in rad
    ceiling: float  # the taper's highest sidelobe, as the mean field of an element
    taper_power: float  # the mean of its squares

    @property
    def slopes(self) -> list[int]:
        """The axes along which the peak can move."""
        return [axis for axis, reach in enumerate(self.reach) if reach]


def _mean(total: Real, sizes: NullSizes) -> Real:
    return (total * (1 / sizes.controller.elements)).within(_IN_RANGE).fit(_STEP)


def _ramp(value: Real, zero_at: float, one_at: float) -> Real:
    return ((value - zero_at) * (1 / (one_at - zero_at))).clip(0, 1).fit(_STEP)


def null_strength(sizes: NullSizes, field: Complex, null: Direction, boresight: Direction) -> Real:
    """1 among the sidelobes, and 0 inside a main or grating lobe, where a null would wreck the beam."""
    held, released = (10 ** (level_db / 10) for level_db in FADE_DB)
    level = (field * (1 / sizes.ceiling)).fit(_STEP).power().fit(Signal("", 8.0))
    spread: Real = constant(0, _STEP)
    for row in sizes.spread:
        terms = [(null[axis] - boresight[axis]) * factor for axis, factor in enumerate(row) if factor]
        along = sum(terms[1:], terms[0]).fit(_STEP)
        spread = spread + along * along
    return _ramp(level, released, held) * _ramp(spread.fit(_STEP), *(limit**2 for limit in FADE_SPREAD_RAD))


def _store_row(state: Record, sizes: NullSizes, index: Int, null: Direction, boresight: Direction) -> None:
    """One constraint's row: the steering to a null or, for a negative index, the peak's slope on an axis."""
    controller = sizes.controller
    with when(index >= 0):
        # A pattern that all elements share scales the whole row, and so does not move a null.
        plain = controller if controller.pattern == "individual" else replace(controller, pattern="isotropic")
        steering = relative_steering(state, plain, null, boresight)
        for block in steering_blocks(controller):
            state.row[block] = steering(block)
    for place, axis in enumerate(sizes.slopes):
        with when(index.equals(-1 - place)):
            for block in blocks(controller.elements):
                moment = (state.positions[axis, block] - sizes.centre[axis]) * (1 / sizes.reach[axis])
                state.row[block] = block.trim(Complex(moment.within(1.01), constant(0, STEERING)))


def _project(state: Record, sizes: NullSizes, index: Int, weights: View) -> Complex:
    """The weights' projection on the row: (row . weights) / |row|^2."""
    elements, individual = sizes.controller.elements, sizes.controller.pattern == "individual"
    field, power = ComplexSum(elements), Sum(elements)
    for block in blocks(elements):
        field.add(state.row[block] * weights[block])
        if individual:
            power.add(state.row[block].power())
    inverse = constant(1, _INVERSE)
    if individual:
        inverse = divide(inverse, power.total() * (1 / elements) + 1e-3, _INVERSE)
    else:  # the rows' mean powers are known beforehand
        for place, axis in enumerate(sizes.slopes):
            inverse = inverse.where(~index.equals(-1 - place), min(1 / sizes.moment_power[axis], 60.0))
    return (field.total().each(lambda part: _mean(part, sizes)) * inverse).fit(_STEP)


def bound_weights(sizes: NullSizes, taper: View, weights: View, largest: View) -> None:
    """Shrink the change from the taper to its limit, and then the weights until none is above 1.

    To save flash both stages share one loop, whose `origin` is first the taper and then zero.
    """
    elements = sizes.controller.elements
    for stage in loop(2):
        changed, largest[()], origin = Sum(elements), 0.0, from_int(1 - stage, 1)
        for k in loop(elements):
            power = Complex(weights[k].re - taper[k] * origin, weights[k].im).power().fit(_STEP)
            changed.add(power)
            largest[()] = largest[()].max(power)
        most = MOST_CHANGE**2 * sizes.taper_power
        ratio = (_mean(changed.total(), sizes) * (1 / most)).where(stage.equals(0), largest[()])
        # 2 / (1 + x) is never above 1 / sqrt(x), and is close to it near 1, without a square root's flash.
        scale = divide(constant(2, _STEP), ratio.max(1.0) + 1, _STEP).within(1.001)
        for k in loop(elements):
            kept = (taper[k] * origin).within(1.001)
            shrunk = Complex((weights[k].re - kept) * scale + kept, weights[k].im * scale)
            weights[k] = shrunk.within(_IN_RANGE)


def place_nulls(state: Record, sizes: NullSizes, taper: View, nulls: View, count: Int, weights: View) -> Int:
    """Fill `weights` for the state's boresight. They start from the taper, with any band lowered.

    `nulls` holds `count` unit vectors. One that is zero, or behind the array, is passed over.
    """
    elements, slopes = sizes.controller.elements, len(sizes.slopes)
    layout = Layout(current().format)
    layout.add("largest", _STEP)
    layout.add("strength", _STEP, MOST_NULLS + 3)
    layout.add("removed", _STEP, MOST_NULLS + 3, complex=True)
    work, boresight = scratch(layout), [state.boresight[axis] for axis in range(3)]
    outcome, unsettled = Variable(Int.of(Outcome.OK)), Variable((count > 0).to_int())
    for k in loop(elements):
        weights[k] = Complex(taper[k], constant(0, CURRENT))
    for sweep in loop(_MOST_SWEEPS):
        with when(unsettled.get() > 0):
            unsettled.set((sweep < 2).to_int())
            for index in loop(count.min(MOST_NULLS), -slopes):
                place, null = index + slopes, [nulls[index.max(0) * 3 + axis] for axis in range(3)]
                _store_row(state, sizes, index, null, boresight)
                field = _project(state, sizes, index, weights)
                with when(sweep.equals(0)):  # the weights are still the taper
                    strength = null_strength(sizes, field, null, boresight)
                    length = null[0] * null[0] + null[1] * null[1] + null[2] * null[2]
                    unused = length < _LENGTH_TOLERANCE
                    behind = unused | (null[2] < -1e-3)
                    work.strength[place] = strength.where(~behind, 0.0).where(index >= 0, SLOPE_STRENGTH)
                    work.removed[place] = 0j
                    let_go = (index >= 0) & ~behind & (strength < 0.999)
                    outcome.set(Int.of(Outcome.NULL_NOT_HELD).where(let_go, outcome.get()))
                    valid = unused | (abs(length - 1) < _LENGTH_TOLERANCE)
                    unsettled.set(unsettled.get().where(valid, _REFUSED))
                with when(sweep > 0):
                    # A row of strength s removes the share s of the field that would be there without it.
                    removed = work.removed[place]
                    work.removed[place] = (field + removed) * work.strength[place].within(1.001)
                    step = (work.removed[place] - removed).within(_IN_RANGE).fit(_STEP)
                    unsettled.set(unsettled.get() | (step.power() > _SETTLED**2).to_int())
                    for block in blocks(elements):
                        weights[block] = weights[block] - state.row[block].conj() * step
            with when((sweep > 0) & (sweep <= CLIPS)):
                for k in loop(elements):
                    power = weights[k].power().min(2.0).within(2.0).fit(_STEP)
                    weights[k] = (weights[k] * (1.5 - power.max(1.0) * 0.5).fit(_STEP)).within(_IN_RANGE)
                    unsettled.set(unsettled.get() | (power > 1.002).to_int())
        if sizes.controller.keep_out:  # the nulls' strengths were for the taper, and are now known
            with when(sweep.equals(0)):
                for block in blocks(elements):
                    weights[block] += state.band_change[block]
    bound_weights(sizes, taper, weights, work.largest)
    return outcome.get().where(unsettled.get() > _REFUSED, Outcome.BAD_VALUE)
