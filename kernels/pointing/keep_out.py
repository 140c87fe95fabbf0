"""Lowering the band along the geostationary arc: the one kernel for it, on the desk and on the board.

The band is sampled twice to a sidelobe's width. Sweep after sweep, each sample whose field f is over its
limit moves the weights along its own steering vector a (the relaxation method of Agmon and Motzkin):

    weights -= RELAXATION * (1 - limit / |f|) * f * conj(a),   where f = mean(a * weights)

No matrix is stored or inverted, so the band may lie anywhere at the next call.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import cos, gcd, pi, sin

from edgebf.kernels.compiler.flow import Block, Variable, blocks, loop, when
from edgebf.kernels.compiler.integer import long32
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, View, scratch
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import constant, divide, from_int, phasor, sqrt
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum, Sum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.pointing.follow import WORKING
from edgebf.kernels.pointing.null_rule import SLOPE_STRENGTH
from edgebf.kernels.pointing.nulls import NullSizes, bound_weights, null_strength
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, STEERING
from edgebf.kernels.tracking.steering import Direction, relative_steering, steering_blocks

SAMPLES_PER_LOBE = 2
MOST_SWEEPS = 16
WHOLE_SWEEP = 4  # every so many sweeps look at all samples; the others at those over half their limit
RELAXATION = 1.5
SETTLED = 1.1  # it stops after a whole sweep in which no field is over its limit by more than this factor
AIM = 0.6  # the limit, as a share of the level: the field nears it from above, and peaks between samples

_STEP = Signal("band step", 1.0)
_TOTAL = Signal("band total", 4096.0, long=True)


@dataclass(frozen=True)
class BandSizes:
    """What the keep-out's kernel is specialised on."""

    nulls: NullSizes
    level: float  # to stay under, as the mean field of an element
    step_rad: float  # of longitude, between samples
    half_width_rad: float
    lines: int  # of samples, across the band
    run: int  # the elements are runs of so many, each the first run shifted: a grid's rows
    site: tuple[float, ...] = ()  # as in `Site`, for a pass table that has none

    @property
    def along(self) -> int:
        """How many samples a line has."""
        return 2 * int(pi / 2 / self.step_rad) + 1

    @property
    def samples(self) -> int:
        return self.along * self.lines

    @property
    def runs(self) -> int:
        return self.nulls.controller.elements // self.run

    @property
    def stride(self) -> int:
        """From one sample to the next that is visited. Neighbours in turn would converge far more slowly."""
        return next(k for k in range(round(0.618 * self.samples), 1 << 30) if gcd(k, self.samples) == 1)


def _work(sizes: BandSizes) -> Record:
    layout, controller = Layout(current().format), sizes.nulls.controller
    layout.add("directions", DIRECTION, 3, sizes.samples)
    layout.add("limits", WORKING, sizes.samples)  # negative where the array cannot radiate
    layout.add("near", None, sizes.samples)
    layout.add("weights", CURRENT, sizes.runs, sizes.run, complex=True)
    layout.add("run", STEERING, sizes.run, complex=True)
    layout.add("shifts", STEERING, sizes.runs, complex=True)
    layout.add("shift_positions", Signal("", 2 * controller.position.limit, long=True), 3, sizes.runs)
    layout.add("vectors", WORKING, 2, 3)
    layout.add("largest", CURRENT)
    return scratch(layout, opaque=True)


def _elements(sizes: BandSizes) -> Iterator[tuple[tuple[Int, Int], Int]]:
    """Each element's place among the runs, and its number."""
    for run in loop(sizes.runs):
        for k in loop(sizes.run):
            yield (run, k), run * sizes.run + k


def _place_samples(sizes: BandSizes, work: Record, site: View, axes: View) -> None:
    """The band in the array's frame. The rows of `axes` are east, north and up there."""
    sine, cosine, north, up = (site[k] for k in range(4))
    vectors, turn = work.vectors, sizes.step_rad / (2 * pi)
    for k in loop(sizes.along):
        ring = phasor((from_int(k - sizes.along // 2, sizes.along).fit(_TOTAL) * turn).fit(WORKING), WORKING)
        # In east, north and up: to the satellite at this longitude, and across the arc there.
        for axis, value in enumerate((ring.im, -ring.re * sine - north, ring.re * cosine - up)):
            vectors[0, axis] = value
        tangent = ring.re, (ring.im * sine).fit(WORKING), (-ring.im * cosine).fit(WORKING)
        for axis in range(3):
            after, before = (axis + 1) % 3, (axis + 2) % 3
            vectors[1, axis] = vectors[0, after] * tangent[before] - vectors[0, before] * tangent[after]
        for which in loop(2):
            x, y, z = (vectors[which, axis] for axis in range(3))
            length = sqrt(x * x + y * y + z * z + 1e-6, WORKING)
            for part in loop(3):
                vectors[which, part] = divide(vectors[which, part], length, WORKING)
        _place_across(sizes, work, axes, k)


def _place_across(sizes: BandSizes, work: Record, axes: View, k: Int) -> None:
    for line in loop(sizes.lines):
        along, across = constant(1, WORKING), constant(0, WORKING)
        for each in range(sizes.lines) if sizes.lines > 1 else ():
            offset_rad = sizes.half_width_rad * (2 * each / (sizes.lines - 1) - 1)
            along = along.where(~line.equals(each), cos(offset_rad))
            across = across.where(~line.equals(each), sin(offset_rad))
        sky = [(work.vectors[0, n] * along + work.vectors[1, n] * across).fit(WORKING) for n in range(3)]
        sample = line * sizes.along + k
        for axis in loop(3):
            work.directions[axis, sample] = (
                sky[0] * axes[0, axis] + sky[1] * axes[1, axis] + sky[2] * axes[2, axis]
            )
        # A little past the horizon and the array's plane, or the band's ends would be left bright.
        in_view = sky[2].min(work.directions[2, sample]) >= -0.75 * sizes.step_rad
        work.limits[sample], work.near[sample] = constant(0, WORKING).where(in_view, -1.0), 1


def _steer_to(state: Record, sizes: BandSizes, work: Record, sample: Direction, boresight: Direction) -> None:
    """Store the steering vector, of unit mean power, as a run's phasors and those of the shifts."""
    controller = sizes.nulls.controller
    if controller.pattern == "individual":  # then the array is one run
        steering, power = relative_steering(state, controller, sample, boresight), Sum(sizes.run)
        for block in steering_blocks(controller):
            work.run[block] = steering(block)
            power.add(work.run[block].power())
        size = sqrt((power.total() * (1 / sizes.run)).fit(WORKING) + 1e-4, WORKING)
        for block in blocks(sizes.run):
            work.run[block] = work.run[block].each(lambda part: divide(part, size, STEERING))
        return
    axes = range(2 if controller.flat else 3)
    offset = [sample[axis] - boresight[axis] for axis in axes]
    parts = (work.run, state.positions, sizes.run), (work.shifts, work.shift_positions, sizes.runs)
    for phasors, positions, count in parts[: 1 + (sizes.runs > 1)]:
        for block in blocks(count):
            first, *others = (
                long32.product(positions[axis, block], offset[axis], len(axes)) for axis in axes
            )
            phasors[block] = block.trim(phasor(sum(others, first), STEERING))


def _field(sizes: BandSizes, work: Record) -> Complex:
    """The mean of the weights times the stored steering vector."""
    total = ComplexSum(sizes.run)
    for block in blocks(sizes.run):
        total.add_product(_over_runs(sizes, work, block), work.run[block])
    return (total.total().fit(_TOTAL) * (1 / sizes.run)).fit(WORKING)


def _over_runs(sizes: BandSizes, work: Record, block: Block) -> Complex:
    if sizes.runs == 1:
        weights: Complex = work.weights[0, block]
        return weights
    total, a_turn = ComplexSum(sizes.runs), gcd(sizes.runs, 4)
    for first in loop(sizes.runs, step=a_turn):
        for run in (first + k for k in range(a_turn)):
            total.add_product(work.weights[run, block], work.shifts[run])
    return (total.partial() * (1 / sizes.runs)).fit(CURRENT)


def _subtract(sizes: BandSizes, work: Record, step: Complex) -> None:
    """Take `step` times the steering vector's conjugate from the weights."""
    for run in loop(sizes.runs):
        shifted = (step * work.shifts[run].conj()).fit(_STEP) if sizes.runs > 1 else step
        for block in blocks(sizes.run):
            work.weights[run, block] = work.weights[run, block] - work.run[block].conj() * shifted


def _hold_peak(state: Record, sizes: BandSizes, work: Record) -> None:
    """Take out the weights' first moment along each axis, which would turn the beam."""
    shape = sizes.nulls
    for axis in shape.slopes:

        def moment(element: Int, axis: int = axis) -> Real:
            arm: Real = (state.positions[axis, element] - shape.centre[axis]) * (1 / shape.reach[axis])
            return arm.fit(STEERING)

        total = ComplexSum(shape.controller.elements)
        for place, element in _elements(sizes):
            total.add(work.weights[place] * moment(element))
        share = SLOPE_STRENGTH / (shape.controller.elements * shape.moment_power[axis])
        slope = (total.total().fit(_TOTAL) * share).fit(_STEP)
        for place, element in _elements(sizes):
            work.weights[place] = work.weights[place] - slope * moment(element)


def _clip(sizes: BandSizes, work: Record) -> None:
    """Cut weights that are above 1, since scaling all of them at the end would cost EIRP."""
    for run in loop(sizes.runs):
        for block in blocks(sizes.run):
            power = work.weights[run, block].power().fit(CURRENT)
            work.weights[run, block] *= (1.5 - power.clip(1, 2) * 0.5).fit(STEERING)


def lower_band(
    state: Record, sizes: BandSizes, taper: View, boresight: Direction, site: View, axes: View, weights: View
) -> None:
    """Fill `weights` with the taper, changed a little so that the band is dark, and with none above 1."""
    work = _work(sizes)
    _place_samples(sizes, work, site, axes)
    for run in loop(sizes.runs):
        for axis in loop(2 if sizes.nulls.controller.flat else 3):
            work.shift_positions[axis, run] = (
                state.positions[axis, run * sizes.run] - state.positions[axis, 0]
            )
        for block in blocks(sizes.run):
            work.weights[run, block] = 0j
    for place, element in _elements(sizes):
        work.weights[place] = Complex(taper[element], constant(0, CURRENT))
    following, unsettled = Variable(Int.of(0)), Variable(Int.of(1))
    for sweep in loop(1 + MOST_SWEEPS):  # the first only reads the taper's field
        with when(unsettled.get() > 0):
            whole = (sweep & WHOLE_SWEEP - 1).equals(0)
            unsettled.set((~whole).to_int())
            for _ in loop(sizes.samples):
                sample, wrap = following.get(), sizes.samples - sizes.stride
                following.set(sample + Int.of(sizes.stride).where(sample < wrap, -wrap))
                with when(((work.near[sample] > 0) | whole) & (work.limits[sample] >= 0)):
                    over = _visit(state, sizes, work, sample, boresight, sweep)
                    unsettled.set(unsettled.get() | over.to_int())
            with when(sweep > 0):
                _hold_peak(state, sizes, work)
            with when((sweep > 0) & (sweep < MOST_SWEEPS) & (unsettled.get() > 0)):
                _clip(sizes, work)
    for place, element in _elements(sizes):
        weights[element] = work.weights[place].clip(1.4)
    bound_weights(sizes.nulls, taper, weights, work.largest)


def _visit(
    state: Record, sizes: BandSizes, work: Record, sample: Int, boresight: Direction, sweep: Int
) -> Flag:
    """Bring one sample under its limit, and say if it was well over."""
    direction = [work.directions[axis, sample] for axis in range(3)]
    _steer_to(state, sizes, work, direction, boresight)
    field = _field(sizes, work)
    size = sqrt(field.power(), WORKING)
    with when(sweep.equals(0)):  # in the main lobe or a grating lobe, the taper's own field is the limit
        strength = null_strength(sizes.nulls, field, direction, boresight)
        work.limits[sample] = size * (1 - strength) + strength.fit(WORKING) * (AIM * sizes.level)
    limit = work.limits[sample]
    work.near[sample] = (size > limit * 0.5).to_int()
    with when((sweep > 0) & (size > limit)):
        share = (1 - divide(limit, size, WORKING)) * RELAXATION
        _subtract(sizes, work, (field * share.fit(WORKING)).fit(_STEP))
    over: Flag = size > limit * SETTLED
    return over
