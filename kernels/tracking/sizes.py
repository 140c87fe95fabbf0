"""The compile-time shape of the controller, and the range of each of its signals."""

from dataclasses import dataclass
from typing import Literal

from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.kernels.tracking.envelope.ranges import Envelope
from edgebf.kernels.tracking.settings import GROUP_SHARE, LARGEST_GROUP

DIRECTION = Signal("direction", 1.0)
STEERING = Signal("steering", 2.0)
PHASOR = Signal("steering", 2.0, peak=1.002)
CURRENT = Signal("current", 4.0)
DRIFT = Signal("drift", 4.0, peak=2.0, full=True)  # 1 less a channel's gain, in a word
MEASUREMENT = Signal("measurement", 4.0)
WEIGHT = Signal("weight", 4.0, long=True)
CENTRE = Signal("centre", 2.0, long=True)
GRADIENT = Signal("gradient", 4.0, long=True, full=True)
ERROR = Signal("error", 8.0, long=True)
POWER = Signal("error power", 8.0, long=True)
EMPHASIS = Signal("emphasis", 64.0)
GAIN = Signal("gain", 512.0, long=True)
SHARE = Signal("share", 4.0, long=True)
STEP = Signal("step", 64.0, long=True)
KALMAN_GAIN = Signal("scaled Kalman gain", 1 / 2, long=True, peak=0.499)
VARIANCE = Signal("weight variance", 1 / 16, long=True)
DEVIATION = Signal("weight deviation", 1 / 4, long=True)
MEAN_POWER = Signal("mean error power", 1 / 4, long=True)  # fine enough for a long average of noise
BASELINE = Signal("baseline", 2.0, long=True)
COUNT = Signal("count", 2048.0, long=True)

PERIOD = 16  # elements in a run whose steering is worked out once: whole registers on every processor
PATTERN_NODES = 33  # along each side of the element pattern's table
PHASE_TERMS = 7  # of the series for an element's phase: see `steering.phase_terms`
PATTERN_TURNS = Signal("pattern phase", 4.0, long=True)  # their coefficients
NEAR, RIM, SWEEP, NULL = range(4)  # the groups of probes
NARROW_POINT = 13  # fraction bits of a 16-bit weight, which so has the range of WEIGHT
NARROW_RUN = 8  # neurons: each row of 16-bit weights is filled up with zeros to a multiple of this


def narrow_shape(rows: int, neurons: int) -> tuple[int, int]:
    """Of 16-bit weights as 32-bit words: two neurons a word, and a real and an imaginary row for each."""
    return 2 * rows, -(-neurons // NARROW_RUN) * NARROW_RUN // 2


@dataclass(frozen=True)
class Sizes:
    """All that the tracking kernels are specialised on. Everything else is data in the state."""

    elements: int
    neurons: int
    sensors: int
    learns: bool
    flat: bool  # every element lies at z = 0
    pattern: Literal["isotropic", "common", "individual", "smooth"]  # smooth: a series of phases, no table
    position: Signal
    delay: int
    watch: bool  # count saturations and peaks
    built_in: bool = False  # the sensors are fixed probes that hear a test slot, not the beam
    periodic: bool = False  # each run of PERIOD elements is the first run, shifted: so are most grids
    columns: int = 0  # the same holds for runs of so many, if not 0
    chip: WeightHardware | None = None
    sidelobe_modes: int = 0  # that the chip's rounding is kept out of
    nulls: int = 0  # that `protect` sets, for sky probes or for the chip's rounding
    rounds_from_nulls: bool = False  # the chip's rounding is kept out of them
    chips_wired: int = 0  # that get register frames
    envelope: Envelope | None = None
    band_terms: int = 1  # of each Chebyshev series across the band
    keep_out: bool = False  # `follow` lowers a band along the geostationary arc
    fed: bool = False  # each port has a feed, which sets the polarisation
    narrow: bool = False  # the weights have 16 bits, which is enough if nothing adds small steps to them

    @property
    def hands(self) -> int:
        """How many polarisations there are, each with its own feeds and weights."""
        return self.envelope.hands if self.envelope else 1

    @property
    def states(self) -> int:
        """How many numbers the Kalman rule estimates for an element: weights, bias and local correction.

        Built-in feedback sees only each channel's drift, which takes the local correction's place.
        """
        return 1 if self.built_in else self.neurons + 2

    @property
    def learns_sky(self) -> bool:
        """Whether sky feedback changes the network itself."""
        return self.learns and not self.built_in

    @property
    def needs_network(self) -> bool:
        """Whether it cannot learn its own, as only sky feedback can."""
        return self.built_in or not self.learns

    @property
    def replays(self) -> bool:
        """Whether a late measurement is compared with today's network, run again at its own boresight."""
        return self.learns_sky and self.delay > 0

    @property
    def frames(self) -> int:
        """How many past excitations are remembered; a power of two, so that a mask keeps it in range."""
        return 1 << self.delay.bit_length()

    @property
    def group_size(self) -> int:
        """How many probes look beside the beam, and as many again along the horizon."""
        return min(round((self.sensors - 1) * GROUP_SHARE), LARGEST_GROUP) if self.learns_sky else 0

    @property
    def null_sensors(self) -> int:
        """How many of the sweeping probes, the last, look into a null at every other update."""
        sweeping = self.sensors - 1 - 2 * self.group_size
        return min(2 * self.nulls, max(sweeping // 2, 1)) if self.learns_sky else 0

    @property
    def groups(self) -> int:
        """How many groups of probes there are."""
        return NULL + bool(self.null_sensors)

    @property
    def field(self) -> Signal:
        """A sum of currents over the array."""
        return Signal.covering("field", 2.0 * self.elements, long=True)

    @property
    def variance(self) -> Signal:
        """A neuron's."""
        return Signal("variance", 16.0, long=True)
