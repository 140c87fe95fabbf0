"""The sizes of the paper's form, the range of each of its signals, and its buffers."""

from dataclasses import dataclass, replace

from edgebf.kernels.compiler.integer import words
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.numbers.formats import Format, Signal
from edgebf.kernels.neurons import PAPER_AMPLIFIER

STEERING = Signal("steering", 2.0, peak=1.0)
CENTRE = Signal("centre", 2.0, full=True)
FIELD = Signal("field", 4.0)
EXPONENT = Signal("distance / variance, in octaves", 16.0, full=True)
MSE = Signal("mean squared error", 32.0, long=True)
TRANSMITTANCE = Signal("transmittance", 8.0, full=True)
PULL = words.factor("pull", CENTRE, CENTRE)
RATE = Signal("step size", 4.0)


@dataclass(frozen=True)
class Shape:
    """All that an epoch's code depends on. No neurons is LMS: one row of weights, which are the currents."""

    elements: int
    neurons: int
    sensors: int
    normalised: bool = True
    amplifier: tuple[float, ...] | None = PAPER_AMPLIFIER  # None is linear

    @property
    def rows(self) -> int:
        """Of weights."""
        return max(self.neurons, 1)

    @property
    def start_variance(self) -> float:
        """The paper's 5, grown with the squared distances on arrays larger than its own."""
        return 5 * max(1.0, self.elements / 16)

    @staticmethod
    def start_share(turn: int, number_format: Format) -> float:
        """A centre starts as this share of a sensor's steering vector: a tenth, on the sensors' first turn.

        Twin neurons would stay twins, so each later turn starts further out. In fixed point the share has so
        few bits that its product with a stored number is exact, in NumPy and on the board alike.
        """
        share = 0.2 - 0.1 / (1 + turn)
        scale = 2.0 ** (16 if number_format.bits <= 16 else 22)
        return round(share * scale) / scale if number_format.fixed else share

    @property
    def current(self) -> Signal:
        """A field of 1 takes currents of 1/P in phase; close elements need several times that."""
        return replace(Signal.covering("current", min(16 / self.elements, 1.0)), full=True)

    @property
    def weight(self) -> Signal:
        return replace(self.current, name="weight")

    @property
    def step(self) -> Signal:
        return words.factor("step", STEERING, self.weight)

    @property
    def distance(self) -> Signal:
        return replace(Signal.covering("distance", 2 * self.elements), full=True)

    @property
    def variance(self) -> Signal:
        return Signal.covering("variance", 4 * self.start_variance)

    @property
    def stored_variance(self) -> Signal:
        """A variance's steps are far below its size, so it keeps guard bits."""
        return replace(self.variance, long=True)

    @property
    def slope(self) -> Signal:
        return replace(
            Signal.covering("activation / variance, in octaves", 6 / self.start_variance), full=True
        )

    @property
    def sensitivity(self) -> Signal:
        """Of the cost to a neuron's distance."""
        return replace(self.slope, name="sensitivity", limit=2 * self.slope.limit)

    @property
    def rate(self) -> Signal:
        """What the error is multiplied by, for a neuron's step."""
        return replace(self.weight, name="rate", full=False)

    def state(self, number_format: Format) -> Layout:
        """A beam: its step sizes, its network and its last currents."""
        layout = Layout(number_format)
        layout.add("weights", self.weight, self.rows, self.elements, complex=True)  # W, transposed
        layout.add("centres", CENTRE, self.neurons, self.elements, complex=True)  # gamma
        layout.add("currents", self.current, self.elements, complex=True)
        layout.add("variances", self.stored_variance, self.neurons, complex=True)  # sigma squared
        layout.add("variance_floor", self.stored_variance)  # mu
        layout.add("eta_w", RATE if self.normalised else Signal("raw step size", self.current.limit))
        layout.add("eta_gamma", RATE)
        layout.add("eta_sigma", RATE)
        return layout

    def constraints(self, number_format: Format, sensors: int | None = None) -> Layout:
        """What an epoch learns from: each sensor's steering vector (psi) and desired field (d)."""
        layout, count = Layout(number_format), self.sensors if sensors is None else sensors
        layout.add("steering", STEERING, count, self.elements, complex=True)
        layout.add("desired", FIELD, count, complex=True)
        return layout

    def work(self, number_format: Format) -> Layout:
        """What one stage of a step leaves for the next, neuron by neuron."""
        layout = Layout(number_format)
        # The activations' headroom lets a tile's products with the weights add up in 32 bits.
        bits = number_format.bits
        activation = Signal("activation", 2.0 ** max(bits - 13 if bits <= 16 else bits - 28, 2), peak=1.001)
        for name, signal in {
            "distances": self.distance,
            "variances": self.variance,
            "activations": activation,
            "exponents": EXPONENT,
            "slopes": self.slope,
            "transmittances": TRANSMITTANCE,
            "pulls": PULL,
            "steps": self.step,
            "next_distances": self.distance,
            "next_transmittances": TRANSMITTANCE,
        }.items():  # the last two, and the mixture, serve only the tables
            layout.add(name, signal, self.rows, complex=True)
        layout.add("mixture", self.weight, min(self.sensors, self.rows), complex=True)
        return layout
