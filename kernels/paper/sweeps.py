"""How a beam's passes walk over the elements, where an epoch's time goes.

The passes are in `centres.py`, `weights.py` and `field.py`. Each can apply the step that the sensor `behind`
asked for while it takes the sums for the sensor `ahead`, so that a number is loaded and stored once a sensor.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from edgebf.kernels.compiler.flow import Block, block_lanes, blocks
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.paper.layout import Shape

Sensor = Int | int | None
SHORT_ROW = 4  # registers; where speed counts for more than flash, so many are walked without a loop
_ELEMENTS_A_TURN = 16  # of a light loop on a microcontroller's integers


@dataclass(frozen=True)
class Sweeps:
    """What the passes of one beam work on."""

    shape: Shape
    network: Record
    work: Record
    steering: View
    unroll: int  # rows of up to so many registers are walked without a loop

    @property
    def unrolled(self) -> bool:
        return self.shape.elements <= self.unroll * block_lanes(self.shape.elements, words=True)

    @property
    def long_rows(self) -> bool:
        """Whether these are floats on x86, in rows so long that its multipliers set the pace."""
        trace = current()
        return (
            trace.latency_bound and not trace.format.fixed and self.shape.elements > SHORT_ROW * trace.lanes
        )

    @property
    def three_products(self) -> bool:
        """Whether a tile of rows uses `GaussSum`'s method, for which AVX2 has too few registers."""
        return self.long_rows and current().registers >= 32

    def blocks(self, sums: bool = True, light: bool = True) -> Iterator[Block]:
        """A row's registers. GPU threads that share a row each see every `threads`th element of it.

        64-bit ARM loads and stores two registers at once, so there a pass that keeps no `sums` takes pairs.
        ARM takes several registers a turn, for less counting and addressing, above all in a `light` loop.
        """
        elements, trace = self.shape.elements, current()
        if trace.threads:
            return (Block(start, 1, elements) for start in range(0, elements, trace.threads))
        if trace.isa == "neon64" and not sums:
            return blocks(elements, min(self.unroll, 2), words=True, a_block=2)
        if trace.few_registers:
            a_turn = max(_ELEMENTS_A_TURN // block_lanes(elements, words=True) * light, 2)
            a_turn = a_turn if trace.format.word_bytes == 2 else 2
            return blocks(elements, a_turn, words=True, a_turn=a_turn)
        a_turn = (8 if trace.lanes == 1 else 2) if trace.short_offsets and self.unroll > 1 else 1
        return blocks(elements, self.unroll, words=True, a_turn=a_turn)

    def inputs(self, *sensors: Sensor, part: Int | None = None) -> list[View | None]:
        """Those sensors' steering vectors, or one part of them."""
        return [None if sensor is None else self.steering.part(part).row(sensor) for sensor in sensors]
