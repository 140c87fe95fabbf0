"""The pass from the currents, through the amplifiers, to one sensor."""

from collections.abc import Sequence
from functools import partial

from edgebf.kernels.compiler.flow import barrier
from edgebf.kernels.compiler.integer import words
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.folds import across_threads
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import ComplexSum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.neurons import amplifier_gain
from edgebf.kernels.paper.layout import STEERING
from edgebf.kernels.paper.sweeps import Sweeps


def _monic(amplifier: Sequence[float]) -> tuple[Sequence[float], float]:
    """The coefficients over the last, and that. In floating point this saves three products an element."""
    scale = amplifier[-1] if abs(amplifier[-1]) > 1e-6 and not current().format.fixed else 1.0
    return [coefficient / scale for coefficient in amplifier], scale


def received(sweep: Sweeps, sensor: Int | int) -> tuple[Complex, Real]:
    """What the sensor receives through the amplifiers, and the squared length of its steering vector."""
    shape = sweep.shape
    field, power = ComplexSum(shape.elements), words.Dot(2 * shape.elements)
    dropped = words.spare_bits_squared(2 * shape.elements, STEERING)
    currents, steering = sweep.network.currents.starting(), sweep.steering.row(sensor)
    amplifier, scale = _monic(shape.amplifier) if shape.amplifier else (None, 1.0)
    for block in sweep.blocks(light=False):
        drive, psi = currents[block], steering[block]
        # In this order, neither factor waits for the other.
        factors = (
            (words.complex_times(drive, psi), amplifier_gain(drive, amplifier)) if amplifier else (drive, psi)
        )
        if current().few_registers:
            barrier()  # or the next register's work is begun, and spilled
        if current().format.fixed:
            field.add(words.complex_pair(*factors))
        else:
            field.add_product(*factors)
        coarse = psi.each(partial(words.narrowed, bits=dropped))
        power.add_products(coarse.re, coarse.re, coarse.im, coarse.im)
    return field.total().each(across_threads) * scale, across_threads(power.total())
