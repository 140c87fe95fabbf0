"""What built-in feedback's test slots cost: their share of the time, and their own radiation."""

from dataclasses import dataclass

import numpy as np

from edgebf.antenna import radiated_power
from edgebf.firmware_model.baseline import slot_excitations
from edgebf.metrics import Columns, decibels
from edgebf.metrics.link import Link
from edgebf.metrics.sky import Sky
from edgebf.plant import Plant

_SAMPLES_AT_ONCE = 1 << 20  # of the sky, over all the slots of a batch


@dataclass(frozen=True)
class SlotCost:
    """Levels are EIRP in the strongest direction, against the beam's median EIRP towards the satellite."""

    share_of_time: float
    current: float  # of every element, against the strongest nominal one
    peak_db: float  # in the strongest slot of the cycle
    averaged_db: float  # over all the time, of which the slots fill only their share
    peak_eirp_dbw: float | None  # where the amplifiers' power is known

    def describe(self) -> str:
        """In a sentence."""
        absolute = "" if self.peak_eirp_dbw is None else f" ({self.peak_eirp_dbw:.1f} dBW)"
        return (
            f"Test slots take {100 * self.share_of_time:.3g}% of the time and radiate up to "
            f"{self.peak_db:.1f} dB against the beam{absolute}, or {self.averaged_db:.1f} dB on average"
        )


def slot_cost(plant: Plant, sky: Sky, link: Link, steps: Columns, current: float, share: float) -> SlotCost:
    """One whole cycle of test excitations on the plant as it starts, beside a flight's steps."""
    cycle = slot_excitations(plant.array.elements, current)
    envelope = sky.envelope * (np.hypot(*sky.chart.points.T) <= 1 + 1e-9)
    peak, total = 0.0, np.zeros(len(envelope))
    at_once = max(_SAMPLES_AT_ONCE // len(envelope), 1)
    for first in range(0, len(cycle), at_once):
        emission = plant.emit(cycle[first : first + at_once])
        scale = emission.power / np.maximum(radiated_power(plant.array, emission.radiated), 1e-300)
        eirp = sky.factor_power(emission.terms) * envelope * scale[:, None]
        peak, total = max(peak, float(eirp.max())), total + eirp.sum(axis=0)

    peak_db, averaged_db = decibels(np.array([peak, share * total.max() / len(cycle)]))
    beam_db = np.nanmedian(steps["radiated_power_db"] + steps["directivity_dbi"]) + 10 * np.log10(
        plant.array.elements
    )
    saturation_dbm = plant.amplifier.saturation_dbm
    peak_dbw = None if saturation_dbm is None else float(link.eirp_dbw(saturation_dbm, np.ones(()), peak_db))
    return SlotCost(share, current, float(peak_db - beam_db), float(averaged_db - beam_db), peak_dbw)
