"""From a boresight to the currents that the array is driven with."""

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import Variable, blocks, when
from edgebf.kernels.functions import constant, divide, sqrt
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.memory import Record
from edgebf.kernels.real import Real
from edgebf.kernels.sums import ComplexSum
from edgebf.kernels.tracking import network
from edgebf.kernels.tracking.codes import choose_codes
from edgebf.kernels.tracking.probes import choose_probes
from edgebf.kernels.tracking.sizes import CURRENT, ERROR, SHARE, Sizes
from edgebf.kernels.tracking.steering import steer

_STRAIN_RATE = 1 / 32


def complex_ratio(top: Complex, bottom: Complex) -> Complex:
    """top / bottom, for a result of at most 8."""
    power = bottom.power() + 1e-9
    return (top * bottom.conj()).each(lambda part: divide(part, power, ERROR))


def how_often(so_far: Real, happened: Flag, rate: float) -> Real:
    """The share of recent updates in which something happened. The floor keeps it from going subnormal."""
    return (so_far + (constant(1, SHARE).where(happened, 0.0) - so_far) * rate).max(1e-6)


def excite(state: Record, sizes: Sizes, count: Int) -> Flag:
    """Store the currents, codes and probes of excitation number `count`; say if the drive limit bit."""
    boresight = [state.boresight[axis] for axis in range(3)]
    steer(state, sizes, boresight)
    if sizes.neurons:
        network.activate(state, sizes)
    limit, limited = state.drive_limit[()], Variable(Int.of(0))
    commanded, nominal = ComplexSum(sizes.elements), ComplexSum(sizes.elements)
    for block in blocks(sizes.elements):
        phases, learnt = state.steer[block], network.output(state, sizes, block).fit(CURRENT)
        wanted = (learnt * phases.conj() if sizes.direct else learnt + state.nominal[block]).fit(CURRENT)
        state.overshoot[block] = 0j
        over = wanted.power() > limit * limit
        with when(over.any()):
            cut = (divide(limit, sqrt(wanted.power(), ERROR), SHARE) - 1).where(over, 0.0)
            state.overshoot[block] = wanted * cut
            limited.set(Int.of(1))
        weight = (wanted + state.overshoot[block]).fit(CURRENT)
        state.currents[block] = block.trim((weight * phases).fit(CURRENT))
        if sizes.direct:
            commanded.add(weight)
            nominal.add(state.nominal[block])
    if sizes.chip:
        choose_codes(state, sizes, sizes.chip)
    bit = limited.get() > 0
    state.strain[()] = how_often(state.strain[()], bit, _STRAIN_RATE)
    if sizes.sensors:
        choose_probes(state, sizes, boresight, count)
    if sizes.direct:
        totals = (total.total().fit(sizes.field) * state.field_scale[()] for total in (commanded, nominal))
        state.aimed[count & sizes.frames - 1] = complex_ratio(*(total.fit(ERROR) for total in totals))
    return bit
