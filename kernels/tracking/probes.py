"""Where to measure next.

The first probe looks along the boresight and gives the common gain. Under the adaptive rule a few then
circle the main lobe, where coupling changes the pattern fastest, and a few follow the horizon, over which
errors that could not be seen before rise as the beam moves. The rest sweep the sky evenly.
"""

from edgebf.kernels.flow import blocks
from edgebf.kernels.functions import divide, from_int, phasor, sqrt
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.memory import Record
from edgebf.kernels.real import Real
from edgebf.kernels.tracking.sizes import SHARE, STEERING, Sizes
from edgebf.kernels.tracking.steering import Direction

_PLASTIC = 1.324717957244746  # multiples of its inverse powers fill a square more evenly than any others
_LOWEST = 0.995  # the cosine of the lowest probe's elevation, 5.7 degrees: most elements are deaf below


def _evenly(index: Int, stride: float) -> Real:
    """The fractional part of index * stride. The integer product wraps on purpose."""
    return from_int(((index * round(stride * 2**31)) >> 16) & 0x7FFF, 0x7FFF) * 2.0**-15


def is_strained(state: Record) -> Flag:
    """Whether the drive limit has lately been in the way.

    The error cannot then be removed, only shared out, which groups of probes with steps of their own do
    badly. So all sweep the sky, leaning to the horizon, where what cannot be removed gathers.
    """
    strained: Flag = state.strain[()] > 0.5
    return strained


def group_size(state: Record, sizes: Sizes) -> Int:
    """How many probes now look beside the beam, and as many again along the horizon."""
    return Int.of(0).where(is_strained(state), sizes.group_size)


def choose_probes(state: Record, sizes: Sizes, boresight: Direction, count: Int) -> None:
    """Store the probes of excitation number `count`."""
    group, frame = group_size(state, sizes), count & sizes.frames - 1
    for block in blocks(sizes.sensors):
        sensor = block.indices()
        near, sweeping = sensor <= group, sensor > 2 * group
        index = count * (sizes.sensors - 1 - 2 * group).where(sweeping, group) + sensor
        around = phasor(_evenly(index, _PLASTIC**-2), STEERING)
        outwards = _evenly(index, _PLASTIC**-1)
        # Beside the beam, from 0.7 dB to 9 dB down the main lobe; over the sky, evenly in area.
        area = outwards + (outwards * (1 - outwards) * 0.8).where(is_strained(state), 0.0)
        radius = (0.6 + 1.5 * outwards).where(near, sqrt(area, STEERING).where(sweeping, 1.0))
        offset = (around * radius).fit(SHARE)
        u, v = (
            (boresight[axis] + state.lobe[axis, 0] * offset.re + state.lobe[axis, 1] * offset.im)
            .where(near, part)
            .fit(SHARE)
            for axis, part in enumerate((offset.re, offset.im))
        )
        reach = sqrt(u * u + v * v, SHARE).max(_LOWEST)
        u, v = (divide(x * _LOWEST, reach, SHARE) for x in (u, v))
        for axis, x in enumerate((u, v, sqrt(1 - u * u - v * v, SHARE))):
            state.probes[frame, axis, block] = x.where(sensor > 0, boresight[axis])
