"""What limits a case: the core's arithmetic peak, against the operations that the case needs."""

import numpy as np

from edgebf.benchmark.problem import EPOCHS, Size
from edgebf.benchmark.stopwatch import Contender
from edgebf.kernels.compiler.flow import Block, Variable, loop
from edgebf.kernels.compiler.kernel import Kernel, host_vector_bytes
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import FORMATS, Signal
from edgebf.tracking.timing import compiled

_CHAINS, _STEPS = 12, 2000  # enough independent chains to fill every pipe, few enough for 16 registers
_NUMBER = Signal("number", 1.0)


def _multiply_adds(lanes: int, numbers: Pointer) -> None:
    rows, block = numbers.array(_NUMBER, _CHAINS + 1, lanes), Block(0, lanes, lanes)
    factor, chains = rows[_CHAINS, block], [Variable(rows[k, block]) for k in range(_CHAINS)]
    for _ in loop(_STEPS):
        for chain in chains:
            chain.set(chain.get() * factor + factor)
    for k, chain in enumerate(chains):
        rows[k, block] = chain.get()


def peak() -> Contender:
    """Nothing but float32 multiply-adds. Its time an epoch is that of one of them, on one number."""
    lanes = host_vector_bytes() // 4
    numbers = np.full((_CHAINS + 1, lanes), 0.5, np.float32)
    call = Kernel(_multiply_adds, lanes, FORMATS["float32"]).callback().address, numbers
    return Contender("peak", Size(0, 0, 0), "float32", compiled(numbers, [[call]]), _CHAINS * _STEPS * lanes)


def multiply_adds(size: Size, tables: bool) -> float:
    """The real multiplications in an epoch, nearly all fused with an addition. Padding is not counted."""
    elements, neurons, sensors = size
    each_step = 14 * elements + 50 * neurons  # the amplifiers and the field; the exponentials and the steps
    if not tables:
        return sensors * (each_step + 2 * elements + 16 * neurons * elements)
    rows = sensors if sensors <= neurons else 2 * neurons  # mixed into the currents, or stepped and mixed
    each_call = 2 * sensors * elements + (8 if sensors <= neurons else 4) * neurons * elements
    return sensors * (each_step + 4 * rows * elements + 6 * neurons * sensors + each_call / EPOCHS)
