"""An equalizer's sizes, the ranges of its signals, and its state buffer.

A symbol is a digit of one bit (BPSK) or two (QPSK: in-phase low, quadrature high), and a zero bit is sent as
plus. A run of symbols is an index whose lowest digit is the newest. A *level* is the noise-free sample for
one run of `taps` symbols, so each coordinate of each centre is a level, and the centres are never stored.
"""

from dataclasses import dataclass
from typing import Literal, TypeVar

from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.numbers.formats import Format, Signal

Soft = Literal["llr", "normalised", "plain"]
Run = TypeVar("Run", int, Int)

SAMPLE = Signal("sample", 1.0)
SHARPNESS = Signal("log2(e) / width", 2.0**20, long=True)
STEP = Signal("tracking step", 0.25)
CHUNK = 128  # samples taken in at a time: a whole number of registers
_MOST_TRELLIS_LEVELS = 256  # since the trellis's nodes live on the stack


@dataclass(frozen=True)
class EqualizerSizes:
    """All that an equalizer's code depends on."""

    bits: int  # in one symbol
    parts: int  # of a sample: 1 if real, 2 if complex
    taps: int
    order: int
    delay: int
    cochannel_taps: int = 0
    feedback: bool = False
    tracking: bool = False
    soft: Soft = "llr"

    def runs(self, symbols: int) -> int:
        """How many runs of that many symbols there are."""
        return 1 << self.bits * symbols

    @property
    def levels(self) -> int:
        return self.runs(self.taps)

    @property
    def span(self) -> int:
        """How many symbols the input vector depends on."""
        return self.order + self.taps - 1

    @property
    def unknown(self) -> int:
        """How many of those the network has to weigh."""
        return self.delay + 1 if self.feedback else self.span

    @property
    def cochannel_states(self) -> int:
        return self.runs(self.order + self.cochannel_taps - 1) if self.cochannel_taps else 1

    @property
    def states(self) -> int:
        """How many centres take part in one decision."""
        return self.runs(self.unknown) * self.cochannel_states

    @property
    def history(self) -> int:
        """How many past samples are kept. Tracking looks back to the decided symbol's first sample."""
        return max(self.order - 1, self.delay if self.tracking else 0)

    @property
    def factorised(self) -> bool:
        """Whether the sum is taken along the trellis, for a register of symbols at once."""
        serial = self.feedback or self.tracking
        return not serial and not self.cochannel_taps and self.levels <= _MOST_TRELLIS_LEVELS

    @property
    def distance(self) -> Signal:
        # Each coordinate adds between -1 and 3.
        return Signal.covering("distance", 3 * self.parts * self.order, long=True)

    @property
    def weight(self) -> Signal:
        return Signal.covering("sum of activations", self.states, long=True)

    @property
    def output(self) -> Signal:
        """The soft output."""
        return Signal.covering(
            self.soft, {"llr": 127, "normalised": 0.5, "plain": self.states // 2}[self.soft]
        )

    def layout(self, number_format: Format) -> Layout:
        """The state buffer. The constants come first; all else starts as zeros."""
        layout = Layout(number_format)
        layout.add("sharpness", SHARPNESS)
        if not number_format.fixed:
            layout.add("gain", SAMPLE)
        if self.tracking:
            layout.add("step", STEP)
        layout.add("levels", SAMPLE, self.parts, self.levels)
        if self.cochannel_taps:
            layout.add("interference", SAMPLE, self.parts, self.runs(self.cochannel_taps))
        layout.add("window", SAMPLE, self.parts, self.history + CHUNK)
        if not self.factorised:
            layout.add("decided", None)
            layout.add("distances", self.distance, self.states >> self.bits)
        return layout


def spread(sizes: EqualizerSizes, run: Run, age: int, digit: int = 0) -> Run:
    """A run of symbols with one more put in at that age."""
    newer = run & sizes.runs(age) - 1
    return newer | (run - newer) << sizes.bits | digit * sizes.runs(age)
