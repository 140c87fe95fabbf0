"""The operating points that one network serves."""

from dataclasses import dataclass
from typing import Any

ROOM_TEMPERATURE_C = 25.0
UNITS = 1e3, 1e-3, 1e-3  # of the board's integers: kilohertz, and thousandths of a dB and of a degree
POLARISATIONS = "rhcp", "lhcp", "x", "y", "slant45", "slant135"  # the board counts them from 1
CONDITION_WORDS = 4  # those three integers, and the polarisation
BASE_NEURONS_A_GATED = 4  # each gate has a quarter as many neurons as have none
Range = tuple[float, float]


@dataclass(frozen=True)
class Envelope:
    """The lowest and highest `frequency_hz`, `backoff_db` and `temperature_c` that one network must serve.

    An array that has both parts of the field also lists each `polarisation`, which has weights of its own.

    >>> Envelope((2.35e9, 2.45e9), (4, 15), (-40, 70)).reference
    (2400000000.0, 4, 25.0)
    """

    frequency_hz: Range
    backoff_db: Range
    temperature_c: Range
    polarisation: tuple[str, ...] = ()

    @property
    def ranges(self) -> dict[str, Range]:
        """By the name of each axis."""
        return {name: getattr(self, name) for name in ("frequency_hz", "backoff_db", "temperature_c")}

    @property
    def reference(self) -> tuple[float, float, float]:
        """Where it is calibrated: at mid-band, the highest drive, and as near room temperature as it goes."""
        coldest, hottest = self.temperature_c
        return sum(self.frequency_hz) / 2, self.backoff_db[0], min(max(ROOM_TEMPERATURE_C, coldest), hottest)

    @property
    def hands(self) -> int:
        return max(len(self.polarisation), 1)

    @property
    def half_band_hz(self) -> float:
        return (self.frequency_hz[1] - self.frequency_hz[0]) / 2

    @property
    def heat_scale_c(self) -> float:
        """The furthest that it lies from the reference temperature."""
        return max(abs(end - self.reference[2]) for end in self.temperature_c)

    @property
    def gates(self) -> int:
        """Two for a band, f and f^2, and one for a range of drive."""
        return 2 * (self.half_band_hz > 0) + (self.backoff_db[1] > self.backoff_db[0])

    def band_place(self, frequency_hz: Any) -> Any:
        """From -1 to 1 across the band, for one frequency or an array."""
        return (frequency_hz - self.reference[0]) / (self.half_band_hz or 1.0)

    def gated_neurons(self, neurons: int) -> int:
        """How many of a network's neurons each gate has."""
        return neurons // (BASE_NEURONS_A_GATED + self.gates)

    def __str__(self) -> str:
        (low, high), backoff, heat = self.ranges.values()
        return "{:g} to {:g} GHz, {:g} to {:g} dB and {:g} to {:g} C".format(
            low / 1e9, high / 1e9, *backoff, *heat
        ) + f", in {' and '.join(self.polarisation)}" * bool(self.polarisation)


def neuron_groups(ungated: int, envelope: Envelope | None) -> list[int]:
    """How many neurons have no gate, and then each gate."""
    return [ungated, *[ungated // BASE_NEURONS_A_GATED] * (envelope.gates if envelope else 0)]
