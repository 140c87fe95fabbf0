"""The RBF Bayesian equalizer as an object that takes a stream."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.errors import InputError
from edgebf.base.ranges import check_choice
from edgebf.base.recording import finite_samples
from edgebf.equalizer.channel import States
from edgebf.equalizer.symbols import MOST_STATES, Samples, most_taps
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.equalizer.state import SAMPLE, EqualizerSizes, Soft
from edgebf.kernels.equalizer.stream import equalize

MOST_ORDER, MOST_STEP = 64, 0.1
_MOST_PLAIN_STATES = 4096  # past this many, decision feedback is the default
_INDEX_BITS = 31  # the symbols that an input depends on share one int32


def check_window(states: States, order: int, delay: int) -> None:
    """Refuse an input that cannot be, or that does not depend on the decided symbol."""
    if not 1 <= order <= MOST_ORDER:
        raise InputError(f"order: {order} is not from 1 to {MOST_ORDER}")
    if not 0 <= delay <= order + states.taps - 2:
        raise InputError(
            f"delay: {delay} is out of range; with {states.taps} taps and order {order} "
            f"it must be from 0 to {order + states.taps - 2}"
        )


@dataclass(frozen=True)
class Structure:
    """What an equalizer sees of the stream, and which symbol it decides.

    `order`: how many of the last samples are its input.
    `delay`: how many samples ago the decided symbol was sent.
    `feedback`: whether it takes its earlier decisions as true, which leaves fewer states.
    `tracking`: the step with which it follows a drifting channel; 0 is off.

    With an alphabet of A symbols there are A^(order + taps - 1) states, times the co-channel's, and at most
    65,536. Feedback leaves A^(delay + 1). Tracking lags by about 1 / `tracking` symbols.

    >>> from edgebf import Channel
    >>> Structure(order=4, delay=2).sizes(Channel([0.35, 0.87, 0.35]).states(snr_db=12)).states
    64
    """

    order: int
    delay: int
    feedback: bool = False
    tracking: float = 0.0

    def sizes(self, states: States, soft: Soft = "llr") -> EqualizerSizes:
        """The kernel's sizes, or an `InputError` that says why there can be no such equalizer."""
        check_window(states, self.order, self.delay)
        sizes = EqualizerSizes(
            *(
                states.bits,
                states.parts,
                states.taps,
                int(self.order),
                int(self.delay),
                states.cochannel_taps,
            ),
            *(bool(self.feedback), bool(self.tracking > 0), soft),
        )
        if sizes.states > MOST_STATES:
            remedy = "lower the delay" if self.feedback else "lower the order, or use decision feedback"
            raise InputError(
                f"this equalizer has {sizes.states:,} states, past the limit of {MOST_STATES:,}; {remedy}"
                + (", or leave the co-channel out and count it as noise" if states.cochannel_taps else "")
            )
        if sizes.bits * sizes.span > _INDEX_BITS:
            most = _INDEX_BITS // sizes.bits + 1 - states.taps
            raise InputError(f"order: {self.order} is past the limit of {most} for {states.taps} taps")
        most_step = min(MOST_STEP, 1 / (states.taps + 1))
        if not 0 <= self.tracking <= most_step:
            raise InputError(f"tracking: the step {self.tracking:g} is not from 0 to {most_step:.3g}")
        return sizes


def choose_structure(
    states: States,
    order: int | None = None,
    delay: int | None = None,
    feedback: bool | None = None,
    tracking: float = 0.0,
) -> Structure:
    """Fill in what is not given: an input that covers the channel, with feedback if it is a long one.

    The order is taps + 1, and the delay the one that the input shows best. Unless an order is given, feedback
    is on past 6 taps, or 3 with QPSK.
    """
    if feedback is None:
        feedback = order is None and len(states.levels) ** 2 > _MOST_PLAIN_STATES
    if order is None and feedback:
        reach = max(
            8 // states.bits, strongest_tap(states) + 2
        )  # 256 states, unless the main tap comes later
        order = (
            min(states.taps + 1, reach, most_taps(states.modulation)) if delay is None else max(delay + 1, 1)
        )
    elif order is None:
        order = states.taps + 1
    if delay is None:
        delay = order - 1 if feedback else _best_seen(states, order)
    structure = Structure(order, delay, feedback, tracking)
    structure.sizes(states)
    return structure


def strongest_tap(states: States) -> int:
    """The age of the symbol that moves a sample most."""
    return int(np.argmax(_tap_energies(states)))


def _tap_energies(states: States) -> list[float]:
    table = states.levels.reshape((2**states.bits,) * states.taps).T
    return [np.var(table, axis=age).mean() for age in range(states.taps)]


def _best_seen(states: States, order: int) -> int:
    """The delay whose symbol has the most energy in the input; of equals, the middle one."""
    seen = np.convolve(_tap_energies(states), np.ones(min(max(order, 1), MOST_ORDER)))
    best = np.flatnonzero(seen >= 0.999 * seen.max())
    return int(best[len(best) // 2])


def samples_a_call(sizes: EqualizerSizes) -> int:
    """A block that stays in the cache and is soon done, so that Ctrl-C is prompt."""
    return min(1 << 16, (1 << 28) // max(sizes.states, sizes.levels))


class Decisions(NamedTuple):
    """One row a symbol and one column a bit. A zero bit is a positive symbol, and a positive soft value."""

    bits: NDArray[np.uint8]
    soft: NDArray[np.floating[Any]]


class Equalizer:
    """The optimal symbol-by-symbol equalizer: an RBF network whose centres are the channel's states.

    `states`: the channel's noise-free samples and its noise, from `Channel.states` or `learn_states`.
    `structure`: the order, delay, feedback and tracking; by default `choose_structure(states)`.
    `format`: "float64", "float32", "q31" or "q15".
    `soft`: the second output: "llr" for ln P(0) - ln P(1), "plain" for the network's output with weights of
    +-1, or "normalised" for that over the sum of its activations.

    Bit 0 is sent as +1, and QPSK has two columns, I then Q. Each sum is taken relative to its nearest centre,
    so decisions and LLRs hold where every exponential would underflow. "normalised" is tanh(LLR / 2). Far
    from every centre, "plain" keeps its sign and stays near 1e-12; in q15 it falls to 0, and the bits stay
    right. In q15, LLRs lie within +-128, in steps of 1/256.

    Fixed point clips samples at `full_scale`, at least twice the largest state, and float32 at 1,024 times
    that.

    >>> from edgebf import Channel
    >>> channel = Channel([0.35, 0.87, 0.35])
    >>> symbols, samples = channel.transmit(1000, snr_db=20)
    >>> bits, llr = Equalizer(channel.states(snr_db=20), Structure(order=4, delay=2)).process(samples)
    >>> int(np.sum(bits[10:, 0] != (symbols[8:-2] < 0)))
    0
    """

    def __init__(
        self,
        states: States,
        structure: Structure | None = None,
        *,
        format: str = "float32",
        soft: str = "llr",
    ) -> None:
        self.structure = structure or choose_structure(states)
        self.sizes = self.structure.sizes(states, cast(Soft, check_choice("soft", soft, get_args(Soft))))
        self.format = FORMATS[check_choice("format", format, ("float64", "float32", "q31", "q15"))]
        self.kernel = Kernel(equalize, self.sizes, self.format)
        self.layout = self.sizes.layout(self.format)
        # Full scale leaves room for noise, outliers and drift. As a power of two it adds no rounding.
        self.full_scale = 2.0 ** math.ceil(math.log2(2 * states.peak + 4 * math.sqrt(states.width / 2)))
        self.state = allocate(self.layout.nbytes)
        self._initial = states
        self.reset()

    def reset(self) -> None:
        """Forget the stream so far, and all that was tracked."""
        states, scale = self._initial, self.full_scale
        values: dict[str, Any] = {
            "sharpness": math.log2(math.e) * scale**2 / states.width,
            "gain": 1 / scale,
            "step": self.structure.tracking,
        }
        for name, table in (("levels", states.levels), ("interference", states.interference)):
            if table is not None:
                values[name] = np.stack([table.real, table.imag][: states.parts]) / scale
        self.state[:] = 0
        for name in values.keys() & self.layout.fields.keys():
            self.layout[name].write(self.state, values[name])

    @property
    def states(self) -> States:
        """The channel's states, as tracked so far."""
        if not self.sizes.tracking:
            return self._initial
        parts = self.layout["levels"].read(self.state) * self.full_scale
        return replace(self._initial, levels=parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0])

    def encode(self, samples: ArrayLike) -> Samples:
        """Samples as the kernel takes them: interleaved, and in fixed point as shares of `full_scale`."""
        values = finite_samples("samples", samples, real=self.sizes.parts == 1)
        real = np.dtype(np.float64) if self.format.fixed else self.format.dtype(SAMPLE)
        with np.errstate(over="ignore"):  # the kernel limits outliers anyway
            parts = np.ascontiguousarray(values, real if self.sizes.parts == 1 else np.result_type(real, 1j))
        if not self.format.fixed:
            return parts.view(real)
        return self.format.encode(
            SAMPLE, parts.view(real).clip(-self.full_scale, self.full_scale) / self.full_scale
        )

    def process(self, samples: ArrayLike) -> Decisions:
        """Take the stream's next samples. Row k decides the symbol sent `delay` samples before sample k."""
        sizes, values = self.sizes, self.encode(samples)
        count, run = len(values) // sizes.parts, self.kernel.function()
        bits = np.empty((count, sizes.bits), np.uint8)
        soft = np.empty((count, sizes.bits), self.format.dtype(sizes.output))
        stride = samples_a_call(sizes)
        for first in range(0, count, stride):
            run(
                self.state,
                values[first * sizes.parts :],
                min(stride, count - first),
                bits[first:],
                soft[first:],
            )
        return Decisions(bits, self.format.decode(sizes.output, soft) if self.format.fixed else soft)
