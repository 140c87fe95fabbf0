"""Where sky feedback measures next.

The first probe looks along the boresight and gives the common gain, and now and then the second does too.
A few circle the main lobe, where coupling changes the pattern fastest, and a few follow
the horizon, over which unseen errors rise as the beam moves. The rest sweep the sky evenly,
and some of those look into the nulls at every other update.
"""

from edgebf.kernels.compiler.flow import blocks, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.functions import divide, from_int, phasor, sqrt
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.tracking.noise import repeats
from edgebf.kernels.tracking.settings import LOWEST_PROBE, NEAR_RADII
from edgebf.kernels.tracking.sizes import NULL, SHARE, STEERING, SWEEP, Sizes
from edgebf.kernels.tracking.steering import Direction, null_direction

_PLASTIC = 1.324717957244746  # multiples of its inverse powers fill a square more evenly than any others


def _evenly(index: Int, stride: float) -> Real:
    """The fractional part of index * stride. The integer product wraps on purpose."""
    return from_int(((index * round(stride * 2**31)) >> 16) & 0x7FFF, 0x7FFF) * 2.0**-15


def probe_direction(state: Record, frame: Int, sensor: Int | int) -> Direction:
    return [state.probes[frame, axis, sensor] for axis in range(3)]


def probe_group(sizes: Sizes, count: Int, sensor: Int) -> Int:
    """NEAR, RIM, SWEEP or NULL."""
    size = sizes.group_size
    usual = (sensor > size).to_int() + (sensor > 2 * size).to_int() if size else Int.of(SWEEP)
    return usual.where(~_looks_into_null(sizes, sensor, count), NULL) if sizes.null_sensors else usual


def _looks_into_null(sizes: Sizes, sensor: Int, count: Int) -> Flag:
    """Whether it is the sensor's turn. One that only ever looked into a null would pass for dead."""
    return (sensor >= sizes.sensors - sizes.null_sensors) & ((sensor + count) & 1).equals(0)


def _turn_to_nulls(state: Record, sizes: Sizes, count: Int, first: Int) -> None:
    """Each sensor whose turn it is takes the next null. For one that is not set, it sweeps on."""
    for sensor in loop(sizes.sensors, start=first.max(sizes.sensors - sizes.null_sensors)):
        with when(_looks_into_null(sizes, sensor, count)):
            null = state.next_null[()].max(0).min(sizes.nulls - 1)
            state.next_null[()] = (null + 1).where(null < sizes.nulls - 1, 0)
            direction, is_set = null_direction(state, null)
            with when(is_set):
                for axis, part in enumerate(direction):
                    state.probes[count & sizes.frames - 1, axis, sensor] = part


def choose_probes(state: Record, sizes: Sizes, boresight: Direction, count: Int) -> None:
    """Store the probes of excitation number `count`."""
    group, frame = sizes.group_size, count & sizes.frames - 1
    along_beam = repeats(count).to_int() if sizes.learns else Int.of(0)
    for block in blocks(sizes.sensors):
        sensor = block.indices()
        near, sweeping = sensor <= group, sensor > 2 * group
        index = count * Int.of(sizes.sensors - 1 - 2 * group).where(sweeping, group) + sensor
        around = phasor(_evenly(index, _PLASTIC**-2), STEERING)
        outwards = _evenly(index, _PLASTIC**-1)
        beside = NEAR_RADII[0] + outwards * (NEAR_RADII[1] - NEAR_RADII[0])
        radius = beside.where(near, sqrt(outwards, STEERING).where(sweeping, 1.0))  # even in area
        offset = (around * radius).fit(SHARE)
        u, v = (
            (boresight[axis] + state.lobe[axis, 0] * offset.re + state.lobe[axis, 1] * offset.im)
            .where(near, part)
            .fit(SHARE)
            for axis, part in enumerate((offset.re, offset.im))
        )
        reach = sqrt(u * u + v * v, SHARE).max(LOWEST_PROBE)
        u, v = (divide(x * LOWEST_PROBE, reach, SHARE) for x in (u, v))
        for axis, x in enumerate((u, v, sqrt(1 - u * u - v * v, SHARE))):
            state.probes[frame, axis, block] = x.where(sensor > along_beam, boresight[axis])
    if sizes.null_sensors:
        _turn_to_nulls(state, sizes, count, along_beam + 1)
